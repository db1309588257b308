//! The code and the hint for each error of `belay-control`.

use belay_records::internal::text::list;

use super::{Advice, ErrorCode};

impl Advice for belay_control::Error {
    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::History(error) => return error.advice(),
            Self::Evidence(error) => return error.advice(),
            Self::Review(error) => return error.advice(),
            Self::Runs(error) => return error.advice(),
            Self::Sync(error) => return error.advice(),

            Self::Settings { hint, .. } => (Code::InvalidConfig, hint),
            Self::UnknownRole { known, .. } => (
                Code::UnknownRole,
                &format!(
                    "Use one of {}, or declare it under [roles] in belay.toml and commit that.",
                    list(known)
                ),
            ),
            Self::NoDefaultBranch => (
                Code::Usage,
                "Name it with `git config init.defaultBranch BRANCH`, after the first commit.",
            ),
            Self::BeingDriven(slug) => (
                Code::StoreLocked,
                &format!(
                    "Wait for it; it convenes its own reviews. A person can stop it with `belay answer {slug} hold`."
                ),
            ),
            Self::NoAuthor(declared) if !declared.is_empty() => (
                Code::UnknownRole,
                &format!(
                    "Give --author, or set `author` under [drive], to one of {}.",
                    list(declared)
                ),
            ),
            Self::NoAuthor(_) => (
                Code::UnknownRole,
                "Install one, or declare `[roles.NAME]` with `command = [\"PROGRAM\"]` in ~/.config/belay/config.toml and give --author NAME.",
            ),
            Self::NoProgram { .. } => (
                Code::CommandFailed,
                "Install it, or choose another with --author.",
            ),
            Self::NoEvals(_) => (
                Code::InvalidConfig,
                "Name a folder with a cases.toml under `evals` in its manifest.",
            ),
            Self::NotAsked { offered, .. } => (
                Code::NotAsked,
                &format!(
                    "Choose from {}. `belay next` shows what is asked.",
                    list(offered)
                ),
            ),
            Self::LeaseLost(_) => (Code::Conflict, "Another worker goes on with it."),
            Self::Shared(_) => (
                Code::Usage,
                "`belay drive --team` goes on with it, under a lease.",
            ),
            Self::NotOpen(slug) => (
                Code::UnknownRun,
                &format!("`belay start {slug}` in its worktree opens it again."),
            ),
            Self::Forge(problem) => (Code::Forge, problem.remedy()),
            Self::NoForge => (
                Code::Forge,
                "For github.com, set GH_TOKEN. Declare any other under [forges] in ~/.config/belay/config.toml.",
            ),
            Self::NotWritable { repo, reply } => (
                Code::Forge,
                &format!(
                    "Add `write = [\"{repo}\"]` to its entry under [forges] in ~/.config/belay/config.toml{}.",
                    reply
                        .as_ref()
                        .map(|reply| format!(", or comment `{reply}` there yourself"))
                        .unwrap_or_default()
                ),
            ),
            Self::UnknownItem(_) => (Code::UnknownRun, "`belay next` lists those that are open."),
            Self::OfForge(_) => (
                Code::Usage,
                "Name it by its number, as `belay next` does. Plain `belay drive` moves it.",
            ),
            Self::Moved(_) => (
                Code::NotAsked,
                "Look at it again with `belay next`, then answer.",
            ),
            Self::InTheWay { .. } => (Code::InTheWay, "Commit, stash or move it, and land again."),
            Self::BaseKeepsMoving => (
                Code::Conflict,
                "Land again when nothing else commits to it.",
            ),
            Self::NeedsIgnoredFiles { .. } => (
                Code::ChecksNotPassing,
                "Commit what it needs in the task's worktree with `git add -f`, or copy that to the main worktree.",
            ),
            Self::Unchecked(_) => (
                Code::GitFailed,
                "Have the hook leave other files alone when only runs/archive is committed.",
            ),
            Self::NotAPass(_) => (
                Code::InvalidDocument,
                "`belay next --record FILE` and `belay export passes` write passes.",
            ),
            Self::ForeignPass(_) => (
                Code::InvalidDocument,
                "Its facts differ from Belay's, so replay it with the program that wrote it.",
            ),
            Self::OtherConfig {
                commit: Some(commit),
                ..
            } => (
                Code::InvalidConfig,
                &format!(
                    "Replay it in a clone that has the commit {commit}, with the release that wrote it."
                ),
            ),
            Self::OtherConfig { .. } => (
                Code::InvalidConfig,
                "Replay it where belay.toml is as it was, with the release that wrote it.",
            ),
        };
        (code, hint.to_owned())
    }
}
