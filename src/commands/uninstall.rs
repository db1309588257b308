//! `belay uninstall`: removes Belay's entries from the agents' settings.

use std::io::Write;
use std::io::{self, IsTerminal};

use belay_agents::setup::{Edit, Installation, Scope};
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::worktree_hooks::WorktreeHooks;
use belay_records::internal::Agent;
use belay_runs::watcher;
use belay_spare::{Spare, upkeep};
use indicatif::HumanBytes;
use serde_json::json;

use super::{App, installable_agent};
use crate::failure::Outcome;
use crate::setup;
use crate::ui::edits::write_edits;
use crate::ui::{Paint, Table, Tone, confirm};

/// Take Belay out of the agents' settings, and stop recording here
///
/// It removes only what `belay init` added, from your own settings and from this project's.
/// Recorded steps and belay.toml stay. It asks whether to delete the spare copies; --yes keeps them.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay uninstall
  belay uninstall --here")]
pub struct Args {
    /// Only this agent, and go on recording the others; may be repeated
    #[arg(long, value_parser = installable_agent())]
    agent: Vec<Agent>,
    /// Leave your own settings, so that other repositories are still recorded
    #[arg(long)]
    here: bool,
    /// Delete the spare copy of this project too, or without --here those of all projects
    #[arg(long, conflicts_with = "agent")]
    delete_spare: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let worktree = WorktreeHooks::around(&app.location.dir.canonicalize()?);
        let root = worktree.as_ref().map(WorktreeHooks::root);
        let disabled = worktree
            .as_ref()
            .filter(|worktree| worktree.is_enabled() && self.agent.is_empty());
        let shown = self.plan(worktree.as_ref(), |_| Ok(()))?;
        let spares = self.spares(worktree.as_ref());
        let deletes_spares = self.delete_spare && !spares.is_empty();
        let is_asked = !app.yes && (!shown.is_empty() || disabled.is_some() || deletes_spares);
        if is_asked {
            app.confirm("Go ahead?", |out, paint| {
                write_edits(out, paint, &shown, root, '-')?;
                let reach = self.reach();
                writeln!(out, "{}", paint.prose(reach))?;
                if deletes_spares {
                    writeln!(out, "These spare copies will be deleted:")?;
                    write_spares(out, paint, &spares)?;
                }
                Ok(())
            })?;
        }
        let edits = self.plan(worktree.as_ref(), Edit::apply)?;
        disabled.map(WorktreeHooks::disable).transpose()?;
        match (&worktree, self.here) {
            _ if !self.agent.is_empty() => {}
            (_, false) => {
                watcher::client::stop_all();
                setup::kept_copy::delete();
            }
            (Some(worktree), true) => watcher::client::stop(&worktree.all_roots()),
            (None, true) => {}
        }
        // A watcher that was killed has left its scratch checkout.
        belay_platform::clear_abandoned(&std::env::temp_dir());
        if let Some(worktree) = &worktree {
            self.agent
                .iter()
                .try_for_each(|agent| worktree.forget_hook_ran(*agent))?;
        }
        // The copy learns that recording is off, so that hooks do not resume it after a loss.
        if disabled.is_some()
            && let Ok(repo) = app.open()
        {
            spare_copy::update(&repo, &[], TimeLimit::None);
        }
        let offer = || {
            confirm("Delete them too?", |out, paint| {
                writeln!(out, "Spare copies can bring these projects back:")?;
                write_spares(out, paint, &spares)
            })
        };
        let here = if self.here { " --here" } else { "" };
        let how_to_delete = format!(
            "So are the spare copies; `belay uninstall{here} --delete-spare` deletes them."
        );
        let can_offer = !app.yes && !spares.is_empty() && io::stdin().is_terminal();
        let is_deleted = deletes_spares || can_offer && offer().is_ok();
        if is_deleted {
            spares
                .iter()
                .try_for_each(Spare::delete)
                .map_err(belay_history::Error::from)?;
        }
        if !self.here && self.agent.is_empty() {
            spare_copy::delete_leftovers();
        }
        app.print(&json!({ "edits": edits, "disabled": disabled.is_some(), "sparesDeleted": if is_deleted { spares.len() } else { 0 } }),
            |out, paint| {
                if edits.is_empty() && disabled.is_none() && !is_deleted {
                    return writeln!(out, "Nothing of Belay's was installed.");
                }
                if !is_asked {
                    write_edits(out, paint, &edits, root, '-')?;
                }
                writeln!(out, "Done. Recorded steps and belay.toml are kept.")?;

match (spares.len(), is_deleted) {
(0, _) => Ok(()),
(_, true) => writeln!(out, "The spare copies are deleted."),
(_, false) => writeln!(out, "{}", paint.prose(how_to_delete)),
}
            },
        )
    }

    /// Where hooks will stop recording.
    fn reach(&self) -> &'static str {
        match (self.here, self.agent.is_empty()) {
            (true, true) => "Hooks will stop recording in this repository.",
            (false, true) => {
                "Hooks will stop recording in every repository. `--here` stops them in this one alone."
            }
            (true, false) => "Hooks in your own settings will go on recording.",
            (false, false) => "Other agents will still be recorded.",
        }
    }

    /// The spare copies of the projects that are no longer to be recorded.
    fn spares(&self, worktree: Option<&WorktreeHooks>) -> Vec<Spare> {
        match (self.agent.is_empty(), self.here) {
            (false, _) => Vec::new(),
            (true, true) => worktree.map_or_else(Vec::new, |worktree| Spare::at(worktree.root())),
            (true, false) => Spare::all(),
        }
    }

    /// Works out the edits that remove Belay's entries, calling `each` on them in order.
    fn plan(
        &self,
        worktree: Option<&WorktreeHooks>,
        each: fn(&Edit) -> belay_agents::Result<()>,
    ) -> Outcome<Vec<Edit>> {
        let project = worktree.map(|worktree| Scope::Project(worktree.root().to_owned()));
        let agents = if self.agent.is_empty() {
            belay_agents::installable().collect()
        } else {
            self.agent.clone()
        };
        let scopes = (!self.here)
            .then_some(Scope::User)
            .into_iter()
            .chain(project);
        let installations = scopes.flat_map(|scope| {
            agents
                .iter()
                .map(move |agent| setup::installation(*agent, scope.clone()))
        });
        let installations = installations.collect::<Outcome<Vec<_>>>()?;
        Ok(Edit::one_by_one(
            installations.iter().map(Installation::uninstall),
            each,
        )?)
    }
}

fn write_spares(out: &mut dyn Write, paint: Paint, spares: &[Spare]) -> io::Result<()> {
    let mut table = Table::default();
    for spare in spares {
        let state = if spare.is_lost() {
            "lost; this is its only copy"
        } else {
            ""
        };
        table.row([
            paint.plain(spare.manifest.root.display()),
            paint.plain(HumanBytes(upkeep::size(spare))),
            paint.tone(Tone::Warn, state),
        ]);
    }
    table.write(out, 2)
}
