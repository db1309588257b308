//! Bringing a worktree's files back, once its repository and its store are.

use std::path::Path;

use belay_history::repo::Repo;
use belay_history::restore::ignored::IgnoredPlan;
use belay_history::restore::{self, Left};
use belay_history::scan::{self, ScanPurpose};
use belay_history::step::Cause;
use belay_history::target::TargetRun;
use belay_history::{record, step_lock, steps};
use belay_records::Slug;
use belay_records::internal::text;
use belay_spare::git::{Depth, Git};
use belay_spare::{Spare, restore as spare_restore};
use belay_store::Run;
use belay_worktree::{Commit, Entry, Expansion, GitId, LeftReason, RepoPath, Selection, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Recovered;
use crate::{Error, Result};

/// The run and the number of a worktree's latest step before the loss.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct LastStep {
    /// `None` if the store has lost it.
    pub step: Option<(Slug, u32)>,
    /// A time after the loss, and before any step of the recovered project.
    pub before: Timestamp,
}

/// Restores the files of the last step. `later_head` is HEAD of the repository that was in the way.
///
/// A file that is there stays, since it may be later work. The exception is one that a new clone
/// has only checked out.
pub(super) fn restore(
    repo: &Repo,
    spare: &Spare,
    last: &LastStep,
    later_head: Option<GitId>,
    recovered: &mut Recovered,
) -> Result<()> {
    let objects = repo.objects();
    let head = repo.worktree.head().map(|head| head.commit);
    let run = last
        .step
        .as_ref()
        .map(|(slug, _)| repo.store().run_named(slug))
        .transpose()?
        .flatten();
    let mut target = match run.as_ref().zip(last.step.as_ref()) {
        Some((run, (_, number))) => {
            steps::snapshot_with_inventories(repo, run, &steps::numbered(repo, run, *number)?)?
        }
        None => Snapshot::default(),
    };
    if let Ok(head) = head
        && head != target.commit
    {
        target = moved_to(repo, &target, head)?;
        repo.worktree.reset_index()?;
    }
    let main_root = repo.main_root();
    // Outermost first, and only those that were there at the step.
    for folder in spare_restore::inner_without_git(spare, &main_root) {
        let path = folder
            .strip_prefix(repo.root())
            .ok()
            .and_then(|path| RepoPath::new(path.as_os_str().as_encoded_bytes()));
        if let Some(path) = path
            && (objects.has_repository_at(&target, &path)? || target.has_ignored_folder(&path))
        {
            restore_repository(spare, &main_root, &folder, recovered)?;
        }
    }
    let mut files = target.clone();
    objects.expand(
        &mut [&mut files, &mut Snapshot::default()],
        Expansion::ExactRestore,
    )?;
    let (plan, mut unreadable) = objects.plan_missing(&files)?;
    objects
        .stage(&plan, &repo.store().scratch_dir()?)?
        .apply(repo.root())?;
    plan.create_submodule_folders(repo.root())?;
    plan.narrow_root(repo.root())?;
    let ignored = IgnoredPlan::missing(repo, last.before)?;
    ignored.apply(repo)?;
    recovered.files += plan.changes.len();
    let folder = repo
        .root()
        .strip_prefix(&recovered.dir)
        .ok()
        .and_then(|path| RepoPath::new(path.as_os_str().as_encoded_bytes()));
    let from_top = |path: &RepoPath| {
        folder
            .as_ref()
            .map_or_else(|| path.clone(), |folder| folder.join(path))
    };
    recovered.ignored.extend(
        ignored
            .changes()
            .iter()
            .map(|change| from_top(&change.path)),
    );
    let (damaged, left): (Vec<_>, Vec<_>) = ignored
        .left
        .iter()
        .partition(|(_, reason)| *reason == LeftReason::CopyDamaged);
    unreadable.extend(damaged.into_iter().map(|(path, _)| path.clone()));
    let left = plan
        .left
        .iter()
        .filter(|(_, reason)| *reason != LeftReason::Submodule)
        .chain(left);
    recovered
        .left
        .extend(left.cloned().map(|(path, reason)| Left { path, reason }));
    recovered.damage.extend(
        (!unreadable.is_empty())
            .then(|| format!("it lacks the content of {}", text::list(&unreadable))),
    );
    if repo.worktree.head().is_err() {
        return Ok(());
    }
    if repo.worktree.is_repository() {
        repo.worktree
            .refresh_index()
            .or_else(|_| repo.worktree.reset_index())?;
    }
    if let Some(run) = run {
        replace_checked_out_files(repo, &run, &target, later_head, recovered)?;
        if repo.root() == Path::new(&recovered.dir) {
            recovered.run = Some(run.slug);
            recovered.step = last.step.as_ref().map(|(_, number)| *number);
        }
    }
    Ok(())
}

/// Gives the inner repository in `folder` its git folder again, with what its remotes have.
pub(super) fn restore_repository(
    spare: &Spare,
    root: &Path,
    folder: &Path,
    recovered: &mut Recovered,
) -> Result<()> {
    let Some(git_dir) = spare_restore::inner_repository(spare, root, folder)? else {
        return Ok(());
    };
    let name = folder
        .strip_prefix(root)
        .unwrap_or(folder)
        .display()
        .to_string();
    if spare.manifest.needs_fetch() && !Git::at(&git_dir).damage(Depth::Names).is_empty() {
        let failures = spare_restore::fetch_objects(&git_dir, folder)?;
        recovered.damage.extend(
            failures
                .iter()
                .map(|error| format!("pushed commits of {name} could not be fetched: {error}")),
        );
    }
    recovered.repositories.push(name);
    Ok(())
}

/// The uncommitted changes of `snapshot` on top of `head`, but for the files that differ there.
fn moved_to(repo: &Repo, snapshot: &Snapshot, head: Option<Commit>) -> Result<Snapshot> {
    let objects = repo.objects();
    let mut entries = Vec::new();
    for (path, entry) in snapshot.uncommitted() {
        if objects.committed(snapshot.commit, path)? == objects.committed(head, path)? {
            entries.push((path.clone(), *entry));
        }
    }
    Ok(snapshot.with_content(head, entries))
}

/// Takes the step after the recovery. Before that, it gives each file that a new clone has only
/// checked out the content of `target`, with a step before that too.
fn replace_checked_out_files(
    repo: &Repo,
    run: &Run,
    target: &Snapshot,
    later_head: Option<GitId>,
    recovered: &mut Recovered,
) -> Result<()> {
    let objects = repo.objects();
    let lock = step_lock::lock_for_step(repo)?;
    let is_related = |later: &GitId| {
        target.commit.is_some_and(|own| {
            repo.worktree
                .merge_base(own.id, *later)
                .is_ok_and(|base| base.is_some())
        })
    };
    let clone = later_head
        .filter(is_related)
        .map(|id| repo.worktree.commit(id))
        .transpose()?;
    let mut checked_out: Vec<RepoPath> = Vec::new();
    for change in objects.compare(target, &scan::read_only(repo, run)?.snapshot)? {
        if change.before.is_repository() || change.after.is_repository() {
            continue;
        }
        if clone.is_some()
            && change.after != Entry::Absent
            && change
                .after
                .is_same_to_git(&objects.committed(clone, &change.path)?)
        {
            checked_out.push(change.path);
        } else if matches!(
            (change.before, change.after),
            (Entry::File(_), Entry::File(_))
        ) {
            recovered.left.push(Left {
                path: change.path,
                reason: LeftReason::ChangedSince,
            });
        }
    }
    let since_step = scan::since_last_step(
        repo,
        Some(run),
        ScanPurpose::overwriting(&lock, &checked_out, &[]),
    )?;
    if checked_out.is_empty() {
        record::store_step(
            repo,
            TargetRun::Existing(run.clone()),
            &since_step,
            Cause::Recover.into(),
        )?;
        return Ok(());
    }
    let plan = objects.plan_rewind(
        &since_step.scan.snapshot,
        target,
        &[],
        &Selection::Only(checked_out),
    )?;
    let staged = objects.stage(&plan, &repo.store().scratch_dir()?)?;
    record::store_step(
        repo,
        TargetRun::Existing(run.clone()),
        &since_step,
        Cause::BeforeRestore.into(),
    )?;
    restore::carry_out(repo, &lock, run, staged, Cause::Recover).map_err(Error::from)?;
    recovered.files += plan.changes.len();
    Ok(())
}
