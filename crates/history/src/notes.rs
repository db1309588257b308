//! The working notes: decisions and dead ends, kept whole in the bundle.

use belay_records::Slug;
use belay_store::{Durability, EntryKind, JournalEntry, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::redaction::text_screen::TextScreen;
use crate::repo::Repo;
use crate::step::Cause;
use crate::target::{self, TargetRun};
use crate::{Error, Result, hidden_runs, lifecycle, record, step_lock, steps};

const NOTE_LIMIT: usize = 64 << 10;

/// A journal entry with one working note.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub at: Timestamp,
    /// The number of the latest step when the note was written.
    pub step: u32,
    pub text: String,
    /// A key that a job's effect sets, so that applying the effect again adds no second note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl JournalEntry for Note {
    const KIND: EntryKind = EntryKind::Note;
}

/// The path of the notes in the bundle's index.
pub fn notes_path(run: &Run) -> String {
    format!("runs/{}/working-notes.md", run.slug)
}

/// Redacts `text` and adds it to the current run's notes. Returns that run's name and the note.
pub fn note(repo: &Repo, text: &str) -> Result<(Slug, Note)> {
    keyed_note(repo, text, None)
}

pub fn has_note(repo: &Repo, run: &Run, key: &str) -> Result<bool> {
    let notes: Vec<Note> = repo.store().entries(run.id)?;
    Ok(notes.iter().any(|note| note.key.as_deref() == Some(key)))
}

/// Like [`note`], with a key by which [`has_note`] finds the note.
pub fn keyed_note(repo: &Repo, text: &str, key: Option<String>) -> Result<(Slug, Note)> {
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
    add_to_bundle(repo, |run| {
        let text = TextScreen::new(repo)?.redact(&text);
        let step = steps::last_step(repo, run)?.number;
        Ok(Note {
            at: repo.now(),
            step,
            text,
            key,
        })
    })
}

/// Appends something that the bundle carries, opening or reopening a run for it.
pub(crate) fn add_to_bundle<T: JournalEntry + Serialize>(
    repo: &Repo,
    entry: impl FnOnce(&Run) -> Result<T>,
) -> Result<(Slug, T)> {
    repo.require_config()?;
    let lock = step_lock::lock_for_step(repo)?;
    let mut run = match target::target(repo)? {
        TargetRun::Existing(run) => run,
        new => record::take_step(repo, &lock, new, Cause::Start.into())?.run,
    };
    let entry = entry(&run)?;
    let is_closed = lifecycle::closed_at(repo, &run)?.is_some();
    repo.store()
        .write(Durability::PowerLoss, |tx| -> Result<_> {
            hidden_runs::set_hidden(tx, &mut run, false)?;
            if is_closed {
                lifecycle::reopen(tx, repo, &run)?;
            }
            Ok(tx.append(run.id, &entry)?)
        })?;
    Ok((run.slug, entry))
}

/// All notes as one text, oldest first, or `None` if there are none.
pub fn working_notes(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let notes: Vec<Note> = repo.store().entries(run.id)?;
    let texts: Vec<_> = notes.into_iter().map(|note| note.text).collect();
    Ok((!texts.is_empty()).then(|| texts.join("\n\n") + "\n"))
}
