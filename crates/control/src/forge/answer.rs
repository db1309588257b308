//! A person's answer about a forge's item. It is a comment or a label there, so that every
//! controller hears it.

use belay_forge::Since;
use belay_history::config::forge::Served;
use belay_records::internal::control::{Choice, Gap, Reason};

use super::Problem;
use super::item::ForgeItem;
use super::reply::Reply;
use crate::{Controller, Result, Row};

impl Row {
    /// The commit, or the digest of the issue's text, that `choice` would be bound to.
    pub fn mark(&self, choice: Choice) -> Option<String> {
        let remote = self.on_forge()?;
        match choice {
            Choice::Admit => remote.admission_mark(),
            Choice::Merge => remote.head.clone(),
            Choice::Approve => remote.ledger.told.as_ref()?.mark.clone(),
            _ => None,
        }
    }

    /// The comment that makes `choice`, for someone who would rather write it there.
    pub fn reply(&self, choice: Choice) -> Option<String> {
        Reply::text(choice, self.on_forge().and(self.mark(choice)).as_deref())
            .filter(|_| self.on_forge().is_some())
    }
}

impl ForgeItem {
    /// Those that are open to a person at any time.
    pub(crate) fn standing_choices(&self) -> Vec<Choice> {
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
    remote: &ForgeItem,
    choice: Choice,
) -> Result<()> {
    let reader = controller.reader()?;
    let forge = &reader.link.forge;
    let label = &reader.settings.ready_label;
    let is_asked = row.decision.reason == Reason::OutsideNotAdmitted;
    let needs_label = choice == Choice::Admit && !remote.is_labelled && !is_asked;
    let reply = row
        .reply(choice)
        .filter(|_| !needs_label || remote.is_from_fork());
    reader
        .link
        .require_writable(reply.clone().filter(|_| !needs_label))?;
    let own = forge.account(Since::NOW)?;
    if !own.map_or(Ok(false), |login| forge.can_write(&login, Since::NOW))? {
        let words =
            "the answer would not count, since the token is not that of a person with write access";
        return Err(Problem::new(Gap::PermissionMissing, words).into());
    }
    // Without its label it would still be served, and an earlier answer could merge it.
    if choice == Choice::Close
        && !remote.is_from_issue()
        && reader.settings.pull_requests == Served::All
        && !remote.is_held()
    {
        forge.comment(
            remote.item.number,
            &Reply::text(Choice::Hold, None).unwrap_or_default(),
        )?;
    }
    if needs_label || choice == Choice::Close {
        forge.set_label(remote.source.number, label, needs_label)?;
    }
    if let Some(reply) = reply {
        forge.comment(remote.item.number, &reply)?;
    }
    Ok(())
}
