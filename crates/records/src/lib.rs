//! The documents Belay writes, as Rust types. This crate does no I/O.
//!
//! - A [`Checkpoint`] is one step of a run.
//! - A [`Receipt`] is one stored execution.
//! - A [`Bundle`] is a closed run, committed as `runs/archive/<slug>.json`.

mod bundle;
mod canonical;
mod checkpoint;
mod code;
mod digest;
mod id;
mod receipt;
mod redact;

pub use bundle::{
    Artifact, ArtifactType, Bundle, Epic, Index, Meta, Role, RunState, Stage, Ticket,
};
pub use canonical::{canonical_digest, canonical_json};
pub use checkpoint::{
    Checkpoint, Confidence, Fingerprint, GitState, Narrative, PhaseArtifacts, Trigger,
};
pub use digest::{Digest, Hasher};
pub use id::{CheckpointId, InvalidValue, Slug};
pub use receipt::{
    ArtifactRef, Capture, CaptureState, Claim, Indicator, IndicatorName, IndicatorState,
    Indicators, Producer, Receipt, ReceiptId, ReceiptSchema, Results, Route, RouteKind,
};
pub use redact::{Redaction, Redactor};
