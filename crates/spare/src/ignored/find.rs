//! Finding the ignored files that are worth keeping.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use belay_platform::FileStamp;
use belay_records::internal::generated;
use belay_worktree::{InnerRepository, RepoPath, glob_matches};

use super::{Request, Version, repo_path};

/// An ignored folder with more entries than this is taken for data or output, and is not kept.
const ENTRIES_IN_A_FOLDER: usize = 2000;
/// The most paths that a scan watches, since it asks the disk about each.
const PATHS: usize = 10_000;
/// The most repositories in ignored folders that are copied.
const REPOSITORIES: usize = 20;
/// Files by which a folder of any name says that a program made it.
const MARKS_OF_GENERATED: [&str; 5] = [
    "CACHEDIR.TAG",
    "pyvenv.cfg",
    "conda-meta",
    "CMakeCache.txt",
    ".rustc_info.json",
];

/// Which ignored files are kept.
#[derive(Debug, Clone)]
pub struct Rules {
    /// The most bytes of a file.
    pub file_limit: u64,
    /// The most bytes of a file that a tool or `keep` names.
    pub named_limit: u64,
    /// Files and folders that are kept wherever they are. The last name may be a glob.
    pub keep: Vec<RepoPath>,
    /// Globs for what is never kept. One without a slash matches a name in any folder.
    pub skip: Vec<String>,
}

/// A path that a tool names. Its last name may be a glob.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedPath {
    pub path: RepoPath,
    pub naming: Naming,
}

/// How a tool names a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// It is a file that an edit tool writes.
    Edit,
    /// It is a word of a shell command.
    Argument,
    /// The command removes or moves it, with all that it holds.
    Removal,
}

/// An ignored file, or a folder whose files are not kept.
pub(super) struct Found {
    /// `None` for a folder.
    pub stamp: Option<FileStamp>,
    /// What stands for it, if it is not to be copied.
    pub unkept: Option<Version>,
    pub is_named: bool,
}

/// The ignored files to keep, and what is passed over. `watched` were named by earlier tools.
pub(super) fn find(
    request: &Request<'_>,
    watched: impl Iterator<Item = RepoPath>,
) -> (BTreeMap<RepoPath, Found>, Vec<InnerRepository>) {
    let mut finder = Finder {
        request,
        found: BTreeMap::new(),
        repositories: BTreeSet::new(),
    };
    let mut outermost = request.scan.ignored_content(request.worktree);
    outermost.sort_by_cached_key(|path| path.folders().count());
    for path in outermost {
        finder.add_ignored(path);
    }
    // Taken now, since a folder that a tool names need not be ignored.
    let in_ignored_folders = finder.repositories.clone();
    for path in watched.filter(|path| request.scan.leaves_out(path)) {
        finder.add_file(path, Limit::Usual);
    }
    for path in &request.rules.keep {
        finder.add_named(path, true);
    }
    for named in request.named {
        finder.add_named(&named.path, named.naming == Naming::Removal);
    }
    let root = request.worktree.root();
    let repositories = in_ignored_folders.into_iter().take(REPOSITORIES);
    let repositories = repositories.map(|path| InnerRepository {
        git_dir: root.join(path.as_path()).join(".git"),
        path,
        commit: None,
    });
    (finder.found, repositories.collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Limit {
    Usual,
    Named,
}

struct Finder<'a> {
    request: &'a Request<'a>,
    found: BTreeMap<RepoPath, Found>,
    /// The ignored folders that hold a repository.
    repositories: BTreeSet<RepoPath>,
}

impl Finder<'_> {
    fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.request.worktree.root().join(path.as_path())
    }

    fn is_skipped(&self, path: &RepoPath) -> bool {
        self.request.rules.skip.iter().any(|glob| {
            let glob = glob.trim_end_matches('/');
            let matches = |path: &RepoPath| match glob.contains('/') {
                true => glob_matches(glob.trim_start_matches('/'), path.as_bytes()),
                false => glob_matches(glob, path.file_name()),
            };
            matches(path) || path.folders().any(|folder| matches(&folder))
        })
    }

    /// Adds an outermost ignored file or folder.
    fn add_ignored(&mut self, path: RepoPath) {
        let name = String::from_utf8_lossy(path.file_name());
        // The loss of a cache is not worth naming.
        if self.is_skipped(&path)
            || is_generated_file(&name)
            || generated::is_cache(&name)
            || name == "__pycache__"
        {
            return;
        }
        if !self
            .on_disk(&path)
            .symlink_metadata()
            .is_ok_and(|meta| meta.is_dir())
        {
            return self.add_file(path, Limit::Usual);
        }
        let files = if is_generated_folder(&name) {
            Err(Version::Generated)
        } else {
            self.files_below(&path)
        };
        match files {
            Ok(files) => files
                .into_iter()
                .for_each(|file| self.add_file(file, Limit::Usual)),
            Err(unkept) => {
                _ = self.found.insert(
                    path,
                    Found {
                        stamp: None,
                        unkept: Some(unkept),
                        is_named: false,
                    },
                )
            }
        }
    }

    /// The files below `top` that no program generated, or else what stands for the folder.
    fn files_below(&mut self, top: &RepoPath) -> Result<Vec<RepoPath>, Version> {
        let mut files = Vec::new();
        let mut pending = vec![top.clone()];
        let mut room = ENTRIES_IN_A_FOLDER.min(PATHS.saturating_sub(self.found.len()));
        while let Some(folder) = pending.pop() {
            let listed = fs::read_dir(self.on_disk(&folder))
                .into_iter()
                .flatten()
                .flatten();
            let entries = Vec::from_iter(listed.take(room + 1));
            // A linked worktree has steps of its own.
            let is_worktree =
                |entry: &fs::DirEntry| entry.file_name() == ".git" && entry.path().is_file();
            let is_mark = |entry: &fs::DirEntry| {
                MARKS_OF_GENERATED
                    .iter()
                    .any(|mark| entry.file_name() == *mark)
            };
            if entries
                .iter()
                .any(|entry| is_mark(entry) || is_worktree(entry))
            {
                if folder == *top {
                    return Err(Version::Generated);
                }
                continue;
            }
            // One that is recorded by itself has a spare copy of its own.
            let has_own_git = entries.iter().any(|entry| {
                entry.file_name() == ".git" && !entry.path().join("belay/spare").exists()
            });
            self.repositories
                .extend((has_own_git).then(|| folder.clone()));
            room = room
                .checked_sub(entries.len())
                .ok_or(Version::NotKept { size: 0 })?;
            for entry in entries {
                let name = entry.file_name();
                let Some(path) = repo_path(Path::new(&name)).map(|name| folder.join(&name)) else {
                    continue;
                };
                let name = name.to_string_lossy();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if is_folder && !is_generated_folder(&name) && !self.is_skipped(&path) {
                    pending.push(path);
                } else if !is_folder && !is_generated_file(&name) {
                    files.push(path);
                }
            }
        }
        Ok(files)
    }

    /// Adds the files that a name stands for, as far as no step holds them.
    fn add_named(&mut self, named: &RepoPath, with_content: bool) {
        let pattern = String::from_utf8_lossy(named.file_name());
        let mut paths = vec![named.clone()];
        if pattern.contains(['*', '?', '[']) {
            let folder = named.as_path().with_file_name("");
            let listed = fs::read_dir(self.request.worktree.root().join(&folder))
                .into_iter()
                .flatten()
                .flatten();
            let names = listed
                .take(ENTRIES_IN_A_FOLDER)
                .map(|entry| entry.file_name());
            let matching = names.filter(|name| glob_matches(&pattern, name.as_encoded_bytes()));
            paths.extend(matching.filter_map(|name| repo_path(&folder.join(name))));
        }
        let is_configured = self.request.rules.keep.contains(named);
        for path in paths {
            let is_folder = with_content
                && self
                    .on_disk(&path)
                    .symlink_metadata()
                    .is_ok_and(|meta| meta.is_dir());
            // Clearing out dependencies or build output is no loss.
            let is_generated = || {
                path.as_path()
                    .iter()
                    .any(|name| is_generated_folder(&name.to_string_lossy()))
            };
            let files = match is_folder {
                true if is_configured || !is_generated() => {
                    self.files_below(&path).unwrap_or_default()
                }
                true => Vec::new(),
                false if named != &path && !is_configured && is_generated() => Vec::new(),
                false => vec![path],
            };
            for file in files
                .into_iter()
                .filter(|file| self.request.scan.leaves_out(file))
            {
                self.add_file(file, Limit::Named);
            }
        }
    }

    fn add_file(&mut self, path: RepoPath, limit: Limit) {
        let rules = self.request.rules;
        let is_named = limit == Limit::Named;
        if self.is_skipped(&path)
            || !is_named && (self.found.len() >= PATHS || self.found.contains_key(&path))
        {
            return;
        }
        let Some(meta) = self
            .on_disk(&path)
            .symlink_metadata()
            .ok()
            .filter(|meta| meta.is_file() || meta.is_symlink())
        else {
            return;
        };
        let stamp = FileStamp::of(&meta);
        let most = if is_named {
            rules.named_limit.max(rules.file_limit)
        } else {
            rules.file_limit
        };
        let unkept = (stamp.size > most).then_some(Version::NotKept { size: stamp.size });
        self.found.insert(
            path,
            Found {
                stamp: Some(stamp),
                unkept,
                is_named,
            },
        );
    }
}

fn is_generated_folder(name: &str) -> bool {
    generated::is_dependencies(name)
        || generated::is_build_output(name)
        || generated::is_cache(name)
}

/// Whether a program made the ignored file or folder at `path`, and can make it again.
pub fn is_generated(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() {
        is_generated_folder(&name)
            || MARKS_OF_GENERATED
                .iter()
                .any(|mark| path.join(mark).exists())
    } else {
        is_generated_file(&name)
    }
}

fn is_generated_file(name: &str) -> bool {
    generated::is_compiled(name) || name.contains('.') && generated::is_cache(name)
}
