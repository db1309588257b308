//! The command line, apart from each command's own arguments.

use std::path::PathBuf;
use std::process::ExitCode;

use belay_records::Slug;
use belay_runs::{ErrorCode, text};
use clap::Parser;
use clap::error::ErrorKind;

use crate::commands::Command;
use crate::failure::{Failure, USAGE_EXIT};

/// Record what a coding agent does to a repository, so the work can be resumed, rewound and closed
#[derive(Debug, Parser)]
#[command(name = "belay", version, max_term_width = 100)]
#[command(after_help = "Examples:
  belay demo            See the whole loop in a temporary repository
  belay init            Have your agents recorded in this repository
  belay run -- aider    Record any other program
  belay check           Run the tests, and keep the proof
  belay next            See who acts next on every open run
  belay rewind 4        Put the files back as they were at step 4

A STEP is a step number, a checkpoint id or its prefix, `last`, `last-green` or `before-rewind`.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Use this run instead of the current one
    #[arg(long, global = true, value_name = "SLUG")]
    pub run: Option<Slug>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Do not ask for confirmation
    #[arg(long, short, global = true)]
    pub yes: bool,
}

impl Cli {
    /// Prints help or a usage error itself, and then returns the status to exit with.
    pub fn from_environment() -> Result<Self, ExitCode> {
        Self::try_parse().map_err(|error| {
            if !error.use_stderr() {
                let _ = error.print();
                return ExitCode::SUCCESS;
            }
            let mut own_arguments = std::env::args_os().take_while(|argument| argument != "--");
            if own_arguments.any(|argument| argument == "--json") {
                return usage_failure(&error).report(true);
            }
            // Clap repeats what was typed, so it may print only what is harmless.
            match std::env::args_os().any(|a| a.to_string_lossy().contains(text::is_unsafe)) {
                true => usage_failure(&error).report(false),
                false => {
                    let _ = error.print();
                    ExitCode::from(USAGE_EXIT)
                }
            }
        })
    }
}

fn usage_failure(error: &clap::Error) -> Failure {
    let rendered = error.render().to_string();
    let message = match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "no command was given",
        _ => rendered.split("\n\n").next().unwrap_or_default(),
    };
    let message = text::one_line(message.trim_start_matches("error: "), 1000);
    Failure::new(ErrorCode::Usage, message, "See `belay help COMMAND`.")
}
