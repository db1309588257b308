//! Turning the applied effects of an item's jobs into reviews, comments and objections for a forge.

use belay_council::File;
use belay_history::lifecycle;
use belay_history::repo::Repo;
use belay_records::internal::control::{Effect, EffectState, Intent, NewFinding, RoleName};
use belay_records::internal::text::one_line;
use belay_worktree::GitId;

use super::write::{Review, Write};
use crate::facts::is_satisfied;
use crate::forge::item::ForgeItem;
use crate::forge::posts;
use crate::forge::posts::Judgement;
use crate::history::ledger::Objection;
use crate::history::{JobStart, submissions};
use crate::{Controller, Result, Row};

/// Limits on what the ledger keeps of an objection, so that a few fit in one comment.
const FINDINGS_KEPT: usize = 12;
const TEXT_KEPT: usize = 500;
/// The lines around a change on which a forge takes remarks.
const CONTEXT_LINES: usize = 3;

pub(super) fn review_of(
    repo: &Repo,
    judgement: &Judgement<'_>,
    base: GitId,
    head: GitId,
) -> Result<Review> {
    let diff = repo.worktree().diff_since_fork(base, head, CONTEXT_LINES)?;
    let files = File::parse_diff(&String::from_utf8_lossy(&diff));
    let commit = head.to_string();
    Ok(Review {
        inline: judgement.review(&commit, &files),
        body_only: judgement.review(&commit, &[]),
    })
}

/// The effects that the item's jobs have applied, oldest first, each with its job.
pub(super) fn applied_effects(repo: &Repo, row: &Row) -> Result<Vec<(JobStart, Effect)>> {
    let submissions = row
        .run
        .as_ref()
        .map(|run| submissions(repo, run))
        .transpose()?;
    let mut effects = Vec::new();
    for submission in submissions.into_iter().flatten() {
        let job = row
            .history
            .jobs
            .iter()
            .find(|job| job.start.run == submission.result.run);
        if let Some((job, applied)) =
            job.and_then(|job| Some((job, job.end.as_ref()?.applied.as_ref()?)))
        {
            let pairs = submission.result.effects.into_iter().zip(&applied.effects);
            let written = pairs.filter(|(_, applied)| {
                matches!(
                    applied.state,
                    EffectState::Applied | EffectState::AlreadyApplied
                )
            });
            effects.extend(written.map(|(effect, _)| (job.start.clone(), effect)));
        }
    }
    Ok(effects)
}

pub(super) fn review_writes(
    controller: &Controller,
    row: &Row,
    forge_item: &ForgeItem,
    effects: &[(JobStart, Effect)],
    head: GitId,
) -> Result<Vec<Write>> {
    let reader = controller.reader()?;
    let roles = row
        .facts
        .change
        .iter()
        .flat_map(|change| &change.reviews)
        .map(|review| &review.role);
    let judgements: Vec<_> = roles
        .filter_map(|role| judgement(row, role, effects))
        .collect();
    let base = lifecycle::origin_tip(&controller.repo);
    let mut writes = Vec::new();
    for judgement in &judgements {
        if !forge_item
            .reviews
            .iter()
            .any(|review| review.body.starts_with(&judgement.key()))
        {
            writes.push(Write::Review(review_of(
                &controller.repo,
                judgement,
                base.map_or(head, |base| base.id),
                head,
            )?));
        }
    }
    if !judgements.is_empty()
        && forge_item
            .reviews
            .iter()
            .any(|review| posts::is_from_belay(&review.body))
    {
        let threads = reader
            .link
            .forge
            .open_threads(forge_item.item.number)?
            .into_iter();
        writes.extend(
            threads
                .filter(|thread| {
                    judgements
                        .iter()
                        .any(|judgement| judgement.supersedes(&thread.body))
                })
                .map(Write::Resolve),
        );
    }
    Ok(writes)
}

/// The latest review by `role` of the present content.
fn judgement<'a>(
    row: &'a Row,
    role: &'a RoleName,
    effects: &'a [(JobStart, Effect)],
) -> Option<Judgement<'a>> {
    let content = &row.facts.change.as_ref()?.content_id;
    effects
        .iter()
        .rev()
        .find_map(|(start, effect)| match effect {
            Effect::SubmitReview {
                verdict,
                findings,
                body,
                ..
            } if (&start.role, &start.content_id, start.intent)
                == (role, content, Intent::ReviewChange) =>
            {
                Some(Judgement {
                    role,
                    content: content.as_str(),
                    verdict: *verdict,
                    findings,
                    summary: body,
                })
            }
            _ => None,
        })
}

pub(super) fn comments(forge_item: &ForgeItem, effects: &[(JobStart, Effect)]) -> Vec<Write> {
    let new = |(start, effect): &(JobStart, Effect)| {
        let Effect::Comment { id, body } = effect else {
            return None;
        };
        let (key, body) = posts::comment(&start.role, &format!("{} {id}", start.run), body);
        (!forge_item
            .posts
            .iter()
            .any(|(_, post)| post.body.starts_with(&key)))
        .then_some(Write::Comment(body))
    };
    effects.iter().filter_map(new).collect()
}

/// Replaces each role's entry in `objections` by its review of the present content, or removes the
/// entry if that review is satisfied.
pub(super) fn add_objections(
    row: &Row,
    effects: &[(JobStart, Effect)],
    objections: &mut Vec<Objection>,
) {
    for (change, review) in row
        .facts
        .change
        .iter()
        .flat_map(|change| change.reviews.iter().map(move |review| (change, review)))
    {
        let Some(judgement) =
            judgement(row, &review.role, effects).filter(|_| review.verdict.is_some())
        else {
            continue;
        };
        objections.retain(|old| old.review.role != review.role);
        let cut = |finding: &NewFinding| NewFinding {
            claim: one_line(&finding.claim, TEXT_KEPT),
            rationale: one_line(&finding.rationale, TEXT_KEPT),
            ..finding.clone()
        };
        let mut findings: Vec<_> = judgement.findings.iter().map(cut).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings.truncate(FINDINGS_KEPT);
        objections.extend((!is_satisfied(review)).then(|| Objection {
            content_id: change.content_id.clone(),
            review: review.clone(),
            findings,
            summary: one_line(judgement.summary, TEXT_KEPT),
        }));
    }
}
