//! The documents Belay writes, as Rust types. This crate does no I/O.
//!
//! - A [`Checkpoint`] is one step of a run.
//! - A [`Bundle`] is a closed run, committed as `runs/archive/<slug>.json`.

mod bundle;
mod checkpoint;
mod code;
mod digest;
mod id;

pub use bundle::{
    Artifact, ArtifactType, Bundle, Epic, Index, Meta, Role, RunState, Stage, Ticket,
};
pub use checkpoint::{
    Checkpoint, Confidence, Fingerprint, GitState, Narrative, PhaseArtifacts, Trigger,
};
pub use digest::{Digest, Hasher};
pub use id::{CheckpointId, InvalidValue, Slug};
