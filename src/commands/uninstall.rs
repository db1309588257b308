//! `belay uninstall`: removes Belay's entries from the agents' settings.

use std::io::Write;

use belay_agents::setup::{Edit, Installation, Scope};
use belay_history::worktree_hooks::WorktreeHooks;
use belay_records::internal::Agent;
use serde_json::json;

use super::{App, one_of};
use crate::failure::Outcome;
use crate::setup;
use crate::ui::edits::write_edits;

/// Take Belay out of the agents' settings, and stop recording here
///
/// It removes only what `belay init` added, from your own settings and from this project's.
/// Recorded steps and belay.toml stay.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay uninstall
  belay uninstall --here")]
pub struct Args {
    /// Only this agent, and go on recording the others; may be repeated
    #[arg(long, value_parser = one_of::<Agent>(Agent::NAMES))]
    agent: Vec<Agent>,
    /// Leave your own settings, so that other repositories are still recorded
    #[arg(long)]
    here: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let worktree = WorktreeHooks::around(&app.location.dir.canonicalize()?);
        let root = worktree.as_ref().map(WorktreeHooks::root);
        let disabled = worktree
            .as_ref()
            .filter(|worktree| worktree.is_enabled() && self.agent.is_empty());
        let shown = self.plan(worktree.as_ref(), |_| Ok(()))?;
        let is_asked = !app.yes && (!shown.is_empty() || disabled.is_some());
        if is_asked {
            app.confirm("Go ahead?", |out, paint| {
                write_edits(out, paint, &shown, root, '-')?;
                let reach = match (self.here, self.agent.is_empty()) {
                    (true, true) => "Hooks will stop recording in this repository.",
                    (false, true) => "Hooks will stop recording in every repository. `--here` stops them in this one alone.",
                    (true, false) => "Hooks in your own settings will go on recording.",
                    (false, false) => "Other agents will still be recorded.",
                };
                writeln!(out, "{}", paint.prose(reach))
            })?;
        }
        let edits = self.plan(worktree.as_ref(), Edit::apply)?;
        disabled.map(WorktreeHooks::disable).transpose()?;
        if let Some(worktree) = &worktree {
            self.agent
                .iter()
                .try_for_each(|agent| worktree.forget_hook_ran(*agent))?;
        }
        app.print(
            &json!({ "edits": edits, "disabled": disabled.is_some() }),
            |out, paint| {
                if edits.is_empty() && disabled.is_none() {
                    return writeln!(out, "Nothing of Belay's was installed.");
                }
                if !is_asked {
                    write_edits(out, paint, &edits, root, '-')?;
                }
                writeln!(out, "Done. Recorded steps and belay.toml are kept.")
            },
        )
    }

    /// Works out the edits that remove Belay's entries, calling `each` on them in order.
    fn plan(
        &self,
        worktree: Option<&WorktreeHooks>,
        each: fn(&Edit) -> belay_agents::Result<()>,
    ) -> Outcome<Vec<Edit>> {
        let project = worktree.map(|worktree| Scope::Project(worktree.root().to_owned()));
        let agents = if self.agent.is_empty() {
            &Agent::ALL
        } else {
            &self.agent[..]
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
