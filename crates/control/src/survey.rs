//! One pass: read every open item, have the kernel decide, and make the feed of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use belay_kernel::{Bounds, decide_all, view_items, view_meta};
use belay_records::Slug;
use belay_records::internal::control::{
    Context, Decision, Ending, Facts, Item, ItemState, Judged, Pass, PassId, Path, Presence, Read,
    ReadKind, Release, RunRecord, RunStatus, Tag, Time, Token, ViewItem, ViewItems, ViewMeta,
    Worker,
};
use belay_runs::text::one_line;
use belay_runs::{OpenRun, Resident, State, Workspace};
use belay_store::Run;
use belay_worktree::Look;

use crate::Result;
use crate::facts::{Reader, Seen};
use crate::history::{History, RunReport, submissions};
use crate::item::{claim_name, present, random};
use crate::pause::is_paused;
use crate::settings::Settings;

/// How long every item waits after a provider has said that it is busy.
const REST: Duration = Duration::from_secs(60);
const TITLE_LIMIT: usize = 300;

pub struct Controller {
    pub(crate) workspace: Workspace,
    pub(crate) settings: Arc<Settings>,
    repo: Token,
}

pub struct Survey {
    pub pass: Pass,
    pub meta: ViewMeta,
    /// What needs a person comes first.
    pub rows: Vec<Row>,
    pub bounds: Bounds,
}

/// An item of the feed, with what it takes to put it in words.
pub struct Row {
    pub slug: Slug,
    pub view: ViewItem,
    pub facts: Facts,
    pub decision: Decision,
    pub root: Option<PathBuf>,
    pub branch: Option<String>,
    /// Where the controller opened its worktree.
    pub task_dir: Option<PathBuf>,
    /// Its worktree has another branch checked out.
    pub is_on_other_branch: bool,
    pub last_run: Option<RunRecord>,
    /// The last Role's words, or why something failed. The kernel never saw it.
    pub detail: String,
    pub(crate) run: Run,
    pub(crate) seen: Option<Seen>,
}

/// An item before it is decided.
struct Reading {
    open: OpenRun,
    history: History,
    is_claimed: bool,
    records: Vec<RunRecord>,
}

/// A worktree, and the run whose files it holds.
type Site = Result<Option<(Workspace, Resident)>>;

struct Looked {
    facts: Facts,
    root: Option<PathBuf>,
    seen: Option<Seen>,
    problem: Option<String>,
    is_on_other_branch: bool,
}

impl Survey {
    pub fn view(&self) -> ViewItems {
        let items = self.rows.iter().map(|row| row.view.clone()).collect();
        ViewItems {
            schema: Tag,
            pass: self.pass.pass.clone(),
            release: self.pass.release.clone(),
            items,
        }
    }
}

impl Controller {
    pub fn new(mut workspace: Workspace) -> Result<Self> {
        let settings = Arc::new(Settings::load(&workspace)?);
        workspace.adopt(&settings.base, &[]);
        let repo = Token::from_text(
            &workspace
                .main_root()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
        );
        Ok(Self {
            workspace,
            settings,
            repo,
        })
    }

    /// One pass over every open run, or over `only` those. It writes nothing.
    pub fn survey(&self, only: &[Slug]) -> Result<Survey> {
        self.pass(only, None)
    }

    /// For a caller that has just looked at this worktree, and has no use for other items.
    pub fn row(&self, slug: &Slug, look: Option<Look>) -> Result<(Row, Bounds)> {
        let reading = self.reading(self.workspace.run_called(slug)?)?;
        let context = self.context(std::slice::from_ref(&reading), None);
        let survey = self.decide(vec![reading], context, look, present())?;
        let row = survey
            .rows
            .into_iter()
            .next()
            .ok_or_else(|| belay_runs::Error::UnknownRun(slug.clone()))?;
        Ok((row, survey.bounds))
    }

    /// `since` is when the controller started, if this pass is to be acted on.
    pub(crate) fn pass(&self, only: &[Slug], since: Option<Time>) -> Result<Survey> {
        let (read_at, open) = (present(), self.workspace.open_runs()?);
        let mut readings = open
            .into_iter()
            .map(|open| self.reading(open))
            .collect::<Result<Vec<_>>>()?;
        // What waits for a person or a controller must not drop out of sight.
        readings.retain(|reading| {
            !reading.open.is_idle || reading.history.author.is_some() || reading.history.is_held
        });
        let context = self.context(&readings, since);
        readings.retain(|reading| only.is_empty() || only.contains(&reading.open.run.slug));
        for slug in only {
            if !readings
                .iter()
                .any(|reading| reading.open.run.slug == *slug)
            {
                readings.push(self.reading(self.workspace.run_called(slug)?)?);
            }
        }
        self.decide(readings, context, None, read_at)
    }

    /// By a Run's id, or the start of it.
    pub fn report(&self, id: &str) -> Result<Option<RunReport>> {
        for run in self.workspace.store().runs()? {
            let is_it = |record: &RunRecord| record.run.as_str().starts_with(id);
            let (history, is_claimed) = self.claimed_history(&run)?;
            let records = history.records(&self.item(&run), is_claimed).into_iter();
            if let Some((record, past)) =
                records.zip(history.runs).find(|(record, _)| is_it(record))
            {
                let mut results = submissions(&self.workspace, &run)?
                    .into_iter()
                    .map(|submission| submission.result);
                let (outcome, applied) = past.end.map(|end| (end.outcome, end.applied)).unzip();
                let result = results.find(|result| result.run == record.run);
                return Ok(Some(RunReport {
                    record,
                    result,
                    applied: applied.flatten(),
                    outcome,
                    detail: past.detail,
                }));
            }
        }
        Ok(None)
    }

    fn item(&self, run: &Run) -> Item {
        Item::Run {
            repo: self.repo.clone(),
            slug: run.slug.clone(),
        }
    }

    /// Work that has not ended is under way if its claim is held, and else was interrupted.
    fn claimed_history(&self, run: &Run) -> Result<(History, bool)> {
        let history = History::of(&self.workspace, run)?;
        let is_unfinished = history.is_unfinished;
        match is_unfinished && !self.workspace.store().is_locked(&claim_name(run)) {
            // It may have ended since it was read.
            true => Ok((History::of(&self.workspace, run)?, false)),
            false => Ok((history, is_unfinished)),
        }
    }

    fn reading(&self, open: OpenRun) -> Result<Reading> {
        let (history, is_claimed) = self.claimed_history(&open.run)?;
        let records = history.records(&self.item(&open.run), is_claimed);
        Ok(Reading {
            open,
            history,
            is_claimed,
            records,
        })
    }

    fn context(&self, readings: &[Reading], passes_since: Option<Time>) -> Context {
        let records = || readings.iter().flat_map(|reading| &reading.records);
        let limited = records()
            .filter(|run| run.outcome == Some(Ending::Capacity))
            .filter_map(|run| run.ended_at);
        Context {
            paused: is_paused(&self.workspace),
            active_runs: records()
                .filter(|run| run.status == RunStatus::Running)
                .count() as u32,
            model_deferred_until: limited.max().map(|at| at.after(REST)),
            passes_since,
            max_cost_usd: self.settings.own.max_cost.map(f64::from),
        }
    }

    fn decide(
        &self,
        readings: Vec<Reading>,
        context: Context,
        mut look: Option<Look>,
        read_at: Time,
    ) -> Result<Survey> {
        let (mut sites, looked_at) = (BTreeMap::new(), present());
        let looked: Vec<_> = readings
            .iter()
            .map(|reading| self.look_at(reading, &mut sites, &mut look))
            .collect();
        let (now, config) = (present(), &self.settings.kernel);
        let runs: Vec<_> = readings
            .iter()
            .flat_map(|reading| reading.records.clone())
            .collect();
        let decisions = decide_all(
            looked.iter().map(|looked| &looked.facts),
            &runs,
            &context,
            config,
            now,
        );
        let judged = |(looked, decision): (&Looked, &Decision)| Judged {
            facts: looked.facts.clone(),
            decision: decision.clone(),
            run: None,
        };
        let read = |(read, date)| Read {
            read,
            date,
            age: now.since(date).as_secs(),
        };
        let pass = Pass {
            schema: Tag,
            pass: PassId::from(random()),
            release: Release::own(),
            now,
            config: self.settings.reference()?,
            context,
            runs,
            reads: [(ReadKind::Runs, read_at), (ReadKind::Facts, looked_at)]
                .map(read)
                .into(),
            local_runs: looked.iter().zip(&decisions).map(judged).collect(),
        };
        let parts = readings.into_iter().zip(looked).zip(decisions);
        let mut parts: BTreeMap<_, _> = parts
            .map(|((reading, looked), decision)| {
                (decision.item.clone(), (reading, looked, decision))
            })
            .collect();
        let views = view_items(&pass, &self.settings.feed).items.into_iter();
        let rows = views.filter_map(|view| {
            parts
                .remove(&view.item)
                .map(|parts| self.row_of(view, parts))
        });
        Ok(Survey {
            rows: rows.collect::<Result<_>>()?,
            meta: view_meta(&pass),
            bounds: config.bounds,
            pass,
        })
    }

    fn row_of(
        &self,
        mut view: ViewItem,
        (mut reading, looked, decision): (Reading, Looked, Decision),
    ) -> Result<Row> {
        let (run, history) = (reading.open.run, reading.history);
        let branch = history
            .task_branch()
            .map(str::to_owned)
            .or(run.branch.clone());
        let task_dir = history
            .terms
            .as_ref()
            .map(|terms| PathBuf::from(&terms.dir));
        let title = match history.terms {
            Some(terms) if history.author.is_some() => Some(terms.goal),
            _ => self.workspace.title(&run)?,
        };
        view.untrusted.title = title.map(|title| one_line(&title, TITLE_LIMIT));
        view.worktree = looked
            .root
            .as_ref()
            .map(|root| Path::from_text(&root.to_string_lossy()));
        let of_act = Some(history.act_detail).filter(|detail| !detail.is_empty());
        Ok(Row {
            slug: run.slug.clone(),
            view,
            facts: looked.facts,
            decision,
            root: looked.root,
            branch,
            task_dir,
            is_on_other_branch: looked.is_on_other_branch,
            last_run: reading.records.pop(),
            detail: looked
                .problem
                .or(of_act)
                .or(history.runs.last().map(|run| run.detail.clone()))
                .unwrap_or_default(),
            seen: looked.seen,
            run,
        })
    }

    /// What cannot be read is a fact about this item, and stops no other.
    fn look_at(
        &self,
        reading: &Reading,
        sites: &mut BTreeMap<String, Site>,
        look: &mut Option<Look>,
    ) -> Looked {
        let Reading { open, history, .. } = reading;
        let facts = Facts {
            schema: Tag,
            item: self.item(&open.run),
            state: if open.state == State::Open {
                ItemState::Open
            } else {
                ItemState::Closed
            },
            presence: Presence::Present,
            author: history.author.clone(),
            is_task: history.is_task(),
            worker: reading.is_claimed.then_some(Worker::Controller),
            is_held: history.is_held,
            is_gated: open.is_gated,
            is_recording_broken: false,
            is_interrupted: false,
            is_in_operation: false,
            renewed_after: history.renewed_after,
            acts: Vec::new(),
            change: None,
            updated_at: history.moved_at.max(open.updated_at.into()),
        };
        let mut looked = Looked {
            facts,
            root: None,
            seen: None,
            problem: None,
            is_on_other_branch: false,
        };
        let site = sites.entry(open.run.worktree.clone()).or_insert_with(|| {
            let workspace = self.workspace.sibling(&open.run.worktree, None)?;
            workspace
                .map(|workspace| Ok(workspace.resident().map(|resident| (workspace, resident))?))
                .transpose()
        });
        match site {
            Err(error) => looked.problem = Some(error.in_full()),
            Ok(None) => looked.facts.presence = Presence::Missing,
            Ok(Some((workspace, resident))) => {
                looked.root = Some(workspace.root().to_owned());
                let is_here = match history.task_branch() {
                    Some(branch) => workspace.is_on_task_branch(branch).unwrap_or(false),
                    None => resident.run.as_ref() == Some(&open.run.slug),
                };
                if !is_here {
                    looked.facts.presence = Presence::SetAside;
                    looked.is_on_other_branch =
                        history.is_task() || resident.branch != open.run.branch;
                } else if open.state == State::Open && !reading.is_claimed {
                    let look = look
                        .take()
                        .filter(|_| workspace.root() == self.workspace.root());
                    workspace.adopt(&self.settings.base, history.criteria());
                    looked.problem = self
                        .look_into(workspace, reading, look, &mut looked)
                        .err()
                        .map(|error| error.in_full());
                }
            }
        }
        looked
    }

    fn look_into(
        &self,
        workspace: &Workspace,
        reading: &Reading,
        look: Option<Look>,
        looked: &mut Looked,
    ) -> Result<()> {
        let (run, history, facts) = (&reading.open.run, &reading.history, &mut looked.facts);
        let activity = workspace.activity(run)?;
        facts.worker = activity.is_at_work.then_some(Worker::Agent);
        facts.is_interrupted = activity.is_interrupted;
        facts.is_recording_broken = activity.is_recording_broken;
        facts.is_in_operation = activity.is_in_operation;
        if !(activity.is_at_work || activity.is_in_operation) {
            let seen = Reader {
                workspace,
                run,
                history,
                settings: &self.settings,
            }
            .read(look)?;
            (facts.acts, facts.change) = (history.acts_on(seen.content), Some(seen.change.clone()));
            looked.seen = Some(seen);
        }
        Ok(())
    }
}
