//! Keeping a conversation consistent across worktrees, each of which has its own record of it.

use belay_history::conversation::{Conversation, ToolCall, TurnState, active};
use belay_history::open;
use belay_history::repo::{Location, Repo};
use belay_store::{Durability, Transaction};

use crate::Result;

/// Copies a newer prompt from another worktree. A prompt is reported only where the agent was.
pub(super) fn catch_up(repo: &Repo, conversation: &mut Conversation) -> Result<()> {
    let asked_at = |record: &Conversation| record.turn.prompt.as_ref().map(|asked| asked.at);
    for (_, other) in records_elsewhere(repo, conversation)? {
        if asked_at(&other) > asked_at(conversation) {
            conversation.topic = other.topic;
            conversation.turn = TurnState {
                prompt: other.turn.prompt,
                has_begun: other.turn.has_begun,
                ..TurnState::default()
            };
        }
    }
    Ok(())
}

/// Ends the call `ending` in the other worktrees. A call that takes its agent to another worktree
/// would otherwise stay open where it began.
pub(super) fn end_elsewhere(
    repo: &Repo,
    conversation: &Conversation,
    ending: &ToolCall,
) -> Result<()> {
    if ending.id.is_none() || records_elsewhere(repo, conversation)?.is_empty() {
        return Ok(());
    }
    repo.store().write(Durability::Crash, |tx| {
        for (worktree, mut other) in records_elsewhere(repo, conversation)? {
            if other.take(ending).is_some() {
                active::save_conversation(tx, &worktree, &other)?;
            }
        }
        Ok(())
    })
}

/// Drops the calls that the conversation has open elsewhere and no longer has here. The refusal
/// of a command that spans worktrees is reported only where the agent is.
pub(super) fn drop_calls_elsewhere(
    tx: &Transaction<'_>,
    repo: &Repo,
    conversation: &Conversation,
) -> Result<()> {
    for (worktree, mut other) in records_elsewhere(repo, conversation)? {
        let open = other.calls.len();
        let is_open_here =
            |call: &ToolCall| conversation.calls.iter().any(|own| own.is_same_as(call));
        other
            .calls
            .retain(|call| call.asked_at.is_none() || is_open_here(call));
        if other.calls.len() < open {
            active::save_conversation(tx, &worktree, &other)?;
        }
    }
    Ok(())
}

/// The other worktrees that the conversation has edited since its last stop. It forgets those
/// edits, so that the stop gate reports them once.
pub(super) fn take_edits_elsewhere(repo: &Repo, conversation: &Conversation) -> Result<Vec<Repo>> {
    let mut edited = Vec::new();
    for (worktree, mut other) in records_elsewhere(repo, conversation)? {
        if !std::mem::take(&mut other.turn.has_edits) {
            continue;
        }
        repo.store().write(Durability::Crash, |tx| {
            active::save_conversation(tx, &worktree, &other)
        })?;
        if let Some(dir) = repo.worktree.root_of(&worktree) {
            let location = Location { dir, run: None };
            edited.push(open::existing(&location, repo.progress.clone())?);
        }
    }
    Ok(edited)
}

fn records_elsewhere(
    repo: &Repo,
    conversation: &Conversation,
) -> Result<Vec<(String, Conversation)>> {
    let store = repo.store();
    let here = repo.worktree.name();
    Ok(store.conversation_outside(here, &conversation.name())?)
}
