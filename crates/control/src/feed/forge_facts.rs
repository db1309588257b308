//! Turning a forge's item, and its local worktree, into the kernel's facts.

use belay_history::lifecycle;
use belay_history::repo::Repo;
use belay_records::internal::control::{
    CheckFact, Concern, Evidence, ForgeFacts, Gap, Item, ReadKind, Reason, Token, Worker,
};
use belay_store::Run;
use belay_worktree::{Ancestry, GitId};

use super::undecided::{ItemDetails, UndecidedItem};
use crate::facts::ChangeFacts;
use crate::forge::item::{ForgeItem, claim_name};
use crate::forge::posts::STATUS;
use crate::forge::worktree;
use crate::history::ItemHistory;
use crate::settings::Settings;
use crate::{Controller, Result, base};

/// The git state of an item's worktree.
#[derive(Debug, Clone)]
pub(crate) struct Checkout {
    /// The commit that the forge has, or is to get.
    pub commit: GitId,
    /// Whether the run was closed and its bundle committed, and HEAD has not moved since.
    pub is_sealed: bool,
    /// Whether it has commits of its own, and no uncommitted work.
    is_pushable: bool,
    /// Whether it changes protected paths without approval. CI would run those with its secrets.
    awaits_approval: bool,
}

/// Where a worktree's unpushed commits go.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Branch,
    /// A ref outside every branch, where they wait for approval.
    Parking,
}

impl Checkout {
    /// Reads the state. `tried_head` is the head of a pull request that Belay cannot push to, whose
    /// merge with the default branch stays in the worktree and stands for it.
    pub fn of(
        repo: &Repo,
        run: &Run,
        ChangeFacts { change, commit, .. }: &ChangeFacts,
        tried_head: Option<GitId>,
    ) -> Result<Option<Self>> {
        let (worktree, Some(commit)) = (repo.worktree(), *commit) else {
            return Ok(None);
        };
        let commit = match tried_head {
            Some(head) if base::is_trial_merge_of(repo, commit, head)? => head,
            _ => commit,
        };
        let base = lifecycle::origin_tip(repo);
        let has_commits =
            worktree.ancestry(Some(commit), base.map(|base| base.id))? != Ancestry::Descends;
        Ok(Some(Self {
            commit,
            is_sealed: worktree::is_sealed(repo, run)?,
            is_pushable: has_commits && change.is_committed,
            awaits_approval: !change.protected_paths.is_empty()
                && !change.approved.contains(&Concern::ProtectedPaths),
        }))
    }

    pub(crate) fn is_at(&self, commit: Option<&String>) -> bool {
        commit == Some(&self.commit.to_string())
    }

    pub(crate) fn destination(
        &self,
        forge_item: &ForgeItem,
        history: &ItemHistory,
    ) -> Option<Destination> {
        match self.is_pushable && history.author.is_some() && !self.is_at(forge_item.head.as_ref())
        {
            true if self.awaits_approval => Some(Destination::Parking),
            true => Some(Destination::Branch),
            false => None,
        }
    }
}

impl ItemHistory {
    /// Whether the worktree was last synced with the forge's present head.
    pub(crate) fn continues_from(&self, forge_item: &ForgeItem) -> bool {
        self.synced.as_deref() == Some(forge_item.head.as_deref().unwrap_or_default())
    }
}

pub(crate) fn add_forge_facts(
    controller: &Controller,
    undecided: &UndecidedItem,
    details: &mut ItemDetails,
) {
    let is_own_run = matches!(undecided.item, Item::Run { .. });
    let Some(forge_item) = &undecided.forge_item else {
        // Without the forge, there is no telling whether the item is still served or admitted.
        details.facts.forge = (!is_own_run).then(|| ForgeFacts {
            gap: Some(Gap::Unread),
            ..ForgeFacts::default()
        });
        return;
    };
    let forge = facts_of_forge_item(controller, forge_item);
    details.problem = forge_item
        .problem
        .as_ref()
        .map(|problem| problem.in_full())
        .or(details.problem.take());
    let facts = &mut details.facts;
    if is_own_run {
        let commit = details
            .change_facts
            .as_ref()
            .and_then(|current| Some(current.commit?.to_string()));
        facts.forge = (commit == forge_item.head).then_some(ForgeFacts {
            is_served: false,
            ..forge
        });
        return;
    }
    let history = &undecided.history;
    let checkout = details.checkout.as_ref();
    // Commits that Belay may not push are no part of the pull request.
    let checkout = checkout.filter(|checkout| {
        checkout.is_at(forge_item.head.as_ref())
            || history.continues_from(forge_item) && history.author.is_some()
    });
    let is_unread =
        details.problem.is_some() && details.root.is_some() && details.change_facts.is_none();
    facts.forge = Some(ForgeFacts {
        is_checked_out: checkout.is_some() || is_unread,
        is_in_step: checkout.is_some_and(|checkout| is_in_step(forge_item, history, checkout)),
        is_sealed: checkout.is_some_and(|checkout| checkout.is_sealed),
        ..forge
    });
    if checkout.is_none() {
        (facts.change, details.change_facts, details.checkout) = (None, None, None);
    }
    facts.state = forge_item.state;
    facts.updated_at = facts.updated_at.max(forge_item.item.updated_at.into());
    if forge_item.is_served && controller.repo.store().is_locked(&claim_name(forge_item)) {
        facts.worker = Some(Worker::Controller);
    }
    facts.acts.extend(controller.forge_cache.repeats(facts));
}

fn facts_of_forge_item(controller: &Controller, forge_item: &ForgeItem) -> ForgeFacts {
    let told = forge_item.ledger.told.as_ref().filter(|told| {
        let is_about_it =
            told.reason != Reason::OutsideNotAdmitted || told.mark == forge_item.admission_mark();
        let is_about_merge = matches!(
            told.reason,
            Reason::Converged | Reason::Conflict | Reason::CheckFailed | Reason::CheckFlaky
        );
        let base = lifecycle::origin_tip(&controller.repo).map(|tip| tip.id);
        is_about_it
            && (!is_about_merge || told.base == base)
            && forge_item.ledger.head == forge_item.head
            && told.settings == controller.settings.base.digest()
            && forge_item.unapplied_replies().next().is_none()
    });
    ForgeFacts {
        reads: forge_item.reads.clone(),
        gap: forge_item.problem.as_ref().map(|problem| problem.gap),
        head: forge_item.head.as_deref().map(Token::from_text),
        is_draft: forge_item.pull.as_ref().is_some_and(|pull| pull.is_draft),
        is_from_fork: forge_item.is_from_fork(),
        is_labelled: forge_item.is_labelled,
        is_served: forge_item.is_served,
        is_admitted: forge_item.is_admitted,
        may_write: controller.link.as_ref().is_some_and(|link| link.may_write),
        statuses: statuses_of(&controller.settings, forge_item),
        are_changes_requested: forge_item.are_changes_requested(),
        is_merge_approved: forge_item.is_merge_approved(),
        // A reason that was published on an issue does not count for its pull request.
        told: told
            .filter(|_| forge_item.ledger_post(forge_item.item.number).is_some())
            .map(|told| told.reason),
        ..ForgeFacts::default()
    }
}

/// The statuses that count for a merge: the required ones, or else all that were not skipped.
pub(crate) fn statuses_of(settings: &Settings, forge_item: &ForgeItem) -> Vec<CheckFact> {
    let were_read = (forge_item.reads.iter()).any(|read| read.read == ReadKind::Statuses);
    let are_due = forge_item.pull.is_some() && (forge_item.is_served || were_read);
    let names: Vec<_> = match &settings.base.forge().required {
        Some(required) if are_due => required.iter().collect(),
        // As on the forge itself, a skipped CI job does not block a merge.
        _ => (forge_item.statuses.iter())
            .filter(|status| status.state != Evidence::Skipped)
            .map(|status| &status.name)
            .collect(),
    };
    let fact = |name: &String| CheckFact {
        name: Token::from_text(name),
        state: forge_item
            .statuses
            .iter()
            .find(|status| status.name == *name)
            .map_or(Evidence::Missing, |status| status.state),
        receipt: None,
    };
    names
        .into_iter()
        .filter(|name| *name != STATUS)
        .map(fact)
        .collect()
}

/// Whether the forge has everything that is known here. The ledger is written last, so if it is up
/// to date, the other writes were made too.
fn is_in_step(forge_item: &ForgeItem, history: &ItemHistory, checkout: &Checkout) -> bool {
    let has_commits = match checkout.destination(forge_item, history) {
        Some(Destination::Parking) => checkout.is_at(forge_item.ledger.parked.as_ref()),
        Some(Destination::Branch) => false,
        None => true,
    };
    let lacks_pull = forge_item.pull.is_none() && forge_item.head.is_some();
    let has_ledger = forge_item.ledger_post(forge_item.item.number).is_some()
        && forge_item.ledger.told.is_some()
        && forge_item.ledger.head == forge_item.head
        && forge_item.ledger.events == history.events();
    has_commits && has_ledger && !lacks_pull && history.continues_from(forge_item)
}
