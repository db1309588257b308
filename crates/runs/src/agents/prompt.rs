//! What the person asked for.

use belay_records::Digest;
use belay_store::{EntryKind, Mark, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, PromptRef, Turn};
use super::{Agent, ConversationId};
use crate::screen::{dated_name, is_dated};
use crate::workspace::{now, unique_id};
use crate::{Repo, Result, Step};

const PROMPT_LIMIT: usize = 16 << 10;
/// A brief looks no further back.
const PROMPTS_READ: u32 = 100;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptId(String);

impl PromptId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    pub id: PromptId,
    pub at: Timestamp,
    pub agent: Agent,
    pub conversation: ConversationId,
    /// The latest step when it was given.
    pub step: u32,
    pub text: String,
}

impl Conversation {
    /// Whether another hook has just reported the same prompt.
    pub(super) fn has_heard(&self, text: &str) -> bool {
        let digest = Digest::of(text.as_bytes());
        !self.turn.has_begun
            && self
                .turn
                .prompt
                .as_ref()
                .is_some_and(|asked| asked.digest == digest)
    }

    /// Gives the conversation a name for the runs that it opens. No word of a prompt is in it,
    /// since a run's name is committed.
    pub(super) fn choose_run_name(&mut self) {
        if !self.topic.as_ref().is_some_and(is_dated) || self.has_edited {
            self.topic = Some(dated_name(now(), &unique_id()));
        }
    }
}

impl Repo {
    pub(super) fn storable_prompt(&self, text: &str) -> String {
        // This also notes the values of `.env` files before the agent can change them.
        match crate::TextScreen::of_env_files(self) {
            Ok(screen) => self.storable(&screen.redact(text), PROMPT_LIMIT),
            Err(_) => self.storable(text, PROMPT_LIMIT),
        }
    }

    /// Begins a new turn. Call inside a transaction.
    pub(super) fn store_prompt(
        &self,
        conversation: &mut Conversation,
        (run, step): (&Run, u32),
        text: String,
    ) -> Result<()> {
        let prompt = Prompt {
            id: PromptId(unique_id()),
            at: now(),
            agent: conversation.agent,
            conversation: conversation.id.clone(),
            step,
            text,
        };
        conversation.turn = Turn {
            prompt: Some(self.append_prompt(run, &prompt)?),
            // A prompt can come before the last turn's end, whose edits the gate has yet to see.
            has_edits: conversation.turn.has_edits,
            ..Turn::default()
        };
        Ok(())
    }

    /// A turn can move to another run, as when the agent switches branch. Its prompt goes along.
    /// Call inside a transaction.
    pub(super) fn carry_prompt(
        &self,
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
        let Some(mut prompt) = self.store().entry_at::<Prompt>(asked.position)? else {
            return Ok(());
        };
        let known: Vec<Prompt> =
            self.store()
                .last_entries(run.id, EntryKind::Prompt, PROMPTS_READ)?;
        if known.iter().any(|known| known.id == prompt.id) {
            asked.run.clone_from(&run.uid);
            return Ok(());
        }
        let narrative = self.last_marked(run, Mark::Narrative)?;
        let is_answered = narrative.is_some_and(|narrative| narrative.at() > prompt.at);
        prompt.step = if is_answered { 0 } else { step };
        *asked = self.append_prompt(run, &prompt)?;
        Ok(())
    }

    fn append_prompt(&self, run: &Run, prompt: &Prompt) -> Result<PromptRef> {
        let position = self.store().next_position()?;
        self.store().append(run.id, EntryKind::Prompt, prompt)?;
        Ok(PromptRef {
            id: prompt.id.clone(),
            at: prompt.at,
            digest: Digest::of(prompt.text.as_bytes()),
            position,
            run: run.uid.clone(),
        })
    }

    /// The latest `count` prompts that `narrative` cannot have taken into account, oldest first.
    pub(crate) fn asked_since(
        &self,
        run: &Run,
        narrative: Option<&Step>,
        count: Option<u32>,
    ) -> Result<Vec<Prompt>> {
        let count = count.unwrap_or(PROMPTS_READ);
        let mut prompts: Vec<Prompt> =
            self.store()
                .last_entries(run.id, EntryKind::Prompt, count)?;
        prompts.retain(|prompt| narrative.is_none_or(|step| prompt.step >= step.number));
        Ok(prompts)
    }

    /// The prompt that an agent made a step of the current run under.
    pub fn prompt_of(&self, step: &Step) -> Result<Option<Prompt>> {
        let Some(id) = step
            .author
            .as_ref()
            .filter(|_| step.is_by_agent())
            .and_then(|author| author.prompt.as_ref())
        else {
            return Ok(None);
        };
        // It is nearly always among the last few before the step, however long the run.
        let run = self.current_run()?;
        let find = |count| -> Result<_> {
            let prompts: Vec<Prompt> =
                self.store()
                    .entries_between(run.id, EntryKind::Prompt, (1, step.number), count)?;
            Ok(prompts.into_iter().find(|prompt| prompt.id == *id))
        };
        find(PROMPTS_READ)?.map_or_else(|| find(u32::MAX), |prompt| Ok(Some(prompt)))
    }
}
