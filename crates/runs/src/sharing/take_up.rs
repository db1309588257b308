//! Giving a shared task its worktree here, as its last pushed step had it.

use std::path::{Path, PathBuf};

use belay_records::Slug;
use belay_store::{Durability, EntryKind, Run};
use belay_worktree::{Ancestry, GitId, Selection, Snapshot};

use super::{Pulled, Remote};
use crate::observe::ScanPurpose;
use crate::{Error, Location, Repo, Result, State, Step};

pub struct TaskCheckout {
    pub run: Run,
    /// `None` if it is not open, and so needs none.
    pub dir: Option<PathBuf>,
    /// The run here that had gone another way, under its new name.
    pub run_aside: Option<Slug>,
    /// Where a worktree with work that the task lacks was moved to.
    pub dir_aside: Option<PathBuf>,
}

impl Repo {
    /// Pulls it. Its worktree is the one it had here, or else one under `parent`.
    pub fn check_out_task(
        &self,
        remote: &Remote,
        name: &Slug,
        parent: &Path,
    ) -> Result<TaskCheckout> {
        let (store, is_known) = (
            self.store(),
            self.store().tracked_name(&remote.id(), name)?.is_some(),
        );
        let earlier = store.run_named(name)?;
        let dir = earlier
            .as_ref()
            .and_then(|run| self.root_of(&run.worktree))
            .unwrap_or_else(|| parent.join(name.as_str()));
        let is_taken = || Error::NameTaken(name.clone());
        if !is_known
            && (earlier.is_some()
                || self.worktree.has_branch(name.as_str())
                || dir.symlink_metadata().is_ok())
        {
            return Err(is_taken());
        }
        let pull = || {
            self.pull_task(remote, name)?
                .ok_or_else(|| Error::NotOnRemote {
                    name: name.clone(),
                    place: remote.label().to_owned(),
                })
        };
        let mut pulled = pull()?;
        let run_aside = pulled.set_aside.take();
        if !pulled.missing_commits.is_empty() && self.worktree.origin(None).fetch_branches().is_ok()
        {
            pulled = pull()?;
        }
        let Pulled {
            state, run: slug, ..
        } = pulled;
        let run = store
            .run_named(&slug)?
            .filter(|_| slug == *name)
            .ok_or_else(is_taken)?;
        let dir_aside = match state == State::Open && self.root_of(&run.worktree).is_none() {
            true => self.furnish(&run, &dir)?,
            false => None,
        };
        let run = store.run(run.id)?.unwrap_or(run);
        Ok(TaskCheckout {
            dir: (state == State::Open).then_some(dir),
            run,
            run_aside,
            dir_aside,
        })
    }

    /// It takes no step, so the run stays as it was pushed.
    fn furnish(&self, run: &Run, dir: &Path) -> Result<Option<PathBuf>> {
        let (last, branch) = (self.last_step(run)?, run.slug.as_str());
        let snapshot = self.require_restorable(run, &last)?;
        let commit = last.commit.ok_or(Error::NoCommit)?.id;
        let open = || {
            Self::create(
                &Location {
                    dir: dir.to_owned(),
                    run: None,
                },
                self.progress.clone(),
            )
        };
        let mut aside = None;
        if dir.join(".git").exists() && !open()?.holds_nothing_beyond(run, commit)? {
            let is_taken = |slug: &Slug| {
                self.worktree.has_branch(slug.as_str())
                    || dir.with_file_name(slug.as_str()).exists()
            };
            let mut names = (1..).map(|number| {
                Slug::suggest(&format!("{branch:.40}-aside"))
                    .unwrap_or_default()
                    .numbered(number)
            });
            let name = names.find(|slug| !is_taken(slug)).unwrap_or_default();
            self.worktree.move_aside(dir, branch, name.as_str())?;
            aside = Some(dir.with_file_name(name.as_str()));
        }
        if !dir.join(".git").exists() {
            let tip = self
                .worktree
                .revision(&format!("refs/heads/{branch}"))
                .map(|tip| tip.id);
            if self.worktree.ancestry(tip, Some(commit))? != Ancestry::Descends {
                return Err(Error::NameTaken(run.slug.clone()));
            }
            dir.parent().map_or(Ok(()), |parent| {
                std::fs::create_dir_all(parent).map_err(Error::file(parent))
            })?;
            self.worktree.branch_off_at(dir, branch, commit)?;
        }
        let there = open()?;
        let lock = there.lock_for_step()?;
        there.worktree.reset_to(commit)?;
        if snapshot != Snapshot::clean(last.commit) {
            let objects = there.objects();
            let plan_from = |since_step: &Snapshot| {
                objects.plan_rewind(since_step, &snapshot, &[], &Selection::Everything)
            };
            let endangered = Vec::from_iter(
                plan_from(&there.read_only_scan(None)?.snapshot)?
                    .changes
                    .into_iter()
                    .map(|change| change.path),
            );
            let plan = plan_from(
                &there
                    .observe(
                        None,
                        ScanPurpose::Recording {
                            _lock: &lock,
                            endangered: &endangered,
                        },
                    )?
                    .scan
                    .snapshot,
            )?;
            objects
                .stage(&plan, &there.store().scratch_dir()?)?
                .apply(there.root())?;
        }
        let store = there.store();
        store.write(Durability::PowerLoss, || {
            store.bind_run(run.id, there.worktree.name(), Some(branch))
        })?;
        Ok(aside)
    }

    /// Whether all that this worktree has is in `commit`'s history, or in a step of `run`.
    fn holds_nothing_beyond(&self, run: &Run, commit: GitId) -> Result<bool> {
        let since_step = self.observe(None, ScanPurpose::Reading)?;
        let (snapshot, head) = (
            &since_step.scan.snapshot,
            since_step.head.commit.map(|head| head.id),
        );
        let id = Some(snapshot.id());
        let is_a_step = || -> Result<bool> {
            let steps: Vec<Step> = self.store().entries(run.id, EntryKind::Step)?;
            Ok(steps.iter().any(|step| step.snapshot_id() == id)
                && self.files_lacking(snapshot)?.is_empty())
        };
        Ok(since_step.head.branch.as_deref() == Some(run.slug.as_str())
            && self.worktree.operation().is_none()
            && snapshot.skipped().is_empty()
            && since_step
                .scan
                .staged_but_different(&self.objects())?
                .is_empty()
            && self.worktree.ancestry(head, Some(commit))? == Ancestry::Descends
            && (snapshot.dirty_hash().is_none() || is_a_step()?))
    }

    /// Names what a pulled step needs that is not here.
    pub(crate) fn require_restorable(&self, run: &Run, step: &Step) -> Result<Snapshot> {
        let (commits, snapshot) = (
            self.commits_lacking(run, step)?,
            self.intact_snapshot(run, step)?,
        );
        if !commits.is_empty() {
            return Err(Error::CommitsMissing {
                commits,
                branch: step.branch().map(str::to_owned),
            });
        }
        let snapshot = self.as_handed_over(run, snapshot)?;
        match self.files_lacking(&snapshot)? {
            files if files.is_empty() => Ok(snapshot),
            files => Err(Error::FilesNotPushed {
                run: run.slug.clone(),
                step: step.number,
                files,
            }),
        }
    }
}
