//! `belay watch`: the background process that hooks start. The work is in [`belay_runs::watcher`].

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use belay_agents::process::Process;
use belay_runs::watcher::server::{self, WatchOptions};

use super::gc;
use crate::failure::Outcome;

/// Be a worktree's background watcher; hooks start this
///
/// It ends by itself. `[watch] enabled = false` in belay.toml keeps hooks from starting it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay watch . --linger 60")]
pub struct Args {
    /// The worktree's root
    root: PathBuf,
    /// End this many seconds after the last hook
    #[arg(long, default_value_t = 600)]
    linger: u64,
    /// The process of the agent that it is started for, as JSON
    #[arg(long, hide = true, value_parser = |text: &str| serde_json::from_str::<Process>(text))]
    agent: Option<Process>,
}

impl Args {
    pub fn run(self) -> Outcome {
        belay_platform::close_inherited_files();
        let linger = Duration::from_secs(self.linger);
        server::watch(
            &self.root,
            WatchOptions {
                linger,
                agent: self.agent,
                upkeep: &gc::start_if_due,
            },
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
