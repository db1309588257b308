//! Summarising bundles without verifying them. A bundle may be anyone's, and need not be valid.

use belay_council::Usd;
use belay_evidence::receipt::documents::Outcome;
use belay_history::repo::Repo;
use belay_records::Verdict;
use serde::Serialize;
use serde_json::Value;

use crate::Result;
use crate::bundle::CONTEXT_KEY;
use crate::imports::bundles::{self, FoundBundle};
use crate::run_summary::RunSummary;

/// What a bundle claims about its run.
#[derive(Debug, Clone, Serialize)]
pub struct BundleSummary {
    #[serde(skip)]
    pub summary: RunSummary,
    pub checks: Vec<(String, Option<Outcome>)>,
    pub flaky: Vec<String>,
    pub is_forced: bool,
    /// True if the change was edited after its last code review. Only Belay's bundles record this.
    pub is_review_stale: bool,
    /// The roles whose review of the closed change is FAIL.
    pub failed_roles: Vec<String>,
    /// By stage, each round's verdict.
    pub reviews: Vec<(String, Vec<Verdict>)>,
    pub cost: Option<Usd>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl BundleSummary {
    pub(super) fn of(found: &FoundBundle) -> Self {
        let bundle = &found.bundle;
        let ours = &found.bundle["meta"]["context"][CONTEXT_KEY];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let check = |carried: &Value| {
            (
                text(&carried["receipt"]["route"]["check"]),
                text(&carried["result"]["status"]).parse().ok(),
            )
        };
        let stage = |stage: &Value| {
            let verdicts = items(&stage["per_round"])
                .filter_map(|round| text(&round["overall_verdict"]).parse().ok());
            (text(&stage["stage"]), verdicts.collect())
        };
        Self {
            summary: found.summary(),
            checks: items(&ours["receipts"]).map(check).collect(),
            flaky: items(&ours["flaky"]).map(text).collect(),
            is_review_stale: ours.is_object() && ours["review"].is_null(),
            failed_roles: items(&ours["reviews"])
                .filter(|review| {
                    review["fresh"] == true && review["verdict"] == Verdict::Fail.as_str()
                })
                .filter_map(|review| review["role"].as_str().map(str::to_owned))
                .collect(),
            is_forced: ours["forced"] == true,
            reviews: items(&bundle["review_history"]).map(stage).collect(),
            cost: ours["costUsd"]
                .as_f64()
                .and_then(|amount| amount.try_into().ok()),
        }
    }

    /// Whether the last round of code review passed, and was about the change that was closed.
    pub fn has_converged(&self) -> bool {
        self.code_rounds().last() == Some(&Verdict::Pass) && !self.is_review_stale
    }

    /// The rounds of its code review, if it had one.
    pub fn code_rounds(&self) -> &[Verdict] {
        self.reviews
            .iter()
            .find(|(stage, _)| stage == "code")
            .map_or(&[], |(_, rounds)| rounds)
    }
}

/// Summaries of every bundle in `runs/archive` or imported, the latest first.
pub fn bundle_summaries(repo: &Repo) -> Result<Vec<BundleSummary>> {
    let mut summaries = bundles::bundles(repo, |found| BundleSummary::of(&found))?;
    summaries.sort_by_key(|claims| {
        (
            std::cmp::Reverse(claims.summary.updated_at),
            claims.summary.run.clone(),
        )
    });
    Ok(summaries)
}
