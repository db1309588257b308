//! `belay log`: prints what was asked, answered and changed, by turn or by step.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use belay_agents::event::ConversationId;
use belay_agents::usage::Usage;
use belay_council::Usd;
use belay_evidence::freshness;
use belay_history::repo::{Location, Repo};
use belay_history::step_ref::TurnNumber;
use belay_history::turns::Turn;
use belay_history::usage::meter;
use belay_history::{current, open, projects};
use belay_records::Slug;
use belay_records::internal::Agent;
use belay_records::internal::text::list;
use belay_runs::search::since::Since;
use belay_runs::turn_log::{self, Length, LogFilter, RunLog, TurnFiles};
use belay_store::Run;
use belay_worktree::{ChangeKind, Selection};
use jiff::Timestamp;
use serde::Serialize;

use super::App;
use crate::failure::{Failure, Outcome};
use crate::ui::log::{by_step, by_turn};
use crate::ui::{Paint, Tone};

/// List what was asked, answered and changed, newest first
///
/// A turn is one prompt and the work on it. A run without prompts is listed by step. With --json it
/// prints the checkpoints, and with --turns --json the turns, oldest first.
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Examples:
  belay log
  belay log --steps
  belay log -- src/retry.rs
  belay log --everywhere --since 1d
  belay --run add-retry log --turns --json")]
pub struct Args {
    /// Only the work that changed these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List each step instead of the turns
    #[arg(long, conflicts_with = "turns")]
    steps: bool,
    /// List the turns, with --json too
    #[arg(long)]
    turns: bool,
    /// Every run of this repository, whole
    #[arg(long)]
    all: bool,
    /// The turns of every repository that is recorded on this machine
    #[arg(long, conflicts_with_all = ["paths", "steps"])]
    everywhere: bool,
    /// Only from this time on: 3h, 2d, 1w, today, yesterday or 2026-01-31
    #[arg(long, value_name = "TIME")]
    since: Option<Since>,
    /// Only the latest N turns of a run, or steps of one without turns
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

/// One repository's part of the log.
struct Section {
    repo: Repo,
    runs: Vec<RunLog>,
}

/// One turn, in JSON output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnDocument<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
    run: &'a Slug,
    turn: TurnNumber,
    at: Timestamp,
    agent: Agent,
    conversation: &'a ConversationId,
    model: Option<&'a str>,
    prompt: &'a str,
    reply: Option<String>,
    first_step: Option<u32>,
    last_step: Option<u32>,
    changed: Vec<ChangedFile>,
    usage: Option<Usage>,
    cost_usd: Option<Usd>,
}

#[derive(Serialize)]
struct ChangedFile {
    path: String,
    change: ChangeKind,
}

impl<'a> TurnDocument<'a> {
    pub fn new(run: &'a Run, turn: &'a Turn, files: TurnFiles) -> Self {
        let spend = turn.spend.as_ref();
        Self {
            repository: None,
            run: &run.slug,
            turn: turn.number,
            at: turn.prompt.at,
            agent: turn.prompt.agent,
            conversation: &turn.prompt.conversation,
            model: spend.and_then(|spend| spend.model.as_deref()),
            prompt: &turn.prompt.text,
            reply: turn.reply(),
            first_step: turn.steps.first().map(|step| step.number),
            last_step: turn.steps.last().map(|step| step.number),
            changed: files
                .changes
                .into_iter()
                .map(|(change, path)| ChangedFile { path, change })
                .collect(),
            usage: spend.map(|spend| spend.usage),
            cost_usd: spend.and_then(|spend| Some(spend.cost?.amount)),
        }
    }
}

impl Args {
    pub fn by_step() -> Self {
        Self {
            steps: true,
            ..Self::default()
        }
    }

    pub fn run(self, app: &mut App) -> Outcome {
        let is_whole =
            self.steps || self.all || self.everywhere || self.since.is_some() || app.json;
        let mut filter = LogFilter {
            paths: Selection::Everything,
            since: self.since.map(|since| since.0),
            length: self.limit.map_or(
                if is_whole {
                    Length::Whole
                } else {
                    Length::Usual
                },
                Length::Latest,
            ),
        };
        if self.all || self.everywhere {
            app.refuse_run_with(if self.all { "--all" } else { "--everywhere" })?;
        }
        let sections = if self.everywhere {
            everywhere(app, &filter)
        } else {
            let repo = if self.all {
                app.open_without_creating()?
            } else {
                app.open()?
            };
            filter.paths = repo.select(&self.paths)?;
            if !self.all
                && self.paths.is_empty()
                && !self.turns
                && let Some(run) = current::imported_run(&repo)?
            {
                return super::foreign::log(app, &run);
            }
            vec![self.here(app, open::at_named_run(repo)?, &filter)?]
        };
        if !app.json {
            self.write(app, &sections, &filter)?;
            return Ok(ExitCode::SUCCESS);
        }
        let runs = || {
            sections
                .iter()
                .flat_map(|section| section.runs.iter().map(move |run| (&section.repo, run)))
        };
        if !self.turns && !self.everywhere {
            let mut steps = Vec::from_iter(runs().rev().flat_map(|(_, run)| &run.log.steps));
            if runs().nth(1).is_some() {
                steps.sort_by_key(|step| step.at());
            }
            return app.print(
                &Vec::from_iter(steps.iter().map(|step| &step.checkpoint)),
                |_, _| Ok(()),
            );
        }
        let mut turns = Vec::new();
        for (
            repo,
            RunLog {
                run, turns: own, ..
            },
        ) in runs()
        {
            turns.extend(own.iter().map(|turn| TurnDocument {
                repository: self.everywhere.then(|| repo.root().display().to_string()),
                ..TurnDocument::new(
                    run,
                    turn,
                    turn_log::files_of(repo, run, turn, &filter.paths),
                )
            }));
        }
        if runs().nth(1).is_some() {
            turns.sort_by_key(|turn| turn.at);
        }
        app.print(&turns, |_, _| Ok(()))
    }

    /// The current run, or all runs. The history of a path is not tied to a run that lacks it.
    fn here(&self, app: &App, repo: Repo, filter: &LogFilter) -> Outcome<Section> {
        meter::catch_up(&repo);
        let is_of_paths = filter.paths != Selection::Everything;
        let is_any_run = self.all
            || turn_log::current_work(&repo)?.is_none()
                && (is_of_paths || turn_log::has_only_imported(&repo)?);
        if !is_any_run {
            let mut run = turn_log::of_run(&repo, current::current_run(&repo)?, filter)?;
            if !app.json && !is_of_paths && !repo.config.declared().is_empty() {
                // The history can be read even while the worktree cannot.
                run.log.checks = freshness::states_in_run(&repo, &run.run).unwrap_or_default();
            }
            if !is_of_paths
                || !run.is_empty()
                || repo.location.run.is_some()
                || app.json && !self.turns
            {
                return Ok(Section {
                    repo,
                    runs: vec![run],
                });
            }
        }
        let runs = turn_log::of_all_runs(&repo, filter)?;
        Ok(Section { repo, runs })
    }

    fn write(&self, app: &mut App, sections: &[Section], filter: &LogFilter) -> io::Result<()> {
        let App { out, paint, .. } = app;
        let paint = *paint;
        out.page_if_long();
        let mut shown = Vec::new();
        for Section { repo, runs } in sections {
            for run in runs.iter().filter(|run| !run.is_empty()) {
                if !shown.is_empty() {
                    writeln!(out)?;
                }
                shown.push(run);
                if self.steps || run.turns.is_empty() {
                    by_step::write(out, paint, &run.run.slug, &run.log)?;
                    continue;
                }
                let name = if self.everywhere {
                    format!("{} · {}", repo.root().display(), run.run.slug)
                } else {
                    run.run.slug.to_string()
                };
                let files = run
                    .turns
                    .iter()
                    .map(|turn| turn_log::measured_files_of(repo, &run.run, turn, &filter.paths));
                by_turn::write(out, paint, &name, run, &Vec::from_iter(files))?;
            }
        }
        if shown.is_empty() {
            return writeln!(out, "{}", paint.prose(nothing_found(filter)));
        }
        if !self.steps {
            by_turn::write_totals(out, paint, &shown)?;
        }
        if shown.iter().any(|run| run.is_cut) {
            writeln!(out, "{}", paint.prose("There is earlier work: `belay log -n N` goes further back, and `belay log --all` has everything."))?;
        }
        Ok(())
    }
}

/// The runs with turns in every enabled repository. One that cannot be read is named, and left out.
fn everywhere(app: &App, filter: &LogFilter) -> Vec<Section> {
    let read = |root: &Path| -> Outcome<Section> {
        let repo = open::existing(
            &Location {
                dir: root.to_owned(),
                run: None,
            },
            app.progress(),
        )?;
        meter::catch_up(&repo);
        let mut runs = turn_log::of_all_runs(&repo, filter)?;
        runs.retain(|run| !run.turns.is_empty());
        Ok(Section { repo, runs })
    };
    let warn = |root: &Path, failure: &Failure| {
        let paint = Paint::for_stderr();
        let message = format!("{} is left out: {}", root.display(), failure.message);
        let _ = writeln!(
            io::stderr(),
            "{} {}",
            paint.tone(Tone::Warn, "note:"),
            paint.plain(message)
        );
    };
    let roots = projects::enabled();
    roots
        .iter()
        .filter_map(|root| read(root).inspect_err(|failure| warn(root, failure)).ok())
        .collect()
}

fn nothing_found(filter: &LogFilter) -> String {
    let since = filter.since.map_or("", |_| " in that time");
    match &filter.paths {
        Selection::Only(paths) => format!(
            "No recorded step changed {}{since}. A path is no pattern; `belay search` finds any part of one.",
            list(paths)
        ),
        Selection::Everything => format!("Nothing was recorded{since}."),
    }
}
