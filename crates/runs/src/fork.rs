//! Putting a step into a new worktree, where it goes on as a run of its own.

use std::fs;
use std::path::{Path, PathBuf};

use belay_history::draft::StepDraft;
use belay_history::repo::{Location, Repo};
use belay_history::restore::{Left, left_by};
use belay_history::step::{Cause, Step};
use belay_history::step_ref::StepRef;
use belay_history::target::TargetRun;
use belay_history::{
    current, lifecycle, open, record, run_names, step_lock, step_lookup, steps, thinned,
};
use belay_records::Slug;
use belay_store::{Mark, Run};
use belay_worktree::GitId;
use serde::Serialize;

use crate::handed_over::require_restorable;
use crate::{Error, Result};

/// The result of a fork.
#[derive(Debug, Clone, Serialize)]
pub struct Forked {
    /// The new run, or the pulled run that continues in the fork.
    pub run: Slug,
    pub from: Slug,
    /// The step that was copied.
    pub step: u32,
    #[serde(serialize_with = "lossy")]
    pub dir: PathBuf,
    /// `None` if there is no commit to branch from, so that the fork is a plain folder.
    pub branch: Option<String>,
    /// The step's commit, or its nearest ancestor if git has pruned it.
    pub head: Option<GitId>,
    pub files: usize,
    pub left: Vec<Left>,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Checks out `step` in a new worktree at `dir`, and starts or continues a run there.
pub fn fork(repo: &Repo, step: &StepRef, dir: &Path) -> Result<Forked> {
    let run = run_to_fork(repo)?;
    let step = step_lookup::resolve(repo, &run, step)?;
    let dir = std::path::absolute(repo.location.dir.join(dir)).map_err(Error::file(dir))?;
    if dir.symlink_metadata().is_ok() && !fs::read_dir(&dir).is_ok_and(|mut d| d.next().is_none()) {
        return Err(Error::NotEmpty(dir));
    }
    let objects = repo.objects();
    let snapshot = if run.is_away() {
        require_restorable(repo, &run, &step)?
    } else {
        steps::intact_snapshot(repo, &run, &step)?
    };
    let plan = objects.plan_checkout(&snapshot)?;
    let staged = objects.stage(&plan, &repo.store().scratch_dir()?);
    let staged =
        staged.map_err(|error| thinned::blame_gc(repo, &run, step.number, error.into()))?;

    let name = dir
        .file_name()
        .and_then(|name| Slug::suggest(&name.to_string_lossy()));
    let name = name.unwrap_or_else(|| run.slug.clone());
    let slug = run_names::free_slug(repo, &name, |slug| repo.worktree.has_branch(slug.as_str()))?;
    // A pulled run has no worktree here, so a fork of its last step continues that run.
    let continues = run.is_away()
        && step.number == steps::last_step(repo, &run)?.number
        && lifecycle::closed_at(repo, &run)?.is_none()
        && step.commit.is_some();
    let own_branch = run
        .branch
        .clone()
        .filter(|name| continues && !repo.worktree.has_branch(name));
    let branch = own_branch.unwrap_or_else(|| slug.to_string());
    let head = match step.commit {
        Some(commit) => objects.surviving_commit(commit.id)?,
        None => None,
    };
    match head {
        Some(head) => repo.worktree.add_worktree(&dir, &branch, head)?,
        None => belay_worktree::Worktree::create_plain(&dir)?,
    }
    plan.narrow_root(&dir)?;
    staged.apply(&dir)?;
    plan.create_submodule_folders(&dir)?;

    let dir = dir.canonicalize().map_err(Error::file(&dir))?;
    let location = Location {
        dir: dir.clone(),
        run: None,
    };
    let fork = open::or_create(&location, repo.progress.clone())?;
    if head.is_some() {
        fork.worktree.refresh_index()?;
    }
    fork.worktree.sync()?;
    let cause = Cause::Fork {
        run: run.slug.clone(),
        step: step.number,
    };
    let (target, draft) = if continues {
        (TargetRun::Existing(run.clone()), cause.into())
    } else {
        let draft = StepDraft {
            phase: Some(step.checkpoint.phase.clone()),
            trigger: Some(belay_records::Trigger::Manual),
            narrative: narrative_at(repo, &run, &step)?,
            links: Some(lifecycle::links(repo, &run)?),
            ..cause.into()
        };
        (TargetRun::New(Some(slug)), draft)
    };
    let recorded = record::take_step(&fork, &step_lock::lock_for_step(&fork)?, target, draft)?;
    Ok(Forked {
        branch: head.map(|_| branch),
        run: recorded.run.slug,
        from: run.slug,
        step: step.number,
        dir,
        head,
        files: plan.changes.len(),
        left: left_by(&plan),
    })
}

/// The run to fork: without `--run`, one that has just been pulled; otherwise the current one.
fn run_to_fork(repo: &Repo) -> Result<Run> {
    let latest = repo.store().runs()?.into_iter().next();
    Ok(latest
        .filter(|run| run.is_away() && repo.location.run.is_none())
        .map_or_else(|| current::current_run(repo), Ok)?)
}

fn narrative_at(repo: &Repo, run: &Run, step: &Step) -> Result<Option<belay_records::Narrative>> {
    let narratives: Vec<Step> = repo.store().marked_steps(run.id, Mark::Narrative, 0)?;
    let latest = narratives
        .into_iter()
        .rfind(|narrative| narrative.number <= step.number);
    Ok(latest.and_then(|step| step.checkpoint.soft))
}
