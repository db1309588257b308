//! Getting a round ready: its plan, and the dossier that the models will be sent.

use std::path::PathBuf;

use belay_council::{Choices, Dossier, Name, Plan, RoundId, SubjectKind, Usd};
use belay_store::{Mark, Run};
use serde::{Deserialize, Serialize};

use super::Round;
use super::material::{GivenSubject, ScreenedSubject};
use crate::check::{Check, CheckDefinition, PinnedStep};
use crate::evidence::InputsDocument;
use crate::screen::TextScreen;
use crate::text::{count, list_within, one_line};
use crate::{Cause, Repo, Result};

const PROMPTS_SHOWN: usize = 3;

#[derive(Debug, Clone)]
pub enum ReviewSubject {
    /// The run's change, or all since a revision.
    Change {
        base: Option<String>,
    },
    /// For either file, `-` is standard input.
    Diff(PathBuf),
    Document(PathBuf),
    /// A diff that is in no file.
    Patch {
        name: String,
        bytes: Vec<u8>,
    },
}

impl ReviewSubject {
    /// The stage that a round on it counts as, unless one is named.
    pub fn usual_stage(&self) -> Name {
        Name::usual_stage(match self {
            Self::Change { .. } => SubjectKind::Change,
            Self::Diff(_) | Self::Patch { .. } => SubjectKind::Diff,
            Self::Document(_) => SubjectKind::Document,
        })
    }
}

#[derive(Debug, Clone)]
pub struct NewReview {
    pub subject: ReviewSubject,
    pub flags: Choices,
    pub pack: Option<Name>,
    pub stage: Name,
    /// Outranks the run's own, which its author can rewrite.
    pub goal: Option<String>,
    /// What is left to spend on the run.
    pub allowance: Option<Usd>,
}

/// A round that is ready to be held, or to be gone on with.
pub struct PreparedReview {
    pub(super) run: Run,
    pub(super) round: Round,
    pub(super) papers: ReviewInputs,
    pub(super) is_new: bool,
}

/// All that a round is held with, whatever has happened to the worktree or the settings since.
#[derive(Serialize, Deserialize)]
pub(super) struct ReviewInputs {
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

impl Repo {
    /// The plan that a round would have. This takes no step.
    pub fn plan_review(&self, request: &NewReview) -> Result<Plan> {
        self.planner(request, request.goal.as_deref())?.plan()
    }

    /// Takes a step if the worktree has none, and calls no model.
    pub fn prepare_review(&self, request: &NewReview) -> Result<PreparedReview> {
        self.require_config()?;
        let (given, base) = match &request.subject {
            ReviewSubject::Change { base } => (None, base.clone()),
            ReviewSubject::Diff(path) => (Some(self.read_subject(SubjectKind::Diff, path)?), None),
            ReviewSubject::Patch { name, bytes } => (
                Some(GivenSubject::new(SubjectKind::Diff, name.clone(), bytes)?),
                None,
            ),
            ReviewSubject::Document(path) => {
                (Some(self.read_subject(SubjectKind::Document, path)?), None)
            }
        };
        let known = self.target_unless_idle()?;
        let goal = known
            .run()
            .map(|run| self.goal_for_review(run))
            .transpose()?
            .flatten();
        let text_screen = TextScreen::new(self)?;
        let goal = request.goal.clone().or(goal);
        let goal = goal.map(|goal| text_screen.redact(&goal));
        let planner = self.planner(request, goal.as_deref())?;
        let plan = planner.plan()?;

        let mut pinned_step = self.pinned_step(Cause::BeforeReview)?;
        let is_change = given.is_none();
        let material = match given {
            Some(given) => self.read_given(
                &pinned_step.run,
                &pinned_step.since_step.scan.snapshot,
                given,
            )?,
            None => {
                let change = self.own_change(
                    &pinned_step.run,
                    &mut pinned_step.since_step.scan,
                    base.as_deref(),
                )?;
                self.read_change(&pinned_step.run, &change)?
            }
        };
        let mut rounds = self.rounds(&pinned_step.run)?;
        rounds.retain(|round| round.stage == request.stage && round.verdict().is_some());
        let number = rounds.len() as u32 + 1;
        let beside = match base {
            Some(_) => {
                let whole =
                    self.own_change(&pinned_step.run, &mut pinned_step.since_step.scan, None)?;
                self.imprint(&whole, Some(&[&material.imprint]))?
                    .differences(&material.imprint)
            }
            None => Vec::new(),
        };
        let (earlier, objection) =
            self.left_open(&request.stage, &rounds, &material, &beside, &pinned_step)?;
        let papers = ReviewInputs {
            plan: planner.brief(plan, &material)?,
            inputs: self.review_inputs(&pinned_step, &material)?,
            exclude: self.config.review.exclude.clone(),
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
                    self.fresh_checks(&pinned_step, &text_screen)?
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
            papers: self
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

    pub fn reopen_review(&self, id: &RoundId) -> Result<PreparedReview> {
        self.require_config()?;
        let ((run, round), mut bytes) = (self.round(id)?, Vec::new());
        if !self.store().copy_blob(&round.papers, &mut bytes)? {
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

    fn goal_for_review(&self, run: &Run) -> Result<Option<String>> {
        let narrative = self.last_marked(run, Mark::Narrative)?;
        let mut asked = self.asked_since(run, narrative.as_ref(), None)?;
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

    fn fresh_checks(&self, pinned_step: &PinnedStep, screen: &TextScreen) -> Result<Vec<String>> {
        let content = (&pinned_step.pinned, &pinned_step.since_step.scan.snapshot);
        let states = self.states_of(&self.config.declared(), Some(&pinned_step.run), content)?;
        let fresh = states
            .iter()
            .filter(|check| check.passes + check.failures > 0);
        Ok(fresh
            .map(|check| screen.redact(&format!("{}: {}", check.name, check.summary)))
            .collect())
    }

    fn review_inputs(
        &self,
        pinned_step: &PinnedStep,
        material: &ScreenedSubject,
    ) -> Result<InputsDocument> {
        let definition = CheckDefinition {
            run: "belay review".to_owned(),
            ..CheckDefinition::default()
        };
        let check = Check::new(None, definition, &self.config.reports());
        let mut inputs = self.inputs(&check, &pinned_step.pinned)?;
        if material.kind != SubjectKind::Change {
            inputs.unpinned.push(format!(
                "it is a review of {}, not of the worktree",
                material.name
            ));
        }
        InputsDocument::new(self, &check, &pinned_step.pinned, inputs)
    }
}
