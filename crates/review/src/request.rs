//! What a person or the controller asks to have reviewed.

use std::path::PathBuf;

use belay_council::{Choices, Name, SubjectKind, Usd};

use crate::base::Baseline;

#[derive(Debug, Clone)]
pub enum ReviewSubject {
    /// The run's change, or all since a revision.
    Change {
        base: Option<String>,
    },
    /// For either file, `-` is standard input.
    Diff(PathBuf),
    Document(PathBuf),
    /// A diff that is in no file.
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

#[derive(Debug, Clone)]
pub struct NewReview {
    pub subject: ReviewSubject,
    pub baseline: Baseline,
    pub flags: Choices,
    pub pack: Option<Name>,
    pub stage: Name,
    /// Outranks the run's own, which its author can rewrite.
    pub goal: Option<String>,
    /// What is left to spend on the run.
    pub allowance: Option<Usd>,
}
