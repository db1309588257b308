//! The project's other checkouts, and which of them a path belongs to.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use belay_worktree::{CheckoutListing, RepoPath, Worktree};

use super::folders::Role;
use super::{Checkout, paths};

/// How many folders deep a checkout is searched for its own links and settings.
const DEPTH: usize = 5;

/// A worktree or a clone of the project, other than the one that the check is about.
pub(super) struct Other {
    pub root: PathBuf,
    listing: OnceCell<CheckoutListing>,
}

/// A path in another checkout.
pub(super) struct Foreign {
    pub checkout: Rc<Other>,
    /// Relative to that checkout's root.
    pub path: PathBuf,
    pub role: Role,
}

/// The checkout that a command runs in, and the project's other ones.
pub(super) struct Checkouts<'a> {
    pub own_root: &'a Path,
    pub own: CheckoutListing,
    worktree: &'a Worktree,
    /// The worktrees, and the clones that have come up so far.
    others: RefCell<Vec<Rc<Other>>>,
    /// The folders that were already tested for being a clone.
    tested: RefCell<HashSet<PathBuf>>,
}

impl Other {
    fn at(root: PathBuf) -> Rc<Self> {
        let listing = OnceCell::new();
        Rc::new(Self { root, listing })
    }

    /// The checkout's files. If git cannot be read it is empty, so every path counts as content.
    pub fn listing(&self) -> &CheckoutListing {
        self.listing
            .get_or_init(|| CheckoutListing::of(&self.root, usize::MAX).unwrap_or_default())
    }

    pub fn role_of(&self, path: &Path) -> Role {
        let listing = self.listing();
        let mut entries = path.ancestors();
        if let Some(entry) = entries.find(|entry| listing.ignored.contains(*entry)) {
            return Role::of_ignored(&self.root, entry, path);
        }
        let nested = listing.nested.iter().map(PathBuf::as_path);
        match nested
            .chain([Path::new(".git")])
            .find(|apart| path.starts_with(apart))
        {
            Some(apart) => Role::Local(apart.to_owned()),
            None => Role::Content,
        }
    }
}

impl<'a> Checkouts<'a> {
    pub fn around(checkout: &Checkout<'a>) -> io::Result<Self> {
        let mut roots = checkout.worktree.all_roots();
        roots.retain(|root| root != checkout.root && !holds_home(root));
        Ok(Self {
            own_root: checkout.root,
            own: CheckoutListing::of(checkout.root, DEPTH).map_err(io::Error::other)?,
            worktree: checkout.worktree,
            others: RefCell::new(roots.into_iter().map(Other::at).collect()),
            tested: RefCell::default(),
        })
    }

    pub fn others(&self) -> Vec<Rc<Other>> {
        self.others.borrow().clone()
    }

    /// The checkouts that this one came from: the source of a scratch checkout, then the main
    /// worktree.
    pub fn origins(&self) -> Vec<Rc<Other>> {
        let mut roots = vec![self.worktree.root().to_owned()];
        roots.extend(self.worktree.root_of(""));
        roots.dedup();
        roots
            .iter()
            .filter_map(|root| self.other_at(root))
            .collect()
    }

    /// The checkout to borrow from: the first origin with dependencies installed. A bare repository
    /// has no main worktree, so there any other will do.
    pub fn source_checkout(&self) -> Option<Rc<Other>> {
        let mut candidates = self.origins();
        if self.worktree.root_of("").is_none() {
            candidates.extend(self.others());
        }
        let has_dependencies = |other: &&Rc<Other>| {
            let mut ignored = other.listing().ignored.iter();
            ignored.any(|path| matches!(other.role_of(path), Role::Dependencies(_)))
        };
        let source_checkout = candidates.iter().find(has_dependencies);
        source_checkout.or(candidates.first()).cloned()
    }

    /// Whether a checkout of the project, or a store, is at or below `folder`.
    pub fn holds_a_checkout(&self, folder: &Path) -> bool {
        let others = self.others.borrow();
        self.own_root.starts_with(folder)
            || self.worktree.own_git_dir().starts_with(folder)
            || others.iter().any(|other| other.root.starts_with(folder))
    }

    /// Where `path` leads, if it exists and is in another checkout.
    pub fn foreign(&self, path: &Path) -> Option<Foreign> {
        self.foreign_as_spelled(&path.canonicalize().ok()?)
    }

    /// Like [`Self::foreign`], for a path that has no link in it and need not exist.
    pub fn foreign_as_spelled(&self, real: &Path) -> Option<Foreign> {
        let mut folders = real
            .ancestors()
            .take_while(|folder| *folder != self.own_root);
        let checkout =
            folders.find_map(|folder| self.other_at(folder).or_else(|| self.clone_at(folder)))?;
        let path = real.strip_prefix(&checkout.root).ok()?.to_owned();
        let role = checkout.role_of(&path);
        Some(Foreign {
            checkout,
            path,
            role,
        })
    }

    /// `text`, with this checkout's paths in place of the content and build output of others.
    pub fn redirect(&self, text: &str) -> String {
        paths::replace(text, |path| self.counterpart(path))
    }

    /// This checkout's version of `path`, if that is another checkout's content or build output.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let foreign = self.foreign(path)?;
        matches!(foreign.role, Role::Content | Role::Built)
            .then(|| self.own_root.join(foreign.path))
    }

    fn other_at(&self, root: &Path) -> Option<Rc<Other>> {
        let others = self.others.borrow();
        others.iter().find(|other| other.root == root).cloned()
    }

    fn clone_at(&self, folder: &Path) -> Option<Rc<Other>> {
        let is_clone = self.tested.borrow_mut().insert(folder.to_owned())
            && folder.join(".git").exists()
            && !holds_home(folder)
            && self.worktree.is_cloned_at(folder);
        let clone = is_clone.then(|| Other::at(folder.to_owned()))?;
        self.others.borrow_mut().push(Rc::clone(&clone));
        Some(clone)
    }
}

/// Whether `root` contains the home folder. A dotfiles repository does, and must not be hidden.
fn holds_home(root: &Path) -> bool {
    let home = belay_platform::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| home.starts_with(root))
}

/// Whether two checkouts have the same content, bundles aside. Then either one's code will do.
pub(super) fn have_same_files(one: &Path, other: &Path) -> bool {
    let files = |root: &Path| {
        let mut files = CheckoutListing::of(root, usize::MAX).ok()?.files;
        files.retain(|path| {
            !RepoPath::new(path.as_os_str().as_encoded_bytes()).is_some_and(|path| path.is_bundle())
        });
        Some(files)
    };
    files(one).zip(files(other)).is_some_and(|(ours, theirs)| {
        let is_same = |path: &PathBuf| is_same_file(&one.join(path), &other.join(path));
        ours == theirs && ours.iter().all(|path| is_same(path).unwrap_or(false))
    })
}

fn is_same_file(one: &Path, other: &Path) -> io::Result<bool> {
    let ours = one.symlink_metadata()?;
    let theirs = other.symlink_metadata()?;
    if !(ours.is_file() && theirs.is_file()) {
        return Ok(fs::read_link(one)? == fs::read_link(other)?);
    }
    let mut ours = BufReader::new(fs::File::open(one)?);
    let mut theirs = BufReader::new(fs::File::open(other)?);
    loop {
        let left = ours.fill_buf()?;
        let right = theirs.fill_buf()?;
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        ours.consume(length);
        theirs.consume(length);
    }
}
