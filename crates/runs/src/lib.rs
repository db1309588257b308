//! What a user does to a run: record, resume, rewind, check, review, verify, close. Internal to Belay: this interface
//! can change in any release.
//!
//! Every operation is a method of [`Repo`] and returns a value for a front door to render.

mod agents;
mod attach;
mod bisect;
mod blobs;
mod brief;
mod bundle;
mod check;
mod checkpoint;
mod close;
mod command;
mod config;
mod cost;
mod current;
mod documents;
mod drift;
mod encoding;
mod error;
mod evidence;
mod fork;
mod gc;
mod health;
mod imports;
mod inspect;
mod isolation;
mod lifecycle;
pub mod markdown;
mod notes;
mod observe;
mod outside;
mod oversight;
mod record;
mod recorder;
mod report;
mod restore;
mod resume;
mod review;
mod salvage;
mod screen;
mod search;
mod sharing;
mod shell_words;
mod signing;
mod state_file;
mod status;
mod step;
mod step_ref;
mod target;
mod timeline;
mod unfinished;
mod verify;
mod workspace;

pub use agents::{
    AgentReport, Author, ConversationId, Event, EventKind, HookFailure, HookSite, ObservedCheck,
    PendingToolOutcome, Process, Prompt, PromptId, Reply, Shell, Tool, ToolUse, as_belays_words,
};
pub use agents::{EDITS_ONLY_VARIABLE, without_commands};
pub use attach::Attach;
pub use belay_records::internal::{Agent, text};
pub use belay_store::{Team, time_locked_out};
pub use belay_worktree::{
    Change, ChangeKind, GitId, LeftReason, Line, Operation, Patch, Progress, RepoPath, Selection,
    Skipped,
};
pub use bisect::Bisection;
pub use brief::{Brief, Topic};
pub use check::{
    CheckName, CheckResult, CheckSelection, CheckState, Ending, Freshness, Listener, RelativePath,
    Test, TestStatus, plain_command, supervise,
};
pub use checkpoint::{NewCheckpoint, Start, Started};
pub use close::{Closed, Closing};
pub use command::{CommandReport, CommandState, Exit};
pub use config::{cache_dir, parse as parse_toml};
pub use documents::{
    Diagnostic, DiagnosticCode, Document, FileRepair, REPORT_LIMIT, ReadingCode, Severity, Source,
};
pub use drift::{Drift, Reason};
pub use error::{Error, ErrorCode, Result};
pub use evidence::{Outcome, ReceiptSummary, ResultDocument, StoredReceipt};
pub use fork::Forked;
pub use gc::{Collected, Thinned, Usage};
pub use imports::{FoundBundle, Import, ImportedRun};
pub use inspect::{Comparison, Log, Point};
pub use lifecycle::State;
pub use notes::Note;
pub use oversight::{
    Activity, BaseConfig, CheckEvidence, CheckedOutRun, DriveSettings, ForgeEntry, ForgeSettings,
    Merging, OpenRun, OwnDriveSettings, RoleSettings, RunEvidence, Served, user_drive_settings,
    user_forges,
};
pub use record::RecordedStep;
pub use recorder::{RECORDING_VARIABLE, Recorder, Recording};
pub use report::{
    BundleSummary, CheckReport, Extras, FileReport, REPORT_MARK, Report, StageReport,
    overwrite_if_generated,
};
pub use restore::{Left, Restore, RestorePlan, Restored};
pub use resume::{Action, Resume, resume};
pub use review::reviewed_line_hash;
pub use review::{
    ClosingReviews, DiffFingerprint, NewReview, PreparedReview, ReviewFreshness, ReviewOptions,
    ReviewRecord, ReviewState, ReviewSubject, Round, clear_review_files, is_in_scope,
    stage_of_role,
};
pub use salvage::{DamagedSteps, Salvaged, salvage};
pub use screen::{Privacy, Secret, TextScreen, secrets_in_task, uncommit_secrets};
pub use search::{Hit, HitKind, HitOrigin, Search, SearchResults, Since};
pub use sharing::{
    PullOutcome, Pulled, PushContent, PushOutcome, Pushed, Remote, TaskCheckout, TeamSettings,
    sharing_variables,
};
pub use signing::{Envelope, PublicKey, public_key};
pub use status::{Origin, RunSummary, Status};
pub use step::{Cause, Step};
pub use step_ref::{StepRange, StepRef};
pub use timeline::{Health, Size, Timeline};
pub use unfinished::{FinishedRestore, finish_restore};
pub use verify::{Finding, FindingCode, Verification, VerifyRequest};
pub use workspace::{Location, Repo, now};
