//! A closed run, in the strict profile (`schema_version` 2).

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, InvalidValue, Slug, codes};

/// A closed run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    /// What the run was.
    pub meta: Meta,
    /// What it produced.
    pub index: Index,
    /// The run's notes, whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_notes: Option<String>,
    /// Its rounds of review, for each stage that had any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub review_history: Vec<ReviewStage>,
}

impl Bundle {
    /// The `schema_version` of the strict profile.
    pub const STRICT: u8 = 2;
    /// The folder that holds bundles, from the repository's root.
    pub const FOLDER: &str = "runs/archive";

    /// Where the bundle of `slug` is committed, from the repository's root.
    pub fn path(slug: &Slug) -> String {
        format!("{}/{slug}.json", Self::FOLDER)
    }
}

/// What the run was, and where it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meta {
    /// Always [`Bundle::STRICT`].
    pub schema_version: u8,
    /// The run's name.
    pub slug: Slug,
    /// The branch that it worked on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Belay writes `None`: a bundle holds no local path.
    #[serde(default)]
    pub worktree: Option<String>,
    /// Whether it had ended.
    pub state: RunState,
    /// When it began.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// When it ended; an archived run must have this.
    #[serde(default)]
    pub closed_at: Option<Timestamp>,
    /// HEAD before the bundle's own commit.
    #[serde(default)]
    pub close_commit_sha: Option<String>,
    /// The issue that it worked on.
    pub ticket: Option<Ticket>,
    /// The issue that groups it with others.
    #[serde(default)]
    pub parent_epic: Option<Epic>,
    /// Open to any producer. Belay writes under the key `belay`.
    #[serde(default)]
    pub context: serde_json::Map<String, serde_json::Value>,
}

codes! {
    /// Whether a bundle's run had ended.
    pub enum RunState: "run state" {
        Active = "active",
        Archived = "archived",
    }
}

/// An issue on a forge, written `owner/repo#N`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    /// The user or organisation.
    pub owner: String,
    /// The repository's name.
    pub repo: String,
    /// The number.
    pub number: NonZeroU32,
}

impl FromStr for Ticket {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let name = |part: &str| {
            let allowed = |b: u8| b.is_ascii_alphanumeric() || b"-_.".contains(&b);
            ((1..=200).contains(&part.len()) && part.bytes().all(allowed)).then(|| part.to_owned())
        };
        let parse = || {
            let (project, number) = text.split_once('#')?;
            let (owner, repo) = project.split_once('/')?;
            Some(Self {
                owner: name(owner)?,
                repo: name(repo)?,
                number: number.parse().ok()?,
            })
        };
        parse().ok_or_else(|| InvalidValue::new("ticket", "use owner/repo#N, as in acme/app#12"))
    }
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}#{}", self.owner, self.repo, self.number)
    }
}

/// The issue that groups this run with others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Epic {
    /// The number.
    pub number: NonZeroU32,
}

/// The rounds of one stage of review that reached a verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewStage {
    /// What was reviewed, such as `code`.
    pub stage: String,
    /// How many rounds there were.
    pub rounds: u32,
    /// That of the last round.
    pub final_verdict: Verdict,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub per_round: Vec<ReviewRound>,
}

/// One round of review, and how many findings it left standing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewRound {
    /// Counted from 1.
    pub round: u32,
    /// How it ended.
    pub overall_verdict: Verdict,
    /// The findings of the highest severity.
    pub blockers: u32,
    /// Those of the second highest.
    pub majors: u32,
    /// Those of the third.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minors: Option<u32>,
}

codes! {
    /// How a round of review ended. A greater one is stricter.
    pub enum Verdict: "verdict" {
        Pass = "PASS",
        Warn = "WARN",
        Fail = "FAIL",
    }
}

/// The artifacts of a run, by digest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    /// Always [`Bundle::STRICT`].
    pub schema_version: u8,
    /// The same as [`Meta::slug`].
    pub slug: Slug,
    /// One entry for each file.
    pub artifacts: Vec<Artifact>,
}

/// One file that a run produced or relied on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// Where the file was.
    pub path: String,
    /// What it is; `type` in JSON.
    #[serde(rename = "type")]
    pub kind: ArtifactType,
    /// The URI of the artifact's own schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// Always [`Artifact::TIER`].
    pub tier: u8,
    /// The part of the work that produced it.
    #[serde(default)]
    pub stage: Option<Stage>,
    /// Who produced it.
    #[serde(default)]
    pub produced_by: Option<Role>,
    /// The digest of its bytes.
    #[serde(default)]
    pub sha: Option<Digest>,
    /// Where a lasting copy can be found.
    #[serde(default)]
    pub tier2_ref: Option<String>,
}

impl Artifact {
    /// The only tier that an index lists.
    pub const TIER: u8 = 1;
}

codes! {
    /// What an artifact is.
    pub enum ArtifactType: "artifact type" {
        Meta = "meta",
        Index = "index",
        Design = "design",
        Plan = "plan",
        ReviewFindings = "review-findings",
        ReviewStatus = "review-status",
        ReviewSynthesis = "review-synthesis",
        SynthesisPrompt = "synthesis-prompt",
        PreconditionGate = "precondition-gate",
        WorkingNotes = "working-notes",
        Analysis = "analysis",
        BrowserEvidence = "browser-evidence",
        Other = "other",
    }
}

codes! {
    /// The part of the work that produced an artifact.
    pub enum Stage: "stage" {
        Requirements = "requirements",
        Design = "design",
        PlanIterations = "plan-iterations",
        Roadmap = "roadmap",
        Implement = "implement",
        ReviewRoadmap = "review-roadmap",
        ReviewDesignSpace = "review-design-space",
        ReviewIterationPlan = "review-iteration-plan",
        ReviewDag = "review-dag",
        ReviewCode = "review-code",
        Verify = "verify",
        AuditProcess = "audit-process",
        MergePr = "merge-pr",
    }
}

codes! {
    /// Who produced an artifact.
    pub enum Role: "role" {
        Producer = "Producer",
        Reviewer = "Reviewer",
        Verifier = "Verifier",
        Tool = "Tool",
        Coordinator = "Coordinator",
        Analyst = "Analyst",
        Architect = "Architect",
        Planner = "Planner",
        Developer = "Developer",
        Synthesizer = "Synthesizer",
        Orchestrator = "Orchestrator",
        Remediator = "Remediator",
        Auditor = "Auditor",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_needs_owner_repo_and_a_positive_number() {
        let ticket: Ticket = "acme/app.js#12".parse().unwrap();
        assert_eq!(ticket.to_string(), "acme/app.js#12");
        for bad in ["#1", "app#1", "/app#1", "a/b/c#1", "a/b#0", "a/b#x", "a/b"] {
            assert!(bad.parse::<Ticket>().is_err(), "{bad}");
        }
    }
}
