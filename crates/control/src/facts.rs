//! Turning what is in a worktree and the store into codes for the kernel.

use belay_evidence::freshness::CheckState;
use belay_evidence::receipt::documents::Outcome;
use belay_history::repo::Repo;
use belay_records::Digest;
use belay_records::internal::control::{
    Category, Change, CheckFact, Concern, ContentId, Diff, Effect, EffectState, Evidence,
    NewFinding, OpenFinding, Path, ReviewFact, RoleName, Severity, Token,
};
use belay_review::change::DiffFingerprint;
use belay_review::state::ReviewState;
use belay_store::Run;
use belay_worktree::{GitId, RepoPath, Scan};

use crate::history::{Approval, ItemHistory, Submission, submissions};
use crate::role::council;
use crate::run_evidence::{self, CheckEvidence, RunEvidence};
use crate::settings::Settings;
use crate::{Result, secrets};

/// The facts of a change, and what an answer or a job is bound to.
#[derive(Debug, Clone)]
pub(crate) struct ChangeFacts {
    pub change: Change,
    pub content: Digest,
    pub protected: Digest,
    pub commit: Option<GitId>,
}

pub(crate) struct FactsReader<'a> {
    pub repo: &'a Repo,
    pub run: &'a Run,
    pub history: &'a ItemHistory,
    pub settings: &'a Settings,
}

/// The applied review of a Role other than the built-in council.
pub(crate) struct Review<'a> {
    pub id: Token,
    pub effect: &'a Effect,
    pub finding_ids: Vec<Token>,
}

impl FactsReader<'_> {
    pub fn read(&self, scan: Option<Scan>) -> Result<ChangeFacts> {
        let Self {
            history, settings, ..
        } = self;
        let standing = run_evidence::standing(self.repo, self.run, scan, history.baseline())?;
        let RunEvidence { imprint, paths, .. } = &standing;
        let is_protected = |path: &RepoPath| {
            settings.protected.includes(path)
                || path.is_bundle()
                || standing.new_repositories.contains(path)
        };
        let protected_paths: Vec<_> = paths.iter().filter(|path| is_protected(path)).collect();
        // A name that is not UTF-8 is spelt otherwise in an imprint, so it counts as protected there.
        let protected = imprint.content(|path| {
            path.starts_with('"') || RepoPath::new(path).is_none_or(|path| is_protected(&path))
        });
        let content_id = ContentId::from(imprint.id());
        let lines = imprint.lines().try_into().unwrap_or(u32::MAX);
        let mut reviews = self.reviews(&standing)?;
        // Asking again until a review passes would be no review.
        for review in reviews.iter_mut().filter(|review| review.verdict.is_none()) {
            let mut objections = history.objections.iter();
            if let Some(objection) = objections.find(|objection| {
                objection.content_id == content_id && objection.review.role == review.role
            }) {
                *review = ReviewFact {
                    required: review.required,
                    ..objection.review.clone()
                };
            }
        }
        let concern = |approval: &Approval| match approval {
            Approval::ProtectedPaths(digest) => {
                (*digest == protected).then_some(Concern::ProtectedPaths)
            }
            Approval::Size(then) => (lines.saturating_sub(*then)
                <= settings.kernel.bounds.changed_lines)
                .then_some(Concern::Size),
            Approval::Review(ids) => {
                let mut binding = reviews
                    .iter()
                    .filter(|review| settings.kernel.is_binding(&review.role));
                binding
                    .all(|review| {
                        is_content(review) || review.id.as_ref().is_some_and(|id| ids.contains(id))
                    })
                    .then_some(Concern::Review)
            }
        };
        let is_criterion = |check: &CheckFact| {
            history
                .criteria()
                .iter()
                .any(|(name, _)| name.as_str() == check.name.as_str())
        };
        let (mut acceptance, mut checks): (Vec<_>, Vec<_>) = standing
            .checks
            .iter()
            .map(check_fact)
            .partition(is_criterion);
        // A criterion may well name a program that the task is to write.
        for criterion in acceptance
            .iter_mut()
            .filter(|criterion| criterion.state == Evidence::Skipped)
        {
            criterion.state = Evidence::Failed;
        }
        let has_secrets = !secrets::find(self.repo, self.run, history)?.is_empty();
        checks.extend(has_secrets.then(secrets::failed_check));
        let change = Change {
            approved: history.approvals.iter().filter_map(concern).collect(),
            diff: Diff {
                files: paths.len().try_into().unwrap_or(u32::MAX),
                lines,
            },
            // Only what is committed is pushed to a forge.
            is_committed: standing.is_committed && !has_secrets,
            protected_paths: protected_paths
                .iter()
                .map(|path| Path::from_text(&path.to_string()))
                .collect(),
            reviews,
            content_id,
            checks,
            acceptance,
        };
        Ok(ChangeFacts {
            change,
            content: imprint.content(|_| true),
            protected,
            commit: standing.commit,
        })
    }

    fn reviews(&self, standing: &RunEvidence) -> Result<Vec<ReviewFact>> {
        let mut reviews = Vec::from_iter(council_fact(
            standing.review.as_ref(),
            self.history.author.is_some() || self.history.origin().is_some(),
        ));
        let mut lenses = self
            .settings
            .roles
            .iter()
            .filter(|role| *role.name() != RoleName::council())
            .filter(|role| role.is_concerned_by(&standing.paths))
            .peekable();
        if lenses.peek().is_none() {
            return Ok(reviews);
        }
        let submissions = submissions(self.repo, self.run)?;
        for role in lenses {
            let mut fact = unreviewed(role.name().clone());
            if let Some(Review {
                id,
                effect:
                    Effect::SubmitReview {
                        verdict, findings, ..
                    },
                finding_ids,
            }) = self.latest_review(role.name(), &submissions, |imprint| {
                imprint.differences(&standing.imprint).is_empty()
            }) {
                let open = |(id, finding): (Token, &NewFinding)| OpenFinding {
                    id,
                    severity: finding.severity,
                    category: finding.category,
                };
                (fact.id, fact.verdict) = (Some(id), Some(*verdict));
                fact.findings = finding_ids.into_iter().zip(findings).map(open).collect();
            }
            reviews.push(fact);
        }
        Ok(reviews)
    }

    pub fn latest_review<'s>(
        &self,
        role: &RoleName,
        submissions: &'s [Submission],
        fits: impl Fn(&DiffFingerprint) -> bool,
    ) -> Option<Review<'s>> {
        let mut runs = self
            .history
            .runs
            .iter()
            .rev()
            .filter(|run| run.start.role == *role);
        runs.find_map(|run| {
            let applied = run.end.as_ref()?.applied.as_ref()?;
            let submission = submissions
                .iter()
                .find(|submission| submission.result.run == run.start.run)?;
            let mut effects = submission.result.effects.iter().zip(&applied.effects);
            let (effect, _) = effects.find(|(effect, applied)| {
                matches!(effect, Effect::SubmitReview { .. })
                    && applied.state == EffectState::Applied
            })?;
            fits(&submission.imprint).then(|| Review {
                id: Token::from(&run.start.run),
                effect,
                finding_ids: applied
                    .findings
                    .iter()
                    .map(|finding| finding.id.clone())
                    .collect(),
            })
        })
    }
}

/// It has passed the change, and wants nothing of an author or a person.
pub(crate) fn is_content(review: &ReviewFact) -> bool {
    let is_slight = |finding: &OpenFinding| {
        finding.severity > Severity::Major && finding.category != Category::Human
    };
    review.verdict == Some(belay_records::Verdict::Pass) && review.findings.iter().all(is_slight)
}

fn unreviewed(role: RoleName) -> ReviewFact {
    ReviewFact {
        role,
        is_readable: true,
        id: None,
        verdict: None,
        required: None,
        findings: Vec::new(),
    }
}

/// A run that nobody handed over needs a review only if the repository says so, or one has found
/// something grave.
fn council_fact(state: Option<&ReviewState>, is_handed_over: bool) -> Option<ReviewFact> {
    let unreviewed = ReviewFact {
        required: state.and_then(|state| state.required),
        ..unreviewed(RoleName::council())
    };
    let open = |finding| {
        let NewFinding {
            severity, category, ..
        } = council::finding(finding);
        OpenFinding {
            id: Token::from_text(finding.raised.permanent_id.as_str()),
            severity,
            category,
        }
    };
    let findings: Vec<_> = state
        .iter()
        .flat_map(|state| &state.findings)
        .map(open)
        .collect();
    match state.and_then(|state| state.fresh_verdict().zip(state.id.as_ref())) {
        Some((verdict, id)) => Some(ReviewFact {
            id: Some(Token::from_text(id.as_str())),
            verdict: Some(verdict),
            findings,
            ..unreviewed
        }),
        None => {
            let has_failed = state
                .is_some_and(|state| state.verdict == Some(belay_records::Verdict::Fail))
                || findings
                    .iter()
                    .any(|finding| finding.severity <= Severity::Major);
            (is_handed_over || unreviewed.required.is_some() || has_failed).then_some(unreviewed)
        }
    }
}

fn check_fact(CheckEvidence { freshness, outcome }: &CheckEvidence) -> CheckFact {
    let state = match (freshness.state, outcome) {
        (CheckState::Passed, _) => Evidence::Passed,
        (CheckState::Flaky, _) => Evidence::Flaky,
        (CheckState::Failed, Some(Outcome::Refused | Outcome::Skipped | Outcome::Unreported)) => {
            Evidence::Skipped
        }
        // Here a check that was cut short can simply be run again.
        (CheckState::Stale | CheckState::NeverRun, _)
        | (CheckState::Failed, Some(Outcome::Interrupted)) => Evidence::Missing,
        (CheckState::Failed, _) => Evidence::Failed,
    };
    let receipt = freshness
        .receipt
        .as_ref()
        .filter(|_| state != Evidence::Missing);
    CheckFact {
        name: Token::from_text(freshness.name.as_str()),
        state,
        receipt: receipt.map(|id| Token::from_text(id.as_str())),
    }
}
