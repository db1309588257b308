//! An edit that is known only from a transcript, which shows the lines around it and no more.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use belay_agents::past::Replacement;
use belay_store::{Coverage, EntryKind, JournalEntry, LineIndex, OriginId, OriginRow};
use belay_worktree::RepoPath;
use serde::{Deserialize, Serialize};

use super::align::align;
use super::blocks::stretches;
use super::recognize::SAME_FILE;
use super::text::{LineKey, Text, weight_of};
use super::versions::Version;
use crate::Result;

/// How many lines on each side of the written ones are kept, to find their place by.
const CONTEXT: usize = 3;

/// A journal entry with what an imported step wrote in one file. It has hashes, and no text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ImportedEdit {
    pub step: u32,
    path: String,
    lines: Vec<LineKey>,
    /// Which of `lines` the step wrote.
    written: Vec<Range<usize>>,
    /// Those of them that took the place of a line, each with that line.
    replaced: Vec<(usize, LineKey)>,
}

impl JournalEntry for ImportedEdit {
    const KIND: EntryKind = EntryKind::ImportedEdit;
}

impl ImportedEdit {
    /// The edit, as yet without its step. `None` if the replacements wrote no line.
    pub fn new(path: &RepoPath, replacements: Vec<Replacement>) -> Option<Self> {
        let mut edit = Self {
            step: 0,
            path: path.as_path().to_str()?.to_owned(),
            lines: Vec::new(),
            written: Vec::new(),
            replaced: Vec::new(),
        };
        let compared = Vec::from_iter(replacements.into_iter().filter_map(
            |Replacement { old, new }| {
                let (old, new) = (Text::new(old.into_bytes())?, Text::new(new.into_bytes())?);
                Some((align(&old, &new), old.keys, new.keys))
            },
        ));
        let removed = HashSet::<_>::from_iter(compared.iter().flat_map(|(alignment, old, _)| {
            old.iter()
                .zip(&alignment.is_kept)
                .filter(|(_, is_kept)| !**is_kept)
                .map(|(key, _)| *key)
        }));
        for (alignment, old, new) in &compared {
            let mut is_written = Vec::from_iter(alignment.sources.iter().map(Option::is_none));
            let has_moved = |line: usize| {
                is_written[line] && (removed.contains(&new[line]) || new[line] == LineKey::BLANK)
            };
            for moved in stretches(0..new.len(), has_moved) {
                if weight_of(&new[moved.clone()]) >= SAME_FILE {
                    is_written[moved].fill(false);
                }
            }
            let is_near = |line: usize| {
                is_written[line.saturating_sub(CONTEXT)..new.len().min(line + CONTEXT + 1)]
                    .contains(&true)
            };
            for excerpt in stretches(0..new.len(), is_near) {
                if !edit.lines.is_empty() {
                    edit.lines.push(LineKey::GAP);
                }
                let start = edit.lines.len();
                let place = |line: usize| start + line - excerpt.start;
                edit.lines.extend(&new[excerpt.clone()]);
                for written in stretches(excerpt.clone(), |line| is_written[line]) {
                    edit.written.push(place(written.start)..place(written.end));
                    edit.replaced
                        .extend(written.filter_map(|line| {
                            Some((place(line), old[alignment.replaced[line]?]))
                        }));
                }
            }
        }
        (!edit.written.is_empty()).then_some(edit)
    }

    /// Adds the edit to the index, as written by `origin`.
    pub(super) fn add_to(self, index: &LineIndex, origin: &OriginRow) -> Result<()> {
        let Some(path) = RepoPath::new(self.path) else {
            return Ok(());
        };
        let replaced = HashMap::<_, _>::from_iter(self.replaced);
        let written = Vec::from_iter(
            self.written
                .into_iter()
                .flat_map(|lines| lines.start..lines.end.min(self.lines.len())),
        );
        let mut origins = vec![OriginId::UNKNOWN; self.lines.len()];
        let mut earlier = HashMap::new();
        let mut credits = HashMap::new();
        for &line in &written {
            let mut previous = OriginId::UNKNOWN;
            if let Some(key) = replaced.get(&line).filter(|key| key.weight() > 0)
                && let Some(&(id, _)) = index.sightings(key.0, Coverage::Excerpt)?.first()
            {
                if let std::collections::hash_map::Entry::Vacant(entry) = earlier.entry(id) {
                    entry.insert(Version::load(index, id)?);
                }
                let version = &earlier[&id];
                if let Some(place) = version.keys.iter().position(|known| known == key)
                    && version.path == path
                {
                    previous = version.origins[place];
                }
            }
            origins[line] = match credits.get(&previous) {
                Some(id) => *id,
                None => *credits
                    .entry(previous)
                    .or_insert(index.add_origin(&OriginRow {
                        previous,
                        ..origin.clone()
                    })?),
            };
        }
        let version = Version {
            path,
            coverage: Coverage::Excerpt,
            run: origin.run,
            head: None,
            keys: self.lines,
            origins,
        };
        let id = version.save(index, None)?;
        version.add_sightings(index, id, written.into_iter(), origin.turn)
    }
}
