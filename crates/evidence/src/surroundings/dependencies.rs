//! The folders that package managers install into, each as one digest.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};

use belay_history::config::checks::Check;
use belay_platform::FileMetadata;
use belay_records::Hasher;
use belay_worktree::Scan;
use jiff::Timestamp;
use walkdir::WalkDir;

use super::{Reading, read_file};

/// The names of dependency folders, which lie beside a manifest.
pub(super) const FOLDERS: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];
pub(super) const MANIFESTS: [&str; 7] = [
    "package.json",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
    "composer.json",
    "Gemfile",
    "go.mod",
];
/// Where a package manager lists what it has installed.
const INVENTORIES: [&str; 6] = [
    ".package-lock.json",
    ".pnpm/lock.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    "composer/installed.json",
    "modules.txt",
];
const PROJECT_LIMIT: usize = 50;
/// A folder with more entries than this is digested by its inventory and package names alone.
const WHOLE_LIMIT: usize = 200;

/// The folders that may have dependencies of the check: its own, those above it, and the
/// shallowest of those with a manifest in its scope.
pub(super) fn projects(check: &Check, scan: &Scan) -> BTreeSet<String> {
    let scope = check.scope();
    let mut manifests = scan.matching("**");
    manifests.retain(|path| {
        let name = path.as_path().file_name().unwrap_or_default();
        MANIFESTS.iter().any(|known| name == *known) && scope.includes(path)
    });
    manifests.sort_by_key(|path| path.as_path().components().count());
    let folders = manifests.iter().filter_map(|path| path.as_path().parent());
    let cwd = check.definition.cwd.as_ref().map(|cwd| cwd.0.as_str());
    let cwd = Path::new(cwd.filter(|cwd| *cwd != ".").unwrap_or_default());
    let folders = folders.take(PROJECT_LIMIT).chain(cwd.ancestors());
    folders
        .filter_map(Path::to_str)
        .map(str::to_owned)
        .collect()
}

/// Digests a dependency folder. `None` if nothing is installed in it.
pub(super) fn read(folder: &Path) -> Option<Reading> {
    read_python(folder).or_else(|| {
        let is_environment = folder.join("pyvenv.cfg").exists();
        read_packages(Vec::from_iter((!is_environment).then(|| folder.to_owned())))
    })
}

/// Digests the packages of the Python environment at `prefix`, the folder with `bin` and `lib`.
pub(super) fn read_python(prefix: &Path) -> Option<Reading> {
    let versions = entries(&prefix.join("lib")).into_iter();
    let versions = versions.filter(|path| name_of(path).starts_with(b"python"));
    let folders = versions.flat_map(|lib| ["site-packages", "dist-packages"].map(|n| lib.join(n)));
    read_packages(folders.filter(|folder| folder.is_dir()).collect())
}

fn read_packages(folders: Vec<PathBuf>) -> Option<Reading> {
    let mut listing = Listing::default();
    for folder in &folders {
        if let Some(files) = all_files(folder) {
            files.iter().for_each(|file| listing.add(folder, file));
            continue;
        }
        let inventories = INVENTORIES.iter().map(|name| folder.join(name));
        let inventories: Vec<_> = inventories.filter(|path| path.is_file()).collect();
        inventories
            .iter()
            .for_each(|file| listing.add(folder, file));
        for package in packages(folder) {
            listing.add(folder, &package);
            let manifest = package.join("package.json");
            if inventories.is_empty() && manifest.is_file() {
                listing.add(folder, &manifest);
            }
        }
    }
    Some(Reading {
        changed_at: listing.changed_at?,
        digest: listing.hasher.finish(),
    })
}

#[derive(Default)]
struct Listing {
    hasher: Hasher,
    /// The latest change to any entry. `None` while there is no entry.
    changed_at: Option<Timestamp>,
}

impl Listing {
    /// Adds the name of `path` in `folder`, and its content if it is a file.
    fn add(&mut self, folder: &Path, path: &Path) {
        let Ok(meta) = path.symlink_metadata() else {
            return;
        };
        let content = meta.is_file().then(|| read_file(path)).flatten();
        let content = content.map(|file| file.digest.to_string());
        let name = path.strip_prefix(folder).unwrap_or(path).display();
        let _ = writeln!(self.hasher, "{name}\0{}", content.unwrap_or_default());
        // A folder's own times move when a cache is made in it.
        let made_at = meta.created().ok().and_then(|time| {
            let age = time.duration_since(std::time::UNIX_EPOCH).ok()?;
            Timestamp::from_nanosecond(age.as_nanos().try_into().ok()?).ok()
        });
        let at = match made_at {
            Some(made_at) if meta.is_dir() => made_at,
            _ => meta.changed_at(),
        };
        self.changed_at = self.changed_at.max(Some(at));
    }
}

/// The sorted files in `folder`, or `None` if there are many. A `.dist-info` folder counts by its
/// name alone, since its content changes when the same version is installed again.
fn all_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let is_record = |path: &Path| name_of(path).ends_with(b".dist-info");
    let walk = WalkDir::new(folder).min_depth(1).into_iter();
    let walk = walk.filter_entry(|entry| {
        !is_cache(entry.file_name()) && !entry.path().parent().is_some_and(is_record)
    });
    let entries: Vec<_> = walk.flatten().take(WHOLE_LIMIT + 1).collect();
    if entries.len() > WHOLE_LIMIT {
        return None;
    }
    let files = entries.into_iter();
    let files = files.filter(|entry| !entry.file_type().is_dir() || is_record(entry.path()));
    let mut files: Vec<_> = files.map(walkdir::DirEntry::into_path).collect();
    files.sort();
    Some(files)
}

/// The entries of `folder`, with each npm `@scope` replaced by the packages in it.
fn packages(folder: &Path) -> impl Iterator<Item = PathBuf> {
    entries(folder).into_iter().flat_map(|path| {
        if name_of(&path).starts_with(b"@") {
            entries(&path)
        } else {
            vec![path]
        }
    })
}

/// The sorted entries of `folder`, without caches.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|entry| !is_cache(&entry.file_name()));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Whether `name` is written by running or building the project, like `.vite` and `__pycache__`.
fn is_cache(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    let endings: [&[u8]; 5] = [b"__pycache__", b".pyc", b".o", b".a", b".log"];
    name.starts_with(b".") && name != b".bin" || endings.iter().any(|end| name.ends_with(end))
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}
