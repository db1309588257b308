//! Putting names to the origins in the line index.

use std::collections::HashMap;

use belay_history::authorship::Authorship;
use belay_history::repo::Repo;
use belay_history::step::{Cause, Step};
use belay_history::step_ref::TurnNumber;
use belay_records::{Slug, codes};
use belay_store::{LineIndex, OriginId, Run, RunId, TurnId};
use belay_worktree::CommitInfo;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::TurnName;
use crate::Result;

/// How much later than its commit a transcript may say that an edit was made.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(1);

codes! {
    /// The kind of writer that a line has.
    pub enum By: "kind of writer" {
        Agent = "agent",
        Person = "person",
        /// Belay did not see it written.
        Unknown = "unknown",
    }
}

/// Who wrote a line, and in which step.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Writer {
    pub by: By,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// `None` for an unknown writer, and for one that a git-ai note names.
    pub run: Option<Slug>,
    pub turn: Option<TurnNumber>,
    pub step: Option<u32>,
    #[serde(skip)]
    pub(super) conversation: Option<String>,
    #[serde(skip)]
    pub(super) turn_id: Option<TurnId>,
    /// When the step was taken, if it is an imported one.
    #[serde(skip)]
    pub(super) imported_at: Option<Timestamp>,
}

impl Writer {
    /// A writer of whom only the kind is known.
    pub(super) fn of_kind(by: By) -> Self {
        Self {
            by,
            agent: None,
            model: None,
            run: None,
            turn: None,
            step: None,
            conversation: None,
            turn_id: None,
            imported_at: None,
        }
    }

    pub fn turn_name(&self) -> Option<TurnName> {
        Some(TurnName {
            run: self.run.clone()?,
            turn: self.turn?,
        })
    }
}

/// Looks origins up, each once.
pub(super) struct Writers<'a> {
    repo: &'a Repo,
    index: &'a LineIndex,
    runs: HashMap<RunId, Run>,
    /// Each origin's writer, and the origin that it replaced.
    known: HashMap<OriginId, (Writer, OriginId)>,
}

impl<'a> Writers<'a> {
    pub fn new(repo: &'a Repo, authorship: &'a Authorship<'_>) -> Result<Self> {
        Ok(Self {
            repo,
            index: authorship.index(),
            runs: repo
                .store()
                .runs()?
                .into_iter()
                .map(|run| (run.id, run))
                .collect(),
            known: HashMap::new(),
        })
    }

    pub fn of(&mut self, origin: OriginId) -> Result<Writer> {
        Ok(self.look_up(origin)?.0)
    }

    /// Like [`Self::of`], for a line that `commit` has. A transcript shows only that the same line was
    /// written, and that cannot have been after it was committed.
    pub fn of_committed(
        &mut self,
        origin: OriginId,
        commit: Option<&CommitInfo>,
    ) -> Result<Writer> {
        let writer = self.of(origin)?;
        let is_later = writer
            .imported_at
            .zip(commit)
            .is_some_and(|(at, commit)| at.duration_since(commit.committed_at) > CLOCK_SLACK);
        Ok(if is_later {
            Writer::of_kind(By::Unknown)
        } else {
            writer
        })
    }

    /// The writers of what stood in the place of `origin`'s line, one for each other turn, the
    /// latest first.
    pub fn before(&mut self, origin: OriginId, limit: usize) -> Result<Vec<Writer>> {
        let (own, mut previous) = self.look_up(origin)?;
        let mut writers = Vec::<Writer>::new();
        while previous != OriginId::UNKNOWN && writers.len() < limit {
            let writer;
            (writer, previous) = self.look_up(previous)?;
            if writer.turn.is_some()
                && writers
                    .iter()
                    .chain([&own])
                    .all(|known| known.turn_id != writer.turn_id)
            {
                writers.push(writer);
            }
        }
        Ok(writers)
    }

    fn look_up(&mut self, origin: OriginId) -> Result<(Writer, OriginId)> {
        if let Some(known) = self.known.get(&origin) {
            return Ok(known.clone());
        }
        let Some(row) = self.index.origin(origin)? else {
            return Ok((Writer::of_kind(By::Unknown), OriginId::UNKNOWN));
        };
        let turn = row.turn.map(|turn| self.index.turn(turn)).transpose()?;
        let run = self.runs.get(&row.run);
        let step = row.step.filter(|_| run.is_some_and(Run::is_away));
        let step = step
            .map(|number| self.repo.store().step::<Step>(row.run, number))
            .transpose()?
            .flatten();
        let writer = Writer {
            by: if row.agent.is_some() {
                By::Agent
            } else {
                By::Person
            },
            agent: row.agent,
            run: run.map(|run| run.slug.clone()),
            imported_at: step
                .filter(|step| step.cause == Cause::Imported)
                .map(|step| step.at()),
            turn: turn.as_ref().map(|turn| TurnNumber(turn.number)),
            model: turn.and_then(|turn| turn.model),
            step: row.step,
            conversation: row.conversation,
            turn_id: row.turn,
        };
        // An origin replaces only earlier ones, so a damaged index cannot lead in a circle.
        let previous = if row.previous.0 < origin.0 {
            row.previous
        } else {
            OriginId::UNKNOWN
        };
        self.known.insert(origin, (writer.clone(), previous));
        Ok((writer, previous))
    }
}
