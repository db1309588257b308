//! The reviews that roles other than the council have given, read from what the controller writes
//! into a run's journal.

use std::collections::BTreeMap;

use belay_council::{Manifest, Name};
use belay_records::internal::control::{
    Applied, Category, ContentId, Effect, EffectState, Intent, JobId, NewFinding, ReviewFact,
    RoleName, RoleResult, Severity, Token,
};
use belay_records::{ReviewRound, ReviewStage, Verdict};
use belay_store::{EntryKind, JournalEntry, Run, Store};
use serde::Deserialize;

use crate::Result;
use crate::change::DiffFingerprint;
use crate::policy::stage_of_role;
use crate::record::ReviewRecord;

/// The parts of the controller's entries that bear on reviews.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Entry {
    Started {
        run: JobId,
        role: RoleName,
        intent: Intent,
    },
    Ended {
        applied: Option<Applied>,
    },
    Answered(Answer),
    Learnt {
        learnt: Learnt,
    },
    Objected(Objection),
    #[serde(other)]
    Other,
}

impl JournalEntry for Entry {
    const KIND: EntryKind = EntryKind::Control;
}

/// A review by another controller that did not pass, as a forge has kept it.
#[derive(Deserialize)]
pub(crate) struct Objection {
    pub content_id: ContentId,
    pub review: ReviewFact,
    /// The findings, with the most serious first.
    pub findings: Vec<NewFinding>,
}

/// What the controller learnt from a forge.
#[derive(Deserialize)]
struct Learnt {
    reply: Option<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    approval: Option<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    #[serde(default)]
    review: Vec<Token>,
}

#[derive(Deserialize)]
struct Submission {
    result: RoleResult,
    imprint: DiffFingerprint,
}

impl JournalEntry for Submission {
    const KIND: EntryKind = EntryKind::Result;
}

/// One `submit_review` that was applied.
struct RoleReview {
    job: JobId,
    /// For a role that is a council, the id of its round.
    effect: Token,
    verdict: Verdict,
    findings: Vec<NewFinding>,
    fingerprint: DiffFingerprint,
}

#[derive(Default)]
pub(crate) struct RoleReviews {
    /// Each role's reviews, oldest first.
    given: BTreeMap<RoleName, Vec<RoleReview>>,
    /// The objections that a forge has kept, including the council's.
    objections: BTreeMap<RoleName, Objection>,
    approved: Vec<Token>,
}

impl RoleReviews {
    pub fn read(store: &Store, run: &Run) -> Result<Self> {
        let mut reviews = Self::default();
        let mut roles = BTreeMap::new();
        let submissions: Vec<Submission> = store.entries(run.id)?;
        for entry in store.entries(run.id)? {
            match entry {
                Entry::Started {
                    run: job,
                    role,
                    intent: Intent::ReviewChange,
                } => _ = roles.insert(job, role),
                Entry::Ended {
                    applied: Some(applied),
                } => {
                    let review = applied_review(&applied, &submissions);
                    if let Some((role, review)) = roles.remove(&applied.run).zip(review) {
                        reviews.given.entry(role).or_default().push(review);
                    }
                }
                Entry::Answered(answer)
                | Entry::Learnt {
                    learnt:
                        Learnt {
                            reply: Some(answer),
                        },
                } => {
                    let approved = answer.approval.into_iter().flat_map(|it| it.review);
                    reviews.approved.extend(approved);
                }
                Entry::Objected(objection) => {
                    reviews
                        .objections
                        .insert(objection.review.role.clone(), objection);
                }
                _ => {}
            }
        }
        reviews.given.remove(&RoleName::council());
        Ok(reviews)
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.objections.is_empty()
    }

    pub fn objection_in(&self, stage: &Name) -> Option<&Objection> {
        let mut objections = self.objections.values();
        objections.find(|objection| stage_of_role(&objection.review.role) == *stage)
    }

    /// For each role, its latest review of `present`, or else its latest of any content.
    pub fn records(&self, store: &Store, present: &DiffFingerprint) -> Result<Vec<ReviewRecord>> {
        let mut records = BTreeMap::new();
        for (role, given) in &self.given {
            let is_fresh =
                |review: &&RoleReview| review.fingerprint.differences(present).is_empty();
            let fresh = given.iter().rfind(is_fresh);
            let Some(review) = fresh.or(given.last()) else {
                continue;
            };
            let round = store.manifest::<Manifest>(review.effect.as_str())?;
            let findings = review.findings.iter().map(|it| (it.severity, it.category));
            let id = Token::from(&review.job);
            let record = ReviewRecord {
                fresh: fresh.is_some(),
                panel: round.map(|round| round.panel()),
                ..self.record(role, Some(&id), review.verdict, findings)
            };
            records.insert(role, record);
        }
        for (
            role,
            Objection {
                content_id, review, ..
            },
        ) in &self.objections
        {
            if let Some(verdict) = review.verdict
                && *role != RoleName::council()
                && *content_id == ContentId::from(present.id())
                && records.get(role).is_none_or(|own| !own.fresh)
            {
                let findings = review.findings.iter().map(|it| (it.severity, it.category));
                records.insert(
                    role,
                    self.record(role, review.id.as_ref(), verdict, findings),
                );
            }
        }
        Ok(records.into_values().collect())
    }

    fn record(
        &self,
        role: &RoleName,
        id: Option<&Token>,
        verdict: Verdict,
        findings: impl Iterator<Item = (Severity, Category)>,
    ) -> ReviewRecord {
        let (human, others): (Vec<_>, Vec<_>) =
            findings.partition(|(_, category)| *category == Category::Human);
        let grave = others
            .iter()
            .filter(|(severity, _)| *severity <= Severity::Major);
        ReviewRecord {
            role: Some(role.clone()),
            id: id.map(ToString::to_string),
            grave_findings: grave.count(),
            human_findings: human.len(),
            approved: id.is_some_and(|id| self.approved.contains(id)),
            ..ReviewRecord::new(stage_of_role(role).as_str(), verdict, true)
        }
    }

    /// Each role's reviews, for a bundle's `review_history`.
    pub fn stages(&self) -> impl Iterator<Item = ReviewStage> {
        let round = |(review, round): (&RoleReview, u32)| {
            let number = |severity| {
                let findings = review.findings.iter();
                findings.filter(|it| it.severity == severity).count() as u32
            };
            ReviewRound {
                round,
                overall_verdict: review.verdict,
                blockers: number(Severity::Blocker),
                majors: number(Severity::Major),
                minors: Some(number(Severity::Minor)),
            }
        };
        self.given.iter().filter_map(move |(role, given)| {
            Some(ReviewStage {
                stage: stage_of_role(role).to_string(),
                rounds: given.len() as u32,
                final_verdict: given.last()?.verdict,
                per_round: given.iter().zip(1..).map(round).collect(),
            })
        })
    }
}

fn applied_review(applied: &Applied, submissions: &[Submission]) -> Option<RoleReview> {
    let submission = submissions.iter().find(|it| it.result.run == applied.run)?;
    let mut effects = submission.result.effects.iter().zip(&applied.effects);
    effects.find_map(|(effect, written)| match effect {
        Effect::SubmitReview {
            id,
            verdict,
            findings,
            ..
        } if written.state == EffectState::Applied => Some(RoleReview {
            job: applied.run.clone(),
            effect: id.clone(),
            verdict: *verdict,
            findings: findings.clone(),
            fingerprint: submission.imprint.clone(),
        }),
        _ => None,
    })
}
