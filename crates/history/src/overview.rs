//! The open runs of every worktree, without looking at a file.

use belay_records::Slug;
use belay_store::{Mark, Run};
use jiff::Timestamp;

use crate::lifecycle::{self, DefaultBranch, State};
use crate::repo::Repo;
use crate::{Error, Result, prompts, steps};

#[derive(Debug, Clone)]
pub struct OpenRun {
    pub run: Run,
    /// Only a run that was asked for by name can be in another.
    pub state: State,
    pub updated_at: Timestamp,
    pub is_gated: bool,
    /// It has had no step for a week. That parks it, unless a controller has had to do with it.
    pub is_idle: bool,
}

/// Oldest first.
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
        // Most runs of an old repository end here, with one query.
        if lifecycle::closed_at(repo, &run)?.is_none() {
            open.extend(
                Some(overview(repo, run, trunk.as_ref())?).filter(|run| run.state == State::Open),
            );
        }
    }
    Ok(open)
}

pub fn run_called(repo: &Repo, slug: &Slug) -> Result<OpenRun> {
    let run = repo
        .store()
        .run_named(slug)?
        .ok_or_else(|| Error::UnknownRun(slug.clone()))?;
    overview(repo, run, lifecycle::default_branch(repo)?.as_ref())
}

fn overview(repo: &Repo, run: Run, trunk: Option<&DefaultBranch>) -> Result<OpenRun> {
    let last = steps::last_step(repo, &run)?;
    let is_idle = last.is_long_ago(repo.now());
    let is_forgotten = is_idle
        && !repo
            .store()
            .has_entry(run.id, belay_store::EntryKind::Control)?;
    Ok(OpenRun {
        state: lifecycle::state_beside(repo, &run, &last, trunk, is_forgotten)?,
        is_idle,
        updated_at: last.at(),
        is_gated: lifecycle::open_gate(repo, &run)?.is_some(),
        run,
    })
}

/// The person's latest prompt, or else the goal.
pub fn title(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let asked = prompts::asked_since(repo, run, narrative.as_ref(), Some(1))?.pop();
    Ok(asked
        .map(|prompt| prompt.text)
        .or_else(|| Some(narrative?.checkpoint.soft?.goal)))
}
