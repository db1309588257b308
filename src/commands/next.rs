//! `belay next`: prints the feed, which says who acts next on each open item.

use std::io::Write;
use std::path::PathBuf;

use belay_control::{Controller, ItemName, TeamFeed};
use belay_records::internal::control::Actor;
use belay_runs::report::file;
use belay_sync::settings::TeamSettings;

use super::App;
use crate::advice::Advice;
use crate::failure::Outcome;
use crate::ui::hooks::Hooks;
use crate::ui::{self, Table, feed};

/// Say who acts next on every open run, pull request and issue
///
/// What needs a person comes first. It changes nothing.
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Examples:
  belay next
  belay next --mine
  belay next --team
  belay next --record pass.json && belay replay pass.json")]
pub struct Args {
    /// Only what is waiting for you
    #[arg(long)]
    mine: bool,
    /// Only runs, without asking the forge
    #[arg(long)]
    local: bool,
    /// Every run that the team has pushed, of every repository and machine
    #[arg(long, conflicts_with_all = ["local", "record"])]
    team: bool,
    /// Print the feed's header instead, as a view-meta/1 document
    #[arg(long, conflicts_with_all = ["team", "mine"])]
    meta: bool,
    /// Also write all that was read and decided, for `belay replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        if self.team {
            let mut team_feed = TeamFeed::read(
                &TeamSettings::require()?.database()?,
                app.location.run.as_ref(),
            )?;
            team_feed
                .rows
                .retain(|team_row| !self.mine || team_row.row.view.next_actor == Actor::Maintainer);
            return app.print(&feed::team::document(&team_feed), |out, paint| {
                feed::team::write(out, paint, &team_feed)
            });
        }
        let controller = Controller::new(app.open_without_creating()?, Advice::in_full)?;
        let controller = if self.local {
            controller
        } else {
            controller.with_forge()?
        };
        let mut survey = belay_control::survey(
            &controller,
            app.location.run.clone().map(ItemName::Run).as_slice(),
        )?;
        if let Some(path) = self.record.map(|path| app.location.dir.join(path)) {
            let mut text = Vec::new();
            ui::write_json(&mut text, &survey.pass)?;
            file::overwrite_if_generated(&path, &text, ("pass", "pass/1"))?;
        }
        if self.meta {
            return app.print(&survey.meta, |out, _| ui::write_json(out, &survey.meta));
        }
        let open = survey.rows.len();
        survey
            .rows
            .retain(|row| !self.mine || row.view.next_actor == Actor::Maintainer);
        let here = app.here();
        let hooks = Hooks::around(&app.location.dir);
        app.print(&survey.view(), |out, paint| {
            match (open, survey.rows.len()) {
                (0, _) => writeln!(
                    out,
                    "No run is open. {}",
                    paint.prose("`belay drive --task \"…\"` gives an agent one.")
                )?,
                (_, 0) if survey.problem.is_none() => writeln!(out, "Nothing is waiting for you.")?,
                _ => {}
            }
            feed::write(out, paint, &survey, &here)?;
            // A hook that failed may have kept a run from being opened at all.
            let mut gaps = Table::default();
            hooks.add_gaps_to(&mut gaps, paint);
            gaps.write(out, 0)
        })
    }
}
