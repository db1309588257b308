//! One pull request or issue as it was read from the forge, and what follows from that alone.

use belay_forge::{Comment, Issue, Pull, Review, Stance, Status};
use belay_records::internal::control::{Choice, Item, ItemState, Read, Token};
use belay_records::{Digest, Slug};

use super::goal::goal_of;
use super::reply::{Command, Reply, SHORT_ID};
use crate::error::forge_problem::Problem;
use crate::history::ChangeRequest;
use crate::history::ledger::{AppliedReply, ConvergedHeads, Ledger};

pub(crate) const ISSUE_BRANCHES: &str = "belay/issue-";

#[derive(Debug, Clone)]
pub(crate) struct ForgeItem {
    /// The pull request, or the issue until there is one.
    pub item: Issue,
    /// The item that has the label and states the task: the originating issue, or else `item`.
    pub source: Issue,
    pub pull: Option<Pull>,
    pub head: Option<String>,
    /// The item's state. An open issue has the state of the pull request that it became.
    pub state: ItemState,
    pub is_labelled: bool,
    /// Whether the repository has Belay work on it.
    pub is_served: bool,
    /// Whether someone with write access vouches for its present code and text.
    pub is_admitted: bool,
    /// The ledger on `item`, or else the one on `source`.
    pub ledger: Ledger,
    /// Belay's own comments, each with the number of the item that it is on.
    pub posts: Vec<(u64, Comment)>,
    /// The replies of people with write access, oldest first.
    pub replies: Vec<Reply>,
    /// Every comment that is addressed to Belay, oldest first.
    pub commands: Vec<Command>,
    pub statuses: Vec<Status>,
    /// The reviews, without those that look like Belay's but come from an untrusted account.
    pub reviews: Vec<Review>,
    /// What people with write access have asked for in their reviews.
    pub review_requests: Vec<ChangeRequest>,
    pub reads: Vec<Read>,
    pub problem: Option<Problem>,
}

pub(crate) fn branch_of_issue(number: u64) -> String {
    format!("{ISSUE_BRANCHES}{number}")
}

impl ForgeItem {
    /// Creates an item whose details have not been read yet.
    pub fn new(source: Issue, pull: Option<Pull>) -> Self {
        let item = pull.as_ref().map_or(&source, |pull| &pull.issue).clone();
        Self {
            head: pull.as_ref().map(|pull| pull.head.clone()),
            state: if source.state == ItemState::Open {
                item.state
            } else {
                source.state
            },
            item,
            source,
            pull,
            is_labelled: false,
            is_served: false,
            is_admitted: false,
            ledger: Ledger::default(),
            posts: Vec::new(),
            replies: Vec::new(),
            commands: Vec::new(),
            review_requests: Vec::new(),
            statuses: Vec::new(),
            reviews: Vec::new(),
            reads: Vec::new(),
            problem: None,
        }
    }

    pub fn is_numbered(&self, number: u64) -> bool {
        self.item.number == number || self.source.number == number
    }

    pub fn is_from_issue(&self) -> bool {
        self.pull.is_none() || self.source.number != self.item.number
    }

    pub fn is_from_fork(&self) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.is_from_fork)
    }

    pub fn name(&self, repo: Token) -> Item {
        let number = self.item.number;
        match self.pull {
            Some(_) => Item::PullRequest { repo, number },
            None => Item::Issue { repo, number },
        }
    }

    /// The item that the work began as. It stays the same when an issue gets its pull request.
    pub fn origin(&self, repo: Token) -> Item {
        if self.is_from_issue() {
            Item::Issue {
                repo,
                number: self.source.number,
            }
        } else {
            self.name(repo)
        }
    }

    pub fn branch(&self) -> String {
        self.pull
            .as_ref()
            .map_or_else(|| self.own_branch(), |pull| pull.branch.clone())
    }

    /// The local branch. It is not the pull request's own name, which may be a person's branch.
    pub fn own_branch(&self) -> String {
        if self.is_from_issue() {
            branch_of_issue(self.source.number)
        } else {
            format!("belay/pr-{}", self.source.number)
        }
    }

    pub fn slug(&self) -> Slug {
        Slug::suggest(&self.own_branch().replace('/', "-")).unwrap_or_default()
    }

    /// The ref for commits that await approval. It is outside every branch, so no CI runs on it.
    pub fn parking_ref(&self) -> String {
        format!("refs/belay/parked/{}", self.source.number)
    }

    pub fn goal_digest(&self) -> Digest {
        Digest::of(goal_of(&self.source).as_bytes())
    }

    /// What `admit` must name: an issue's text, or a pull request's head.
    pub fn admission_mark(&self) -> Option<String> {
        if self.is_from_issue() {
            Some(format!("{:.40}", self.goal_digest()))
        } else {
            self.head.clone()
        }
    }

    pub fn has_reply(&self, choice: Choice, mark: Option<&str>) -> bool {
        mark.is_some()
            && self
                .replies
                .iter()
                .any(|reply| reply.choice == choice && reply.mark.as_deref() == mark)
    }

    /// Gives the whole id to each reply that names a known commit as Belay prints it. `admit` always
    /// needs the whole id, and a short one counts only after it: an outsider could make two commits
    /// that begin alike.
    pub fn expand_marks(&mut self) {
        let admitted = self
            .replies
            .iter()
            .rposition(|reply| reply.choice == Choice::Admit);
        let told = self.ledger.told.iter().flat_map(|told| &told.mark);
        let earlier = self
            .ledger
            .converged
            .iter()
            .flat_map(|converged| &converged.heads);
        let known = Vec::from_iter(self.head.iter().chain(told).chain(earlier));
        let later = &mut self.replies[admitted.map_or(0, |position| position + 1)..];
        for mark in later.iter_mut().filter_map(|reply| reply.mark.as_mut()) {
            if let Some(whole) = known
                .iter()
                .find(|id| mark.len() >= SHORT_ID && id.starts_with(mark.as_str()))
            {
                mark.clone_from(whole);
            }
        }
    }

    /// The heads at which the present change has converged, if the present head is one of them.
    pub fn converged_heads(&self) -> Option<&ConvergedHeads> {
        let converged = self.ledger.converged.as_ref();
        converged.filter(|converged| {
            self.head
                .as_ref()
                .is_some_and(|head| converged.heads.contains(head))
        })
    }

    /// Whether a person has asked to merge the present head, or the same change before Belay merged
    /// the default branch into it. A later `revise` takes that back.
    pub fn is_merge_approved(&self) -> bool {
        let is_reported = |name: &Token| {
            self.statuses
                .iter()
                .any(|status| Token::from_text(&status.name) == *name)
        };
        let carried = self
            .converged_heads()
            .filter(|converged| converged.statuses.iter().all(is_reported));
        let heads = || {
            self.head
                .iter()
                .chain(carried.iter().flat_map(|converged| &converged.heads))
        };
        let mut since_revision = self
            .replies
            .iter()
            .rev()
            .take_while(|reply| reply.choice != Choice::Revise);
        since_revision.any(|reply| {
            reply.choice == Choice::Merge && heads().any(|head| Some(head) == reply.mark.as_ref())
        })
    }

    /// All that people with write access have asked the author to change.
    pub fn requests(&self) -> impl Iterator<Item = ChangeRequest> {
        let revisions = self
            .replies
            .iter()
            .filter(|reply| reply.choice == Choice::Revise);
        let revisions = revisions.map(|reply| ChangeRequest {
            id: Token::from_text(&format!("comment-{}", reply.comment)),
            text: reply.text.clone(),
            is_binding: true,
        });
        revisions.chain(self.review_requests.iter().cloned())
    }

    pub fn is_held(&self) -> bool {
        let mut choices = self.replies.iter().map(|reply| reply.choice);
        choices.rfind(|choice| matches!(choice, Choice::Hold | Choice::EndHold))
            == Some(Choice::Hold)
    }

    /// The renewals and approvals that are not in the ledger yet.
    pub fn unapplied_replies(&self) -> impl Iterator<Item = AppliedReply> {
        let new = self
            .replies
            .iter()
            .filter(|reply| !self.ledger.has_applied(reply.comment));
        new.filter_map(|reply| {
            let approval = match reply.choice {
                Choice::RenewAllowance | Choice::Revise => None,
                Choice::Approve => {
                    let told = self
                        .ledger
                        .told
                        .as_ref()
                        .filter(|told| told.mark.is_some() && told.mark == reply.mark)?;
                    Some(told.approval.clone()?)
                }
                _ => return None,
            };
            Some(AppliedReply {
                comment: reply.comment,
                choice: reply.choice,
                approval,
            })
        })
    }

    /// The comment that holds the ledger on the item `number`.
    pub fn ledger_post(&self, number: u64) -> Option<&Comment> {
        let mut posts = self.posts.iter();
        posts
            .find(|(on, post)| *on == number && Ledger::is_in(&post.body))
            .map(|(_, post)| post)
    }

    /// The reviews that request changes, of each official reviewer whose latest verdict does.
    pub fn blocking_reviews(&self) -> impl Iterator<Item = &Review> {
        let stances = || {
            self.reviews
                .iter()
                .filter(|review| review.is_official && review.stance != Stance::Comments)
        };
        stances().filter(move |review| {
            let last = stances().rfind(|other| other.author == review.author);
            review.stance == Stance::RequestsChanges
                && last.is_some_and(|last| last.stance == Stance::RequestsChanges)
        })
    }

    pub fn are_changes_requested(&self) -> bool {
        self.blocking_reviews().next().is_some()
    }

    /// Whether nothing that a decision rests on has changed since `earlier`.
    pub fn is_unchanged_since(&self, earlier: &Self) -> bool {
        let relevant = |forge_item: &Self| {
            let flags = [
                forge_item.is_labelled,
                forge_item.is_served,
                forge_item.is_admitted,
            ];
            (
                forge_item.item.number,
                forge_item.state,
                forge_item.head.clone(),
                flags,
                forge_item.replies.clone(),
                forge_item.review_requests.clone(),
                forge_item.ledger.clone(),
                forge_item.goal_digest(),
            )
        };
        relevant(self) == relevant(earlier)
    }
}

/// The name of the lock held while a controller acts on the item, which may have no run yet.
pub(crate) fn claim_name(forge_item: &ForgeItem) -> String {
    claim_of_number(forge_item.source.number)
}

pub(crate) fn claim_of_number(number: impl std::fmt::Display) -> String {
    format!("forge {number}")
}
