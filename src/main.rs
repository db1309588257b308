//! The `belay` command: parse, call, render.

mod child;
mod cli;
mod commands;
mod failure;
mod ui;

use std::process::ExitCode;

use crate::cli::Cli;
use crate::commands::App;

fn main() -> ExitCode {
    let cli = match Cli::from_environment() {
        Ok(cli) => cli,
        Err(exit) => return exit,
    };
    let json = cli.global.json;
    let mut app = App::new(cli.global);
    let outcome = cli.command.run(&mut app);
    let flushed = app.out.finish();
    match outcome.and_then(|exit| Ok(flushed.map(|()| exit)?)) {
        Ok(exit) => exit,
        Err(failure) => failure.report(json),
    }
}
