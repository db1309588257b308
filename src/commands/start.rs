//! `belay start`: opens, reopens or switches to a run.

use std::io::{self, Write};
use std::num::NonZeroU32;

use belay_control::Link;
use belay_history::checkpoint::{self, Start, Started};
use belay_history::overview;
use belay_history::repo::Repo;
use belay_records::{Epic, Slug, Ticket};
use serde_json::json;

use super::App;
use crate::advice::Advice;
use crate::failure::Outcome;
use crate::ui::changes::write_skipped;
use crate::ui::{Paint, Tone};

/// Open, reopen or switch to a run, and take a step
///
/// This is optional: recording opens a run named after the branch.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay start add-retry --goal \"Retry failed requests\" --ticket acme/app#12")]
pub struct Args {
    /// The run's name: lower-case letters, digits and hyphens
    slug: Slug,
    /// What the work is for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: Option<String>,
    /// The issue it belongs to. If the forge is known, its title and text are the goal
    #[arg(long, value_name = "OWNER/REPO#N")]
    ticket: Option<Ticket>,
    /// The number of the epic it belongs to
    #[arg(long, value_name = "N")]
    epic: Option<NonZeroU32>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        if app.location.run.as_ref() != Some(&self.slug) {
            app.refuse_run_with("`belay start` of another run")?;
        }
        let repo = app.create()?;
        let has_goal = overview::overview_of(&repo, &self.slug)
            .and_then(|open| overview::title(&repo, &open.run))
            .is_ok_and(|title| title.is_some());
        let of_ticket = self
            .ticket
            .as_ref()
            .filter(|_| self.goal.is_none() && !has_goal)
            .map(|ticket| goal_of(&repo, ticket));
        let goal = match of_ticket {
            // A ticket that cannot be read is only a warning: the run opens without a goal.
            Some(Err(error)) => {
                let warning = format!("The ticket gave no goal: {error}. {}", error.hint());
                let _ = writeln!(
                    io::stderr(),
                    "{}",
                    Paint::for_stderr().tone(Tone::Warn, warning)
                );
                None
            }
            Some(Ok(goal)) => goal,
            None => self.goal,
        };
        let (started, recorded) = checkpoint::start(
            &repo,
            Start {
                slug: self.slug,
                goal,
                ticket: self.ticket,
                epic: self.epic.map(|number| Epic { number }),
            },
        )?;
        let run = recorded.slug();
        let step = &recorded.step;
        let document = json!({
            "run": run, "outcome": started, "step": step.number, "checkpoint": step.checkpoint,
        });
        app.print(&document, |out, paint| {
            let verb = match started {
                Started::Opened => "Opened",
                Started::Reopened => "Reopened",
                Started::Switched => "Switched to",
            };
            writeln!(
                out,
                "{verb} {} at step {}.",
                paint.tone(Tone::Strong, run),
                step.number
            )?;
            write_skipped(out, paint, &recorded.skipped)
        })
    }
}

/// Reads the ticket's title and text from the forge. Returns `None` if no forge is known.
fn goal_of(repo: &Repo, ticket: &Ticket) -> belay_control::Result<Option<String>> {
    Link::find(repo)?
        .map(|link| link.goal_of(ticket))
        .transpose()
}
