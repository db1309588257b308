//! The tokens that an agent's calls to its model used, and what they cost.

mod prices;
mod transcript;

use std::ops::Add;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::prices::{PRICES_DATE, Prices, weight};
pub(crate) use self::transcript::json_lines_in;
pub use self::transcript::{FileState, Row, TranscriptCursor, Transcripts};

/// Numbers of tokens. No token is counted in two of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input: u64,
    /// With the model's reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

/// One request to a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelCall {
    /// Tells it from the conversation's other calls. An agent may report a call several times.
    pub id: String,
    #[serde(skip)]
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    pub usage: Usage,
    /// The part of `usage.cache_write` that is kept for an hour, which costs more.
    pub long_cache_write: u64,
    /// The agent's own figure.
    pub cost_usd: Option<f64>,
    pub is_subagent: bool,
}

/// Where a hook says that the conversation's usage can be found.
#[derive(Debug, Clone)]
pub enum UsageSource {
    Transcript(PathBuf),
    /// The calls since the last report.
    Calls(Vec<ModelCall>),
}

impl Usage {
    pub fn total(self) -> u64 {
        [self.input, self.output, self.cache_read, self.cache_write]
            .into_iter()
            .fold(0, u64::saturating_add)
    }

    /// Converts counts in which `input` includes the cache.
    pub(crate) fn less_cache(self) -> Self {
        let input = self
            .input
            .saturating_sub(self.cache_read)
            .saturating_sub(self.cache_write);
        Self { input, ..self }
    }

    /// What was used since `earlier`. `None` if a count fell.
    pub(crate) fn since(self, earlier: Self) -> Option<Self> {
        Some(Self {
            input: self.input.checked_sub(earlier.input)?,
            output: self.output.checked_sub(earlier.output)?,
            cache_read: self.cache_read.checked_sub(earlier.cache_read)?,
            cache_write: self.cache_write.checked_sub(earlier.cache_write)?,
        })
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

impl ModelCall {
    /// Whether this report replaces `other`, of the same call. Counts grow while an answer streams
    /// in, and a subagent repeats its parent's calls with counts of its own.
    pub fn replaces(&self, other: &Self) -> bool {
        let rank = |call: &Self| (!call.is_subagent, call.usage.total());
        rank(self) > rank(other)
    }
}
