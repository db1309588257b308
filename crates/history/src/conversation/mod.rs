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
use crate::step::Cause;
use crate::step::{Author, PromptId};

/// How long a call can stay open. After that it counts as refused or cancelled without a report.
const LONGEST_CALL: SignedDuration = SignedDuration::from_hours(1);
/// The most items in each of a conversation's lists, so that an agent that never reports the end of
/// a call cannot fill the store.
const CALLS_KEPT: usize = 32;

/// The stored state of one conversation with an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: Agent,
    pub id: ConversationId,
    pub process: Option<Process>,
    /// True if the agent runs under `belay run`.
    pub is_under_recorder: bool,
    /// When a hook last reported on the conversation.
    pub heard_at: Timestamp,
    /// The name for a run that this conversation opens.
    pub topic: Option<Slug>,
    /// True if the agent has made edits in any turn.
    #[serde(default)]
    pub has_edited: bool,
    pub turn: TurnState,
    pub briefing: BriefState,
    /// Tools that have begun and not ended, oldest first.
    pub calls: Vec<ToolCall>,
    /// Calls whose end will never be reported. A step holds what they did.
    pub interrupted: Vec<ToolCall>,
    /// The digests of the prompts that the agent has scheduled for itself.
    #[serde(default)]
    pub scheduled: Vec<Digest>,
    /// The rewinds and undos that the agent has yet to be told of, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untold: Vec<UntoldRestore>,
}

/// Who makes a worktree's edits at some moment, as far as the hooks so far can tell. With several
/// open calls, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Editor {
    /// No tool runs, although one may wait for approval.
    Person,
    Command,
    /// Only the next hook can tell, as for a tool that has no process of its own.
    Unknown,
}

/// A rewind or an undo that changed files under a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UntoldRestore {
    pub cause: Cause,
    /// The prompt of the turn that was undone, cut short.
    pub prompt: Option<String>,
    /// The changed files, as a list in words.
    pub files: String,
}

/// How the conversation's latest turn stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnState {
    pub prompt: Option<PromptRef>,
    /// True once the agent has used a tool, or stopped.
    pub has_begun: bool,
    /// True if the agent has changed more than prose, so that the stop gate wants it tested.
    pub has_edits: bool,
    /// True if the stop gate has sent the agent back in this turn.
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

/// Whether the agent has been given its brief, which tells it how the run stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BriefState {
    pub is_owed: bool,
    /// When the brief was last given, and through which hook.
    pub given: Option<(Timestamp, String)>,
    /// The digest of the latest compaction's summary, to recognise a repeated report of it.
    pub summary: Option<Digest>,
}

/// One use of a tool by an agent or a subagent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Option<String>,
    #[serde(rename = "helper")]
    pub subagent: Option<String>,
    pub tool: ToolUse,
    pub is_shell: bool,
    pub started_at: Timestamp,
    /// When Belay found that the call would never end.
    pub lost_at: Option<Timestamp>,
    /// The uid of the run.
    pub run: String,
    /// The step of that run which held the files when the call began.
    #[serde(default)]
    pub step: Option<u32>,
    /// The check that the call's command was rewritten to run.
    pub wraps: Option<CheckName>,
    /// The files that the call writes, if it is an edit tool.
    #[serde(default)]
    pub files: Option<NamedFiles>,
    /// When the call asked for the person's approval.
    #[serde(default)]
    pub asked_at: Option<Ticks>,
    /// True if a call that began later has ended already.
    #[serde(default)]
    pub is_overtaken: bool,
    /// True if its command runs the tests of a check, or some of them.
    #[serde(default)]
    pub runs_tests: bool,
}

impl Conversation {
    /// A new conversation, for the first event that is reported of it.
    pub fn begun_by(event: &Event, now: Timestamp) -> Self {
        Self {
            agent: event.agent,
            id: event.conversation.clone(),
            process: None,
            is_under_recorder: false,
            heard_at: now,
            topic: None,
            has_edited: false,
            turn: TurnState::default(),
            briefing: BriefState {
                is_owed: true,
                ..BriefState::default()
            },
            calls: Vec::new(),
            interrupted: Vec::new(),
            scheduled: Vec::new(),
            untold: Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        name_of(self.agent, &self.id)
    }

    /// Whether the agent is working on a prompt. Always false under `belay run`, where the recorder
    /// tracks whether it is at work.
    pub fn is_in_a_turn(&self) -> bool {
        let TurnState {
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

    /// Whether `call` will never be reported to end: it has been open too long, or the agent died.
    pub fn has_lost(&self, call: &ToolCall, now: Timestamp) -> bool {
        // A person may take any time to answer.
        let may_be_waiting = call.asked_at.is_some() && self.process.is_some();
        !may_be_waiting && now.duration_since(call.started_at) > LONGEST_CALL || self.is_gone()
    }

    /// Whether `call` can have written anything yet. A call that asked for approval can once its
    /// agent runs a command. If the agent has died, the answer is unknown and taken as a yes.
    pub fn may_have_run(&self, call: &ToolCall) -> bool {
        call.asked_at.is_none()
            || !call.is_edit() && (self.is_gone() || self.is_running(call).unwrap_or(true))
    }

    /// Whether a call that asked for approval has a process. `None` where that cannot be known.
    fn is_running(&self, call: &ToolCall) -> Option<bool> {
        let process = self.process.as_ref()?;
        Some(
            !process
                .commands_since(self.agent, call.asked_at?)?
                .is_empty(),
        )
    }

    /// Who makes the edits that happen while `call` is open.
    fn editor_during(&self, call: &ToolCall, now: Timestamp) -> Editor {
        let began = || Ticks::ago(now.duration_since(call.started_at).unsigned_abs());
        let commands = || {
            self.process
                .as_ref()?
                .commands_since(self.agent, call.asked_at.or_else(began)?)
        };
        match (call.asked_at, call.is_edit()) {
            (Some(_), true) => Editor::Person,
            (None, true) => Editor::Unknown,
            (asked_at, false) => match commands() {
                Some(lines) if lines.iter().any(|line| call.is_run_by(line)) => Editor::Command,
                Some(lines) if lines.is_empty() && asked_at.is_some() => Editor::Person,
                _ => Editor::Unknown,
            },
        }
    }

    /// Moves the calls that will never end to `interrupted`. A step must hold what they did.
    pub fn settle(&mut self, now: Timestamp) {
        let calls = std::mem::take(&mut self.calls).into_iter();
        let (lost, running) = calls.partition(|call| self.has_lost(call, now));
        self.calls = running;
        self.interrupt(lost, now);
    }

    /// Adds `calls` to `interrupted`, for the brief. Edits that were never approved are dropped.
    pub fn interrupt(&mut self, mut calls: Vec<ToolCall>, now: Timestamp) {
        calls.retain(|call| !call.is_edit() || call.asked_at.is_none());
        let lost_at = Some(now);
        self.interrupted
            .extend(calls.into_iter().map(|call| ToolCall { lost_at, ..call }));
        keep_latest(&mut self.interrupted);
    }

    /// Forgets the open edits of `subagent`, or of the main agent, which has moved on. An edit
    /// takes no time, so one that is still open was refused or has failed, and its end will not be
    /// reported.
    pub fn drop_edits(&mut self, subagent: Option<&str>) {
        self.calls
            .retain(|call| !call.is_edit() || call.subagent.as_deref() != subagent);
    }

    /// Forgets the calls that `is_refused` picks. If the agent has died they stay, and count as
    /// lost.
    pub fn drop_refused(&mut self, is_refused: impl Fn(&ToolCall) -> bool) {
        if self.calls.iter().any(&is_refused) && !self.is_gone() {
            self.calls.retain(|call| !is_refused(call));
        }
    }

    /// Keeps or forgets the calls that await approval, when their turn or conversation is cut
    /// short.
    pub fn resolve_pending_approvals(&mut self, outcome: PendingToolOutcome) {
        for mut call in std::mem::take(&mut self.calls) {
            let was_approved = || match outcome {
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
    pub fn await_approval(&mut self, asking: &ToolCall, at: Ticks) {
        let is_sibling = |call: &ToolCall| call.subagent == asking.subagent;
        let is_same = |call: &ToolCall| is_sibling(call) && call.is_same_as(asking);
        let same = self.calls.iter().rposition(is_same);
        let latest = || self.calls.iter().rposition(is_sibling);
        let position = same.or_else(|| asking.id.is_none().then(latest)?);
        if let Some(call) = position.and_then(|position| self.calls.get_mut(position)) {
            call.asked_at = Some(at);
        }
    }

    /// Remembers a prompt that the agent has scheduled for itself, to tell it from the person's.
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

    /// Adds an open call. A call that is reported again, or by another hook, is added only once.
    pub fn open(&mut self, call: ToolCall) {
        self.calls.retain(|other| !other.is_same_as(&call));
        self.calls.push(call);
        keep_latest(&mut self.calls);
    }

    /// Removes and returns the open call that `ending` reports the end of.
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
    pub fn is_repeated_prompt(&self, text: &str) -> bool {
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

    /// This conversation as the author of a step.
    pub fn as_author(&self, tool: Option<&ToolUse>) -> Author {
        Author {
            agent: self.agent,
            conversation: self.id.clone(),
            prompt: self.turn.prompt.as_ref().map(|prompt| prompt.id.clone()),
            tool: tool.cloned(),
            call_began: None,
        }
    }

    /// This conversation as the author of what `call` has changed.
    pub fn as_author_of(&self, call: &ToolCall) -> Author {
        Author {
            call_began: Some(call.started_at),
            ..self.as_author(Some(&call.tool))
        }
    }

    fn is_caller(&self) -> bool {
        !self.calls.is_empty() && self.process.as_ref().is_some_and(Process::is_ancestor)
    }
}

impl ToolCall {
    /// Whether the call is an edit tool, which writes only the files that it names.
    pub fn is_edit(&self) -> bool {
        self.files.is_some()
    }

    /// Whether a process with the command line `line` is this call's, and not a status line or another hook of
    /// its agent's. The line is quoted and wrapped, so it is searched for the command's first words.
    fn is_run_by(&self, line: &str) -> bool {
        let words = self.tool.input.split(|c: char| !c.is_alphanumeric());
        self.is_shell
            && words
                .filter(|word| !word.is_empty())
                .take(3)
                .all(|word| line.contains(word))
    }

    /// The paths among `changes` that the call can have written, in the worktree at `root`.
    pub fn changes_made(&self, root: &Path, changes: &[Change]) -> BTreeSet<RepoPath> {
        match &self.files {
            Some(files) => files.changes_made(root, self.started_at, changes),
            None => changes.iter().map(|change| change.path.clone()).collect(),
        }
    }

    /// Whether the call never ran, given that `subagent`, or the main agent for `None`, has moved
    /// on without reporting its end.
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

/// The key of a conversation among those of all agents.
pub fn name_of(agent: Agent, id: &ConversationId) -> String {
    format!("{agent} {id}")
}

fn keep_latest<T>(items: &mut Vec<T>) {
    items.drain(..items.len().saturating_sub(CALLS_KEPT));
}

/// The text that marks a command which was rewritten to run a check.
pub const STAND_IN: &str = " check --stand-in ";
