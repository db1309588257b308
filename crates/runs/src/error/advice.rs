//! The code and the next step of each error.

use std::io;

use belay_store as store;
use belay_worktree::{self as worktree, BlobError};

use super::{Error, ErrorCode};
use crate::text;

const FREE_SPACE: &str = "Free some disk space and try again. Earlier steps are intact.";
const TRY_AGAIN: &str = "Stop whatever is writing to the worktree, and run the command again.";

impl Error {
    pub(super) fn advice(&self) -> (ErrorCode, String) {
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
                "Remove the secret or have git ignore the file, and push again. Key files, files that git filters, ignored or was told to leave alone, copies of those, and archives count too. If it is none, name the file with --allow.",
            ),
            Self::SecretInName(_) => (
                Code::SecretFound,
                "Rename the file, and go on in a new run with `belay start NAME`. If it is no secret, commit the path to `[secrets] allow` in belay.toml on the default branch.",
            ),
            Self::IgnoredSource(_) => (
                Code::Uncommitted,
                "Commit them with `git add -f`, or take the changes back, and run `belay check`. If the checks do not need them, add them to `exclude` in belay.toml.",
            ),
            Self::EditedSinceClose(..) => (
                Code::Uncommitted,
                "Record them with `belay checkpoint` and push again, or push without --snapshots.",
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
                    "Run this in its worktree, move it here with `belay start {slug}`, or copy a step with `belay --run {slug} fork last DIR`."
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
            Self::PartlyRestored(_) | Self::MovedSinceRestore(_) => (
                Code::PartlyRestored,
                "Nothing is lost. Remove the cause, then repeat the command or go back with `belay rewind before-rewind`.",
            ),
            Self::RestoredUnrecorded(cause) => (
                cause.code(),
                "Nothing is lost, and the next step records them. `belay rewind before-rewind` takes it back.",
            ),
            Self::Thinned { .. } => (
                Code::ContentMissing,
                "Nothing was changed. Choose a later step, or one with a goal in `belay log`. `keep_days` and `store_mib` under [limits] in belay.toml say how much is kept.",
            ),
            Self::StepDamaged { .. } => (
                Code::StoreDamaged,
                "Nothing was changed. Choose another step; `belay doctor` looks at the whole store.",
            ),
            Self::LostBetween(_) => (
                Code::StoreDamaged,
                "Nothing was changed. --exact gets the old bytes even where that reverts those commits; name your own files after `--`.",
            ),
            Self::WorktreeNotFound(_) => (
                Code::Repository,
                "If it has moved, run `git worktree repair` in it; if it is gone, `git worktree prune`, after `git worktree unlock` if it is locked.",
            ),
            Self::NeverRestored(_) => (Code::UnknownStep, "`belay log` shows its steps."),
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
                "Put `[checks.test]` with `run = \"YOUR-TEST-COMMAND\"` into belay.toml, or try one with `belay check -- CMD`.",
            ),
            Self::UnknownCheck { declared, .. } => (
                Code::UnknownCheck,
                &format!(
                    "It declares {}. `belay check -- CMD` runs any other command.",
                    text::list(declared)
                ),
            ),
            Self::UnknownReceipt(_) => (
                Code::UnknownReceipt,
                "`belay log` shows the receipts; give at least four digits of one. A bundle goes by its path, in runs/archive.",
            ),
            Self::UnknownRevision(_) => (
                Code::UnknownRevision,
                "Check the name, and fetch it if this is a shallow clone.",
            ),
            Self::NeverGreen(_) => (
                Code::UnknownStep,
                "`belay log` shows the receipts; `belay bisect NAME` can find a step that passes.",
            ),
            Self::ChecksNotPassing { is_flaky: true, .. } => (
                Code::ChecksNotPassing,
                "A check stays flaky until its files or its definition change: mend the cause, then run `belay check`. `belay close --force` closes anyway, and the bundle says so.",
            ),
            Self::ChecksNotPassing { .. } => (
                Code::ChecksNotPassing,
                "Run `belay check`. `belay close --force` closes anyway, and the bundle says so.",
            ),
            Self::Unapproved(_) => (
                Code::ChecksNotPassing,
                "A person can read and accept the change with `belay approve`. Otherwise undo it.",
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
            Self::UnknownPreset { hint, .. } => (Code::UnknownPreset, hint),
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
            Self::ReviewUnmet { hint, .. } => (
                Code::ReviewNotPassing,
                &format!("{hint} `belay close --force` closes anyway, and the bundle says so."),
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
            "Your files are untouched. `belay doctor --salvage` keeps all that can still be read.",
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
            "Nothing was changed. Fetch it (`git fetch`, `git lfs fetch`; for a pulled run, `belay push --snapshots` where it was recorded), or name other paths after `--`.",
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
