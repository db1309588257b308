//! The files of inner repositories: submodules, and repositories in untracked folders.
//!
//! In a snapshot, an inner repository is one entry, as it is to git. That entry names a *listing*:
//! a blob with the inner commit and overlay. Reviews, pushes and tree ids see only the entry. Going
//! back and local diffs first *expand* it into files.

use std::collections::BTreeSet;

use belay_records::Digest;
use bstr::ByteSlice;

use crate::snapshot::inventory::folder_key;
use crate::{
    Commit, Entry, Error, GitId, Head, Objects, PreviousStep, RepoPath, Result, SkipReason,
    Snapshot, Worktree,
};

/// What snapshots are expanded for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expansion {
    /// Comparing the first with the second. Of a new repository, only uncommitted changes show.
    Diff,
    /// Going back to the first from the second. A repository that is newer than the first stays as
    /// it is, and so do the changes of other people's commits.
    Restore,
    /// Like `Restore`, but other people's commits are reverted too.
    ExactRestore,
}

/// What expanding snapshots found, beside files.
#[derive(Debug, Clone, Default)]
pub struct Expanded {
    /// The inner repositories that the first snapshot has, and the second lacks.
    pub gone: Vec<RepoPath>,
    /// Those that are at another commit in the second.
    pub moved: Vec<RepoPath>,
}

/// What a snapshot knows of the inside of a folder.
enum Inside {
    Repository(Snapshot),
    /// There is no repository, or a submodule is not checked out.
    NoRepository,
    Unknown,
}

impl Snapshot {
    /// Encodes the commit, and then each path and its entry. Every field ends in NUL.
    pub(crate) fn to_listing(&self) -> Vec<u8> {
        let commit = self
            .commit
            .map(|commit| format!("{} {}", commit.id, commit.tree));
        let mut bytes = format!("{}\0", commit.unwrap_or_default()).into_bytes();
        for (path, entry) in &self.overlay {
            bytes.extend([path.as_bytes(), b"\0", entry.encode().as_bytes(), b"\0"].concat());
        }
        bytes
    }

    fn from_listing(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.strip_suffix(b"\0")?.split_str("\0");
        let commit = match fields.next()?.to_str().ok()?.split_once(' ') {
            Some((id, tree)) => Some(Commit {
                id: id.parse().ok()?,
                tree: tree.parse().ok()?,
            }),
            None => None,
        };
        let mut entries = Vec::new();
        while let Some(path) = fields.next() {
            entries.push(Self::decode_row(path, fields.next()?).ok()?);
        }
        Some(Self::of(commit, entries))
    }

    /// Whether every scan of this snapshot found the submodule at `path` without its `.git`.
    fn lacks_checkout_of(&self, path: &RepoPath) -> bool {
        let mut scans = self.inventories.iter();
        scans.len() > 0 && scans.all(|scan| scan.ignored.contains_key(&folder_key(path)))
    }
}

impl Objects<'_> {
    /// The snapshot that a listing holds. `None` if the store lacks it, as in a pulled run.
    pub(crate) fn listed(&self, listing: Digest) -> Result<Option<Snapshot>> {
        if let Some(scanned) = self.worktree.listings.borrow().get(&listing) {
            return Ok(Some(scanned.clone()));
        }
        let mut bytes = Vec::new();
        self.blobs.copy(&listing, &mut bytes)?;
        Ok(Snapshot::from_listing(&bytes))
    }

    /// Replaces each inner repository in which the snapshots differ with its files, in all of them.
    /// The results can be compared and restored, but not stored.
    pub fn expand(&self, snapshots: &mut [&mut Snapshot], purpose: Expansion) -> Result<Expanded> {
        let mut expanded = Expanded::default();
        let mut visited = BTreeSet::new();
        // Each round may lay open the repositories inside those of the round before.
        loop {
            let mut paths = self.differing_repositories(snapshots)?;
            paths.retain(|path| visited.insert(path.clone()));
            if paths.is_empty() {
                return Ok(expanded);
            }
            for path in paths {
                if !self.expand_one(snapshots, &path, purpose, &mut expanded)? {
                    snapshots
                        .iter_mut()
                        .for_each(|snapshot| forget_listing(snapshot, &path));
                }
            }
        }
    }

    /// Expands the inner repositories of `snapshot` that hold `path`.
    pub fn expand_around(&self, snapshot: &mut Snapshot, path: &RepoPath) -> Result<()> {
        for folder in path.folders() {
            if let Inside::Repository(inner) = self.inside(snapshot, &folder)? {
                self.add_files(snapshot, &folder, &inner)?;
            }
        }
        Ok(())
    }

    /// Whether `snapshot` has a repository checked out at `path`, however deep that lies.
    pub fn has_repository_at(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<bool> {
        let mut snapshot = snapshot.clone();
        self.expand_around(&mut snapshot, path)?;
        Ok(self.entry(&snapshot, path)?.is_repository() && !snapshot.lacks_checkout_of(path))
    }

    fn differing_repositories(&self, snapshots: &[&mut Snapshot]) -> Result<BTreeSet<RepoPath>> {
        let mut paths = BTreeSet::new();
        for pair in snapshots.windows(2) {
            let mut changes = self.compare(pair[0], pair[1])?;
            changes.retain(|change| change.before.is_repository() || change.after.is_repository());
            paths.extend(changes.into_iter().map(|change| change.path));
            // A submodule has the same entry whether or not it is checked out.
            let ignored = pair[1]
                .inventories
                .iter()
                .flat_map(|scan| scan.ignored.keys());
            for folder in ignored.filter_map(|key| RepoPath::new(key.strip_suffix(b"/")?)) {
                if !pair[0].lacks_checkout_of(&folder)
                    && matches!(self.entry(pair[0], &folder)?, Entry::Submodule { .. })
                {
                    paths.insert(folder);
                }
            }
        }
        Ok(paths)
    }

    /// Expands the repository at `path`. Returns false, and changes nothing, if it is to stay whole.
    fn expand_one(
        &self,
        snapshots: &mut [&mut Snapshot],
        path: &RepoPath,
        purpose: Expansion,
        expanded: &mut Expanded,
    ) -> Result<bool> {
        let mut insides = Vec::new();
        for snapshot in &*snapshots {
            insides.push(match self.inside(snapshot, path)? {
                Inside::Repository(inner) => Some(inner),
                Inside::NoRepository => None,
                Inside::Unknown => return Ok(false),
            });
        }
        match &mut insides[..] {
            [Some(_), None, ..] => expanded.gone.push(path.clone()),
            [Some(first), Some(second), ..] if first.commit != second.commit => {
                expanded.moved.push(path.clone());
                if purpose == Expansion::Restore {
                    first.held_at = snapshots[0].held_at;
                    *first = self.with_commits_of_others(path, first, second.commit)?;
                }
            }
            // Git tracks the folder as a submodule now, so its old files have no place there.
            [None, ..]
                if purpose != Expansion::Diff
                    && matches!(self.entry(snapshots[1], path)?, Entry::Submodule { .. }) =>
            {
                return Ok(false);
            }
            [first @ None, second, ..] if !self.has_files_below(snapshots[0], path)? => {
                match second {
                    Some(new) if purpose == Expansion::Diff && !new.overlay.is_empty() => {
                        *first = Some(Snapshot::clean(new.commit));
                    }
                    _ => return Ok(false),
                }
            }
            _ => {}
        }
        for (snapshot, inside) in snapshots.iter_mut().zip(insides) {
            match inside {
                Some(inner) => self.add_files(snapshot, path, &inner)?,
                None if self.entry(snapshot, path)?.is_repository() => {
                    snapshot.overlay.insert(path.clone(), Entry::Absent);
                }
                None => {}
            }
        }
        Ok(true)
    }

    fn inside(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<Inside> {
        let entry = self.entry(snapshot, path)?;
        if entry.is_repository()
            && let Some(git_dir) = self
                .open_inner(path)
                .as_ref()
                .and_then(Worktree::common_dir)
        {
            self.worktree.also_read_objects_of(git_dir);
        }
        let inner = match (entry, entry.listing()) {
            (Entry::Absent | Entry::File(_), _) => return Ok(Inside::NoRepository),
            (Entry::Submodule { .. }, _) if snapshot.lacks_checkout_of(path) => {
                return Ok(Inside::NoRepository);
            }
            (_, Some(listing)) => self.listed(listing)?,
            (
                Entry::Submodule {
                    commit,
                    dirty: false,
                    ..
                },
                _,
            ) => self
                .commit_anywhere(commit)?
                .map(|commit| Snapshot::clean(Some(commit))),
            _ => None,
        };
        Ok(match inner.map(|inner| (self.tree(inner.tree()), inner)) {
            Some((Ok(_), inner)) => Inside::Repository(inner),
            Some((Err(Error::TreeMissing(_)), _)) | None => Inside::Unknown,
            Some((Err(error), _)) => return Err(error),
        })
    }

    fn open_inner(&self, path: &RepoPath) -> Option<Worktree> {
        Worktree::open_repository(&self.worktree.root.join(path.as_path())).ok()
    }

    fn commit_anywhere(&self, id: GitId) -> Result<Option<Commit>> {
        let tree = |bytes: Vec<u8>| {
            let mut commit = gix::objs::CommitRefIter::from_bytes(&bytes, id.0.kind());
            commit.tree_id().ok().map(GitId)
        };
        Ok(self
            .object(id)?
            .and_then(tree)
            .map(|tree| Commit { id, tree }))
    }

    fn has_files_below(&self, snapshot: &Snapshot, folder: &RepoPath) -> Result<bool> {
        let files = self.compare(&Snapshot::default(), snapshot)?;
        Ok(files
            .iter()
            .any(|file| file.path != *folder && file.path.is_within(folder)))
    }

    /// `past`, a snapshot of the repository at `path`, with what other people's commits have
    /// changed on the way to `commit`.
    fn with_commits_of_others(
        &self,
        path: &RepoPath,
        past: &Snapshot,
        commit: Option<Commit>,
    ) -> Result<Snapshot> {
        let Some(inner) = self.open_inner(path) else {
            return Ok(past.clone());
        };
        let objects = Objects::new(&inner, self.blobs, &());
        let head = Head {
            commit,
            ..inner.head()?
        };
        let previous = PreviousStep {
            snapshot: past,
            branch: head.branch.as_deref(),
            run_branch: None,
            inventory: None,
            taken_at: past.held_at.unwrap_or(0) / 1_000_000,
            may_lack_files: false,
        };
        objects.with_upstream(
            past.clone(),
            &objects.upstream_since(&previous, &head)?,
            commit,
        )
    }

    /// Puts the files of `inner` in the place of the entry at `path`.
    fn add_files(&self, snapshot: &mut Snapshot, path: &RepoPath, inner: &Snapshot) -> Result<()> {
        snapshot.overlay.insert(path.clone(), Entry::Absent);
        for file in self.compare(&Snapshot::default(), inner)? {
            snapshot.overlay.insert(path.join(&file.path), file.after);
        }
        snapshot.expanded.insert(path.clone());
        Ok(())
    }
}

/// Marks the inside of the repository at `path` as unknown, so that it equals any other version.
fn forget_listing(snapshot: &mut Snapshot, path: &RepoPath) {
    match snapshot.overlay.get_mut(path) {
        Some(Entry::Submodule { listing, .. }) => *listing = None,
        Some(entry @ Entry::Repository { .. }) => {
            *entry = Entry::Skipped(SkipReason::NestedRepository);
        }
        _ => {}
    }
}
