//! Source files that git ignores, such as generated code and local settings. A check may run them,
//! and any program may have written them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use belay_history::repo::Repo;
use belay_worktree::{GitId, RepoPath, Scan};
use walkdir::WalkDir;

use crate::Result;

const EXTENSIONS: [&str; 24] = [
    "c", "cc", "cjs", "cpp", "cs", "dart", "ex", "go", "h", "hpp", "java", "js", "jsx", "kt",
    "lua", "mjs", "php", "py", "rb", "rs", "sh", "swift", "ts", "tsx",
];
/// The ignored folders that hold generated source, rather than a build's output or a cache.
const GENERATED_FOLDERS: [&str; 7] = [
    "__generated__",
    "_generated",
    "codegen",
    "gen",
    "generated",
    "pb",
    "proto",
];
const FILE_LIMIT: usize = 100;
/// How many entries of one folder are read.
const ENTRY_LIMIT: usize = 1000;

/// Lists the ignored source files, relative to `root`. If there are many, the shallowest are kept.
pub(super) fn find(root: &Path, scan: &Scan) -> BTreeSet<PathBuf> {
    let mut files = Vec::new();
    for path in scan.ignored() {
        if path.file_name().is_some_and(is_generated_folder) {
            let entries = WalkDir::new(root.join(path)).sort_by_file_name();
            let entries = entries.into_iter().flatten().take(ENTRY_LIMIT);
            files.extend(
                entries.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned())),
            );
        } else {
            files.push(path.to_owned());
        }
    }
    files.retain(|file| is_source(file));
    files.sort_by_key(|file| file.components().count());
    files.into_iter().take(FILE_LIMIT).collect()
}

/// Those of the ignored files `written` that are source code which `commit` seems to need: one of
/// its files imports them. Local settings and generated code are meant to stay out of git.
pub fn missing_from_commit<'a>(
    repo: &Repo,
    commit: GitId,
    written: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<String>> {
    let belongs_in_git = |path: &&str| {
        let path = Path::new(path);
        is_source(path)
            && !module_name(path).contains("local")
            && !path.iter().any(is_generated_folder)
    };
    let sources: BTreeSet<_> = written.into_iter().filter(belongs_in_git).collect();
    let mut needed = Vec::new();
    for path in sources {
        let imports = ways_to_import(repo, Path::new(path))?;
        let imports = Vec::from_iter(imports.iter().map(String::as_str));
        let found = repo
            .worktree
            .texts_in(commit, &imports, &repo.store().scratch_dir()?);
        // Pytest loads `conftest.py` without an import.
        if !found.is_empty() || path.ends_with("conftest.py") {
            needed.push(path.to_owned());
        }
    }
    Ok(needed)
}

/// Texts that an import of `path` would contain. For a file in an ignored folder, they name it too.
fn ways_to_import(repo: &Repo, path: &Path) -> Result<Vec<String>> {
    let module = module_name(path);
    let folder = path
        .parent()
        .and_then(Path::file_name)
        .and_then(OsStr::to_str);
    let sibling = RepoPath::new(
        path.with_file_name("sibling")
            .as_os_str()
            .as_encoded_bytes(),
    );
    let is_in_ignored_folder = sibling
        .map(|path| repo.worktree.is_ignored(&path))
        .transpose()?
        == Some(true);
    let mut imports = Vec::from_iter(folder.into_iter().flat_map(|folder| {
        [
            format!("{folder}.{module}"),
            format!("{folder} import {module}"),
        ]
    }));
    match folder.filter(|folder| is_in_ignored_folder && *folder != module) {
        Some(folder) => imports.push(format!("{folder}/{module}")),
        None => imports.extend(
            ["import ", "from ", "from .", "./", "mod ", "include \""]
                .map(|start| format!("{start}{module}")),
        ),
    }
    Ok(imports)
}

/// The word by which other code would import a file.
fn module_name(path: &Path) -> &str {
    let stem = path.file_stem().and_then(OsStr::to_str).unwrap_or_default();
    let folder = path
        .parent()
        .and_then(Path::file_name)
        .and_then(OsStr::to_str);
    folder
        .filter(|_| matches!(stem, "__init__" | "index" | "mod"))
        .unwrap_or(stem)
}

fn is_source(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension == *known)
}

fn is_generated_folder(name: &OsStr) -> bool {
    GENERATED_FOLDERS.iter().any(|known| name == *known)
}
