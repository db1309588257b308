//! A run's log by turn: what was asked, answered, changed and spent.

use std::collections::HashSet;

use belay_history::prompts::Prompt;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::turns::{self, Turn};
use belay_history::{current, steps};
use belay_store::Run;
use belay_worktree::{ChangeKind, Selection};
use jiff::Timestamp;

use crate::inspect::{self, Log, Size};
use crate::{Result, search};

/// A log of the usual length has the turns of the latest steps, within these bounds.
const USUAL_STEPS: u32 = 100;
const FEWEST_TURNS: u32 = 5;
const MOST_TURNS: u32 = 20;
/// The lines of a turn that changed more files are not counted.
const FILES_MEASURED: usize = 200;

/// Which part of a run a log covers.
#[derive(Debug, Clone)]
pub struct LogFilter {
    pub paths: Selection,
    pub since: Option<Timestamp>,
    pub length: Length,
}

/// How far back a log goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Whole,
    /// A screen or two, at a cost that does not grow with the run.
    Usual,
    /// So many turns, or steps where the run has no turn.
    Latest(u32),
}

/// The part of one run that a filter picks.
pub struct RunLog {
    pub run: Run,
    /// Oldest first.
    pub turns: Vec<Turn>,
    /// All entries of the same time, the turns' steps among them.
    pub log: Log,
    /// Whether the log's length left out earlier turns or steps.
    pub is_cut: bool,
}

/// The files that a turn changed.
pub struct TurnFiles {
    pub changes: Vec<(ChangeKind, String)>,
    /// `None` if the lines were not counted.
    pub size: Option<Size>,
}

impl RunLog {
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.log.steps.is_empty()
    }
}

/// The current run, unless there is none or it is only a conversation that has edited nothing.
pub fn current_work(repo: &Repo) -> Result<Option<Run>> {
    let run = current::find_run(repo, &repo.worktree.head()?)?;
    Ok(run.filter(|run| !run.is_hidden || repo.location.run.is_some()))
}

/// Whether there are runs, and all that have any work are imported conversations.
pub fn has_only_imported(repo: &Repo) -> Result<bool> {
    let mut runs = repo.store().runs()?;
    runs.retain(|run| !run.is_hidden);
    for run in &runs {
        if !steps::is_imported(repo, run)? {
            return Ok(false);
        }
    }
    Ok(!runs.is_empty())
}

/// The logs of all runs that `filter` picks anything of, the most recently used first.
pub fn of_all_runs(repo: &Repo, filter: &LogFilter) -> Result<Vec<RunLog>> {
    let mut logs = Vec::new();
    for run in repo.store().runs()? {
        let log = of_run(repo, run, filter)?;
        if !log.is_empty() {
            logs.push(log);
        }
    }
    // An agent that changes branch takes its prompt along, and may have done nothing before that.
    let is_blank =
        |turn: &Turn| turn.steps.is_empty() && turn.replies.is_empty() && turn.spend.is_none();
    let turns = logs
        .iter()
        .flat_map(|log| &log.turns)
        .filter(|turn| !is_blank(turn));
    let worked_on = HashSet::<_>::from_iter(turns.map(|turn| turn.prompt.id.clone()));
    for log in &mut logs {
        log.turns
            .retain(|turn| !is_blank(turn) || !worked_on.contains(&turn.prompt.id));
    }
    logs.retain(|log| !log.run.is_hidden || !log.turns.is_empty());
    Ok(logs)
}

pub fn of_run(repo: &Repo, run: Run, filter: &LogFilter) -> Result<RunLog> {
    let count = turns::count(repo, &run)?;
    let last = steps::last_step(repo, &run)?;
    let step_before = |steps: u32| last.number.saturating_sub(steps) + 1;
    let length = if filter.paths == Selection::Everything {
        filter.length
    } else {
        Length::Whole
    };
    let mut left_out = match length {
        Length::Whole => 0,
        Length::Latest(turns) => count.saturating_sub(turns),
        Length::Usual => turns::count_before(repo, &run, step_before(USUAL_STEPS))?.clamp(
            count.saturating_sub(MOST_TURNS),
            count.saturating_sub(FEWEST_TURNS),
        ),
    };
    let mut is_cut = left_out > 0;
    if let Some(since) = filter.since {
        let prompts: Vec<Prompt> = repo.store().entries(run.id)?;
        let earlier = prompts.partition_point(|prompt| prompt.at < since) as u32;
        left_out = left_out.max(earlier.saturating_sub(turns::PARALLEL_TURNS));
    }
    let mut turns = turns::between(repo, &run, left_out + 1..=count)?;
    if let Some(since) = filter.since {
        turns.retain(|turn| turn.ended_at() >= since);
        if turns.is_empty() && last.at() < since {
            return Ok(RunLog {
                run,
                turns,
                log: Log::default(),
                is_cut: false,
            });
        }
    }
    let first_step = match (length, turns.first()) {
        (_, Some(turn)) if is_cut => turn.prompt.step.max(1),
        (Length::Usual, None) => step_before(USUAL_STEPS),
        (Length::Latest(steps), None) => step_before(steps),
        _ => 1,
    };
    is_cut |= first_step > 1;

    let mut log = match &filter.paths {
        Selection::Everything => inspect::log(repo, &run, first_step)?,
        Selection::Only(paths) => {
            let log = search::log_of(repo, &run, paths)?;
            let asked = HashSet::<_>::from_iter(log.steps.iter().filter_map(Step::prompt));
            turns.retain(|turn| asked.contains(&turn.prompt.id));
            if let Length::Latest(latest) = filter.length {
                turns.drain(..turns.len().saturating_sub(latest as usize));
            }
            log
        }
    };
    if let Some(since) = filter.since {
        log.steps.retain(|step| step.at() >= since);
        log.notes.retain(|note| note.at >= since);
        log.prompts.retain(|prompt| prompt.at >= since);
        log.observed.retain(|observed| observed.at >= since);
        log.receipts.retain(|stored| stored.summary.at >= since);
        log.rounds.retain(|round| round.at >= since);
    }
    Ok(RunLog {
        run,
        turns,
        log,
        is_cut,
    })
}

/// The files among `paths` that `turn` changed, without counting lines.
pub fn files_of(repo: &Repo, run: &Run, turn: &Turn, paths: &Selection) -> TurnFiles {
    read_files(repo, run, turn, paths, 0)
}

/// Like [`files_of`], with the lines counted, which costs a diff of each file.
pub fn measured_files_of(repo: &Repo, run: &Run, turn: &Turn, paths: &Selection) -> TurnFiles {
    read_files(repo, run, turn, paths, FILES_MEASURED)
}

fn read_files(
    repo: &Repo,
    run: &Run,
    turn: &Turn,
    paths: &Selection,
    most_measured: usize,
) -> TurnFiles {
    let Ok(mut comparison) = inspect::changes_of(repo, run, turn) else {
        // Where the content is gone, the steps still name some of the files.
        let mut changes = Vec::from_iter(turn.steps.iter().flat_map(|step| step.sample.clone()));
        changes.sort_by(|(_, a), (_, b)| a.cmp(b));
        changes.dedup_by(|(_, a), (_, b)| a == b);
        return TurnFiles {
            changes,
            size: None,
        };
    };
    comparison
        .changes
        .retain(|change| paths.includes(&change.path));
    let changes = Vec::from_iter(
        comparison
            .changes
            .iter()
            .map(|change| (change.kind(), change.path.to_string())),
    );
    let size = (1..=most_measured)
        .contains(&changes.len())
        .then(|| comparison.size(repo).ok())
        .flatten();
    TurnFiles { changes, size }
}
