//! What the controller does to a run's worktree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belay_records::{RouteKind, Slug};
use belay_store::Run;
use belay_worktree::{GitId, Patch, RepoPath, Scratch};

use crate::check::{Check, CheckDefinition};
use crate::evidence::{InputsDocument, NewReceipt};
use crate::screen::{Outgoing, Privacy, Screen, random_name};
use crate::{Cause, Error, Location, Repo, Result, ResultDocument, Start, StoredReceipt};

impl Repo {
    pub fn vet_task(&self, goal: &str) -> Result<()> {
        if goal.trim().is_empty() {
            return Err(Error::usage(
                "the task is empty",
                "Say what to do: --task \"Add retries\".",
            ));
        }
        crate::checkpoint::validate_goal(goal)?;
        if self.worktree.head()?.commit.is_none() {
            return Err(Error::usage(
                "a task branches from a commit, and there is none here",
                "Make the first commit, after `git init` if need be.",
            ));
        }
        Ok(())
    }

    /// Opens a run on a new branch from HEAD, in a new worktree under `parent`. Without a `name` it
    /// gets one that says nothing of `goal`.
    pub fn open_task(
        &self,
        goal: &str,
        name: Option<&Slug>,
        parent: &Path,
        taken: &[Slug],
    ) -> Result<Slug> {
        let is_taken = |slug: &Slug| {
            let name = slug.as_str();
            taken.contains(slug)
                || self.worktree.has_branch(name)
                || parent.join(name).symlink_metadata().is_ok()
        };
        let wanted = name.cloned().unwrap_or_else(|| random_name("task"));
        let slug = self.free_slug(&wanted, is_taken)?;
        std::fs::create_dir_all(parent).map_err(Error::file(parent))?;
        let dir = parent.join(slug.as_str());
        self.worktree.branch_off(&dir, slug.as_str())?;
        let start = Start {
            slug: slug.clone(),
            goal: Some(goal.to_owned()),
            ticket: None,
            epic: None,
        };
        Self::create(&Location { dir, run: None }, self.progress.clone())?.start(start)?;
        Ok(slug)
    }

    /// The main worktree's folder, which gives the repository its name.
    pub fn main_root(&self) -> PathBuf {
        self.worktree
            .root_of("")
            .unwrap_or_else(|| self.root().to_owned())
    }

    /// Whether a task would start without some of what is here.
    pub fn has_uncommitted_work(&self) -> Result<bool> {
        let scan = self.read_only_scan(None)?;
        Ok(!self.uncommitted_work(&scan).is_empty())
    }

    pub fn set_task_branch(&mut self, branch: Option<&str>) {
        self.task_branch = branch.map(str::to_owned);
    }

    /// Or on what it was renamed to.
    pub fn is_on_task_branch(&self, branch: &str) -> Result<bool> {
        let here = self.worktree.head()?.branch;
        Ok(here.as_deref() == Some(branch)
            || !self.worktree.has_branch(branch) && self.is_on_feature_branch(here.as_deref()))
    }

    /// Commits the worktree and takes a step. Returns whether there was anything to commit.
    pub fn commit_work(&self, branch: &str, message: &str) -> Result<bool> {
        if !self.is_on_task_branch(branch)? {
            return Err(Error::usage(
                format!("the worktree has left the branch {branch}"),
                "Switch back to it.",
            ));
        }
        // Git would conclude a merge with its conflict markers in it.
        if let Some(operation) = self.worktree.operation() {
            return Err(Error::OperationInProgress(operation));
        }
        let scan = self.pinned_step(Cause::Checkpoint)?.since_step.scan;
        let has_work = !self.uncommitted_work(&scan).is_empty();
        if has_work {
            let mut except = self.uncommitted_reports(&scan);
            // Git would take a linked worktree inside this one for a submodule.
            let roots = self.worktree.all_roots();
            let inside = roots.iter().flat_map(|root| root.strip_prefix(self.root()));
            except.extend(
                inside.filter_map(|path| RepoPath::new(path.as_os_str().as_encoded_bytes())),
            );
            self.worktree.commit_all(message, &except)?;
            self.pinned_step(Cause::Commit)?;
        }
        Ok(has_work)
    }

    pub fn commit_saying(&self, line: &str) -> Result<Option<GitId>> {
        Ok(self.worktree.commit_saying(line)?)
    }

    /// A disposable copy of the files, and the run's change as a diff. Both have passed the screen.
    pub fn copy_for_reading(&self, run: &Run) -> Result<(Scratch, String)> {
        let mut scan = self.pinned_step(Cause::BeforeReview)?.since_step.scan;
        let change = self.own_change(run, &mut scan, None)?;
        let screen = Screen::new(self, &Outgoing::new(run, &change.base, &change.captured))?;
        let (mut diff, mut sent) = (String::new(), Vec::new());
        for file in &change.changes {
            match screen.privacy_of_change(&file.path, &change.captured)? {
                Some(why) => diff += &withheld_patch(&file.path, why),
                None => sent.push(file.clone()),
            }
        }
        self.each_own_patch(&change, &sent, Patch::USUAL_CONTEXT, |_, patch| {
            diff += &patch.to_text();
            Ok(())
        })?;
        let mut scratch = Scratch::new(&self.worktree)?;
        scratch.check_out(&self.objects(), &scan.snapshot)?;
        // The role's own scripts are among the other files, and must run as they are.
        let changed: BTreeSet<_> = sent.iter().map(|file| &file.path).collect();
        screen.scrub(
            scratch.root(),
            |path| change.from_before.contains(path),
            |path| changed.contains(path),
        )?;
        Ok((scratch, screen.text.redact(&diff)))
    }

    /// `command` says what was measured. The receipt goes to the current run.
    pub fn store_accuracy(&self, command: String, result: ResultDocument) -> Result<StoredReceipt> {
        let pinned_step = self.pinned_step(Cause::Checkpoint)?;
        let check = Check::new(
            None,
            CheckDefinition {
                run: command,
                ..CheckDefinition::default()
            },
            &self.config.reports(),
        );
        let evidence = NewReceipt {
            kind: RouteKind::Accuracy,
            inputs: InputsDocument::new(
                self,
                &check,
                &pinned_step.pinned,
                self.inputs(&check, &pinned_step.pinned)?,
            )?,
            result,
            output: None,
            missing: Vec::new(),
        };
        self.store_receipt(&pinned_step.run, pinned_step.step, evidence)
    }
}

fn withheld_patch(path: &RepoPath, why: Privacy) -> String {
    let (before, after) = (path.quoted_after("a/"), path.quoted_after("b/"));
    format!(
        "diff --git {before} {after}\nNot shown: {}\n",
        why.explanation()
    )
}
