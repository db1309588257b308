//! Running a reviewer's job, which judges the item's change and never sees its worktree.

use belay_records::internal::control::{Effect, Fault, Intent};
use belay_records::internal::text::fenced;
use belay_review::hold::ReviewOptions;
use belay_review::prepare::PreparedReview;
use belay_review::request::ReviewSubject;
use belay_review::{hold, prepare};

use super::{Job, JobAdmission, JobChange, JobOutput};
use crate::facts::FactsReader;
use crate::history::{Entry, submissions};
use crate::role::program::Assignment;
use crate::role::{Program, Role, RoleBackend, RoleOutput, council, prompt};
use crate::{Result, run_evidence, task_worktree};

impl Job<'_> {
    pub(super) fn review(&self, role: &Role, admitted: &JobAdmission) -> Result<JobOutput> {
        let fingerprint =
            run_evidence::current_fingerprint(&self.item.repo, &self.item.run, self.item.baseline)?;
        if fingerprint.content(|_| true) != admitted.start.content {
            return Ok((RoleOutput::fault(Fault::ItemChanged, ""), None));
        }
        let returned = match &role.backend {
            RoleBackend::Program(program) => self.ask_program(role, program, admitted)?,
            RoleBackend::Council { .. } => self.convene(role, admitted)?,
        };
        let change = JobChange {
            fingerprint,
            is_idle: false,
        };
        Ok((returned, Some(change)))
    }

    fn ask_program(
        &self,
        role: &Role,
        program: &Program,
        admitted: &JobAdmission,
    ) -> Result<RoleOutput> {
        let item = self.item;
        let mut cancel = self.cancel;
        let (copy, diff) =
            task_worktree::copy_for_reading(&item.repo, &item.run, self.item.baseline)?;
        let findings = self
            .contested_findings(admitted)?
            .map_or_else(|| self.earlier_findings(role), Ok)?;
        let prompt = prompt::for_reviewer(self.goal_for_review()?.as_deref(), &diff) + &findings;
        let assignment = Assignment {
            task: self.task(role, admitted),
            prompt: &prompt,
            diff: Some(&diff),
            dir: copy.root(),
            timeout: item.settings.timeout(),
        };
        Ok(program.run(assignment, &mut cancel).1)
    }

    /// The prompt's section on the findings that an owner is to settle, if that is its job.
    fn contested_findings(&self, admitted: &JobAdmission) -> Result<Option<String>> {
        if admitted.start.intent != Intent::AdjudicateFindings {
            return Ok(None);
        }
        let item = self.item;
        let review = run_evidence::read(&item.repo, &item.run, None, item.baseline)?.review;
        let findings = review.iter().flat_map(|review| &review.findings);
        let contested =
            findings.filter(|finding| admitted.start.about.contains(&council::id_of(finding)));
        Ok(Some(prompt::for_owner(&Vec::from_iter(
            contested.map(council::finding),
        ))))
    }

    /// The prompt's section on the role's earlier findings. A program's review replaces its last
    /// one, so it must say which of those are still open.
    fn earlier_findings(&self, role: &Role) -> Result<String> {
        let item = self.item;
        let reader = FactsReader {
            repo: &item.repo,
            run: &item.run,
            history: self.history,
            settings: item.settings,
        };
        let submissions = submissions(&item.repo, &item.run)?;
        let latest = reader.latest_review(role.name(), &submissions, |_| true);
        let mut objections = self.history.objections.iter();
        let findings = match latest.map(|review| review.effect) {
            Some(Effect::SubmitReview { findings, .. }) => Some(findings),
            _ => objections
                .find(|it| it.review.role == *role.name())
                .map(|it| &it.findings),
        };
        let Some(findings) = findings.filter(|findings| !findings.is_empty()) else {
            return Ok(String::new());
        };
        let request = include_str!("../../prompts/review-earlier.md");
        Ok(format!(
            "{request}\n{}",
            fenced("earlier", &prompt::json_lines(findings))
        ))
    }

    fn convene(&self, role: &Role, admitted: &JobAdmission) -> Result<RoleOutput> {
        let repo = &self.item.repo;
        let (prepared, paid_usd) = match self.unfinished_round(admitted) {
            Some(unfinished) => unfinished,
            None => {
                // Without a task or a request, the review finds the run's goal as `belay review` does.
                let is_given = self.goal().is_some() || !self.history.requests.is_empty();
                let goal = self.goal_for_review()?.filter(|_| is_given);
                let goal = goal
                    .into_iter()
                    .chain(self.contested_findings(admitted)?)
                    .reduce(|goal, contested| format!("{goal}\n\n{contested}"));
                let request = council::request(
                    role,
                    ReviewSubject::Change { base: None },
                    goal,
                    self.task(role, admitted).max_cost_usd,
                    self.item.baseline,
                );
                (prepare::prepare_review(repo, &request)?, 0.0)
            }
        };
        if let Some(refusal) =
            council::refuse_found_models(prepared.plan(), admitted.may_use_found_models)
        {
            return Ok(refusal);
        }
        self.item.record(&Entry::Convened {
            round: prepared.plan().id.clone(),
        })?;
        let manifest = hold::hold_review(
            repo,
            prepared,
            &ReviewOptions {
                out: None,
                gate: false,
                observer: self.cancel,
            },
        )?;
        let returned = council::role_output(&manifest, &role.manifest.lens.raises);
        Ok(RoleOutput {
            cost_usd: returned.cost_usd.map(|total| (total - paid_usd).max(0.0)),
            ..returned
        })
    }

    /// The round of an interrupted job on the same content, and the cost already counted for it.
    fn unfinished_round(&self, admitted: &JobAdmission) -> Option<(PreparedReview, f64)> {
        let continued = self.history.continued();
        let round = continued
            .iter()
            .rfind(|job| job.start.content == admitted.start.content)?
            .round
            .as_ref()?;
        let paid = continued
            .iter()
            .filter(|job| job.round.as_ref() == Some(round))
            .filter_map(|job| job.cost_usd);
        Some((
            prepare::reopen_review(&self.item.repo, round).ok()?,
            paid.sum(),
        ))
    }
}
