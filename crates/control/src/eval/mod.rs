//! Measuring a role on cases whose answers are known. Each case has a folder and a store of its
//! own, so it enters no run's history.

mod agreement;
mod cases;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use belay_evidence::check::process::{Ending, supervise};
use belay_evidence::junit::{Test, TestStatus};
use belay_evidence::receipt::documents::{Outcome, ResultDocument};
use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Location;
use belay_history::step::Exit;
use belay_history::{base_config, open, redaction};
use belay_records::internal::control::{
    Effect, Fault, Intent, Item, JobId, RoleKind, RoleName, Token,
};
use belay_records::internal::text::one_line;
use belay_records::{Digest, Receipt, Slug};
use belay_review::base::Baseline;
use belay_review::hold::ReviewOptions;
use belay_review::request::ReviewSubject;
use belay_review::{hold, prepare};
use serde::Serialize;
use serde_json::json;

use self::agreement::Agreement;
use self::cases::Case;
use crate::cancel::CancelWatcher;
use crate::history::JobStart;
use crate::item::{current_time, random};
use crate::role::program::Assignment;
use crate::role::prompt::Briefing;
use crate::role::{Role, RoleBackend, RoleOutput, council, prompt};
use crate::work::task_for;
use crate::{Controller, Error, Result, task_worktree};

/// A role's results on the cases of one intent, and the receipt that stores them.
#[derive(Debug, Clone, Serialize)]
pub struct Evaluation {
    pub role: RoleName,
    pub intent: Intent,
    pub cases: Vec<CaseResult>,
    /// For a shadow, how its reviews of real changes compare with those of the roles it shadows.
    pub agreement: Vec<Agreement>,
    pub receipt: Receipt,
}

/// The outcome of one eval case.
#[derive(Debug, Clone, Serialize)]
pub struct CaseResult {
    pub name: Token,
    /// It is `Skipped` if the role gave no answer, which never counts as right.
    pub status: TestStatus,
    pub detail: String,
}

struct Evaluator<'a> {
    controller: &'a Controller,
    role: &'a Role,
    intent: Intent,
    cancel: &'a CancelWatcher<'a>,
    spent_usd: Option<f64>,
}

/// Evaluates a role once for each intent that has cases. Each may spend one item's cost ceiling.
pub fn evaluate(
    controller: &Controller,
    name: &RoleName,
    signal: &AtomicUsize,
    on_case: &mut dyn FnMut(&CaseResult),
) -> Result<Vec<Evaluation>> {
    let role = controller.settings.role(name)?;
    let cancel = CancelWatcher::new(signal, None);
    let mut sets = Vec::new();
    for spec in &role.manifest.intents {
        sets.extend(
            cases::load(&controller.repo, &controller.settings, role, spec)?
                .map(|cases| (spec.name, cases)),
        );
    }
    if sets.is_empty() && role.manifest.kind == RoleKind::Shadow {
        sets.push((Intent::ReviewChange, Vec::new()));
    } else if sets.is_empty() {
        return Err(Error::NoEvals(name.clone()));
    }
    let evaluate = |(intent, cases): (Intent, Vec<Case>)| {
        let evaluator = Evaluator {
            controller,
            role,
            intent,
            cancel: &cancel,
            spent_usd: None,
        };
        evaluator.run(&cases, on_case)
    };
    sets.into_iter().map(evaluate).collect()
}

impl Evaluator<'_> {
    fn run(mut self, cases: &[Case], on_case: &mut dyn FnMut(&CaseResult)) -> Result<Evaluation> {
        let repo = &self.controller.repo;
        let started = Instant::now();
        let mut results = Vec::new();
        for case in cases {
            let (status, detail) = self.try_case(case)?;
            if self.cancel.should_stop() {
                return Err(belay_evidence::Error::Interrupted.into());
            }
            let result = CaseResult {
                name: case.name.clone(),
                status,
                detail: one_line(&redaction::redact(repo, &detail)?, 500),
            };
            on_case(&result);
            results.push(result);
        }
        let with = |status| {
            results
                .iter()
                .filter(|result| result.status == status)
                .count()
        };
        let right = with(TestStatus::Passed);
        let unanswered = with(TestStatus::Skipped);
        let mut missed = 0_usize;
        let mut false_alarms = 0_usize;
        for (case, result) in cases.iter().zip(&results) {
            let is_wrong_review = !self.intent.edits() && result.status == TestStatus::Failed;
            if is_wrong_review && case.defects.is_empty() {
                false_alarms += 1;
            } else if is_wrong_review {
                missed += 1;
            }
        }
        let agreement = if self.intent == Intent::ReviewChange {
            agreement::of(self.controller, self.role)?
        } else {
            Vec::new()
        };
        let mut score = json!({
            "accuracy": right as f64 / cases.len() as f64, "cases": cases.len(), "right": right,
            "missed": missed, "falseAlarms": false_alarms, "unanswered": unanswered, "costUsd": self.spent_usd,
        });
        if !agreement.is_empty() {
            score["agreement"] = json!(agreement);
        }
        let document = ResultDocument {
            tests: results
                .iter()
                .map(|result| Test {
                    name: result.name.to_string(),
                    status: result.status,
                })
                .collect(),
            duration_ms: started.elapsed().as_millis() as u64,
            score: score.as_object().cloned(),
            ..ResultDocument::of(
                if cases.is_empty() {
                    Outcome::Skipped
                } else if right == cases.len() {
                    Outcome::Passed
                } else {
                    Outcome::Failed
                },
                None,
            )
        };
        let stored = task_worktree::store_accuracy(
            repo,
            format!("belay eval {} ({})", self.role.name(), self.intent),
            document,
        )?;
        Ok(Evaluation {
            role: self.role.name().clone(),
            intent: self.intent,
            cases: results,
            agreement,
            receipt: stored.receipt,
        })
    }

    fn try_case(&mut self, case: &Case) -> Result<(TestStatus, String)> {
        let settings = &self.controller.settings;
        let ceiling = settings
            .own
            .max_cost
            .map_or(f64::MAX, f64::from)
            .min(settings.kernel.bounds.max_cost_usd);
        let left = ceiling - self.spent_usd.unwrap_or(0.0);
        if left <= 0.0 {
            return Ok((
                TestStatus::Skipped,
                "the cost ceiling was reached".to_owned(),
            ));
        }
        let folder =
            belay_platform::TempFolder::new("eval").map_err(Error::file(&std::env::temp_dir()))?;
        let dir = folder.path().join("work");
        fs::create_dir(&dir).map_err(Error::file(&dir))?;
        let returned = self.ask(case, &dir, settings.budget(self.role, self.intent, left))?;
        self.spent_usd = [self.spent_usd, returned.cost_usd]
            .into_iter()
            .flatten()
            .reduce(|sum, cost| sum + cost);
        let mistake = match returned.effects {
            Err(fault) => {
                return Ok((TestStatus::Skipped, format!("{fault}: {}", returned.detail)));
            }
            Ok(_) if self.intent.edits() => {
                (!self.is_accepted(case, &dir).map_err(Error::file(&dir))?)
                    .then(|| "`accept` fails".to_owned())
            }
            Ok(effects) => effects.iter().find_map(|effect| match effect {
                Effect::SubmitReview {
                    verdict, findings, ..
                } => case.mistake(*verdict, findings),
                _ => None,
            }),
        };
        Ok(mistake.map_or((TestStatus::Passed, String::new()), |why| {
            (TestStatus::Failed, why)
        }))
    }

    fn ask(&self, case: &Case, dir: &Path, budget_usd: f64) -> Result<RoleOutput> {
        let controller = self.controller;
        let mut cancel = self.cancel;
        let RoleBackend::Program(program) = &self.role.backend else {
            return self.convene(case, dir, budget_usd);
        };
        let screen = TextScreen::new(&controller.repo)?;
        for (path, text) in &case.files {
            let path = dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(dir))
                .and_then(|()| fs::write(&path, screen.redact(text)))
                .map_err(Error::file(&path))?;
        }
        let diff = screen.redact(&case.diff);
        let prompt = if self.intent.edits() {
            // Some agents edit only in a repository.
            belay_worktree::Worktree::init(dir).map_err(belay_history::Error::from)?;
            Briefing {
                goal: Some(screen.redact(&case.task)),
                ..Briefing::default()
            }
            .prompt(Intent::Implement)
        } else {
            prompt::for_reviewer(None, &diff)
        };
        let content = Digest::of(prompt.as_bytes());
        let start = JobStart {
            run: JobId::from(random()),
            role: self.role.name().clone(),
            intent: self.intent,
            content_id: content.into(),
            content,
            about: Vec::new(),
            at: current_time(),
        };
        let item = Item::Run {
            repo: Token::from_text("eval"),
            slug: Slug::default(),
        };
        let assignment = Assignment {
            task: task_for(self.role, &start, item, budget_usd),
            prompt: &prompt,
            diff: Some(diff.as_str()).filter(|_| !self.intent.edits()),
            dir,
            timeout: controller.settings.timeout(),
        };
        Ok(program
            .with_absolute_paths(controller.repo.root())
            .run(assignment, &mut cancel)
            .1)
    }

    fn convene(&self, case: &Case, dir: &Path, budget_usd: f64) -> Result<RoleOutput> {
        let screen = TextScreen::new(&self.controller.repo)?;
        let diff = dir.with_file_name("change.diff");
        fs::write(&diff, screen.redact(&case.diff)).map_err(Error::file(&diff))?;
        let mut case_repo = open::as_own_worktree(
            &Location {
                dir: dir.to_owned(),
                run: None,
            },
            Rc::new(()),
        )?;
        base_config::adopt(&mut case_repo, &self.controller.settings.base, &[]);
        let prepared = match prepare::prepare_review(
            &case_repo,
            &council::request(
                self.role,
                ReviewSubject::Diff(diff),
                None,
                budget_usd,
                Baseline::Local,
            ),
        ) {
            Err(error @ belay_review::Error::NoModel { .. }) => {
                return Err(error.into());
            }
            Err(error) => return Ok(RoleOutput::fault(Fault::NotStarted, error.to_string())),
            Ok(prepared) => prepared,
        };
        let manifest = hold::hold_review(
            &case_repo,
            prepared,
            &ReviewOptions {
                out: None,
                gate: false,
                observer: self.cancel,
            },
        )?;
        Ok(council::role_output(&manifest, &[]))
    }

    fn is_accepted(&self, case: &Case, dir: &Path) -> std::io::Result<bool> {
        let ((pipe, writer), mut command, mut cancel) =
            (std::io::pipe()?, Command::new("/bin/sh"), self.cancel);
        command
            .args(["-ec", &case.accept])
            .current_dir(dir)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(writer);
        let ending = supervise(
            command,
            pipe,
            Some(self.controller.settings.timeout()),
            &mut cancel,
            &mut |_| {},
        )?;
        Ok(ending == Ending::Exited(Exit::Code(0)))
    }
}
