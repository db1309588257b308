//! The team's feed: storing a run's row in the team's database at each push, and reading the rows.

use belay_history::clock::now;
use belay_history::repo::Repo;
use belay_kernel::Bounds;
use belay_records::Slug;
use belay_records::internal::control::{Decision, Facts, ItemState, ViewItem};
use belay_sync::push::Pushed;
use belay_sync::remote::Remote;
use belay_sync::team::Team;
use belay_sync::team::index::{Listed, Listing};
use belay_sync::team_search;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::feed::survey;
use crate::history::ItemHistory;
use crate::item::current_time;
use crate::settings::Settings;
use crate::{Controller, ItemName, Result, Row};

/// How long a run that is neither handed over nor held stays listed, as in the local feed.
const LISTED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
const LISTED_UNTIL_CLOSED: SignedDuration = SignedDuration::from_hours(100 * 365 * 24);

/// A row as the team's database stores it, in JSON.
#[derive(Serialize, Deserialize)]
struct StoredRow {
    view: ViewItem,
    facts: Facts,
    decision: Decision,
    bounds: Bounds,
    detail: String,
    is_shared: bool,
}

/// One row of the team's feed.
pub struct TeamRow {
    pub repository: String,
    /// The machine that pushed it last.
    pub machine: String,
    pub pushed_at: Timestamp,
    /// The machine of the worker that holds its lease.
    pub leased_to: Option<String>,
    /// Whether workers drive it.
    pub is_shared: bool,
    pub row: Row,
    pub bounds: Bounds,
}

/// The open runs of every repository and machine of a team.
pub struct TeamFeed {
    /// The rows that need a person come first, and then the most recently pushed.
    pub rows: Vec<TeamRow>,
    /// Runs whose rows this release cannot read, as `REPOSITORY RUN`.
    pub unread: Vec<String>,
}

impl TeamFeed {
    /// Reads the rows of every open run, or of the runs called `only`.
    pub fn read(team: &Team, only: Option<&Slug>) -> Result<Self> {
        let mut rows = Vec::new();
        let mut unread = Vec::new();
        for listed in team
            .listed()?
            .into_iter()
            .filter(|listed| only.is_none_or(|name| name.as_str() == listed.name))
        {
            match TeamRow::of(&listed) {
                Some(row) => rows.push(row),
                None => unread.push(format!("{} {}", listed.repository, listed.name)),
            }
        }
        rows.sort_by_key(|shared| shared.row.view.next_actor);
        Ok(Self { rows, unread })
    }
}

impl TeamRow {
    fn of(listed: &Listed) -> Option<Self> {
        let StoredRow {
            mut view,
            facts,
            decision,
            bounds,
            detail,
            is_shared,
        } = serde_json::from_str(&listed.card).ok()?;
        view.age_hours = (current_time().since(facts.updated_at).as_secs() / 36) as f64 / 100.0;
        let row = Row {
            status_names: Vec::new(),
            name: ItemName::Run(listed.name.parse().ok()?),
            view,
            facts,
            decision,
            detail,
            root: None,
            branch: None,
            task_dir: None,
            is_on_other_branch: false,
            base: None,
            last_job: None,
            run: None,
            history: ItemHistory::default(),
            change_facts: None,
            forge_item: None,
            checkout: None,
            forge_entries: Vec::new(),
        };
        Some(Self {
            repository: listed.repository.clone(),
            machine: listed.machine.clone(),
            pushed_at: listed.pushed_at,
            leased_to: listed.leased_to.clone(),
            is_shared,
            row,
            bounds,
        })
    }
}

/// Puts a run that has just been pushed into the team's feed and search.
pub fn add_to_team_feed(
    controller: &Controller,
    team: &Team,
    remote: &Remote,
    pushed: &Pushed,
) -> Result<()> {
    list_row(
        &controller.repo,
        &controller.settings,
        team,
        remote,
        pushed,
        &survey::row_of_run(controller, &pushed.run, None)?.0,
    )
}

pub(super) fn list_row(
    repo: &Repo,
    settings: &Settings,
    team: &Team,
    remote: &Remote,
    pushed: &Pushed,
    row: &Row,
) -> Result<()> {
    let run = row.run.as_ref().ok_or(belay_history::Error::NoRun)?;
    let card = StoredRow {
        view: ViewItem {
            worktree: None,
            ..row.view.clone()
        },
        facts: row.facts.clone(),
        decision: row.decision.clone(),
        bounds: settings.kernel.bounds,
        detail: row.detail.clone(),
        is_shared: row.is_shared(),
    };
    let is_driven = row.history.author.is_some() || row.history.is_held;
    let term = if is_driven {
        LISTED_UNTIL_CLOSED
    } else {
        LISTED_FOR
    };
    // A forge's items are listed on the forge instead.
    let is_listed = row.facts.state == ItemState::Open && row.history.origin().is_none();
    let listing = Listing {
        repository: &remote.repository,
        name: &pushed.name,
        uid: &pushed.uid,
        machine: remote.machine.as_str(),
        push: pushed.push,
        entries: pushed.entries,
        listed_until: now().checked_add(term).ok().filter(|_| is_listed),
        card: &serde_json::to_string(&card)?,
    };
    Ok(team_search::publish_to_team(repo, team, run, &listing)?)
}
