//! Bringing the search index up to date with the journal.

use std::collections::HashMap;

use belay_history::repo::Repo;
use belay_store::SearchIndex;

use super::texts::{self, Searchable};
use crate::{Error, Result};

const BATCH: u32 = 2000;

/// Brings the index up to date and calls `query` on it. A damaged index is rebuilt.
pub(super) fn with_index<T>(repo: &Repo, query: impl Fn(&SearchIndex) -> Result<T>) -> Result<T> {
    let attempt = |is_rebuilt| {
        let index = repo.store().search_index(is_rebuilt)?;
        update_index(repo, &index)?;
        query(&index)
    };
    match attempt(false) {
        Err(Error::History(belay_history::Error::Store(
            belay_store::Error::Damaged(_) | belay_store::Error::Database(_),
        ))) => attempt(true),
        answer => answer,
    }
}

fn update_index(repo: &Repo, index: &SearchIndex) -> Result<()> {
    let last = repo.store().next_position()? - 1;
    let first = index.progress()?.0;
    if first > last {
        return Err(belay_store::Error::Damaged(
            "the search index is ahead of the journal".to_owned(),
        )
        .into());
    }
    while let done = index.progress()?.0
        && done < last
    {
        repo.progress
            .report("Indexing", (done - first) as usize, (last - first) as usize);
        index.extend(|(mut position, mut gaps)| -> Result<_> {
            let entries = repo.store().journal_after(position, BATCH)?;
            let runs: HashMap<_, _> = repo
                .store()
                .runs()?
                .into_iter()
                .map(|run| (run.id, run))
                .collect();
            for entry in entries {
                let found = runs
                    .get(&entry.run)
                    .map(|run| texts::searchable(repo, run, &entry));
                gaps += u32::from(!found.as_ref().is_some_and(|found| found.is_whole));
                if let Some(Searchable { texts, touches, .. }) = found {
                    texts.iter().try_for_each(|text| index.add_text(text))?;
                    touches
                        .iter()
                        .try_for_each(|touch| index.add_touch(entry.run, touch))?;
                }
                position = entry.position;
            }
            Ok((position, gaps))
        })?;
    }
    Ok(())
}
