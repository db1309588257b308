//! The top-level command line: global options, `--help` and usage errors.

use std::path::PathBuf;
use std::process::ExitCode;

use belay_records::Slug;
use belay_records::internal::text;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::advice::ErrorCode;
use crate::commands::MAIN_COMMANDS;
use crate::commands::status;
use crate::commands::{Command, GROUPS};
use crate::failure::{ErrorFormat, Failure, USAGE_EXIT};

/// Record what coding agents do, so the work can be resumed, rewound and proved
#[derive(Debug, Parser)]
#[command(
    name = "belay",
    version,
    max_term_width = 100,
    disable_help_subcommand = true
)]
#[command(
    after_help = "Start with `belay demo`, which touches nothing of yours, and then `belay init`.
`belay help COMMAND` has details, and `belay help --all` lists every command."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Default, clap::Args)]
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

/// Which commands the help lists.
#[derive(Debug, Clone, Copy)]
pub enum Listing {
    Main,
    All,
}

impl Cli {
    /// Builds the clap command, with a help that lists its subcommands under headings.
    pub fn with_listing(listing: Listing) -> clap::Command {
        let command = Self::command();
        let styles = command.get_styles();
        let header = *styles.get_header();
        let literal = *styles.get_literal();
        let heading = |heading: &str| format!("\n{header}{heading}:{header:#}\n");
        let row = |sub: &clap::Command| {
            let about = sub.get_about().cloned().unwrap_or_default();
            format!("  {literal}{:<12}{literal:#} {about}\n", sub.get_name())
        };
        let mut text = String::new();
        match listing {
            Listing::Main => {
                for (title, names) in MAIN_COMMANDS {
                    text += &heading(title);
                    text.extend(
                        names
                            .iter()
                            .filter_map(|name| command.find_subcommand(name))
                            .map(row),
                    );
                }
            }
            Listing::All => {
                for sub in command.get_subcommands() {
                    text.extend(
                        GROUPS
                            .iter()
                            .find(|(_, first)| *first == sub.get_name())
                            .map(|(title, _)| heading(title)),
                    );
                    text += &row(sub);
                }
            }
        }
        command.help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n{text}\n{header}Options:{header:#}\n{{options}}{{after-help}}"
        ))
    }

    /// Parses the process's arguments. For help or a usage error, prints it and returns the exit
    /// status as the error.
    pub fn from_environment() -> Result<Self, ExitCode> {
        // A status line runs all the time, and building the parser would take a third of it.
        if std::env::args_os().skip(1).eq(["status", "--line"]) {
            return Ok(Self {
                command: Command::Status(status::Args { line: true }),
                global: Global::default(),
            });
        }
        // Only help needs the groups, so they are laid out once parsing has failed.
        let parsed = Self::try_parse().map_err(|error| {
            Self::with_listing(Listing::Main)
                .try_get_matches()
                .err()
                .unwrap_or(error)
        });
        parsed.map_err(|error| {
            if !error.use_stderr() {
                let _ = error.print();
                return ExitCode::SUCCESS;
            }
            let mut own_arguments = std::env::args_os().take_while(|argument| argument != "--");
            if own_arguments.any(|argument| argument == "--json") {
                return usage_failure(&error).report(ErrorFormat::Json);
            }
            // Clap echoes the arguments unescaped, so it prints only if none has a control
            // character.
            if std::env::args_os().any(|a| a.to_string_lossy().contains(text::is_unsafe)) {
                usage_failure(&error).report(ErrorFormat::Text)
            } else {
                let _ = error.print();
                ExitCode::from(USAGE_EXIT)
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
