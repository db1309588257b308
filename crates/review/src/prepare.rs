//! Getting a round ready: its plan, and the dossier that the models will be sent.

use belay_council::{Dossier, Plan, RoundId, SubjectKind};
use belay_evidence::receipt::documents::InputsDocument;
use belay_evidence::{freshness, inputs};
use belay_history::config::checks::{Check, CheckDefinition};
use belay_history::pinned_step::{self, PinnedStep};
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::{prompts, steps, target};
use belay_records::internal::text::{count, list_within, one_line};
use belay_store::{Mark, Run};
use serde::{Deserialize, Serialize};

use crate::request::{NewReview, ReviewSubject};
use crate::round::{self, Round};
use crate::subject::{self, GivenSubject, ScreenedSubject};
use crate::{Result, change, earlier, planner};

const PROMPTS_SHOWN: usize = 3;

/// A round that is ready to be started or resumed.
pub struct PreparedReview {
    pub(super) run: Run,
    pub(super) round: Round,
    pub(super) review_inputs: ReviewInputs,
    pub(super) is_new: bool,
}

/// A round's stored inputs, so that it resumes unaffected by later edits to files or settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReviewInputs {
    pub plan: Plan,
    pub dossier: Dossier,
    pub exclude: Vec<String>,
    pub inputs: InputsDocument,
}

impl PreparedReview {
    pub fn plan(&self) -> &Plan {
        &self.review_inputs.plan
    }

    pub fn dossier(&self) -> &Dossier {
        &self.review_inputs.dossier
    }

    /// Describes all that the models will be sent, for the user who is asked to agree.
    pub fn what_is_sent(&self) -> Vec<String> {
        let dossier = self.dossier();
        let paths: Vec<_> = dossier.files.iter().map(|file| &file.path).collect();
        let mut sent = vec![match dossier.kind {
            SubjectKind::Document => format!("the text of {}", dossier.name),
            _ => format!(
                "the changes to {}: {}",
                count(paths.len(), "file"),
                list_within(&paths, 10, 60)
            ),
        }];
        if dossier.goal.is_some() {
            sent.push("the run's goal, with your first and latest prompts".to_owned());
        }
        if !dossier.checks.is_empty() {
            sent.push(format!(
                "the result of {}",
                count(dossier.checks.len(), "check")
            ));
        }
        if !dossier.earlier.is_empty() {
            sent.push(count(dossier.earlier.len(), "earlier finding"));
        }
        if !dossier.excluded.is_empty() {
            sent.push(format!(
                "the names of {}",
                count(dossier.excluded.len(), "excluded file")
            ));
        }
        if dossier.kind != SubjectKind::Diff {
            let code = "the lines around each finding, and to an agent any file of the project that is not private";
            sent.push(code.to_owned());
        }
        sent
    }
}

/// Makes the plan that a round would have, without recording a step.
pub fn plan_review(repo: &Repo, request: &NewReview) -> Result<Plan> {
    planner::planner(repo, request, request.goal.as_deref())?.plan()
}

/// Prepares a new round, recording a step if no step has the present files. It calls no model.
pub fn prepare_review(repo: &Repo, request: &NewReview) -> Result<PreparedReview> {
    repo.require_config()?;
    let (given, base) = match &request.subject {
        ReviewSubject::Change { base } => (None, base.clone()),
        ReviewSubject::Diff(path) => (
            Some(subject::read_subject(repo, SubjectKind::Diff, path)?),
            None,
        ),
        ReviewSubject::Patch { name, bytes } => (
            Some(GivenSubject::new(SubjectKind::Diff, name.clone(), bytes)?),
            None,
        ),
        ReviewSubject::Document(path) => (
            Some(subject::read_subject(repo, SubjectKind::Document, path)?),
            None,
        ),
    };
    let known = target::target_unless_idle(repo)?;
    let goal = known
        .run()
        .map(|run| goal_for_review(repo, run))
        .transpose()?
        .flatten();
    let text_screen = TextScreen::new(repo)?;
    let goal = request.goal.clone().or(goal);
    let goal = goal.map(|goal| text_screen.redact(&goal));
    let planner = planner::planner(repo, request, goal.as_deref())?;
    let plan = planner.plan()?;

    let mut pinned_step = pinned_step::take(repo, Cause::BeforeReview)?;
    let is_change = given.is_none();
    let subject = match given {
        Some(given) => subject::read_given(
            repo,
            &pinned_step.run,
            &pinned_step.since_step.scan.snapshot,
            given,
        )?,
        None => {
            let change = change::own_change(
                repo,
                &pinned_step.run,
                &mut pinned_step.since_step.scan,
                base.as_deref(),
                request.baseline,
            )?;
            subject::read_change(repo, &pinned_step.run, &change)?
        }
    };
    let mut rounds = round::rounds(repo, &pinned_step.run)?;
    rounds.retain(|round| round.stage == request.stage && round.verdict().is_some());
    let number = rounds.len() as u32 + 1;
    let differing_paths = match base {
        Some(_) => {
            let whole = change::own_change(
                repo,
                &pinned_step.run,
                &mut pinned_step.since_step.scan,
                None,
                request.baseline,
            )?;
            change::fingerprint(repo, &whole, Some(&[&subject.fingerprint]))?
                .differences(&subject.fingerprint)
        }
        None => Vec::new(),
    };
    let (earlier, objection) = earlier::left_open(
        repo,
        &request.stage,
        &rounds,
        &subject,
        &differing_paths,
        &pinned_step,
    )?;
    let review_inputs = ReviewInputs {
        plan: planner.brief(plan, &subject)?,
        inputs: receipt_inputs(repo, &pinned_step, &subject)?,
        exclude: repo.config.review.exclude.clone(),
        dossier: Dossier {
            earlier,
            objection,
            kind: subject.kind,
            name: subject.name.clone(),
            stage: request.stage.clone(),
            round: number,
            // A diff from elsewhere was not written towards this run's goal.
            goal: goal.filter(|_| subject.kind != SubjectKind::Diff),
            checks: if is_change {
                fresh_checks(repo, &pinned_step, &text_screen)?
            } else {
                Vec::new()
            },
            files: subject.files,
            excluded: subject.excluded,
            screened: subject.screened,
        },
    };
    let round = Round {
        id: review_inputs.plan.id.clone(),
        stage: request.stage.clone(),
        number,
        step: pinned_step.step,
        at: review_inputs.plan.created_at,
        kind: subject.kind,
        name: subject.name,
        base,
        beside: differing_paths,
        imprint: subject.fingerprint,
        papers: repo
            .store()
            .put_blob(&mut &serde_json::to_vec(&review_inputs)?[..])?
            .0,
        ending: None,
    };
    Ok(PreparedReview {
        run: pinned_step.run,
        round,
        review_inputs,
        is_new: true,
    })
}

/// Loads a stored round, so that it can be resumed.
pub fn reopen_review(repo: &Repo, id: &RoundId) -> Result<PreparedReview> {
    repo.require_config()?;
    let (run, round) = round::round(repo, id)?;
    let mut bytes = Vec::new();
    if !repo.store().copy_blob(&round.papers, &mut bytes)? {
        return Err(belay_store::Error::Damaged(format!(
            "the stored inputs of review {id} are gone"
        ))
        .into());
    }
    Ok(PreparedReview {
        review_inputs: serde_json::from_slice(&bytes)?,
        run,
        round,
        is_new: false,
    })
}

fn goal_for_review(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let mut asked = prompts::asked_since(repo, run, narrative.as_ref(), None)?;
    // Keep the first prompt, which began the work, and the latest ones, which override it.
    asked.drain(
        asked.len().min(1)
            ..asked
                .len()
                .saturating_sub(PROMPTS_SHOWN)
                .max(asked.len().min(1)),
    );
    let goal = narrative
        .and_then(|step| step.checkpoint.soft)
        .map(|soft| one_line(&soft.goal, 4000));
    let asked = asked
        .iter()
        .map(|prompt| format!("The person asked: {}", one_line(&prompt.text, 2000)));
    let lines: Vec<_> = goal.into_iter().chain(asked).collect();
    Ok((!lines.is_empty()).then(|| lines.join("\n")))
}

fn fresh_checks(repo: &Repo, pinned_step: &PinnedStep, screen: &TextScreen) -> Result<Vec<String>> {
    let content = (&pinned_step.pinned, &pinned_step.since_step.scan.snapshot);
    let states = freshness::states_of(
        repo,
        &repo.config.declared(),
        Some(&pinned_step.run),
        content,
    )?;
    let fresh = states
        .iter()
        .filter(|check| check.passes + check.failures > 0);
    Ok(fresh
        .map(|check| screen.redact(&format!("{}: {}", check.name, check.summary)))
        .collect())
}

fn receipt_inputs(
    repo: &Repo,
    pinned_step: &PinnedStep,
    subject: &ScreenedSubject,
) -> Result<InputsDocument> {
    let definition = CheckDefinition {
        run: "belay review".to_owned(),
        ..CheckDefinition::default()
    };
    let check = Check::new(None, definition, &repo.config.reports());
    let mut inputs = inputs::inputs(repo, &check, &pinned_step.pinned)?;
    if subject.kind != SubjectKind::Change {
        inputs.unpinned.push(format!(
            "it is a review of {}, not of the worktree",
            subject.name
        ));
    }
    Ok(InputsDocument::new(
        repo,
        &check,
        &pinned_step.pinned,
        inputs,
    )?)
}
