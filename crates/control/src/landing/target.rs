//! The local default branch, and the worktree that has it checked out.

use std::collections::BTreeSet;
use std::rc::Rc;

use belay_history::lifecycle::bundle_path;
use belay_history::repo::{Location, Repo};
use belay_history::{open, scan};
use belay_records::Slug;
use belay_worktree::{Ancestry, Entry, GitId, Merger, Snapshot, Worktree};

use crate::item::OpenItem;
use crate::{Error, Result};

/// The branch that work lands on, as it was at one moment.
pub(super) struct Target {
    pub name: String,
    pub tip: GitId,
}

impl Target {
    pub fn find(repo: &Repo) -> Result<Self> {
        let name = repo
            .worktree
            .default_branch()
            .ok_or(Error::NoDefaultBranch)?;
        let missing = || {
            Error::usage(
                format!("there is no local branch {name}"),
                format!("Create it with `git branch {name} origin/{name}`."),
            )
        };
        let tip = repo
            .worktree
            .revision(&format!("refs/heads/{name}"))
            .ok_or_else(missing)?
            .id;
        Ok(Self { name, tip })
    }

    pub fn is_current(&self, repo: &Repo) -> bool {
        Self::find(repo).is_ok_and(|now| now.tip == self.tip)
    }

    /// The worktree that has the branch checked out, if one has.
    fn checkout(&self, repo: &Repo) -> Result<Option<Repo>> {
        let mut found = None;
        for dir in repo.worktree.all_roots() {
            let worktree = Worktree::discover(&dir)?;
            let branch = worktree.head()?.branch;
            let has_it = branch.as_ref() == Some(&self.name);
            // A rebase leaves HEAD detached, and may be about to set the branch.
            let may_have_it = has_it || branch.is_none() && worktree.name().is_empty();
            if let Some(operation) = worktree.operation().filter(|_| may_have_it) {
                return Err(belay_history::Error::OperationInProgress(operation).into());
            }
            if has_it {
                found = Some(open::existing(&Location { dir, run: None }, Rc::new(()))?);
            }
        }
        Ok(found)
    }

    /// Fails if uncommitted work is at a path that landing `tip`, and the bundle of `slug`, would write.
    pub fn require_room(&self, repo: &Repo, tip: GitId, slug: &Slug) -> Result<()> {
        let Some(there) = self.checkout(repo)? else {
            return Ok(());
        };
        let worktree = &there.worktree;
        let objects = there.objects();
        let fork = worktree.merge_base(self.tip, tip)?.unwrap_or(self.tip);
        let [from, to, now] = [fork, tip, self.tip].map(|id| worktree.commit(id));
        let changes =
            objects.compare(&Snapshot::clean(Some(from?)), &Snapshot::clean(Some(to?)))?;
        let now = Some(now?);
        let scan = scan::read_only(&there, None)?;
        let uncommitted = BTreeSet::from_iter(
            scan.snapshot
                .uncommitted()
                .map(|(path, _)| path)
                .chain(&scan.staged),
        );
        let mut in_the_way = Vec::new();
        for path in changes
            .into_iter()
            .map(|change| change.path)
            .chain([bundle_path(slug)?])
        {
            // An ignored file is in no list of uncommitted work.
            let is_untracked = objects.committed(now, &path)? == Entry::Absent
                && there
                    .root()
                    .join(path.as_path())
                    .symlink_metadata()
                    .is_ok_and(|meta| !meta.is_dir());
            if is_untracked || uncommitted.contains(&path) {
                in_the_way.push(path);
            }
        }
        if in_the_way.is_empty() {
            Ok(())
        } else {
            Err(Error::InTheWay {
                branch: self.name.clone(),
                paths: in_the_way,
            })
        }
    }

    /// Moves the branch to the files of `tip`, which contains it. Returns its new tip, or `None` if
    /// someone else has moved it meanwhile.
    pub fn advance(&self, repo: &Repo, tip: GitId, item: &OpenItem<'_>) -> Result<Option<GitId>> {
        let worktree = &repo.worktree;
        if worktree.ancestry(Some(self.tip), Some(tip))? != Ancestry::Descends {
            return Err(Error::usage(
                format!("its branch does not contain {}", self.name),
                "Merge the two with git.",
            ));
        }
        // The default branch's own commits stay its first parents, as after `git merge`.
        let commit = if is_first_parent_of(worktree, self.tip, tip)? {
            tip
        } else {
            let branch = item.repo.worktree.head()?.branch.unwrap_or_default();
            Merger::of(worktree).merge_commit(self.tip, tip, &format!("Merge branch '{branch}'"))?
        };
        let checkout = self.checkout(repo)?;
        if !self.is_current(repo) {
            return Ok(None);
        }
        let moved = match &checkout {
            Some(there) => Merger::of(&there.worktree).fast_forward(commit),
            None => Merger::of(worktree).move_branch(&self.name, self.tip, commit),
        };
        match moved {
            Err(_) if !self.is_current(repo) => Ok(None),
            moved => Ok(moved.map(|()| Some(commit))?),
        }
    }
}

/// Whether following first parents from `tip` leads to `ancestor`.
fn is_first_parent_of(worktree: &Worktree, ancestor: GitId, mut tip: GitId) -> Result<bool> {
    let own = BTreeSet::from_iter(worktree.commits_beyond(tip, &[ancestor])?);
    while own.contains(&tip)
        && let Some(parent) = worktree.parents(tip)?.first()
    {
        tip = *parent;
    }
    Ok(tip == ancestor)
}
