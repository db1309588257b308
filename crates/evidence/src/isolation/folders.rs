//! Telling installed dependencies from build output, among ignored files.
//!
//! Dependencies are the same whichever checkout's code uses them. Build output was made from one
//! checkout's code, so no other checkout's check may see it.

use std::path::{Path, PathBuf};

use super::{paths, python};

const DEPENDENCIES: &[&str] = &[
    ".bundle",
    ".deps",
    ".direnv",
    ".gems",
    ".pixi",
    ".terraform",
    ".yarn",
    "Carthage",
    "Pods",
    "__pypackages__",
    "bower_components",
    "deps",
    "jspm_packages",
    "lua_modules",
    "node_modules",
    "site-packages",
    "third-party",
    "third_party",
    "vendor",
];
const BUILT: &[&str] = &[
    ".build",
    ".dart_tool",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".output",
    ".pytest_cache",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".zig-cache",
    "__pycache__",
    "_build",
    "bin",
    "build",
    "builddir",
    "cjs",
    "classes",
    "dist",
    "dist-newstyle",
    "esm",
    "gen",
    "generated",
    "lib",
    "obj",
    "out",
    "target",
    "zig-out",
];
const BUILT_PREFIXES: &[&str] = &["bazel-", "build-", "cmake-build-"];
const BUILT_EXTENSIONS: &[&str] = &["a", "class", "dylib", "o", "pyc", "so", "tsbuildinfo"];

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
    DEPENDENCIES.contains(&name_of(folder)) && folder.is_dir()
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
    let name = name_of(path);
    let extension = name.rsplit_once('.').map_or("", |(_, end)| end);
    BUILT.contains(&name)
        || BUILT_PREFIXES.iter().any(|start| name.starts_with(start))
        || BUILT_EXTENSIONS.contains(&extension)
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
