//! Gathering the facts of one item from its history, its worktree and its forge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belay_history::current::CheckedOutRun;
use belay_history::lifecycle::State;
use belay_history::overview::OpenRun;
use belay_history::repo::Repo;
use belay_history::{base_config, current, open};
use belay_records::internal::control::{Facts, Item, ItemState, JobRecord, Presence, Tag, Worker};
use belay_store::Run;
use belay_worktree::Scan;

use super::forge_facts;
use super::forge_facts::Checkout;
use crate::facts::{ChangeFacts, FactsReader};
use crate::forge::item::ForgeItem;
use crate::history::{Entry, ItemHistory};
use crate::settings::Settings;
use crate::{Controller, ItemName, Result, base, run_evidence};

/// An item before it is decided.
pub(crate) struct UndecidedItem {
    pub item: Item,
    pub open: Option<OpenRun>,
    /// The history, with `forge_entries` already added.
    pub history: ItemHistory,
    pub is_claimed: bool,
    pub forge_item: Option<ForgeItem>,
    /// Entries for what the forge knows and the run's journal does not.
    pub forge_entries: Vec<Entry>,
    /// Whether a closed run is judged as if it were open, as it is before it lands.
    pub is_landing: bool,
}

/// A worktree, and the run whose files it holds.
pub(crate) type OpenedWorktree = Result<Option<(Repo, CheckedOutRun)>>;

pub(crate) struct ItemDetails {
    pub facts: Facts,
    pub root: Option<PathBuf>,
    pub change_facts: Option<ChangeFacts>,
    pub checkout: Option<Checkout>,
    pub problem: Option<String>,
    pub is_on_other_branch: bool,
}

impl UndecidedItem {
    pub fn of(item: Item) -> Self {
        Self {
            item,
            open: None,
            history: ItemHistory::default(),
            is_claimed: false,
            forge_item: None,
            forge_entries: Vec::new(),
            is_landing: false,
        }
    }

    pub fn run(&self) -> Option<&Run> {
        self.open.as_ref().map(|open| &open.run)
    }

    pub fn records(&self) -> Vec<JobRecord> {
        self.history.records(&self.item, self.is_claimed)
    }

    pub fn is_called(&self, name: &ItemName) -> bool {
        match name {
            ItemName::Run(slug) => self.run().is_some_and(|run| run.slug == *slug),
            ItemName::Number(number) => self
                .forge_item
                .as_ref()
                .is_some_and(|forge_item| forge_item.is_numbered(*number)),
        }
    }

    /// Whether the run is closed, and still wanted on the default branch.
    pub fn is_unmerged(&self) -> bool {
        let history = &self.history;
        self.open.as_ref().is_some_and(|open| open.is_unmerged)
            && history.origin().is_none()
            && !history.is_shared
            && !history.is_given_up()
    }

    pub fn is_on_forge(&self) -> bool {
        !matches!(self.item, Item::Run { .. })
    }
}

/// Reads an item's facts. A failure is recorded in the details, so it stops no other item.
pub(crate) fn read_details(
    controller: &Controller,
    undecided: &UndecidedItem,
    worktrees: &mut BTreeMap<String, OpenedWorktree>,
    scan: &mut Option<Scan>,
) -> ItemDetails {
    let UndecidedItem { open, history, .. } = undecided;
    // A task goes on following the default branch after it is closed.
    let is_open = undecided.is_on_forge()
        || undecided.is_unmerged() && (history.is_task() || undecided.is_landing)
        || open.as_ref().is_some_and(|open| open.state == State::Open);
    let facts = Facts {
        schema: Tag,
        item: undecided.item.clone(),
        state: if is_open {
            ItemState::Open
        } else {
            ItemState::Closed
        },
        presence: Presence::Missing,
        author: history.author.clone(),
        is_task: history.is_task() && history.author.is_some(),
        worker: undecided.is_claimed.then_some(Worker::Controller),
        is_held: history.is_held,
        is_gated: open.as_ref().is_some_and(|open| open.is_gated),
        is_recording_broken: false,
        is_interrupted: false,
        is_in_operation: false,
        is_unmerged: undecided.is_unmerged(),
        revisions: history
            .open_requests()
            .map(|request| request.id.clone())
            .collect(),
        is_revision_declined: history.has_declined_requests(),
        renewed_after: history.renewed_after,
        acts: Vec::new(),
        change: None,
        forge: None,
        updated_at: history.moved_at.max(
            open.as_ref()
                .map(|open| open.updated_at.into())
                .unwrap_or_default(),
        ),
    };
    let mut details = ItemDetails {
        facts,
        root: None,
        change_facts: None,
        checkout: None,
        problem: None,
        is_on_other_branch: false,
    };
    if let Some(run) = undecided.run() {
        let opened = worktrees
            .entry(run.worktree.clone())
            .or_insert_with(|| open_worktree_of(&controller.repo, run));
        read_worktree(
            &controller.repo,
            &controller.settings,
            run,
            undecided,
            opened,
            scan,
            &mut details,
        );
    }
    forge_facts::add_forge_facts(controller, undecided, &mut details);
    details
}

pub(crate) fn open_worktree_of(repo: &Repo, run: &Run) -> OpenedWorktree {
    let repo = open::sibling(repo, &run.worktree, None)?;
    repo.map(|repo| Ok(current::checked_out_run(&repo).map(|checked_out| (repo, checked_out))?))
        .transpose()
}

fn read_worktree(
    own_repo: &Repo,
    settings: &Settings,
    run: &Run,
    undecided: &UndecidedItem,
    opened: &mut OpenedWorktree,
    scan: &mut Option<Scan>,
    details: &mut ItemDetails,
) {
    let history = &undecided.history;
    let (repo, checked_out) = match opened {
        Ok(Some(opened)) => opened,
        Ok(None) => return,
        Err(error) => {
            return (details.facts.presence, details.problem) =
                (Presence::Present, Some((settings.explain)(error)));
        }
    };
    details.root = Some(repo.root().to_owned());
    let is_here = match history.task_branch() {
        Some(branch) => current::is_on_task_branch(repo, branch).unwrap_or(false),
        None => checked_out.run.as_ref() == Some(&run.slug),
    };
    if !is_here {
        details.facts.presence = Presence::SetAside;
        details.is_on_other_branch = history.is_task() || checked_out.branch != run.branch;
        return;
    }
    details.facts.presence = Presence::Present;
    if details.facts.state == ItemState::Open && !undecided.is_claimed {
        let scan = scan.take().filter(|_| repo.root() == own_repo.root());
        base_config::adopt(repo, &settings.base, history.criteria());
        details.problem = read_change(settings, repo, run, undecided, scan, details)
            .err()
            .map(|error| (settings.explain)(&error));
    }
}

fn read_change(
    settings: &Settings,
    repo: &Repo,
    run: &Run,
    undecided: &UndecidedItem,
    scan: Option<Scan>,
    details: &mut ItemDetails,
) -> Result<()> {
    let history = &undecided.history;
    let facts = &mut details.facts;
    let activity = run_evidence::activity(repo, run)?;
    facts.worker = activity.is_at_work.then_some(Worker::Agent);
    facts.is_interrupted = activity.is_interrupted;
    facts.is_recording_broken = activity.is_recording_broken;
    facts.is_in_operation = activity.is_in_operation && !base::is_merging(repo, history);
    if !(activity.is_at_work || facts.is_in_operation) {
        let change_facts = FactsReader {
            repo,
            run,
            history,
            settings,
        }
        .read(scan)?;
        (facts.acts, facts.change) = (
            history.acts_on(change_facts.content),
            Some(change_facts.change.clone()),
        );
        if undecided.is_on_forge() {
            let head = undecided
                .forge_item
                .as_ref()
                .and_then(|item| item.head.as_ref()?.parse().ok());
            let tried_head = head.filter(|_| history.author.is_none());
            details.checkout = Checkout::of(repo, run, &change_facts, tried_head)?;
        }
        details.change_facts = Some(change_facts);
    }
    Ok(())
}
