//! Finding text in every run, and the steps that touched a path.

mod index;
pub mod since;
pub mod texts;

use std::collections::HashSet;
use std::collections::{BTreeMap, HashMap};

use belay_history::prompts::Prompt;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::{overview, record, steps};
use belay_records::{Slug, codes};
use belay_store::Filter;
use belay_store::Run;
use belay_worktree::{ChangeKind, RepoPath};
use jiff::Timestamp;
use serde::Serialize;

use self::since::Since;
use crate::inspect::Log;
use crate::{Error, Result};

const QUERY_LIMIT: usize = 1000;

codes! {
    /// What kind of text a search hit is in.
    pub enum HitKind: "kind of text" {
        Prompt = "prompt",
        Reply = "reply",
        /// A narrative's goal, with its next step and risks.
        Goal = "goal",
        Note = "note",
        Command = "command",
        /// The paths that one step changed, one to a line.
        Path = "path",
        Finding = "finding",
    }
}

/// A search's text, filters and page.
#[derive(Debug, Clone)]
pub struct Search {
    pub text: String,
    pub since: Option<Since>,
    pub agent: Option<String>,
    pub skip: u32,
    pub count: u32,
}

/// One text that matches a search.
#[derive(Debug, Clone, Serialize)]
pub struct Hit {
    pub run: Slug,
    pub kind: HitKind,
    pub step: Option<u32>,
    pub at: Timestamp,
    pub agent: Option<String>,
    /// The id of the review or the receipt that the text is in.
    pub id: Option<String>,
    pub text: String,
    /// Where the hit comes from. Set only in a search of the team's runs.
    #[serde(flatten)]
    pub whose: Option<HitOrigin>,
}

#[derive(Debug, Clone, Serialize)]
pub struct HitOrigin {
    pub repository: String,
    /// The machine that pushed the run last.
    pub machine: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct SearchResults {
    /// Newest first.
    pub hits: Vec<Hit>,
    pub more: bool,
    /// How many journal entries could not be read whole, and so were not searched.
    pub unread: u32,
}

impl Search {
    /// Like [`Self::words`], but an empty or overlong text is an error.
    pub fn checked_words(&self) -> Result<Vec<String>> {
        let words = self.words();
        if words.is_empty() || self.text.len() > QUERY_LIMIT {
            return Err(Error::usage(
                "a search is for 1 to 1,000 bytes of text",
                "Give a few words, as in: belay search retry timeout",
            ));
        }
        Ok(words)
    }

    /// The words to find. All must occur, in any case and within any word.
    pub fn words(&self) -> Vec<String> {
        let words = self.text.split(|c: char| c.is_whitespace() || c == '\0');
        words
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect()
    }
}

/// Searches every run, or the one that `--run` names.
pub fn search(repo: &Repo, search: &Search) -> Result<SearchResults> {
    let words = search.checked_words()?;
    let only = repo
        .location
        .run
        .as_ref()
        .map(|slug| overview::overview_of(repo, slug))
        .transpose()?;
    let filter = Filter {
        words: &words,
        run: only.map(|open| open.run.id),
        since: search.since.map(|since| since.0.as_millisecond()),
        agent: search.agent.as_deref(),
        skip: search.skip,
        count: search.count.saturating_add(1),
    };
    let (texts, unread) = index::with_index(repo, |index| {
        Ok((index.find(&filter)?, index.progress()?.1))
    })?;
    let slugs: HashMap<_, _> = repo
        .store()
        .runs()?
        .into_iter()
        .map(|run| (run.id, run.slug))
        .collect();
    let more = texts.len() > search.count as usize;
    let hits = texts
        .into_iter()
        .take(search.count as usize)
        .filter_map(|text| {
            Some(Hit {
                run: slugs.get(&text.run)?.clone(),
                kind: text.kind.parse().ok()?,
                step: text.step,
                at: Timestamp::from_millisecond(text.at).ok()?,
                agent: text.agent,
                id: text.id,
                text: text.text,
                whose: None,
            })
        });
    Ok(SearchResults {
        hits: hits.collect(),
        more,
        unread,
    })
}

/// The run's steps that changed something at or below `paths`, with only those changes,
/// and the prompts that they were made under.
pub fn log_of(repo: &Repo, run: &Run, paths: &[RepoPath]) -> Result<Log> {
    let store = repo.store();
    let touches = index::with_index(repo, |index| {
        paths
            .iter()
            .map(|path| Ok(index.touches(run.id, path.as_bytes())?))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut by_step = BTreeMap::<_, BTreeMap<_, ChangeKind>>::new();
    for touch in touches.into_iter().flatten() {
        by_step
            .entry(touch.step)
            .or_default()
            .extend(RepoPath::new(touch.path).zip(touch.change.parse().ok()));
    }
    let mut log = Log::default();
    for (number, changes) in by_step {
        let mut step = steps::numbered(repo, run, number)?;
        step.changed = changes.len();
        step.sample = changes
            .iter()
            .take(record::SAMPLE)
            .map(|(path, kind)| (*kind, path.to_string()))
            .collect();
        log.steps.push(step);
    }
    let asked = HashSet::<_>::from_iter(log.steps.iter().filter_map(Step::prompt).cloned());
    log.prompts = store.entries::<Prompt>(run.id)?;
    log.prompts.retain(|prompt| asked.contains(&prompt.id));
    Ok(log)
}
