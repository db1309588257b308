//! `belay pull`: fetches runs from a remote.

use std::io::{self, Write};

use belay_history::lifecycle::State;
use belay_records::Slug;
use belay_records::internal::text::{count, list};
use belay_sync::pull::{self, PullOutcome, Pulled};
use belay_sync::settings;
use serde::Serialize;

use super::App;
use crate::failure::{Failure, Outcome};
use crate::ui::{Cell, Paint, Table, Tone};

/// Bring one run, or every run, from a remote
///
/// It changes no file and no branch. `belay fork last DIR` then goes on with the run that you named.
/// A run that went another way here stays as it is, and the other copy gets a name of its own.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay pull add-retry && belay fork last ../add-retry
  belay pull --remote /mnt/shared/runs")]
pub struct Args {
    /// Its name on the remote
    #[arg(conflicts_with = "run")]
    slug: Option<Slug>,
    /// A git remote such as origin, a name under [remotes], a folder or an s3:// URL
    #[arg(long, value_name = "NAME|URL")]
    remote: Option<String>,
}

#[derive(Serialize)]
struct Received {
    remote: String,
    repository: String,
    runs: Vec<Pulled>,
    /// The runs that could not be pulled. They do not stop the others.
    failed: Vec<Refused>,
}

#[derive(Serialize)]
struct Refused {
    name: Slug,
    error: Failure,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        // A wrong name leaves no store behind.
        settings::remote(&app.open_without_creating()?, self.remote.as_deref())?;
        let repo = app.create()?;
        let remote = settings::remote(&repo, self.remote.as_deref())?;
        let named = self.slug.or(app.location.run.clone());
        let mut runs = Vec::from_iter(
            named
                .as_ref()
                .map(|name| pull::pull(&repo, &remote, name))
                .transpose()?,
        );
        let mut failed = Vec::new();
        for name in if named.is_none() {
            remote.names()?
        } else {
            Vec::new()
        } {
            match pull::pull_among_all(&repo, &remote, &name) {
                Ok(pulled) => runs.extend(pulled),
                Err(error) if error.affects_only_one_run() => failed.push(Refused {
                    name,
                    error: error.into(),
                }),
                Err(error) => return Err(error.into()),
            }
        }
        let received = Received {
            remote: remote.label().to_owned(),
            repository: remote.repository,
            runs,
            failed,
        };
        app.print_with_status(received.failed.is_empty(), &received, |out, paint| {
            write(out, paint, &received, named.is_some())
        })
    }
}

fn write(out: &mut dyn Write, paint: Paint, received: &Received, is_named: bool) -> io::Result<()> {
    let Received {
        remote,
        repository,
        runs,
        failed,
    } = received;
    let mut table = Table::default();
    let is_old = |pulled: &Pulled| !is_named && pulled.outcome == PullOutcome::UpToDate;
    for pulled in runs.iter().filter(|pulled| !is_old(pulled)) {
        table.row([
            paint.tone(Tone::Strong, &pulled.run),
            Cell::join(lines(paint, pulled), "\n"),
        ]);
    }
    for Refused { name, error } in failed {
        table.row([
            paint.tone(Tone::Strong, name),
            Cell::join(
                [
                    paint.tone(Tone::Bad, &error.message),
                    paint.prose(&error.hint),
                ],
                "\n",
            ),
        ]);
    }
    table.write(out, 0)?;
    match runs.iter().filter(|pulled| is_old(pulled)).count() {
        0 if runs.is_empty() && failed.is_empty() => writeln!(
            out,
            "{}",
            paint.plain(format!("No run of {repository} was pushed to {remote}."))
        ),
        0 => Ok(()),
        old => writeln!(out, "Up to date already: {}.", count(old, "run")),
    }
}

fn lines(paint: Paint, pulled: &Pulled) -> Vec<Cell> {
    let Pulled {
        run,
        name,
        machine,
        state,
        step,
        ..
    } = pulled;
    let what = match pulled.outcome {
        PullOutcome::UpToDate => "up to date".to_owned(),
        PullOutcome::Ahead => "has more here than there".to_owned(),
        _ => format!(
            "{} from {machine}",
            count(pulled.new_steps as usize, "new step")
        ),
    };
    let mut lines = vec![paint.plain(format!("{what} · {state} at step {step}"))];
    if pulled.outcome == PullOutcome::Apart {
        lines.push(paint.tone(
            Tone::Warn,
            format!("{name} here is another line of work, and stays as it is"),
        ));
    }
    if pulled.has_left_worktree {
        lines.push(paint.tone(
            Tone::Warn,
            "it has left its worktree here, whose files are older and stay as they are",
        ));
    }
    if pulled.has_worktree || *state != State::Open {
        return lines;
    }
    if !pulled.missing_commits.is_empty() {
        let branch = pulled
            .branch
            .as_ref()
            .map(|branch| format!(", of the branch {branch}"))
            .unwrap_or_default();
        lines.push(paint.tone(
            Tone::Warn,
            format!(
                "first fetch {} with git{branch}",
                list(&pulled.missing_commits)
            ),
        ));
    }
    if !pulled.missing_files.is_empty() {
        let message = format!(
            "uncommitted and not pushed: {}; `belay push --snapshots` on {machine} sends them",
            list(&pulled.missing_files)
        );
        lines.push(paint.tone(Tone::Warn, message));
    }
    lines.push(paint.tone(
        Tone::Accent,
        format!("belay --run {run} fork last ../{run}"),
    ));
    lines
}
