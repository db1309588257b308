//! `belay completions`: prints a shell completion script.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::App;
use crate::cli::Cli;
use crate::failure::Outcome;

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay completions bash > ~/.local/share/bash-completion/completions/belay
  belay completions fish > ~/.config/fish/completions/belay.fish")]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "belay", &mut script);
        let document =
            json!({ "shell": self.shell.to_string(), "script": String::from_utf8_lossy(&script) });
        app.print(&document, |out, _| out.write_all(&script))
    }
}
