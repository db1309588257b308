//! Putting pulled records into the store. Nothing goes in that Belay could not read back.

use std::collections::BTreeSet;

use belay_council::{Manifest, Usd};
use belay_evidence::observed::ObservedCheck;
use belay_evidence::receipt::documents::{InputsDocument, Outcome};
use belay_evidence::receipt::{INPUTS, StoredReceipt};
use belay_history::artifacts::Attachment;
use belay_history::command::{CommandEnded, CommandStarted};
use belay_history::lifecycle::{Closure, Links};
use belay_history::notes::Note;
use belay_history::prompts::Prompt;
use belay_history::replies::Reply;
use belay_history::step::Step;
use belay_history::usage::UsageReport;
use belay_records::Digest;
use belay_review::round::Round;
use belay_store::{EntryKind, Mark, Run, StepKey, Transaction};
use belay_worktree::{RepoPath, Snapshot};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::download::Download;
use crate::pack::Label;
use crate::reference::{PushedState, Reference};
use crate::{Error, Result};

/// Adds the records of pulled pushes to a run.
pub(crate) struct PulledRecords<'a> {
    tx: &'a Transaction<'a>,
    download: &'a Download<'a>,
    run: &'a Run,
    /// How many journal entries the run had before the pull.
    existing_entries: u32,
    entries: u32,
    digest: Option<Digest>,
    steps: u32,
    /// The input digests of the checks whose receipts were added.
    pub inputs: BTreeSet<Digest>,
}

impl<'a> PulledRecords<'a> {
    /// Starts an import. `start` is the state before the first push that will be added.
    pub fn new(
        tx: &'a Transaction<'a>,
        download: &'a Download<'a>,
        run: &'a Run,
        start: &PushedState,
    ) -> Result<Self> {
        Ok(Self {
            tx,
            download,
            run,
            existing_entries: tx.entry_count(run.id)?,
            entries: start.entries,
            digest: start.digest,
            steps: start.steps,
            inputs: BTreeSet::new(),
        })
    }

    pub fn add(
        &mut self,
        Reference {
            packs,
            pushed_state,
            push,
            ..
        }: &Reference,
    ) -> Result<()> {
        let is_outdated = pushed_state.entries < self.existing_entries;
        self.download
            .each_record(packs, |label, body| match label {
                Label::Entry { kind } => self.add_entry(kind, body),
                Label::File if self.entries > self.existing_entries => self.add_file(body),
                Label::Round if !is_outdated => self.add_round(body),
                Label::Green if !is_outdated => self.set_green(body),
                _ => Ok(()),
            })?;
        if (self.entries, self.digest, self.steps)
            == (
                pushed_state.entries,
                pushed_state.digest,
                pushed_state.steps,
            )
            && self.steps > 0
        {
            Ok(())
        } else {
            Err(self.damaged(format_args!("push {push} does not hold what it says")))
        }
    }

    fn damaged(&self, what: impl std::fmt::Display) -> Error {
        self.download
            .damaged(format_args!("in {}, {what}", self.run.slug))
    }

    fn read<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body)
            .map_err(|error| self.damaged(format_args!("a record cannot be read: {error}")))
    }

    /// Adds a journal entry with its text unchanged, so that both copies have the same digest.
    fn add_entry(&mut self, kind: EntryKind, body: &[u8]) -> Result<()> {
        (self.entries, self.digest) = (
            self.entries.saturating_add(1),
            Some(self.download.remote.chain_digest(self.digest, kind, body)),
        );
        self.steps = self
            .steps
            .saturating_add(u32::from(kind == EntryKind::Step));
        if self.entries <= self.existing_entries {
            return Ok(());
        }
        let store = self.tx;
        let run = self.run.id;
        let text = self.read::<Box<RawValue>>(body)?;
        match kind {
            EntryKind::Step => {
                let step: Step = self.read(body)?;
                let id = &step.checkpoint.id;
                if step.number != self.steps
                    || store
                        .steps_by_id::<Step>(run, id.as_str())?
                        .first()
                        .is_some_and(|other| other.checkpoint.id == *id)
                {
                    return Err(self.damaged(format_args!("step {} is out of order", step.number)));
                }
                return Ok(self.tx.append_step(
                    run,
                    &StepKey {
                        number: step.number,
                        id,
                        marks: &step.marks(),
                    },
                    &text,
                )?);
            }
            EntryKind::Receipt => {
                let stored: StoredReceipt = self.read(body)?;
                self.tx.append_as(run, kind, &text)?;
                // `close` would sign an unsigned pass as this machine's own.
                let counts = stored.envelope.is_some() || stored.summary.outcome != Outcome::Passed;
                let key = stored.key(self.inputs_of(&stored)?.filter(|_| counts));
                self.inputs.extend(key.inputs);
                return Ok(self.tx.index_last_receipt(run, &key)?);
            }
            EntryKind::Note => _ = self.read::<Note>(body)?,
            EntryKind::Attachment => _ = self.read::<Attachment>(body)?,
            EntryKind::Links => _ = self.read::<Links>(body)?,
            EntryKind::CommandStarted => _ = self.read::<CommandStarted>(body)?,
            EntryKind::CommandEnded => _ = self.read::<CommandEnded>(body)?,
            EntryKind::Closure => _ = self.read::<Closure>(body)?,
            EntryKind::Prompt => _ = self.read::<Prompt>(body)?,
            EntryKind::Reply => _ = self.read::<Reply>(body)?,
            EntryKind::Usage => _ = self.read::<UsageReport>(body)?,
            EntryKind::Observed => _ = self.read::<ObservedCheck>(body)?,
            EntryKind::Cost => _ = self.read::<Usd>(body)?,
            // The controller reads these only once the run has a worktree.
            EntryKind::Control | EntryKind::Result => {}
            // Only an imported conversation has these, and that is never pushed.
            EntryKind::ImportedEdit | EntryKind::ImportProgress => {
                return Err(self.damaged("it has an entry of an imported conversation"));
            }
        }
        Ok(self.tx.append_as(run, kind, &text)?)
    }

    /// The input digest from the receipt's own document, so that it counts for no other content.
    fn inputs_of(&self, stored: &StoredReceipt) -> Result<Option<Digest>> {
        let artifact = stored.receipt.artifacts.get(INPUTS);
        let mut bytes = Vec::new();
        match artifact {
            Some(artifact) if self.tx.copy_blob(&artifact.digest, &mut bytes)? => {
                let inputs: InputsDocument = self.read(&bytes)?;
                Ok(inputs.unpinned.is_empty().then_some(inputs.digest))
            }
            _ => Ok(None),
        }
    }

    fn add_file(&self, body: &[u8]) -> Result<()> {
        let mut parts = body.splitn(2, |&byte| byte == 0);
        let path = parts.next().unwrap_or_default();
        let row = parts.next();
        if RepoPath::new(path).is_none_or(|path| path.may_enter_git()) {
            return Err(self.damaged(format_args!(
                "the path {} would leave the worktree",
                String::from_utf8_lossy(path)
            )));
        }
        let rows = Vec::from_iter(row.map(|row| (path.to_vec(), row.to_vec())));
        Snapshot::of_rows(rows).map_err(|error| self.damaged(error))?;
        Ok(self.tx.set_file(self.run.id, self.steps, path, row)?)
    }

    fn add_round(&self, body: &[u8]) -> Result<()> {
        let (round, manifest): (Round, Manifest) = self.read(body)?;
        Ok(self
            .tx
            .add_review(self.run.id, round.id.as_str(), &round, &manifest)?)
    }

    fn set_green(&self, body: &[u8]) -> Result<()> {
        let store = self.tx;
        let run = self.run.id;
        let old = store
            .marked_between(run, Mark::Green, 1, self.steps)?
            .into_iter()
            .map(|step| (step, false));
        let new = self
            .read::<Vec<u32>>(body)?
            .into_iter()
            .filter(|step| (1..=self.steps).contains(step))
            .map(|step| (step, true));
        Ok(old
            .chain(new)
            .try_for_each(|(step, is_set)| self.tx.set_mark(run, Mark::Green, step, is_set))?)
    }
}
