//! What models are asked to answer, stage by stage.

mod extract;
pub(crate) mod schema;
mod unread;

use belay_records::{Verdict, codes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::extract::{parse, redact};
use crate::{Fault, FaultKind};

codes! {
    /// How serious a finding is. The most serious sorts first.
    pub enum Severity: "severity" {
        Blocker = "blocker",
        Major = "major",
        Minor = "minor",
        Nit = "nit",
    }
}

codes! {
    /// A judge's vote on a finding. Of its votes on duplicates, the one that sorts first counts.
    pub enum Vote: "vote" {
        Agree = "agree",
        Dispute = "dispute",
        Neutral = "neutral",
    }
}

codes! {
    /// What a finding's author does about it in the debate.
    pub enum Action: "action" {
        Defend = "defend",
        Amend = "amend",
        Withdraw = "withdraw",
    }
}

codes! {
    pub(crate) enum FixStatus: "status" {
        Fixed = "fixed",
        Open = "open",
    }
}

pub(crate) trait Reply: Serialize + DeserializeOwned {
    /// The top-level keys of its schema.
    const KEYS: &[&str];

    /// Describes a problem that deserializing does not catch. The model is asked to repair it.
    fn validation_error(&self) -> Option<&'static str> {
        None
    }

    /// The fault, if the reply is well formed but does not count as an answer.
    fn fault(&self) -> Option<Fault> {
        None
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Review {
    pub overall: String,
    pub findings: Vec<Claim>,
    #[serde(default)]
    pub earlier: Vec<FixReport>,
    /// Whether the seat read the change. A program that is not held to the schema may not say.
    pub read: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub severity: Severity,
    #[serde(default)]
    pub category: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub claim: String,
    #[serde(default)]
    pub rationale: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FixReport {
    pub id: String,
    pub status: FixStatus,
}

impl Reply for Review {
    const KEYS: &[&str] = &["overall", "findings", "earlier"];

    fn validation_error(&self) -> Option<&'static str> {
        if self.overall.trim().is_empty() {
            Some("`overall` is empty")
        } else if self.findings.len() > 200 {
            Some("it has over 200 findings; keep the gravest")
        } else {
            let is_blank = |finding: &Claim| finding.claim.trim().is_empty();
            self.findings
                .iter()
                .any(is_blank)
                .then_some("a finding has an empty `claim`")
        }
    }

    fn fault(&self) -> Option<Fault> {
        let is_unread = match self.read {
            Some(read) => !read,
            None => self.findings.is_empty() && unread::is_admitted_in(&self.overall),
        };
        is_unread.then(|| FaultKind::Unread.because(self.overall.trim()))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Judgement {
    pub ranking: Vec<String>,
    pub adjudications: Vec<Adjudication>,
}

/// One vote on one finding, in the judging stage or in a revote.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Adjudication {
    pub id: String,
    pub verdict: Vote,
    #[serde(default)]
    pub reason: String,
    pub duplicate_of: Option<String>,
}

impl Reply for Judgement {
    const KEYS: &[&str] = &["ranking", "adjudications"];
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Defense {
    pub responses: Vec<Answer>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub id: String,
    pub action: Action,
    #[serde(default)]
    pub argument: String,
    pub claim: Option<String>,
}

impl Reply for Defense {
    const KEYS: &[&str] = &["responses"];
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Revote {
    pub revotes: Vec<Adjudication>,
}

impl Reply for Revote {
    const KEYS: &[&str] = &["revotes"];
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Synthesis {
    pub synthesis: String,
    #[serde(default)]
    pub questions: Vec<String>,
    pub verdict: Verdict,
}

impl Reply for Synthesis {
    const KEYS: &[&str] = &["synthesis", "questions", "verdict"];

    fn validation_error(&self) -> Option<&'static str> {
        self.synthesis
            .trim()
            .is_empty()
            .then_some("`synthesis` is empty")
    }
}
