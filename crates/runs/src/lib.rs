//! What a user does to a run: record, resume, rewind, check, review, verify, close. Internal to Belay: this interface
//! can change in any release.
//!
//! Every operation is a method of [`Workspace`] and returns a value for a front door to render.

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
    AgentReport, Author, ConversationId, Event, Fate, Happening, HookFailure, HookSite, Observed,
    Process, Prompt, PromptId, Reply, Shell, Tool, ToolUse, as_belays_words,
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
    CheckName, CheckState, Checked, Ending, Freshness, Listener, Place, Test, TestStatus, Which,
    plain_command, supervise,
};
pub use checkpoint::{NewCheckpoint, Start, Started};
pub use close::{Closed, Closing};
pub use command::{CommandReport, CommandState, Exit};
pub use config::{cache_dir, parse as parse_toml};
pub use documents::{
    Document, Flaw, FlawCode, Mending, REPORT_LIMIT, ReadingCode, Severity, Source,
};
pub use drift::{Drift, Reason};
pub use error::{Error, ErrorCode, Result};
pub use evidence::{Outcome, ResultDocument, Stored, Summary};
pub use fork::Forked;
pub use gc::{Collected, Thinned, Usage};
pub use imports::{FoundBundle, Import, ImportedRun};
pub use inspect::{Comparison, Log, Point};
pub use lifecycle::State;
pub use notes::Note;
pub use oversight::{
    Activity, Base, CheckStanding, DriveSettings, ForgeEntry, ForgeSettings, Merging, OpenRun,
    OwnDriveSettings, Resident, RoleSettings, Served, Standing, user_drive_settings, user_forges,
};
pub use record::Recorded;
pub use recorder::{RECORDING_VARIABLE, Recorder, Recording};
pub use report::{
    Account, CheckReport, Extras, FileReport, REPORT_MARK, Report, StageReport, write_over_its_like,
};
pub use restore::{Left, Restore, RestorePlan, Restored};
pub use resume::{Action, Resume, resume};
pub use review::reviewed_line_hash;
pub use review::{
    ClosingReviews, Holding, Imprint, NewReview, Prepared, ReviewFreshness, ReviewRecord,
    ReviewState, ReviewSubject, Round, clear_review_files, is_in_scope, stage_of_role,
};
pub use salvage::{DamagedSteps, Salvaged, salvage};
pub use screen::{Privacy, Secret, TextScreen, secrets_in_task, uncommit_secrets};
pub use search::{Found, Hit, HitKind, Search, Since, Whose};
pub use sharing::{
    Cargo, PullOutcome, Pulled, PushOutcome, Pushed, Remote, TakenUp, TeamSettings,
    sharing_variables,
};
pub use signing::{Envelope, PublicKey, public_key};
pub use status::{Origin, RunSummary, Status};
pub use step::{Cause, Step};
pub use step_ref::{StepRange, StepRef};
pub use timeline::{Health, Size, Timeline};
pub use unfinished::{Finished, finish_restore};
pub use verify::{Finding, FindingCode, Verification, Verify};
pub use workspace::{Location, Workspace, now};
