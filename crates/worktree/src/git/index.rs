//! Git's index: which files are tracked, which are known to be unchanged, and what is staged.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use belay_platform::{FileStamp, FileType};
use bstr::ByteSlice;
use gix::index::entry::{Flags, Mode as IndexMode};
use gix::index::{State, extension};
use gix::objs::tree::{EntryKind, name_order};

use super::index_file::IndexFile;
use super::tree::{leaf, subtree, tracked_path};
use crate::snapshot::side_by_side::gallop;
use crate::{Entry, GitId, Objects, RepoPath, Result, Worktree};

/// The flags by which a user tells git to overlook changes to a tracked file.
pub(crate) const LEFT_ALONE: Flags = Flags::SKIP_WORKTREE.union(Flags::ASSUME_VALID);

#[derive(Clone)]
pub(crate) struct Index {
    state: State,
    /// Git's `core.fileMode`.
    pub trusts_executable_bit: bool,
    pub file: Option<IndexFile>,
}

/// One name in a folder of the index.
pub(crate) struct Child<'a> {
    pub name: &'a [u8],
    pub is_folder: bool,
    /// The index positions of everything below a folder, or of the stages of a file.
    pub entries: Range<usize>,
}

impl Index {
    pub fn load(worktree: &Worktree) -> Result<Self> {
        let (file, state) = worktree.read_index()?.unzip();
        Ok(Self {
            state: state.unwrap_or_else(|| State::new(worktree.hash())),
            trusts_executable_bit: trusts_executable_bit(worktree),
            file,
        })
    }

    /// Whether [`Self::load`] would surely give the same again.
    pub fn is_current(&self, worktree: &Worktree) -> bool {
        self.file
            .as_ref()
            .is_some_and(|file| file.is_current(worktree))
            && self.trusts_executable_bit == trusts_executable_bit(worktree)
    }

    /// The positions of all that is below `folder`, which is empty or ends in a slash.
    pub fn below(&self, folder: &[u8]) -> Range<usize> {
        let entries = self.state.entries();
        let start = entries.partition_point(|entry| entry.path(&self.state).as_bytes() < folder);
        start
            ..start
                + entries[start..]
                    .partition_point(|entry| entry.path(&self.state).starts_with(folder))
    }

    /// The paths whose entries are not as in `earlier`. `None` if the files that `earlier` vouched
    /// for may be judged otherwise now, although their entries are the same.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> Option<Vec<&'a [u8]>> {
        if self.written_at() < earlier.written_at()
            || self.trusts_executable_bit != earlier.trusts_executable_bit
        {
            return None;
        }
        let [mut old, mut new] = [earlier, self].map(|index| {
            let entries = index.state.entries().iter();
            entries
                .map(|entry| {
                    (
                        <&[u8]>::from(entry.path(&index.state)),
                        (entry.stat, entry.id, entry.flags, entry.mode),
                    )
                })
                .peekable()
        });
        let mut paths = Vec::new();
        loop {
            let changed = match (old.peek(), new.peek()) {
                (None, None) => return Some(paths),
                (Some(before), Some(after)) if before == after => {
                    old.next().and(new.next()).and(None)
                }
                (Some(before), Some(after)) if before.0 == after.0 => old.next().and(new.next()),
                (Some(before), after) if after.is_none_or(|after| before.0 < after.0) => old.next(),
                _ => new.next(),
            };
            paths.extend(changed.map(|(path, _)| path));
        }
    }

    fn written_at(&self) -> i128 {
        self.file.as_ref().map_or(0, |file| file.stamp.modified)
    }

    pub fn len(&self) -> usize {
        self.state.entries().len()
    }

    pub fn path(&self, position: usize) -> &[u8] {
        self.state.entry(position).path(&self.state)
    }

    /// The position of the first stage of `path`.
    pub fn position(&self, path: &RepoPath) -> Option<usize> {
        let entries = self.state.entries();
        let position = entries.partition_point(|entry| entry.path(&self.state) < path.as_bstr());
        (position < entries.len() && self.path(position) == path.as_bytes()).then_some(position)
    }

    /// The position of the first stage of each tracked one of `paths`, which must be sorted.
    pub fn positions<'a>(
        &self,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> impl Iterator<Item = usize> {
        let entries = self.state.entries();
        let mut at = 0;
        paths.filter_map(move |path| {
            at = gallop(entries, at, |entry| {
                entry.path(&self.state) < path.as_bstr()
            });
            (at < entries.len() && self.path(at) == path.as_bytes()).then_some(at)
        })
    }

    pub fn entry(&self, position: usize) -> Entry {
        let entry = self.state.entry(position);
        let mode = entry.mode.to_tree_entry_mode();
        Entry::from_git(mode.map_or(EntryKind::Blob, |m| m.kind()), GitId(entry.id))
    }

    /// What is staged at `path`.
    pub fn at(&self, path: &RepoPath) -> Entry {
        let position = self.position(path);
        position.map_or(Entry::Absent, |position| self.entry(position))
    }

    /// The size that the file had when git last looked at it.
    pub fn size_on_disk(&self, position: usize) -> u64 {
        self.state.entry(position).stat.size.into()
    }

    /// Whether a sparse checkout may leave this entry off the disk.
    pub fn is_sparse(&self, position: usize) -> bool {
        let flags = self.state.entry(position).flags;
        flags.contains(Flags::SKIP_WORKTREE)
    }

    /// Whether the entry is marked `skip-worktree` or `assume-unchanged`.
    pub fn is_left_alone(&self, position: usize) -> bool {
        self.state.entry(position).flags.intersects(LEFT_ALONE)
    }

    /// Whether the entry "vouches" for the file with `stamp`: git has hashed this very version, so
    /// it need not be read.
    pub fn vouches_for(&self, position: usize, stamp: &FileStamp) -> bool {
        let entry = self.state.entry(position);
        // Git zeroes the size of an entry that it no longer trusts.
        let is_smudged = entry.stat.size == 0 && !entry.id.is_empty_blob();
        // `git update-index --chmod` changes an entry's mode and keeps its stamp.
        let has_other_mode = self.trusts_executable_bit
            && stamp.file_type() == FileType::File
            && stamp.is_executable() != (entry.mode == IndexMode::FILE_EXECUTABLE);
        // An entry vouches only for a file that had settled when git wrote the index.

        is_recorded(stamp, &entry.stat)
            && !has_other_mode
            && stamp.is_settled_by(self.written_at())
            && entry.stage_raw() == 0
            && !entry.flags.contains(Flags::INTENT_TO_ADD)
            && !is_smudged
    }

    /// The names directly inside the folder that spans `range`, in git's order.
    pub fn children(&self, range: Range<usize>, prefix_len: usize) -> Vec<Child<'_>> {
        let mut children = Vec::new();
        let mut start = range.start;
        while start < range.end {
            let path = self.path(start);
            let rest = path.get(prefix_len..).unwrap_or_default();
            let slash = rest.iter().position(|&b| b == b'/');
            let count = match slash {
                Some(slash) => {
                    let folder = &path[..=prefix_len + slash];
                    let following = &self.state.entries()[start..range.end];
                    following.partition_point(|entry| entry.path(&self.state).starts_with(folder))
                }
                None if self.state.entry(start).stage_raw() == 0 => 1,
                None => (start..range.end)
                    .take_while(|&i| self.path(i) == path)
                    .count(),
            };
            let end = start + count.max(1);
            // A sparse index lists a whole folder as `name/`, which has no child of its own.
            if !rest.is_empty() {
                children.push(Child {
                    name: &rest[..slash.unwrap_or(rest.len())],
                    is_folder: slash.is_some(),
                    entries: start..end,
                });
            }
            start = end;
        }
        children
    }

    /// Replaces the collapsed folders of a sparse index that `is_needed` picks with their files.
    pub fn expand(
        self: &mut Arc<Self>,
        objects: &Objects<'_>,
        is_needed: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        if !self.state.is_sparse() {
            return Ok(());
        }
        let state = &mut Arc::make_mut(self).state;
        let mut folders = Vec::new();
        state.remove_entries(|_, path, entry| {
            let expands = entry.mode.is_sparse() && is_needed(path);
            if expands {
                folders.push((path.to_owned(), GitId(entry.id)));
            }
            expands
        });
        for (folder, tree) in folders {
            for change in objects.compare_trees(None, Some(tree))? {
                let Some((kind, id)) = change.after.to_git() else {
                    continue;
                };
                let mode = IndexMode::from(gix::objs::tree::EntryMode::from(kind));
                let path = [&folder[..], change.path.as_bytes()].concat();
                let stat = Default::default();
                let flags = Flags::SKIP_WORKTREE;

                state.dangerously_push_entry(stat, id.0, flags, mode, path[..].into());
            }
        }
        state.sort_entries();
        Ok(())
    }

    /// The paths at which the index differs from `tree`, with what `tree` has there.
    pub fn staged(&self, objects: &Objects<'_>, tree: Option<GitId>) -> Result<Staged> {
        let mut staged = Staged::new();
        let mut pending = vec![(Vec::new(), 0..self.len(), tree, self.state.tree())];
        while let Some((folder, range, tree, cached)) = pending.pop() {
            // Git remembers the tree id of each folder in which nothing was staged since.
            let cached_id = cached.filter(|cached| cached.num_entries.is_some());
            if tree.is_some() && cached_id.map(|cached| GitId(cached.id)) == tree {
                continue;
            }
            if range.len() == 1 && self.path(range.start) == folder {
                let collapsed = GitId(self.state.entry(range.start).id);
                for change in objects.compare_trees(tree, Some(collapsed))? {
                    let path = [&folder[..], change.path.as_bytes()].concat();
                    staged.insert(tracked_path(path)?, change.before);
                }
                continue;
            }
            let committed = objects.tree(tree)?;
            let mut committed = committed.iter().peekable();
            let mut children = self.children(range, folder.len()).into_iter().peekable();
            loop {
                let order = match (committed.peek(), children.peek()) {
                    (None, None) => break,
                    (Some(_), None) => std::cmp::Ordering::Less,
                    (None, Some(_)) => std::cmp::Ordering::Greater,
                    (Some(old), Some(new)) => {
                        name_order(&old.filename, old.mode.is_tree(), new.name, new.is_folder)
                    }
                };
                let old = committed.next_if(|_| order.is_le());
                let (name, is_folder, entries) = match (children.next_if(|_| order.is_ge()), old) {
                    (Some(child), _) => (child.name, child.is_folder, child.entries),
                    (None, Some(old)) => (&old.filename[..], old.mode.is_tree(), 0..0),
                    (None, None) => break,
                };
                if is_folder {
                    let cached = cached.and_then(|cached| cached_child(cached, name));
                    pending.push((
                        [&folder, name, b"/"].concat(),
                        entries,
                        subtree(old),
                        cached,
                    ));
                } else if entries.len() != 1 || self.entry(entries.start) != leaf(old) {
                    staged.insert(tracked_path([&folder, name].concat())?, leaf(old));
                }
            }
        }
        Ok(staged)
    }
}

pub(crate) type Staged = BTreeMap<RepoPath, Entry>;

fn cached_child<'a>(parent: &'a extension::Tree, name: &[u8]) -> Option<&'a extension::Tree> {
    let children = &parent.children;
    let position = children.binary_search_by(|child| child.name[..].cmp(name));
    children.get(position.ok()?)
}

/// Whether git's index recorded this very stamp. It keeps 32 bits of each number.
fn is_recorded(stamp: &FileStamp, recorded: &gix::index::entry::Stat) -> bool {
    let nanos = |time: gix::index::entry::stat::Time| {
        i128::from(time.secs) * 1_000_000_000 + i128::from(time.nsecs)
    };
    stamp.modified == nanos(recorded.mtime)
        && stamp.changed == nanos(recorded.ctime)
        && stamp.size as u32 == recorded.size
        && stamp.inode as u32 == recorded.ino
}

fn trusts_executable_bit(worktree: &Worktree) -> bool {
    worktree.setting("core.fileMode").unwrap_or(true)
}
