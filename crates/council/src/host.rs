//! The traits that a round's caller implements, and the entries of a round's log.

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
    /// Creates a disposable copy of the files for agents to read. It lasts as long as `self`.
    fn checkout(&self) -> Result<PathBuf, HostError>;
    /// Removes secrets, including the providers' keys, and keeps the number of lines.
    fn redact(&self, text: &str) -> String;
}

/// The storage for one round. A write that has returned survives a kill.
pub trait Log {
    fn entries(&self) -> Result<Vec<LogEntry>, HostError>;
    fn append(&self, entry: &LogEntry) -> Result<(), HostError>;
    fn manifest(&self) -> Result<Option<Manifest>, HostError>;
    fn write_manifest(&self, manifest: &Manifest) -> Result<(), HostError>;
}

/// Receives a round's progress, and can interrupt it.
pub trait Observer {
    /// Reports what a seat is doing, and its usage so far. The chair's usage is counted apart.
    fn report(&self, stage: StageName, seat: &SeatId, activity: Activity, usage: &Usage);
    /// The signal number, if the user has asked to stop.
    fn interruption(&self) -> Option<u8>;
}

/// What a seat is doing, for progress displays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    /// Waiting for the provider's server to start, or for a slot under its concurrency limit.
    Waiting,
    Asking,
    Repairing,
    Done,
    Failed(FaultKind),
}

/// The start or the end of one call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum LogEntry {
    /// Written before a call is sent. If the call never ends, it may have cost `reserved`.
    Started {
        call: CallId,
        reserved: Usd,
    },
    Finished(Call),
}

/// Identifies a call. It is the same when the round is resumed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId {
    pub wave: String,
    pub stage: StageName,
    pub seat: SeatId,
    pub part: String,
    /// The number of the attempt to repair a malformed reply, or 0 for the original call.
    pub repair: u8,
}

/// A call that has ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub call: CallId,
    pub outcome: Outcome,
    /// What the call cost, or `None` if it did not reach a model.
    pub charge: Option<Charge>,
}

/// The result of a call: a valid reply, a reply that could not be parsed, or a fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Answered(Value),
    Malformed { text: String, problem: String },
    Failed(Fault),
}

/// The tokens and money that one call used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub source: CostSource,
    pub tokens: Tokens,
    pub amount: Usd,
    /// The upper bound. It exceeds `amount` if the provider did not report its usage.
    pub at_most: Usd,
}

codes! {
    /// How a cost was determined.
    pub enum CostSource: "source of a cost" {
        /// The provider named the amount.
        Reported = "reported",
        /// Computed from tokens and prices.
        Estimated = "estimated",
        Unpriced = "unpriced",
        /// A total of costs from different sources.
        Mixed = "mixed",
    }
}
