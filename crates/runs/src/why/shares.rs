//! The share of a change's lines that each agent wrote.

use std::cmp::Reverse;
use std::collections::HashMap;

use belay_history::authorship::Authorship;
use belay_history::current;
use belay_history::repo::Repo;
use belay_worktree::{Change, Snapshot};
use serde::{Deserialize, Serialize};

use super::writers::{By, Writers};
use crate::Result;

/// How many of a change's added lines one agent wrote, or the person, or nobody known.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuthorShare {
    pub by: By,
    pub agent: Option<String>,
    pub lines: u32,
    /// From 0 to 1, to three places.
    pub share: f64,
}

/// The shares in `changes`, which lead from `before` to `after`. The largest comes first.
pub(crate) fn of(
    repo: &Repo,
    before: &Snapshot,
    after: &Snapshot,
    changes: Vec<Change>,
) -> Result<Vec<AuthorShare>> {
    let authorship = Authorship::open(repo)?;
    // The person may have edited and committed since the last step.
    let run = current::find_run(repo, &repo.worktree.head()?)?;
    if let Some(run) = run
        .as_ref()
        .filter(|run| current::require_run_checked_out(repo, run).is_ok())
    {
        authorship.with_unrecorded(Some(run))?;
    }
    let mut writers = Writers::new(repo, &authorship)?;
    let mut counts = HashMap::<_, u32>::new();
    for (_, origin) in authorship
        .added_lines(run.map(|run| run.id), before, after, changes)?
        .into_iter()
        .flat_map(|file| file.lines)
    {
        let writer = writers.of(origin)?;
        *counts.entry((writer.by, writer.agent)).or_default() += 1;
    }
    let all = f64::from(counts.values().sum::<u32>());
    let mut shares = Vec::from_iter(counts.into_iter().map(|((by, agent), lines)| AuthorShare {
        by,
        agent,
        lines,
        share: (f64::from(lines) / all * 1000.0).round() / 1000.0,
    }));
    shares.sort_by_key(|share| (Reverse(share.lines), share.by.as_str(), share.agent.clone()));
    Ok(shares)
}
