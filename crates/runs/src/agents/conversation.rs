//! What Belay remembers of one conversation between its hooks.

use belay_records::{Digest, Slug};
use belay_store::Position;
use belay_worktree::Change;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Agent, ConversationId, Event, Process, PromptId, ToolUse};
use crate::CheckName;
use crate::workspace::now;

/// A call with no end after this long was refused or cancelled, and its agent did not say so.
const LONGEST_CALL: SignedDuration = SignedDuration::from_hours(1);
/// An agent that never reports the end of a call must not fill the store.
const CALLS_KEPT: usize = 32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Conversation {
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
    pub briefing: Briefing,
    /// Tools that have begun and not ended, oldest first.
    pub calls: Vec<Call>,
    /// Those that never will. A step holds what they did.
    pub interrupted: Vec<Call>,
}

/// From one prompt of the person to the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub prompt: Option<Asked>,
    /// The agent has used a tool, or stopped.
    pub has_begun: bool,
    pub has_edits: bool,
    pub was_held: bool,
    #[serde(default)]
    pub has_ended: bool,
}

/// Where the journal has a prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub id: PromptId,
    pub at: Timestamp,
    pub digest: Digest,
    pub position: Position,
    /// The uid of the run.
    pub run: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Briefing {
    pub is_owed: bool,
    /// When the brief was last given, and through which hook.
    pub given: Option<(Timestamp, String)>,
    pub summary: Option<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Call {
    pub id: Option<String>,
    pub helper: Option<String>,
    pub tool: ToolUse,
    pub is_shell: bool,
    pub started_at: Timestamp,
    /// When it was found that it would never end.
    pub lost_at: Option<Timestamp>,
    /// The uid of the run.
    pub run: String,
    /// The check that it was rewritten to run.
    pub wraps: Option<CheckName>,
}

impl Conversation {
    pub fn begun_by(event: &Event) -> Self {
        Self {
            agent: event.agent,
            id: event.conversation.clone(),
            process: None,
            is_under_recorder: false,
            heard_at: now(),
            topic: None,
            has_edited: false,
            turn: Turn::default(),
            briefing: Briefing {
                is_owed: true,
                ..Briefing::default()
            },
            calls: Vec::new(),
            interrupted: Vec::new(),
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
        (prompt.is_some() || *has_begun)
            && !has_ended
            && !self.is_under_recorder
            && !self.process.as_ref().is_some_and(Process::is_gone)
    }

    pub fn has_lost(&self, call: &Call) -> bool {
        now().duration_since(call.started_at) > LONGEST_CALL
            || self.process.as_ref().is_some_and(Process::is_gone)
    }

    /// Call once a step holds what the lost calls did.
    pub fn settle(&mut self) {
        let calls = std::mem::take(&mut self.calls).into_iter();
        let (lost, running) = calls.partition(|call| self.has_lost(call));
        self.calls = running;
        self.interrupt(lost);
    }

    pub fn interrupt(&mut self, calls: Vec<Call>) {
        let lost_at = Some(now());
        self.interrupted
            .extend(calls.into_iter().map(|call| Call { lost_at, ..call }));
        keep_latest(&mut self.interrupted);
    }

    /// An edit takes no time. One that is still open when its agent has moved on was refused or
    /// has failed, and its end will not be reported. `helper` is the subagent that moved on.
    pub fn drop_edits(&mut self, helper: Option<&str>) {
        self.calls
            .retain(|call| !call.is_edit() || call.helper.as_deref() != helper);
    }

    /// Keeps only the open edits that can account for `changes`.
    pub fn drop_edits_outside(&mut self, changes: &[Change]) {
        let is_named =
            |call: &Call, change: &Change| call.tool.input.contains(&change.path.to_string());
        self.calls
            .retain(|call| !call.is_edit() || changes.iter().any(|change| is_named(call, change)));
    }

    /// The same call, reported again or by another hook, is opened once.
    pub fn open(&mut self, call: Call) {
        self.calls.retain(|other| !other.is_same_as(&call));
        self.calls.push(call);
        keep_latest(&mut self.calls);
    }

    /// Takes out the call that `ending` reports the end of.
    pub fn take(&mut self, ending: &Call) -> Option<Call> {
        self.interrupted.retain(|call| !call.is_same_as(ending));
        let is_rewritten = |call: &Call| {
            ending.id.is_none()
                && call.wraps.is_some()
                && ending.tool.input.contains(super::direct::STAND_IN)
        };
        let same = self.calls.iter().position(|call| call.is_same_as(ending));
        let position = same.or_else(|| self.calls.iter().position(is_rewritten))?;
        Some(self.calls.remove(position))
    }
}

impl Call {
    /// Whether it writes just the files that it names.
    fn is_edit(&self) -> bool {
        !self.is_shell && !self.tool.input.is_empty()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        match (&self.id, &other.id) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.tool.input == other.tool.input && self.is_shell == other.is_shell,
        }
    }
}

fn keep_latest(calls: &mut Vec<Call>) {
    calls.drain(..calls.len().saturating_sub(CALLS_KEPT));
}
