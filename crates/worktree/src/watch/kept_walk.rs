//! The results of a walk, kept by folder, so that the next walk lists only the folders that changed.
//!
//! A folder's results depend on its own entries, on what it inherits, on its part of the index, and
//! on which paths are expected. It is listed again, by the code of any walk, when one of those changes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use belay_platform::{FileStamp, FolderEvents, WatchId};
use bstr::ByteSlice;

use super::tracker::WatchProblem;
use crate::git::index::Index;
use crate::path::os_path;
use crate::scan::walk::{Finding, Folder, Inherited, State, Visitor, Walk, Walked};
use crate::{Error, RepoPath, Result, Worktree};

/// A folder's path: empty for the root, else ending in a slash.
type FolderKey = Vec<u8>;

/// What is known of one worktree's folders.
#[derive(Default)]
pub(super) struct KeptWalk {
    folders: BTreeMap<FolderKey, KnownFolder>,
    /// The results of the folders that have any. Most have none: the index vouches for their files.
    results: BTreeMap<FolderKey, Walked>,
    /// The known folders that must be listed again.
    dirty: BTreeSet<FolderKey>,
    /// The known folders whose changes may make no event. They are listed every time.
    volatile: BTreeSet<FolderKey>,
    /// A watch has several folders while one is being moved, or is mounted twice.
    watches: BTreeMap<WatchId, Vec<FolderKey>>,
    /// The watches that have lost a folder, and may no longer be needed.
    pub released: Vec<WatchId>,
    pub problem: Option<WatchProblem>,
    /// The index that the results hold positions of.
    index: Option<Arc<Index>>,
    expected: Vec<RepoPath>,
    /// The root's inode and mode. No watched folder reports on the root.
    root: (u64, u32),
    /// True if the disk may spell a name otherwise than its key does.
    has_other_spellings: bool,
    has_new_link: bool,
}

struct KnownFolder {
    inherited: Inherited,
    watch: Option<WatchId>,
    subfolders: Vec<FolderKey>,
}

/// The [`Visitor`] that watches each folder before it is listed, and keeps its results.
struct Keeper<'a> {
    kept: Mutex<&'a mut KeptWalk>,
    root: &'a Path,
    events: Option<&'a FolderEvents>,
}

impl KeptWalk {
    pub fn folder_count(&self) -> usize {
        self.folders.len()
    }

    pub fn uses(&self, watch: WatchId) -> bool {
        self.watches.contains_key(&watch)
    }

    /// Notes an event about the entry `name` of a watched folder. Returns whether it can be a change
    /// to the content, and so is not about an ignored file.
    pub fn note_entry(&mut self, watch: WatchId, name: &[u8], is_folder: bool) -> bool {
        let mut matters = false;
        for folder in self.watches.get(&watch).cloned().unwrap_or_default() {
            let path = [&folder[..], name, if is_folder { b"/" } else { b"" }].concat();
            let mut ignored = self
                .results
                .get(&folder)
                .into_iter()
                .flat_map(|results| &results.ignored);
            let is_ignored = ignored.any(|(ignored, _)| *ignored == path);
            matters |= !is_ignored;
            if is_folder && !is_ignored {
                // It may be another folder now.
                self.forget(if self.has_other_spellings {
                    &folder
                } else {
                    &path
                });
            }
            self.mark_dirty(&folder);
        }
        matters
    }

    /// Notes that the folders of `watch` are gone.
    pub fn note_end(&mut self, watch: WatchId) {
        for folder in self.watches.get(&watch).cloned().unwrap_or_default() {
            self.forget(&folder);
        }
    }

    /// Forgets `top` and all below it, so that the next walk comes upon them as new.
    pub fn forget(&mut self, top: &[u8]) {
        self.drop_folders(top);
        self.mark_dirty(top);
    }

    fn drop_folders(&mut self, top: &[u8]) {
        let mut pending = vec![top.to_vec()];
        while let Some(folder) = pending.pop() {
            let Some(known) = self.folders.remove(&folder) else {
                continue;
            };
            self.results.remove(&folder);
            self.dirty.remove(&folder);
            self.volatile.remove(&folder);
            if let Some(watch) = known.watch
                && let Some(folders) = self.watches.get_mut(&watch)
            {
                folders.retain(|other| *other != folder);
                if folders.is_empty() {
                    self.watches.remove(&watch);
                    self.released.push(watch);
                }
            }
            pending.extend(known.subfolders);
        }
    }

    /// The innermost known folder that is `path` or holds it.
    fn nearest_folder<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        folders_of(path).find(|folder| self.folders.contains_key(*folder))
    }

    fn mark_dirty(&mut self, path: &[u8]) {
        if let Some(folder) = self
            .nearest_folder(path)
            .filter(|folder| !self.dirty.contains(*folder))
        {
            self.dirty.insert(folder.to_vec());
        }
    }

    /// Whether an event since the last walk may be about `path`.
    pub fn has_news_of(&self, path: &RepoPath) -> bool {
        self.nearest_folder(path.as_bytes())
            .is_none_or(|folder| self.dirty.contains(folder))
    }

    fn finding(&self, path: &RepoPath) -> Option<&Finding> {
        let findings = &self
            .results
            .get(self.nearest_folder(path.as_bytes())?)?
            .findings;
        let position = findings.binary_search_by(|finding| finding.path[..].cmp(path.as_bytes()));
        findings.get(position.ok()?)
    }

    /// Gives what a walk of every folder would. The files at the sorted paths `expected` are reported
    /// even if `index` vouches for them. Also returns those of them that had changed with no event.
    pub fn update(
        &mut self,
        worktree: &Worktree,
        index: &Arc<Index>,
        expected: &[&RepoPath],
        events: Option<&FolderEvents>,
    ) -> Result<(Walked, Vec<RepoPath>)> {
        let updated = self.list_again(worktree, index, expected, events);
        let missed = updated.inspect_err(|_| {
            *self = Self {
                released: self.watches.keys().copied().collect(),
                ..Self::default()
            }
        })?;
        let mut walked = Walked::default();
        self.results
            .values()
            .for_each(|results| walked.add(results.clone()));
        walked.findings.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((walked, missed))
    }

    fn list_again(
        &mut self,
        worktree: &Worktree,
        index: &Arc<Index>,
        expected: &[&RepoPath],
        events: Option<&FolderEvents>,
    ) -> Result<Vec<RepoPath>> {
        let must_report = Vec::from_iter(index.positions(expected.iter().copied()));
        let mut walk = Walk::new(worktree, index, &must_report)?;
        self.compare_root(worktree, &walk)?;
        self.compare_index(index);
        self.compare_stamps(&walk);
        let earlier = std::mem::replace(
            &mut self.expected,
            expected.iter().copied().cloned().collect(),
        );
        for path in earlier
            .iter()
            .filter(|path| expected.binary_search(path).is_err())
        {
            self.mark_dirty(path.as_bytes());
        }
        let keeper = Keeper {
            kept: Mutex::new(self),
            root: &worktree.root,
            events,
        };
        walk.visitor = Some(&keeper);
        keeper.visit_dirty(worktree, &walk)?;

        // A full scan by another process may have found what no event has told of.
        let mut unseen = expected.to_vec();
        unseen.retain(|path| {
            earlier.binary_search(path).is_err() && keeper.kept().finding(path).is_none()
        });
        unseen
            .iter()
            .for_each(|path| keeper.kept().mark_dirty(path.as_bytes()));
        keeper.visit_dirty(worktree, &walk)?;
        let is_changed = |finding: &Finding| match &finding.state {
            State::File(stamp) => finding
                .tracked
                .is_none_or(|position| !index.vouches_for(position, stamp)),
            _ => false,
        };
        unseen.retain(|path| keeper.kept().finding(path).is_some_and(is_changed));
        Ok(unseen.into_iter().cloned().collect())
    }

    /// Notes any change to the root folder itself, or to the rules that it inherits.
    fn compare_root(&mut self, worktree: &Worktree, walk: &Walk<'_>) -> Result<()> {
        let stamp = walk
            .root
            .own_stamp()
            .map_err(Error::reading(&worktree.root))?;
        let root = (stamp.inode, stamp.mode);
        if std::mem::replace(&mut self.root, root) != root {
            self.forget(b"");
        }
        self.has_other_spellings = worktree.ignores_case() || worktree.precomposes_unicode();
        let inherited = Folder::root(worktree, walk.index)?.inherited;
        if let Some(known) = self.folders.get_mut(&b""[..])
            && known.inherited != inherited
        {
            known.inherited = inherited;
            self.mark_dirty(b"");
        }
        Ok(())
    }

    /// Marks the folders whose results another index changes.
    fn compare_index(&mut self, index: &Arc<Index>) {
        let earlier = self.index.replace(Arc::clone(index));
        let Some(earlier) = earlier.filter(|earlier| !Arc::ptr_eq(earlier, index)) else {
            return;
        };
        let Some(changed) = index.changed_since(&earlier) else {
            return self.forget(b"");
        };
        // Findings hold positions. And an entry can make any folder above it a tracked one.
        let with_findings = self
            .results
            .iter()
            .filter(|(_, results)| !results.findings.is_empty());
        let with_findings = with_findings.map(|(folder, _)| &folder[..]);
        let above_changes = changed
            .into_iter()
            .flat_map(folders_of)
            .filter(|folder| self.folders.contains_key(*folder));
        let folders = BTreeSet::from_iter(with_findings.chain(above_changes));
        self.dirty.extend(folders.into_iter().map(<[u8]>::to_vec));
    }

    /// Marks the folders that may have changed with no event: through a memory map or another link.
    fn compare_stamps(&mut self, walk: &Walk<'_>) {
        for (folder, results) in &self.results {
            let found = results
                .findings
                .iter()
                .filter_map(|finding| match &finding.state {
                    State::File(stamp) => Some((&finding.path, stamp)),
                    _ => None,
                });
            let linked = results.linked.iter().map(|(path, stamp)| (path, stamp));
            let has_changed =
                |(path, stamp): (&Vec<u8>, &FileStamp)| walk.root.stamp(path).ok() != Some(*stamp);
            if !self.dirty.contains(folder) && found.chain(linked).any(has_changed) {
                self.dirty.insert(folder.clone());
            }
        }
        self.dirty.extend(self.volatile.iter().cloned());
    }

    /// Keeps what the listing of `folder` gave. Returns those of `subfolders` that must be listed too.
    fn keep(
        &mut self,
        folder: &Folder,
        watch: Option<WatchId>,
        mut results: Walked,
        mut subfolders: Vec<Folder>,
    ) -> Vec<Folder> {
        let path = &folder.path;
        let mut names = Vec::from_iter(subfolders.iter().map(|subfolder| subfolder.path.clone()));
        names.sort();
        let earlier = self.folders.remove(path);
        if let Some(watch) = watch.filter(|_| {
            earlier
                .as_ref()
                .is_none_or(|earlier| earlier.watch.is_none())
        }) {
            self.watches.entry(watch).or_default().push(path.clone());
        }
        for subfolder in earlier.iter().flat_map(|earlier| &earlier.subfolders) {
            if names.binary_search(subfolder).is_err() {
                self.drop_folders(subfolder);
            }
        }
        let inherited = folder.inherited.clone();
        self.folders.insert(
            path.clone(),
            KnownFolder {
                inherited,
                watch,
                subfolders: names,
            },
        );
        self.dirty.remove(path);
        if watch.is_none() || results.has_inner_git {
            self.volatile.insert(path.clone());
        } else {
            self.volatile.remove(path);
        }

        let linked = self.results.remove(path).unwrap_or_default().linked;
        let linked = BTreeSet::from_iter(linked.iter().map(|(_, stamp)| stamp.inode));
        self.has_new_link |= results
            .linked
            .iter()
            .any(|(_, stamp)| !linked.contains(&stamp.inode));
        results.findings.sort_by(|a, b| a.path.cmp(&b.path));
        let Walked {
            findings,
            attributes,
            ignored,
            permissions,
            linked,
            ..
        } = &results;
        if findings.len() + attributes.len() + ignored.len() + permissions.len() + linked.len() > 0
        {
            self.results.insert(path.clone(), results);
        }
        subfolders.retain(|subfolder| {
            self.folders
                .get(&subfolder.path)
                .is_none_or(|known| known.inherited != subfolder.inherited)
        });
        subfolders
    }
}

impl<'a> Keeper<'a> {
    fn kept(&self) -> MutexGuard<'_, &'a mut KeptWalk> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists the dirty folders, outermost first, and the new ones that they lead to.
    fn visit_dirty(&self, worktree: &Worktree, walk: &Walk<'_>) -> Result<()> {
        let next = || {
            let mut kept = self.kept();
            let path = kept.dirty.pop_first()?;
            let inherited = kept.folders.get(&path)?.inherited.clone();
            Some(Folder {
                tracked: walk.index.below(&path),
                inherited,
                path,
            })
        };
        while let Some(folder) = next() {
            walk.run_alone(folder)?;
        }
        // Making a link tells nothing of the file's other names, which must be known as linked too.
        if self.kept().has_new_link {
            self.kept().forget(b"");
        }
        if self.kept().folders.is_empty() {
            walk.run(Folder::root(worktree, walk.index)?, || Ok(()))?;
            self.kept().has_new_link = false;
        }
        Ok(())
    }

    fn watch(&self, folder: &[u8]) -> Option<WatchId> {
        let known = self
            .kept()
            .folders
            .get(folder)
            .and_then(|known| known.watch);
        known.or_else(|| {
            let path = self
                .root
                .join(os_path(folder.strip_suffix(b"/").unwrap_or(b".")));
            let watched = self.events?.watch(&path);
            let problem = match &watched {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::StorageFull | ErrorKind::OutOfMemory
                    ) =>
                {
                    Some(WatchProblem::TooManyFolders)
                }
                Ok(_) if belay_platform::is_on_network(&path) => Some(WatchProblem::Network),
                _ => None,
            };
            if problem.is_some() {
                self.kept().problem = problem;
            }
            watched.ok()
        })
    }
}

impl Visitor for Keeper<'_> {
    fn visit(
        &self,
        folder: &Folder,
        list: &dyn Fn() -> Result<(Walked, Vec<Folder>)>,
    ) -> Result<Vec<Folder>> {
        // The watch comes first, so that whatever the listing misses makes an event.
        let watch = self.watch(&folder.path);
        let (results, subfolders) = list()?;
        Ok(self.kept().keep(folder, watch, results, subfolders))
    }
}

/// The keys of the folders that are `path` or hold it, innermost first.
fn folders_of(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rfind_iter("/")
        .map(|slash| &path[..=slash])
        .chain([&path[..0]])
}
