//! Telling installed dependencies from build output, among ignored files.
//!
//! Dependencies are the same whichever checkout's code uses them. Build output was made from one
//! checkout's code, so no other checkout's check may see it.

use std::path::{Path, PathBuf};

use belay_records::internal::generated;

use super::{paths, python};

/// What a path in a checkout is. The paths in it are from the checkout's root.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Role {
    /// A file that git does not ignore.
    Content,
    Built,
    /// A path inside this folder of installed dependencies.
    Dependencies(PathBuf),
    /// A path at or inside this ignored entry of another kind, such as data or settings.
    Local(PathBuf),
}

impl Role {
    /// The role of `path`, which is at or below the ignored `entry` of the checkout at `root`.
    pub fn of_ignored(root: &Path, entry: &Path, path: &Path) -> Self {
        let inside = path.ancestors().take_while(|path| path.starts_with(entry));
        let packages = inside.filter(|folder| holds_dependencies(&root.join(folder)));
        match packages.last() {
            Some(folder) => Self::Dependencies(folder.to_owned()),
            None if is_build_output(&root.join(entry)) => Self::Built,
            None => Self::Local(entry.to_owned()),
        }
    }
}

pub(super) fn holds_dependencies(folder: &Path) -> bool {
    generated::is_dependencies(name_of(folder)) && folder.is_dir()
        || python::is_virtual_environment(folder)
        || folder.join("conda-meta").is_dir()
}

/// Whether anything is installed in `folder`. A test runner makes a `node_modules` just for its
/// cache.
pub(super) fn has_packages(folder: &Path) -> bool {
    let is_cache =
        |path: &Path| name_of(folder) == "node_modules" && name_of(path).starts_with('.');
    paths::entries(folder).any(|entry| !is_cache(&entry.path()))
}

fn is_build_output(path: &Path) -> bool {
    generated::is_build_output(name_of(path))
        || [".rustc_info.json", "CMakeCache.txt"]
            .iter()
            .any(|file| path.join(file).exists())
}

/// Whether installing a project writes this beside its source, which does not run without it.
pub(super) fn is_install_record(path: &Path) -> bool {
    let name = name_of(path);
    matches!(name, "_version.py" | "version.py") || name.ends_with(".egg-info")
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}
