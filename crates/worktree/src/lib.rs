//! Scans, compares, merges and restores a working tree. Internal to Belay: this interface can
//! change in any release.
//!
//! This is the only crate that knows git. Looking at a worktree writes no git object, ref or
//! index. A [`Snapshot`] is a commit plus whatever differs from it; bytes go to a [`Blobs`].

mod blobs;
mod branches;
mod carry;
mod change_id;
mod compare;
mod content;
mod disk;
mod entry;
mod error;
mod filters;
mod git_command;
mod git_id;
mod ground;
mod history;
mod identify;
mod ignore;
mod index;
mod index_file;
mod lfs;
mod locate;
mod look;
mod loose;
mod merge;
mod needs;
mod objects;
mod patch;
mod path;
mod pin;
mod plan;
mod remote;
mod report_pattern;
mod restore;
mod scan;
mod scope;
mod scratch;
mod seen;
mod side_by_side;
mod snapshot;
mod stamp;
mod survey;
mod tree_id;
mod upstream;
mod walk;
mod watch;
mod worktree;

pub use blobs::{BlobError, Blobs, Progress};
pub use compare::{Change, ChangeKind};
pub use entry::{Entry, File, SkipReason};
pub use error::{Error, Result};
pub use git_command::forget_git_location;
pub use git_id::GitId;
pub use ground::Obstacle;
pub use history::Ancestry;
pub use locate::Located;
pub use look::{Look, LookOptions, Previous};
pub use needs::{Needed, TreeReader};
pub use objects::Objects;
pub use patch::{Line, Patch};
pub use path::{RepoPath, Selection};
pub use plan::{LeftReason, Plan};
pub use remote::{Credential, Origin};
pub use report_pattern::{ReportPattern, ReportPatterns};
pub use restore::Staged;
pub use scope::{Scope, glob_matches};
pub use scratch::Scratch;
pub use seen::Seen;
pub use snapshot::{Commit, Skipped, Snapshot};
pub use upstream::Upstream;
pub use watch::Watcher;
pub use worktree::{Head, Operation, Worktree};
