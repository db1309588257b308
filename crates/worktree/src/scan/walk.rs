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
use crate::spelling;
use crate::worktree::LOOSE_STORE;
use crate::{Entry, Error, FolderWatch, Result, SkipReason, Worktree, disk};

/// Starting a thread pays off from about this many tracked files.
const FILES_PER_THREAD: usize = 500;
const MAX_THREADS: usize = 8;

/// A path that may differ from the index: it is on disk and unverified, or it is missing.
#[derive(Clone)]
pub(crate) struct Finding {
    pub path: Vec<u8>,
    /// The position in the index, if it is tracked.
    pub tracked: Option<usize>,
    pub state: State,
}

#[derive(Clone)]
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
#[derive(Default, Clone)]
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
    /// The files that have another hard link, if the walk had a [`Visitor`].
    pub linked: Vec<(Vec<u8>, FileStamp)>,
    /// True if a folder other than the root has a `.git`, whose content decides what that folder is.
    pub has_inner_git: bool,
}

impl Walked {
    pub fn add(&mut self, part: Self) {
        self.findings.extend(part.findings);
        self.folders.extend(part.folders);
        self.attributes.extend(part.attributes);
        self.ignored.extend(part.ignored);
        self.permissions.extend(part.permissions);
        self.stamps.extend(part.stamps);
        self.linked.extend(part.linked);
        self.has_inner_git |= part.has_inner_git;
    }
}

/// A folder to visit.
pub(crate) struct Folder {
    /// Empty for the root, else ending in a slash.
    pub path: Vec<u8>,
    pub tracked: Range<usize>,
    pub inherited: Inherited,
}

/// What the folders above a folder decide about it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Inherited {
    rules: Arc<Rules>,
    /// The folder is ignored, and is entered only for the tracked files in it.
    is_ignored: bool,
    /// The permissions of the parent folder; `None` for the root.
    outer_permissions: Option<u32>,
}

impl Folder {
    pub fn root(worktree: &Worktree, index: &Index) -> Result<Self> {
        let inherited = Inherited {
            rules: Rules::global(worktree)?,
            is_ignored: false,
            outer_permissions: None,
        };
        Ok(Self {
            path: Vec::new(),
            tracked: 0..index.len(),
            inherited,
        })
    }
}

/// Takes the results of a walk folder by folder, and decides where it goes on.
pub(crate) trait Visitor: Sync {
    /// Calls `list` for what is in `folder`, and for its subfolders. Returns those that are to be
    /// visited.
    fn visit(
        &self,
        folder: &Folder,
        list: &dyn Fn() -> Result<(Walked, Vec<Folder>)>,
    ) -> Result<Vec<Folder>>;
}

pub(crate) struct Walk<'a> {
    pub root: Dir,
    pub index: &'a Index,
    /// The sorted positions in the index of the files to report even if it vouches for them.
    must_report: &'a [usize],
    pub watch: Option<&'a FolderWatch>,
    pub visitor: Option<&'a dyn Visitor>,
    ignores_case: bool,
    precomposes_unicode: bool,
    linked_worktrees: LinkedWorktrees<'a>,
    queue: Mutex<Queue>,
    queue_changed: Condvar,
}

struct Queue {
    waiting: Vec<Folder>,
    busy: usize,
}

impl<'a> Walk<'a> {
    pub fn new(worktree: &'a Worktree, index: &'a Index, must_report: &'a [usize]) -> Result<Self> {
        Ok(Self {
            root: disk::open_root(worktree)?,
            index,
            must_report,
            watch: None,
            visitor: None,
            ignores_case: worktree.ignores_case(),
            precomposes_unicode: worktree.precomposes_unicode(),
            linked_worktrees: LinkedWorktrees::of(worktree),
            queue: Mutex::new(Queue {
                waiting: Vec::new(),
                busy: 0,
            }),
            queue_changed: Condvar::new(),
        })
    }

    /// Walks from `start` on this thread alone.
    pub fn run_alone(&self, start: Folder) -> Result<Walked> {
        self.queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .waiting
            .push(start);
        self.work()
    }

    /// Walks from `start`, and returns the findings sorted by path. The calling thread runs
    /// `meanwhile` before it joins the walk.
    pub fn run<T>(
        &self,
        start: Folder,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<(Walked, T)> {
        let wanted = (start.tracked.len() / FILES_PER_THREAD).min(MAX_THREADS);
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if wanted > 1 { wanted.min(cores()) } else { 1 };
        self.queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .waiting
            .push(start);
        std::thread::scope(|scope| {
            // If a thread cannot be started, the others do its share.
            let spawn = |_| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, || self.work())
                    .ok()
            };
            let workers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let done = meanwhile();
            let mut all = self.work();
            for worker in workers {
                let part = worker
                    .join()
                    .unwrap_or_else(|p| std::panic::resume_unwind(p));
                all = all.and_then(|mut all| {
                    all.add(part?);
                    Ok(all)
                });
            }
            let mut all = all?;
            // The stable sort merges the parts that each thread has sorted.
            all.findings.sort_by(|a, b| a.path.cmp(&b.path));
            Ok((all, done?))
        })
    }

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

    /// Visits one folder, and returns the folders to go on with.
    fn visit(&self, folder: Folder, walked: &mut Walked) -> Result<Vec<Folder>> {
        if let Some(visitor) = self.visitor {
            return visitor.visit(&folder, &|| {
                let mut own = Walked::default();
                let subfolders = self.list(&folder, &mut own)?;
                Ok((own, subfolders))
            });
        }
        let subfolders = self.list(&folder, walked)?;
        walked.folders.push(folder.path);
        Ok(subfolders)
    }

    fn must_report(&self, position: usize) -> bool {
        self.must_report.binary_search(&position).is_ok()
    }

    /// Lists one folder, and returns the folders inside it.
    fn list(&self, folder: &Folder, walked: &mut Walked) -> Result<Vec<Folder>> {
        let name = folder.path.strip_suffix(b"/").unwrap_or(b".");
        if let Some(watch) = self.watch {
            watch.add(&folder.path);
        }
        let mut visit = FolderVisit {
            walk: self,
            folder,
            findings: Vec::new(),
            subfolders: Vec::new(),
            folder_permissions: 0,
            walked,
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
        visit.walked.findings.append(&mut visit.findings);
        Ok(visit.subfolders)
    }
}

struct FolderVisit<'a> {
    walk: &'a Walk<'a>,
    folder: &'a Folder,
    findings: Vec<Finding>,
    subfolders: Vec<Folder>,
    folder_permissions: u32,
    walked: &'a mut Walked,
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
        if folder.inherited.outer_permissions != Some(self.folder_permissions) {
            self.walked
                .permissions
                .push((folder.path.clone(), self.folder_permissions));
        }

        dir.list(|name, file_type, inode| {
            let composed = self.precomposed(name);
            let name = composed.as_deref().unwrap_or(name);
            match name {
                b"." | b".." => return,
                b".git" => return has_git = true,
                name if name == ATTRIBUTES_FILE.as_bytes() => {
                    let rules = read_rules(dir, ATTRIBUTES_FILE);
                    self.walked
                        .attributes
                        .insert(Digest::of(&[&folder.path[..], b"\0", &rules].concat()));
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
        self.walked.has_inner_git |= has_git && !is_root;
        if has_git && !is_root && folder.tracked.is_empty() && holds_repository(dir) {
            if self.walk.linked_worktrees.includes(os_path(&folder.path)) {
                self.walked
                    .ignored
                    .push((folder.path.clone(), own_stamp.inode));
            } else {
                self.report_folder(State::Repository(Some(Arc::clone(&folder.inherited.rules))));
            }
            return Ok(());
        }
        let rules = if has_rules && !folder.inherited.is_ignored && !others.is_empty() {
            folder
                .inherited
                .rules
                .with_file(&folder.path, &read_rules(dir, IGNORE_FILE))
        } else {
            Arc::clone(&folder.inherited.rules)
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
                folder.inherited.is_ignored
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
                self.walked.ignored.push((key, inode));
            } else if is_folder {
                let name = found.map_or(&name[..], |found| children[found].name);
                self.subfolders.push(Folder {
                    path: [&folder.path, name, b"/"].concat(),
                    tracked: tracked.unwrap_or_default(),
                    inherited: Inherited {
                        rules: Arc::clone(&rules),
                        is_ignored: is_ignored(),
                        outer_permissions: Some(self.folder_permissions),
                    },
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
            child.is_folder == is_folder && spelling::fold_alike(child.name, name)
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

    /// The spelling that git would give `name`, if that is another one, and the file system takes both.
    fn precomposed(&self, name: &[u8]) -> Option<Vec<u8>> {
        let composed = self
            .walk
            .precomposes_unicode
            .then(|| spelling::precomposed(name))??;
        self.is_one_file(&composed, name).then_some(composed)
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
        let (stamp, links) = match dir.stamp_and_links(name) {
            Ok(found) => found,
            Err(error) if error.kind() == ErrorKind::NotFound => return false,
            Err(_) => {
                self.report(name, tracked, State::Skipped(SkipReason::Unreadable));
                return true;
            }
        };
        self.keep_stamp(name, stamp);
        if links > 1 && self.walk.visitor.is_some() {
            self.walked
                .linked
                .push(([&self.folder.path, name].concat(), stamp));
        }
        let permissions = stamp.mode & 0o777;
        if permissions != usual_permissions(self.folder_permissions, stamp.is_executable())
            && stamp.file_type() == FileType::File
        {
            let path = [&self.folder.path, name].concat();
            self.walked.permissions.push((path, permissions));
        }
        let is_known = |position: usize| {
            !self.walk.must_report(position) && self.walk.index.vouches_for(position, &stamp)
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
            self.walked.stamps.push((path, stamp));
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
            if !index.is_sparse(position) || self.walk.must_report(position) {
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
