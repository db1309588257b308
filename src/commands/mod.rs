//! Dispatches to the commands, one in each file, and holds [`App`], the context that they share.

mod answer;
mod approve;
mod attach;
mod bisect;
mod capture;
pub mod check;
pub mod checkpoint;
mod close;
mod completions;
mod consent;
mod demo;
pub mod diff;
mod doctor;
mod drive;
mod drive_progress;
mod eval;
mod export;
mod export_notes;
mod foreign;
mod fork;
pub mod gc;
mod help;
pub mod hook;
mod import;
mod import_conversations;
mod init;
mod key;
mod land;
mod list;
pub mod log;
mod mcp;
pub mod next;
pub mod note;
mod notify;
mod pull;
mod push;
mod receipt;
mod recover;
mod repair;
mod replay;
mod report;
mod restore;
pub mod resume;
pub mod review;
mod run;
mod schema;
mod search;
mod show;
mod start;
pub mod status;
mod status_line;
mod test_history;
mod ui;
mod uninstall;
mod validate;
pub mod verify;
mod watch;
pub mod why;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use belay_documents::diagnostic::Diagnostic;
use belay_documents::source::Source;
use belay_history::open;
use belay_history::repo::{Location, Repo};
use belay_records::internal::Agent;
use belay_store::Store;
use belay_worktree::Progress;
use belay_worktree::Worktree;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use crate::advice::ErrorCode;
use crate::cli::Global;
use crate::failure::{Failure, Outcome};
use crate::ui::{Bar, LiveOutput, Output, Paint, confirm, write_json};

/// The commands that `--help` lists, under their headings.
pub const MAIN_COMMANDS: [(&str, &[&str]); 2] = [
    (
        "Every day",
        &[
            "status", "log", "diff", "show", "undo", "rewind", "check", "search", "why",
        ],
    ),
    (
        "Now and then",
        &[
            "init", "list", "bisect", "ui", "review", "drive", "land", "recover", "doctor",
        ],
    ),
];

/// The headings of `belay help --all`, each with the first of the commands below that it covers.
pub const GROUPS: [(&str, &str); 7] = [
    ("Every day", "status"),
    ("Record", "init"),
    ("Look back", "list"),
    ("Prove and close", "bisect"),
    ("Hand over", "next"),
    ("Anyone's records", "validate"),
    ("Upkeep", "demo"),
];

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Status(status::Args),
    Log(log::Args),
    Diff(diff::Args),
    Show(show::Args),
    Undo(restore::Undo),
    Rewind(restore::Rewind),
    Check(check::Args),
    Search(search::Args),
    Why(why::Args),

    Init(init::Args),
    Run(run::Args),
    Start(start::Args),
    Checkpoint(checkpoint::Args),
    Note(note::Args),
    Attach(attach::Args),
    Fork(fork::Args),
    Recover(recover::Args),

    List(list::Args),
    Resume(resume::Args),
    Ui(ui::Args),
    Report(report::Args),

    Bisect(bisect::Args),
    Review(Box<review::Args>),
    Approve(approve::Args),
    Close(close::Args),
    Verify(verify::Args),
    Key(key::Args),

    Next(next::Args),
    Drive(drive::Args),
    Answer(answer::Args),
    Land(land::Args),
    Replay(replay::Args),
    Eval(eval::Args),
    Push(push::Args),
    Pull(pull::Args),

    Validate(validate::Args),
    Repair(repair::Args),
    Import(import::Args),
    Export(export::Args),
    Schema(schema::Args),

    Demo(demo::Args),
    Doctor(doctor::Args),
    Gc(gc::Args),
    Uninstall(uninstall::Args),
    Completions(completions::Args),
    Hook(hook::Args),
    Mcp(mcp::Args),
    Watch(watch::Args),
    Help(help::Args),
}

impl Command {
    pub fn run(self, app: &mut App) -> Outcome {
        // A hook finds its worktree in its payload, and the demo touches nothing outside its own.
        let finished = match self {
            Self::Status(status::Args { line: true })
            | Self::Help(_)
            | Self::Watch(_)
            | Self::Hook(_)
            | Self::Demo(_)
            | Self::Completions(_)
            | Self::Recover(_) => None,
            _ => restore::finish_killed(app),
        };
        match self {
            Self::Gc(args) => args.run(app),
            Self::Watch(args) => args.run(),
            Self::Init(args) => args.run(app),
            Self::Doctor(args) => args.run(app),
            Self::Uninstall(args) => args.run(app),
            Self::Hook(args) => args.run(app),
            Self::Mcp(args) => args.run(app),
            Self::Help(args) => args.run(app),
            Self::Run(args) => args.run(app),
            Self::Status(args) => args.run(app),
            Self::Log(args) => args.run(app),
            Self::Resume(args) => args.run(app),
            Self::Rewind(args) => args.run(app, finished),
            Self::Undo(args) => args.run(app, finished),
            Self::Review(args) => args.run(app),
            Self::Approve(args) => args.run(app),
            Self::Close(args) => args.run(app),
            Self::Next(args) => args.run(app),
            Self::Drive(args) => args.run(app),
            Self::Answer(args) => args.run(app),
            Self::Land(args) => args.run(app),
            Self::Replay(args) => args.run(app),
            Self::Eval(args) => args.run(app),
            Self::Start(args) => args.run(app),
            Self::Checkpoint(args) => args.run(app),
            Self::Note(args) => args.run(app),
            Self::Attach(args) => args.run(app),
            Self::List(args) => args.run(app),
            Self::Show(args) => args.run(app),
            Self::Diff(args) => args.run(app),
            Self::Fork(args) => args.run(app),
            Self::Recover(args) => args.run(app),
            Self::Push(args) => args.run(app),
            Self::Pull(args) => args.run(app),
            Self::Ui(args) => args.run(app),
            Self::Search(args) => args.run(app),
            Self::Why(args) => args.run(app),
            Self::Report(args) => args.run(app),
            Self::Check(args) => args.run(app),
            Self::Verify(args) => args.run(app),
            Self::Bisect(args) => args.run(app),
            Self::Validate(args) => args.run(app),
            Self::Repair(args) => args.run(app),
            Self::Import(args) => args.run(app),
            Self::Export(args) => args.run(app),
            Self::Schema(args) => args.run(app),
            Self::Key(args) => args.run(app),
            Self::Demo(args) => args.run(app),
            Self::Completions(args) => args.run(app),
        }
    }
}

/// Whether the output of running checks is passed on to the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum CheckOutput {
    Shown,
    Hidden,
}

/// The context of every command: the global options and the output.
pub struct App {
    location: Location,
    json: bool,
    yes: bool,
    paint: Paint,
    pub out: Output,
    capture: Option<capture::Capture>,
}

impl App {
    pub fn new(global: Global) -> Self {
        Self {
            location: Location {
                dir: global.dir.unwrap_or_else(|| ".".into()),
                run: global.run,
            },
            json: global.json,
            yes: global.yes,
            paint: Paint::for_stdout(),
            out: Output::new(),
            capture: None,
        }
    }

    fn progress(&self) -> Rc<dyn Progress> {
        match self.capture {
            Some(_) => Rc::new(()),
            None => Rc::new(Bar::default()),
        }
    }

    /// The folder in which a suggested command would be typed.
    fn here(&self) -> PathBuf {
        let dir = if self.capture.is_some() {
            &self.location.dir
        } else {
            std::path::Path::new(".")
        };
        dir.canonicalize().unwrap_or_default()
    }

    /// The listener that shows the checks' commands as they run.
    fn live(&self, output: CheckOutput) -> io::Result<LiveOutput> {
        match &self.capture {
            Some(capture) => Ok(capture.live()),
            None if output == CheckOutput::Shown => LiveOutput::showing_output(self.json),
            None => LiveOutput::quiet(),
        }
    }

    /// Fails if `--run` was given. Clap's own `conflicts_with` misses a `--run` before the command.
    fn refuse_run_with(&self, what: &str) -> Outcome<()> {
        let cause = format!("--run cannot be used with {what}");
        match self.location.run {
            Some(_) => Err(Failure::new(ErrorCode::Usage, cause, "Leave --run out.")),
            None => Ok(()),
        }
    }

    /// Opens the repository for a command that needs an earlier step.
    fn open(&self) -> belay_history::Result<Repo> {
        open::existing(&self.location, self.progress())
    }

    /// Opens the repository without creating a store, for a command that also works where nothing
    /// was ever recorded.
    fn open_without_creating(&self) -> belay_history::Result<Repo> {
        open::without_creating(&self.location, self.progress())
    }

    /// Opens the repository and creates the store if need be, for a command that may take the first
    /// step. It asks first if that step would copy the home folder.
    fn create(&self) -> Outcome<Repo> {
        let worktree =
            Worktree::discover(&self.location.dir).map_err(belay_history::Error::from)?;
        if holds_home(worktree.root()) && !worktree.store_dir().is_ok_and(Store::exists) {
            self.confirm("Record all of it?", |out, paint| {
                writeln!(
                    out,
                    "{} holds your whole home folder, whose files Belay would copy.",
                    paint.plain(worktree.root().display())
                )
            })?;
        }
        Ok(open::with_worktree(
            &self.location,
            worktree,
            self.progress(),
        )?)
    }

    /// The document sources that `paths` name. With no paths it is standard input, unless that is a
    /// terminal.
    fn sources(&self, paths: &[PathBuf]) -> Outcome<Vec<Result<Source, Diagnostic>>> {
        if paths.is_empty() && io::stdin().is_terminal() {
            return Err(Failure::new(
                ErrorCode::Usage,
                "no file was given",
                "Name files or folders, or pipe documents in.",
            ));
        }
        let stdin = paths.is_empty().then(|| PathBuf::from("-"));
        Ok(paths
            .iter()
            .chain(&stdin)
            .flat_map(|path| Source::named(&self.location.dir, path))
            .collect())
    }

    /// Prints `document` as JSON, or has `for_people` print it.
    fn print(
        &mut self,
        document: &impl Serialize,
        for_people: impl FnOnce(&mut Output, Paint) -> io::Result<()>,
    ) -> Outcome {
        if self.json {
            write_json(&mut self.out, document)?
        } else {
            for_people(&mut self.out, self.paint)?
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Like [`Self::print`], but the exit status is 0 if `is_success` and otherwise 1. A closed
    /// pipe does not change that status.
    fn print_with_status(
        &mut self,
        is_success: bool,
        document: &impl Serialize,
        for_people: impl FnOnce(&mut Output, Paint) -> io::Result<()>,
    ) -> Outcome {
        match self.print(document, for_people) {
            Err(failure) if !self.out.is_closed() => Err(failure),
            _ => Ok(if is_success {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            }),
        }
    }

    /// Shows `preview` and asks `question`, unless `--yes` was given.
    fn confirm(
        &self,
        question: &str,
        preview: impl FnOnce(&mut dyn Write, Paint) -> io::Result<()>,
    ) -> Outcome<()> {
        if self.yes {
            Ok(())
        } else {
            confirm(question, preview)
        }
    }
}

/// Whether `root` is the home folder, or lies above it.
fn holds_home(root: &std::path::Path) -> bool {
    let home = belay_platform::home_dir().and_then(|home| home.canonicalize().ok());
    home.is_some_and(|home| home.starts_with(root))
}

/// Parses one of `names`, and lets help and completions list them.
fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = belay_records::InvalidValue> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// Parses the name of an agent whose settings Belay can edit.
fn installable_agent() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(belay_agents::installable().map(Agent::as_str))
        .try_map(|name| name.parse::<Agent>())
}
