//! Carrying out the acts that involve a forge: check out, publish, seal and merge. Each reads the
//! forge before it writes, so any of them can be repeated.

pub(crate) mod answer;
pub(crate) mod check_out;
pub(crate) mod comment_text;
mod description;
mod effects;
pub(crate) mod fetched_pull;
pub(crate) mod publish;
pub(crate) mod respond;
pub(crate) mod task_pull;
mod write;

use belay_forge::{Since, Status};
use belay_history::repo::Repo;
use belay_history::{lifecycle, steps};
use belay_records::internal::control::{Act, Choice, Gap, ItemState, Reason, Token};
use belay_store::Run;

use self::comment_text::Statement;
use self::write::Write;
use crate::error::forge_problem::Problem;
use crate::feed::forge_facts;
use crate::forge::cache::comparable_facts;
use crate::forge::item::ForgeItem;
use crate::forge::posts::attention_label;
use crate::forge::worktree;
use crate::history::ledger::{Event, NotedJob};
use crate::history::{Entry, ItemHistory, JobStart};
use crate::item::{OpenItem, current_time};
use crate::landing::clear_up;
use crate::pause::is_paused;
use crate::settings::Settings;
use crate::{Controller, Error, Result, Row, Survey};

const CHANGED: &str = "nothing was written, since it has changed on the forge";

/// Does `act`, and returns a message about its outcome. A failure defers only this item.
pub(crate) fn run_forge_action(controller: &mut Controller, row: &Row, act: Act) -> String {
    let Some(forge_item) = row.on_forge() else {
        return String::new();
    };
    controller
        .forge_cache
        .tried
        .push((comparable_facts(&row.facts), act));
    let outcome =
        reread_if_unchanged(controller, forge_item).and_then(|fresh| match (fresh, act) {
            (None, _) => Ok(CHANGED.to_owned()),
            (Some(fresh), Act::CheckOut) => check_out::check_out(controller, row, &fresh),
            (Some(fresh), Act::Merge) => merge(controller, row, &fresh),
            (Some(_), Act::Seal) => {
                let item = open_item(&controller.settings, row)?;
                // Closing reads the approvals from the journal.
                append_forge_entries(&controller.repo, row, &item.run)?;
                Ok(format!("committed {}", worktree::seal(&item.repo)?.path))
            }
            (Some(fresh), _) => publish::publish(controller, row, &fresh),
        });
    if let (Err(Error::Forge(problem)), Act::Publish | Act::Merge) = (&outcome, act) {
        // `drive` reports the refusal, whether or not it can also be posted.
        _ = publish::post_refusal(controller, row, forge_item, act, problem);
    }
    note_outcome(controller, forge_item, outcome).unwrap_or_else(|message| message)
}

/// Records a job in the forge's ledger before it begins. The error says why it must not begin.
pub(crate) fn reserve(
    controller: &mut Controller,
    row: &Row,
    start: &JobStart,
) -> std::result::Result<(), String> {
    let Some(forge_item) = row.on_forge() else {
        return Ok(());
    };
    let noted = reread_if_unchanged(controller, forge_item).and_then(|fresh| {
        let note = |fresh: ForgeItem| {
            let mut ledger = fresh.ledger.clone();
            ledger.events.push(Event::Run(NotedJob {
                start: start.clone(),
                ended_at: None,
                fault: None,
                cost_usd: None,
            }));
            let message = Statement {
                settings: &controller.settings,
                row,
                reason: row.decision.reason,
                ledger: &ledger,
            }
            .text();
            write::write_all(
                controller,
                &fresh,
                vec![Write::Ledger {
                    number: fresh.item.number,
                    ledger,
                    message,
                }],
                &|_| Ok(()),
            )
        };
        fresh.map(note).transpose()
    });
    note_outcome(controller, forge_item, noted)?.ok_or(CHANGED)?;
    controller.forge_cache.forget_tries(&row.facts);
    Ok(())
}

/// Marks the item to be read again, remembers a failure, and turns the error into a message.
fn note_outcome<T>(
    controller: &mut Controller,
    forge_item: &ForgeItem,
    result: Result<T>,
) -> std::result::Result<T, String> {
    controller.forge_cache.touch(forge_item.source.number);
    result.map_err(|error| {
        if matches!(error, Error::LeaseLost(_)) {
            return error.to_string();
        }
        let problem = Problem::from(error);
        controller
            .forge_cache
            .refusals
            .insert(forge_item.source.number, problem.clone());
        problem.message
    })
}

/// Reads the item again. Returns `None` if it has changed since `decided`, or work is paused.
fn reread_if_unchanged(controller: &Controller, decided: &ForgeItem) -> Result<Option<ForgeItem>> {
    let fresh = controller.reader()?.reread(decided)?;
    Ok(Some(fresh).filter(|fresh| {
        fresh.is_unchanged_since(decided) && is_paused(&controller.repo) == Some(false)
    }))
}

pub(crate) fn open_item<'a>(settings: &'a Settings, row: &Row) -> Result<OpenItem<'a>> {
    let (root, run) = row
        .root
        .as_ref()
        .zip(row.run.clone())
        .ok_or(Error::History(belay_history::Error::NoRun))?;
    OpenItem::open(root, run, settings)
}

fn merge(controller: &Controller, row: &Row, fresh: &ForgeItem) -> Result<String> {
    let reader = controller.reader()?;
    let number = fresh.item.number;
    let is_as_decided = row.facts.forge.as_ref().is_some_and(|decided| {
        decided.statuses == forge_facts::statuses_of(&controller.settings, fresh)
    });
    let is_draft = fresh.pull.as_ref().is_none_or(|pull| pull.is_draft);
    let Some(head) = fresh
        .head
        .as_ref()
        .filter(|_| is_as_decided && !is_draft && !fresh.are_changes_requested())
    else {
        return Ok(CHANGED.to_owned());
    };
    let forge = &reader.link.forge;

    // A forge merges into its default branch as that is, whatever was checked.
    let base = forge
        .branch(
            reader.default_branch.as_deref().unwrap_or_default(),
            Since::NOW,
        )?
        .value;
    if base
        != fresh
            .ledger
            .told
            .as_ref()
            .and_then(|told| Some(told.base?.to_string()))
    {
        return Ok("not merged yet, since the default branch has moved".to_owned());
    }
    controller.confirm_lease(fresh)?;
    let merged = forge.merge(number, head, reader.settings.merge_method);
    // A reply can be lost after the merge was made.
    match (forge.pull(number, Since::NOW)?.value.issue.state, merged) {
        (ItemState::Merged, _) => {
            // The merge stands even if the label or the comment cannot be brought up to date.
            _ = forge.remove_label(number, &attention_label(reader.settings));
            let comment = Write::Ledger {
                number,
                ledger: fresh.ledger.clone(),
                message: format!(
                    "**Belay** at {head:.7}: its checks and reviews passed, and it is merged."
                ),
            };
            _ = write::write_all(controller, fresh, vec![comment], &|_| Ok(()));
            let is_merged = row
                .checkout
                .as_ref()
                .is_some_and(|checkout| checkout.is_at(Some(head)));
            let cleared = row
                .run
                .as_ref()
                .filter(|_| is_merged)
                .map(|run| clear_up::remove_task(controller, run));
            Ok(match cleared {
                Some(Err(error)) => format!("merged {head:.7}; its worktree stays: {error}"),
                Some(Ok(Some(kept))) => format!(
                    "merged {head:.7}; its ignored files are in {}",
                    kept.display()
                ),
                _ => format!("merged {head:.7}"),
            })
        }
        (_, Err(belay_forge::Error::HeadMoved)) => {
            Ok("not merged, since its head has moved".to_owned())
        }
        (_, Err(error)) => Err(error.into()),
        (_, Ok(())) => Err(Problem::new(
            Gap::Incomplete,
            "the forge accepted the merge, and does not show it",
        )
        .into()),
    }
}

/// The name of each failed status that `row` is to have mended, with what the forge says of it.
pub(crate) fn ci_failures(controller: &Controller, row: &Row) -> Vec<(String, String)> {
    let (Some(forge_item), Some(link), Reason::StatusFailed) =
        (row.on_forge(), controller.link(), row.decision.reason)
    else {
        return Vec::new();
    };
    let failed = forge_item.statuses.iter().filter(|status| {
        row.decision
            .evidence
            .contains(&Token::from_text(&status.name))
    });
    // Gitea names a job's status "WORKFLOW / JOB (EVENT)", and GitHub just as the job.
    let is_of = |status: &Status, job: &str| {
        status.name == job || status.name.contains(&format!(" / {job} ("))
    };
    let is_wanted = |job: &str| failed.clone().any(|status| is_of(status, job));
    // The author can do without a log, which the token may not be allowed to read.
    let logs = link
        .forge
        .failed_job_logs(forge_item.head.as_deref().unwrap_or_default(), &is_wanted)
        .unwrap_or_default();
    let describe = |status: &Status| {
        let log = logs.iter().find(|log| is_of(status, &log.name));
        let log = log.map_or("[The forge gave no log.]", |log| &log.end);
        (
            Token::from_text(&status.name).to_string(),
            format!(
                "{}\n{log}\nThis check of the project's CI has failed on the forge.",
                status.description
            ),
        )
    };
    failed.clone().map(describe).collect()
}

/// Appends the entries learnt from the forge to the journal of a run that has just been claimed.
pub(crate) fn append_forge_entries(repo: &Repo, row: &Row, run: &Run) -> Result<()> {
    row.forge_entries
        .iter()
        .try_for_each(|entry| Ok(steps::append(repo, run, entry)?))
}

/// Records answers from the forge, and stops and parks the runs of items that are not served.
pub(crate) fn apply_forge_state(repo: &Repo, survey: &Survey) -> Result<()> {
    let append = |run, entry: &Entry| steps::append(repo, run, entry);
    for row in &survey.rows {
        for (run, entry) in row
            .run
            .iter()
            .flat_map(|run| row.forge_entries.iter().map(move |entry| (run, entry)))
        {
            if matches!(entry, Entry::Answered { .. })
                && row.decision.act.is_none()
                && row.decision.admit.is_none()
            {
                append(run, entry)?;
            }
        }
    }
    for run in &survey.abandoned {
        let history = ItemHistory::of(repo, run)?;
        if repo.store().is_locked(&crate::item::claim_name(run)) || history.author.is_some() {
            append(
                run,
                &Entry::Answered {
                    choice: Choice::Close,
                    approval: None,
                    question: None,
                    at: current_time(),
                },
            )?;
        }
        lifecycle::park(repo, run)?;
    }
    Ok(())
}
