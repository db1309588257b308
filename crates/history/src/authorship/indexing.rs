//! Bringing the line index up to date with the journal.

use std::collections::HashMap;

use belay_records::Digest;
use belay_store::{EntryKind, OriginId, OriginRow, Position, RawEntry, Run, RunId, TurnId};
use belay_worktree::Snapshot;

use super::Authorship;
use super::carry::{Transition, carry};
use super::imported_edit::ImportedEdit;
use super::writer::Writer;
use crate::prompts::Prompt;
use crate::replies::Reply;
use crate::step::{Cause, PromptId, Step};
use crate::usage::UsageReport;
use crate::{Error, Result, steps};

/// How many entries one transaction indexes.
const BATCH: u32 = 500;

struct Indexer<'a> {
    authorship: &'a Authorship<'a>,

    /// The last snapshot that was read, with its run and step. The next step starts from it.
    latest: Option<((RunId, u32), Snapshot)>,
}

pub(super) fn update(authorship: &Authorship<'_>) -> Result<()> {
    let Authorship { repo, index, .. } = authorship;
    let last = repo.store().next_position()? - 1;
    let first = indexed_up_to(authorship)?;
    let mut done = first;
    let mut indexer = Indexer {
        authorship,

        latest: None,
    };
    while done < last {
        repo.progress.report(
            "Indexing lines",
            (done - first).max(0) as usize,
            (last - first) as usize,
        );
        // Another process may have gone on meanwhile, so the position is read again.
        done = index
            .extend(|| indexer.add_batch(indexed_up_to(authorship)?))?
            .unwrap_or(last);
    }
    repo.progress.report("Indexing lines", 0, 0);
    Ok(())
}

/// The position of the last indexed entry. If the journal no longer has that entry, as after a
/// salvage, all of it is indexed again.
fn indexed_up_to(authorship: &Authorship<'_>) -> Result<Position> {
    let Some((position, digest)) = authorship.index.progress()? else {
        return Ok(0);
    };
    let entry = authorship
        .repo
        .store()
        .journal_after(position - 1, 1)?
        .pop();
    let is_same =
        entry.is_some_and(|entry| Digest::of(entry.body.as_bytes()).as_bytes()[..] == digest);
    Ok(if is_same { position } else { 0 })
}

impl Indexer<'_> {
    /// Indexes the entries after `position`, and returns the position of the last.
    fn add_batch(&mut self, position: Position) -> Result<Option<Position>> {
        let Authorship { repo, index, .. } = self.authorship;
        let entries = repo.store().journal_after(position, BATCH)?;
        let runs =
            HashMap::<_, _>::from_iter(repo.store().runs()?.into_iter().map(|run| (run.id, run)));
        for entry in &entries {
            match runs
                .get(&entry.run)
                .map_or(Ok(()), |run| self.add(run, entry))
            {
                // Git may have lost a commit, or never had a pulled step's. Its lines stay unknown.
                Ok(()) | Err(Error::Worktree(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let Some(last) = entries.last() else {
            return Ok(None);
        };
        index.set_progress(last.position, Digest::of(last.body.as_bytes()))?;
        Ok(Some(last.position))
    }

    fn add(&mut self, run: &Run, entry: &RawEntry) -> Result<()> {
        let index = &self.authorship.index;
        let turn_of = |prompt: &PromptId| index.turn_of(run.id, prompt.as_str());
        match entry.kind {
            Some(EntryKind::Step) => self.add_step(run, &serde_json::from_str(&entry.body)?)?,
            Some(EntryKind::ImportedEdit) => {
                self.add_imported(run, serde_json::from_str(&entry.body)?)?
            }
            Some(EntryKind::Prompt) => {
                let prompt: Prompt = serde_json::from_str(&entry.body)?;
                index.add_turn(run.id, prompt.id.as_str(), entry.position)?;
            }
            Some(EntryKind::Reply) => {
                if let Some(turn) = turn_of(&serde_json::from_str::<Reply>(&entry.body)?.prompt)? {
                    index.add_reply(turn, entry.position)?;
                }
            }
            Some(EntryKind::Usage) => {
                let report: UsageReport = serde_json::from_str(&entry.body)?;
                let own = report.calls.iter().rfind(|call| !call.is_subagent);
                if let Some((turn, model)) =
                    turn_of(&report.prompt)?.zip(own.and_then(|call| call.model.as_ref()))
                {
                    index.set_model(turn, model)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn turn_of(&self, run: &Run, step: &Step) -> Result<Option<TurnId>> {
        let turn = step
            .prompt()
            .map(|prompt| self.authorship.index.turn_of(run.id, prompt.as_str()));
        Ok(turn.transpose()?.flatten())
    }

    fn add_step(&mut self, run: &Run, step: &Step) -> Result<()> {
        if step.changed == 0 {
            return Ok(());
        }
        let Authorship { repo, index, .. } = self.authorship;
        let turn = self.turn_of(run, step)?;
        if let Some(turn) = turn {
            index.set_last_step(turn, step.number)?;
        }
        if step.cause == Cause::Imported {
            return Ok(());
        }
        let previous: Option<Step> = repo.store().step(run.id, step.number.saturating_sub(1))?;
        let before = match self.latest.take() {
            Some(((id, number), snapshot)) if id == run.id && number + 1 == step.number => snapshot,
            _ => steps::snapshot_before(repo, run, step)?,
        };
        let after = steps::snapshot_of(repo, run, step)?;
        let transition = Transition {
            run: run.id,
            step: Some(step.number),
            at: step.at(),
            writer: Writer::of(self.authorship, run, step, previous.as_ref())?,
            turn,
            before: &before,
            after: &after,
            upstream: &step.upstream,
        };
        carry(self.authorship, &transition)?;
        self.latest = Some(((run.id, step.number), after));
        Ok(())
    }

    fn add_imported(&self, run: &Run, edit: ImportedEdit) -> Result<()> {
        let step = steps::numbered(self.authorship.repo, run, edit.step)?;
        let Some(author) = &step.author else {
            return Ok(());
        };
        let origin = OriginRow {
            run: run.id,
            step: Some(step.number),
            agent: Some(author.agent.to_string()),
            conversation: Some(author.conversation.to_string()),
            turn: self.turn_of(run, &step)?,
            previous: OriginId::UNKNOWN,
        };
        edit.add_to(&self.authorship.index, &origin)
    }
}
