//! One review as a bundle carries it: who gave which verdict. No finding's text is in it.

use std::fmt;

use belay_council::{Manifest, Name, Panel};
use belay_records::Verdict;
use belay_records::internal::control::RoleName;
use belay_records::internal::text::count;
use serde::{Deserialize, Serialize};

/// The summary of one review, by the council or by a role.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewRecord {
    /// The stage's name, as in the bundle's `review_history`.
    pub stage: String,
    /// Set for the review of a role other than the council.
    pub role: Option<RoleName>,
    /// The id of the round, or of the role's job.
    pub id: Option<String>,
    pub verdict: Verdict,
    /// Whether it is about the change as it is now, or as it was closed.
    pub fresh: bool,
    /// The blockers and majors that it left for the author.
    pub grave_findings: usize,
    /// The findings that only a person can settle.
    pub human_findings: usize,
    /// True if a person has accepted it, which settles a role's WARN and its human findings.
    pub approved: bool,
    /// Who reviewed. `None` for a program, and in a bundle that does not say.
    pub panel: Option<Panel>,
}

impl ReviewRecord {
    /// Makes a record with only a stage, a verdict and a freshness.
    pub fn new(stage: &str, verdict: Verdict, fresh: bool) -> Self {
        Self {
            stage: stage.to_owned(),
            role: None,
            id: None,
            verdict,
            fresh,
            grave_findings: 0,
            human_findings: 0,
            approved: false,
            panel: None,
        }
    }

    /// The record of a round, or `None` if the round has no verdict.
    pub(super) fn of_round(manifest: &Manifest, fresh: bool) -> Option<Self> {
        let ruling = manifest.verdict.as_ref()?;
        Some(Self {
            id: Some(manifest.run_id.to_string()),
            grave_findings: (ruling.counts.blockers + ruling.counts.majors) as usize,
            panel: Some(manifest.panel()),
            ..Self::new(manifest.subject.stage.as_str(), ruling.verdict, fresh)
        })
    }

    pub(crate) fn is_councils(&self) -> bool {
        self.role.is_none() && self.stage == Name::code().as_str()
    }

    /// The name to show for the reviewer: the role, `council`, or the stage.
    pub fn reviewer(&self) -> &str {
        match &self.role {
            Some(role) => role.as_str(),
            None if self.is_councils() => "council",
            None => &self.stage,
        }
    }

    /// What keeps a role's review from passing the change, by the controller's rules.
    pub(super) fn objection(&self) -> Option<String> {
        if self.verdict == Verdict::Fail {
            Some("it gave FAIL".to_owned())
        } else if self.grave_findings > 0 {
            Some(format!(
                "it left {} open",
                count(self.grave_findings, "grave finding")
            ))
        } else if !self.approved && (self.verdict == Verdict::Warn || self.human_findings > 0) {
            Some(format!(
                "its {} waits for a person's approval",
                self.verdict
            ))
        } else {
            None
        }
    }
}

impl fmt::Display for ReviewRecord {
    /// Writes, for example, `PASS by a, b, c`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.verdict)?;
        if let Some(panel) = &self.panel {
            write!(f, " by {panel}")?;
        }
        if self.approved {
            f.write_str(", approved by a person")?;
        }
        if !self.fresh {
            f.write_str(", on other content")?;
        }
        Ok(())
    }
}

/// A sentence for each FAIL among `reviews`, whether or not anything requires that review.
pub fn describe_failures(reviews: &[ReviewRecord]) -> Vec<String> {
    let describe = |(position, review): (usize, &ReviewRecord)| {
        let is_same =
            |later: &&ReviewRecord| (&later.stage, later.fresh) == (&review.stage, review.fresh);
        let name = review.reviewer();
        match reviews[position + 1..].iter().rfind(is_same) {
            _ if review.verdict != Verdict::Fail => None,
            None => Some(format!("the {name} review has an open {review}")),
            Some(last) if last.verdict == Verdict::Fail => None,
            Some(last) => Some(format!(
                "the {name} review gave {review}, then {last} on the same content"
            )),
        }
    };
    reviews.iter().enumerate().filter_map(describe).collect()
}
