//! Scans, compares, merges and restores a working tree. Internal to Belay: this interface can
//! change in any release.
//!
//! This is the only crate that knows git. Scanning a worktree writes no git object, ref or index. A
//! [`Snapshot`] is a commit plus whatever differs from it; bytes go to a [`Blobs`].

mod blobs;
mod content;
mod disk;
mod error;
mod git;
mod git_id;
mod locate;
mod path;
mod report_pattern;
mod restore;
mod scan;
mod scope;
mod snapshot;
mod spelling;
mod upstream;
mod watch;
mod worktree;

pub use blobs::{BlobError, Blobs, Progress};
pub use content::hunks::Hunks;
pub use content::needs::{NeededContent, TreeReader};
pub use content::patch::{Line, Patch};
pub use content::read::FileText;
pub use content::renames::Renames;
pub use error::{Error, Obstacle, Result};
pub use git::blame::BlamedLine;
pub use git::command::unset_git_location;
pub use git::head_log::{HeadLogPosition, HeadMove};
pub use git::history::{Ancestry, CommitInfo};
pub use git::merging::Merger;
pub use git::objects::Objects;
pub use git::remote::{Credential, Origin};
pub use git::side_repository::SideRepository;
pub use git::unpublished::{DiskFile, TrackedPaths};
pub use git_id::GitId;
pub use locate::WorktreeLocation;
pub use path::{RepoPath, Selection};
pub use report_pattern::{ReportPattern, ReportPatterns};
pub use restore::StagedRestore;
pub use restore::permissions::PermissionChange;
pub use restore::plan::{LeftReason, Plan};
pub use restore::scratch::Scratch;
pub use scan::bulk::ScanLimits;
pub use scan::checkout_listing::{CheckoutListing, ignores_itself};
pub use scan::inner::InnerRepository;
pub use scan::stat_cache::StatCache;
pub use scan::{Scan, ScanOptions};
pub use scope::{Scope, glob_matches};
pub use snapshot::change::{Change, ChangeKind};
pub use snapshot::entry::{Entry, File, SkipReason};
pub use snapshot::inner::{Expanded, Expansion};
pub use snapshot::inventory::{StoredInventory, mark_newly_ignored};
pub use snapshot::{Commit, Skipped, Snapshot};
pub use upstream::arrivals::UpstreamLog;
pub use upstream::{PreviousStep, Upstream};
pub use watch::folder_watch::FolderWatch;
pub use watch::rewrites::RewriteWatch;
pub use watch::tracker::{ChangeTracker, WatchProblem};
pub use worktree::{Head, Operation, Worktree};
