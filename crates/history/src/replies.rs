//! Storing what an agent answered to a prompt.

use belay_store::{EntryKind, JournalEntry, Transaction};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use belay_records::internal::Agent;

use crate::Result;
use crate::conversation::Conversation;
use crate::repo::Repo;
use crate::step::PromptId;

/// How many of a run's latest replies are looked through for those of the same turn.
const RECENT: u32 = 16;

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
    let mut earlier = tx.last_entries::<Reply>(run.id, RECENT)?;
    earlier.retain(|reply| reply.prompt == asked.id);
    let mut text = text.trim();
    if belay_agents::profile(conversation.agent).repeats_answers {
        text = earlier.iter().fold(text, |text, reply| {
            text.strip_prefix(&reply.text).unwrap_or(text).trim()
        });
    }
    // Another hook may have reported it.
    if !text.is_empty() && earlier.last().is_none_or(|reply| reply.text != text) {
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
