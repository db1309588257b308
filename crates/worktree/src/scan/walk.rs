//! One pass over the folders, in parallel, that finds what the index cannot vouch for.
//!
//! Every file is reached from its folder's handle, so the kernel resolves one name per file.

use std::collections::BTreeSet;
use std::io;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use belay_platform::{Dir, FileStamp, FileType};
use belay_records::Digest;
use gix::objs::tree::name_order;

use crate::git::filters::ATTRIBUTES_FILE;
use crate::git::ignore::{IGNORE_FILE, Rules};
use crate::git::index::{Child, Index};
use crate::git::version_control;
use crate::git::version_control::LinkedWorktrees;
use crate::path::{PathKind, os_path};
use crate::snapshot::inventory::usual_permissions;
use crate::worktree::LOOSE_STORE;
use crate::{Entry, Error, FolderWatch, Result, SkipReason, Worktree, disk};

/// Starting a thread pays off from about this many tracked files.
const FILES_PER_THREAD: usize = 500;
const MAX_THREADS: usize = 8;

/// A path that may differ from the index: it is on disk and unverified, or it is missing.
pub(crate) struct Finding {
    pub path: Vec<u8>,
    /// The position in the index, if it is tracked.
    pub tracked: Option<usize>,
    pub state: State,
}

pub(crate) enum State {
    /// A regular file or a link.
    File(FileStamp),
    /// A submodule, or a repository in an untracked folder. The latter comes with the ignore rules
    /// around it, which a user expects to hold inside it too.
    Repository(Option<Arc<Rules>>),
    Missing,
    Skipped(SkipReason),
}

/// The results of a walk.
#[derive(Default)]
pub(crate) struct Walked {
    pub findings: Vec<Finding>,
    /// Every folder that was listed: empty for the root, else ending in a slash.
    pub folders: Vec<Vec<u8>>,
    /// A digest of each `.gitattributes`, ignored or not, together with its folder's path.
    pub attributes: BTreeSet<Digest>,
    /// The records of an [`Inventory`](crate::snapshot::inventory::Inventory), in no order.
    pub ignored: Vec<(Vec<u8>, u64)>,
    pub permissions: Vec<(Vec<u8>, u32)>,
    /// The stamp of every file and folder, if the walk had a [`FolderWatch`].
    pub stamps: Vec<(Vec<u8>, FileStamp)>,
}

struct Folder {
    path: Vec<u8>,
    tracked: Range<usize>,
    rules: Arc<Rules>,
    /// The folder is ignored, and is entered only for the tracked files in it.
    is_ignored: bool,
    /// The permissions of the parent folder; `None` for the root.
    outer_permissions: Option<u32>,
}

struct Walk<'a> {
    root: Dir,
    index: &'a Index,
    /// By position in the index: report this file even if the index vouches for it.
    must_report: &'a [bool],
    watch: Option<&'a FolderWatch>,
    ignores_case: bool,
    linked_worktrees: LinkedWorktrees<'a>,
    queue: Mutex<Queue>,
    queue_changed: Condvar,
}

struct Queue {
    waiting: Vec<Folder>,
    busy: usize,
}

/// Walks the worktree, and returns the findings sorted by path. The calling thread runs `meanwhile`
/// before it joins the walk.
pub(crate) fn walk<T>(
    worktree: &Worktree,
    index: &Index,
    must_report: &[bool],
    watch: Option<&FolderWatch>,
    meanwhile: impl FnOnce() -> Result<T>,
) -> Result<(Walked, T)> {
    let root = Folder {
        path: Vec::new(),
        tracked: 0..index.len(),
        rules: Rules::global(worktree)?,
        is_ignored: false,
        outer_permissions: None,
    };
    let walk = Walk {
        root: disk::open_root(worktree)?,
        index,
        must_report,
        watch,
        ignores_case: worktree.ignores_case(),
        linked_worktrees: LinkedWorktrees::of(worktree),
        queue: Mutex::new(Queue {
            waiting: vec![root],
            busy: 0,
        }),
        queue_changed: Condvar::new(),
    };
    let wanted = (index.len() / FILES_PER_THREAD).min(MAX_THREADS);
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if wanted > 1 { wanted.min(cores()) } else { 1 };

    std::thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        let spawn = |_| {
            std::thread::Builder::new()
                .spawn_scoped(scope, || walk.work())
                .ok()
        };
        let workers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let done = meanwhile();
        let mut all = walk.work();
        for worker in workers {
            let part = worker
                .join()
                .unwrap_or_else(|p| std::panic::resume_unwind(p));
            all = all.and_then(|mut all| {
                let part = part?;
                all.findings.extend(part.findings);
                all.folders.extend(part.folders);
                all.attributes.extend(part.attributes);
                all.ignored.extend(part.ignored);
                all.permissions.extend(part.permissions);
                all.stamps.extend(part.stamps);
                Ok(all)
            });
        }
        let mut all = all?;
        // The stable sort merges the parts that each thread has sorted.
        all.findings.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((all, done?))
    })
}

impl Walk<'_> {
    fn work(&self) -> Result<Walked> {
        let mut walked = Walked::default();
        let mut failure = None;
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            if let Some(folder) = queue.waiting.pop() {
                queue.busy += 1;
                drop(queue);
                let subfolders = self.visit(folder, &mut walked).unwrap_or_else(|error| {
                    failure = Some(error);
                    Vec::new()
                });
                queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
                queue.busy -= 1;
                if !subfolders.is_empty() || queue.busy == 0 {
                    self.queue_changed.notify_all();
                }
                queue.waiting.extend(subfolders);
            } else if queue.busy == 0 {
                drop(queue);
                walked.findings.sort_unstable_by(|a, b| a.path.cmp(&b.path));
                return failure.map_or(Ok(walked), Err);
            } else {
                let woken = self.queue_changed.wait(queue);
                queue = woken.unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// Lists one folder, and returns the folders inside it.
    fn visit(&self, folder: Folder, walked: &mut Walked) -> Result<Vec<Folder>> {
        let name = folder.path.strip_suffix(b"/").unwrap_or(b".");
        if let Some(watch) = self.watch {
            watch.add(&folder.path);
        }
        let mut visit = FolderVisit {
            walk: self,
            folder: &folder,
            findings: Vec::new(),
            subfolders: Vec::new(),
            attributes: None,
            folder_permissions: 0,
            ignored: &mut walked.ignored,
            permissions: &mut walked.permissions,
            stamps: &mut walked.stamps,
        };
        match self.root.open_dir(name).and_then(|dir| visit.list(&dir)) {
            Ok(()) => {}
            Err(error) if folder.path.is_empty() => return Err(Error::reading(".")(error)),
            // It was removed or replaced since its parent was listed.
            Err(error) if belay_platform::is_absent(&error) => {
                (visit.findings, visit.subfolders) = Default::default();
                visit.report_missing(folder.tracked.clone());
            }
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::InvalidFilename
                ) =>
            {
                visit.report_folder(State::Skipped(SkipReason::Unreadable));
            }
            Err(error) => return Err(Error::reading(os_path(name))(error)),
        }
        walked.findings.append(&mut visit.findings);
        walked.attributes.extend(visit.attributes);
        let subfolders = visit.subfolders;
        walked.folders.push(folder.path);
        Ok(subfolders)
    }
}

struct FolderVisit<'a> {
    walk: &'a Walk<'a>,
    folder: &'a Folder,
    findings: Vec<Finding>,
    subfolders: Vec<Folder>,
    attributes: Option<Digest>,
    folder_permissions: u32,
    ignored: &'a mut Vec<(Vec<u8>, u64)>,
    permissions: &'a mut Vec<(Vec<u8>, u32)>,
    stamps: &'a mut Vec<(Vec<u8>, FileStamp)>,
}

impl FolderVisit<'_> {
    fn list(&mut self, dir: &Dir) -> io::Result<()> {
        let folder = self.folder;
        let index = self.walk.index;
        let children = index.children(folder.tracked.clone(), folder.path.len());
        let mut is_present = vec![false; children.len()];
        let mut others: Vec<(Vec<u8>, FileType, u64)> = Vec::new();
        let mut has_git = false;
        let mut has_rules = false;
        let own_stamp = dir.own_stamp()?;
        self.keep_stamp(b"", own_stamp);
        self.folder_permissions = own_stamp.mode & 0o777;
        if folder.outer_permissions != Some(self.folder_permissions) {
            self.permissions
                .push((folder.path.clone(), self.folder_permissions));
        }

        dir.list(|name, file_type, inode| {
            match name {
                b"." | b".." => return,
                b".git" => return has_git = true,
                name if name == ATTRIBUTES_FILE.as_bytes() => {
                    let rules = read_rules(dir, ATTRIBUTES_FILE);
                    self.attributes = Some(Digest::of(&[&folder.path[..], b"\0", &rules].concat()));
                }
                name => has_rules |= name == IGNORE_FILE.as_bytes(),
            }
            // The common case, a tracked file, needs no allocation.
            if is_file(file_type)
                && let Some(found) = self.find(&children, name, PathKind::File)
            {
                is_present[found] = self.visit_file(dir, name, Some(children[found].entries.start));
            } else {
                others.push((name.to_owned(), file_type, inode));
            }
        })?;

        let is_root = folder.path.is_empty();
        if has_git && !is_root && folder.tracked.is_empty() && holds_repository(dir) {
            if self.walk.linked_worktrees.includes(os_path(&folder.path)) {
                self.ignored.push((folder.path.clone(), own_stamp.inode));
            } else {
                self.report_folder(State::Repository(Some(Arc::clone(&folder.rules))));
            }
            return Ok(());
        }
        let rules = if has_rules && !folder.is_ignored && !others.is_empty() {
            folder
                .rules
                .with_file(&folder.path, &read_rules(dir, IGNORE_FILE))
        } else {
            Arc::clone(&folder.rules)
        };
        for (name, mut file_type, inode) in others {
            let is_untracked = is_file(file_type);
            if file_type == FileType::Unknown
                && let Ok(stamp) = dir.stamp(&name)
            {
                file_type = stamp.file_type();
            }
            let is_folder = file_type == FileType::Folder;
            let path = [&folder.path[..], &name].concat();
            let is_ignored = || {
                folder.is_ignored
                    || version_control::is_metadata(&path)
                    || rules.ignores(&path, PathKind::folder_if(is_folder))
            };
            let found = (!is_untracked)
                .then(|| self.find(&children, &name, PathKind::folder_if(is_folder)))
                .flatten();
            let tracked = found.map(|found| children[found].entries.clone());

            if is_folder && let Some(found) = self.find_submodule(&children, &name) {
                is_present[found] = true;
                self.report(
                    &name,
                    Some(children[found].entries.start),
                    State::Repository(None),
                );
            } else if tracked.is_none() && (path == LOOSE_STORE.as_bytes() || is_ignored()) {
                let mut key = path;
                key.extend(is_folder.then_some(b'/'));
                self.ignored.push((key, inode));
            } else if is_folder {
                let name = found.map_or(&name[..], |found| children[found].name);
                self.subfolders.push(Folder {
                    path: [&folder.path, name, b"/"].concat(),
                    tracked: tracked.unwrap_or_default(),
                    rules: Arc::clone(&rules),
                    is_ignored: is_ignored(),
                    outer_permissions: Some(self.folder_permissions),
                });
                found.inspect(|&found| is_present[found] = true);
            } else if self.visit_file(dir, &name, tracked.map(|entries| entries.start)) {
                found.inspect(|&found| is_present[found] = true);
            }
        }
        for (child, _) in children.iter().zip(is_present).filter(|(_, is)| !is) {
            self.report_missing(child.entries.clone());
        }
        Ok(())
    }

    fn find(&self, children: &[Child<'_>], name: &[u8], kind: PathKind) -> Option<usize> {
        let is_folder = kind.is_folder();
        let exact = children
            .binary_search_by(|child| name_order(child.name, child.is_folder, name, is_folder));
        let folded = |child: &Child<'_>| {
            child.is_folder == is_folder && child.name.eq_ignore_ascii_case(name)
        };
        match exact {
            Ok(found) => Some(found),
            // Only where the file system agrees that both spellings are one file.
            Err(_) if self.walk.ignores_case => children
                .iter()
                .position(folded)
                .filter(|&found| self.is_one_file(children[found].name, name)),
            Err(_) => None,
        }
    }

    fn is_one_file(&self, one: &[u8], other: &[u8]) -> bool {
        let inode = |name: &[u8]| {
            let path = [&self.folder.path, name].concat();
            self.walk.root.stamp(&path).ok().map(|stamp| stamp.inode)
        };
        inode(one).is_some_and(|found| inode(other) == Some(found))
    }

    fn find_submodule(&self, children: &[Child<'_>], name: &[u8]) -> Option<usize> {
        let entry = |found: usize| self.walk.index.entry(children[found].entries.start);
        self.find(children, name, PathKind::File)
            .filter(|&found| matches!(entry(found), Entry::Submodule { .. }))
    }

    /// Stats one file, and reports it unless the index vouches for it. Returns false if it is gone.
    fn visit_file(&mut self, dir: &Dir, name: &[u8], tracked: Option<usize>) -> bool {
        let stamp = match dir.stamp(name) {
            Ok(stamp) => stamp,
            Err(error) if error.kind() == ErrorKind::NotFound => return false,
            Err(_) => {
                self.report(name, tracked, State::Skipped(SkipReason::Unreadable));
                return true;
            }
        };
        self.keep_stamp(name, stamp);
        let permissions = stamp.mode & 0o777;
        if permissions != usual_permissions(self.folder_permissions, stamp.is_executable())
            && stamp.file_type() == FileType::File
        {
            let path = [&self.folder.path, name].concat();
            self.permissions.push((path, permissions));
        }
        let is_known = |position: usize| {
            !self.walk.must_report[position] && self.walk.index.vouches_for(position, &stamp)
        };
        match stamp.file_type() {
            FileType::File | FileType::Link if tracked.is_some_and(is_known) => {}
            FileType::File | FileType::Link => {
                self.report(name, tracked, State::File(stamp));
            }
            _ => self.report(name, tracked, State::Skipped(SkipReason::SpecialFile)),
        }
        true
    }

    /// Records a stamp, if the walk is watched. An empty `name` stands for the folder itself.
    fn keep_stamp(&mut self, name: &[u8], stamp: FileStamp) {
        if self.walk.watch.is_some() {
            let mut path = [&self.folder.path, name].concat();
            path.pop_if(|last| *last == b'/');
            self.stamps.push((path, stamp));
        }
    }

    fn report(&mut self, name: &[u8], tracked: Option<usize>, state: State) {
        let path = match tracked {
            Some(position) => self.walk.index.path(position).to_vec(),
            None => [&self.folder.path, name].concat(),
        };
        self.findings.push(Finding {
            path,
            tracked,
            state,
        });
    }

    fn report_missing(&mut self, entries: Range<usize>) {
        let index = self.walk.index;
        for position in entries {
            if !index.is_sparse(position) || self.walk.must_report[position] {
                self.report(b"", Some(position), State::Missing);
            }
        }
    }

    /// Reports the folder as a whole, in the place of all that is in it.
    fn report_folder(&mut self, state: State) {
        let path = self.folder.path.strip_suffix(b"/").unwrap_or_default();
        self.subfolders.clear();
        self.findings = vec![Finding {
            path: path.to_vec(),
            tracked: None,
            state,
        }];
    }
}

fn is_file(file_type: FileType) -> bool {
    matches!(file_type, FileType::File | FileType::Link)
}

fn holds_repository(dir: &Dir) -> bool {
    let is_regular = |path: &str| {
        let stamp = dir.stamp_through_links(path.as_bytes());
        stamp.is_ok_and(|stamp| stamp.file_type() == FileType::File)
    };
    is_regular(".git") || is_regular(".git/HEAD")
}

/// Reads a `.gitignore` or `.gitattributes`. As in git, a file that is a link or cannot be read has
/// no rules.
fn read_rules(dir: &Dir, name: &str) -> Vec<u8> {
    const LIMIT: u64 = 100 << 20;
    let mut bytes = Vec::new();
    if let Ok(file) = dir.open_file(name.as_bytes()) {
        let _ = file.take(LIMIT).read_to_end(&mut bytes);
    }
    bytes
}
