//! `belay init`: installs the agents' hooks, and enables recording in this repository.

use std::io::{self, Write};
use std::path::Path;

use belay_agents::setup::{Edit, Installation, Scope};
use belay_history::config::checks::CheckName;
use belay_history::health;
use belay_history::worktree_hooks::{self, WorktreeHooks};
use belay_records::internal::{Agent, text};
use serde::Serialize;

use super::{App, one_of};
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::setup;
use crate::ui::edits::write_edits;
use crate::ui::{Paint, Table, Tone};

/// Have your agents recorded in this repository, from now on
///
/// It finds the agents and the test command, shows its edits, and asks. Hooks go into your own
/// settings, so that new worktrees are covered; they do nothing in other repositories until you
/// run this there too. It exits with 1 if a hook fails to record a made-up edit.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay init
  belay init --agent claude-code --agent codex --shared")]
pub struct Args {
    /// This agent instead of those that are found; may be repeated
    #[arg(long, value_parser = one_of::<Agent>(Agent::NAMES))]
    agent: Vec<Agent>,
    /// Write the project's settings instead, to be committed; they are harmless without Belay
    #[arg(long)]
    shared: bool,
}

#[derive(Serialize)]
struct Report {
    edits: Vec<Edit>,
    agents: Vec<Installed>,
    checks: Vec<CheckName>,
}

#[derive(Serialize)]
struct Installed {
    agent: Agent,
    /// Why the agent's hook does not record, if it does not.
    problem: Option<String>,
    /// What the user must still do before the agent runs the hook.
    approve: &'static str,
}

impl Args {
    pub fn run(mut self, app: &mut App) -> Outcome {
        let trial = app.open_without_creating()?;
        trial.require_config()?;
        let root = trial.root().to_owned();
        refuse_home(&root, trial.is_repository())?;
        drop(trial);

        self.agent.sort();
        self.agent.dedup();
        let agents = if self.agent.is_empty() {
            belay_agents::detect()
        } else {
            self.agent
        };
        let scope = if self.shared {
            Scope::Project(root.clone())
        } else {
            Scope::User
        };
        let installations = agents
            .into_iter()
            .map(|agent| setup::installation(agent, scope.clone()));
        let installations = installations.collect::<Outcome<Vec<_>>>()?;

        let shown = plan(&root, &installations, |_| Ok(()))?;
        let is_enabled = WorktreeHooks::around(&root).is_some_and(|worktree| worktree.is_enabled());
        let is_asked = !app.yes && (!shown.is_empty() || !is_enabled);
        if is_asked {
            app.confirm("Go ahead?", |out, paint| {
                write_edits(out, paint, &shown, Some(&root), '+')?;
                writeln!(
                    out,
                    "Agents' prompts and edits in {} will be recorded, on this machine only.",
                    paint.plain(root.display())
                )
            })?;
        }
        let repo = app.create()?;
        health::test_recording(&repo)?;
        let edits = plan(&root, &installations, Edit::apply)?;
        worktree_hooks::enable_hooks(&repo)?;

        let prove = |installation: &Installation| Installed {
            agent: installation.agent(),
            problem: setup::probe(installation)
                .err()
                .or(installation.obstacle(Some(&root))),
            approve: installation.setup.next_steps(&installation.scope),
        };
        let report = Report {
            edits,
            agents: installations.iter().map(prove).collect(),
            checks: health::declared_checks(&app.create()?),
        };
        let is_proved = report.agents.iter().all(|agent| agent.problem.is_none());
        app.print_with_status(is_proved, &report, |out, paint| {
            if report.edits.is_empty() {
                writeln!(out, "No file needed changing.")?;
            } else if !is_asked {
                write_edits(out, paint, &report.edits, Some(&root), '+')?;
            }
            write(out, paint, &report)
        })
    }
}

/// Works out the edits to `belay.toml` and the agents' settings, calling `each` on them in order.
fn plan(
    root: &Path,
    installations: &[Installation],
    each: fn(&Edit) -> belay_agents::Result<()>,
) -> belay_agents::Result<Vec<Edit>> {
    let config = std::iter::once(setup::starter_config(root).map(Vec::from_iter));
    Edit::one_by_one(
        config.chain(installations.iter().map(Installation::install)),
        each,
    )
}

/// Refuses a folder that holds the home folder and is no repository. Without git nothing is
/// ignored, so every step would read all of the user's files.
fn refuse_home(root: &Path, is_repository: bool) -> Outcome<()> {
    let home = belay_platform::home_dir().and_then(|home| home.canonicalize().ok());
    if !is_repository && home.is_some_and(|home| home.starts_with(root)) {
        Err(Failure::new(
            ErrorCode::Usage,
            format!(
                "{} is no project: it holds your whole home folder",
                root.display()
            ),
            "Run `belay init` in each repository that agents work in.",
        ))
    } else {
        Ok(())
    }
}

fn write(out: &mut dyn Write, paint: Paint, report: &Report) -> io::Result<()> {
    writeln!(out)?;
    let mut table = Table::default();
    for Installed {
        agent,
        problem,
        approve,
    } in &report.agents
    {
        let name = paint.tone(Tone::Strong, belay_agents::profile(*agent).title);
        match problem {
            Some(problem) => table.row([
                name,
                paint.tone(Tone::Bad, format!("does not record: {problem}")),
            ]),
            None => {
                table.row([
                    name,
                    paint.tone(Tone::Good, "its hook recorded a made-up edit"),
                ]);
                table.row([paint.tone(Tone::Warn, "  to do"), paint.prose(approve)]);
            }
        }
    }
    if report.agents.is_empty() {
        let advice = "none found. Name one with `belay init --agent AGENT`, or record any program with `belay run -- CMD`";
        table.row([paint.tone(Tone::Warn, "agents"), paint.prose(advice)]);
    }
    table.row(if report.checks.is_empty() {
        [
            paint.tone(Tone::Warn, "checks"),
            paint.plain("none; name your test command in belay.toml"),
        ]
    } else {
        [
            paint.tone(Tone::Strong, "checks"),
            paint.prose(format!("{}; try `belay check`", text::list(&report.checks))),
        ]
    });
    let next = "commit belay.toml, and work as usual. `belay status` shows when each agent was last heard from";
    table.row([paint.tone(Tone::Faint, "next"), paint.prose(next)]);
    table.write(out, 0)
}
