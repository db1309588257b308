//! `belay push`: sends a run to a remote, and lists it in the team's feed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use belay_control::{Controller, is_shared_task};
use belay_history::Error;
use belay_history::repo::Repo;
use belay_platform::Durability;
use belay_records::internal::text::{count, list};
use belay_sync::push::{self, PushContent, PushOutcome, Pushed};
use belay_sync::remote::Remote;
use belay_sync::settings::{self, TeamSettings};
use belay_worktree::{Selection, Skipped};
use indicatif::HumanBytes;
use serde::Serialize;

use super::App;
use crate::advice::Advice;
use crate::failure::{Failure, Outcome};
use crate::ui::feed::quoted;
use crate::ui::{Paint, Table, Tone};

/// Send the run's journal, receipts and reviews to a remote
///
/// The journal has the prompts, notes and commands, and receipts go with their output; all of it is
/// redacted. It takes a step first, and sends only what the remote lacks. Commits go by `git push`, except those of a task that
/// `drive --team` shares: its workers need them and its uncommitted files, so both always go. With a
/// team in your configuration, the run also joins the team's feed and search.
///
/// A git remote may be public: the first push to it asks, and prompts and replies stay here.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay push
  belay push --snapshots          Hand the work over, with what is uncommitted
  belay push --remote origin      Through your git remote, in references of Belay's own
  belay --run add-retry push --remote s3://runs/belay")]
pub struct Args {
    /// Also send uncommitted files and attachments, unless a scan finds a secret in one
    #[arg(long)]
    snapshots: bool,
    /// Send this file or folder whatever the scan finds in it
    #[arg(long, value_name = "PATH", requires = "snapshots")]
    allow: Vec<PathBuf>,
    /// To a git remote, also send the prompts and the agents' replies
    #[arg(long)]
    prompts: bool,
    /// A git remote such as origin, a name under [remotes], a folder or an s3:// URL
    #[arg(long, value_name = "NAME|URL")]
    remote: Option<String>,
}

#[derive(Serialize)]
struct Sent {
    #[serde(flatten)]
    pushed: Pushed,
    /// The team database in which the run was indexed, if any.
    team: Option<String>,
    #[serde(skip)]
    content: String,
    /// What a pull needs to name the same remote.
    #[serde(skip)]
    flags: String,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open()?;
        let mut remote = settings::remote(&repo, self.remote.as_deref())?;
        remote.sends_prompts |= self.prompts;
        // The team's feed is about the team's own remote.
        let team = TeamSettings::load()?
            .filter(|_| remote.git_remote.is_none())
            .map(|team| team.database())
            .transpose()?;
        let allowed = match repo.select(&self.allow)? {
            Selection::Only(paths) => paths,
            Selection::Everything if self.allow.is_empty() => Vec::new(),
            Selection::Everything => {
                return Err(Error::usage(
                    "--allow names the whole worktree",
                    "Name each file that holds no secret.",
                )
                .into());
            }
        };
        let is_task = is_shared_task(
            &repo,
            &push::run_to_push(&repo, PushContent::Nothing)?,
            &remote,
        )?;
        let sending = match self.snapshots {
            _ if is_task && allowed.is_empty() => PushContent::Task,
            true => PushContent::Snapshots { allowed: &allowed },
            false => PushContent::Nothing,
        };
        let run = push::run_to_push(&repo, sending)?;
        let sent_text = describe_content(&remote, self.snapshots || is_task);
        if remote.git_remote.is_some() {
            ask_once(app, &repo, &remote, &sent_text)?;
        }
        let pushed = match push::push(&repo, &remote, &run, sending) {
            Err(error @ belay_sync::Error::PushedElsewhere(_)) if is_task => {
                let message =
                    format!("{error}, so no answer or edit made here has reached its workers");
                let hint = "`belay drive --team` brings the task up to date, and sets this copy aside. Then answer again.";
                return Err(Failure::new(error.code(), message, hint));
            }
            pushed => pushed?,
        };
        // Update the team's feed only if this clone sent something new or has the run's files.
        // Otherwise another machine knows the run's state better.
        let has_latest_state = pushed.outcome == PushOutcome::Pushed
            || pushed.outcome == PushOutcome::UpToDate && !run.is_away();
        let team = if has_latest_state { team } else { None };
        if let Some(team) = &team {
            let listed = Controller::new(repo, Advice::in_full).and_then(|controller| {
                belay_control::add_to_team_feed(&controller, team, &remote, &pushed)
            });
            listed.map_err(Failure::from).map_err(|failure| {
                let message = format!(
                    "{} is pushed, but not in the team's feed: {}",
                    pushed.run, failure.message
                );
                Failure::new(
                    failure.code,
                    message,
                    format!("{} Then push again.", failure.hint),
                )
            })?;
        }
        let sent = Sent {
            pushed,
            team: team.map(|team| team.label().to_owned()),
            content: sent_text,
            flags: remote
                .git_remote
                .map(|name| format!(" --remote {}", quoted(&name)))
                .unwrap_or_default(),
        };
        app.print(&sent, |out, paint| {
            write(out, paint, &sent, self.snapshots || is_task)
        })
    }
}

fn describe_content(remote: &Remote, with_files: bool) -> String {
    let prompts = if remote.sends_prompts {
        "prompts, replies, "
    } else {
        ""
    };
    let files = if with_files {
        "; uncommitted files and attachments as they are"
    } else {
        ""
    };
    format!("{prompts}notes, commands, check output and reviews, redacted{files}")
}

/// Says what goes to a git remote and asks, unless this clone has pushed there before.
fn ask_once(app: &App, repo: &Repo, remote: &Remote, content: &str) -> Outcome<()> {
    let consent = settings::consent_to(repo, remote)?;
    if consent.exists() {
        return Ok(());
    }
    app.confirm("Push there, now and later?", |out, paint| {
        writeln!(
            out,
            "Anyone who can read {} can read what is pushed:",
            paint.plain(remote.label())
        )?;
        writeln!(out, "  {content}")?;
        writeln!(
            out,
            "  the run's goal, the names of its files, and this machine's name and paths"
        )?;
        let home = if remote.sends_prompts {
            ""
        } else {
            "Prompts and replies stay here, unless you give `--prompts`. "
        };
        writeln!(
            out,
            "{}",
            paint.prose(format!(
                "{home}It goes to `refs/belay/runs`, and no branch changes."
            ))
        )
    })?;
    Ok(consent.write(&true, Durability::Unsynced)?)
}

fn write(
    out: &mut dyn Write,
    paint: Paint,
    Sent {
        pushed,
        team,
        content,
        flags,
    }: &Sent,
    with_snapshots: bool,
) -> io::Result<()> {
    let run = paint.tone(Tone::Strong, &pushed.run);
    let name = &pushed.name;
    let step = pushed.step;
    let remote = paint.plain(&pushed.remote);
    match pushed.outcome {
        PushOutcome::Pushed => {
            let steps = count(pushed.new_steps as usize, "new step");
            writeln!(
                out,
                "Pushed {run} up to step {step} to {remote}: {steps}, {}.",
                HumanBytes(pushed.bytes)
            )?
        }
        PushOutcome::UpToDate => writeln!(out, "{remote} has {run} up to step {step} already.")?,
        PushOutcome::Behind => {
            let advice = paint.prose(format!("`belay pull {name}{flags}` brings the rest."));
            return writeln!(out, "{remote} has all of {run}, and more. {advice}");
        }
    }
    let mut table = Table::default();
    let mut row = |label: &str, cell| table.row([paint.tone(Tone::Faint, label), cell]);
    if pushed.outcome == PushOutcome::Pushed {
        row("sent", paint.plain(content));
    }
    if *name != pushed.run {
        row(
            "name",
            paint.tone(
                Tone::Warn,
                format!("it is called {name} there, since its own name is taken or private"),
            ),
        );
    }
    match (pushed.has_files, with_snapshots) {
        (true, _) => {}
        (false, false) => row(
            "files",
            paint.prose("what is uncommitted stays here; `--snapshots` sends it"),
        ),
        (false, true) => row(
            "files",
            paint.tone(
                Tone::Warn,
                "some stay home, or were pulled without their content",
            ),
        ),
    }
    let mut withheld = BTreeMap::<_, Vec<_>>::new();
    for secret in &pushed.withheld {
        withheld.entry(secret.why).or_default().push(secret);
    }
    for (why, places) in withheld {
        let message = format!("{}: {}", list(&places), why.explanation());
        row("withheld", paint.tone(Tone::Warn, message));
    }
    if !pushed.without_output.is_empty() {
        row(
            "missing",
            paint.tone(
                Tone::Warn,
                format!(
                    "the store has lost the output of {}",
                    list(&pushed.without_output)
                ),
            ),
        );
    }
    if with_snapshots && !pushed.skipped.is_empty() {
        let named = |skip: &Skipped| format!("{} ({})", skip.path, skip.reason.explanation());
        let skipped = list(&Vec::from_iter(pushed.skipped.iter().map(named)));
        row(
            "skipped",
            paint.tone(Tone::Warn, format!("in no step, so not sent: {skipped}")),
        );
    }
    if let Some(team) = team {
        row("team", paint.plain(team));
    }
    row(
        "elsewhere",
        paint.tone(Tone::Accent, format!("belay pull {name}{flags}")),
    );
    table.write(out, 2)
}
