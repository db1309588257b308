//! Isolation without a mount namespace: copying dependencies, and rewriting the paths in them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use belay_platform::{TempFolder, symlink};

use super::checkouts::Checkouts;
use super::folders::{Role, name_of};
use super::references::Survey;
use super::{BorrowedPath, Checkout, ENVIRONMENT, Invocation, Kind, paths, python, short_digest};

/// Copies the borrowed paths into the checkout, and points the variables at dependencies that use
/// this checkout's code. Returns the folder of the copies that last only for this command.
pub(super) fn redirect(
    checkout: &Checkout<'_>,
    checkouts: &Checkouts<'_>,
    borrowed_paths: &[BorrowedPath],
    invocation: &mut Invocation<'_>,
) -> io::Result<Option<TempFolder>> {
    for BorrowedPath { source, target, .. } in borrowed_paths {
        if source.is_dir() {
            Copy::new(checkouts, source, target).make_whole(&checkout.state)?;
        } else {
            copy_file(source, target)?;
        }
    }
    let own_dependencies = |path: &Path| {
        let foreign = checkouts.foreign(path)?;
        let Role::Dependencies(folder) = &foreign.role else {
            return None;
        };
        let own = checkout.root.join(folder);
        (own.canonicalize().ok()? == own).then(|| checkout.root.join(foreign.path))
    };

    let mut moves = Vec::new();
    for source in checkout.environments_to_protect(checkouts, invocation) {
        let target = checkout.state_for(ENVIRONMENT, &source);
        if !target.exists() {
            if own_dependencies(&source).is_some() {
                continue;
            }
            Copy::new(checkouts, &source, &target).make_whole(&checkout.state)?;
        }
        moves.push((source, target));
    }
    let mut shared = python::active_environments(invocation);
    shared.retain(|source| {
        checkout.kind == Kind::Worktree
            && !Survey::of_dependencies(checkouts, source)
                .references
                .is_empty()
    });
    let temporary = (!shared.is_empty())
        .then(|| TempFolder::new(ENVIRONMENT))
        .transpose()?;
    if let Some(folder) = &temporary {
        for source in shared {
            let target = folder.path().join(short_digest(&source));
            Copy::new(checkouts, &source, &target).make_of_links()?;
            moves.push((source, target));
        }
    }
    let moved = |path: &Path| {
        let real = path.canonicalize().ok()?;
        let mut moves = moves.iter();
        moves.find_map(|(source, target)| Some(target.join(real.strip_prefix(source).ok()?)))
    };
    for value in invocation.variables.values_mut() {
        *value = paths::replace(value, |path| moved(path).or_else(|| own_dependencies(path)));
    }
    Ok(temporary)
}

/// Leaves out sockets and pipes, which cannot be copied.
pub(super) fn copy_file(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_file() {
        fs::copy(source, target)?;
    }
    Ok(())
}

/// A copy of a folder of dependencies that refers to itself and to this checkout.
struct Copy<'a> {
    checkouts: &'a Checkouts<'a>,
    source: &'a Path,
    target: &'a Path,
    /// Whether packages are linked to instead of copied.
    links_packages: bool,
}

impl<'a> Copy<'a> {
    fn new(checkouts: &'a Checkouts<'a>, source: &'a Path, target: &'a Path) -> Self {
        Self {
            checkouts,
            source,
            target,
            links_packages: false,
        }
    }

    /// Makes a full copy under `staging` and then moves it, so that a kill leaves no partial copy.
    fn make_whole(self, staging: &Path) -> io::Result<()> {
        fs::create_dir_all(staging)?;
        let staging = TempFolder::new_in(staging, "copy")?;
        let staged = staging.path().join("copy");
        self.folder(self.source, &staged)?;
        // The place is vacant, so at most a cache is in the way.
        let _ = fs::remove_dir_all(self.target);
        match fs::rename(&staged, self.target) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                self.folder(self.source, self.target)
            }
            moved => moved,
        }
    }

    /// Makes a copy that links to the packages, for a Python environment that is shared anyway.
    fn make_of_links(mut self) -> io::Result<()> {
        self.links_packages = true;
        self.folder(self.source, self.target)
    }

    fn folder(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            let path = entry.path();
            let copy = to.join(entry.file_name());
            let kind = entry.file_type()?;
            if kind.is_symlink() {
                symlink(self.link_target(&path)?, copy)?;
            } else if let Some(text) = self.rewritten(&path) {
                fs::write(&copy, text)?;
                fs::set_permissions(copy, entry.metadata()?.permissions())?;
            } else if self.links_packages && self.can_be_shared(&path) {
                symlink(path, copy)?;
            } else if kind.is_dir() {
                self.folder(&path, &copy)?;
            } else {
                copy_file(&path, &copy)?;
            }
        }
        Ok(())
    }

    /// Whether `path` may be linked to instead of copied. The programs, the folders down to the
    /// packages, and the compiled forms of rewritten files may not.
    fn can_be_shared(&self, path: &Path) -> bool {
        let inner = path.strip_prefix(self.source).unwrap_or(path);
        let is_package = path
            .parent()
            .is_some_and(|folder| name_of(folder) == "site-packages");
        let is_structure = ["bin", "lib", "pyvenv.cfg"]
            .iter()
            .any(|name| inner.starts_with(name));
        is_package && name_of(path) != "__pycache__" || !is_structure
    }

    fn link_target(&self, link: &Path) -> io::Result<PathBuf> {
        let spelled = fs::read_link(link)?;
        let Ok(real) = link.canonicalize() else {
            return Ok(spelled);
        };
        let is_local =
            spelled.iter().count() == 1 || spelled.is_relative() && real.starts_with(self.source);
        Ok(if is_local {
            spelled
        } else {
            self.new_path(&real)
                .unwrap_or(if spelled.is_relative() { real } else { spelled })
        })
    }

    /// The new text of a program or of an editable install's pointer, if it has a path to replace.
    fn rewritten(&self, file: &Path) -> Option<String> {
        let is_program = file
            .parent()
            .is_some_and(|folder| matches!(name_of(folder), "bin" | ".bin"));
        if !is_program && !python::is_pointer(file) {
            return None;
        }
        // Only a file that was read whole and exactly can be written back.
        let is_whole = |text: &String| {
            file.metadata()
                .is_ok_and(|meta| meta.len() == text.len() as u64)
        };
        let text = paths::read_text(file).filter(is_whole)?;
        let new = paths::replace(&text, |path| self.new_path(path));
        (new != text).then_some(new)
    }

    fn new_path(&self, path: &Path) -> Option<PathBuf> {
        // The last name is not resolved: an environment's interpreter is a link out of it.
        let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        match real.strip_prefix(self.source) {
            Ok(inner) => real
                .symlink_metadata()
                .is_ok()
                .then(|| self.target.join(inner)),
            Err(_) => self.checkouts.counterpart(path),
        }
    }
}
