//! The location of a secret or a private file.

use std::fmt;

use belay_history::redaction::Privacy;
use serde::Serialize;

/// Where a secret or a private file was found, and why it is private. It never holds the secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Secret {
    pub path: String,
    /// The secret's line, or `None` if the whole file is private, as a `.env` file is.
    pub line: Option<usize>,
    pub why: Privacy,
}

impl Secret {
    /// A finding for a whole file.
    pub fn all_of(path: impl ToString, why: Privacy) -> Self {
        Self {
            path: path.to_string(),
            line: None,
            why,
        }
    }

    pub fn on_line(path: impl ToString, line: usize) -> Self {
        Self {
            line: Some(line),
            ..Self::all_of(path, Privacy::Secret)
        }
    }

    /// The location with its reason, as in `.env (a .env file may hold secrets)`.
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
