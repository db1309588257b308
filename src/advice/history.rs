//! The code and the hint for each error of `belay-history`.

use std::io;

use belay_records::internal::text::{self};
use belay_store as store;
use belay_worktree::{self as worktree, BlobError};

use super::{Advice, ErrorCode};

const FREE_SPACE: &str = "Free some disk space and try again. Earlier steps are intact.";
const TRY_AGAIN: &str = "Stop whatever is writing to the worktree, and run the command again.";

impl Advice for belay_history::Error {
    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::Store(error) => store_advice(error),
            Self::Worktree(error) => worktree_advice(error),
            Self::Spare(belay_spare::Error::Store(error)) => store_advice(error),
            Self::Spare(belay_spare::Error::Io { source, .. }) => io_advice(source),
            Self::Spare(_) => (
                Code::Io,
                "Remove the cause, and run the command again. `belay doctor` says where the copy is.",
            ),
            Self::RunAway(slug) => (
                Code::RunElsewhere,
                &format!("Go on with it in a new worktree: `belay --run {slug} fork last DIR`."),
            ),
            Self::Config(_) => (
                Code::InvalidConfig,
                "Correct the file. The manual's page Configuration lists its keys.",
            ),
            Self::Usage { hint, .. } => (Code::Usage, hint),
            Self::NoRun => (
                Code::NoRun,
                "`belay log --all` and `belay list` show the runs of other branches. `belay init` records your agents, and `belay run -- CMD` any program.",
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
            Self::NoSnapshot(slug) => (
                Code::ContentMissing,
                &format!(
                    "`belay --run {slug} log` has its turns, and `belay why FILE` finds the lines that it wrote."
                ),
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
            Self::UnknownTurn { count: 0, .. } => (
                Code::UnknownStep,
                "No prompt was recorded in it. `belay log` shows its steps.",
            ),
            Self::UnknownTurn { count, .. } => (
                Code::UnknownStep,
                &format!("Its turns are t1 to t{count}; `belay log` shows them."),
            ),
            Self::NothingToUndo(_) => (
                Code::UnknownStep,
                "`belay log --steps` shows its steps, and `belay undo STEP` takes back one of those.",
            ),
            Self::TurnConflict { turns, before, .. } => (
                Code::Conflict,
                &format!(
                    "Nothing was changed. If a later turn did that, undo it first. `belay undo {turns} -- PATH…` undoes other files alone, and `belay rewind {before} -- PATH…` puts a file back as it was before, without the later work."
                ),
            ),
            Self::TurnLeft { turn, .. } => (
                Code::Conflict,
                &format!(
                    "Nothing was changed. `belay show {turn}` has what it did. To undo an earlier turn, name it: `belay log` lists them."
                ),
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
            Self::NeedsPaths { step, .. } => (
                Code::NeedsPaths,
                &format!(
                    "See `belay show {step}`, then run this again with `-- PATH…` for the files to undo, or with `-p` to choose hunks."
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
                cause.advice().0,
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
            Self::File { source, .. } => io_advice(source),
            Self::NotAPerson => (
                Code::NotAPerson,
                "Ask the person to run this command in a terminal of their own.",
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
            Self::UnknownRevision(_) => (
                Code::UnknownRevision,
                "Check the name, and fetch it if this is a shallow clone.",
            ),
            Self::NeverGreen(_) => (
                Code::UnknownStep,
                "`belay log` shows the receipts; `belay bisect NAME` can find a step that passes.",
            ),
            Self::Key(_) => (
                Code::SigningKey,
                "Set `signing_key` in ~/.config/belay/config.toml to an Ed25519 key without a passphrase, or let Belay make one in that folder.",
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

fn worktree_advice(error: &worktree::Error) -> (ErrorCode, &'static str) {
    use worktree::Error::*;
    match error {
        Repository(_) => (
            ErrorCode::Repository,
            "See whether `git status` and `git fsck` work here, and mend what they report. If files in .git were deleted, `belay recover` brings them back.",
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
        GitCommand { command, .. } if command == "commit" => (
            ErrorCode::GitFailed,
            "Mend what git reports, then run the command again. If a hook refuses the message of a bundle, set `message` under [close] in belay.toml.",
        ),
        GitCommand { .. } | CommitRefused(_) => (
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
