//! A place that the screen stops.

use std::fmt;

use belay_history::redaction::Privacy;
use serde::Serialize;

/// A place that the screen stops. It never holds the secret itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Secret {
    pub path: String,
    /// `None` where any of it may be one, as in a `.env` file.
    pub line: Option<usize>,
    pub why: Privacy,
}

impl Secret {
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
