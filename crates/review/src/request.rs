//! What a person or the controller asks to have reviewed.

use std::path::PathBuf;

use belay_council::{Choices, Name, SubjectKind, Usd};

use crate::base::Baseline;

/// What a round reviews.
#[derive(Debug, Clone)]
pub enum ReviewSubject {
    /// The run's change, or everything since the revision `base`.
    Change {
        base: Option<String>,
    },
    /// A file with a diff. Here and in `Document`, `-` is standard input.
    Diff(PathBuf),
    Document(PathBuf),
    /// A diff that is held in memory.
    Patch {
        name: String,
        bytes: Vec<u8>,
    },
}

impl ReviewSubject {
    /// The stage that a round on it counts as, unless one is named.
    pub fn usual_stage(&self) -> Name {
        Name::usual_stage(match self {
            Self::Change { .. } => SubjectKind::Change,
            Self::Diff(_) | Self::Patch { .. } => SubjectKind::Diff,
            Self::Document(_) => SubjectKind::Document,
        })
    }
}

/// A request for a new round.
#[derive(Debug, Clone)]
pub struct NewReview {
    pub subject: ReviewSubject,
    pub baseline: Baseline,
    pub flags: Choices,
    pub pack: Option<Name>,
    pub stage: Name,
    /// A goal that overrides the run's own, which the run's author can rewrite.
    pub goal: Option<String>,
    /// What is left to spend on the run.
    pub allowance: Option<Usd>,
}
