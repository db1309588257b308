//! What Belay remembers of one conversation between its hooks.

pub mod active;
pub mod named_files;

use std::collections::BTreeSet;
use std::path::Path;

use belay_agents::event::{ConversationId, Event, PendingToolOutcome, ToolUse};
use belay_agents::process::{Process, Ticks};
use belay_records::internal::Agent;
use belay_records::{Digest, Slug};
use belay_store::Position;
use belay_worktree::{Change, RepoPath};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use self::named_files::NamedFiles;
use crate::clock::unique_id;
use crate::config::checks::CheckName;
use crate::run_names::{dated_name, is_dated};
use crate::step::{Author, PromptId};

/// A call with no end after this long was refused or cancelled, and its agent did not say so.
const LONGEST_CALL: SignedDuration = SignedDuration::from_hours(1);
/// An agent that never reports the end of a call must not fill the store.
const CALLS_KEPT: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: Agent,
    pub id: ConversationId,
    pub process: Option<Process>,
    pub is_under_recorder: bool,
    pub heard_at: Timestamp,
    /// A name for a run that it opens.
    pub topic: Option<Slug>,
    /// In any turn.
    #[serde(default)]
    pub has_edited: bool,
    pub turn: Turn,
    pub briefing: BriefState,
    /// Tools that have begun and not ended, oldest first.
    pub calls: Vec<ToolCall>,
    /// Those that never will. A step holds what they did.
    pub interrupted: Vec<ToolCall>,
    /// The digests of the prompts that the agent has scheduled for itself.
    #[serde(default)]
    pub scheduled: Vec<Digest>,
}

/// From one prompt of the person to the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub prompt: Option<PromptRef>,
    /// The agent has used a tool, or stopped.
    pub has_begun: bool,
    pub has_edits: bool,
    pub was_held: bool,
    #[serde(default)]
    pub has_ended: bool,
}

/// Where the journal has a prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PromptRef {
    pub id: PromptId,
    pub at: Timestamp,
    pub digest: Digest,
    pub position: Position,
    /// The uid of the run.
    pub run: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BriefState {
    pub is_owed: bool,
    /// When the brief was last given, and through which hook.
    pub given: Option<(Timestamp, String)>,
    pub summary: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Option<String>,
    #[serde(rename = "helper")]
    pub subagent: Option<String>,
    pub tool: ToolUse,
    pub is_shell: bool,
    pub started_at: Timestamp,
    /// When it was found that it would never end.
    pub lost_at: Option<Timestamp>,
    /// The uid of the run.
    pub run: String,
    /// The check that it was rewritten to run.
    pub wraps: Option<CheckName>,
    /// All that it writes, if it is an edit tool.
    #[serde(default)]
    pub files: Option<NamedFiles>,
    /// When it asked for the person's approval.
    #[serde(default)]
    pub asked_at: Option<Ticks>,
    /// A call that began after it has ended.
    #[serde(default)]
    pub is_overtaken: bool,
}

impl Conversation {
    pub fn begun_by(event: &Event, now: Timestamp) -> Self {
        Self {
            agent: event.agent,
            id: event.conversation.clone(),
            process: None,
            is_under_recorder: false,
            heard_at: now,
            topic: None,
            has_edited: false,
            turn: Turn::default(),
            briefing: BriefState {
                is_owed: true,
                ..BriefState::default()
            },
            calls: Vec::new(),
            interrupted: Vec::new(),
            scheduled: Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.agent, self.id)
    }

    /// Under `belay run`, the recorder knows better.
    pub fn is_in_a_turn(&self) -> bool {
        let Turn {
            prompt,
            has_begun,
            has_ended,
            ..
        } = &self.turn;
        (prompt.is_some() || *has_begun) && !has_ended && !self.is_under_recorder && !self.is_gone()
    }

    /// Whether its agent has died.
    fn is_gone(&self) -> bool {
        self.process.as_ref().is_some_and(Process::is_gone)
    }

    pub fn has_lost(&self, call: &ToolCall, now: Timestamp) -> bool {
        // A person may take any time to answer.
        let may_be_waiting = call.asked_at.is_some() && self.process.is_some();
        !may_be_waiting && now.duration_since(call.started_at) > LONGEST_CALL || self.is_gone()
    }

    /// Whether `call` can have written anything yet. One that asked for approval has, once its
    /// agent runs a command. If the agent has died, the answer is unknown and taken as a yes.
    pub fn may_have_run(&self, call: &ToolCall) -> bool {
        call.asked_at.is_none()
            || !call.is_edit() && (self.is_gone() || self.is_running(call).unwrap_or(true))
    }

    /// Whether a call that asked for approval has a process. `None` where that cannot be known.
    fn is_running(&self, call: &ToolCall) -> Option<bool> {
        let process = self.process.as_ref()?;
        process.runs_command_since(self.agent, call.asked_at?)
    }

    /// Call once a step holds what the lost calls did.
    pub fn settle(&mut self, now: Timestamp) {
        let calls = std::mem::take(&mut self.calls).into_iter();
        let (lost, running) = calls.partition(|call| self.has_lost(call, now));
        self.calls = running;
        self.interrupt(lost, now);
    }

    /// Keeps the calls that will never end for the brief, but for edits that were never approved.
    pub fn interrupt(&mut self, mut calls: Vec<ToolCall>, now: Timestamp) {
        calls.retain(|call| !call.is_edit() || call.asked_at.is_none());
        let lost_at = Some(now);
        self.interrupted
            .extend(calls.into_iter().map(|call| ToolCall { lost_at, ..call }));
        keep_latest(&mut self.interrupted);
    }

    /// An edit takes no time. One that is still open when its agent has moved on was refused or
    /// has failed, and its end will not be reported. `helper` is the subagent that moved on.
    pub fn drop_edits(&mut self, subagent: Option<&str>) {
        self.calls
            .retain(|call| !call.is_edit() || call.subagent.as_deref() != subagent);
    }

    /// Forgets the calls that never ran. Those of an agent that died are lost instead.
    pub fn drop_refused(&mut self, is_refused: impl Fn(&ToolCall) -> bool) {
        if self.calls.iter().any(&is_refused) && !self.is_gone() {
            self.calls.retain(|call| !is_refused(call));
        }
    }

    /// Settles the calls that asked for approval, when their turn or conversation is cut short.
    pub fn decide_asked(&mut self, fate: PendingToolOutcome) {
        for mut call in std::mem::take(&mut self.calls) {
            let was_approved = || match fate {
                PendingToolOutcome::Refused => false,
                PendingToolOutcome::Killed => true,
                PendingToolOutcome::Unknown => self.is_running(&call) == Some(true),
            };
            if call.asked_at.is_none() || !call.is_edit() && was_approved() {
                call.asked_at = None;
                self.calls.push(call);
            }
        }
    }

    /// Ends the turn's calls. A subagent in the background may still get its approval.
    pub fn end_turn(&mut self) {
        self.calls
            .retain(|call| call.subagent.is_some() && call.asked_at.is_some());
    }

    /// Notes that a call waits for approval. Most agents do not give its id, and a rewritten
    /// command has another input, so the latest call stands in.
    pub fn await_approval(&mut self, asking: &ToolCall) {
        let is_sibling = |call: &ToolCall| call.subagent == asking.subagent;
        let is_same = |call: &ToolCall| is_sibling(call) && call.is_same_as(asking);
        let same = self.calls.iter().rposition(is_same);
        let latest = || self.calls.iter().rposition(is_sibling);
        let position = same.or_else(|| asking.id.is_none().then(latest)?);
        if let Some(call) = position.and_then(|position| self.calls.get_mut(position)) {
            call.asked_at = Some(Ticks::of_this_process());
        }
    }

    pub fn schedule(&mut self, prompt: &str) {
        if !self.has_scheduled(prompt) {
            self.scheduled.push(Digest::of(prompt.trim().as_bytes()));
            keep_latest(&mut self.scheduled);
        }
    }

    pub fn has_scheduled(&self, prompt: &str) -> bool {
        !self.scheduled.is_empty()
            && self
                .scheduled
                .contains(&Digest::of(prompt.trim().as_bytes()))
    }

    /// The same call, reported again or by another hook, is opened once.
    pub fn open(&mut self, call: ToolCall) {
        self.calls.retain(|other| !other.is_same_as(&call));
        self.calls.push(call);
        keep_latest(&mut self.calls);
    }

    /// Takes out the call that `ending` reports the end of.
    pub fn take(&mut self, ending: &ToolCall) -> Option<ToolCall> {
        self.interrupted.retain(|call| !call.is_same_as(ending));
        let is_rewritten = |call: &ToolCall| {
            ending.id.is_none() && call.wraps.is_some() && ending.tool.input.contains(STAND_IN)
        };
        let same = self.calls.iter().position(|call| call.is_same_as(ending));
        let position = same.or_else(|| self.calls.iter().position(is_rewritten))?;
        Some(self.calls.remove(position))
    }

    /// Whether another hook has just reported the same prompt.
    pub fn has_heard(&self, text: &str) -> bool {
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
    pub fn choose_run_name(&mut self, now: Timestamp) {
        if !self.topic.as_ref().is_some_and(is_dated) || self.has_edited {
            self.topic = Some(dated_name(now, &unique_id()));
        }
    }

    pub fn as_author(&self, tool: Option<&ToolUse>) -> Author {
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

impl ToolCall {
    /// Whether it writes just the files that it names.
    pub fn is_edit(&self) -> bool {
        self.files.is_some()
    }

    /// The paths among `changes` that it can have written, in the worktree at `root`.
    pub fn changes_made(&self, root: &Path, changes: &[Change]) -> BTreeSet<RepoPath> {
        match &self.files {
            Some(files) => files.changes_made(root, self.started_at, changes),
            None => changes.iter().map(|change| change.path.clone()).collect(),
        }
    }

    /// Whether it never ran, if the agent or subagent `helper` goes on without its end.
    pub fn is_given_up_by(&self, subagent: Option<&str>) -> bool {
        self.subagent.as_deref() == subagent
            && (self.asked_at.is_some() || self.is_edit() && self.is_overtaken)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        match (&self.id, &other.id) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.tool.input == other.tool.input && self.is_shell == other.is_shell,
        }
    }
}

fn keep_latest<T>(items: &mut Vec<T>) {
    items.drain(..items.len().saturating_sub(CALLS_KEPT));
}

/// How a rewritten command runs the check.
pub const STAND_IN: &str = " check --stand-in ";
