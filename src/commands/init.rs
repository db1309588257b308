//! `belay init`: installs the agents' hooks, and enables recording in this repository.

use std::io::{self, Write};
use std::path::Path;
use std::path::PathBuf;

use belay_agents::setup::{Edit, Installation, Scope};
use belay_history::config::checks::CheckName;
use belay_history::health;
use belay_history::open;
use belay_history::past_conversations;
use belay_history::projects;
use belay_history::repo::Location;
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::state_file::has_temporary_store;
use belay_history::worktree_hooks::{self, WorktreeHooks};
use belay_records::internal::generated;
use belay_records::internal::{Agent, text};
use serde::Serialize;

use super::{App, installable_agent};
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::setup;
use crate::ui::edits::write_edits;
use crate::ui::{Paint, Table, Tone};

/// Have your agents recorded in this repository, from now on
///
/// It finds the agents and the test command, shows its edits, and asks. Hooks go into your own
/// settings, so that new worktrees are covered; they do nothing in other repositories until you
/// run this there too. In a folder of repositories it enables each. It exits with 1 if a hook
/// fails to record a made-up edit.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay init
  belay init --agent claude-code --agent codex --shared")]
pub struct Args {
    /// This agent instead of those that are found; may be repeated
    #[arg(long, value_parser = installable_agent())]
    agent: Vec<Agent>,
    /// Write the project's settings instead, to be committed; they are harmless without Belay
    #[arg(long)]
    shared: bool,
    /// Show `belay status --line` in Claude Code's status line, unless you have one
    #[arg(long)]
    status_line: bool,
}

#[derive(Serialize)]
struct Report {
    edits: Vec<Edit>,
    agents: Vec<Installed>,
    checks: Vec<CheckName>,
    /// The repositories that were enabled, if it was run in a folder of them.
    repositories: Vec<String>,
    /// Whether an agent has a status line that is still free.
    #[serde(skip)]
    has_free_status_line: bool,
    /// How many past conversations could be imported.
    #[serde(skip)]
    past_conversations: usize,
    /// A check to suggest `auto` for, if none has it.
    #[serde(skip)]
    could_run_by_itself: Option<CheckName>,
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
        let top = trial.root().to_owned();
        refuse_home(&top, trial.is_repository())?;
        let is_project = trial.is_repository() || !has_temporary_store(&trial);
        let inside = if is_project {
            Vec::new()
        } else {
            repositories_in(&top)
        };
        let roots = if inside.is_empty() {
            vec![top.clone()]
        } else {
            inside.clone()
        };
        drop(trial);
        let at = |root: &PathBuf| Location {
            dir: root.clone(),
            run: app.location.run.clone(),
        };
        for root in &roots {
            open::without_creating(&at(root), app.progress())?.require_config()?;
        }
        self.agent.sort();
        self.agent.dedup();
        let agents = if self.agent.is_empty() {
            belay_agents::detect()
        } else {
            self.agent
        };
        let scopes = if self.shared {
            roots.iter().cloned().map(Scope::Project).collect()
        } else {
            vec![Scope::User]
        };
        let installations = scopes.iter().flat_map(|scope| {
            agents
                .iter()
                .map(|agent| setup::installation(*agent, scope.clone()))
        });
        let mut installations = installations.collect::<Outcome<Vec<_>>>()?;
        for installation in &mut installations {
            installation.wants_status_line = self.status_line;
        }
        let shown = plan(&roots, &installations, |_| Ok(()))?;
        let is_enabled = roots
            .iter()
            .all(|root| WorktreeHooks::around(root).is_some_and(|worktree| worktree.is_enabled()));
        let is_asked = !app.yes && (!shown.is_empty() || !is_enabled);
        if is_asked {
            app.confirm("Go ahead?", |out, paint| {
                write_edits(out, paint, &shown, Some(&top), '+')?;
let place = if inside.is_empty() { "" } else { "these repositories of " };
writeln!(out, "Agents' prompts and edits in {place}{} will be recorded, on this machine only.", paint.plain(top.display()))?;
inside.iter().try_for_each(|root| writeln!(out, "  {}", paint.plain(name_in(&top, root))))
})?;
        }
        for root in &roots {
            health::test_recording(&open::or_create(&at(root), app.progress())?)?;
        }
        if !agents.is_empty() {
            setup::kept_copy::make()?;
        }
        let edits = plan(&roots, &installations, Edit::apply)?;
        let mut checks = Vec::new();
        for root in &roots {
            let repo = open::or_create(&at(root), app.progress())?;
            worktree_hooks::enable_hooks(&repo)?;
            projects::register(&repo);
            // The first copy may take longer than a hook has.
            spare_copy::update(&repo, &[], TimeLimit::None);
            checks.extend(health::declared_checks(&repo));
        }
        checks.sort();
        checks.dedup();
        let prove = |installation: &Installation| Installed {
            agent: installation.agent(),
            problem: setup::probe(installation).err().or_else(|| {
                roots
                    .iter()
                    .find_map(|root| installation.obstacle(Some(root)))
            }),
            approve: installation.setup.next_steps(&installation.scope),
        };
        let mut declared = app
            .open_without_creating()
            .map_or_else(|_| Vec::new(), |repo| repo.config.declared());
        declared.sort_by_key(|check| check.title() == "test");
        let has_auto = declared.iter().any(|check| check.definition.auto);
        let past = app
            .open_without_creating()
            .and_then(|repo| past_conversations::find(&repo));
        let report = Report {
            past_conversations: past.map_or(0, |found| found.new.len()),
            could_run_by_itself: declared
                .last()
                .filter(|_| !has_auto)
                .and_then(|check| check.name.clone()),
            has_free_status_line: installations.iter().any(Installation::has_free_status_line),
            edits,
            agents: installations.iter().take(agents.len()).map(prove).collect(),
            checks,
            repositories: inside.iter().map(|root| name_in(&top, root)).collect(),
        };
        let is_proved = report.agents.iter().all(|agent| agent.problem.is_none());
        app.print_with_status(is_proved, &report, |out, paint| {
            if report.edits.is_empty() {
                writeln!(out, "No file needed changing.")?;
            } else if !is_asked {
                write_edits(out, paint, &report.edits, Some(&top), '+')?;
            }
            write(out, paint, &report)
        })
    }
}

/// Works out the edits to `belay.toml` and the agents' settings, calling `each` on them in order.
fn plan(
    roots: &[PathBuf],
    installations: &[Installation],
    each: fn(&Edit) -> belay_agents::Result<()>,
) -> belay_agents::Result<Vec<Edit>> {
    let config = roots
        .iter()
        .map(|root| setup::starter_config(root).map(Vec::from_iter));
    Edit::one_by_one(
        config.chain(installations.iter().map(Installation::install)),
        each,
    )
}

/// The repositories in `folder` and in its subfolders, but for those inside another.
fn repositories_in(folder: &Path) -> Vec<PathBuf> {
    let subfolders = |folder: &Path| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let is_plain = |entry: &std::fs::DirEntry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !entry.file_name().as_encoded_bytes().starts_with(b".")
                && !generated::is_dependencies(&entry.file_name().to_string_lossy())
        };
        Vec::from_iter(entries.filter(is_plain).map(|entry| entry.path()))
    };
    let is_repository = |folder: &PathBuf| folder.join(".git").exists();
    let (mut found, others): (Vec<_>, Vec<_>) =
        subfolders(folder).into_iter().partition(is_repository);
    found.extend(
        others
            .iter()
            .flat_map(|other| subfolders(other))
            .filter(is_repository),
    );
    found.sort();
    found
}

fn name_in(top: &Path, root: &Path) -> String {
    root.strip_prefix(top).unwrap_or(root).display().to_string()
}

/// Refuses a folder that holds the home folder and is no repository. Without git nothing is
/// ignored, so every step would read all of the user's files.
fn refuse_home(root: &Path, is_repository: bool) -> Outcome<()> {
    if !is_repository && super::holds_home(root) {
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
                    paint.tone(Tone::Good, "its hooks are installed, and passed a test"),
                ]);
                table.row([paint.tone(Tone::Warn, "  to do"), paint.prose(approve)]);
            }
        }
    }
    if report.agents.is_empty() {
        let advice = "none found. Name one with `belay init --agent AGENT`, or record any program with `belay run -- CMD`";
        table.row([paint.tone(Tone::Warn, "agents"), paint.prose(advice)]);
    }
    if !report.repositories.is_empty() {
        table.row([
            paint.tone(Tone::Strong, "enabled"),
            paint.plain(report.repositories.join(", ")),
        ]);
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
    if report.has_free_status_line {
        let extra =
            "`belay init --status-line` shows the turn and the checks in Claude Code's status line";
        table.row([paint.tone(Tone::Faint, "extra"), paint.prose(extra)]);
    }
    if let Some(check) = &report.could_run_by_itself {
        let extra = format!(
            "`auto = true` under [checks.{check}], then `belay check`, has it run by itself and tell the agent what it broke"
        );
        table.row([paint.tone(Tone::Faint, "extra"), paint.prose(extra)]);
    }
    if report.past_conversations > 0 {
        let found = text::count(report.past_conversations, "past conversation");
        let extra = format!(
            "`belay import --conversations` adds {found} to `belay why` and `belay search`"
        );
        table.row([paint.tone(Tone::Faint, "extra"), paint.prose(extra)]);
    }
    let next = "commit belay.toml, and work as usual. `belay status` shows when each agent was last heard from";
    table.row([paint.tone(Tone::Faint, "next"), paint.prose(next)]);
    table.write(out, 0)
}
