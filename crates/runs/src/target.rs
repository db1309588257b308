//! Which run a new step goes to.

use belay_records::Slug;
use belay_store::Run;
use jiff::SignedDuration;

use crate::observe::ScanPurpose;
use crate::workspace::now;
use crate::{Repo, Result};

/// On the default branch, work begun on a clean tree after this long gets a new run.
const NEW_WORK_AFTER: SignedDuration = SignedDuration::from_hours(4);

/// The run that a step goes to.
#[derive(Debug, Clone)]
pub(crate) enum TargetRun {
    Existing(Run),
    /// Without a slug, it is named when it is created.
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

impl Repo {
    /// The run that recording adds to. A closed run goes on only on its own feature branch.
    pub(crate) fn target(&self) -> Result<TargetRun> {
        let head = self.worktree.head()?;
        let found = self.find_run(&head)?;
        if found.as_ref().is_none_or(|run| run.is_hidden)
            && let Some(slug) = self.imported_run_to_continue(&head)?
        {
            return self.target_named(slug);
        }
        let Some(run) = found else {
            return Ok(TargetRun::New(None));
        };
        self.require_here(&run)?;
        let is_over = self.location.run.is_none()
            && self.closed_at(&run)?.is_some()
            && !self.is_on_feature_branch(head.branch.as_deref());
        Ok(if is_over {
            TargetRun::New(None)
        } else {
            TargetRun::Existing(run)
        })
    }

    /// Like [`Self::target`], but a closed run gives way to a new one only once there are edits.
    pub(crate) fn target_unless_idle(&self) -> Result<TargetRun> {
        let target = self.target()?;
        if matches!(target, TargetRun::New(None))
            && let Some(closed) = self.find_run(&self.worktree.head()?)?
        {
            let scan = self.read_only_scan(&closed)?;
            if self.own(scan.changes, &scan.upstream)?.is_empty() {
                return Ok(TargetRun::Existing(closed));
            }
        }
        Ok(target)
    }

    /// Like [`Self::target`], for the start of a conversation.
    pub(crate) fn target_for_new_work(&self) -> Result<TargetRun> {
        let target = self.target()?;
        if let Some(run) = target.run().filter(|_| self.location.run.is_none())
            && now().duration_since(self.last_step(run)?.at()) > NEW_WORK_AFTER
        {
            let since_step = self.observe(Some(run), ScanPurpose::Reading)?;
            let branch = since_step.head.branch.as_deref();
            let is_clean = since_step.scan.snapshot.dirty_hash().is_none();
            if is_clean && branch.is_some() && !self.is_on_feature_branch(branch) {
                return Ok(TargetRun::New(None));
            }
        }
        Ok(target)
    }
}
