//! Whose the lines are that a step adds.

use std::path::{Path, PathBuf};

use belay_agents::hooks::tools;
use belay_store::Run;
use belay_worktree::RepoPath;

use super::Authorship;
use crate::Result;
use crate::command::CommandStarted;
use crate::repo::Repo;
use crate::shell_words;
use crate::step::{Cause, Step};

/// The commands of git that always put lines from elsewhere into files.
const GIT_WRITERS: [&str; 8] = [
    "am",
    "cherry-pick",
    "merge",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
];
/// How many of the latest recorded programs are looked through for the one that was running.
const COMMANDS_READ: u32 = 20;

/// Who wrote a step's new lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Writer {
    Agent {
        name: String,
        conversation: Option<String>,
        /// True if the agent spelled the lines out, so that they are no old lines come back.
        has_typed: bool,
        /// If its command also had git write, the files that it edited itself.
        only: Option<Vec<PathBuf>>,
    },
    Person,
    /// They came from git or a check, were there before, or more than one party was at work.
    Unknown,
}

impl Writer {
    /// The writer of `step`, which follows `previous`.
    pub(super) fn of(
        authorship: &Authorship<'_>,
        run: &Run,
        step: &Step,
        previous: Option<&Step>,
    ) -> Result<Self> {
        let is_brought = matches!(
            step.cause,
            Cause::AfterCheck
                | Cause::Commit
                | Cause::Rewind { .. }
                | Cause::Undo { .. }
                | Cause::Fork { .. }
                | Cause::Recover
        );
        let follows_gap =
            step.follows_loss || previous.is_none_or(|step| step.cause == Cause::Lost);
        if is_brought || follows_gap || step.crowded && !step.one_conversation {
            return Ok(Self::Unknown);
        }
        let author = step.author.as_ref().filter(|_| step.is_by_agent());
        let tool = author.and_then(|author| author.tool.as_ref());
        let is_editor = tool.is_some_and(|tool| tools::is_editor(&tool.name));
        let script = tool.filter(|_| !is_editor).map_or("", |tool| &tool.input);
        // A merge that stopped at a conflict has brought lines that are in no commit here yet.
        let has_merged = step.operation.is_some()
            && previous
                .is_some_and(|before| before.operation.is_none() || before.commit != step.commit);
        if has_merged {
            return Ok(Self::Unknown);
        }
        if let Some(author) = author {
            let only = brings_lines_from_git(script)
                .then(|| shell_words::edited_files(script, Path::new("")));
            return Ok(Self::Agent {
                name: author.agent.to_string(),
                conversation: Some(author.conversation.to_string()),
                has_typed: is_editor || only.is_none() && script.contains("<<"),
                only,
            });
        }
        Ok(match recorded_program(authorship.repo, run, step)? {
            Some(program) => {
                let known = belay_agents::profiles().find(|profile| profile.program == program);
                Self::Agent {
                    name: known.map_or(program, |profile| profile.agent.to_string()),
                    conversation: None,
                    has_typed: false,
                    only: None,
                }
            }
            None if step.commands.is_empty()
                && previous.is_some_and(|step| authorship.has_hooks_since(step)) =>
            {
                Self::Person
            }
            None => Self::Unknown,
        })
    }

    /// Whether the new lines of `path` can be this writer's.
    pub fn may_have_written(&self, path: &RepoPath) -> bool {
        match self {
            Self::Agent {
                only: Some(files), ..
            } => files
                .iter()
                .any(|file| file.file_name() == path.as_path().file_name()),
            Self::Agent { only: None, .. } | Self::Person => true,
            Self::Unknown => false,
        }
    }

    pub fn has_typed(&self) -> bool {
        matches!(
            self,
            Self::Agent {
                has_typed: true,
                ..
            }
        )
    }
}

/// The name of the program that `belay run` was recording.
fn recorded_program(repo: &Repo, run: &Run, step: &Step) -> Result<Option<String>> {
    let (None, [id]) = (step.maker(), &step.commands[..]) else {
        return Ok(step.maker().map(str::to_owned));
    };
    let started: Vec<CommandStarted> =
        repo.store()
            .entries_between(run.id, (1, step.number), COMMANDS_READ)?;
    let command = started.iter().find(|command| command.id == *id);
    let program = command.and_then(|command| command.line.split(' ').next()?.rsplit('/').next());
    Ok(program.map(str::to_owned))
}

/// Whether a shell command has git write to files. A step holds it as one line, so a command may
/// stand among the words of the one before.
fn brings_lines_from_git(script: &str) -> bool {
    // What follows is a here-document, which the agent has typed.
    let (commands, document) = script.split_once("<<").unwrap_or((script, ""));
    shell_words::commands(commands, Path::new(""))
        .iter()
        .any(|command| {
            command
                .words
                .split(|word| word == "git")
                .skip(1)
                .any(|arguments| {
                    let mut words = arguments.iter().map(String::as_str);
                    let mut name = words.next();
                    while matches!(name, Some("-C" | "-c")) {
                        name = words.nth(1);
                    }
                    match name.unwrap_or_default() {
                        "checkout" => !words.any(|word| ["-b", "-qb"].contains(&word)),
                        "switch" => !words.any(|word| ["-c", "-qc"].contains(&word)),
                        "stash" => !words.any(|word| ["list", "show"].contains(&word)),
                        "apply" => document.is_empty(),
                        name => GIT_WRITERS.contains(&name),
                    }
                })
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_take_lines_from_git_count() {
        for script in [
            "git stash pop && pytest",
            "cd a git -C b revert HEAD",
            "git apply their.patch",
        ] {
            assert!(brings_lines_from_git(script), "{script}");
        }
        for script in [
            "sed -i s/a/b/ f && git commit -am merge",
            "git checkout -q -b new && echo a > f",
            "printf 'Run git pull' > f; git stash list",
            "cat > README <<EOF git checkout main EOF",
            "git apply <<EOF +a EOF",
        ] {
            assert!(!brings_lines_from_git(script), "{script}");
        }
    }
}
