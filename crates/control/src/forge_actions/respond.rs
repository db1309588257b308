//! Responding to what people and CI have done on a forge: each `/belay` comment gets an answer, and
//! Belay's own comment stays true. None of this changes what was decided.

use belay_records::internal::control::{Choice, ForgeFacts, ItemState, Reason};
use belay_records::internal::text::list;
use belay_runs::markdown::escape;

use super::comment_text::Statement;
use super::write::{self, Write};
use crate::forge::item::ForgeItem;
use crate::forge::posts::{self, attention_label};
use crate::forge::reply::{self, Command, Reply};
use crate::{Controller, Row};

/// How many comments one answer goes into. The others are answered by the next one.
const ANSWERED_AT_ONCE: usize = 50;

/// Whether the row has a response to write.
pub(crate) fn is_due(controller: &Controller, row: &Row) -> bool {
    row.on_forge()
        .is_some_and(|forge_item| !planned_writes(controller, row, forge_item).is_empty())
}

/// Makes the row's responses. Returns a message about them.
pub(crate) fn respond(controller: &mut Controller, row: &Row) -> Option<String> {
    let forge_item = row.on_forge()?;
    let written = super::reread_if_unchanged(controller, forge_item).and_then(|fresh| {
        let write = |fresh: ForgeItem| {
            write::write_all(
                controller,
                &fresh,
                planned_writes(controller, row, &fresh),
                &|_| Ok(()),
            )
        };
        fresh.map(write).transpose()
    });
    super::note_outcome(controller, forge_item, written)
        .unwrap_or_else(Some)
        .filter(|message| !message.is_empty())
}

pub(super) fn planned_writes(
    controller: &Controller,
    row: &Row,
    forge_item: &ForgeItem,
) -> Vec<Write> {
    let may_write =
        |forge: &&ForgeFacts| forge.is_served && forge.may_write && forge.first_gap().is_none();
    let Some(forge) = row
        .facts
        .forge
        .as_ref()
        .filter(may_write)
        .filter(|_| row.facts.state == ItemState::Open)
    else {
        return Vec::new();
    };
    let mut writes = Vec::from_iter(answers(row, forge_item));
    let is_at_rest = !row.is_wanted() && row.facts.worker.is_none();
    if is_at_rest && forge.told == Some(Reason::Converged) {
        let number = forge_item.item.number;
        let statement = Statement {
            settings: &controller.settings,
            row,
            reason: Reason::Converged,
            ledger: &forge_item.ledger,
        };
        let name = attention_label(controller.settings.base.forge());
        let is_set = statement.needs_a_person();
        if forge_item.item.has_label(&name) != is_set {
            writes.push(Write::Label {
                number,
                name,
                is_set,
            });
        }
        let message = statement.text();
        if forge_item
            .ledger_post(number)
            .is_some_and(|post| !post.body.trim_end().ends_with(&message))
        {
            writes.push(Write::Ledger {
                number,
                ledger: forge_item.ledger.clone(),
                message,
            });
        }
    }
    writes
}

/// One comment that answers the commands which have come since the last such comment.
fn answers(row: &Row, forge_item: &ForgeItem) -> Option<Write> {
    let answered = forge_item
        .posts
        .iter()
        .filter_map(|(_, post)| posts::answered_up_to(&post.body))
        .max();
    let new = forge_item
        .commands
        .iter()
        .filter(|command| Some(command.comment) > answered);
    let new = Vec::from_iter(new.take(ANSWERED_AT_ONCE));
    let lines = new.iter().map(|command| {
        format!(
            "**Belay** to {}: {}",
            escape(&command.author),
            answer(row, forge_item, command)
        )
    });
    Some(Write::Comment(posts::answer(
        new.last()?.comment,
        &Vec::from_iter(lines).join("\n\n"),
    )))
}

/// What becomes of one command. It quotes nothing of it.
fn answer(row: &Row, forge_item: &ForgeItem, command: &Command) -> String {
    if !command.has_write_access {
        return "only someone with write access can tell Belay what to do.".to_owned();
    }
    let Some(reply) = forge_item
        .replies
        .iter()
        .find(|reply| reply.comment == command.comment)
    else {
        let choices = reply::CHOICES.map(|choice| format!("`{choice}`"));
        return format!(
            "that was not understood. `/belay` takes one of {}; after `revise`, say what to change.",
            list(&choices)
        );
    };
    let names = |mark: Option<&String>| mark.is_some() && reply.mark.as_ref() == mark;
    let instead = |what: &str| match Reply::text(reply.choice, row.mark(reply.choice).as_deref()) {
        Some(line) => format!(
            "that does not name {what} as it is now, so nothing was done. Once you have read it, comment `{line}`"
        ),
        None => "there is no commit yet, so nothing was done.".to_owned(),
    };
    let mut earlier_heads = forge_item
        .ledger
        .converged
        .iter()
        .flat_map(|converged| &converged.heads);
    let mut unapplied = forge_item.unapplied_replies();
    match reply.choice {
        Choice::Merge if names(forge_item.head.as_ref()) || earlier_heads.any(|head| names(Some(head))) => {
            "it will be merged once it has passed with the default branch as that is now, and no status or review stands against it.".to_owned()
        }
        Choice::Merge => instead("the head"),
        Choice::Admit if names(forge_item.admission_mark().as_ref()) => "admitted.".to_owned(),
        Choice::Admit => instead("the whole id of the work"),
        Choice::Approve if forge_item.ledger.has_applied(reply.comment) || unapplied.any(|it| it.comment == reply.comment) => "approved.".to_owned(),
        Choice::Approve if forge_item.ledger.told.as_ref().is_some_and(|told| told.approval.is_some()) => instead("the commit"),
        Choice::Approve => "nothing waits for an approval.".to_owned(),
        Choice::Revise if row.facts.author.is_some() => "that goes to its author.".to_owned(),
        Choice::Revise => "Belay has no author that may push to this branch, so nothing was done.".to_owned(),
        Choice::Hold => "it is on hold until `/belay end_hold`.".to_owned(),
        Choice::EndHold => "the work goes on.".to_owned(),
        _ => "its allowance is renewed.".to_owned(),
    }
}
