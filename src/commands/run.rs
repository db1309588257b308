//! `belay run`: starts a program and records its edits.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::rc::Rc;

use belay_history::command::RECORDING_VARIABLE;
use belay_history::open;
use belay_history::repo::Location;
use belay_history::step::Exit;
use belay_platform::signals::Relay;
use belay_records::Slug;
use belay_records::internal::text::count;
use belay_runs::recorder::{Recorder, Recording};

use super::App;
use super::gc;
use crate::advice::{Advice, ErrorCode};
use crate::failure::{Failure, Outcome};
use crate::ui::changes::write_skipped;
use crate::ui::{self, Paint, Tone};

/// Record any program, with a step after each burst of edits
///
/// The program keeps its terminal and its signals, and its exit status becomes Belay's. With
/// --json, its standard output goes to standard error.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay run -- aider
  belay run --name add-retry -- codex exec \"add retries to the client\"")]
pub struct Args {
    /// Open or switch to this run first
    #[arg(long, value_name = "SLUG")]
    name: Option<Slug>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let Some((program, arguments)) = self.command.split_first() else {
            return Err(Failure::new(
                ErrorCode::Usage,
                "no program was given",
                "Name one: belay run -- CMD",
            ));
        };
        if self.name.is_some() {
            app.refuse_run_with("--name")?;
        }
        let warn = |error: &belay_runs::Error| {
            print_status(
                Tone::Bad,
                &format!("a step failed: {error}. {}", error.hint()),
            )
        };
        let repo = app.create()?;
        let dir = std::path::absolute(&app.location.dir)?;
        // Git cannot be read from a deleted folder, and the program may delete this one.
        std::env::set_current_dir(repo.root())?;
        let (recorder, first) = Recorder::begin(&repo, self.name, &self.command, warn)?;
        let location = Location {
            dir: repo.root().to_owned(),
            run: None,
        };
        drop(repo);
        if !app.json {
            print_status(
                Tone::Faint,
                &format!("recording {} from step {}", first.slug(), first.step.number),
            );
        }
        let mut command = Command::new(program);
        command.args(arguments).current_dir(dir);
        command.env(RECORDING_VARIABLE, "1");
        if app.json {
            command.stdout(io::stderr());
        }
        // Kept until the last step is stored, so a second Ctrl-C cannot lose it.
        let mut relay = Relay::new()?;
        let ended = relay.run(&mut command).map(Exit::from);
        let exit = *ended.as_ref().unwrap_or(&Exit::Code(match &ended {
            Err(error) if error.kind() == io::ErrorKind::NotFound => 127,
            _ => 126,
        }));
        let finished = recorder.finish(exit, app.progress());
        let recording =
            finished.map_err(|error| Failure::from(error).with_exit(exit.status().max(1)))?;
        open::existing(&location, Rc::new(()))
            .iter()
            .for_each(gc::start_if_due);
        if let Err(error) = ended {
            let message = format!("cannot start {}: {error}", program.display());
            let hint = "Check its name, that it is on PATH, and that it is executable.";
            return Err(
                Failure::new(ErrorCode::CommandFailed, message, hint).with_exit(exit.status())
            );
        }
        if !app.json {
            summarise(&recording);
        } else if let Err(error) = ui::write_json(&mut app.out, &recording)
            && !app.out.is_closed()
        {
            return Err(error.into());
        }
        Ok(ExitCode::from(exit.status()))
    }
}

fn summarise(recording: &Recording) {
    let Recording {
        run,
        first_step,
        last_step,
        ..
    } = recording;
    let changed = count(recording.changed.len(), "file");
    print_status(
        Tone::Faint,
        &format!("recorded {run}, steps {first_step} to {last_step}: {changed} changed"),
    );
    if recording.failed_steps > 0 {
        let failed = count(recording.failed_steps, "step");
        print_status(
            Tone::Warn,
            &format!("{failed} failed on the way; later steps hold those changes"),
        );
    }
    let _ = write_skipped(&mut io::stderr(), Paint::for_stderr(), &recording.skipped);
}

/// Prints a line on standard error, since standard output is the program's. Write errors are
/// ignored: a closed terminal must not cost the last step.
fn print_status(tone: Tone, message: &str) {
    let line = Paint::for_stderr().tone(tone, format!("belay: {message}"));
    let _ = writeln!(io::stderr(), "{line}");
}
