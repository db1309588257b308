//! A step as the journal holds it: its checkpoint, and what the checkpoint has no field for.

use std::fmt;

use belay_agents::event::{ConversationId, ToolUse};
use belay_records::internal::{Agent, text};
use belay_records::{Checkpoint, Digest, Slug, Trigger, codes};
use belay_store::{EntryKind, JournalEntry, Mark};
use belay_worktree::{ChangeKind, Commit, GitId, Operation, StoredInventory, Upstream};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::clock::unique_id;
use crate::step_ref::TurnRange;

/// A recorded state of the worktree within a run. Its files are stored apart, as its snapshot.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub number: u32,
    pub checkpoint: Checkpoint,
    pub cause: Cause,
    /// How many paths changed since the step before.
    pub changed: usize,
    /// How many ignored files it deleted or overwrote. Their names never leave the spare copy.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub ignored: usize,
    /// The first few changed paths, so that a log needs no snapshot.
    pub sample: Vec<(ChangeKind, String)>,
    pub commit: Option<Commit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// Other people's commits that arrived since the step before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upstream: Vec<Upstream>,
    /// The ids of the programs that were being recorded in the worktree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Author>,
    /// True if more than one agent or program was at work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crowded: bool,
    /// True if the step is `crowded`, but its changes are surely those of its author's conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_conversation: bool,
    /// How the worktree had diverged when work was taken up again with this step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diverged: Vec<Reason>,
    /// True if the step opens a gate, as when its confidence was below the threshold at the time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gate: bool,
    /// True if the store had lost the steps that were taken in this worktree just before this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_loss: bool,
    /// The ignored paths and the permissions that the step's scan found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory: Option<StoredInventory>,
    /// The inventory of the last scan that found the files still as the step before had them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory_before: Option<StoredInventory>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl JournalEntry for Step {
    const KIND: EntryKind = EntryKind::Step;
}

/// The prefix of the entry in a checkpoint's `artifactIds` that names its snapshot.
pub(crate) const SNAPSHOT: &str = "snapshot:";

/// What made Belay take a step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Cause {
    Start,
    Checkpoint,
    BeforeCommand {
        program: String,
    },
    DuringCommand {
        program: String,
    },
    AfterCommand {
        program: String,
        exit: Exit,
    },
    /// A conversation began, or was taken up again.
    Arrival,
    Prompt,
    BeforeTool,
    DuringTool,
    AfterTool,
    /// An agent's turn or conversation ended.
    Stop,
    /// The watcher saw edits while no tool ran.
    Edit,
    BeforeCheck,
    AfterCheck,
    BeforeReview,
    BeforeRestore,
    /// The controller committed the work.
    Commit,
    Rewind {
        to: u32,
        /// True if only some files or hunks were restored.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_partial: bool,
    },
    Undo {
        first: u32,
        last: u32,
        /// The turns that were undone. Only their steps between `first` and `last` were.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        turns: Option<TurnRange>,
        /// True if only some files or hunks were restored.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_partial: bool,
    },
    Fork {
        run: Slug,
        step: u32,
    },
    /// `belay recover` brought the project back.
    Recover,
    Close,
    /// It is known only from a transcript or another program's checkpoint, and has no snapshot.
    Imported,
    /// A placeholder for a step that was lost to damage.
    Lost,
}

impl Cause {
    pub(crate) fn is_hook(&self) -> bool {
        matches!(
            self,
            Self::Arrival
                | Self::Prompt
                | Self::BeforeTool
                | Self::DuringTool
                | Self::AfterTool
                | Self::Stop
                | Self::Edit
        )
    }

    /// The checkpoint's trigger for this cause, where the caller gives none.
    pub fn trigger(&self) -> Trigger {
        match self {
            Self::BeforeCommand { .. }
            | Self::BeforeCheck
            | Self::BeforeTool
            | Self::BeforeRestore => Trigger::PreRiskyAction,
            Self::DuringCommand { .. }
            | Self::AfterCommand { .. }
            | Self::DuringTool
            | Self::AfterTool
            | Self::Imported
            | Self::AfterCheck
            | Self::Rewind { .. }
            | Self::Undo { .. } => Trigger::IterationComplete,
            Self::BeforeReview
            | Self::Commit
            | Self::Start
            | Self::Checkpoint
            | Self::Arrival
            | Self::Prompt
            | Self::Edit
            | Self::Stop
            | Self::Fork { .. }
            | Self::Recover
            | Self::Lost
            | Self::Close => Trigger::Manual,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => write!(f, "start"),
            Self::Checkpoint => write!(f, "checkpoint"),
            Self::BeforeCommand { program } => write!(f, "before {program}"),
            Self::DuringCommand { program } => write!(f, "during {program}"),
            Self::AfterCommand { program, exit } => match exit {
                Exit::Code(0) => write!(f, "after {program}"),
                exit => write!(f, "after {program} ({exit})"),
            },
            Self::Arrival => write!(f, "before conversation"),
            Self::Prompt => write!(f, "before prompt"),
            Self::BeforeTool => write!(f, "before"),
            Self::DuringTool => write!(f, "during"),
            Self::AfterTool => write!(f, "after"),
            Self::Stop | Self::Edit => write!(f, "between tools"),
            Self::BeforeCheck => write!(f, "before check"),
            Self::BeforeReview => write!(f, "before review"),
            Self::AfterCheck => write!(f, "during check"),
            Self::BeforeRestore => write!(f, "before going back"),
            Self::Rewind { to, .. } => write!(f, "rewind to {to}"),
            Self::Undo {
                turns: Some(turns), ..
            } => write!(f, "undo {turns}"),
            Self::Undo { first, last, .. } if first == last => write!(f, "undo {first}"),
            Self::Undo { first, last, .. } => write!(f, "undo {first}..{last}"),
            Self::Fork { run, step } => write!(f, "fork of {run} at {step}"),
            Self::Close => write!(f, "close"),
            Self::Recover => write!(f, "recover"),
            Self::Imported => write!(f, "imported"),
            Self::Lost => write!(f, "lost to damage"),
            Self::Commit => write!(f, "commit"),
        }
    }
}

impl Step {
    /// A step with no change, no author and no commit.
    pub(crate) fn bare(number: u32, checkpoint: Checkpoint, cause: Cause) -> Self {
        Self {
            number,
            checkpoint,
            cause,
            changed: 0,
            ignored: 0,
            sample: Vec::new(),
            commit: None,
            operation: None,
            upstream: Vec::new(),
            commands: Vec::new(),
            author: None,
            crowded: false,
            one_conversation: false,
            diverged: Vec::new(),
            gate: false,
            follows_loss: false,
            inventory: None,
            inventory_before: None,
        }
    }

    /// Whether the step's narrative is from an imported run from which the worktree had diverged.
    pub fn has_older_narrative(&self) -> bool {
        self.number == 1
            && self
                .diverged
                .iter()
                .any(|reason| *reason != Reason::RepositoryMissing)
    }

    pub fn at(&self) -> Timestamp {
        self.checkpoint.fingerprint.captured_at
    }

    /// The digest of the step's snapshot, or `None` for an imported step and a lost one.
    pub fn snapshot_id(&self) -> Option<Digest> {
        let mut ids = self.checkpoint.artifact_ids.iter();
        ids.find_map(|id| id.strip_prefix(SNAPSHOT)?.parse().ok())
    }

    pub fn branch(&self) -> Option<&str> {
        self.checkpoint.fingerprint.git.branch.as_deref()
    }

    /// Whether commits that the run did not make arrived with this step.
    pub fn is_upstream(&self) -> bool {
        !self.upstream.is_empty()
    }

    /// The git trees of the step's commit, and of the upstream commits that arrived with it.
    pub fn trees(&self) -> impl Iterator<Item = GitId> {
        let taken_in = self
            .upstream
            .iter()
            .flat_map(|gain| [gain.from, Some(gain.to)]);
        taken_in
            .chain([self.commit])
            .flatten()
            .map(|commit| commit.tree)
    }

    /// Whether the step has changes with no single author, as several agents or programs were at
    /// work.
    pub fn is_mixed(&self) -> bool {
        self.crowded && self.changed > 0
    }

    /// Says why the step was taken, with the tool's input cut to `limit` bytes.
    pub fn describe(&self, limit: usize) -> String {
        let tool = self.author.as_ref().and_then(|author| author.tool.as_ref());
        match tool {
            Some(tool) if self.cause.is_hook() || self.cause == Cause::Imported => format!(
                "{} {}",
                self.cause,
                text::one_line(&tool.to_string(), limit)
            ),
            _ => self.cause.to_string(),
        }
    }

    /// Whether the step's changes were made by an agent's tool, rather than found between tools.
    pub fn is_by_agent(&self) -> bool {
        let is_between = matches!(
            self.cause,
            Cause::Arrival | Cause::Prompt | Cause::BeforeTool | Cause::Stop | Cause::Edit
        );
        self.author.is_some() && !is_between
    }

    /// The prompt that an agent made the step's changes for.
    pub fn prompt(&self) -> Option<&PromptId> {
        self.author
            .as_ref()
            .filter(|_| self.is_by_agent())?
            .prompt
            .as_ref()
    }

    /// Whether a file changed with the step, even an ignored one.
    pub fn has_changes(&self) -> bool {
        self.changed + self.ignored > 0
    }

    /// The name of the agent or the recorded program that made the step's changes.
    pub fn maker(&self) -> Option<&str> {
        match (&self.author, &self.cause) {
            (Some(author), _) if self.is_by_agent() => Some(author.agent.as_str()),
            (_, Cause::DuringCommand { program } | Cause::AfterCommand { program, .. }) => {
                Some(program)
            }
            _ => None,
        }
    }

    /// Whether a hook found changes that no tool had made.
    pub fn is_between_tools(&self) -> bool {
        self.cause.is_hook() && self.changed > 0 && !self.is_by_agent()
    }

    pub fn had_repository(&self) -> bool {
        self.commit.is_some() || self.branch().is_some()
    }

    /// The marks under which the store indexes this step.
    pub fn marks(&self) -> Vec<Mark> {
        let resolves_gate = self.checkpoint.trigger == Trigger::GateResolution;
        let marks = [
            (Mark::Narrative, self.checkpoint.soft.is_some()),
            (Mark::BeforeRestore, self.cause == Cause::BeforeRestore),
            (Mark::Upstream, self.is_upstream()),
            (Mark::Diverged, !self.diverged.is_empty()),
            (Mark::Sync, self.checkpoint.trigger == Trigger::ResumeSync),
            (Mark::Lost, self.cause == Cause::Lost || self.follows_loss),
            (Mark::Gate, self.gate),
            (Mark::ByAgent, self.is_by_agent()),
            (Mark::GateResolution, resolves_gate),
        ];
        let marks = marks.into_iter();
        marks
            .filter_map(|(mark, has)| has.then_some(mark))
            .collect()
    }

    pub(crate) fn is_idle(&self, now: Timestamp) -> bool {
        now.duration_since(self.at()) > PARKED_AFTER
    }
}

/// The conversation that a step belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub agent: Agent,
    pub conversation: ConversationId,
    pub prompt: Option<PromptId>,
    pub tool: Option<ToolUse>,
    /// When the call of that tool began, if it made the step's changes. A long call has several steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_began: Option<Timestamp>,
}

/// The id of a stored prompt.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PromptId(String);

impl PromptId {
    pub(crate) fn random() -> Self {
        Self(unique_id())
    }

    /// The id of an imported prompt, from what its transcript knows it by.
    pub(crate) fn derived(name: &str) -> Self {
        Self(crate::clock::id_from(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// How a program ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// The status that a shell would report.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code as u8,
            Self::Signal(signal) => 128 | signal as u8,
        }
    }
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        let code = Self::Code(status.code().unwrap_or(1));
        belay_platform::signals::ending_signal(status).map_or(code, Self::Signal)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

codes! {
    /// Why a worktree has diverged.
    pub enum Reason: "reason" {
        FilesChanged = "files_changed",
        HistoryRewritten = "history_rewritten",
        HistoryUnknown = "history_unknown",
        WorkLost = "work_lost",
        ArtifactMissing = "artifact_missing",
        Detached = "detached",
        OperationInProgress = "operation_in_progress",
        RepositoryMissing = "repository_missing",
    }
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::FilesChanged => "files changed",
            Self::HistoryRewritten => "history was rewritten",
            Self::HistoryUnknown => "git no longer has the checkpoint's commit",
            Self::WorkLost => "uncommitted changes were discarded",
            Self::ArtifactMissing => "a phase artifact is gone",
            Self::Detached => "HEAD is detached",
            Self::OperationInProgress => "a git operation is in progress",
            Self::RepositoryMissing => "the git repository is gone",
        }
    }

    pub fn explain_all(reasons: &[Self]) -> String {
        let explanations: Vec<_> = reasons.iter().map(|reason| reason.explanation()).collect();
        explanations.join("; ")
    }
}

pub(crate) const PARKED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) const NARRATIVE_LIMIT: usize = 64 << 10;

pub(crate) const PHASE_LIMIT: usize = 100;
