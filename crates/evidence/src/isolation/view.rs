//! A mount namespace in which the paths of other checkouts show this one's files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use belay_platform::{Mounts, TempFolder, symlink};

use super::checkouts::{Checkouts, Other};
use super::folders::{self, Role, is_install_record};
use super::references::Survey;
use super::{BorrowedPath, CHANGES, Checkout, Kind, copy, paths};

/// The temporary folders behind a command's mounts. They are removed on drop.
pub(super) struct View {
    /// The stand-ins for other checkouts.
    folder: TempFolder,
    /// The work folders of overlays.
    _work: Option<TempFolder>,
    /// Empty folders in the checkout, on which borrowed ones are mounted.
    mount_points: Vec<PathBuf>,
}

impl View {
    /// Gives `command` a view, if it needs one. Fails if it does and the system allows none.
    pub fn enter(
        checkout: &Checkout<'_>,
        checkouts: &Checkouts<'_>,
        survey: &Survey,
        borrowed_paths: &[BorrowedPath],
        command: &mut Command,
        dir: &Path,
    ) -> io::Result<Option<Self>> {
        let protected = protected_folders(checkout, survey, borrowed_paths);
        let is_needed =
            !(survey.references.is_empty() && borrowed_paths.is_empty() && protected.is_empty());
        // Root needs no user namespace, so nothing else changes for it, and a view also stops
        // references that were not found.
        let mut hidden = checkouts.origins();
        if !is_needed && (hidden.is_empty() || !belay_platform::is_root()) {
            return Ok(None);
        }
        hidden.extend(checkouts.others().into_iter().filter(|other| {
            let mut references = survey.references.iter();
            references.any(|found| found.checkout == other.root)
                || borrowed_paths
                    .iter()
                    .any(|borrowed| borrowed.source.starts_with(&other.root))
        }));
        // An inner checkout comes first, so that the outer one's mount includes its stand-in.
        hidden.sort_by(|one, other| other.root.cmp(&one.root));
        hidden.dedup_by(|one, other| one.root == other.root);

        let mut build = || {
            let mut mounts = Mounts::default();
            mounts.allows_user_namespace = is_needed;
            let mut view = Self {
                folder: TempFolder::new("view")?,
                _work: None,
                mount_points: Vec::new(),
            };
            view.protect(checkout, &protected, &mut mounts)?;
            for borrowed in borrowed_paths {
                view.mount_borrowed(borrowed, &mut mounts)?;
            }
            for (number, other) in hidden.iter().enumerate() {
                let mut stand_in = StandIn {
                    own_root: checkout.root,
                    other,
                    kept: kept_paths(other, checkouts, survey, borrowed_paths, view.folder.path()),
                    top: view.folder.path().join(number.to_string()),
                    mounts: &mut mounts,
                };
                stand_in.fill(Path::new(""))?;
                stand_in.mounts.bind(&stand_in.top, &other.root)?;
            }
            mounts.apply(command, dir)?;
            Ok(view)
        };
        match build() {
            Err(error) if is_needed => Err(error),
            built => Ok(built.ok()),
        }
    }

    /// Overlays `folders`, so that writes to them go to the checkout's state folder.
    fn protect(
        &mut self,
        checkout: &Checkout<'_>,
        folders: &[PathBuf],
        mounts: &mut Mounts,
    ) -> io::Result<()> {
        if folders.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(&checkout.state)?;
        let work = TempFolder::new_in(&checkout.state, "overlay")?;
        for (number, folder) in folders.iter().enumerate() {
            let changes = checkout.state_for(CHANGES, folder);
            mounts.divert_writes(folder, &changes, &work.path().join(number.to_string()))?;
        }
        self._work = Some(work);
        Ok(())
    }

    fn mount_borrowed(
        &mut self,
        BorrowedPath { source, target, .. }: &BorrowedPath,
        mounts: &mut Mounts,
    ) -> io::Result<()> {
        if !source.is_dir() {
            return copy::copy_file(source, target);
        }
        fs::create_dir_all(target)?;
        self.mount_points.push(target.clone());
        mounts.bind(source, target)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        for folder in &self.mount_points {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// The folders that a task or a scratch checkout uses and must not change, none inside another.
fn protected_folders(
    checkout: &Checkout<'_>,
    survey: &Survey,
    borrowed_paths: &[BorrowedPath],
) -> Vec<PathBuf> {
    if checkout.kind == Kind::Worktree {
        return Vec::new();
    }
    let shared = survey
        .shared
        .iter()
        .filter(|path| folders::holds_dependencies(path));
    let used = borrowed_paths
        .iter()
        .map(|borrowed| &borrowed.source)
        .chain(shared);
    let mut folders: Vec<_> = used.filter_map(|path| path.canonicalize().ok()).collect();
    folders.retain(|path| path.is_dir() && !path.starts_with(checkout.root));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

/// What stays visible of `other`, from its root: all that is not its code or made from its code.
fn kept_paths(
    other: &Other,
    checkouts: &Checkouts<'_>,
    survey: &Survey,
    borrowed_paths: &[BorrowedPath],
    temporary: &Path,
) -> BTreeSet<PathBuf> {
    let listing = other.listing();
    let is_kept = |path: &&PathBuf| {
        let own = checkouts.own_root.join(path);
        let has_place = own.parent().is_some_and(Path::is_dir);
        let is_lacking = own
            .symlink_metadata()
            .map_or(true, |meta| meta.is_symlink());
        match other.role_of(path) {
            // A borrowed folder is visible through the mount of the folder around it.
            Role::Dependencies(_) => {
                has_place && !borrowed_paths.iter().any(|borrowed| borrowed.target == own)
            }
            // Top level only: an ignored file among the sources may have been generated from them.
            Role::Local(_) => {
                has_place && is_lacking && (path.iter().count() == 1 || is_install_record(path))
            }
            Role::Content | Role::Built => false,
        }
    };
    let ignored = listing.ignored.iter().filter(is_kept);
    let mut kept: BTreeSet<_> = ignored.chain(&listing.nested).cloned().collect();
    kept.insert(".git".into());

    let others = checkouts.others();
    let roots = others.iter().map(|other| other.root.clone());
    let temporary = temporary.parent().and_then(|path| path.canonicalize().ok());
    let needed = roots
        .chain([checkouts.own_root.to_owned()])
        .chain(temporary)
        .chain(survey.shared.iter().cloned());
    kept.extend(needed.filter_map(|path| Some(path.strip_prefix(&other.root).ok()?.to_owned())));
    kept.retain(|path| path.iter().next().is_some() && other.root.join(path).exists());
    kept
}

/// The folder that is mounted over another checkout: this checkout's files, and what is kept of
/// that one.
struct StandIn<'a> {
    own_root: &'a Path,
    other: &'a Other,
    kept: BTreeSet<PathBuf>,
    top: PathBuf,
    mounts: &'a mut Mounts,
}

impl StandIn<'_> {
    /// Makes `folder`, given from the root. Only the folders above a kept path are made; all else
    /// is mounted.
    fn fill(&mut self, folder: &Path) -> io::Result<()> {
        fs::create_dir(self.top.join(folder))?;
        let names_in = |root: &Path| {
            paths::entries(&root.join(folder)).map(|entry| folder.join(entry.file_name()))
        };
        let ignored = &self.other.listing().ignored;
        // With each path, whether the other checkout ignores it.
        let mut children = BTreeMap::from_iter(names_in(self.own_root).map(|path| (path, false)));
        for path in names_in(&self.other.root) {
            let is_ignored = ignored.contains(&path);
            if is_ignored || self.has_kept(&path) {
                children.insert(path, is_ignored);
            }
        }
        for (path, is_ignored) in children {
            let own = self.own_root.join(&path);
            let theirs = self.other.root.join(&path);
            let place = self.top.join(&path);
            if self.kept.contains(&path) {
                self.mount(&theirs, &place)?;
            } else if self.has_kept(&path) {
                self.fill(&path)?;
            } else if own.is_symlink() && own.canonicalize().is_ok_and(|real| real == theirs) {
                // This checkout links to the other's build output, and has to make its own.
                fs::create_dir(&place)?;
            } else if is_ignored || own.is_symlink() {
                // A link still holds when the command makes or replaces what it leads to.
                symlink(&own, &place)?;
            } else {
                self.mount(&own, &place)?;
            }
        }
        Ok(())
    }

    /// Whether `path`, or something below it, is kept.
    fn has_kept(&self, path: &Path) -> bool {
        let mut following = self.kept.range(path.to_owned()..);
        following.next().is_some_and(|kept| kept.starts_with(path))
    }

    fn mount(&mut self, source: &Path, place: &Path) -> io::Result<()> {
        if source.is_dir() {
            fs::create_dir(place)?;
        } else {
            fs::File::create_new(place)?;
        }
        self.mounts.bind(source, place)
    }
}
