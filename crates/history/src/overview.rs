//! Listing the open runs of every worktree, without scanning any files.

use belay_records::Slug;
use belay_store::{Mark, Run};
use jiff::Timestamp;

use crate::lifecycle::{self, DefaultBranch, State};
use crate::repo::Repo;
use crate::step::Step;
use crate::{Error, Result, prompts, steps};

/// A run with a summary of its state.
#[derive(Debug, Clone)]
pub struct OpenRun {
    pub run: Run,
    pub state: State,
    /// True if the run is closed, and the default branch has yet to merge it.
    pub is_unmerged: bool,
    pub updated_at: Timestamp,
    pub is_gated: bool,
    /// True if the run has had no step for a week. That parks it, unless a controller has acted on
    /// it.
    pub is_idle: bool,
}

/// The runs of every worktree that are open, or closed and not merged, oldest first. Hidden runs
/// and pulled ones are left out.
pub fn open_runs(repo: &Repo) -> Result<Vec<OpenRun>> {
    repo.store().read(|| read_open_runs(repo))
}

fn read_open_runs(repo: &Repo) -> Result<Vec<OpenRun>> {
    let trunk = lifecycle::default_branch(repo)?;
    let mut runs = repo.store().runs()?;
    runs.retain(|run| !run.is_hidden && !run.is_away());
    runs.sort_by_key(|run| run.created_at);
    let mut open = Vec::new();
    for run in runs {
        // Most runs of an old repository end here, with one query and one look at a tree.
        if lifecycle::closed_at(repo, &run)?.is_none()
            || lifecycle::awaits_merge(repo, &run, trunk.as_ref())?
        {
            open.extend(
                Some(overview(repo, run, trunk.as_ref())?).filter(|run| run.state != State::Parked),
            );
        }
    }
    Ok(open)
}

/// The summary of the run `slug`, whatever its state.
pub fn overview_of(repo: &Repo, slug: &Slug) -> Result<OpenRun> {
    let run = repo
        .store()
        .run_named(slug)?
        .ok_or_else(|| Error::UnknownRun(slug.clone()))?;
    overview(repo, run, lifecycle::default_branch(repo)?.as_ref())
}

fn overview(repo: &Repo, run: Run, trunk: Option<&DefaultBranch>) -> Result<OpenRun> {
    let last = steps::last_step(repo, &run)?;
    let is_idle = last.is_idle(repo.now());
    let is_forgotten = is_idle
        && !repo
            .store()
            .has_entry(run.id, belay_store::EntryKind::Control)?;
    let state = lifecycle::state_given(repo, &run, &last, trunk, is_forgotten)?;
    Ok(OpenRun {
        state,
        is_unmerged: state == State::Closed && lifecycle::awaits_merge(repo, &run, trunk)?,
        is_idle,
        updated_at: last.at(),
        is_gated: lifecycle::open_gate(repo, &run)?.is_some(),
        run,
    })
}

/// A title for the run: the goal, unless an agent wrote that and the person has asked more since.
pub fn title(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let asked = prompts::asked_since(repo, run, narrative.as_ref(), Some(1))?.pop();
    let asked = asked.filter(|_| narrative.as_ref().is_none_or(Step::is_by_agent));
    Ok(asked
        .map(|prompt| prompt.text)
        .or_else(|| Some(narrative?.checkpoint.soft?.goal)))
}
