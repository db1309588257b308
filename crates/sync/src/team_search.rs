//! Searching every run that the team has pushed.

use belay_history::repo::Repo;
use belay_records::Slug;
use belay_runs::search::{Hit, HitOrigin, Search, SearchResults, texts};
use belay_store::Run;

use crate::Result;
use crate::team::Team;
use crate::team::index::{Listing, TeamFilter};

/// How many texts are collected before they are sent.
const BATCH: usize = 10_000;

/// Searches every run of the team, or those called `name`.
pub fn search(search: &Search, team: &Team, name: Option<&Slug>) -> Result<SearchResults> {
    let texts = team.find(&TeamFilter {
        words: &search.checked_words()?,
        name,
        since: search.since.map(|since| since.0),
        agent: search.agent.as_deref(),
        skip: search.skip,
        count: search.count.saturating_add(1),
    })?;
    let more = texts.len() > search.count as usize;
    let shown = texts.len().min(search.count as usize);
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

/// Lists `run` in the team's feed, and adds its pushed journal entries to the search index.
pub fn publish_to_team(repo: &Repo, team: &Team, run: &Run, listing: &Listing<'_>) -> Result<()> {
    let entries = listing.entries;
    let first = team.list(listing)?;
    let mut texts = Vec::new();
    if first >= entries {
        return Ok(());
    }
    let mut number = first;
    repo.store()
        .each_entry(run.id, first, |entry| -> Result<_> {
            repo.progress.report(
                "Indexing",
                (number - first) as usize,
                (entries - first) as usize,
            );
            texts.extend(
                (0..)
                    .zip(texts::searchable(repo, run, &entry).texts)
                    .map(|(part, text)| (number, part, text)),
            );
            number += 1;
            if texts.len() >= BATCH || number == entries {
                team.add_texts(listing, &std::mem::take(&mut texts), number)?;
            }
            Ok(number < entries)
        })?;
    repo.progress.report("Indexing", 0, 0);
    Ok(())
}
