//! Storing and reading the person's prompts.

use std::path::Path;

use belay_agents::event::ConversationId;
use belay_records::Digest;
use belay_records::internal::Agent;
use belay_store::{EntryKind, JournalEntry, Mark, Run, Transaction};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, PromptRef, TurnState};
use crate::redaction::text_screen::TextScreen;
use crate::repo::Repo;
use crate::step::{PromptId, Step};
use crate::{Result, current, redaction, steps};

pub(crate) const PROMPT_LIMIT: usize = 16 << 10;
/// How many of a run's latest prompts a brief reads.
const PROMPTS_READ: u32 = 100;

/// A journal entry with one prompt that the person gave an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    pub id: PromptId,
    pub at: Timestamp,
    pub agent: Agent,
    pub conversation: ConversationId,
    /// The number of the latest step when the prompt was given.
    pub step: u32,
    pub text: String,
}

impl JournalEntry for Prompt {
    const KIND: EntryKind = EntryKind::Prompt;
}

/// Redacts a prompt and cuts it to the size that is stored.
pub fn storable_prompt(repo: &Repo, text: &str) -> String {
    // This also notes the values of `.env` files before the agent can change them.
    match TextScreen::of_env_files(repo) {
        Ok(screen) => redaction::storable(repo, &screen.redact(text), PROMPT_LIMIT),
        Err(_) => redaction::storable(repo, text, PROMPT_LIMIT),
    }
}

/// Like [`storable_prompt`], for an agent in `dir`, where nothing is recorded.
pub fn storable_outside_repository(dir: &Path, text: &str) -> String {
    redaction::cut(text, PROMPT_LIMIT, |text| {
        Ok(redaction::redactor_for_folder(dir)?.text(text))
    })
}

/// Stores a prompt, and begins a new turn of `conversation` with it.
pub fn store_prompt(
    tx: &Transaction<'_>,
    repo: &Repo,
    conversation: &mut Conversation,
    (run, step): (&Run, u32),
    text: String,
) -> Result<()> {
    let prompt = Prompt {
        id: PromptId::random(),
        at: repo.now(),
        agent: conversation.agent,
        conversation: conversation.id.clone(),
        step,
        text,
    };
    conversation.turn = TurnState {
        prompt: Some(append_prompt(tx, repo, run, &prompt)?),
        // A prompt can come before the last turn's end, whose edits the stop gate has yet to see.
        has_edits: conversation.turn.has_edits,
        ..TurnState::default()
    };
    Ok(())
}

/// Copies the turn's prompt to `run` if the turn has moved there, as when the agent switches
/// branch.
pub fn carry_prompt(
    tx: &Transaction<'_>,
    repo: &Repo,
    conversation: &mut Conversation,
    (run, step): (&Run, u32),
) -> Result<()> {
    let Some(asked) = conversation
        .turn
        .prompt
        .as_mut()
        .filter(|asked| asked.run != run.uid)
    else {
        return Ok(());
    };
    let Some(mut prompt) = repo.store().entry_at::<Prompt>(asked.position)? else {
        return Ok(());
    };
    let known: Vec<Prompt> = repo.store().last_entries(run.id, PROMPTS_READ)?;
    if known.iter().any(|known| known.id == prompt.id) {
        asked.run.clone_from(&run.uid);
        return Ok(());
    }
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let is_answered = narrative.is_some_and(|narrative| narrative.at() > prompt.at);
    prompt.step = if is_answered { 0 } else { step };
    *asked = append_prompt(tx, repo, run, &prompt)?;
    Ok(())
}

fn append_prompt(
    tx: &Transaction<'_>,
    repo: &Repo,
    run: &Run,
    prompt: &Prompt,
) -> Result<PromptRef> {
    let position = repo.store().next_position()?;
    tx.append(run.id, prompt)?;
    Ok(PromptRef {
        id: prompt.id.clone(),
        at: prompt.at,
        digest: Digest::of(prompt.text.as_bytes()),
        position,
        run: run.uid.clone(),
    })
}

/// The latest `count` prompts that `narrative` cannot have taken into account, oldest first.
pub fn asked_since(
    repo: &Repo,
    run: &Run,
    narrative: Option<&Step>,
    count: Option<u32>,
) -> Result<Vec<Prompt>> {
    let count = count.unwrap_or(PROMPTS_READ);
    let mut prompts: Vec<Prompt> = repo.store().last_entries(run.id, count)?;
    prompts.retain(|prompt| narrative.is_none_or(|step| prompt.step >= step.number));
    Ok(prompts)
}

/// The prompt that an agent was working on when it made `step`, a step of the current run.
pub fn prompt_of(repo: &Repo, step: &Step) -> Result<Option<Prompt>> {
    let Some(id) = step.prompt() else {
        return Ok(None);
    };
    // It is nearly always among the last few before the step, however long the run.
    let run = current::current_run(repo)?;
    let find = |count| -> Result<_> {
        let prompts: Vec<Prompt> = repo
            .store()
            .entries_between(run.id, (1, step.number), count)?;
        Ok(prompts.into_iter().find(|prompt| prompt.id == *id))
    };
    find(PROMPTS_READ)?.map_or_else(|| find(u32::MAX), |prompt| Ok(Some(prompt)))
}
