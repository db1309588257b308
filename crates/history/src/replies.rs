//! Storing what an agent answered to a prompt.

use belay_store::{EntryKind, JournalEntry, Transaction};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use belay_records::internal::Agent;

use crate::Result;
use crate::conversation::Conversation;
use crate::repo::Repo;
use crate::step::PromptId;

/// A journal entry with what an agent said when it stopped. A turn has several if the agent was
/// sent back to work, or was woken by a background task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub prompt: PromptId,
    pub at: Timestamp,
    pub agent: Agent,
    /// The number of the run's latest step at the time.
    pub step: u32,
    /// Redacted and cut, as a prompt is.
    pub text: String,
}

impl JournalEntry for Reply {
    const KIND: EntryKind = EntryKind::Reply;
}

/// Stores `text` as an answer to the conversation's latest prompt, in the run that has the prompt.
pub fn store_reply(
    tx: &Transaction<'_>,
    repo: &Repo,
    conversation: &Conversation,
    text: &str,
) -> Result<()> {
    let Some(asked) = &conversation.turn.prompt else {
        return Ok(());
    };
    let Some(run) = tx.run_with_uid(&asked.run)?.filter(|run| !run.is_away()) else {
        return Ok(());
    };
    // Another hook may have reported it, and Gemini CLI repeats what it said before a stop was held.
    let earlier = tx
        .last_entry::<Reply>(run.id)?
        .filter(|reply| reply.prompt == asked.id);
    let text = earlier
        .and_then(|earlier| text.strip_prefix(&earlier.text))
        .unwrap_or(text)
        .trim();
    if !text.is_empty() {
        let reply = Reply {
            prompt: asked.id.clone(),
            at: repo.now(),
            agent: conversation.agent,
            step: crate::steps::last_step(repo, &run)?.number,
            text: text.to_owned(),
        };
        tx.append(run.id, &reply)?;
    }
    Ok(())
}
