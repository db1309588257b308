//! The working notes: decisions and dead ends, kept whole in the bundle.

use belay_records::Slug;
use belay_store::{Durability, EntryKind, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::target::TargetRun;
use crate::workspace::now;
use crate::{Cause, Error, Repo, Result, TextScreen};

const NOTE_LIMIT: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub at: Timestamp,
    /// The latest step when it was written.
    pub step: u32,
    pub text: String,
    /// Set by an effect, so that applying it again adds no second note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// What the bundle's index calls the notes.
pub(crate) fn notes_path(run: &Run) -> String {
    format!("runs/{}/working-notes.md", run.slug)
}

impl Repo {
    pub fn note(&self, text: &str) -> Result<(Slug, Note)> {
        self.keyed_note(text, None)
    }

    pub fn has_note(&self, run: &Run, key: &str) -> Result<bool> {
        let notes: Vec<Note> = self.store().entries(run.id, EntryKind::Note)?;
        Ok(notes.iter().any(|note| note.key.as_deref() == Some(key)))
    }

    pub fn keyed_note(&self, text: &str, key: Option<String>) -> Result<(Slug, Note)> {
        let text = text
            .trim_start_matches('\u{feff}')
            .trim()
            .replace("\r\n", "\n");
        if text.is_empty() {
            return Err(Error::usage(
                "the note is empty",
                "Give its text: belay note \"…\"",
            ));
        }
        if text.len() > NOTE_LIMIT {
            return Err(Error::usage(
                "the note is over 64 KiB",
                "Store long text with `belay attach`.",
            ));
        }
        self.add_to_bundle(EntryKind::Note, |run| {
            let text = TextScreen::new(self)?.redact(&text);
            let step = self.last_step(run)?.number;
            Ok(Note {
                at: now(),
                step,
                text,
                key,
            })
        })
    }

    /// Appends something that the bundle carries, opening or reopening a run for it.
    pub(crate) fn add_to_bundle<T: Serialize>(
        &self,
        kind: EntryKind,
        entry: impl FnOnce(&Run) -> Result<T>,
    ) -> Result<(Slug, T)> {
        self.require_config()?;
        let lock = self.lock_for_step()?;
        let mut run = match self.target()? {
            TargetRun::Existing(run) => run,
            new => self.take_step(&lock, new, Cause::Start.into())?.run,
        };
        let (entry, is_closed) = (entry(&run)?, self.closed_at(&run)?.is_some());
        self.store().write(Durability::PowerLoss, || -> Result<_> {
            self.set_hidden(&mut run, false)?;
            if is_closed {
                self.reopen(&run)?;
            }
            Ok(self.store().append(run.id, kind, &entry)?)
        })?;
        Ok((run.slug, entry))
    }

    /// All notes as one text, oldest first, or `None` if there are none.
    pub(crate) fn working_notes(&self, run: &Run) -> Result<Option<String>> {
        let notes: Vec<Note> = self.store().entries(run.id, EntryKind::Note)?;
        let texts: Vec<_> = notes.into_iter().map(|note| note.text).collect();
        Ok((!texts.is_empty()).then(|| texts.join("\n\n") + "\n"))
    }
}
