use std::io;
use std::path::PathBuf;

use belay_records::{Slug, codes};
use belay_store as store;
use belay_worktree::{self as worktree, BlobError, GitId, Operation, RepoPath};

use crate::{CheckName, Secret, text};

pub type Result<T> = std::result::Result<T, Error>;

/// Each has a cause, which it displays, a [code](Error::code) and a [next step](Error::hint).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Worktree(worktree::Error),
    #[error(transparent)]
    Remote(#[from] store::RemoteError),
    #[error("{}", wanted.as_ref().map_or("no remote is chosen".to_owned(), |name| format!("there is no remote called {name}")))]
    NoRemote {
        wanted: Option<String>,
        known: Vec<String>,
    },
    #[error("your configuration names no database for a team")]
    NoTeam,
    #[error("no run called {name} was pushed for {place}")]
    NotOnRemote { name: Slug, place: String },
    #[error("there is nothing to push: no file has been edited since the conversation began")]
    NothingToPush,
    #[error("an entry of the run's journal is over 32 MiB, the limit for a push")]
    TooLargeToPush,
    #[error("nothing was pushed, since there may be a secret in {}", text::list(.0))]
    Secrets(Vec<Secret>),
    #[error("another machine has pushed {0} since")]
    PushedElsewhere(Slug),
    #[error("{0} was recorded in while it was being pulled")]
    RecordedMeanwhile(Slug),
    #[error("a run, branch or folder of your own is called {0}")]
    NameTaken(Slug),
    #[error("{0} was pulled, and has no worktree here")]
    RunAway(Slug),
    #[error("git here lacks {}", text::list(commits))]
    CommitsMissing {
        commits: Vec<GitId>,
        branch: Option<String>,
    },
    #[error(
        "step {step} of {run} has files that were not pushed: {}",
        text::list(files)
    )]
    FilesNotPushed {
        run: Slug,
        step: u32,
        files: Vec<RepoPath>,
    },
    #[error("{0}")]
    Config(String),
    #[error("{cause}")]
    Usage { cause: String, hint: String },
    #[error("no run has been recorded here")]
    NoRun,
    #[error("there is nothing to resume: no file has been edited since the conversation began")]
    NothingEdited,
    #[error("there is no run called {0}")]
    UnknownRun(Slug),
    #[error("{0} has only imported checkpoints, which hold no files")]
    OnlyImported(Slug),
    #[error("there is no {0}, and no such bundle was imported")]
    NoBundle(String),
    #[error("{0}")]
    InvalidDocument(String),
    #[error("{0} is being recorded in another worktree")]
    RunElsewhere(Slug),
    #[error("{0} belongs to another branch")]
    RunOnOtherBranch(Slug),
    #[error("{run} has no step {step}")]
    UnknownStep { run: Slug, step: String, last: u32 },
    #[error("more than one checkpoint id starts with {0}")]
    AmbiguousStep(String),
    #[error("{0} is outside the worktree")]
    PathOutside(PathBuf),
    #[error("there is no {path} {place}")]
    UnknownPath { path: RepoPath, place: String },
    #[error("step {step} did not capture {path}: {why}")]
    NotCaptured {
        path: RepoPath,
        step: u32,
        why: &'static str,
    },
    #[error("step {step} {why}, so undoing all of it could reverse someone else's work")]
    NeedsPaths { step: u32, why: &'static str },
    #[error("the run's changes conflict with commits that arrived later, in {}", text::list(.0))]
    UpstreamConflict(Vec<RepoPath>),
    #[error("a git {0} is in progress")]
    OperationInProgress(Operation),
    #[error("the worktree changed after the plan was shown")]
    PlanOutdated,
    #[error("the worktree is only partly restored: {0}")]
    PartlyRestored(Box<Error>),
    #[error("{} is not an empty folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("this is for a person to decide, not for an agent or a recorded program")]
    NotAPerson,
    #[error("a bundle names the commit it closes, and there is none here")]
    NoCommit,
    #[error("the work is not committed: {}", text::list(.0))]
    Uncommitted(Vec<RepoPath>),
    #[error("{0} is already closed")]
    AlreadyClosed(Slug),
    #[error("belay.toml declares no check")]
    NoChecks,
    #[error("belay.toml declares no check called {name}")]
    UnknownCheck {
        name: CheckName,
        declared: Vec<CheckName>,
    },
    #[error("no single receipt has an id that starts with {0}")]
    UnknownReceipt(String),
    #[error("git has no commit called {0}")]
    UnknownRevision(String),
    #[error("no step of {0} has passed every check")]
    NeverGreen(Slug),
    #[error("not every check is fresh and passing: {}", .0.join("; "))]
    ChecksNotPassing(Vec<String>),
    #[error("the receipt {0} is damaged")]
    DamagedReceipt(belay_records::ReceiptId),
    #[error("interrupted")]
    Interrupted,
    #[error("the signing key cannot be used: {0}")]
    Key(String),
    #[error("{0}")]
    Signers(String),
    #[error("{0} belongs to another run")]
    BundleExists(RepoPath),
    #[error("{cause}")]
    NoModel { cause: String, hint: String },
    #[error("there is nothing to review: {0}")]
    NothingToReview(String),
    #[error("there is nothing to review: {0}")]
    EmptySubject(String),
    #[error("{0} is over 4 MiB, the limit for one review")]
    ReviewTooLarge(String),
    #[error("there is no review called {0}")]
    UnknownReview(String),
    #[error("{0} has had no review")]
    NeverReviewed(Slug),
    #[error("another review of {0} is under way")]
    ReviewRunning(Slug),
    #[error("another round, {0}, has reached a verdict since this one began")]
    ReviewSuperseded(belay_council::RoundId),
    #[error("belay.toml requires a review with {required}, and the review is: {summary}")]
    ReviewNotPassing {
        required: belay_records::Verdict,
        summary: String,
    },
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<belay_council::Error> for Error {
    fn from(error: belay_council::Error) -> Self {
        match error {
            belay_council::Error::NoModel { cause, hint } => Self::NoModel { cause, hint },
            belay_council::Error::Request { cause, hint } => Self::Usage { cause, hint },
            belay_council::Error::Host(inner) => match inner.downcast() {
                Ok(error) => *error,
                Err(other) => store::Error::Source(io::Error::other(other)).into(),
            },
        }
    }
}

impl From<worktree::Error> for Error {
    fn from(error: worktree::Error) -> Self {
        match error {
            worktree::Error::Blobs(BlobError::Store(inner)) => match inner.downcast() {
                Ok(error) => Self::Store(*error),
                Err(other) => Self::Worktree(BlobError::Store(other).into()),
            },
            other => Self::Worktree(other),
        }
    }
}

codes! {
    /// What a program can match on; `docs/commands.md` lists them.
    pub enum ErrorCode: "error code" {
        Usage = "usage",
        ConfirmationRequired = "confirmation_required",
        Cancelled = "cancelled",
        InvalidConfig = "invalid_config",
        InvalidDocument = "invalid_document",
        NoRun = "no_run",
        UnknownRun = "unknown_run",
        RunElsewhere = "run_elsewhere",
        UnknownStep = "unknown_step",
        UnknownPath = "unknown_path",
        StoreLocked = "store_locked",
        StoreReadOnly = "store_read_only",
        StoreNewer = "store_newer",
        StoreDamaged = "store_damaged",
        DiskFull = "disk_full",
        Io = "io",
        Repository = "repository",
        CorruptIndex = "corrupt_index",
        GitFailed = "git_failed",
        CommandFailed = "command_failed",
        ContentMissing = "content_missing",
        Conflict = "conflict",
        InTheWay = "in_the_way",
        NeedsPaths = "needs_paths",
        OperationInProgress = "operation_in_progress",
        WorktreeChanged = "worktree_changed",
        PartlyRestored = "partly_restored",
        NotAPerson = "not_a_person",
        NoCommit = "no_commit",
        Uncommitted = "uncommitted",
        AlreadyClosed = "already_closed",
        BundleExists = "bundle_exists",
        UnknownCheck = "unknown_check",
        UnknownReceipt = "unknown_receipt",
        UnknownRevision = "unknown_revision",
        ChecksNotPassing = "checks_not_passing",
        SigningKey = "signing_key",
        NoModel = "no_model",
        NothingToReview = "nothing_to_review",
        TooLarge = "too_large",
        UnknownReview = "unknown_review",
        ReviewNotPassing = "review_not_passing",
        UnknownRole = "unknown_role",
        NotAsked = "not_asked",
        Forge = "forge",
        NoRemote = "no_remote",
        RemoteUnreachable = "remote_unreachable",
        RemoteDenied = "remote_denied",
        RemoteDamaged = "remote_damaged",
        RemoteNewer = "remote_newer",
        SecretFound = "secret_found",
        CommitMissing = "commit_missing",
    }
}

const FREE_SPACE: &str = "Free some disk space and try again. Earlier steps are intact.";
const TRY_AGAIN: &str = "Stop whatever is writing to the worktree, and run the command again.";

impl Error {
    pub fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let (cause, hint) = (cause.into(), hint.into());
        Self::Usage { cause, hint }
    }

    pub fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::File { path, source }
    }

    pub fn code(&self) -> ErrorCode {
        self.advice().0
    }

    /// Whether a pull of other runs can go on after it.
    pub fn is_of_one_run(&self) -> bool {
        matches!(
            self.code(),
            ErrorCode::RemoteDamaged | ErrorCode::RemoteNewer | ErrorCode::Conflict
        )
    }

    /// What to do next.
    pub fn hint(&self) -> String {
        self.advice().1
    }

    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::Store(error) => store_advice(error),
            Self::Worktree(error) => worktree_advice(error),
            Self::Remote(error) => remote_advice(error),
            Self::NoRemote { known, .. } if !known.is_empty() => (
                Code::NoRemote,
                &format!(
                    "Give --remote one of {}, a folder such as ../runs, or an s3:// URL.",
                    text::list(known)
                ),
            ),
            Self::NoRemote { .. } => (
                Code::NoRemote,
                "Give --remote a folder such as ../runs or an s3:// URL, or declare one under [remotes] in ~/.config/belay/config.toml, as docs/teams.md shows.",
            ),
            Self::NoTeam => (
                Code::NoRemote,
                "Set `url` under [team] in ~/.config/belay/config.toml, as docs/teams.md shows.",
            ),
            Self::NotOnRemote { .. } => (
                Code::UnknownRun,
                "Plain `belay pull` brings all that are there. If the other clone has another `origin`, set `name` under [repository] in belay.toml.",
            ),
            Self::NothingToPush => (
                Code::NoRun,
                "`belay list` shows earlier runs, and `belay --run SLUG push` sends one.",
            ),
            Self::TooLargeToPush => (
                Code::TooLarge,
                "Go on in a new run, with `belay fork last DIR`, and push that.",
            ),
            Self::Secrets(_) => (
                Code::SecretFound,
                "Remove the secret or have git ignore the file, and push again. If it is none, name the file with --allow.",
            ),
            Self::PushedElsewhere(_) | Self::RecordedMeanwhile(_) => {
                (Code::Conflict, "Nothing is lost. Run the command again.")
            }
            Self::NameTaken(_) => (
                Code::InTheWay,
                "Leave this task to another worker, or work on it from another clone.",
            ),
            Self::RunAway(slug) => (
                Code::RunElsewhere,
                &format!("Go on with it in a new worktree: `belay --run {slug} fork last DIR`."),
            ),
            Self::CommitsMissing { branch, .. } => (
                Code::CommitMissing,
                &format!(
                    "Where it was recorded, `git push` {}; then `git fetch` here.",
                    branch
                        .as_ref()
                        .map_or("them".to_owned(), |name| format!("the branch {name}"))
                ),
            ),
            Self::FilesNotPushed { run, .. } => (
                Code::ContentMissing,
                &format!(
                    "Where it was recorded, run `belay --run {run} push --snapshots`; then pull again."
                ),
            ),
            Self::Config(_) => (
                Code::InvalidConfig,
                "Correct the file; docs/configuration.md lists its keys.",
            ),
            Self::Usage { hint, .. } => (Code::Usage, hint),
            Self::NoRun => (
                Code::NoRun,
                "`belay init` records your agents, and `belay run -- CMD` any program. See other branches' runs with `belay list`.",
            ),
            Self::NothingEdited => (
                Code::NoRun,
                "`belay list` shows earlier runs, and `belay --run SLUG resume` takes one up.",
            ),
            Self::UnknownRun(slug) => (
                Code::UnknownRun,
                &format!("See `belay list`, or open it with `belay start {slug}`."),
            ),
            Self::OnlyImported(slug) => (
                Code::NoRun,
                &format!(
                    "`belay resume` and `belay log` read them; `belay start {slug}` goes on with the run."
                ),
            ),
            Self::NoBundle(_) => (
                Code::UnknownRun,
                "`belay list` shows the runs; a bundle is on the branch that its run was closed on.",
            ),
            Self::InvalidDocument(_) => (
                Code::InvalidDocument,
                "`belay validate FILE` says how to mend it.",
            ),
            Self::RunElsewhere(slug) => (
                Code::RunElsewhere,
                &format!(
                    "Move it here with `belay start {slug}`, or copy a step with `belay --run {slug} fork last DIR`."
                ),
            ),
            Self::RunOnOtherBranch(slug) => (
                Code::RunElsewhere,
                &format!(
                    "Switch to the branch that `belay list` shows, or if its work is here, move the run with `belay start {slug}`."
                ),
            ),
            Self::UnknownStep { last, .. } => (
                Code::UnknownStep,
                &format!("Its steps are 1 to {last}; `belay log` shows them."),
            ),
            Self::AmbiguousStep(_) => (
                Code::UnknownStep,
                "Give more of the id, or the step's number from `belay log`.",
            ),
            Self::PathOutside(_) => (
                Code::UnknownPath,
                "Name a file or folder inside the worktree.",
            ),
            Self::UnknownPath { .. } => (
                Code::UnknownPath,
                "`belay show STEP` lists the files that a step changed.",
            ),
            Self::NotCaptured { .. } => (
                Code::ContentMissing,
                "Try another step; `belay status` lists what is skipped now.",
            ),
            Self::NeedsPaths { step, .. } => (
                Code::NeedsPaths,
                &format!(
                    "See `belay show {step}`, then name the files: `belay undo STEP -- PATH…`."
                ),
            ),
            Self::UpstreamConflict(_) => (
                Code::Conflict,
                "Nothing was changed. Name other paths after `--`, or use --exact to get the old bytes even though that reverts those commits.",
            ),
            Self::OperationInProgress(_) => (
                Code::OperationInProgress,
                "Finish or abort it with git first; `git status` says how.",
            ),
            Self::PlanOutdated => (Code::WorktreeChanged, TRY_AGAIN),
            Self::PartlyRestored(_) => (
                Code::PartlyRestored,
                "Nothing is lost. Remove the cause, then repeat the command or go back with `belay rewind before-rewind`.",
            ),
            Self::NotEmpty(_) => (Code::InTheWay, "Name a folder that does not exist yet."),
            Self::File { source, .. } => io_advice(source),
            Self::NotAPerson => (
                Code::NotAPerson,
                "Ask the person to run this command in a terminal of their own.",
            ),
            Self::NoCommit => (
                Code::NoCommit,
                "Commit the work with git first, after `git init` if need be.",
            ),
            Self::Uncommitted(_) => (
                Code::Uncommitted,
                "Commit, remove or ignore these files, then close again.",
            ),
            Self::AlreadyClosed(slug) => (
                Code::AlreadyClosed,
                &format!("Reopen it with `belay start {slug}` to replace its bundle."),
            ),
            Self::NoChecks => (
                Code::UnknownCheck,
                "Add `[checks.test]` with `run = \"YOUR-TEST-COMMAND\"` to it, or try one with `belay check -- CMD`.",
            ),
            Self::UnknownCheck { declared, .. } => (
                Code::UnknownCheck,
                &format!(
                    "It declares {}. A command goes after `--`.",
                    text::list(declared)
                ),
            ),
            Self::UnknownReceipt(_) => (
                Code::UnknownReceipt,
                "`belay log` shows the receipts; give at least four digits of one.",
            ),
            Self::UnknownRevision(_) => (
                Code::UnknownRevision,
                "Check the name, and fetch it if this is a shallow clone.",
            ),
            Self::NeverGreen(_) => (
                Code::UnknownStep,
                "`belay log` shows the receipts; `belay bisect NAME` can find a step that passes.",
            ),
            Self::ChecksNotPassing(_) => (
                Code::ChecksNotPassing,
                "Run `belay check`. `belay close --force` closes anyway, and the bundle says so.",
            ),
            Self::DamagedReceipt(id) => (
                Code::StoreDamaged,
                &format!("`belay verify {id}` says how. `belay check` makes a new one."),
            ),
            Self::Interrupted => (Code::Cancelled, "Run the command again."),
            Self::Key(_) => (
                Code::SigningKey,
                "Set `signing_key` in ~/.config/belay/config.toml to an Ed25519 key without a passphrase, or let Belay make one in that folder.",
            ),
            Self::Signers(_) => (
                Code::InvalidConfig,
                "Each line of an allowed_signers file is like the one that `belay key` prints.",
            ),
            Self::NoModel { hint, .. } => (Code::NoModel, hint),
            Self::NothingToReview(_) => (
                Code::NothingToReview,
                "Make the change first. For work that is committed already, name where it began: `belay review --base HEAD~1`.",
            ),
            Self::EmptySubject(_) => (
                Code::NothingToReview,
                "Check what wrote the input. --diff takes a whole unified diff, as from `git diff HEAD`, and --prompt-file any text.",
            ),
            Self::ReviewTooLarge(_) => (
                Code::TooLarge,
                "List generated files under `exclude` in [review] of belay.toml, or review less at once with --base.",
            ),
            Self::UnknownReview(_) => (
                Code::UnknownReview,
                "`belay log` shows the rounds of a run, each with its id.",
            ),
            Self::NeverReviewed(_) => (Code::UnknownReview, "Run `belay review`."),
            Self::ReviewRunning(_) => (
                Code::StoreLocked,
                "Wait for it to end; `belay show review` then has its findings.",
            ),
            Self::ReviewSuperseded(id) => (
                Code::Conflict,
                &format!("See `belay show {id}`, or start a new round with `belay review`."),
            ),
            Self::ReviewNotPassing { .. } => (
                Code::ReviewNotPassing,
                "Mend any findings and run `belay review`. `belay close --force` closes anyway, and the bundle says so.",
            ),
            Self::BundleExists(_) => (
                Code::BundleExists,
                "Go on under another name: `belay start NEW-SLUG`, then close that run.",
            ),
        };
        (code, hint.to_owned())
    }
}

fn store_advice(error: &store::Error) -> (ErrorCode, &'static str) {
    use store::Error::*;
    match error {
        Locked => (
            ErrorCode::StoreLocked,
            "Wait for the other belay command, or close the program that has the database open, then try again.",
        ),
        ReadOnly(_) => (
            ErrorCode::StoreReadOnly,
            "Belay writes to .git/belay. In an agent's sandbox, use Belay's MCP tool of the same name (`checkpoint`, `note`, `check`); otherwise run this outside it, or make that folder writable.",
        ),
        Full(_) => (ErrorCode::DiskFull, FREE_SPACE),
        Newer(_) => (
            ErrorCode::StoreNewer,
            "Upgrade belay. The store was left untouched.",
        ),
        Damaged(_) => (
            ErrorCode::StoreDamaged,
            "Your files are untouched. Restore .git/belay from a backup, or move it aside to start a new store.",
        ),
        Io { source, .. } | Source(source) => io_advice(source),
        Database(_) => (
            ErrorCode::Io,
            "Check that the disk has room and that .git/belay is writable, then try again.",
        ),
    }
}

fn remote_advice(error: &store::RemoteError) -> (ErrorCode, &'static str) {
    use store::{Fault::*, Service::*};
    match (error.fault, error.service) {
        (Settings, _) => (
            ErrorCode::InvalidConfig,
            "docs/teams.md shows the settings.",
        ),
        (Unreachable, Objects) => (
            ErrorCode::RemoteUnreachable,
            "Nothing is lost. Check the address and the network, and that the bucket or folder exists; then run the command again.",
        ),
        (Unreachable, Database) => (
            ErrorCode::RemoteUnreachable,
            "Nothing is lost. Check `url` under [team] and the network. A private certificate needs `?sslrootcert=FILE` in it.",
        ),
        (Denied, Objects) => (
            ErrorCode::RemoteDenied,
            "Check the key, and that it may list, read and write there.",
        ),
        (Denied, Database) => (
            ErrorCode::RemoteDenied,
            "Check the user and `password_env` under [team]. The first to connect must be allowed to create the schema `belay`.",
        ),
        (Damaged, Objects) => (
            ErrorCode::RemoteDamaged,
            "No run here was changed. Delete that run's folder under runs/ on the remote, and the object named; then push again from a machine that has the run.",
        ),
        (Damaged, Database) => (
            ErrorCode::RemoteDamaged,
            "It holds no run. Drop the schema `belay`, and push the open runs again.",
        ),
        (Newer, _) => (
            ErrorCode::RemoteNewer,
            "Upgrade belay. Nothing was changed.",
        ),
    }
}

fn worktree_advice(error: &worktree::Error) -> (ErrorCode, &'static str) {
    use worktree::Error::*;
    match error {
        Repository(_) => (
            ErrorCode::Repository,
            "See whether `git status` and `git fsck` work here, and mend what they report.",
        ),
        TreeMissing(_) => (
            ErrorCode::CommitMissing,
            "Run `git fetch`. For a run that was recorded here, see what `git fsck` reports.",
        ),
        CorruptIndex(_) => (
            ErrorCode::CorruptIndex,
            "Rebuild it: delete the file that `git rev-parse --git-path index` names, then run `git reset`. Your files stay as they are.",
        ),
        Read { source, .. } | Write { source, .. } | Blobs(BlobError::Stream(source)) => {
            io_advice(source)
        }
        ContentMissing(_) => (
            ErrorCode::ContentMissing,
            "Nothing was changed. Fetch it yourself (`git fetch`, `git lfs fetch`), or name other paths after `--`.",
        ),
        Conflict(_) => (
            ErrorCode::Conflict,
            "Nothing was changed. Undo the later steps too (STEP..STEP), name other paths after `--`, or use `belay rewind`.",
        ),
        InTheWay(_) => (
            ErrorCode::InTheWay,
            "Nothing was changed. Move these away, or name other paths after `--`.",
        ),
        ChangedMeanwhile(_) => (ErrorCode::WorktreeChanged, TRY_AGAIN),
        BadSnapshot(_) | Blobs(BlobError::Store(_)) => {
            store_advice(&store::Error::Damaged(String::new()))
        }
        GitCommand { .. } => (
            ErrorCode::GitFailed,
            "Mend what git reports, then run the command again.",
        ),
    }
}

fn io_advice(error: &io::Error) -> (ErrorCode, &'static str) {
    use io::ErrorKind::*;
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => (ErrorCode::DiskFull, FREE_SPACE),
        _ => (
            ErrorCode::Io,
            "Check the path and its permissions, then try again.",
        ),
    }
}
