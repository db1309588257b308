//! Which steps have lost files to `gc`.

use std::collections::BTreeSet;

use belay_store::{Mark, Run};

use crate::repo::Repo;
use crate::{Error, Result, lifecycle, steps};

/// The latest step of `run` that has lost a file to `gc`.
pub fn thinned_up_to(repo: &Repo, run: &Run) -> Result<Option<u32>> {
    Ok(repo.store().last_mark(run.id, Mark::Thinned)?)
}

/// Returns a function that says, for a step number of `run`, whether `gc` may have thinned it.
pub fn thinning_of(repo: &Repo, run: &Run) -> Result<impl Fn(u32) -> bool + use<>> {
    let last = thinned_up_to(repo, run)?;
    let kept = steps_to_keep(repo, run)?;
    Ok(move |step| Some(step) <= last && !kept.contains(&step))
}

/// Turns an error about missing content into [`Error::Thinned`], if `gc` may have thinned `step`.
pub fn blame_gc(repo: &Repo, run: &Run, step: u32, error: Error) -> Error {
    match error {
        Error::Worktree(belay_worktree::Error::ContentMissing(files))
            if thinning_of(repo, run).is_ok_and(|is_thinned| is_thinned(step)) =>
        {
            let run = run.slug.clone();
            Error::Thinned { run, step, files }
        }
        error => error,
    }
}

/// The steps that `gc` never thins: those with a narrative and, until the run is closed, its first,
/// latest and last green steps and the one before its last rewind.
pub(crate) fn steps_to_keep(repo: &Repo, run: &Run) -> Result<BTreeSet<u32>> {
    let store = repo.store();
    let mut kept = store.marked_between(run.id, Mark::Narrative, 1, u32::MAX)?;
    if lifecycle::closed_at(repo, run)?.is_none() {
        kept.extend([1, steps::last_step(repo, run)?.number]);
        kept.extend(store.last_mark(run.id, Mark::Green)?);
        kept.extend(store.last_mark(run.id, Mark::BeforeRestore)?);
    }
    Ok(kept.into_iter().collect())
}
