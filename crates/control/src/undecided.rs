//! The facts of one item, from its history, its worktree and its forge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use belay_history::current::{self, CheckedOutRun};
use belay_history::lifecycle::State;
use belay_history::overview::OpenRun;
use belay_history::repo::Repo;
use belay_history::{base_config, open};
use belay_records::internal::control::{Facts, Item, ItemState, JobRecord, Presence, Tag, Worker};
use belay_store::Run;
use belay_worktree::Scan;

use crate::facts::{ChangeFacts, FactsReader};
use crate::forge::{Checkout, ForgeItem};
use crate::history::{Entry, ItemHistory};
use crate::{Controller, ItemName, Result, run_evidence};

/// An item before it is decided.
pub(crate) struct UndecidedItem {
    pub item: Item,
    pub open: Option<OpenRun>,
    /// With `news` in it.
    pub history: ItemHistory,
    pub is_claimed: bool,
    pub remote: Option<ForgeItem>,
    /// What the forge knows and the run's journal does not.
    pub news: Vec<Entry>,
}

/// A worktree, and the run whose files it holds.
pub(crate) type Site = Result<Option<(Repo, CheckedOutRun)>>;

pub(crate) struct ItemDetails {
    pub facts: Facts,
    pub root: Option<PathBuf>,
    pub seen: Option<ChangeFacts>,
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
            remote: None,
            news: Vec::new(),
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
                .remote
                .as_ref()
                .is_some_and(|remote| remote.is_numbered(*number)),
        }
    }

    pub fn is_forges(&self) -> bool {
        !matches!(self.item, Item::Run { .. })
    }
}

impl Controller {
    /// What cannot be read is a fact about this item, and stops no other.
    pub(crate) fn look_at(
        &self,
        reading: &UndecidedItem,
        sites: &mut BTreeMap<String, Site>,
        scan: &mut Option<Scan>,
    ) -> ItemDetails {
        let UndecidedItem { open, history, .. } = reading;
        let is_open =
            reading.is_forges() || open.as_ref().is_some_and(|open| open.state == State::Open);
        let facts = Facts {
            schema: Tag,
            item: reading.item.clone(),
            state: if is_open {
                ItemState::Open
            } else {
                ItemState::Closed
            },
            presence: Presence::Missing,
            author: history.author.clone(),
            is_task: history.is_task() && history.author.is_some(),
            worker: reading.is_claimed.then_some(Worker::Controller),
            is_held: history.is_held,
            is_gated: open.as_ref().is_some_and(|open| open.is_gated),
            is_recording_broken: false,
            is_interrupted: false,
            is_in_operation: false,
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
        let mut looked = ItemDetails {
            facts,
            root: None,
            seen: None,
            checkout: None,
            problem: None,
            is_on_other_branch: false,
        };
        if let Some(run) = reading.run() {
            let site = sites
                .entry(run.worktree.clone())
                .or_insert_with(|| self.site_of(run));
            self.look_for(run, reading, site, scan, &mut looked);
        }
        self.add_forge_facts(reading, &mut looked);
        looked
    }

    pub(crate) fn site_of(&self, run: &Run) -> Site {
        let repo = open::sibling(&self.repo, &run.worktree, None)?;
        repo.map(|repo| Ok(current::checked_out_run(&repo).map(|resident| (repo, resident))?))
            .transpose()
    }

    fn look_for(
        &self,
        run: &Run,
        reading: &UndecidedItem,
        site: &mut Site,
        scan: &mut Option<Scan>,
        looked: &mut ItemDetails,
    ) {
        let history = &reading.history;
        let (repo, resident) = match site {
            Ok(Some(site)) => site,
            Ok(None) => return,
            Err(error) => {
                return (looked.facts.presence, looked.problem) =
                    (Presence::Present, Some((self.settings.explain)(error)));
            }
        };
        looked.root = Some(repo.root().to_owned());
        let is_here = match history.task_branch() {
            Some(branch) => current::is_on_task_branch(repo, branch).unwrap_or(false),
            None => resident.run.as_ref() == Some(&run.slug),
        };
        if !is_here {
            looked.facts.presence = Presence::SetAside;
            looked.is_on_other_branch = history.is_task() || resident.branch != run.branch;
            return;
        }
        looked.facts.presence = Presence::Present;
        if looked.facts.state == ItemState::Open && !reading.is_claimed {
            let scan = scan.take().filter(|_| repo.root() == self.repo.root());
            base_config::adopt(repo, &self.settings.base, history.criteria());
            looked.problem = self
                .look_into(repo, run, reading, scan, looked)
                .err()
                .map(|error| (self.settings.explain)(&error));
        }
    }

    fn look_into(
        &self,
        repo: &Repo,
        run: &Run,
        reading: &UndecidedItem,
        scan: Option<Scan>,
        looked: &mut ItemDetails,
    ) -> Result<()> {
        let (history, facts) = (&reading.history, &mut looked.facts);
        let activity = run_evidence::activity(repo, run)?;
        facts.worker = activity.is_at_work.then_some(Worker::Agent);
        facts.is_interrupted = activity.is_interrupted;
        facts.is_recording_broken = activity.is_recording_broken;
        facts.is_in_operation = activity.is_in_operation;
        if !(activity.is_at_work || activity.is_in_operation) {
            let seen = FactsReader {
                repo,
                run,
                history,
                settings: &self.settings,
            }
            .read(scan)?;
            (facts.acts, facts.change) = (history.acts_on(seen.content), Some(seen.change.clone()));
            if reading.is_forges() {
                looked.checkout = Checkout::of(repo, run, &seen)?;
            }
            looked.seen = Some(seen);
        }
        Ok(())
    }
}
