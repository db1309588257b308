//! Who is at work in a worktree, and so whose changes a step holds.

use std::collections::BTreeSet;
use std::path::PathBuf;

use belay_store::{ConversationKey, Run};
use belay_worktree::{Change, RepoPath};
use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, ToolCall};
use super::{Agent, ConversationId, Process, PromptId, ToolUse};
use crate::{Cause, CommandReport, CommandState, Repo, Result, Step};

/// The conversation that a step belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub agent: Agent,
    pub conversation: ConversationId,
    pub prompt: Option<PromptId>,
    pub tool: Option<ToolUse>,
}

/// A turn that a person cancels is never reported to have ended.
const LONGEST_SILENCE: jiff::SignedDuration = jiff::SignedDuration::from_mins(15);

/// The conversations that have calls to account for. Load and save it within one turn at the lock.
pub(crate) struct ActiveConversations {
    pub(super) members: Vec<Conversation>,
    stored: Vec<Conversation>,
    root: PathBuf,
}

impl Conversation {
    pub(super) fn as_author(&self, tool: Option<&ToolUse>) -> Author {
        Author {
            agent: self.agent,
            conversation: self.id.clone(),
            prompt: self.turn.prompt.as_ref().map(|prompt| prompt.id.clone()),
            tool: tool.cloned(),
        }
    }

    fn is_caller(&self) -> bool {
        !self.calls.is_empty() && self.process.as_ref().is_some_and(Process::is_ancestor)
    }
}

impl ActiveConversations {
    /// The calls that may have made some of a step's changes. A rewind is its caller's alone.
    fn calls(&self, cause: &Cause, changes: &[Change]) -> Vec<(&Conversation, &ToolCall)> {
        let is_own_doing = matches!(cause, Cause::Rewind { .. } | Cause::Undo { .. });
        let members = self
            .members
            .iter()
            .filter(|member| !is_own_doing || member.is_caller());
        let calls = members.flat_map(|member| member.calls.iter().map(move |call| (member, call)));
        calls
            .filter(|(member, call)| member.may_have_run(call))
            .filter(|(_, call)| {
                !call.is_edit() || !call.changes_made(&self.root, changes).is_empty()
            })
            .collect()
    }

    /// Of those who may have made `changes`, whoever began a tool last.
    pub fn at_work(&self, cause: &Cause, changes: &[Change]) -> Option<Author> {
        let calls = self.calls(cause, changes).into_iter();
        let latest = calls.max_by_key(|(_, call)| call.started_at);
        latest.map(|(member, call)| member.as_author(Some(&call.tool)))
    }

    /// The paths among `changes` that an open call can have written.
    pub(super) fn changes_made(&self, changes: &[Change]) -> BTreeSet<RepoPath> {
        let calls = self.calls(&Cause::DuringTool, changes).into_iter();
        calls
            .flat_map(|(_, call)| call.changes_made(&self.root, changes))
            .collect()
    }

    /// Whether more than one agent, subagent or recorded program may have made `changes`.
    pub fn is_crowded(&self, cause: &Cause, changes: &[Change], recorded_programs: usize) -> bool {
        let agents = self
            .calls(cause, changes)
            .into_iter()
            .map(|(member, call)| (member.name(), &call.subagent, member.is_under_recorder));
        let agents: BTreeSet<_> = agents.collect();
        let unrecorded = agents.iter().filter(|(.., is_recorded)| !is_recorded);
        agents.len() > 1 || unrecorded.count() + recorded_programs > 1
    }

    /// Call once a step holds what the open calls have done so far.
    pub fn account_for(&mut self, cause: &Cause, changes: &[Change], has_edits: bool) {
        let calls = self.calls(cause, changes).into_iter();
        let editors: Vec<_> = calls.map(|(member, _)| member.name()).collect();
        for member in &mut self.members {
            if has_edits && editors.contains(&member.name()) {
                (member.turn.has_edits, member.has_edited) = (true, true);
            }
            member.settle();
        }
    }

    /// Calls that have not ended, unless `narrative` was written after their agent was gone.
    pub fn reports(&self, run: &Run, narrative: Option<&Step>) -> Vec<CommandReport> {
        let mut reports = Vec::new();
        for member in &self.members {
            let open = member
                .calls
                .iter()
                .filter(|call| member.may_have_run(call) && !(call.is_edit() && call.is_overtaken))
                .map(|call| (call, member.has_lost(call)));
            let lost = member.interrupted.iter().map(|call| (call, true));
            for (call, is_lost) in open.chain(lost).filter(|(call, _)| call.run == run.uid) {
                // A narrative from within the call says nothing about how it ended.
                let is_narrated = narrative
                    .zip(call.lost_at)
                    .is_some_and(|(step, lost)| step.checkpoint.created_at >= lost);
                // An agent that asks how things stand need not hear that it is asking.
                let is_news = match is_lost {
                    true => !is_narrated,
                    false => !call.tool.input.contains("belay "),
                };
                reports.extend(is_news.then(|| CommandReport {
                    command: if call.is_shell {
                        call.tool.input.clone()
                    } else {
                        call.tool.to_string()
                    },
                    agent: Some(member.agent),
                    started_at: call.started_at,
                    state: if is_lost {
                        CommandState::Interrupted
                    } else {
                        CommandState::Running
                    },
                }));
            }
        }
        reports
    }
}

impl Repo {
    pub(crate) fn conversations(&self) -> Result<ActiveConversations> {
        self.company_with("")
    }

    /// Whether this process was started by an agent's tool, in whichever worktree that began.
    pub fn has_agent_as_caller(&self) -> Result<bool> {
        let busy: Vec<Conversation> = self.store().busy_conversations()?;
        Ok(busy.iter().any(Conversation::is_caller))
    }

    /// Whether an agent in this worktree has been prompted, and has not stopped.
    pub(crate) fn has_turn_under_way(&self) -> Result<bool> {
        let since = crate::workspace::now()
            .checked_sub(LONGEST_SILENCE)
            .unwrap_or_default();
        let recent: Vec<Conversation> = self
            .store()
            .conversations_since(self.worktree.name(), since)?;
        Ok(recent.iter().any(Conversation::is_in_a_turn))
    }

    /// Includes the conversation called `name`, even if it is idle.
    pub(super) fn company_with(&self, name: &str) -> Result<ActiveConversations> {
        let stored: Vec<Conversation> = self.store().conversations(self.worktree.name(), name)?;
        Ok(ActiveConversations {
            members: stored.clone(),
            stored,
            root: self.root().to_owned(),
        })
    }

    /// Call inside a transaction.
    pub(crate) fn save_company(&self, conversations: &mut ActiveConversations) -> Result<()> {
        let members = conversations.members.iter();
        for member in members.filter(|member| !conversations.stored.contains(member)) {
            self.save_conversation(self.worktree.name(), member)?;
        }
        conversations.stored.clone_from(&conversations.members);
        Ok(())
    }

    /// Call inside a transaction.
    pub(super) fn save_conversation(&self, worktree: &str, record: &Conversation) -> Result<()> {
        let key = ConversationKey {
            worktree,
            name: &record.name(),
            heard_at: record.heard_at,
            is_busy: !record.calls.is_empty() || !record.interrupted.is_empty(),
        };
        Ok(self.store().set_conversation(&key, record)?)
    }
}
