//! The `belay` binary. It parses the command line, calls the libraries and prints their results.

mod advice;
mod cli;
mod commands;
mod doctor;

mod failure;

#[cfg(test)]
mod manual;
mod mcp;
mod setup;
mod ui;
mod web;

use std::io::ErrorKind;
use std::process::ExitCode;

use belay_hooks::Hook;

use crate::cli::Cli;
use crate::commands::App;
use crate::failure::{ErrorFormat, Failure};

fn main() -> ExitCode {
    belay_platform::grow_heap_in_large_steps();
    if let Some(hook) = Hook::from_installed_command() {
        commands::hook::run(hook);
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::from_environment() {
        Ok(cli) => cli,
        Err(exit) => return exit,
    };
    setup::kept_copy::upgrade();
    let format = if cli.global.json {
        ErrorFormat::Json
    } else {
        ErrorFormat::Text
    };
    let mut app = App::new(cli.global);
    let outcome = cli.command.run(&mut app);
    // A failed write ends a command at once, so a failure with closed output is that broken pipe.
    let was_cut_short = app.out.is_closed();
    let flushed = app.out.finish();
    match (outcome, flushed) {
        (Err(_), _) if was_cut_short => ExitCode::SUCCESS,
        (Err(failure), _) => failure.report(format),
        (Ok(_), Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
            Failure::from(error).report(format)
        }
        (Ok(exit), _) => exit,
    }
}
