//! The traits that a round's caller implements, and the entries of a round's log.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::money::Charge;
use crate::{Fault, FaultKind, HostError, Manifest, SeatId, StageName, Usage, Usd};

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
