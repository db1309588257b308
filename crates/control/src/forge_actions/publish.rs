//! Publishing an item: listing the writes that its forge lacks, and making them. The ledger is
//! written last, so a crash anywhere leaves the rest to the next pass.

use belay_forge::NewPull;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_records::internal::control::{Act, Choice, Evidence, Gap, Reason, StatusState};
use belay_records::internal::text::one_line;
use belay_runs::markdown::escape;
use belay_worktree::{Ancestry, GitId};

use super::comment_text::{Statement, reason_text_for_forge};
use super::effects::{add_objections, comments};
use super::write::{Tense, Write};
use super::{description, effects, respond, write};
use crate::error::forge_problem::Problem;
use crate::feed::forge_facts::Destination;
use crate::forge::item::ForgeItem;
use crate::forge::posts::{STATUS, attention_label};
use crate::history::Entry;
use crate::history::ledger::{ConvergedHeads, Ledger, Told};
use crate::{Controller, Error, Result, Row};

const TITLE_LIMIT: usize = 250;
/// How many times the default branch may move before an answer to merge must be given again.
const HEADS_KEPT: usize = 30;

/// Describes each write to the forge that carrying out the decision of `row` would make.
pub fn would_write(controller: &Controller, row: &Row) -> Result<Vec<String>> {
    let Some(forge_item) = row.on_forge() else {
        return Ok(Vec::new());
    };
    let responses = respond::planned_writes(controller, row, forge_item);
    let responses = responses.iter().map(|write| write.describe(Tense::Planned));
    let of_decision = match (row.decision.act, &forge_item.head) {
        (Some(Act::Publish), _) => planned_writes(controller, row, forge_item)?
            .iter()
            .map(|write| write.describe(Tense::Planned))
            .collect(),
        (Some(Act::Merge), Some(head)) => vec![format!(
            "merge {head:.7} (method: {})",
            controller.settings.base.forge().merge_method
        )],
        _ if row.decision.admit.is_some() => vec![format!(
            "note the job in Belay's comment on #{}",
            forge_item.item.number
        )],
        _ => Vec::new(),
    };
    Ok(responses.chain(of_decision).collect())
}

pub(super) fn publish(
    controller: &Controller,
    row: &Row,
    forge_item: &ForgeItem,
) -> Result<String> {
    let synced = |commit: GitId| match &row.run {
        Some(run) => Ok(steps::append(
            &controller.repo,
            run,
            &Entry::Synced {
                head: commit.to_string(),
            },
        )?),
        None => Ok(()),
    };
    if let Some(checkout) = &row.checkout
        && checkout.is_at(forge_item.head.as_ref())
        && !row.history.continues_from(forge_item)
    {
        synced(checkout.commit)?;
    }
    write::write_all(
        controller,
        forge_item,
        planned_writes(controller, row, forge_item)?,
        &synced,
    )
}

/// Reports a refused write in Belay's comment. The ledger is updated too, since a CI job's store is
/// lost when it ends, and the forge must still learn what was spent.
pub(super) fn post_refusal(
    controller: &Controller,
    row: &Row,
    decided: &ForgeItem,
    act: Act,
    problem: &Problem,
) -> Result<()> {
    if !matches!(problem.gap, Gap::Refused | Gap::PermissionMissing) {
        return Ok(());
    }
    let forge_item = controller.reader()?.reread(decided)?;
    let mut ledger = forge_item.ledger.clone();
    let number = forge_item.item.number;
    if act == Act::Publish {
        (ledger.events, ledger.told) = (row.history.events(), None);
        add_objections(
            row,
            &effects::applied_effects(&controller.repo, row)?,
            &mut ledger.objections,
        );
    }
    let message = format!(
        "**Belay** cannot go on: {}",
        escape(&TextScreen::new(&controller.repo)?.redact(&problem.message))
    );
    let is_posted = ledger == forge_item.ledger
        && forge_item
            .ledger_post(number)
            .is_some_and(|post| post.body.trim_end().ends_with(&message));
    let name = attention_label(controller.settings.base.forge());
    let label = (!forge_item.item.has_label(&name)).then_some(Write::Label {
        number,
        name,
        is_set: true,
    });
    let writes = (!is_posted)
        .then_some(Write::Ledger {
            number,
            ledger,
            message,
        })
        .into_iter()
        .chain(label);
    write::write_all(controller, &forge_item, writes.collect(), &|_| Ok(())).map(drop)
}

fn planned_writes(
    controller: &Controller,
    row: &Row,
    forge_item: &ForgeItem,
) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    let reason = row.decision.reason;
    let mut ledger = Ledger {
        head: forge_item.head.clone(),
        events: row.history.events(),
        ..forge_item.ledger.clone()
    };
    if forge_item.ledger.head != forge_item.head {
        // Someone else has pushed.
        (ledger.parked, ledger.converged) = (None, None);
    }
    ledger.summary.clone_from(&row.history.public_summary);
    let mut mark = forge_item.admission_mark();
    if let Some(checkout) = &row.checkout
        && forge_item.is_admitted
    {
        writes.extend(push_write(&controller.repo, row, forge_item, &mut ledger)?);
        let is_pushed = checkout.is_at(ledger.head.as_ref())
            && row
                .facts
                .change
                .as_ref()
                .is_some_and(|change| change.is_committed);
        if reason == Reason::Converged && !is_pushed {
            return Err(
                Problem::new(Gap::Refused, "what has converged is not what the forge has").into(),
            );
        }
        note_converged_head(row, &mut ledger);
        match &forge_item.pull {
            None if ledger.head.is_some() => {
                writes.push(Write::OpenPull(new_pull(controller, row, forge_item)?))
            }
            Some(pull) if is_pushed => writes.extend(
                description::updated(controller, row, &pull.issue.body)?.map(Write::Describe),
            ),
            _ => {}
        }
        let effects = effects::applied_effects(&controller.repo, row)?;
        if forge_item.pull.is_some() && is_pushed {
            writes.extend(effects::review_writes(
                controller,
                row,
                forge_item,
                &effects,
                checkout.commit,
            )?);
        }
        writes.extend(comments(forge_item, &effects));
        add_objections(row, &effects, &mut ledger.objections);
        ledger.contract = forge_item.is_from_issue().then(|| forge_item.goal_digest());
        mark = Some(checkout.commit.to_string());
    }
    let settings = &*controller.settings;
    let statement = Statement {
        settings,
        row,
        reason,
        ledger: &ledger,
    };
    let needs_a_person = statement.needs_a_person();
    let approval = row
        .approval()
        .filter(|_| statement.choices().contains(&Choice::Approve));
    ledger.told = Some(Told {
        reason,
        settings: controller.settings.base.digest(),
        base: row.change_facts.as_ref().and_then(|facts| facts.base),
        mark,
        approval,
    });
    if let Some(head) = &ledger.head
        && forge_item.pull.is_some()
    {
        writes.extend(status(forge_item, head, reason));
    }

    let name = attention_label(controller.settings.base.forge());
    let has_pull = forge_item.pull.is_some()
        || writes
            .iter()
            .any(|write| matches!(write, Write::OpenPull(_)));
    let on_issue = forge_item
        .is_from_issue()
        .then_some((&forge_item.source, !has_pull));
    for (item, is_asked_here) in on_issue
        .into_iter()
        .chain(forge_item.pull.as_ref().map(|pull| (&pull.issue, true)))
    {
        let is_set = is_asked_here && needs_a_person;
        writes.extend((item.has_label(&name) != is_set).then(|| Write::Label {
            number: item.number,
            name: name.clone(),
            is_set,
        }));
    }
    if forge_item.pull.is_some() && forge_item.is_from_issue() {
        ledger.pull = Some(forge_item.item.number);
        let of_issue = forge_item
            .ledger_post(forge_item.source.number)
            .and_then(|post| Ledger::parse(&post.body));
        if of_issue.is_none_or(|of_issue| of_issue.pull != ledger.pull) {
            writes.push(Write::Ledger {
                number: forge_item.source.number,
                ledger: ledger.clone(),
                message: String::new(),
            });
        }
    }
    writes.push(Write::Ledger {
        number: forge_item.item.number,
        message: Statement {
            settings,
            row,
            reason,
            ledger: &ledger,
        }
        .text(),
        ledger,
    });
    Ok(writes)
}

/// Adds the ledger's head to those at which the change has converged, if it has.
fn note_converged_head(row: &Row, ledger: &mut Ledger) {
    let (Some(change), Some(head)) = (&row.facts.change, &ledger.head) else {
        return;
    };
    if row.decision.reason == Reason::Converged {
        ledger
            .converged
            .take_if(|converged| converged.content_id != change.content_id);
        let heads = &mut ledger
            .converged
            .get_or_insert_with(|| ConvergedHeads {
                content_id: change.content_id.clone(),
                heads: Vec::new(),
                statuses: Default::default(),
            })
            .heads;
        heads.retain(|earlier| earlier != head);
        heads.push(head.clone());
        heads.drain(..heads.len().saturating_sub(HEADS_KEPT));
    }
    let statuses = row.facts.forge.iter().flat_map(|forge| &forge.statuses);
    if let Some(converged) = &mut ledger.converged {
        converged
            .statuses
            .extend(statuses.map(|status| status.name.clone()));
    }
}

fn push_write(
    repo: &Repo,
    row: &Row,
    forge_item: &ForgeItem,
    ledger: &mut Ledger,
) -> Result<Option<Write>> {
    let Some((checkout, destination)) = row
        .checkout
        .as_ref()
        .and_then(|checkout| Some((checkout, checkout.destination(forge_item, &row.history)?)))
    else {
        return Ok(None);
    };
    let commit = checkout.commit;
    let head = forge_item.head.as_ref().and_then(|head| head.parse().ok());
    if repo.worktree().ancestry(head, Some(commit))? != Ancestry::Descends {
        let message = "its worktree has rewritten commits that were pushed, and Belay rewrites none on a forge; rebase it onto them";
        return Err(Problem::new(Gap::Refused, message).into());
    }
    Ok(match destination {
        Destination::Branch => {
            (ledger.head, ledger.parked) = (Some(commit.to_string()), None);
            Some(Write::Push {
                commit,
                branch: forge_item.branch(),
            })
        }
        Destination::Parking => {
            let before = ledger.parked.replace(commit.to_string());
            (before != ledger.parked).then(|| Write::Park {
                commit,
                reference: forge_item.parking_ref(),
            })
        }
    })
}

fn new_pull(controller: &Controller, row: &Row, forge_item: &ForgeItem) -> Result<NewPull> {
    Ok(NewPull {
        title: one_line(&forge_item.source.title, TITLE_LIMIT),
        body: format!(
            "Closes #{}\n\n{}",
            forge_item.source.number,
            description::section(controller, row)?
        ),
        branch: forge_item.branch(),
        base: controller
            .reader()?
            .default_branch
            .ok_or(Error::NoDefaultBranch)?,
    })
}

/// The write that sets Belay's status on `head`, or `None` if the commit has it already.
fn status(forge_item: &ForgeItem, head: &str, reason: Reason) -> Option<Write> {
    use Reason::*;
    let (state, evidence) = match reason {
        Converged => (StatusState::Success, Evidence::Passed),
        CheckFailed | CheckFlaky | Conflict | FindingsOpen | AttemptsExhausted | MaxRounds
        | RunCeiling | CostCeiling => (StatusState::Failure, Evidence::Failed),
        _ => (StatusState::Pending, Evidence::Missing),
    };
    let is_set = forge_item.head.as_deref() == Some(head)
        && forge_item
            .statuses
            .iter()
            .any(|status| status.name == STATUS && status.state == evidence);
    // A pending status is not rewritten when the reason changes, so its text is general.
    let description = if state == StatusState::Pending {
        "not settled; see Belay's comment"
    } else {
        reason_text_for_forge(reason)
    };
    (!is_set).then(|| Write::Status {
        commit: head.to_owned(),
        state,
        description,
    })
}
