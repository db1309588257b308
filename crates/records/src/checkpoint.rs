//! One step of a run.

use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{CheckpointId, Digest, InvalidValue, codes};

/// One step of a run: what the worktree looked like, and optionally what its author meant to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checkpoint {
    /// Storing the same id twice stores one checkpoint.
    pub id: CheckpointId,
    /// The run's slug.
    pub feature_code: String,
    /// Where the work stood, in the author's words.
    pub phase: String,
    /// When it was taken.
    pub created_at: Timestamp,
    /// Why it was taken.
    pub trigger: Trigger,
    /// What existed then.
    pub fingerprint: Fingerprint,
    /// `None` in an anchor.
    #[serde(default)]
    pub soft: Option<Narrative>,
    /// Belay writes `step:<N>` and `snapshot:<id>` first.
    #[serde(default)]
    pub artifact_ids: Vec<String>,
    /// Only with [`Trigger::ResumeSync`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
}

codes! {
    /// Why a checkpoint was taken.
    pub enum Trigger: "trigger" {
        PhaseTransition = "phase-transition",
        PreRiskyAction = "pre-risky-action",
        IterationComplete = "iteration-complete",
        GateResolution = "gate-resolution",
        Manual = "manual",
        ResumeSync = "resume-sync",
    }
}

/// What the author of a checkpoint says. It is never evidence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Narrative {
    /// What the work is for.
    pub goal: String,
    /// What to do next.
    pub next_step: String,
    /// What could go wrong.
    #[serde(default)]
    pub risks: Vec<String>,
}

/// What existed when a checkpoint was taken. It holds no verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fingerprint {
    /// When the worktree was read.
    pub captured_at: Timestamp,
    /// Where git stood.
    pub git: GitState,
    /// The documents that the work relied on.
    #[serde(default)]
    pub phase_artifacts: PhaseArtifacts,
    /// The latest raw test output, relative to the store.
    #[serde(default)]
    pub test_ref: Option<String>,
    /// The position in the journal.
    #[serde(default)]
    pub build_stream_seq: Option<i64>,
    /// The agent's conversation.
    #[serde(default)]
    pub flow_id: Option<String>,
}

/// Where git stood.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GitState {
    /// `None` before the first commit and outside a repository.
    pub head: Option<String>,
    /// `None` on a detached HEAD and outside a repository.
    pub branch: Option<String>,
    /// Whether there were uncommitted changes.
    pub dirty: bool,
    /// Covers the paths, modes and content of the uncommitted changes; `None` when clean.
    pub dirty_hash: Option<Digest>,
}

/// The documents the work relies on, as paths from the worktree's root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PhaseArtifacts {
    /// The design document.
    pub design: Option<String>,
    /// The detailed design.
    pub blueprint: Option<String>,
    /// The plan of work.
    pub plan: Option<String>,
    /// The files being implemented.
    pub implement_files: Vec<String>,
    /// The interfaces that they must keep.
    pub contracts: Vec<String>,
}

impl PhaseArtifacts {
    /// Every path named, of any kind.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        let single = [&self.design, &self.blueprint, &self.plan];
        let lists = self.implement_files.iter().chain(&self.contracts);
        single.into_iter().flatten().chain(lists)
    }
}

/// How sure a reader is of having understood a diverged worktree, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Confidence(f64);

impl TryFrom<f64> for Confidence {
    type Error = InvalidValue;

    fn try_from(value: f64) -> Result<Self, InvalidValue> {
        if (0.0..=1.0).contains(&value) {
            Ok(Self(value))
        } else {
            let rule = "use a number from 0 to 1, as in 0.8";
            Err(InvalidValue::new("confidence", rule))
        }
    }
}

impl From<Confidence> for f64 {
    fn from(confidence: Confidence) -> Self {
        confidence.0
    }
}

impl FromStr for Confidence {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn confidence_is_a_number_from_zero_to_one() {
        for bad in ["-0.1", "1.01", "NaN", "inf", "high", "0,5", ""] {
            assert!(bad.parse::<Confidence>().is_err(), "{bad}");
        }
        assert_eq!("1".parse::<Confidence>().map(f64::from), Ok(1.0));
    }
}
