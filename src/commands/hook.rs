//! The arguments of `belay hook`. The work is in [`crate::hooks`].

use std::process::ExitCode;

use belay_records::internal::Agent;

use super::{App, one_of};
use crate::failure::Outcome;
use crate::hooks::Hook;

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
        Hook {
            agent: self.agent,
            is_shared: self.shared,
            dir,
            run: location.run,
        }
        .run();
        Ok(ExitCode::SUCCESS)
    }
}
