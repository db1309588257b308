//! Running an agent without a terminal, as a reviewer or as an author.
//!
//! A prompt holds diffs, issues and test output. An agent that took them for what a person typed
//! would attach the files and skills that they name, so each is given its prompt in a way that
//! expands nothing.

pub(crate) mod output;
mod startup_edit;
mod tokens;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_records::internal::json::has_too_many_values;

use crate::profile::HasProfile;

pub use self::output::Output;
pub use self::startup_edit::StartupEdit;
pub use self::tokens::Tokens;

/// How one agent is started without a terminal, and what it prints.
pub trait Headless: HasProfile {
    /// The name of the built-in review model that runs it.
    fn model_name(&self) -> &'static str;

    /// The names, in lower case, of the files and folders that it loads from a project, besides its own folder.
    fn instruction_files(&self) -> &'static [&'static str];

    /// Whether it loads a file or folder of this name, given in lower case. A reviewer's checkout has none
    /// of them, since the change under review could instruct its reviewer through them.
    fn loads(&self, name: &str) -> bool {
        name == self.profile().project_dir || self.instruction_files().contains(&name)
    }

    /// Makes `command` answer one prompt, write nothing, and read only its working folder. Returns
    /// its standard input.
    fn as_reviewer(&self, command: &mut Command, job: &ReviewJob<'_>) -> io::Result<String>;

    /// Makes `command` edit its working folder and no more, unless the user's arguments choose
    /// other permissions. Returns its standard input.
    fn as_author(&self, command: &mut Command, job: &AuthorJob<'_>) -> io::Result<String>;

    /// Whether an author with these arguments can surely run any command in its worktree.
    fn can_run_commands(&self, arguments: UserArguments<'_>) -> bool;

    /// The changes that the agent will make to the project in `dir` just by starting.
    fn startup_edits(&self, dir: &Path) -> Vec<StartupEdit>;

    /// Parses what the agent printed. Call [`read_output`] instead, which refuses output that would
    /// fill the memory.
    fn parse_output(&self, stdout: &str, stderr: &str) -> Output;
}

/// The inputs for running an agent as a reviewer.
pub struct ReviewJob<'a> {
    pub prompt: &'a str,
    /// The JSON Schema of the reply.
    pub schema: &'a str,
    pub model: Option<&'a str>,
    /// A private folder for the files that the agent needs.
    pub scratch: &'a Path,
}

/// The inputs for running an agent as an author.
pub struct AuthorJob<'a> {
    pub prompt: &'a str,
    /// A short instruction to begin, for an agent that gets `prompt` as an earlier message.
    pub start_message: &'a str,
    pub arguments: UserArguments<'a>,
    /// A private folder for the files that the agent needs.
    pub scratch: &'a Path,
}

/// The arguments that the user configured for an author.
#[derive(Debug, Clone, Copy)]
pub struct UserArguments<'a>(pub &'a [String]);

impl UserArguments<'_> {
    /// Whether one of `words` is among the arguments, as a flag or as a value.
    pub(crate) fn has_word(self, words: &[&str]) -> bool {
        let mut own = self.0.iter().flat_map(|word| word.split('='));
        own.any(|word| words.contains(&word))
    }

    pub(crate) fn has_flag(self, flags: &[&str]) -> bool {
        let mut own = self.0.iter().filter_map(|word| word.split('=').next());
        own.any(|flag| flags.contains(&flag))
    }
}

impl ReviewJob<'_> {
    pub(crate) fn model_flag(&self) -> impl Iterator<Item = &str> {
        self.model.into_iter().flat_map(|model| ["--model", model])
    }
}

/// Parses what a headless agent printed, unless it has so many values that it would fill the
/// memory.
pub fn read_output(agent: &dyn Headless, stdout: &str, stderr: &str) -> Output {
    if has_too_many_values(stdout.as_bytes()) {
        return Output::of(Err("its output has too many values".to_owned()));
    }
    agent.parse_output(stdout, stderr)
}

pub(crate) fn write_in(scratch: &Path, name: &str, text: &str) -> io::Result<PathBuf> {
    let path = scratch.join(name);
    std::fs::write(&path, text).map(|()| path)
}
