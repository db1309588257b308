//! One page of a run's history.
//!
//! An older page costs more, because every later step is read: it may belong to one of the page's turns.

use std::collections::{HashMap, HashSet};

use belay_evidence::receipt::StoredReceipt;
use belay_history::notes::Note;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::turns::{self, Turn};
use belay_history::{current, steps, thinned};
use belay_records::codes;
use belay_review::round;
use belay_store::Mark;
use belay_worktree::RepoPath;

use crate::Result;
use crate::inspect::Log;

/// How many steps before a page are read, for the check result that its first steps inherit.
const LEAD_IN: u32 = 10;
/// The most entries of each kind that are read for one page.
const EVENTS_READ: u32 = 500;
const NOTES_READ: u32 = 50;

codes! {
    /// What the checks say of one step's content.
    pub enum Health: "state of the checks" {
        /// Every declared check passed on it.
        Green = "green",
        Red = "red",
        /// Files have changed since a check last ran, or not every check has run.
        Stale = "stale",
        Unchecked = "unchecked",
    }
}

/// A range of a run's steps, with the state of the checks on each.
pub struct Timeline {
    /// The entries in the range. Its `checks` is empty.
    pub log: Log,
    /// The state of the checks on each of `log.steps`.
    pub health: Vec<Health>,
    /// True if the range has more prompts, notes or receipts than `log` holds.
    pub is_cut: bool,
    /// The turns that have a prompt, a step or a reply in the range, oldest first.
    pub turns: Vec<Turn>,
    /// The number of the run's last step.
    pub last: u32,
    /// The run's latest notes, wherever they are.
    pub notes: Vec<Note>,
}

/// The `count` steps of the current run that end at `until`, or at its last.
pub fn timeline(repo: &Repo, until: Option<u32>, count: u32) -> Result<Timeline> {
    let run = current::current_run(repo)?;
    let store = repo.store();
    let last = steps::last_step(repo, &run)?.number;
    let until = until.unwrap_or(last).clamp(1, last);
    let first = (until + 1).saturating_sub(count).max(1);
    let range = (first, until);
    let lead = first.saturating_sub(LEAD_IN).max(1);

    let mut steps: Vec<Step> = store.steps_between(run.id, lead, until)?;
    // A receipt is stored when its check ends, which may be some steps after it began.
    let mut receipts: Vec<StoredReceipt> =
        store.entries_between(run.id, (lead, until.saturating_add(LEAD_IN)), EVENTS_READ)?;
    let mut green = store.marked_between(run.id, Mark::Green, lead, until)?;
    let mut earlier: Vec<StoredReceipt> = store.entries_between(run.id, (1, lead - 1), LEAD_IN)?;
    earlier.retain(is_check);
    if let Some(checked) = earlier.last().map(|stored| stored.summary.step) {
        steps.insert(0, steps::numbered(repo, &run, checked)?);
        green.extend(store.marked_between(run.id, Mark::Green, checked, checked)?);
    }
    let mut is_cut = receipts.len() == EVENTS_READ as usize;
    receipts.extend(earlier);
    let mut health = health_of(&steps, &receipts, &green);
    let unshown = steps.iter().take_while(|step| step.number < first).count();
    steps.drain(..unshown);
    health.drain(..unshown);

    let is_shown = |step: u32| (first..=until).contains(&step);
    receipts.retain(|stored| is_shown(stored.summary.step));
    let log = Log {
        thinned: thinned::thinned_up_to(repo, &run)?.filter(|thinned| *thinned >= first),
        steps,
        receipts,
        notes: store.entries_between(run.id, range, EVENTS_READ)?,
        prompts: store.entries_between(run.id, range, EVENTS_READ)?,
        observed: store.entries_between(run.id, range, EVENTS_READ)?,
        rounds: round::rounds(repo, &run)?
            .into_iter()
            .filter(|round| is_shown(round.step))
            .collect(),
        checks: Vec::new(),
    };
    is_cut |=
        [log.notes.len(), log.prompts.len(), log.observed.len()].contains(&(EVENTS_READ as usize));
    // A turn that began a little earlier may still be under way.
    let earliest = turns::count_before(repo, &run, first)?.saturating_sub(turns::PARALLEL_TURNS);
    let latest = turns::count_before(repo, &run, until + 1)?;
    let mut turns = turns::between(
        repo,
        &run,
        earliest.max(latest.saturating_sub(EVENTS_READ))..=latest,
    )?;
    turns.retain(|turn| {
        let steps = turn.steps.iter().map(|step| step.number);
        let replies = turn.replies.iter().map(|reply| reply.step);
        steps
            .chain(replies)
            .chain([turn.prompt.step.max(1)])
            .any(is_shown)
    });
    Ok(Timeline {
        turns,
        log,
        is_cut,
        health,
        last,
        notes: store.last_entries(run.id, NOTES_READ)?,
    })
}

fn is_check(stored: &StoredReceipt) -> bool {
    stored.is_of_check()
}

/// Whether `step` changed nothing but bundles, which are no input of a check.
fn has_only_bundles(step: &Step) -> bool {
    let is_bundle =
        |(_, path): &(_, String)| RepoPath::new(path.as_str()).is_some_and(|path| path.is_bundle());
    step.sample.len() == step.changed && step.sample.iter().all(is_bundle)
}

fn health_of(steps: &[Step], receipts: &[StoredReceipt], green: &[u32]) -> Vec<Health> {
    let checks_at = |number: u32| {
        receipts
            .iter()
            .filter(move |stored| is_check(stored) && stored.summary.step == number)
    };
    // By snapshot, so that a step which is rewound to has its result again. A failure outweighs a
    // pass.
    let has_failed =
        |step: &&Step| checks_at(step.number).any(|stored| stored.summary.outcome.is_failure());
    let red: HashSet<_> = steps
        .iter()
        .filter(has_failed)
        .map(Step::snapshot_id)
        .collect();
    let mut known = HashMap::new();
    let mut before = Health::Unchecked;
    let mut previous = None::<&Step>;
    let mut health = Vec::new();
    for step in steps {
        let is_checked = green.contains(&step.number) || checks_at(step.number).next().is_some();
        let is_unchanged = previous.is_some_and(|previous| previous.number + 1 == step.number)
            && has_only_bundles(step);
        before = match known.get(&step.snapshot_id()) {
            _ if is_checked && red.contains(&step.snapshot_id()) => Health::Red,
            _ if green.contains(&step.number) => Health::Green,
            Some(health) => *health,
            None if !is_checked && (is_unchanged || before == Health::Unchecked) => before,
            None => Health::Stale,
        };
        if matches!(before, Health::Green | Health::Red) {
            known.insert(step.snapshot_id(), before);
        }
        previous = Some(step);
        health.push(before);
    }
    health
}
