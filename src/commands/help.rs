//! `belay help`: prints the list of commands, or the help of one.

use std::io::Write;
use std::process::ExitCode;

use super::App;
use crate::advice::ErrorCode;
use crate::cli::{Cli, Listing};
use crate::failure::{Failure, Outcome};

/// Print the details of a command, or with --all list every command
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay help undo
  belay help --all")]
pub struct Args {
    /// The command
    command: Option<String>,
    /// List every command
    #[arg(long, short, conflicts_with = "command")]
    all: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let mut belay = Cli::with_listing(if self.all {
            Listing::All
        } else {
            Listing::Main
        });
        belay.build();
        let help = match &self.command {
            None => belay.render_help(),
            Some(name) => match belay.find_subcommand_mut(name) {
                Some(command) => command.render_long_help(),
                None => {
                    return Err(Failure::new(
                        ErrorCode::Usage,
                        format!("there is no command called {name}"),
                        "`belay help --all` lists them.",
                    ));
                }
            },
        };
        if app.paint.has_colour() {
            write!(app.out, "{}", help.ansi())?;
        } else {
            write!(app.out, "{help}")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
