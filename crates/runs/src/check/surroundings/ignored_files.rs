//! The ignored files that agents' tools have written. No step holds them, but a check may read them.

use std::path::{Path, PathBuf};

use belay_records::Digest;
use belay_worktree::RepoPath;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::shell_words::{self, SimpleCommand};
use super::{Memory, Reading, changed_at, read_file};
use crate::workspace::unique_id;
use crate::{Result, Shell, Tool, Workspace};

const FILE_LIMIT: usize = 200;
/// Notes, logs and leftovers, which no check reads.
const IDLE_EXTENSIONS: [&str; 10] = [
    "bak", "coverage", "log", "md", "orig", "out", "pid", "pyc", "swp", "tmp",
];
/// Agents' and editors' settings, and scratch space.
const IDLE_FOLDERS: [&str; 11] = [
    ".belay",
    ".cache",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".idea",
    ".opencode",
    ".vscode",
    "logs",
    "tmp",
];
/// What a shell command puts in these is the product of a build.
const BUILD_FOLDERS: [&str; 5] = ["build", "coverage", "dist", "out", "target"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Written {
    /// Its content before the first tool wrote it. `None` if it was missing, or is unknown.
    original: Option<Digest>,
    /// Stamps are pushed with their run, and must not let anyone test a guess at a private file.
    salt: String,
    /// When a tool last began or ended to write it.
    pub at: Timestamp,
}

impl Written {
    /// `None` while the file is as it was before any tool wrote it.
    pub fn read(&self, path: &Path) -> Option<Reading> {
        let now = read_file(path);
        if now.map(|file| file.digest) == self.original {
            return None;
        }
        let salted = now.map(|file| Reading {
            digest: Digest::of(format!("{} {}", self.salt, file.digest).as_bytes()),
            ..file
        });
        salted.or_else(|| {
            let folder = path.ancestors().find_map(|up| up.metadata().ok())?;
            Some(Reading {
                digest: Digest::of(b"\0deleted"),
                changed_at: changed_at(&folder).min(self.at),
            })
        })
    }
}

/// Call when a tool begins and when it ends. It costs little unless the tool names such a file.
pub(in crate::check) fn note_ignored_files(
    workspace: &Workspace,
    tool: &Tool,
    has_ended: bool,
) -> Result<()> {
    let by_shell = tool.shell.iter().flat_map(edited_by).map(|p| (p, true));
    let named = tool
        .paths
        .iter()
        .map(|p| (p.clone(), false))
        .chain(by_shell);
    let (root, mut paths) = (workspace.root(), Vec::new());
    for (path, is_by_shell) in named.take(FILE_LIMIT) {
        // A write goes through a link, to a file that may be ignored although the link is not.
        let path = root.join(path);
        if let Ok(Some(path)) = workspace.repo_path(&path.canonicalize().unwrap_or(path))
            && may_be_source(root, &path, is_by_shell)
            && workspace.worktree.is_ignored(&path)?
        {
            paths.extend(path.as_path().to_str().map(str::to_owned));
        }
    }
    if paths.is_empty() {
        return Ok(());
    }
    Memory::update(workspace, |memory| {
        let (files, at) = (&mut memory.ignored_files, Timestamp::now());
        for path in paths {
            let file = root.join(&path);
            let written = files.entry(path).or_insert_with(|| {
                let original = (!has_ended).then(|| read_file(&file)).flatten();
                let original = original.map(|file| file.digest);
                let salt = unique_id();
                Written { original, salt, at }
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

pub(in crate::check) fn has_edits_since(workspace: &Workspace, time: Timestamp) -> bool {
    let files = Memory::load(workspace).unwrap_or_default().ignored_files;
    files.iter().any(|(path, written)| {
        written.at >= time && written.read(&workspace.root().join(path)).is_some()
    })
}

fn may_be_source(root: &Path, path: &RepoPath, is_by_shell: bool) -> bool {
    let path = path.as_path();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let mut folders = path.ancestors().skip(1);
    let is_apart = folders.any(|folder| {
        let name = folder.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| {
            IDLE_FOLDERS.contains(&name)
                || is_by_shell && BUILD_FOLDERS.contains(&name)
                || root.join(folder).join(".git").exists()
        })
    });
    !is_apart
        && !extension.is_some_and(|extension| IDLE_EXTENSIONS.contains(&extension))
        && !root.join(path).is_dir()
}

/// The files that a command edits as a person would by hand. What other programs write is output.
fn edited_by(shell: &Shell) -> Vec<PathBuf> {
    let edited = |command: SimpleCommand| {
        let (program, arguments) = match command.words.split_first() {
            Some((program, arguments)) => (program.as_str(), arguments),
            None => (":", &[][..]),
        };
        let (options, files): (Vec<_>, Vec<_>) = arguments.iter().partition(|a| a.starts_with('-'));
        let is_in_place = options.iter().any(|option| {
            option.starts_with("--in-place") || !option.starts_with("--") && option.contains('i')
        });
        let names: Vec<_> = match program {
            "sed" | "perl" if is_in_place => files.into_iter().skip(1).collect(),
            "cp" | "ln" | "install" => files.last().copied().into_iter().collect(),
            "mv" | "rm" | "truncate" | "patch" | "tee" => files,
            ":" | "echo" | "printf" | "cat" | "sed" | "awk" | "jq" => {
                command.outputs.iter().collect()
            }
            _ => Vec::new(),
        };
        let literal = names
            .into_iter()
            .filter(|name| !name.contains(['$', '*', '~', '<']));
        literal
            .map(|name| command.dir.join(name))
            .collect::<Vec<_>>()
    };
    let mut commands = shell_words::commands(&shell.command, &shell.dir);
    // After a program, `tee` keeps a log of it.
    let is = |command: &SimpleCommand, names: &[&str]| {
        let program = command.words.first();
        program.is_some_and(|program| names.contains(&program.as_str()))
    };
    let mut follows_text = true;
    commands.retain(|command| {
        let is_log = is(command, &["tee"]) && !follows_text;
        follows_text = is(command, &["echo", "printf", "cat"]);
        !is_log
    });
    commands.into_iter().flat_map(edited).collect()
}
