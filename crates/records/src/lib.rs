//! The documents Belay reads and writes, as Rust types and as JSON. This crate does no I/O.
//!
//! - A [`Checkpoint`] is one step of a run.
//! - A [`Receipt`] is one stored execution.
//! - A [`Bundle`] is a closed run, committed as `runs/archive/<slug>.json`.
//!
//! The types hold what Belay writes. Other programs write these formats more loosely, so for a
//! document from anywhere, work on its JSON: [`DocumentKind::of`] recognises it, [`validate`] judges
//! it, [`repair`] mends it, and [`schema`] describes it.
//!
//! ```
//! use belay_records::{Bundle, DocumentKind, repair, validate};
//!
//! let document: serde_json::Value = serde_json::from_str(
//!     r#"{
//!         "meta": { "slug": "add-retry", "state": "active", "created_at": "2026-01-31", "updated_at": "2026-02-01" },
//!         "index": { "artifacts": [{ "path": "docs/plan.md", "type": "plan" }] }
//!     }"#,
//! )?;
//! let kind = DocumentKind::of(&document).ok_or("not a document of Belay's")?;
//! assert_eq!(validate(kind, &document), []);
//!
//! // That is the legacy profile, and the type is the strict one.
//! let bundle: Bundle = serde_json::from_value(repair(kind, &document).document)?;
//! assert_eq!(bundle.meta.slug.as_str(), "add-retry");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod bundle;
mod canonical;
mod checkpoint;
mod code;
mod digest;
mod id;
#[doc(hidden)]
pub mod internal;
mod kind;
mod receipt;
mod redact;
mod repair;
mod schema;
mod validate;

pub use bundle::{
    Artifact, ArtifactType, Bundle, Epic, Index, Meta, ReviewRound, ReviewStage, Role, RunState,
    Stage, Ticket, Verdict,
};
pub use canonical::{canonical_digest, canonical_json};
pub use checkpoint::{
    Checkpoint, Confidence, Fingerprint, GitState, Narrative, PhaseArtifacts, Trigger,
};
pub use digest::{Digest, Hasher};
pub use id::{CheckpointId, InvalidValue, Slug};
pub use kind::DocumentKind;
pub use receipt::{
    ArtifactRef, Capture, CaptureState, Claim, Indicator, IndicatorName, IndicatorState,
    Indicators, Producer, Receipt, ReceiptId, ReceiptSchema, Results, Route, RouteKind,
};
pub use redact::{Redaction, Redactor};
pub use repair::{Remark, Repair, repair};
pub use schema::schema;
pub use validate::{Problem, ProblemCode, validate};
