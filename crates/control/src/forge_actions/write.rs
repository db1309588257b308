//! The kinds of write to a forge, and the code that makes them.

use belay_forge::{Forge, NewPull, NewReview, Thread};
use belay_records::internal::control::{Gap, StatusState};
use belay_records::internal::text::count;
use belay_worktree::GitId;

use crate::error::forge_problem::Problem;
use crate::forge::item::ForgeItem;
use crate::forge::posts::STATUS;
use crate::history::ledger::Ledger;
use crate::{Controller, Result};

#[allow(
    clippy::large_enum_variant,
    reason = "a pass plans a handful, and most lists end in a ledger"
)]
pub(super) enum Write {
    Push {
        commit: GitId,
        branch: String,
    },
    Park {
        commit: GitId,
        reference: String,
    },
    OpenPull(NewPull),
    /// Replace the pull request's description.
    Describe(String),
    Review(Review),
    Resolve(Thread),
    Comment(String),
    Status {
        commit: String,
        state: StatusState,
        description: &'static str,
    },
    Label {
        number: u64,
        name: String,
        is_set: bool,
    },
    Ledger {
        number: u64,
        ledger: Ledger,
        message: String,
    },
}

pub(super) struct Review {
    pub inline: NewReview,
    /// The fallback with all findings in its body, for a forge whose diff differs from git's.
    pub body_only: NewReview,
}

impl Review {
    pub fn submit(&self, forge: &dyn Forge, number: u64) -> belay_forge::Result<()> {
        match forge.submit_review(number, &self.inline) {
            Err(belay_forge::Error::Refused(_)) if !self.inline.remarks.is_empty() => {
                forge.submit_review(number, &self.body_only)
            }
            submitted => submitted,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tense {
    Planned,
    Done,
}

impl Write {
    pub fn describe(&self, tense: Tense) -> String {
        let (planned, done, what) = match self {
            Self::Push { commit, branch: to }
            | Self::Park {
                commit,
                reference: to,
            } => (
                "push",
                "pushed",
                format!("{:.7} to {to}", commit.to_string()),
            ),
            Self::OpenPull(pull) => (
                "open",
                "opened",
                format!("a pull request against {}", pull.base),
            ),
            Self::Review(review) => (
                "submit",
                "submitted",
                match review.inline.remarks.len() {
                    0 => "a review".to_owned(),
                    remarks => format!("a review with {}", count(remarks, "remark")),
                },
            ),
            Self::Describe(_) => ("update", "updated", "the description".to_owned()),
            Self::Resolve(_) => ("resolve", "resolved", "a thread".to_owned()),
            Self::Comment(_) => ("add", "added", "a comment".to_owned()),
            Self::Status { state, .. } => ("set", "set", format!("the status to {state}")),
            Self::Label {
                name, is_set: true, ..
            } => ("add", "added", format!("the label {name}")),
            Self::Label { name, .. } => ("remove", "removed", format!("the label {name}")),
            Self::Ledger { number, .. } => {
                ("update", "updated", format!("Belay's comment on #{number}"))
            }
        };
        format!(
            "{} {what}",
            if tense == Tense::Done { done } else { planned }
        )
    }
}

/// Makes the writes in order, up to the first that fails. Returns a description of them.
pub(super) fn write_all(
    controller: &Controller,
    forge_item: &ForgeItem,
    writes: Vec<Write>,
    pushed: &dyn Fn(GitId) -> Result<()>,
) -> Result<String> {
    let reader = controller.reader()?;
    let forge = &*reader.link.forge;
    let origin = reader.link.origin(&controller.repo);
    let number = forge_item.item.number;
    reader.link.require_writable(None)?;
    reader.require_trusted_account()?;
    let summary = Vec::from_iter(writes.iter().map(|write| write.describe(Tense::Done))).join("; ");
    let mut opened = None;
    for write in writes {
        controller.confirm_lease(forge_item)?;
        match write {
            Write::Push { commit, branch } => match origin.push(
                commit,
                &format!("refs/heads/{branch}"),
                forge_item.head.as_deref(),
            ) {
                Err(error) if error.to_string().contains("stale info") => {
                    return Ok("not pushed, since its head has moved".to_owned());
                }
                result => result
                    .map_err(Problem::of_git)
                    .and_then(|()| pushed(commit))?,
            },
            Write::Park { commit, reference } => origin
                .overwrite(commit, &reference)
                .map_err(Problem::of_git)?,
            Write::OpenPull(pull) => opened = Some(forge.open_pull(&pull)?.issue.number),
            Write::Describe(body) => forge.describe_pull(number, &body)?,
            Write::Review(review) => review.submit(forge, number)?,
            Write::Resolve(thread) => forge.resolve_thread(&thread)?,
            Write::Comment(body) => _ = forge.comment(number, &body)?,
            Write::Status {
                commit,
                state,
                description,
            } => forge.set_status(&commit, STATUS, state, description)?,
            Write::Label {
                number,
                name,
                is_set: true,
            } => forge.add_label(number, &name)?,
            Write::Label { number, name, .. } => forge.remove_label(number, &name)?,
            Write::Ledger {
                number,
                mut ledger,
                mut message,
            } => {
                ledger.pull = opened.or(ledger.pull);
                if let Some(pull) = ledger.pull.filter(|pull| *pull != number) {
                    message = format!("**Belay**: the work goes on in #{pull}.");
                }
                let body = format!("{}\n{message}", ledger.hidden()?);
                let post = match forge_item.ledger_post(number) {
                    Some(post) => forge.edit_comment(post.id, &body)?,
                    None => forge.comment(number, &body)?,
                };
                if Ledger::parse(&post.body) != Some(ledger) || !reader.is_trusted(&post.author)? {
                    let message = format!(
                        "Belay's comment, as {}, does not count: that account needs write access, or a place among the `accounts` in [forge]",
                        post.author
                    );
                    return Err(Problem::new(Gap::LedgerUnreadable, message).into());
                }
            }
        }
    }
    Ok(summary)
}
