//! Turning a run's change, checks and reviews into the kernel's facts.

use std::collections::BTreeSet;

use belay_evidence::freshness::CheckState;
use belay_evidence::receipt::documents::Outcome;
use belay_history::repo::Repo;
use belay_history::{config, scan, steps};
use belay_records::Digest;
use belay_records::internal::control::{
    Category, Change, CheckFact, Concern, ContentId, Diff, Effect, EffectState, Evidence, Intent,
    NewFinding, OpenFinding, Path, ReviewFact, RoleName, Severity, Token,
};
use belay_review::change::DiffFingerprint;
use belay_review::state::ReviewState;
use belay_store::Run;
use belay_worktree::Entry;
use belay_worktree::{GitId, RepoPath, Scan};

use crate::base::{self, BaseState};
use crate::history::{Approval, ItemHistory, JobStart, Submission, submissions};
use crate::role::council;
use crate::run_evidence::{CheckEvidence, RunEvidence};
use crate::settings::Settings;
use crate::{Result, adjudication, commit, run_evidence, secret_check};

/// The facts of a change, with the digests that an answer or a job is bound to.
#[derive(Debug, Clone)]
pub(crate) struct ChangeFacts {
    pub change: Change,
    /// The digest of all changed files.
    pub content: Digest,
    /// The digest of the changed files that are protected.
    pub protected: Digest,
    /// A phrase for each lost test.
    pub lost_tests: Vec<String>,
    pub commit: Option<GitId>,
    /// The tip of the default branch that the change was compared with.
    pub base: Option<GitId>,
}

pub(crate) struct FactsReader<'a> {
    pub repo: &'a Repo,
    pub run: &'a Run,
    pub history: &'a ItemHistory,
    pub settings: &'a Settings,
}

/// The applied review of a role other than the built-in council.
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
        let evidence = run_evidence::read(self.repo, self.run, scan, history.baseline())?;
        let RunEvidence {
            fingerprint, paths, ..
        } = &evidence;
        let set_up = self.set_up_by_person(paths)?;
        let is_protected = |path: &RepoPath| {
            settings.protected.includes(path) && !set_up.contains(path)
                || path.is_bundle()
                || evidence.new_repositories.contains(path)
        };
        let protected_paths: Vec<_> = paths.iter().filter(|path| is_protected(path)).collect();
        // A fingerprint quotes a name that is not UTF-8, so such a name counts as protected.
        let protected = fingerprint.content(|path| {
            path.starts_with('"') || RepoPath::new(path).is_none_or(|path| is_protected(&path))
        });
        let content_id = ContentId::from(fingerprint.id());
        let lines = fingerprint.lines().try_into().unwrap_or(u32::MAX);
        let mut reviews = self.reviews(&evidence)?;
        // An objection to this content stands, or a review could be repeated until it passes.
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
        let is_handed_over = history.is_handed_over();
        let checks = evidence.checks.iter().filter(|_| is_handed_over);
        let lost_tests =
            Vec::from_iter(checks.flat_map(|check| check.freshness.tests.describe_losses()));
        let concern = |approval: &Approval| match approval {
            Approval::LostTests(accepted) => {
                let accepted = BTreeSet::from_iter(accepted);
                lost_tests
                    .iter()
                    .all(|loss| accepted.contains(loss))
                    .then_some(Concern::LostTests)
            }
            Approval::Unrevised(_) => None,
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
                        is_satisfied(review)
                            || review.id.as_ref().is_some_and(|id| ids.contains(id))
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
        let mut facts = Vec::new();
        for check in &evidence.checks {
            let mut fact = check_fact(check);
            if is_handed_over
                && (check.is_agents_own()
                    || run_evidence::needs_baseline(self.repo, self.run, &check.freshness)?)
            {
                (fact.state, fact.receipt) = (Evidence::Missing, None);
            }
            facts.push(fact);
        }
        let (mut acceptance, mut checks): (Vec<_>, Vec<_>) =
            facts.into_iter().partition(is_criterion);
        // A criterion that cannot start has failed: it may name a program yet to be written.
        for criterion in acceptance
            .iter_mut()
            .filter(|criterion| criterion.state == Evidence::Skipped)
        {
            criterion.state = Evidence::Failed;
        }
        let has_secrets = !secret_check::find(self.repo, self.run, history)?.is_empty();
        checks.extend(has_secrets.then(|| failed_check(secret_check::CHECK)));
        let content = fingerprint.content(|_| true);
        let is_committed = evidence.is_committed && !base::is_merging(self.repo, history);
        let is_refused = !is_committed && commit::refusal_of(history, content).is_some();
        checks.extend(is_refused.then(|| failed_check(commit::CHECK)));
        let base = BaseState::read(self.repo, history, is_committed)?;
        let as_fact = |path: &RepoPath| Path::from_text(&path.to_string());
        let change = Change {
            approved: history.approvals.iter().filter_map(concern).collect(),
            diff: Diff {
                files: paths.len().try_into().unwrap_or(u32::MAX),
                lines,
            },
            // Only what is committed is pushed to a forge.
            is_committed: is_committed && !has_secrets,
            is_behind: base.is_behind,
            conflicts: base.conflicts.iter().map(as_fact).collect(),
            protected_paths: protected_paths.into_iter().map(as_fact).collect(),
            lost_tests: lost_tests.len().try_into().unwrap_or(u32::MAX),
            reviews,
            content_id,
            checks,
            acceptance,
        };
        Ok(ChangeFacts {
            change,
            content,
            base: base.tip,
            protected,
            commit: evidence.commit,
            lost_tests,
        })
    }

    /// The files among `paths` that are as they were when recording began, if this is a person's
    /// own run and the one in which they set Belay up. Nobody need approve what `init` wrote.
    fn set_up_by_person(&self, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let Self {
            repo, run, history, ..
        } = self;
        let is_config = |path: &RepoPath| path.as_bytes() == config::FILE_NAME.as_bytes();
        if history.is_handed_over() || !paths.iter().any(is_config) {
            return Ok(Vec::new());
        }
        let first = steps::numbered(repo, run, 1)?;
        let start = steps::snapshot_of(repo, run, &first)?;
        let objects = repo.objects();
        let mut found = objects.compare(&start.clone().committed_part(), &start)?;
        if first.is_by_agent()
            || !found
                .iter()
                .any(|change| is_config(&change.path) && change.before == Entry::Absent)
        {
            return Ok(Vec::new());
        }
        let now = scan::read_only(repo, *run)?.snapshot;
        found.retain(|change| {
            objects
                .entry(&now, &change.path)
                .is_ok_and(|entry| entry.is_same_to_git(&change.after))
        });
        Ok(found.into_iter().map(|change| change.path).collect())
    }

    fn reviews(&self, evidence: &RunEvidence) -> Result<Vec<ReviewFact>> {
        let is_due = self.history.is_handed_over() && !self.history.checks_alone;
        let mut reviews = Vec::from_iter(council_fact(evidence.review.as_ref(), is_due));
        for review in &mut reviews {
            adjudication::apply(self, evidence, review)?;
        }
        let mut reviewers = self
            .settings
            .roles
            .iter()
            .filter(|role| *role.name() != RoleName::council())
            .filter(|role| role.has_in_scope(&evidence.paths))
            .peekable();
        if reviewers.peek().is_none() {
            return Ok(reviews);
        }
        let submissions = submissions(self.repo, self.run)?;
        for role in reviewers {
            let mut fact = unreviewed(role.name().clone());
            if let Some(Review {
                id,
                effect:
                    Effect::SubmitReview {
                        verdict, findings, ..
                    },
                finding_ids,
            }) = self.latest_review(role.name(), &submissions, |fingerprint| {
                fingerprint.differences(&evidence.fingerprint).is_empty()
            }) {
                let open = |(id, finding): (Token, &NewFinding)| OpenFinding {
                    id,
                    severity: finding.severity,
                    category: finding.category,
                    owner: None,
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
        let is_review =
            |start: &JobStart| start.role == *role && start.intent == Intent::ReviewChange;
        self.latest_submitted(is_review, submissions, fits)
    }

    /// The latest review that was submitted by a job which `is_wanted`, of a change that `fits`.
    pub fn latest_submitted<'s>(
        &self,
        is_wanted: impl Fn(&JobStart) -> bool,
        submissions: &'s [Submission],
        fits: impl Fn(&DiffFingerprint) -> bool,
    ) -> Option<Review<'s>> {
        let mut jobs = self
            .history
            .jobs
            .iter()
            .rev()
            .filter(|job| is_wanted(&job.start));
        jobs.find_map(|job| {
            let applied = job.end.as_ref()?.applied.as_ref()?;
            let submission = submissions
                .iter()
                .find(|submission| submission.result.run == job.start.run)?;
            let mut effects = submission.result.effects.iter().zip(&applied.effects);
            let (effect, _) = effects.find(|(effect, applied)| {
                matches!(effect, Effect::SubmitReview { .. })
                    && applied.state == EffectState::Applied
            })?;
            fits(&submission.imprint).then(|| Review {
                id: Token::from(&job.start.run),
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

/// Whether the review passed the change, with no finding that an author or a person must act on.
pub(crate) fn is_satisfied(review: &ReviewFact) -> bool {
    let is_minor = |finding: &OpenFinding| {
        finding.severity > Severity::Major && finding.category != Category::Human
    };
    review.verdict == Some(belay_records::Verdict::Pass) && review.findings.iter().all(is_minor)
}

fn unreviewed(role: RoleName) -> ReviewFact {
    ReviewFact {
        role,
        is_readable: true,
        id: None,
        verdict: None,
        required: None,
        findings: Vec::new(),
        is_settled: false,
    }
}

/// A check that stands for something else which the author must mend.
fn failed_check(name: &str) -> CheckFact {
    CheckFact {
        name: Token::from_text(name),
        state: Evidence::Failed,
        receipt: None,
    }
}

/// The council's review as a fact, or `None` if none is needed. Unless one `is_due` anyway, a run
/// needs it only if the repository requires it, or an earlier one failed or found something major.
fn council_fact(state: Option<&ReviewState>, is_due: bool) -> Option<ReviewFact> {
    let unreviewed = ReviewFact {
        required: state.and_then(|state| state.required),
        ..unreviewed(RoleName::council())
    };
    let open = |finding| {
        let NewFinding {
            severity, category, ..
        } = council::finding(finding);
        OpenFinding {
            id: council::id_of(finding),
            severity,
            category,
            owner: None,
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
            (is_due || unreviewed.required.is_some() || has_failed).then_some(unreviewed)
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
        // The controller can simply run an interrupted check again.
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
