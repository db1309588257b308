//! What `why` says of a turn: its prompt and reply, and how the checks and the review stood.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use belay_agents::event::ConversationId;
use belay_evidence::receipt::StoredReceipt;
use belay_evidence::receipt::documents::Outcome;
use belay_evidence::receipt::summary::Source;
use belay_history::authorship::Authorship;
use belay_history::config::checks::CheckName;
use belay_history::prompts::Prompt;
use belay_history::replies::Reply;
use belay_history::repo::Repo;
use belay_history::step_ref::TurnNumber;
use belay_records::Verdict;
use belay_records::internal::Agent;
use belay_review::round::{self, Round};
use belay_store::{Run, TurnId};
use jiff::Timestamp;
use serde::Serialize;

use super::TurnName;
use crate::Result;

/// How many receipts after a turn are read for the first results.
const RECEIPTS_READ: u32 = 12;

/// A turn that wrote some of the lines.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnSummary {
    #[serde(flatten)]
    pub name: TurnName,
    pub at: Timestamp,
    pub agent: Agent,
    pub conversation: ConversationId,
    pub model: Option<String>,
    pub prompt: String,
    pub reply: Option<String>,
    /// The last of its steps that changed a file.
    pub last_step: Option<u32>,
    /// The first results of the checks on content that has all of the turn's edits.
    pub checks: Vec<CheckResult>,
    /// The first verdict on such content.
    pub review: Option<ReviewResult>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CheckResult {
    pub name: CheckName,
    pub outcome: Outcome,
    /// The step that it ran on.
    pub step: u32,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReviewResult {
    pub verdict: Verdict,
    pub round: u32,
    /// The step that it judged.
    pub step: u32,
}

/// The summaries of `turns`, oldest first.
pub(super) fn summaries(
    repo: &Repo,
    authorship: &Authorship<'_>,
    turns: impl IntoIterator<Item = TurnId>,
) -> Result<Vec<TurnSummary>> {
    let (store, index) = (repo.store(), authorship.index());
    let runs = HashMap::<_, _>::from_iter(store.runs()?.into_iter().map(|run| (run.id, run)));
    let mut rounds = HashMap::new();
    let mut summaries = Vec::new();
    for id in turns {
        let turn = index.turn(id)?;
        // A salvage may have lost either.
        let (Some(run), Ok(Some(prompt))) =
            (runs.get(&turn.run), store.entry_at::<Prompt>(turn.prompt))
        else {
            continue;
        };
        let replies = index
            .replies(id)?
            .into_iter()
            .filter_map(|position| store.entry_at::<Reply>(position).ok()?);
        let replies = Vec::from_iter(replies.map(|reply| reply.text));
        let rounds = match rounds.entry(run.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(round::rounds(repo, run)?),
        };
        let end = turn.last_step.unwrap_or(prompt.step);
        summaries.push(TurnSummary {
            name: TurnName {
                run: run.slug.clone(),
                turn: TurnNumber(turn.number),
            },
            at: prompt.at,
            agent: prompt.agent,
            conversation: prompt.conversation,
            model: turn.model,
            prompt: prompt.text,
            reply: (!replies.is_empty()).then(|| replies.join("\n\n")),
            last_step: turn.last_step,
            checks: first_checks(repo, run, end)?,
            review: first_review(rounds, end),
        });
    }
    summaries.sort_by_key(|turn| (turn.at, turn.name.turn));
    Ok(summaries)
}

/// The results on the first step from `step` on that has any. Of each check, the last counts.
fn first_checks(repo: &Repo, run: &Run, step: u32) -> Result<Vec<CheckResult>> {
    let mut results = Vec::<CheckResult>::new();
    repo.store()
        .each_entry_from_step(run.id, step, RECEIPTS_READ, |stored: StoredReceipt| {
            let summary = stored.summary;
            if results
                .first()
                .is_some_and(|first| first.step < summary.step)
            {
                return false;
            }
            // A baseline is stored later, but is about the run's first step.
            if let Some(name) = summary
                .check
                .filter(|_| summary.step >= step && summary.source != Source::Baseline)
            {
                results.retain(|result| result.name != name);
                results.push(CheckResult {
                    name,
                    outcome: summary.outcome,
                    step: summary.step,
                });
            }
            true
        })?;
    Ok(results)
}

fn first_review(rounds: &[Round], step: u32) -> Option<ReviewResult> {
    let mut later = rounds
        .iter()
        .filter(|round| round.step >= step && round.is_of_code());
    later.find_map(|round| {
        Some(ReviewResult {
            verdict: round.verdict()?,
            round: round.number,
            step: round.step,
        })
    })
}
