//! The conversations that are active in a worktree, which decide who made a step's changes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use belay_agents::process::Process;
use belay_store::Durability;
use belay_store::{ConversationKey, Run, Transaction};
use belay_worktree::{Change, RepoPath};
use jiff::Timestamp;

use super::UntoldRestore;
use super::{Conversation, Editor, ToolCall};
use crate::Result;
use crate::clock::Clock;
use crate::command_report::{CommandReport, CommandState};
use crate::repo::Repo;
use crate::step::{Author, Cause, Step};

/// How long a turn can go without a hook before it counts as ended. The end of a turn that a person
/// cancels is never reported.
const LONGEST_SILENCE: jiff::SignedDuration = jiff::SignedDuration::from_mins(15);

/// A worktree's conversations that have open or interrupted tool calls. Load and save them while
/// holding the same step lock.
pub struct ActiveConversations {
    pub members: Vec<Conversation>,
    stored: Vec<Conversation>,
    root: PathBuf,
    clock: Clock,
}

impl ActiveConversations {
    /// The calls that may have made some of a step's changes. For a rewind or an undo, only those
    /// of the conversation that started this process count.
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

    /// The likely author of `changes`: of those who may have made them, whoever began a tool last.
    pub fn at_work(&self, cause: &Cause, changes: &[Change]) -> Option<Author> {
        let calls = self.calls(cause, changes).into_iter();
        let latest = calls.max_by_key(|(_, call)| call.started_at);
        latest.map(|(member, call)| member.as_author_of(call))
    }

    /// Who makes the edits that happen now.
    pub fn editor(&self) -> Editor {
        let now = (self.clock)();
        let editors = self.members.iter().flat_map(|member| {
            member.calls.iter().map(move |call| {
                if member.has_lost(call, now) {
                    Editor::Unknown
                } else {
                    member.editor_during(call, now)
                }
            })
        });
        editors.max().unwrap_or(Editor::Person)
    }

    /// Whether a call has asked for approval, and has not ended. It may be running by now.
    pub fn has_asked(&self) -> bool {
        let mut calls = self.members.iter().flat_map(|member| &member.calls);
        calls.any(|call| call.asked_at.is_some())
    }

    /// Whether a command is under way that runs tests, or that has come only as far as `step`.
    pub fn is_testing_or_amid(&self, step: u32) -> bool {
        let now = (self.clock)();
        self.members.iter().any(|member| {
            let mut calls = member
                .calls
                .iter()
                .filter(|call| !member.has_lost(call, now));
            calls.any(|call| {
                call.runs_tests
                    || call.is_shell && call.step != Some(step) && member.may_have_run(call)
            })
        })
    }

    /// Whether a living agent has a call that is running, or awaits approval.
    pub fn has_open_call(&self) -> bool {
        let now = (self.clock)();
        self.members
            .iter()
            .any(|member| member.calls.iter().any(|call| !member.has_lost(call, now)))
    }

    /// The paths among `changes` that an open call can have written.
    pub fn changes_made(&self, changes: &[Change]) -> BTreeSet<RepoPath> {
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

    /// Whether `changes` are surely those of `author`'s conversation, with its subagents: nobody
    /// else was at work, or its own edit tools named every file.
    pub fn are_all_by(
        &self,
        author: &Author,
        cause: &Cause,
        changes: &[Change],
        recorded_programs: usize,
    ) -> bool {
        let calls = self.calls(cause, changes).into_iter();
        let (own, others): (Vec<_>, Vec<_>) =
            calls.partition(|(member, _)| member.id == author.conversation);
        let edits = own.iter().filter(|(_, call)| call.is_edit());
        let named =
            BTreeSet::from_iter(edits.flat_map(|(_, call)| call.changes_made(&self.root, changes)));
        let is_alone = others.is_empty()
            && own
                .iter()
                .any(|(member, _)| recorded_programs <= usize::from(member.is_under_recorder));
        is_alone || named.len() == changes.len() && others.iter().all(|(_, call)| !call.is_edit())
    }

    /// Notes which conversations made edits, and then calls [`Self::settle`]. Call it once a step
    /// holds what the open calls have done so far.
    pub fn account_for(&mut self, cause: &Cause, changes: &[Change], edits: &[Change]) {
        let calls = self.calls(cause, changes).into_iter();
        let editors: Vec<_> = calls.map(|(member, _)| member.name()).collect();
        for member in &mut self.members {
            if !edits.is_empty() && editors.contains(&member.name()) {
                member.has_edited = true;
                member.turn.has_edits |= !edits.iter().all(|edit| edit.path.is_prose());
            }
        }
        self.settle();
    }

    /// Moves the calls that will never end to the interrupted ones. A step must hold what they did.
    pub fn settle(&mut self) {
        let now = (self.clock)();
        self.members
            .iter_mut()
            .for_each(|member| member.settle(now));
    }

    /// Reports on the run's unfinished calls. An interrupted call is left out if `narrative` was
    /// written after the interruption was noticed.
    pub fn reports(&self, run: &Run, narrative: Option<&Step>) -> Vec<CommandReport> {
        let mut reports = Vec::new();
        for member in &self.members {
            let open = member
                .calls
                .iter()
                .filter(|call| member.may_have_run(call) && !(call.is_edit() && call.is_overtaken))
                .map(|call| (call, member.has_lost(call, (self.clock)())));
            let lost = member.interrupted.iter().map(|call| (call, true));
            for (call, is_lost) in open.chain(lost).filter(|(call, _)| call.run == run.uid) {
                // A narrative from within the call says nothing about how it ended.
                let is_narrated = narrative
                    .zip(call.lost_at)
                    .is_some_and(|(step, lost)| step.checkpoint.created_at >= lost);
                // A running `belay` command is the agent asking for this report, so it is left out.
                let is_reported = if is_lost {
                    !is_narrated
                } else {
                    !call.tool.input.contains("belay ")
                };
                reports.extend(is_reported.then(|| CommandReport {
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

/// Loads the conversations of this worktree that have open or interrupted calls.
pub fn load(repo: &Repo) -> Result<ActiveConversations> {
    load_with(repo, "")
}

/// Whether this process was started by an agent's tool, in whichever worktree that began.
pub fn has_agent_as_caller(repo: &Repo) -> Result<bool> {
    let busy: Vec<Conversation> = repo.store().busy_conversations()?;
    Ok(busy.iter().any(Conversation::is_caller))
}

/// Whether this process descends from an agent of this worktree, even if the tool that started it has ended.
pub fn has_agent_as_ancestor(repo: &Repo) -> Result<bool> {
    let all: Vec<Conversation> = repo
        .store()
        .conversations_since(repo.worktree.name(), Timestamp::MIN)?;
    let mut processes = all
        .iter()
        .filter_map(|conversation| conversation.process.as_ref());
    Ok(processes.any(Process::is_ancestor))
}

/// Whether an agent in this worktree has been prompted, and has not stopped.
pub fn has_turn_under_way(repo: &Repo) -> Result<bool> {
    let since = repo.now().checked_sub(LONGEST_SILENCE).unwrap_or_default();
    let recent: Vec<Conversation> = repo
        .store()
        .conversations_since(repo.worktree.name(), since)?;
    Ok(recent.iter().any(Conversation::is_in_a_turn))
}

/// Whether an agent that was lately heard from in this worktree is still there.
pub fn has_living_agent(repo: &Repo) -> Result<bool> {
    let since = repo.now().checked_sub(LONGEST_SILENCE).unwrap_or_default();
    let recent: Vec<Conversation> = repo
        .store()
        .conversations_since(repo.worktree.name(), since)?;
    Ok(recent.iter().any(|conversation| !conversation.is_gone()))
}

/// Like [`load`], but includes the conversation called `name` even if it is idle.
pub fn load_with(repo: &Repo, name: &str) -> Result<ActiveConversations> {
    let stored: Vec<Conversation> = repo.store().conversations(repo.worktree.name(), name)?;
    Ok(ActiveConversations {
        members: stored.clone(),
        stored,
        root: repo.root().to_owned(),
        clock: repo.clock.clone(),
    })
}

/// Has each conversation of this worktree told of `restore` at its next chance, but for the one
/// that asked for it. One that has ended is included, since it can be resumed.
pub(crate) fn announce(repo: &Repo, restore: &UntoldRestore) -> Result<()> {
    let worktree = repo.worktree.name();
    repo.store().write(Durability::Crash, |tx| {
        for mut conversation in tx.conversations_since::<Conversation>(worktree, Timestamp::MIN)? {
            if !conversation.is_caller() {
                conversation.untold.push(restore.clone());
                super::keep_latest(&mut conversation.untold);
                save_conversation(tx, worktree, &conversation)?;
            }
        }
        Ok(())
    })
}

/// Stores the conversations that have changed since they were loaded or last saved.
pub fn save(
    tx: &Transaction<'_>,
    repo: &Repo,
    conversations: &mut ActiveConversations,
) -> Result<()> {
    let members = conversations.members.iter();
    for member in members.filter(|member| !conversations.stored.contains(member)) {
        save_conversation(tx, repo.worktree.name(), member)?;
    }
    conversations.stored.clone_from(&conversations.members);
    Ok(())
}

pub fn save_conversation(
    tx: &Transaction<'_>,
    worktree: &str,
    record: &Conversation,
) -> Result<()> {
    let key = ConversationKey {
        worktree,
        name: &record.name(),
        heard_at: record.heard_at,
        is_busy: !record.calls.is_empty() || !record.interrupted.is_empty(),
    };
    Ok(tx.set_conversation(&key, record)?)
}
