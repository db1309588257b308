//! The screen that all passes before it leaves the machine or enters git. `docs/privacy.md` has its
//! rules.
//!
//! [`Privacy`] is the one list of what is private. [`Screen`] applies it to a run's files and commits,
//! and [`TextScreen`] to text. Each way out decides only what becomes of a private thing: a review
//! withholds it, a push refuses it, and `drive` gives it back to the author.

mod bundle;
mod commits;
mod earlier_values;
pub(crate) mod env_files;
mod files;
mod left_alone;
mod names;
mod run_names;
mod sources;
mod text;
mod untouched;

use std::fmt;

use belay_records::codes;
use serde::Serialize;

pub(crate) use self::bundle::screen_bundle;
pub(crate) use self::commits::secrets_in_commits;
pub use self::commits::{secrets_in_task, uncommit_secrets};
pub(crate) use self::files::{Outgoing, Screen};
pub(crate) use self::left_alone::{left_alone_versions, note_left_alone};
pub(crate) use self::run_names::{
    dated_name, drop_prompt_name, is_dated, public_name, random_name, renamed_run,
};
pub use self::text::TextScreen;
pub(crate) use self::text::redact_for_journal;
pub(crate) use self::untouched::{files_from_before, untouched_files};

codes! {
    /// Why something stays home.
    pub enum Privacy: "kind of private content" {
        EnvironmentFile = "environment_file",
        Credentials = "credentials",
        Filtered = "filtered",
        Ignored = "ignored",
        LeftAlone = "left_alone",
        FromBefore = "from_before",
        Copy = "copy",
        Archive = "archive",
        Secret = "secret",
    }
}

impl Privacy {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::EnvironmentFile => "a .env file may hold secrets",
            Self::Credentials => "a file of this name may hold a key or a password",
            Self::Filtered => "git stores it through a filter, which may encrypt it",
            Self::Ignored => "git ignores it, or did before this change",
            Self::LeftAlone => "git was told to leave its edits alone",
            Self::FromBefore => {
                "untracked, and untouched since before the run; `git add` makes it part of the work"
            }
            Self::Copy => "it is a copy of a private file",
            Self::Archive => "an archive may hold the project's private files",
            Self::Secret => "it has what looks like a secret",
        }
    }
}

/// A place that the screen stops. It never holds the secret itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Secret {
    pub path: String,
    /// `None` where any of it may be one, as in a `.env` file.
    pub line: Option<usize>,
    pub why: Privacy,
}

impl Secret {
    pub(crate) fn all_of(path: impl ToString, why: Privacy) -> Self {
        Self {
            path: path.to_string(),
            line: None,
            why,
        }
    }

    pub(crate) fn on_line(path: impl ToString, line: usize) -> Self {
        Self {
            line: Some(line),
            ..Self::all_of(path, Privacy::Secret)
        }
    }

    /// `.env (a .env file may hold secrets)`
    pub fn explained(&self) -> String {
        format!("{self} ({})", self.why.explanation())
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
