//! `belay drive`: runs the controller, and prints its progress.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use belay_control::{
    Author, Controller, Drive, Event, ItemName, Link, ROLE_VARIABLE, Row, Survey, token_variables,
};

use belay_platform::signals::catch_termination_signal;
use belay_platform::unset_variables;
use belay_records::Slug;
use belay_records::internal::FORGE_TOKEN_VARIABLES;
use belay_records::internal::control::{RoleName, State};
use belay_records::internal::text::one_line;
use belay_sync::settings::{self, TeamSettings, sharing_variables};

use super::App;
use super::consent::Consent;
use super::drive_progress::{print_event, print_progress, work_to_start};
use super::notify;
use crate::advice::{Advice, ErrorCode};
use crate::failure::{Failure, Outcome};
use crate::ui::feed::{self, path_from, reason};

use crate::ui::{Cell, Paint, Table, Tone};

/// Have agents implement, review and fix until only you can act
///
/// It starts an author only in a worktree that it opened for a --task, or in that of a run which
/// you hand over with --run. With either, and without --once, it exits with 1 unless the work has
/// converged.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay drive --task \"Retry a failed upload three times\" --name add-retry
  belay drive --task \"Fix the parser\" --accept \"cargo test parser\" --author codex
  belay drive --task \"Fix the parser\" --pr
  belay drive --run add-retry     Hand that run over, or go on with it
  belay drive                     Move every open run, pull request and issue as far as it goes
  belay drive --watch             Keep doing that, and say when you are needed
  belay drive --team              Work on the team's tasks until none can move")]
pub struct Args {
    /// Open a run for this in a new worktree, branched from HEAD; repeat it for several
    #[arg(long = "task", value_name = "TEXT")]
    tasks: Vec<String>,
    /// Call the task's run and branch this; give one for each --task, in their order
    #[arg(long = "name", value_name = "SLUG", requires = "tasks")]
    names: Vec<Slug>,
    /// A command that must succeed for the task to be done, besides the declared checks
    #[arg(long, value_name = "CMD", requires = "tasks")]
    accept: Vec<String>,
    /// Who writes the code: an agent, or a name under [roles]
    #[arg(long, value_name = "ROLE")]
    author: Option<RoleName>,
    /// Push each task once it has converged, and open a pull request for it
    #[arg(long, conflicts_with_all = ["team", "once", "watch", "dry_run"])]
    pr: bool,
    /// Keep going until you stop it, and run your `notify` command when an item needs you
    #[arg(long, conflicts_with_all = ["once", "dry_run"])]
    watch: bool,
    /// Be one of the team's workers: share each --task, and work on whatever is shared, under leases
    #[arg(long, conflicts_with_all = ["once", "dry_run"])]
    team: bool,
    /// Take one pass, and see what it starts to its end; on a forge, give each author one turn
    #[arg(long)]
    once: bool,
    /// Say what the first pass would start and write, and do neither
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let named = app.location.run.clone();
        let hands_over = named.is_some() || !self.tasks.is_empty();
        if self.team || !self.tasks.is_empty() {
            app.refuse_run_with("--task or --team")?;
        }
        self.refuse_misuse(hands_over)?;
        let repo = app.open_without_creating()?;
        let may_write = Link::find(&repo)?.is_some_and(|link| link.may_write);
        let serves_forge = may_write && !hands_over;
        let records = (serves_forge || self.team || !self.tasks.is_empty()) && !self.dry_run;
        let team = self
            .team
            .then(|| Ok::<_, Failure>((TeamSettings::require()?, settings::remote(&repo, None)?)))
            .transpose()?;
        let mut controller =
            Controller::new(if records { app.create()? } else { repo }, Advice::in_full)?;
        if self.pr || !hands_over && (may_write || !self.team) {
            controller = controller.with_forge()?;
        }
        unset_variables(token_variables()?);
        unset_variables(sharing_variables()?);
        if may_write {
            unset_variables(FORGE_TOKEN_VARIABLES);
        }
        self.tasks
            .iter()
            .try_for_each(|task| belay_control::validate_task(&controller, task, &self.accept))?;
        if self.pr {
            belay_control::require_publishable(&controller)?;
        }
        let mut author = hands_over
            .then(|| belay_control::choose_author(&controller, self.author.clone(), named.as_ref()))
            .transpose()?;
        // A team's task must not depend on what the machine that opens it lacks.
        author
            .iter_mut()
            .for_each(|author| author.checks_alone &= !self.team);
        let checks_alone = author.as_ref().is_some_and(|author| author.checks_alone);
        // Work that could never be reviewed is not begun.
        let models = if (hands_over || self.team) && !checks_alone {
            belay_control::found_models(&controller, &RoleName::council())?
        } else {
            Default::default()
        };
        if self.dry_run {
            return self.print_dry_run(app, &controller, author.as_ref());
        }
        author
            .as_ref()
            .map_or_else(Consent::default, Consent::to_author)
            .and_models(&models)
            .ask(app)?;
        if let Some((settings, remote)) = team {
            belay_control::join_team(&mut controller, &settings, remote)?;
        }
        let mut given = author
            .map(|author| self.hand_over(app, &controller, &author, named))
            .transpose()?
            .unwrap_or_default();
        let signal = catch_termination_signal()?;
        let mut has_printed = !self.tasks.is_empty();
        if checks_alone {
            for name in &given {
                print_progress(app, name, |paint| {
                    paint.tone(
                        Tone::Faint,
                        "no model is configured to review it, so its checks alone judge it",
                    )
                });
            }
        }
        let may_use_found_models = hands_over || self.team || app.yes;
        let notify_command = controller.notify_command().map(str::to_owned);
        let mut drive = |app: &mut App, controller: &mut Controller, given: &[ItemName]| {
            let only = if self.team { &[] } else { given };
            let drive = Drive {
                only,
                once: self.once,
                watch: self.watch,
                may_use_found_models,
                signal: &signal,
            };
            belay_control::drive(controller, &drive, &mut |event| {
                has_printed = true;
                if let (Event::NeedsPerson(row, bounds), Some(command)) = (&event, &notify_command)
                {
                    notify::send(command, row, bounds);
                }
                print_event(app, event);
            })
        };
        let mut survey = drive(app, &mut controller, &given)?;
        if self.pr && signal.load(Ordering::SeqCst) == 0 {
            open_pull_requests(app, &mut controller, &mut given)?;
            survey = drive(app, &mut controller, &given)?;
        }
        let has_converged = survey
            .rows
            .iter()
            .filter(|row| !self.team || given.contains(&row.name))
            .all(is_converged);
        let is_deferred = |row: &Row| {
            row.facts
                .forge
                .as_ref()
                .is_some_and(|forge| forge.is_served && forge.first_gap().is_some())
        };
        let has_gap = survey.problem.is_some() || survey.rows.iter().any(is_deferred);
        let here = app.here();
        let exit = app.print_with_status(
            (has_converged || !hands_over || self.once)
                && !((serves_forge || self.pr) && has_gap)
                && belay_control::skipped_task_names(&controller).is_empty(),
            &survey.view(),
            |out, paint| {
                match (has_printed, survey.rows.is_empty()) {
                    (true, _) => writeln!(out)?,
                    (false, true) => writeln!(
                        out,
                        "No run is open. {}",
                        paint.prose("Give it one with `--task \"…\"`.")
                    )?,
                    (false, false) => {}
                }
                feed::write(out, paint, &survey, &here)
            },
        )?;
        Ok(match signal.load(Ordering::SeqCst) {
            0 => exit,
            signal => ExitCode::from(128 | signal as u8),
        })
    }

    fn refuse_misuse(&self, hands_over: bool) -> Outcome<()> {
        if std::env::var_os(ROLE_VARIABLE).is_some() {
            let hint = "Finish your own task; the controller starts whatever comes next.";
            Err(Failure::new(
                ErrorCode::NotAPerson,
                "a Role starts no job",
                hint,
            ))
        } else if !self.names.is_empty() && self.names.len() != self.tasks.len() {
            Err(Failure::new(
                ErrorCode::Usage,
                "some tasks have a --name and some have none",
                "Give one --name for each --task, or none at all.",
            ))
        } else if self.author.is_some() && !hands_over {
            Err(Failure::new(
                ErrorCode::Usage,
                "--author is for work that is handed over",
                "Add --task TEXT or --run SLUG.",
            ))
        } else if self.pr && !hands_over {
            Err(Failure::new(
                ErrorCode::Usage,
                "--pr is for a task",
                "Add --task TEXT, or --run SLUG for one that is open.",
            ))
        } else {
            Ok(())
        }
    }

    /// Hands the named run to `author`, or opens a run for each `--task`. Returns those items.
    fn hand_over(
        &self,
        app: &mut App,
        controller: &Controller,
        author: &Author,
        named: Option<Slug>,
    ) -> Outcome<Vec<ItemName>> {
        if let Some(slug) = named {
            belay_control::hand_over(controller, &slug, author)?;
            return Ok(vec![ItemName::Run(slug)]);
        }
        let is_dirty = belay_control::has_uncommitted_work(controller)?;
        let mut opened = Vec::new();
        let taken = belay_control::team_run_names(controller)?;
        for (position, task) in self.tasks.iter().enumerate() {
            let name = self.names.get(position);
            let (slug, dir) =
                belay_control::open_task(controller, task, name, &self.accept, author, &taken)?;
            let slug = ItemName::Run(slug);
            let left = if is_dirty {
                ", without what is uncommitted here"
            } else {
                ""
            };
            let message = format!("opened in {}{left}", path_from(&app.here(), &dir).display());
            print_progress(app, &slug, |paint| {
                paint.tone(if is_dirty { Tone::Warn } else { Tone::Plain }, message)
            });
            opened.push(slug);
        }
        Ok(opened)
    }

    fn print_dry_run(
        &self,
        app: &mut App,
        controller: &Controller,
        author: Option<&Author>,
    ) -> Outcome {
        let mut survey = belay_control::dry_run(
            controller,
            app.location.run.clone().map(ItemName::Run).as_slice(),
        )?;
        let here = app.here();
        if !self.tasks.is_empty() {
            (survey.rows, survey.pass.items, survey.pass.runs) = Default::default();
        }
        let writes = survey.rows.iter().map(|row| {
            belay_control::would_write(controller, row)
                .unwrap_or_else(|error| vec![format!("nothing: {error}")])
        });
        let writes: Vec<_> = writes.collect();
        app.print(&survey.pass, |out, paint| {
            let author = author.map(|author| &author.role);
            for (task, author) in self.tasks.iter().filter_map(|task| Some((task, author?))) {
                let under = path_from(&here, &controller.worktrees_dir());
                let message = format!(
                    "Would open a worktree in {}, and have {author} do: {}",
                    under.display(),
                    one_line(task, 200)
                );
                writeln!(out, "{}", paint.plain(message))?;
            }
            write_dry_run(out, paint, &survey, &writes, author, &here)?;
            feed::write_forge_notes(out, paint, &survey)?;
            writeln!(out, "Nothing was started.")
        })
    }
}

/// Whether the row has converged and, where Belay commits, the branch's tip is what did.
fn is_converged(row: &Row) -> bool {
    let is_uncommitted = row.facts.is_task
        && row
            .facts
            .change
            .as_ref()
            .is_some_and(|change| !change.is_committed);
    matches!(
        row.view.state,
        State::Converged | State::Queued | State::Merged
    ) && !is_uncommitted
}

/// Opens a pull request for each of the `given` tasks that has converged, and renames it there.
fn open_pull_requests(
    app: &mut App,
    controller: &mut Controller,
    given: &mut [ItemName],
) -> Outcome<()> {
    for name in given {
        if let ItemName::Run(slug) = name
            && let Some(pull) = belay_control::open_pull_request(controller, slug)?
        {
            print_progress(app, slug, |paint| {
                paint.plain(format!("opened #{}: {}", pull.number, pull.url))
            });
            *name = ItemName::Number(pull.number);
        }
    }
    Ok(())
}

fn write_dry_run(
    out: &mut dyn Write,
    paint: Paint,
    survey: &Survey,
    writes: &[Vec<String>],
    author: Option<&RoleName>,
    here: &Path,
) -> io::Result<()> {
    let mut table = Table::default();
    for (row, writes) in survey
        .rows
        .iter()
        .zip(writes)
        .filter(|(row, _)| !feed::is_unlisted(row))
    {
        let message = match (
            work_to_start(row),
            author.filter(|author| row.facts.author.as_ref() != Some(author)),
        ) {
            (_, Some(author)) => format!(
                "would be handed to {author}; {}",
                reason::describe(row, &survey.bounds)
            ),
            (Some(work), None) => format!("would start: {work}"),
            (None, None) => {
                let command = feed::command(row, here)
                    .map(|command| format!("; `{command}`"))
                    .unwrap_or_default();
                format!(
                    "would stay: {}{command}",
                    reason::describe(row, &survey.bounds)
                )
            }
        };
        let writes = writes
            .iter()
            .map(|write| paint.plain(format!("would write: {write}")));
        table.row([
            paint.tone(Tone::Strong, &row.name),
            Cell::join([paint.prose(message)].into_iter().chain(writes), "\n"),
        ]);
    }
    table.write(out, 0)
}
