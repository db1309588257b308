//! The ignored files that agents' tools have written. No step holds them, but a check may read
//! them.

use std::path::Path;

use belay_agents::event::Tool;
use belay_history::repo::Repo;
use belay_history::shell_words::edited_files;
use belay_history::state_file::has_temporary_store;
use belay_platform::FileMetadata;
use belay_records::Digest;
use belay_worktree::{Entry, RepoPath, Scan};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Reading, SurroundingsState, read_file};
use crate::Result;

const FILE_LIMIT: usize = 200;
/// Notes, logs and leftovers, which no check reads.
const NON_INPUT_EXTENSIONS: [&str; 10] = [
    "bak", "coverage", "log", "md", "orig", "out", "pid", "pyc", "swp", "tmp",
];
/// Editors' settings and scratch space, which no check reads. The same goes for agents' folders.
const NON_INPUT_FOLDERS: [&str; 6] = [".belay", ".cache", ".idea", ".vscode", "logs", "tmp"];
/// What a shell command puts in these is the product of a build.
const BUILD_FOLDERS: [&str; 5] = ["build", "coverage", "dist", "out", "target"];

/// An ignored file that a tool wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Written {
    /// A digest of its content before the first tool wrote it. `None` if missing or unknown.
    original: Option<Digest>,
    /// When a tool last began or ended to write it.
    pub at: Timestamp,
}

impl Written {
    /// Reads the file at `path`. `None` while it is as it was before any tool wrote it.
    pub fn read(&self, path: &Path) -> Option<Reading> {
        let now = read_file(path);
        if now.map(|file| file.digest) == self.original {
            return None;
        }
        now.or_else(|| {
            let folder = path.ancestors().find_map(|up| up.metadata().ok())?;
            Some(Reading {
                digest: Digest::of(b"\0deleted"),
                changed_at: folder.changed_at().min(self.at),
            })
        })
    }
}

/// Whether a tool is about to run, or has ended.
#[derive(Clone, Copy)]
pub(crate) enum ToolPhase {
    Before,
    After,
}

/// Remembers the ignored files that `tool` writes. Call when a tool begins and when it ends. It
/// costs little unless the tool names such a file.
pub(crate) fn note_ignored_files(repo: &Repo, tool: &Tool, phase: ToolPhase) -> Result<()> {
    let shell = tool.shell.iter();
    let by_shell = shell.flat_map(|shell| edited_files(&shell.command, &shell.dir));
    let by_shell = by_shell.map(|path| (path, true));
    let named = tool
        .paths
        .iter()
        .map(|p| (p.clone(), false))
        .chain(by_shell);
    let root = repo.root();
    let mut paths = Vec::new();
    for (path, is_by_shell) in named.take(FILE_LIMIT) {
        // A write goes through a link, to a file that may be ignored although the link is not.
        let path = root.join(path);
        if let Ok(Some(path)) = repo.repo_path(&path.canonicalize().unwrap_or(path))
            && may_be_source(root, &path, is_by_shell)
            && repo.worktree.is_ignored(&path)?
        {
            paths.extend(path.as_path().to_str().map(str::to_owned));
        }
    }
    if paths.is_empty() {
        return Ok(());
    }
    SurroundingsState::update(repo, |saved_state| {
        let files = &mut saved_state.ignored_files;
        let at = Timestamp::now();
        for path in paths {
            let file = root.join(&path);
            let written = files.entry(path).or_insert_with(|| {
                let original = match phase {
                    ToolPhase::Before => read_file(&file).map(|file| file.digest),
                    ToolPhase::After => None,
                };
                Written { original, at }
            });
            written.at = at;
        }
        let mut times: Vec<_> = files.values().map(|written| written.at).collect();
        times.sort_by(|a, b| b.cmp(a));
        if let Some(oldest) = times.get(FILE_LIMIT - 1) {
            files.retain(|_, written| written.at >= *oldest);
        }
    })
}

/// Forgets the files that git no longer ignores. They are part of the tree now.
pub(super) fn forget_captured(repo: &Repo, scan: &Scan) -> Result<()> {
    let is_captured = |path: &String| {
        let entry =
            RepoPath::new(path.as_str()).map(|path| repo.objects().entry(&scan.snapshot, &path));
        matches!(entry, Some(Ok(Entry::File(_))))
    };
    if has_temporary_store(repo)
        || !SurroundingsState::load(repo)?
            .ignored_files
            .keys()
            .any(is_captured)
    {
        return Ok(());
    }
    SurroundingsState::update(repo, |saved_state| {
        saved_state
            .ignored_files
            .retain(|path, _| !is_captured(path))
    })
}

pub(crate) fn has_edits_since(repo: &Repo, time: Timestamp) -> bool {
    let files = SurroundingsState::load(repo)
        .unwrap_or_default()
        .ignored_files;
    files.iter().any(|(path, written)| {
        written.at >= time && written.read(&repo.root().join(path)).is_some()
    })
}

fn may_be_source(root: &Path, path: &RepoPath, is_by_shell: bool) -> bool {
    let path = path.as_path();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let mut folders = path.ancestors().skip(1);
    let is_in_skipped_folder = folders.any(|folder| {
        let name = folder.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| {
            NON_INPUT_FOLDERS.contains(&name)
                || belay_agents::profiles().any(|agent| agent.project_dir == name)
                || is_by_shell && BUILD_FOLDERS.contains(&name)
                || root.join(folder).join(".git").exists()
        })
    });
    !is_in_skipped_folder
        && !extension.is_some_and(|extension| NON_INPUT_EXTENSIONS.contains(&extension))
        && !root.join(path).is_dir()
}
