//! The arguments of `belay hook`. The work is in [`belay_hooks`].

use std::io::{self, Write};
use std::process::ExitCode;

use belay_hooks::{Hook, Services};
use belay_records::internal::Agent;

use super::{App, gc, one_of};
use crate::advice::Advice;
use crate::failure::Outcome;

/// Record one event of an agent; `belay init` has agents call this
///
/// It reads the agent's payload on standard input, prints the JSON that the agent expects, and
/// exits with 0 whatever happens. A failure shows in `belay status`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay hook codex < payload.json")]
pub struct Args {
    /// Whose payload it is
    #[arg(value_parser = one_of::<Agent>(Agent::NAMES))]
    agent: Agent,
    /// The hook is in the project's files, so a repository with belay.toml counts as enabled
    #[arg(long)]
    shared: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let location = app.location.clone();
        let dir = Some(location.dir).filter(|dir| dir.as_os_str() != ".");
        run(Hook {
            agent: self.agent,
            is_shared: self.shared,
            dir,
            run: location.run,
        });
        Ok(ExitCode::SUCCESS)
    }
}

/// Handles the payload on standard input and prints the answer, even after a failure.
pub fn run(hook: Hook) {
    let answer = hook.answer(Services {
        upkeep: gc::start_if_due,
        describe: Advice::in_full,
    });
    // An agent that has stopped listening needs no answer.
    let _ = writeln!(io::stdout(), "{answer}");
}
