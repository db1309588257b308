//! Checks out a shared task in a local worktree, as it was at its last pushed step.

use std::path::{Path, PathBuf};

use belay_history::lifecycle::State;
use belay_history::repo::{Location, Repo};
use belay_history::scan::{self, ScanPurpose};
use belay_history::step::Step;
use belay_history::{open, step_lock, steps};
use belay_records::Slug;
use belay_runs::handed_over;
use belay_store::{Durability, Run};
use belay_worktree::{Ancestry, GitId, Selection, Snapshot};

use crate::pull::{self, Pulled};
use crate::remote::Remote;
use crate::{Error, Result};

/// A shared task that was pulled, and what was moved aside for it.
pub struct TaskCheckout {
    pub run: Run,
    /// The task's worktree, or `None` if the run is not open and so needs none.
    pub dir: Option<PathBuf>,
    /// The new name of a local run that had diverged from the task.
    pub run_aside: Option<Slug>,
    /// Where a worktree with work that the task lacks was moved to.
    pub dir_aside: Option<PathBuf>,
}

/// Pulls a task, and checks it out in the worktree that it had here, or in one under `parent`.
pub fn check_out_task(
    repo: &Repo,
    remote: &Remote,
    name: &Slug,
    parent: &Path,
) -> Result<TaskCheckout> {
    let store = repo.store();
    let is_known = repo.store().tracked_name(&remote.id(), name)?.is_some();
    let earlier = store.run_named(name)?;
    let dir = earlier
        .as_ref()
        .and_then(|run| repo.root_of(&run.worktree))
        .unwrap_or_else(|| parent.join(name.as_str()));
    let is_taken = || Error::NameTaken(name.clone());
    if !is_known
        && (earlier.is_some()
            || repo.worktree.has_branch(name.as_str())
            || dir.symlink_metadata().is_ok())
    {
        return Err(is_taken());
    }
    let pull = || {
        pull::pull_task(repo, remote, name)?.ok_or_else(|| Error::NotOnRemote {
            name: name.clone(),
            place: remote.label().to_owned(),
        })
    };
    let mut pulled = pull()?;
    let run_aside = pulled.set_aside.take();
    if !pulled.missing_commits.is_empty() && repo.worktree.origin(None).fetch_branches().is_ok() {
        pulled = pull()?;
    }
    let Pulled {
        state, run: slug, ..
    } = pulled;
    let run = store
        .run_named(&slug)?
        .filter(|_| slug == *name)
        .ok_or_else(is_taken)?;
    let dir_aside = if state == State::Open && repo.root_of(&run.worktree).is_none() {
        restore_worktree(repo, &run, &dir)?
    } else {
        None
    };
    let run = store.run(run.id)?.unwrap_or(run);
    Ok(TaskCheckout {
        dir: (state == State::Open).then_some(dir),
        run,
        run_aside,
        dir_aside,
    })
}

/// Restores the run's last step in a worktree at `dir`, and returns where an old one was moved to.
/// It records no step, so the run stays as it was pushed.
fn restore_worktree(repo: &Repo, run: &Run, dir: &Path) -> Result<Option<PathBuf>> {
    let last = steps::last_step(repo, run)?;
    let branch = run.slug.as_str();
    let snapshot = handed_over::require_restorable(repo, run, &last)?;
    let commit = last.commit.ok_or(belay_runs::Error::NoCommit)?.id;
    let open = || {
        open::or_create(
            &Location {
                dir: dir.to_owned(),
                run: None,
            },
            repo.progress.clone(),
        )
    };
    let mut aside = None;
    if dir.join(".git").exists() && !holds_nothing_beyond(&open()?, run, commit)? {
        let is_taken = |slug: &Slug| {
            repo.worktree.has_branch(slug.as_str()) || dir.with_file_name(slug.as_str()).exists()
        };
        let mut names = (1..).map(|number| {
            Slug::suggest(&format!("{branch:.40}-aside"))
                .unwrap_or_default()
                .numbered(number)
        });
        let name = names.find(|slug| !is_taken(slug)).unwrap_or_default();
        repo.worktree.move_aside(dir, branch, name.as_str())?;
        aside = Some(dir.with_file_name(name.as_str()));
    }
    if !dir.join(".git").exists() {
        let tip = repo
            .worktree
            .revision(&format!("refs/heads/{branch}"))
            .map(|tip| tip.id);
        if repo.worktree.ancestry(tip, Some(commit))? != Ancestry::Descends {
            return Err(Error::NameTaken(run.slug.clone()));
        }
        dir.parent().map_or(Ok(()), |parent| {
            std::fs::create_dir_all(parent).map_err(Error::file(parent))
        })?;
        repo.worktree.branch_off_at(dir, branch, commit)?;
    }
    let there = open()?;
    let lock = step_lock::lock_for_step(&there)?;
    there.worktree.reset_to(commit)?;
    if snapshot != Snapshot::clean(last.commit) {
        let objects = there.objects();
        let plan_from = |current: &Snapshot| {
            objects.plan_rewind(current, &snapshot, &[], &Selection::Everything)
        };
        let to_overwrite = Vec::from_iter(
            plan_from(&scan::read_only(&there, None)?.snapshot)?
                .changes
                .into_iter()
                .map(|change| change.path),
        );
        let plan = plan_from(
            &scan::since_last_step(
                &there,
                None,
                ScanPurpose::overwriting(&lock, &to_overwrite, &[]),
            )?
            .scan
            .snapshot,
        )?;
        objects
            .stage(&plan, &there.store().scratch_dir()?)?
            .apply(there.root())?;
    }
    let store = there.store();
    store.write(Durability::PowerLoss, |tx| {
        tx.bind_run(run.id, there.worktree.name(), Some(branch))
    })?;
    Ok(aside)
}

/// Whether all that this worktree has is in `commit`'s history, or in a step of `run`.
fn holds_nothing_beyond(repo: &Repo, run: &Run, commit: GitId) -> Result<bool> {
    let since_step = scan::since_last_step(repo, None, ScanPurpose::Reading)?;
    let snapshot = &since_step.scan.snapshot;
    let head = since_step.head.commit.map(|head| head.id);
    let id = Some(snapshot.id());
    let is_a_step = || -> Result<bool> {
        let steps: Vec<Step> = repo.store().entries(run.id)?;
        Ok(steps.iter().any(|step| step.snapshot_id() == id)
            && steps::files_lacking(repo, snapshot)?.is_empty())
    };
    Ok(since_step.head.branch.as_deref() == Some(run.slug.as_str())
        && repo.worktree.operation().is_none()
        && snapshot.not_portable().is_empty()
        && since_step
            .scan
            .staged_but_different(&repo.objects())?
            .is_empty()
        && repo.worktree.ancestry(head, Some(commit))? == Ancestry::Descends
        && (snapshot.dirty_hash().is_none() || is_a_step()?))
}
