//! What a forge lacks of an item, as a list of writes. Whatever is there already is left out, and the
//! ledger comes last, so a crash anywhere leaves the rest to the next pass.

use belay_forge::NewPull;
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_records::internal::control::{Act, Choice, Evidence, Gap, Reason, StatusState};
use belay_records::internal::text::one_line;
use belay_runs::markdown::escape;
use belay_worktree::{Ancestry, GitId};

use super::effects::{add_objections, comments};
use super::facts::Destination;
use super::item::ForgeItem;
use super::ledger::{Ledger, Told};
use super::posts::{STATUS, attention_label};
use super::write::{Tense, Write};
use super::{Problem, comment_text, effects, said_on_forge, write};
use crate::history::Entry;
use crate::{Controller, Error, Result, Row};

const TITLE_LIMIT: usize = 250;

/// What carrying out the Decision of `row` would write to its forge, in words.
pub fn would_write(controller: &Controller, row: &Row) -> Result<Vec<String>> {
    let Some(remote) = row.on_forge() else {
        return Ok(Vec::new());
    };
    Ok(match (row.decision.act, &remote.head) {
        (Some(Act::Publish), _) => planned_writes(controller, row, remote)?
            .iter()
            .map(|write| write.in_words(Tense::Planned))
            .collect(),
        (Some(Act::Merge), Some(head)) => vec![format!(
            "merge {head:.7} (method: {})",
            controller.settings.base.forge().merge_method
        )],
        _ if row.decision.admit.is_some() => vec![format!(
            "note the job in Belay's comment on #{}",
            remote.item.number
        )],
        _ => Vec::new(),
    })
}

pub(super) fn publish(controller: &Controller, row: &Row, remote: &ForgeItem) -> Result<String> {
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
        && checkout.is_at(remote.head.as_ref())
        && !row.history.goes_on_from(remote)
    {
        synced(checkout.commit)?;
    }
    write::write_all(
        controller,
        remote,
        planned_writes(controller, row, remote)?,
        &synced,
    )
}

/// A job that ends here takes its store with it, so the forge must still learn what was spent.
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
    let remote = controller.reader()?.again(decided)?;
    let mut ledger = remote.ledger.clone();
    let number = remote.item.number;
    if act == Act::Publish {
        (ledger.events, ledger.told) = (row.history.events(), None);
        add_objections(
            row,
            &effects::applied_effects(&controller.repo, row)?,
            &mut ledger.objections,
        );
    }
    let words = format!(
        "**Belay** cannot go on: {}",
        escape(&TextScreen::new(&controller.repo)?.redact(&problem.words))
    );
    let is_told = ledger == remote.ledger
        && remote
            .ledger_post(number)
            .is_some_and(|post| post.body.trim_end().ends_with(&words));
    let name = attention_label(controller.settings.base.forge());
    let label = (!remote.item.labels.contains(&name)).then_some(Write::Label {
        number,
        name,
        is_set: true,
    });
    let writes = (!is_told)
        .then_some(Write::Ledger {
            number,
            ledger,
            words,
        })
        .into_iter()
        .chain(label);
    write::write_all(controller, &remote, writes.collect(), &|_| Ok(())).map(drop)
}

fn planned_writes(controller: &Controller, row: &Row, remote: &ForgeItem) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    let reason = row.decision.reason;
    let mut ledger = Ledger {
        head: remote.head.clone(),
        events: row.history.events(),
        ..remote.ledger.clone()
    };
    ledger.parked.take_if(|_| remote.ledger.head != remote.head);
    let mut mark = remote.admission_mark();
    if let Some(checkout) = row.checkout.as_ref().filter(|_| remote.is_admitted) {
        writes.extend(push_write(&controller.repo, row, remote, &mut ledger)?);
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
        if remote.pull.is_none() && ledger.head.is_some() {
            writes.push(Write::OpenPull(new_pull(controller, remote)?));
        }
        let effects = effects::applied_effects(&controller.repo, row)?;
        if remote.pull.is_some() && is_pushed {
            writes.extend(effects::review_writes(
                controller,
                row,
                remote,
                &effects,
                checkout.commit,
            )?);
        }
        writes.extend(comments(remote, &effects));
        add_objections(row, &effects, &mut ledger.objections);
        ledger.contract = remote.is_from_issue().then(|| remote.contract());
        mark = Some(checkout.commit.to_string());
    }
    let asked = comment_text::choices_for_people(&controller.settings, row);
    let approval = asked
        .contains(&Choice::Approve)
        .then(|| row.approval())
        .flatten();
    ledger.told = Some(Told {
        reason,
        settings: controller.settings.base.digest(),
        mark,
        approval,
    });
    writes.extend(
        ledger
            .head
            .as_ref()
            .filter(|_| remote.pull.is_some())
            .and_then(|head| status(remote, head, reason)),
    );

    let name = attention_label(controller.settings.base.forge());
    let has_pull = remote.pull.is_some()
        || writes
            .iter()
            .any(|write| matches!(write, Write::OpenPull(_)));
    let on_issue = remote
        .is_from_issue()
        .then_some((&remote.source, !has_pull));
    for (item, is_asked_here) in on_issue
        .into_iter()
        .chain(remote.pull.as_ref().map(|pull| (&pull.issue, true)))
    {
        let is_set = is_asked_here && !asked.is_empty();
        writes.extend(
            (item.labels.contains(&name) != is_set).then(|| Write::Label {
                number: item.number,
                name: name.clone(),
                is_set,
            }),
        );
    }
    if remote.pull.is_some() && remote.is_from_issue() {
        ledger.pull = Some(remote.item.number);
        let of_issue = remote
            .ledger_post(remote.source.number)
            .and_then(|post| Ledger::parse(&post.body));
        if of_issue.is_none_or(|of_issue| of_issue.pull != ledger.pull) {
            writes.push(Write::Ledger {
                number: remote.source.number,
                ledger: ledger.clone(),
                words: String::new(),
            });
        }
    }
    writes.push(Write::Ledger {
        number: remote.item.number,
        words: comment_text::ledger_comment(&controller.settings, row, &ledger),
        ledger,
    });
    Ok(writes)
}

fn push_write(
    repo: &Repo,
    row: &Row,
    remote: &ForgeItem,
    ledger: &mut Ledger,
) -> Result<Option<Write>> {
    let Some((checkout, destination)) = row
        .checkout
        .as_ref()
        .and_then(|checkout| Some((checkout, checkout.destination(remote, &row.history)?)))
    else {
        return Ok(None);
    };
    let commit = checkout.commit;
    let head = remote.head.as_ref().and_then(|head| head.parse().ok());
    if repo.worktree().ancestry(head, Some(commit))? != Ancestry::Descends {
        let words = "its worktree has rewritten commits that were pushed, and Belay rewrites none on a forge; rebase it onto them";
        return Err(Problem::new(Gap::Refused, words).into());
    }
    Ok(match destination {
        Destination::Branch => {
            (ledger.head, ledger.parked) = (Some(commit.to_string()), None);
            Some(Write::Push {
                commit,
                branch: remote.branch(),
            })
        }
        Destination::Parking => {
            let before = ledger.parked.replace(commit.to_string());
            (before != ledger.parked).then(|| Write::Park {
                commit,
                reference: remote.parking(),
            })
        }
    })
}

fn new_pull(controller: &Controller, remote: &ForgeItem) -> Result<NewPull> {
    Ok(NewPull {
        title: one_line(&remote.source.title, TITLE_LIMIT),
        body: format!(
            "Closes #{}\n\nA coding agent wrote this. Belay's comment below says how it stands.",
            remote.source.number
        ),
        branch: remote.branch(),
        base: controller
            .reader()?
            .default_branch
            .ok_or(Error::NoDefaultBranch)?,
    })
}

/// `None` if the commit has it already.
fn status(remote: &ForgeItem, head: &str, reason: Reason) -> Option<Write> {
    use Reason::*;
    let (state, evidence) = match reason {
        Converged => (StatusState::Success, Evidence::Passed),
        CheckFailed | CheckFlaky | FindingsOpen | AttemptsExhausted | MaxRounds | RunCeiling
        | CostCeiling => (StatusState::Failure, Evidence::Failed),
        _ => (StatusState::Pending, Evidence::Missing),
    };
    let is_set = remote.head.as_deref() == Some(head)
        && remote
            .statuses
            .iter()
            .any(|status| status.name == STATUS && status.state == evidence);
    // A pending status stands through several reasons.
    let description = if state == StatusState::Pending {
        "not settled; see Belay's comment"
    } else {
        said_on_forge(reason)
    };
    (!is_set).then(|| Write::Status {
        commit: head.to_owned(),
        state,
        description,
    })
}
