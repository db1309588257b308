//! Searching every run that the team has pushed.

use belay_records::Slug;
use belay_store::{Listing, Run, Team, TeamFilter};

use super::{Hit, HitOrigin, Search, SearchResults};
use crate::{Repo, Result};

/// Texts held before they are sent.
const BATCH: usize = 10_000;

impl Search {
    /// In every run, or in those called `name`.
    pub fn in_team(&self, team: &Team, name: Option<&Slug>) -> Result<SearchResults> {
        let texts = team.find(&TeamFilter {
            words: &self.checked_words()?,
            name,
            since: self.since.map(|since| since.0),
            agent: self.agent.as_deref(),
            skip: self.skip,
            count: self.count.saturating_add(1),
        })?;
        let (more, shown) = (
            texts.len() > self.count as usize,
            texts.len().min(self.count as usize),
        );
        let hits = Vec::from_iter(texts.into_iter().take(shown).filter_map(|text| {
            Some(Hit {
                run: text.name.parse().ok()?,
                kind: text.kind.parse().ok()?,
                step: text.step,
                at: text.at,
                agent: text.agent,
                id: text.id,
                text: text.text,
                whose: Some(HitOrigin {
                    repository: text.repository,
                    machine: text.machine,
                }),
            })
        }));
        Ok(SearchResults {
            unread: (shown - hits.len()) as u32,
            hits,
            more,
        })
    }
}

impl Repo {
    /// Lists `run` for the team, and lets it search what was pushed of its journal.
    pub fn tell_team(&self, team: &Team, run: &Run, listing: &Listing<'_>) -> Result<()> {
        let entries = listing.entries;
        let (first, mut texts) = (team.list(listing)?, Vec::new());
        if first >= entries {
            return Ok(());
        }
        let mut number = first;
        self.store()
            .each_entry(run.id, first, |entry| -> Result<_> {
                self.progress.report(
                    "Indexing",
                    (number - first) as usize,
                    (entries - first) as usize,
                );
                texts.extend(
                    (0..)
                        .zip(self.searchable(run, &entry).texts)
                        .map(|(part, text)| (number, part, text)),
                );
                number += 1;
                if texts.len() >= BATCH || number == entries {
                    team.add_texts(listing, &std::mem::take(&mut texts), number)?;
                }
                Ok(number < entries)
            })?;
        self.progress.report("Indexing", 0, 0);
        Ok(())
    }
}
