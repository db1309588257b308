//! Answering a question about a forge's item. The answer is a comment or a label on the forge, so
//! that every controller sees it.

use belay_forge::{Forge, Since};
use belay_history::config::forge::Served;
use belay_records::internal::control::{Choice, Gap, Reason};

use crate::error::forge_problem::Problem;
use crate::forge::item::ForgeItem;
use crate::forge::reply::Reply;
use crate::{Controller, Result, Row};

impl Row {
    /// The commit, or the digest of the issue's text, that `choice` would be bound to.
    pub fn mark(&self, choice: Choice) -> Option<String> {
        let forge_item = self.on_forge()?;
        match choice {
            Choice::Admit => forge_item.admission_mark(),
            Choice::Merge => forge_item.head.clone(),
            Choice::Approve => forge_item.ledger.told.as_ref()?.mark.clone(),
            _ => None,
        }
    }

    /// The text of the comment that answers `choice`, for a person who would rather post it.
    pub fn reply(&self, choice: Choice) -> Option<String> {
        self.on_forge()?;
        Reply::text(choice, self.mark(choice).as_deref())
    }
}

impl ForgeItem {
    /// The choices that are available at any time.
    pub(crate) fn anytime_choices(&self) -> Vec<Choice> {
        let hold = self.is_served.then_some(if self.is_held() {
            Choice::EndHold
        } else {
            Choice::Hold
        });
        hold.into_iter()
            .chain([if self.is_labelled {
                Choice::Close
            } else {
                Choice::Admit
            }])
            .collect()
    }
}

pub(crate) fn answer_on_forge(
    controller: &Controller,
    row: &Row,
    forge_item: &ForgeItem,
    choice: Choice,
) -> Result<()> {
    let reader = controller.reader()?;
    let forge = &reader.link.forge;
    let label = &reader.settings.ready_label;
    let is_asked = row.decision.reason == Reason::OutsideNotAdmitted;
    let needs_label = choice == Choice::Admit && !forge_item.is_labelled && !is_asked;
    let reply = row
        .reply(choice)
        .filter(|_| !needs_label || forge_item.is_from_fork());
    reader
        .link
        .require_writable(reply.clone().filter(|_| !needs_label))?;
    require_person_with_write_access(&**forge)?;
    // Removing the label is not enough: it would still be served, and an old answer could merge it.
    if choice == Choice::Close
        && !forge_item.is_from_issue()
        && reader.settings.pull_requests == Served::All
        && !forge_item.is_held()
    {
        forge.comment(
            forge_item.item.number,
            &Reply::text(Choice::Hold, None).unwrap_or_default(),
        )?;
    }
    if needs_label {
        forge.add_label(forge_item.source.number, label)?;
    } else if choice == Choice::Close {
        forge.remove_label(forge_item.source.number, label)?;
    }
    if let Some(reply) = reply {
        forge.comment(forge_item.item.number, &reply)?;
    }
    Ok(())
}

pub(crate) fn revise_on_forge(
    controller: &Controller,
    forge_item: &ForgeItem,
    text: &str,
) -> Result<()> {
    let link = controller.reader()?.link;
    link.require_writable(Reply::text(Choice::Revise, Some("TEXT")))?;
    require_person_with_write_access(&*link.forge)?;
    let reply = Reply::text(Choice::Revise, Some(text)).unwrap_or_default();
    Ok(link
        .forge
        .comment(forge_item.item.number, &reply)
        .map(drop)?)
}

fn require_person_with_write_access(forge: &dyn Forge) -> Result<()> {
    let own = forge.account(Since::NOW)?;
    if own.map_or(Ok(false), |login| forge.can_write(&login, Since::NOW))? {
        return Ok(());
    }
    let message =
        "the answer would not count, since the token is not that of a person with write access";
    Err(Problem::new(Gap::PermissionMissing, message).into())
}
