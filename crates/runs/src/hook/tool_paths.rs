//! The paths that a tool can be seen to touch.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use belay_agents::event::Tool;
use belay_history::conversation::named_files::real_path;
use belay_history::shell_words::{self, Argument};
use belay_spare::ignored::{NamedPath, Naming};
use belay_worktree::RepoPath;

/// The most paths that are taken from one tool. A here-document can have any number of words.
const LIMIT: usize = 200;

/// The files and folders that `tool` names, with the links above each resolved.
pub(super) fn named(tool: &Tool) -> Vec<Argument> {
    // An edit goes through a link, to a file that may be ignored although the link is not.
    let edited = tool.paths.iter().map(|path| Argument {
        path: real_path(path),
        is_removed: false,
    });
    let commands = tool
        .shell
        .iter()
        .flat_map(|shell| shell_words::commands(&shell.command, &shell.dir));
    let arguments = commands.flat_map(|command| Vec::from_iter(command.arguments()));
    let mut folders = BTreeMap::new();
    let resolved = arguments.take(LIMIT).map(|argument| {
        let path = match argument.path.components().next_back() {
            Some(Component::Normal(name)) => {
                let folder = argument.path.with_file_name("");
                folders
                    .entry(folder)
                    .or_insert_with_key(|folder| real_path(folder))
                    .join(name)
            }
            _ => real_path(&argument.path),
        };
        Argument { path, ..argument }
    });
    edited.chain(resolved).collect()
}

/// The paths that `tool` names in the worktree at `root`.
pub(super) fn named_in(root: &Path, tool: &Tool) -> Vec<NamedPath> {
    let inside = |argument: Argument| {
        let path = argument.path.strip_prefix(root).ok()?;
        Some(NamedPath {
            path: RepoPath::new(path.as_os_str().as_encoded_bytes())?,
            naming: match argument.is_removed {
                _ if tool.is_editor => Naming::Edit,
                true => Naming::Removal,
                false => Naming::Argument,
            },
        })
    };
    named(tool).into_iter().filter_map(inside).collect()
}

/// The folders in which the shell command of `tool` runs a program that may write.
pub(super) fn working_folders(tool: &Tool) -> Vec<PathBuf> {
    let commands = tool
        .shell
        .iter()
        .flat_map(|shell| shell_words::commands(&shell.command, &shell.dir));
    let mut folders = Vec::from_iter(
        commands
            .filter(|command| !command.only_reads())
            .map(|command| command.dir),
    );
    folders.dedup();
    folders
        .iter()
        .take(LIMIT)
        .map(|folder| real_path(folder))
        .collect()
}
