//! One line of the list of runs.

use belay_history::imported::ImportedRun;
use belay_history::lifecycle::State;
use belay_records::{Epic, Slug, Ticket, codes};
use jiff::Timestamp;
use serde::Serialize;

codes! {
    /// Where Belay knows a run from.
    pub enum Origin: "origin" {
        Recorded = "recorded",
        Imported = "imported",
        /// A file in `runs/archive`.
        Archive = "archive",
    }
}

/// One run, as the list of runs shows it.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run: Slug,
    pub origin: Origin,
    pub state: State,
    /// Whether commands given here are about this run.
    pub current: bool,
    pub branch: Option<String>,
    /// The latest step's number.
    pub step: u32,
    pub phase: String,
    pub goal: Option<String>,
    pub next_step: Option<String>,
    /// The person's latest prompt, if it came after the goal. It outranks the goal.
    #[serde(rename = "lastAsked")]
    pub asked: Option<String>,
    /// True if an agent wrote the goal, and not the person.
    #[serde(skip)]
    pub is_agents_goal: bool,
    pub ticket: Option<Ticket>,
    pub epic: Option<Epic>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The first error of a bundle that is not valid.
    pub problem: Option<String>,
}

impl RunSummary {
    /// What the run is about: the goal, unless an agent wrote that and the person has asked more since.
    pub fn title(&self) -> Option<&str> {
        let asked = self
            .asked
            .as_deref()
            .filter(|_| self.is_agents_goal || self.goal.is_none());
        asked.or(self.goal.as_deref())
    }

    pub(crate) fn named(run: Slug, origin: Origin) -> Self {
        Self {
            run,
            origin,
            state: State::Closed,
            current: false,
            branch: None,
            step: 0,
            phase: String::new(),
            goal: None,
            next_step: None,
            asked: None,
            is_agents_goal: false,
            ticket: None,
            epic: None,
            created_at: Timestamp::UNIX_EPOCH,
            updated_at: Timestamp::UNIX_EPOCH,
            problem: None,
        }
    }

    pub(crate) fn of_imported(run: &ImportedRun, current: bool) -> Self {
        let (goal, next_step) = run
            .narrative()
            .map(|soft| (soft.goal, soft.next_step))
            .unzip();
        Self {
            state: run.state(),
            current,
            branch: run.branch().map(str::to_owned),
            step: run.checkpoints.len() as u32,
            phase: run.phase().to_owned(),
            goal,
            next_step,
            created_at: run
                .checkpoints
                .first()
                .map(ImportedRun::time_of)
                .unwrap_or_default(),
            updated_at: ImportedRun::time_of(run.last()),
            ..Self::named(run.slug.clone(), Origin::Imported)
        }
    }
}
