//! Who wrote each line of a file, found by content and not by commit.
//!
//! The line index follows the journal, and carries each line's origin from step to step. A version
//! that no step saw, such as a squash made on the forge, is matched with those that one did.

mod align;
mod blocks;
mod carry;
pub(crate) mod imported_edit;
mod indexing;
mod recognize;
mod text;
mod versions;
mod writer;

use std::cell::OnceCell;
use std::cmp::Reverse;

use belay_store::{Error as StoreError, IndexPlace, LineIndex, OriginId, Run, RunId};
use belay_worktree::{Change, Commit, Objects, RepoPath, Snapshot};
use jiff::Timestamp;

use self::carry::{Transition, carry};
use self::recognize::Subject;
pub use self::text::{LINE_LIMIT, SIZE_LIMIT, Text};
use self::writer::Writer;
use crate::conversation::active;
use crate::repo::Repo;
use crate::scan::{self, ScanPurpose};
use crate::step::{Cause, Step};
use crate::worktree_hooks::WorktreeHooks;
use crate::{Error, Result, command};

/// How many of other people's branches a changed file is looked for in.
const TIPS_TRIED: usize = 30;

/// A repository's line index, up to date with its journal.
pub struct Authorship<'a> {
    repo: &'a Repo,
    objects: Objects<'a>,
    index: LineIndex,
    hooks_enabled_at: Option<Timestamp>,
    /// The tips of the branches that someone else committed last, with the time. They are read on first use.
    others_tips: OnceCell<Vec<(Commit, Timestamp)>>,
}

/// The lines that a change adds to one file.
pub struct AddedLines {
    pub path: RepoPath,
    /// Each line's number, counted from 1, and its origin.
    pub lines: Vec<(u32, OriginId)>,
}

impl<'a> Authorship<'a> {
    /// Opens the index and brings it up to date. A damaged one is built anew, and one that cannot
    /// be written is built in memory.
    pub fn open(repo: &'a Repo) -> Result<Self> {
        let attempt = |place| -> Result<Self> {
            let authorship = Self {
                repo,
                objects: repo.objects(),
                index: repo.store().line_index(place)?,
                hooks_enabled_at: WorktreeHooks::around(repo.root())
                    .and_then(|hooks| hooks.enabled_at()),
                others_tips: OnceCell::new(),
            };
            indexing::update(&authorship)?;
            Ok(authorship)
        };
        match attempt(IndexPlace::Disk) {
            Err(Error::Store(StoreError::ReadOnly(_) | StoreError::Full(_))) => {
                attempt(IndexPlace::Memory)
            }
            // If it is the journal that is damaged, that fails too, and the index is left alone.
            Err(Error::Store(StoreError::Damaged(_))) => {
                attempt(IndexPlace::Memory).and_then(|_| attempt(IndexPlace::NewFile))
            }
            opened => opened,
        }
    }

    pub fn index(&self) -> &LineIndex {
        &self.index
    }

    /// Scans the worktree, and takes in the edits since the last step of `run` without storing them.
    /// Call it at most once.
    pub fn with_unrecorded(&self, run: Option<&Run>) -> Result<Snapshot> {
        let since_step = scan::since_last_step(self.repo, run, ScanPurpose::Reading)?;
        let scan = since_step.scan;
        if let (Some(run), Some((step, before))) = (run, &since_step.previous) {
            match self.index.keep_nothing_more() {
                Err(StoreError::ReadOnly(_)) => return Ok(scan.snapshot),
                begun => begun?,
            }
            let is_persons = self.has_hooks_since(step)
                && step.cause != Cause::Lost
                && (self.repo.worktree.operation().is_none()
                    || step.operation.is_some() && step.commit == scan.snapshot.commit)
                && active::load(self.repo)?
                    .at_work(&Cause::DuringTool, &scan.changes)
                    .is_none()
                && command::running_commands(self.repo, run)?.is_empty();
            let transition = Transition {
                run: run.id,
                step: None,
                at: since_step.at,
                writer: if is_persons {
                    Writer::Person
                } else {
                    Writer::Unknown
                },
                turn: None,
                before,
                after: &scan.snapshot,
                upstream: &scan.upstream,
            };
            carry(self, &transition)?;
        }
        Ok(scan.snapshot)
    }

    /// The origin of each line of `text`, which `snapshot` has at `path`. `run` is the run that the
    /// snapshot is closest to.
    pub fn origins(
        &self,
        run: Option<RunId>,
        snapshot: &Snapshot,
        path: &RepoPath,
        text: &Text,
    ) -> Result<Vec<OriginId>> {
        let subject = Subject::new(self, (run, snapshot), path, text);
        let (mut origins, _) = subject.origins()?;
        subject.add_imported(&mut origins)?;
        Ok(origins)
    }

    /// The lines that `changes`, from `before` to `after`, add to text files.
    pub fn added_lines(
        &self,
        run: Option<RunId>,
        before: &Snapshot,
        after: &Snapshot,
        mut changes: Vec<Change>,
    ) -> Result<Vec<AddedLines>> {
        let renames = self.objects.join_renames(before, after, &mut changes)?;
        let mut files = Vec::new();
        for Change { path, .. } in changes {
            let old = Text::at(&self.objects, before, renames.get(&path).unwrap_or(&path))?;
            let Some(text) = Text::at(&self.objects, after, &path)? else {
                continue;
            };
            let added = align::added_lines(&old.unwrap_or_default(), &text);
            if !added.is_empty() {
                let origins = self.origins(run, after, &path, &text)?;
                let lines = added
                    .into_iter()
                    .map(|line| (line as u32 + 1, origins[line]))
                    .collect();
                files.push(AddedLines { path, lines });
            }
        }
        Ok(files)
    }

    fn others_tips(&self) -> &[(Commit, Timestamp)] {
        self.others_tips.get_or_init(|| {
            let worktree = &self.repo.worktree;
            let Some(email) = worktree.user_email() else {
                return Vec::new();
            };
            let own = format!("<{email}>").to_lowercase();
            let mut tips = Vec::from_iter(worktree.all_tips().into_iter().filter_map(|id| {
                let info = worktree.commit_info(id).ok()?;
                (!info.committer.to_lowercase().ends_with(&own))
                    .then_some((worktree.commit(id).ok()?, info.committed_at))
            }));
            tips.sort_by_key(|(_, at)| Reverse(*at));
            tips.truncate(TIPS_TRIED);
            tips
        })
    }

    /// Whether hooks have reported every tool since `step`. Without them, an edit may be anyone's.
    fn has_hooks_since(&self, step: &Step) -> bool {
        step.cause.is_hook() || self.hooks_enabled_at.is_some_and(|at| at <= step.at())
    }
}
