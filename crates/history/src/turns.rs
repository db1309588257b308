//! Turns: a prompt with the steps, the reply and the tokens that belong to it.
//!
//! A turn is not stored. It is put together from the journal, so every recorded run has turns.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use belay_store::{EntryKind, Mark, Run};
use jiff::Timestamp;

use crate::prompts::Prompt;
use crate::replies::Reply;
use crate::repo::Repo;
use crate::step::PromptId;
use crate::step::{Cause, Step};
use crate::step_ref::{TurnNumber, TurnRange};
use crate::usage::{self, Spend};
use crate::{Error, Result};

/// How many of the turns that began before some moment are looked at, as maybe still under way.
pub const PARALLEL_TURNS: u32 = 5;

/// One prompt, and the work on it.
#[derive(Debug, Clone)]
pub struct Turn {
    pub number: TurnNumber,
    pub prompt: Prompt,
    /// The steps that the agent made for it, oldest first. Other people's may lie between them.
    pub steps: Vec<Step>,
    pub replies: Vec<Reply>,
    pub spend: Option<Spend>,
    /// True if an undo or a rewind has taken back all its changes.
    pub is_undone: bool,
}

impl Turn {
    /// The number of the step at which the turn ended.
    pub fn end(&self) -> u32 {
        self.steps
            .last()
            .map_or(self.prompt.step.max(1), |step| step.number)
    }

    /// When the agent was last seen to work on it.
    pub fn ended_at(&self) -> Timestamp {
        let times = self
            .steps
            .last()
            .map(Step::at)
            .max(self.replies.last().map(|reply| reply.at));
        times.unwrap_or(self.prompt.at)
    }

    /// All that the agent answered.
    pub fn reply(&self) -> Option<String> {
        let texts = Vec::from_iter(self.replies.iter().map(|reply| reply.text.as_str()));
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }
}

/// How many turns the run has.
pub fn count(repo: &Repo, run: &Run) -> Result<u32> {
    Ok(repo.store().count_of(run.id, EntryKind::Prompt)?)
}

/// Those of the last three prompts whose changes were all taken back.
pub fn lately_undone(repo: &Repo, run: &Run) -> Result<Vec<PromptId>> {
    if repo
        .store()
        .last_mark(run.id, Mark::BeforeRestore)?
        .is_none()
    {
        return Ok(Vec::new());
    }
    let last = count(repo, run)?;
    let turns = between(repo, run, last.saturating_sub(2)..=last)?.into_iter();
    Ok(turns
        .filter(|turn| turn.is_undone)
        .map(|turn| turn.prompt.id)
        .collect())
}

/// How many of the run's turns began before its step `step` was taken.
pub fn count_before(repo: &Repo, run: &Run, step: u32) -> Result<u32> {
    let later = repo
        .store()
        .count_after_step(run.id, EntryKind::Prompt, step)?;
    Ok(count(repo, run)?.saturating_sub(later))
}

pub fn numbered(repo: &Repo, run: &Run, number: TurnNumber) -> Result<Turn> {
    match between(repo, run, number.0..=number.0)?.pop() {
        Some(turn) => Ok(turn),
        None => Err(Error::UnknownTurn {
            run: run.slug.clone(),
            turn: number,
            count: count(repo, run)?,
        }),
    }
}

/// The turn that `step` was made for, if an agent made it.
pub fn of_step(repo: &Repo, run: &Run, step: &Step) -> Result<Option<TurnNumber>> {
    let Some(id) = step.prompt() else {
        return Ok(None);
    };
    let prompts: Vec<Prompt> = repo.store().entries(run.id)?;
    Ok((1..)
        .zip(prompts)
        .find(|(_, prompt)| prompt.id == *id)
        .map(|(number, _)| TurnNumber(number)))
}

/// Those of the turns `numbers` that the run has, oldest first.
pub fn between(repo: &Repo, run: &Run, numbers: RangeInclusive<u32>) -> Result<Vec<Turn>> {
    let store = repo.store();
    let (count, first, prompts) = store.read(|| -> Result<_> {
        let count = count(repo, run)?;
        let first = 1.max(*numbers.start());
        let last = count.min(*numbers.end());
        let prompts: Vec<Prompt> =
            store.entries_from_end(run.id, count - last, (last + 1).saturating_sub(first))?;
        Ok((count, first, prompts))
    })?;
    let Some(start) = prompts.iter().map(|prompt| prompt.step.max(1)).min() else {
        return Ok(Vec::new());
    };

    // Where most of what follows belongs to later turns, that is not parsed.
    let is_most = prompts.len() * 10 > (count - first) as usize;
    let is_wanted = |json: &str| {
        is_most
            || prompts
                .iter()
                .any(|prompt| json.contains(prompt.id.as_str()))
    };
    let mut steps = HashMap::<_, Vec<_>>::new();
    for step in store.entries_from_step::<Step>(run.id, start, is_wanted)? {
        if let Some(prompt) = step.prompt() {
            steps.entry(prompt.clone()).or_default().push(step);
        }
    }
    let mut replies = HashMap::<_, Vec<_>>::new();
    for reply in store.entries_from_step::<Reply>(run.id, start, is_wanted)? {
        replies.entry(reply.prompt.clone()).or_default().push(reply);
    }
    let mut spends = usage::spends(store.entries_from_step(run.id, start, is_wanted)?)?;
    let reversals = reversals_after(repo, run, start)?;

    let turn = |(number, prompt): (u32, Prompt)| {
        let number = TurnNumber(number);
        let steps = steps.remove(&prompt.id).unwrap_or_default();
        let mut changing = steps.iter().filter(|step| step.has_changes()).peekable();
        let is_reversed = |step: &Step| {
            reversals
                .iter()
                .any(|reversal| reversal.covers(step.number, Some(number)))
        };
        Turn {
            number,
            is_undone: changing.peek().is_some() && changing.all(is_reversed),
            steps,
            replies: replies.remove(&prompt.id).unwrap_or_default(),
            spend: spends.remove(&prompt.id),
            prompt,
        }
    };
    Ok((first..).zip(prompts).map(turn).collect())
}

/// The steps that one undo or rewind took back.
struct Reversal {
    steps: RangeInclusive<u32>,
    /// If it is set, only the steps of these turns.
    turns: Option<TurnRange>,
    is_partial: bool,
}

impl Reversal {
    fn covers(&self, step: u32, turn: Option<TurnNumber>) -> bool {
        self.steps.contains(&step)
            && self
                .turns
                .is_none_or(|turns| turn.is_some_and(|turn| turns.contains(turn)))
    }
}

/// The undos and rewinds after step `start` that took back whole steps, and were not themselves
/// taken back.
fn reversals_after(repo: &Repo, run: &Run, start: u32) -> Result<Vec<Reversal>> {
    let mut marked = repo
        .store()
        .marked_between(run.id, Mark::BeforeRestore, start, u32::MAX)?;
    marked.sort();
    let mut reversals = Vec::<Reversal>::new();
    for before in marked.into_iter().rev() {
        // If the restore was killed, a step with the person's edits may come between.
        for step in repo
            .store()
            .steps_between::<Step>(run.id, before + 1, before + 2)?
        {
            let (steps, turns, is_partial) = match step.cause {
                Cause::Rewind { to, is_partial } => (to + 1..=before, None, is_partial),
                Cause::Undo {
                    first,
                    last,
                    turns,
                    is_partial,
                } => (first..=last, turns, is_partial),
                _ => continue,
            };
            let turn = if reversals.is_empty() {
                None
            } else {
                of_step(repo, run, &step)?
            };
            // Even where only a part of it was taken back, only the files can tell what is left.
            if !reversals
                .iter()
                .any(|later| later.covers(step.number, turn))
            {
                reversals.push(Reversal {
                    steps,
                    turns,
                    is_partial,
                });
            }
        }
    }
    reversals.retain(|reversal| !reversal.is_partial);
    Ok(reversals)
}
