//! The writes to a forge, and making them.

use belay_forge::{Forge, NewPull, NewReview, Thread};
use belay_records::internal::control::{Gap, StatusState};
use belay_records::internal::text::count;
use belay_worktree::GitId;

use super::Problem;
use super::item::ForgeItem;
use super::ledger::Ledger;
use super::posts::STATUS;
use crate::{Controller, Result};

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
        words: String,
    },
}

pub(super) struct Review {
    pub on_lines: NewReview,
    /// For a forge whose diff has other lines than git's.
    pub in_one: NewReview,
}

impl Review {
    pub fn submit(&self, forge: &dyn Forge, number: u64) -> belay_forge::Result<()> {
        match forge.submit_review(number, &self.on_lines) {
            Err(belay_forge::Error::Refused(_)) if !self.on_lines.remarks.is_empty() => {
                forge.submit_review(number, &self.in_one)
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
    pub fn in_words(&self, tense: Tense) -> String {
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
                match review.on_lines.remarks.len() {
                    0 => "a review".to_owned(),
                    remarks => format!("a review with {}", count(remarks, "remark")),
                },
            ),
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

/// In order, up to the first that fails. Returns them in words.
pub(super) fn write_all(
    controller: &Controller,
    remote: &ForgeItem,
    writes: Vec<Write>,
    pushed: &dyn Fn(GitId) -> Result<()>,
) -> Result<String> {
    let reader = controller.reader()?;
    let forge = &*reader.link.forge;
    let origin = reader.link.origin(&controller.repo);
    let number = remote.item.number;
    reader.link.require_writable(None)?;
    reader.require_trusted_account()?;
    let said = Vec::from_iter(writes.iter().map(|write| write.in_words(Tense::Done))).join("; ");
    let mut opened = None;
    for write in writes {
        controller.confirm_lease(remote)?;
        match write {
            Write::Push { commit, branch } => match origin.push(
                commit,
                &format!("refs/heads/{branch}"),
                remote.head.as_deref(),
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
                is_set,
            } => forge.set_label(number, &name, is_set)?,
            Write::Ledger {
                number,
                mut ledger,
                mut words,
            } => {
                ledger.pull = opened.or(ledger.pull);
                if let Some(pull) = ledger.pull.filter(|pull| *pull != number) {
                    words = format!("**Belay**: the work goes on in #{pull}.");
                }
                let body = format!("{}\n{words}", ledger.hidden()?);
                let post = match remote.ledger_post(number) {
                    Some(post) => forge.edit_comment(post.id, &body)?,
                    None => forge.comment(number, &body)?,
                };
                if Ledger::parse(&post.body) != Some(ledger) || !reader.is_trusted(&post.author)? {
                    let words = format!(
                        "Belay's comment, as {}, does not count: that account needs write access, or a place among the `accounts` in [forge]",
                        post.author
                    );
                    return Err(Problem::new(Gap::LedgerUnreadable, words).into());
                }
            }
        }
    }
    Ok(said)
}
