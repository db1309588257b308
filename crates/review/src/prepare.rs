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

use crate::material::{self, GivenSubject, ScreenedSubject};
use crate::request::{NewReview, ReviewSubject};
use crate::round::{self, Round};
use crate::{Result, change, earlier, planner};

const PROMPTS_SHOWN: usize = 3;

/// A round that is ready to be held, or to be gone on with.
pub struct PreparedReview {
    pub(super) run: Run,
    pub(super) round: Round,
    pub(super) papers: ReviewInputs,
    pub(super) is_new: bool,
}

/// All that a round is held with, whatever has happened to the worktree or the settings since.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReviewInputs {
    pub plan: Plan,
    pub dossier: Dossier,
    pub exclude: Vec<String>,
    pub inputs: InputsDocument,
}

impl PreparedReview {
    pub fn plan(&self) -> &Plan {
        &self.papers.plan
    }

    pub fn dossier(&self) -> &Dossier {
        &self.papers.dossier
    }

    /// All that the models will get, in words, for the person who is asked to agree.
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

/// The plan that a round would have. This takes no step.
pub fn plan_review(repo: &Repo, request: &NewReview) -> Result<Plan> {
    planner::planner(repo, request, request.goal.as_deref())?.plan()
}

/// Takes a step if the worktree has none, and calls no model.
pub fn prepare_review(repo: &Repo, request: &NewReview) -> Result<PreparedReview> {
    repo.require_config()?;
    let (given, base) = match &request.subject {
        ReviewSubject::Change { base } => (None, base.clone()),
        ReviewSubject::Diff(path) => (
            Some(material::read_subject(repo, SubjectKind::Diff, path)?),
            None,
        ),
        ReviewSubject::Patch { name, bytes } => (
            Some(GivenSubject::new(SubjectKind::Diff, name.clone(), bytes)?),
            None,
        ),
        ReviewSubject::Document(path) => (
            Some(material::read_subject(repo, SubjectKind::Document, path)?),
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
    let material = match given {
        Some(given) => material::read_given(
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
            material::read_change(repo, &pinned_step.run, &change)?
        }
    };
    let mut rounds = round::rounds(repo, &pinned_step.run)?;
    rounds.retain(|round| round.stage == request.stage && round.verdict().is_some());
    let number = rounds.len() as u32 + 1;
    let beside = match base {
        Some(_) => {
            let whole = change::own_change(
                repo,
                &pinned_step.run,
                &mut pinned_step.since_step.scan,
                None,
                request.baseline,
            )?;
            change::fingerprint(repo, &whole, Some(&[&material.imprint]))?
                .differences(&material.imprint)
        }
        None => Vec::new(),
    };
    let (earlier, objection) = earlier::left_open(
        repo,
        &request.stage,
        &rounds,
        &material,
        &beside,
        &pinned_step,
    )?;
    let papers = ReviewInputs {
        plan: planner.brief(plan, &material)?,
        inputs: review_inputs(repo, &pinned_step, &material)?,
        exclude: repo.config.review.exclude.clone(),
        dossier: Dossier {
            earlier,
            objection,
            kind: material.kind,
            name: material.name.clone(),
            stage: request.stage.clone(),
            round: number,
            // A diff from elsewhere was not written towards this run's goal.
            goal: goal.filter(|_| material.kind != SubjectKind::Diff),
            checks: if is_change {
                fresh_checks(repo, &pinned_step, &text_screen)?
            } else {
                Vec::new()
            },
            files: material.files,
            excluded: material.excluded,
            screened: material.screened,
        },
    };
    let round = Round {
        id: papers.plan.id.clone(),
        stage: request.stage.clone(),
        number,
        step: pinned_step.step,
        at: papers.plan.created_at,
        kind: material.kind,
        name: material.name,
        base,
        beside,
        imprint: material.imprint,
        papers: repo
            .store()
            .put_blob(&mut &serde_json::to_vec(&papers)?[..])?
            .0,
        ending: None,
    };
    Ok(PreparedReview {
        run: pinned_step.run,
        round,
        papers,
        is_new: true,
    })
}

pub fn reopen_review(repo: &Repo, id: &RoundId) -> Result<PreparedReview> {
    repo.require_config()?;
    let ((run, round), mut bytes) = (round::round(repo, id)?, Vec::new());
    if !repo.store().copy_blob(&round.papers, &mut bytes)? {
        return Err(
            belay_store::Error::Damaged(format!("the papers of review {id} are gone")).into(),
        );
    }
    Ok(PreparedReview {
        papers: serde_json::from_slice(&bytes)?,
        run,
        round,
        is_new: false,
    })
}

fn goal_for_review(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let mut asked = prompts::asked_since(repo, run, narrative.as_ref(), None)?;
    // The first request began the work, and the latest ones outrank it.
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

fn review_inputs(
    repo: &Repo,
    pinned_step: &PinnedStep,
    material: &ScreenedSubject,
) -> Result<InputsDocument> {
    let definition = CheckDefinition {
        run: "belay review".to_owned(),
        ..CheckDefinition::default()
    };
    let check = Check::new(None, definition, &repo.config.reports());
    let mut inputs = inputs::inputs(repo, &check, &pinned_step.pinned)?;
    if material.kind != SubjectKind::Change {
        inputs.unpinned.push(format!(
            "it is a review of {}, not of the worktree",
            material.name
        ));
    }
    Ok(InputsDocument::new(
        repo,
        &check,
        &pinned_step.pinned,
        inputs,
    )?)
}
