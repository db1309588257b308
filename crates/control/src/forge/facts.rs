//! Turning an item of a forge, and its worktree here, into codes for the kernel.

use belay_history::lifecycle;
use belay_history::repo::Repo;
use belay_records::internal::control::{
    CheckFact, Choice, Concern, Evidence, ForgeFacts, Gap, Item, ReadKind, Reason, Token, Worker,
};
use belay_store::Run;
use belay_worktree::{Ancestry, GitId};

use super::action::claim_name;
use super::item::ForgeItem;
use super::posts::STATUS;
use super::worktree;
use crate::facts::ChangeFacts;
use crate::history::ItemHistory;
use crate::settings::Settings;
use crate::undecided::{ItemDetails, UndecidedItem};
use crate::{Controller, Result};

/// How an item's worktree stands to git.
#[derive(Debug, Clone)]
pub(crate) struct Checkout {
    pub commit: GitId,
    pub is_sealed: bool,
    /// It has commits of its own, and nothing beside them.
    is_pushable: bool,
    /// CI would run what it has changed, with the repository's secrets.
    awaits_approval: bool,
}

/// Where a worktree's commits have yet to go.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Destination {
    Branch,
    Parking,
}

impl Checkout {
    pub fn of(
        repo: &Repo,
        run: &Run,
        ChangeFacts { change, commit, .. }: &ChangeFacts,
    ) -> Result<Option<Self>> {
        let (worktree, Some(commit)) = (repo.worktree(), *commit) else {
            return Ok(None);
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

    pub(super) fn is_at(&self, commit: Option<&String>) -> bool {
        commit == Some(&self.commit.to_string())
    }

    pub(super) fn destination(
        &self,
        remote: &ForgeItem,
        history: &ItemHistory,
    ) -> Option<Destination> {
        match self.is_pushable && history.author.is_some() && !self.is_at(remote.head.as_ref()) {
            true if self.awaits_approval => Some(Destination::Parking),
            true => Some(Destination::Branch),
            false => None,
        }
    }
}

impl ItemHistory {
    pub(super) fn goes_on_from(&self, remote: &ForgeItem) -> bool {
        self.synced.as_deref() == Some(remote.head.as_deref().unwrap_or_default())
    }
}

pub(crate) fn add_forge_facts(
    controller: &Controller,
    undecided: &UndecidedItem,
    details: &mut ItemDetails,
) {
    let is_own_run = matches!(undecided.item, Item::Run { .. });
    let Some(remote) = &undecided.remote else {
        // Without the forge nobody can say that it is still wanted, or admitted.
        details.facts.forge = (!is_own_run).then(|| ForgeFacts {
            gap: Some(Gap::Unread),
            ..ForgeFacts::default()
        });
        return;
    };
    let forge = facts_of_forge_item(controller, remote);
    details.problem = remote
        .problem
        .as_ref()
        .map(|problem| problem.in_full())
        .or(details.problem.take());
    let facts = &mut details.facts;
    if is_own_run {
        let commit = details
            .seen
            .as_ref()
            .and_then(|seen| Some(seen.commit?.to_string()));
        facts.forge = (commit == remote.head).then_some(ForgeFacts {
            is_served: false,
            ..forge
        });
        return;
    }
    let history = &undecided.history;
    let checkout = details.checkout.as_ref();
    // Commits that Belay may not push are no part of the pull request.
    let checkout = checkout.filter(|checkout| {
        checkout.is_at(remote.head.as_ref())
            || history.goes_on_from(remote) && history.author.is_some()
    });
    let is_unread = details.problem.is_some() && details.root.is_some() && details.seen.is_none();
    facts.forge = Some(ForgeFacts {
        is_checked_out: checkout.is_some() || is_unread,
        is_in_step: checkout.is_some_and(|checkout| is_in_step(remote, history, checkout)),
        is_sealed: checkout.is_some_and(|checkout| checkout.is_sealed),
        ..forge
    });
    if checkout.is_none() {
        (facts.change, details.seen, details.checkout) = (None, None, None);
    }
    facts.state = remote.state;
    facts.updated_at = facts.updated_at.max(remote.item.updated_at.into());
    if remote.is_served && controller.repo.store().is_locked(&claim_name(remote)) {
        facts.worker = Some(Worker::Controller);
    }
    facts.acts.extend(controller.forge_cache.repeats(facts));
}

fn facts_of_forge_item(controller: &Controller, remote: &ForgeItem) -> ForgeFacts {
    let told = remote.ledger.told.as_ref().filter(|told| {
        let is_about_it =
            told.reason != Reason::OutsideNotAdmitted || told.mark == remote.admission_mark();
        is_about_it
            && remote.ledger.head == remote.head
            && told.settings == controller.settings.base.digest()
            && remote.unheeded().next().is_none()
    });
    ForgeFacts {
        reads: remote.reads.clone(),
        gap: remote.problem.as_ref().map(|problem| problem.gap),
        head: remote.head.as_deref().map(Token::from_text),
        is_draft: remote.pull.as_ref().is_some_and(|pull| pull.is_draft),
        is_from_fork: remote.is_from_fork(),
        is_labelled: remote.is_labelled,
        is_served: remote.is_served,
        is_admitted: remote.is_admitted,
        may_write: controller.link.as_ref().is_some_and(|link| link.may_write),
        statuses: statuses_of(&controller.settings, remote),
        are_changes_requested: remote.are_changes_requested(),
        is_merge_approved: remote.has_reply(Choice::Merge, remote.head.as_deref()),
        // What an issue was told does not vouch for its pull request.
        told: told
            .filter(|_| remote.ledger_post(remote.item.number).is_some())
            .map(|told| told.reason),
        ..ForgeFacts::default()
    }
}

pub(super) fn statuses_of(settings: &Settings, remote: &ForgeItem) -> Vec<CheckFact> {
    let were_read = (remote.reads.iter()).any(|read| read.read == ReadKind::Statuses);
    let are_due = remote.pull.is_some() && (remote.is_served || were_read);
    let names: Vec<_> = match &settings.base.forge().required {
        Some(required) if are_due => required.iter().collect(),
        // As on the forge, a job that had nothing to do holds nothing up.
        _ => (remote.statuses.iter())
            .filter(|status| status.state != Evidence::Skipped)
            .map(|status| &status.name)
            .collect(),
    };
    let fact = |name: &String| CheckFact {
        name: Token::from_text(name),
        state: remote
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

/// The ledger is written last, so one that is up to date stands for every other write.
fn is_in_step(remote: &ForgeItem, history: &ItemHistory, checkout: &Checkout) -> bool {
    let has_commits = match checkout.destination(remote, history) {
        Some(Destination::Parking) => checkout.is_at(remote.ledger.parked.as_ref()),
        Some(Destination::Branch) => false,
        None => true,
    };
    let lacks_pull = remote.pull.is_none() && remote.head.is_some();
    let has_ledger = remote.ledger_post(remote.item.number).is_some()
        && remote.ledger.told.is_some()
        && remote.ledger.head == remote.head
        && remote.ledger.events == history.events();
    has_commits && has_ledger && !lacks_pull && history.goes_on_from(remote)
}
