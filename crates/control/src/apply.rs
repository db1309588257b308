//! Applying the effects of a role's result: commits, comments and reviews.
//!
//! No other module writes them. Each effect has a key, which is looked up before and after the
//! write, so applying a result again writes nothing twice.

use belay_history::lifecycle::State;
use belay_history::{notes, overview};
use belay_records::Digest;
use belay_records::internal::control::{
    Applied, AppliedEffect, Effect, EffectState, EffectType, Fault, Finding, JobId, NewFinding,
    Outcome, Refusal, Release, RoleKind, Source, SourceKind, Surface, SurfaceType, Tag, Token,
};
use belay_records::internal::text;

use crate::history::{Entry, ItemHistory, JobEnd, JobStart, PastJob, Submission, submissions};
use crate::item::{OpenItem, current_time};
use crate::pause::is_paused;
use crate::role::Role;
use crate::{Result, commit, run_evidence, task_worktree};

/// The key of an effect that was written, or the state, code and message of one that was not.
type Written = std::result::Result<Token, (EffectState, Refusal, String)>;

impl OpenItem<'_> {
    /// Applies the latest job's result, and ends the job. Returns `None` and writes nothing if
    /// there is no such result, or the item is held or paused.
    pub fn apply(&self) -> Result<Option<JobEnd>> {
        let history = self.history()?;
        let submission = submissions(&self.repo, &self.run)?.pop();
        let unapplied = history
            .jobs
            .last()
            .filter(|job| job.has_returned && job.end.is_none());
        let Some((job, submission)) = unapplied.zip(submission) else {
            return Ok(None);
        };
        if history.is_held || is_paused(&self.repo) != Some(false) {
            return Ok(None);
        }
        self.publish()?;
        // A role that has since been removed has no permissions.
        let role = self.settings.role(&job.start.role).ok();
        let is_permitted =
            |effect: &Effect| role.is_some_and(|role| permits(role, &job.start, effect));
        let requested = &submission.result.effects;
        let obstacle = self
            .obstacle(&history, job, &submission)?
            .or((!requested.iter().all(is_permitted)).then_some(Refusal::OtherRefused));

        let mut effects = Vec::new();
        let mut findings = Vec::new();
        let mut detail = String::new();
        for effect in requested {
            let refusal = if is_permitted(effect) {
                obstacle
            } else {
                Some(Refusal::NotPermitted)
            };
            let (state, written) = match (self.read_back(&job.start.run, effect)?, refusal) {
                (Some(key), _) => (EffectState::AlreadyApplied, Ok(key)),
                (None, Some(refusal)) => (
                    EffectState::Refused,
                    Err((EffectState::Refused, refusal, String::new())),
                ),
                (None, None) => (
                    EffectState::Applied,
                    self.write(&history, &job.start.run, effect)?,
                ),
            };
            if let (Effect::SubmitReview { findings: new, .. }, Ok(key)) = (effect, &written) {
                findings.extend(
                    new.iter()
                        .enumerate()
                        .map(|(position, new)| stored_finding(&job.start, key, position, new)),
                );
            }
            let (state, key, reason) = match written {
                Ok(key) => (state, Some(key), None),
                Err((state, reason, why)) => {
                    detail += &why;
                    (state, None, Some(reason))
                }
            };
            let request = effect.requested();
            effects.push(AppliedEffect {
                id: request.id.clone(),
                kind: request.permit.into(),
                state,
                key,
                reason,
            });
        }
        let is_shadow = role.is_some_and(|role| role.manifest.kind == RoleKind::Shadow);
        let is_refused = effects
            .iter()
            .any(|effect| effect.state == EffectState::Refused);
        let has_committed = effects
            .iter()
            .any(|effect| effect.kind == EffectType::Commit && effect.key.is_some());
        let fault = match obstacle {
            Some(Refusal::OtherRefused) if is_shadow => None,
            Some(Refusal::OtherRefused) => {
                let refused = effects
                    .iter()
                    .filter(|effect| effect.reason == Some(Refusal::NotPermitted));
                let refused: Vec<_> = refused.map(|effect| effect.kind).collect();
                detail = format!("its manifest does not permit this {}", text::list(&refused));
                Some(Fault::EffectRefused)
            }
            Some(_) if is_refused => Some(Fault::ItemChanged),
            _ => (submission.is_idle && !has_committed).then_some(Fault::NoChange),
        };
        let id = job.start.run.clone();
        let end = JobEnd {
            applied: Some(Applied {
                schema: Tag,
                run: id.clone(),
                release: Release::own(),
                effects,
                findings,
            }),
            outcome: Outcome::new(id, fault),
            cost_usd: job.cost_usd,
            detail: self.detail(&detail)?,
            at: current_time(),
        };
        self.record(&Entry::Ended(end.clone()))?;
        Ok(Some(end))
    }

    /// Why no effect may be applied: the item was closed or changed since the result came.
    fn obstacle(
        &self,
        history: &ItemHistory,
        job: &PastJob,
        submission: &Submission,
    ) -> Result<Option<Refusal>> {
        let is_taken_back = job.start.intent.edits() && history.author.is_none();
        // A forge's item is open as long as the forge says so, even if its run is closed.
        let run = overview::overview_of(&self.repo, self.slug())?;
        let is_closed = history.origin().is_none() && run.state != State::Open && !run.is_unmerged;
        if is_taken_back || is_closed {
            return Ok(Some(Refusal::ItemClosed));
        }
        let changed = submission
            .imprint
            .differences(&run_evidence::current_fingerprint(
                &self.repo,
                &self.run,
                self.baseline,
            )?);
        Ok((!changed.is_empty()).then_some(Refusal::ItemChanged))
    }

    /// The key of `effect`, if the effect has been written.
    fn read_back(&self, job_id: &JobId, effect: &Effect) -> Result<Option<Token>> {
        let key = recovery_key(job_id, effect);
        Ok(match effect {
            Effect::Commit { .. } => task_worktree::commit_with_line(&self.repo, &trailer(job_id))?
                .map(|id| Token::from_text(&id.to_string())),
            Effect::Comment { .. } => {
                notes::has_note(&self.repo, &self.run, key.as_str())?.then_some(key)
            }
            // A review is written in the one entry that ends its job.
            Effect::SubmitReview { .. } => None,
        })
    }

    fn write(&self, history: &ItemHistory, job_id: &JobId, effect: &Effect) -> Result<Written> {
        let key = recovery_key(job_id, effect);
        let mut unread = (EffectState::Failed, Refusal::NotReadBack);
        match effect {
            Effect::SubmitReview { .. } => return Ok(Ok(key)),
            Effect::Comment { body, .. } => {
                _ = notes::keyed_note(&self.repo, body, Some(key.to_string()))?
            }
            Effect::Commit { .. } if !history.is_task() => {
                return Ok(Err((
                    EffectState::Refused,
                    Refusal::NotOwnWorktree,
                    String::new(),
                )));
            }
            Effect::Commit { body, .. } => {
                let trailers = commit::author_trailer(self, history)
                    .into_iter()
                    .chain([trailer(job_id)]);
                match commit::commit(self, body, &Vec::from_iter(trailers)) {
                    Ok(true) => {}
                    Ok(false) => unread = (EffectState::Refused, Refusal::NothingToCommit),
                    // Evidence binds to content, so the work can be judged uncommitted.
                    Err(error) => {
                        return Ok(Err((
                            EffectState::Failed,
                            Refusal::GitRefused,
                            error.to_string(),
                        )));
                    }
                }
            }
        }
        Ok(self
            .read_back(job_id, effect)?
            .ok_or((unread.0, unread.1, String::new())))
    }
}

fn permits(role: &Role, start: &JobStart, effect: &Effect) -> bool {
    let raises = &role.manifest.lens.raises;
    let may_raise = |finding: &NewFinding| raises.is_empty() || raises.contains(&finding.category);
    role.permits(start.intent)
        .contains(&effect.requested().permit)
        && !matches!(effect, Effect::SubmitReview { findings, .. } if !findings.iter().all(may_raise))
}

fn recovery_key(job_id: &JobId, effect: &Effect) -> Token {
    Token::from_text(&format!(
        "{job_id}/{:.12}",
        Digest::of(effect.requested().id.as_str().as_bytes())
    ))
}

/// The trailer that identifies a job's commit. A result has at most one commit.
fn trailer(job_id: &JobId) -> String {
    format!("Belay-Run: {job_id}")
}

fn stored_finding(
    start: &JobStart,
    review: &Token,
    position: usize,
    finding: &NewFinding,
) -> Finding {
    Finding {
        schema: Tag,
        id: Token::from_text(&format!(
            "f_{:.8}",
            Digest::of(format!("{review} {position}").as_bytes())
        )),
        source: Source {
            lens: start.role.clone(),
            kind: SourceKind::Role,
            actor: Token::from_text(start.role.as_str()),
        },
        surface: Surface {
            kind: SurfaceType::Review,
            key: review.clone(),
        },
        location: finding.location.clone(),
        category: finding.category,
        severity: finding.severity,
        criterion: None,
        adopted_from: None,
        content_id: start.content_id.clone(),
    }
}
