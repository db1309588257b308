use belay_records::Slug;
use belay_records::internal::control::{Choice, Item, RoleName};
use belay_runs::ErrorCode;
use belay_runs::text::list;

use crate::{ItemName, Problem};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runs(#[from] belay_runs::Error),
    /// A file on the base branch breaks a rule.
    #[error("{cause}")]
    Settings { cause: String, hint: String },
    #[error("there is no {what} called {name}")]
    UnknownRole {
        what: &'static str,
        name: RoleName,
        known: Vec<RoleName>,
    },
    /// With the authors that are declared.
    #[error("no author is chosen, and no coding agent is on PATH")]
    NoAuthor(Vec<RoleName>),
    #[error(
        "work is judged by the default branch's settings, and there is no telling which branch that is"
    )]
    NoDefaultBranch,
    #[error("`belay drive` is at work on {0}, and convenes its reviews itself")]
    BeingDriven(Slug),
    #[error("the role {role} needs {program}, which is not on PATH")]
    NoProgram { role: RoleName, program: String },
    #[error("{0} has no eval set")]
    NoEvals(RoleName),
    #[error("{choice} answers nothing that {item} is asking")]
    NotAsked {
        item: ItemName,
        choice: Choice,
        offered: Vec<Choice>,
    },
    #[error("its lease is lost: {0}")]
    LeaseLost(String),
    #[error("{0} is shared with the team")]
    Shared(Slug),
    #[error("{0} is not open")]
    NotOpen(Slug),
    #[error("the task's `--accept {command}` is not passing: {summary}")]
    NotAccepted {
        slug: Slug,
        command: String,
        summary: String,
    },
    #[error("{}", .0.words)]
    Forge(Problem),
    #[error("no forge is known for this repository's `origin`")]
    NoForge,
    #[error("your configuration does not let Belay write to {repo}")]
    NotWritable { repo: String, reply: Option<String> },
    #[error("#{0} is no open pull request or issue")]
    UnknownItem(u64),
    #[error("this run is Belay's work on {0}")]
    OfForge(Item),
    #[error("{0} has changed since then")]
    Moved(ItemName),
    #[error("{0}")]
    NotAPass(String),
    #[error("this pass is not Belay's: it was written by {0}")]
    ForeignPass(String),
    #[error("pass {pass} was decided under a configuration that is not here")]
    OtherConfig {
        pass: String,
        commit: Option<String>,
    },
}

impl From<belay_store::Error> for Error {
    fn from(error: belay_store::Error) -> Self {
        Self::Runs(error.into())
    }
}

impl From<belay_store::RemoteError> for Error {
    fn from(error: belay_store::RemoteError) -> Self {
        Self::Runs(error.into())
    }
}

impl From<belay_worktree::Error> for Error {
    fn from(error: belay_worktree::Error) -> Self {
        Self::Runs(error.into())
    }
}

impl From<belay_forge::Error> for Error {
    fn from(error: belay_forge::Error) -> Self {
        Self::Forge(error.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Runs(error.into())
    }
}

impl Error {
    pub(crate) fn settings(cause: impl Into<String>, remedy: &str) -> Self {
        let hint =
            format!("{remedy} Settings are read from the base branch, so commit the change there.");
        Self::Settings {
            cause: cause.into(),
            hint,
        }
    }

    pub(crate) fn file(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        let wrap = belay_runs::Error::file(path.to_owned());
        |source| wrap(source).into()
    }

    /// What a program can match on, and what to do next.
    pub fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::Runs(error) => (error.code(), &error.hint()),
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
                    "Leave the review to it. A person can stop it with `belay answer {slug} hold`."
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
                "Name a folder with a cases.toml under `evals` in its manifest; docs/roles.md has the format.",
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
            Self::NotAccepted { slug, .. } => (
                Code::ChecksNotPassing,
                &format!(
                    "`belay drive --run {slug}` runs it, and has the author mend it. `belay close --force` closes anyway, and the bundle says so."
                ),
            ),
            Self::NotOpen(slug) => (
                Code::UnknownRun,
                &format!("`belay start {slug}` in its worktree opens it again."),
            ),
            Self::Forge(problem) => (Code::Forge, problem.remedy()),
            Self::NoForge => (
                Code::Forge,
                "For github.com, set GH_TOKEN. Declare any other under [forges] in ~/.config/belay/config.toml, as docs/forges.md shows.",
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

    /// Whether it may be gone at the next try.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(
            self.advice().0,
            ErrorCode::RemoteUnreachable | ErrorCode::Conflict
        )
    }

    /// The cause and the next step, for a row of the feed.
    pub(crate) fn in_full(&self) -> String {
        format!("{self}. {}", self.advice().1)
    }
}
