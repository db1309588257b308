//! Which run a new step goes to.

use belay_records::Slug;
use belay_store::Run;
use jiff::SignedDuration;

use crate::lifecycle::{self, bundle_path};
use crate::repo::Repo;
use crate::scan::{self, ScanPurpose};
use crate::{Error, Result, current, imported, run_names, steps, work};

/// On the default branch, work begun on a clean tree after this long gets a new run.
const NEW_WORK_AFTER: SignedDuration = SignedDuration::from_hours(4);

/// The run that a step goes to.
#[derive(Debug, Clone)]
pub enum TargetRun {
    Existing(Run),
    /// A run that is yet to be created. Without a slug, it is named at that point.
    New(Option<Slug>),
}

impl TargetRun {
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Existing(run) => Some(run),
            Self::New(_) => None,
        }
    }
}

/// The run that recording adds to. A closed run goes on only on its own feature branch.
pub fn target(repo: &Repo) -> Result<TargetRun> {
    let head = repo.worktree.head()?;
    let found = current::find_run(repo, &head)?;
    if found.as_ref().is_none_or(|run| run.is_hidden)
        && let Some(slug) = imported::imported_run_to_continue(repo, &head)?
    {
        return target_named(repo, slug);
    }
    let Some(run) = found else {
        return Ok(TargetRun::New(None));
    };
    current::require_here(repo, &run)?;
    let is_over = repo.location.run.is_none()
        && lifecycle::closed_at(repo, &run)?.is_some()
        && !run_names::is_on_feature_branch(repo, head.branch.as_deref());
    Ok(if is_over {
        TargetRun::New(None)
    } else {
        TargetRun::Existing(run)
    })
}

/// Like [`target`], but a closed run gives way to a new one only once there are edits.
pub fn target_unless_idle(repo: &Repo) -> Result<TargetRun> {
    let target = target(repo)?;
    if matches!(target, TargetRun::New(None))
        && let Some(closed) = current::find_run(repo, &repo.worktree.head()?)?
    {
        let scan = scan::read_only(repo, &closed)?;
        if work::own_changes(repo, scan.changes, &scan.upstream)?.is_empty() {
            return Ok(TargetRun::Existing(closed));
        }
    }
    Ok(target)
}

/// Like [`target`], for the start of a conversation. After a long pause, a clean worktree on the
/// default branch gets a new run.
pub fn target_for_new_work(repo: &Repo) -> Result<TargetRun> {
    let target = target(repo)?;
    if repo.location.run.is_none()
        && let Some(run) = target.run()
        && repo.now().duration_since(steps::last_step(repo, run)?.at()) > NEW_WORK_AFTER
    {
        let since_step = scan::since_last_step(repo, Some(run), ScanPurpose::Reading)?;
        let branch = since_step.head.branch.as_deref();
        let is_clean = since_step.scan.snapshot.dirty_hash().is_none();
        if is_clean && branch.is_some() && !run_names::is_on_feature_branch(repo, branch) {
            return Ok(TargetRun::New(None));
        }
    }
    Ok(target)
}

/// The run `slug`, existing or new. Refuses a new run that could never be closed, because its
/// bundle's name is taken.
pub fn target_named(repo: &Repo, slug: Slug) -> Result<TargetRun> {
    if let Some(run) = repo.store().run_named(&slug)? {
        return Ok(TargetRun::Existing(run));
    }
    let path = bundle_path(&slug)?;
    if repo.worktree.root().join(path.as_path()).exists() {
        Err(Error::BundleExists(path))
    } else {
        Ok(TargetRun::New(Some(slug)))
    }
}
