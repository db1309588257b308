//! Putting names to the origins in the line index.

use std::collections::HashMap;

use belay_history::authorship::Authorship;
use belay_history::repo::Repo;
use belay_history::step_ref::TurnNumber;
use belay_records::{Slug, codes};
use belay_store::{LineIndex, OriginId, RunId, TurnId};
use serde::Serialize;

use super::TurnName;
use crate::Result;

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
    index: &'a LineIndex,
    runs: HashMap<RunId, Slug>,
    /// Each origin's writer, and the origin that it replaced.
    known: HashMap<OriginId, (Writer, OriginId)>,
}

impl<'a> Writers<'a> {
    pub fn new(repo: &Repo, authorship: &'a Authorship<'_>) -> Result<Self> {
        Ok(Self {
            index: authorship.index(),
            runs: repo
                .store()
                .runs()?
                .into_iter()
                .map(|run| (run.id, run.slug))
                .collect(),
            known: HashMap::new(),
        })
    }

    pub fn of(&mut self, origin: OriginId) -> Result<Writer> {
        Ok(self.look_up(origin)?.0)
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
        let writer = Writer {
            by: if row.agent.is_some() {
                By::Agent
            } else {
                By::Person
            },
            agent: row.agent,
            run: self.runs.get(&row.run).cloned(),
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
