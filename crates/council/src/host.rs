//! What a round needs from its caller.

use std::path::PathBuf;

use belay_records::codes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::money::Tokens;
use crate::{Fault, FaultKind, HostError, Manifest, SeatId, StageName, Usage, Usd};

/// The files under review.
pub trait Subject {
    /// The redacted text of a file, if the snapshot has it.
    fn file(&self, path: &str) -> Result<Option<String>, HostError>;
    /// A disposable folder for agents to look around in. It lasts as long as `self`.
    fn checkout(&self) -> Result<PathBuf, HostError>;
    /// `text` without secrets, the providers' keys among them, and with as many lines.
    fn redact(&self, text: &str) -> String;
}

/// Where one round is kept. What it acknowledges survives a kill.
pub trait Log {
    fn entries(&self) -> Result<Vec<LogEntry>, HostError>;
    fn append(&self, entry: &LogEntry) -> Result<(), HostError>;
    fn manifest(&self) -> Result<Option<Manifest>, HostError>;
    fn write_manifest(&self, manifest: &Manifest) -> Result<(), HostError>;
}

/// Follows a round as it goes.
pub trait Observer {
    /// `usage` is that of the seat so far. The chair has a line of its own.
    fn report(&self, stage: StageName, seat: &SeatId, activity: Activity, usage: &Usage);
    /// The signal by which the person has asked to stop.
    fn interruption(&self) -> Option<u8>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// For the provider's server to start, or for a turn under its concurrency limit.
    Waiting,
    Asking,
    Repairing,
    Done,
    Failed(FaultKind),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum LogEntry {
    /// Written before a call leaves. If it never ends, it may have cost this much.
    Started {
        call: CallId,
        reserved: Usd,
    },
    Finished(Call),
}

/// Names a call alike each time its round is held.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId {
    pub wave: String,
    pub stage: StageName,
    pub seat: SeatId,
    pub part: String,
    /// 0 for the call itself.
    pub repair: u8,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub call: CallId,
    pub outcome: Outcome,
    /// `None` if it did not reach a model.
    pub charge: Option<Charge>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Answered(Value),
    Malformed { text: String, problem: String },
    Failed(Fault),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub source: CostSource,
    pub tokens: Tokens,
    pub amount: Usd,
    /// More than `amount` where the provider did not say what it used.
    pub at_most: Usd,
}

codes! {
    pub enum CostSource: "source of a cost" {
        /// The provider named the amount.
        Reported = "reported",
        /// From tokens and prices.
        Estimated = "estimated",
        Unpriced = "unpriced",
        /// Of a total.
        Mixed = "mixed",
    }
}
