//! One conversation at work in several worktrees. Each has its own record of it.

use std::path::PathBuf;

use belay_store::Durability;

use super::conversation::{Conversation, ToolCall, Turn};
use crate::{Freshness, Location, Repo, Result};

impl Repo {
    /// The person's prompt is heard only in the worktree where the agent was at the time.
    pub(super) fn catch_up(&self, conversation: &mut Conversation) -> Result<()> {
        let asked_at = |record: &Conversation| record.turn.prompt.as_ref().map(|asked| asked.at);
        for (_, other) in self.records_elsewhere(conversation)? {
            if asked_at(&other) > asked_at(conversation) {
                conversation.topic = other.topic;
                conversation.turn = Turn {
                    prompt: other.turn.prompt,
                    has_begun: other.turn.has_begun,
                    ..Turn::default()
                };
            }
        }
        Ok(())
    }

    /// A call that takes its agent to another worktree ends there, and would otherwise stay open
    /// where it began.
    pub(super) fn end_elsewhere(
        &self,
        conversation: &Conversation,
        ending: &ToolCall,
    ) -> Result<()> {
        if ending.id.is_none() || self.records_elsewhere(conversation)?.is_empty() {
            return Ok(());
        }
        self.store().write(Durability::Crash, || {
            for (worktree, mut other) in self.records_elsewhere(conversation)? {
                if other.take(ending).is_some() {
                    self.save_conversation(&worktree, &other)?;
                }
            }
            Ok(())
        })
    }

    /// Drops the calls that the conversation has open elsewhere and no longer has here. The refusal
    /// of a command that spans worktrees is reported only where the agent is.
    pub(super) fn drop_calls_elsewhere(&self, conversation: &Conversation) -> Result<()> {
        for (worktree, mut other) in self.records_elsewhere(conversation)? {
            let open = other.calls.len();
            let is_open_here =
                |call: &ToolCall| conversation.calls.iter().any(|own| own.is_same_as(call));
            other
                .calls
                .retain(|call| call.asked_at.is_none() || is_open_here(call));
            if other.calls.len() < open {
                self.save_conversation(&worktree, &other)?;
            }
        }
        Ok(())
    }

    /// The other worktrees that the conversation has edited since its last stop, each with the states
    /// of its checks. It forgets those edits, so that the gate speaks of them once.
    pub(super) fn take_edits_elsewhere(
        &self,
        conversation: &Conversation,
    ) -> Result<Vec<(PathBuf, Vec<Freshness>)>> {
        let mut edited = Vec::new();
        for (worktree, mut other) in self.records_elsewhere(conversation)? {
            if !std::mem::take(&mut other.turn.has_edits) {
                continue;
            }
            self.store().write(Durability::Crash, || {
                self.save_conversation(&worktree, &other)
            })?;
            if let Some(dir) = self.worktree.root_of(&worktree) {
                let location = Location { dir, run: None };
                let states = Self::open(&location, self.progress.clone())?.present_states()?;
                edited.push((location.dir, states));
            }
        }
        Ok(edited)
    }

    fn records_elsewhere(
        &self,
        conversation: &Conversation,
    ) -> Result<Vec<(String, Conversation)>> {
        let (store, here) = (self.store(), self.worktree.name());
        Ok(store.conversation_outside(here, &conversation.name())?)
    }
}
