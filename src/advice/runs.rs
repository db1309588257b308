//! The code and the hint for each error of `belay-runs`.

use belay_records::internal::text;
use belay_runs::why::NoLines;

use super::{Advice, ErrorCode};

impl Advice for belay_runs::Error {
    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::History(error) => return error.advice(),
            Self::Evidence(error) => return error.advice(),
            Self::Review(error) => return error.advice(),

            Self::NotAccepted { slug, .. } => (
                Code::ChecksNotPassing,
                &format!(
                    "`belay drive --run {slug}` runs it, and has the author mend it. `belay close --force` closes anyway, and the bundle says so."
                ),
            ),
            Self::NoSpareCopy { lost, .. } if lost.is_empty() => (
                Code::NoSpareCopy,
                "Name the folder in which the project was. It has a copy only if Belay recorded there.",
            ),
            Self::NoSpareCopy { lost, .. } => (
                Code::NoSpareCopy,
                &format!(
                    "Name one of the lost projects that have one: {}.",
                    text::list(&Vec::from_iter(lost.iter().map(|root| root.display())))
                ),
            ),
            Self::NoLines {
                why: NoLines::Absent | NoLines::NoPlainFile | NoLines::NotRecorded,
                ..
            } => (
                Code::UnknownPath,
                "Name a file of this repository that git does not ignore.",
            ),
            Self::NoLines { why, path } => (
                match why {
                    NoLines::TooLarge => Code::TooLarge,
                    NoLines::Thinned => Code::ContentMissing,
                    _ => Code::Usage,
                },
                &format!("`belay log -- {path}` has the turns that changed it."),
            ),
            Self::NoSuchLine { path, .. } => {
                (Code::Usage, &format!("`belay why {path}` shows all of it."))
            }
            Self::NoCommits => (Code::NoCommit, "Commit the work first."),
            Self::RecoveryUnfinished => (Code::PartlyRestored, "Run it again."),
            Self::IgnoredSource(_) => (
                Code::Uncommitted,
                "Commit them with `git add -f`, or take the changes back, and run `belay check`. If the checks do not need them, add them to `exclude` in belay.toml.",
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
            Self::NothingEdited => (
                Code::NoRun,
                "`belay list` shows earlier runs, and `belay --run SLUG resume` takes one up.",
            ),
            Self::NoBundle(_) => (
                Code::UnknownRun,
                "`belay list` shows the runs; a bundle is on the branch that its run was closed on.",
            ),
            Self::InvalidDocument(_) => (
                Code::InvalidDocument,
                "`belay validate FILE` says how to mend it.",
            ),
            Self::NotCaptured { .. } => (
                Code::ContentMissing,
                "Try another step; `belay status` lists what is skipped now.",
            ),
            Self::NotEmpty(_) => (Code::InTheWay, "Name a folder that does not exist yet."),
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
        };
        (code, hint.to_owned())
    }
}
