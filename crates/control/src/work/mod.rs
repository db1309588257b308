//! Carrying out one decision on an item that has been claimed for it.

mod author;
mod checks;
mod outside;
mod review;

use belay_evidence::check;
use belay_history::overview;
use belay_history::redaction::text_screen::TextScreen;
use belay_records::Digest;
use belay_records::internal::control as kinds;
use belay_records::internal::control::{
    Act, Effect, Evidence, Fault, Item, Outcome, Release, RoleResult, Tag, Task,
};
use belay_records::internal::text::list;
use belay_review::change::DiffFingerprint;
use belay_review::cost;
use belay_store::Durability;
use belay_worktree::Merger;

use crate::cancel::CancelWatcher;
use crate::facts::FactsReader;
use crate::history::{Entry, ItemHistory, JobEnd, JobStart, Submission};
use crate::item::{OpenItem, current_time};
use crate::role::{Role, RoleBackend, RoleOutput};
use crate::{Error, Result, base, commit};

/// One job or act in progress.
pub(crate) struct Job<'a> {
    pub item: &'a OpenItem<'a>,
    /// The history when the work began, including the entry for its start.
    pub history: &'a ItemHistory,
    pub cancel: &'a CancelWatcher<'a>,
}

/// A job that a pass has admitted, with the limits that the pass set for it.
pub(crate) struct JobAdmission {
    pub start: JobStart,
    pub name: Item,
    pub money_left_usd: f64,
    pub may_use_found_models: bool,
    /// The name of each status that has failed on the forge, with what the forge says of it.
    pub ci_failures: Vec<(String, String)>,
}

impl Job<'_> {
    /// Runs the job and applies its result. Returns `None` if a hold or a pause delays the result.
    pub fn run(&self, admitted: &JobAdmission) -> Result<Option<JobEnd>> {
        let item = self.item;
        let job_id = admitted.start.run.clone();
        let done = item.settings.role(&admitted.start.role).and_then(|role| {
            if admitted.start.intent.edits() {
                self.author(role, admitted)
            } else {
                self.review(role, admitted)
            }
        });
        let (returned, change) = done.unwrap_or_else(|error| {
            (
                RoleOutput::fault(
                    Fault::ControllerFailed,
                    (self.item.settings.explain)(&error),
                ),
                None,
            )
        });
        let cost_usd = returned.cost_usd;
        let detail = item.detail(&returned.detail)?;
        let is_program = item
            .settings
            .role(&admitted.start.role)
            .is_ok_and(|role| matches!(role.backend, RoleBackend::Program(_)));
        if is_program && let Some(amount) = cost_usd.and_then(|cost| cost.try_into().ok()) {
            cost::add_cost(&item.repo, &item.run, amount)?;
        }
        let (mut effects, change) = match (returned.effects, change) {
            (Ok(effects), Some(change)) => (effects, change),
            (effects, _) => {
                let outcome = Outcome::new(
                    job_id,
                    Some(effects.err().unwrap_or(Fault::ControllerFailed)),
                );
                let end = JobEnd {
                    outcome,
                    applied: None,
                    cost_usd,
                    detail,
                    at: current_time(),
                };
                item.record(&Entry::Ended(end.clone()))?;
                return Ok(Some(end));
            }
        };
        let screen = TextScreen::new(&item.repo)?;
        for effect in &mut effects {
            redact(&screen, effect);
        }
        let summary = returned
            .public
            .summary
            .map(|summary| screen.redact(&summary));
        let result = RoleResult {
            schema: Tag,
            run: job_id,
            release: Release::own(),
            effects,
            cost_usd,
        };
        let store = item.repo.store();
        store.write(Durability::PowerLoss, |tx| {
            tx.append(
                item.run.id,
                &Submission {
                    result,
                    imprint: change.fingerprint,
                    is_idle: change.is_idle,
                },
            )?;
            if let Some(public_summary) = summary.filter(|_| !change.is_idle) {
                tx.append(item.run.id, &Entry::Summarized { public_summary })?;
            }
            tx.append(item.run.id, &Entry::Returned { cost_usd, detail })
        })?;
        item.apply()
    }

    /// Does an act, and returns a message about its outcome. `before` is the content's digest.
    pub fn act(&self, act: Act, before: Digest) -> Result<String> {
        let item = self.item;
        let mut cancel = self.cancel;
        let repo = &item.repo;
        let outcome: Result<String> = match act {
            Act::Apply => item.apply().map(|end| {
                if end.is_some() {
                    "applied"
                } else {
                    "not applied"
                }
                .to_owned()
            }),
            Act::Commit => {
                commit::commit_leftovers(item, self.history).map(|_| "committed".to_owned())
            }
            Act::MergeBase => self.merge_base(),
            Act::RunChecks
                if self.needs_setting_up()
                    && let Some(why) = self.set_up()? =>
            {
                Ok(why)
            }
            Act::CheckOut | Act::Publish | Act::Seal | Act::Merge => Err(Error::NoForge),
            Act::RunChecks => {
                checks::run(repo, &item.run, self.history.is_handed_over(), &mut cancel)
            }
        };
        let after = FactsReader {
            repo,
            run: &item.run,
            history: self.history,
            settings: item.settings,
        }
        .read(None)
        .ok();
        let has_worked = after.as_ref().is_some_and(|after| {
            let mut checks = after.change.checks.iter().chain(&after.change.acceptance);
            match act {
                Act::Commit => after.change.is_committed,
                Act::RunChecks => checks.all(|check| check.state != Evidence::Missing),
                _ => outcome.is_ok(),
            }
        });
        let content = after.map_or(before, |after| after.content);
        // A merge may change the files, and still be no repeat of the one before.
        let is_done =
            has_worked && (content == before || act == Act::MergeBase) || self.cancel.should_stop();
        let message = item.detail(&outcome.unwrap_or_else(|error| error.to_string()))?;
        let detail = if has_worked {
            String::new()
        } else {
            message.clone()
        };
        item.record(&Entry::Acted {
            content: Some(content),
            is_done,
            detail,
        })?;
        Ok(message)
    }

    /// Merges the default branch in, and commits that unless it has a conflict.
    fn merge_base(&self) -> Result<String> {
        let item = self.item;
        let name = base::name(&item.repo);
        let conflicts = base::begin_merge(item)?;
        if !conflicts.is_empty() {
            return Ok(format!("it conflicts with {name} in {}", list(&conflicts)));
        }
        if self.history.origin().is_some() && self.history.author.is_none() {
            // Belay pushes nothing to this pull request, so the merge stays in its worktree.
            Merger::of(&item.repo.worktree).conclude_for_trial()?;
        } else {
            // The hooks may need what `setup` makes. If that fails, the checks will say so.
            if self.history.is_task() {
                self.set_up()?;
            }
            commit::commit(item, &base::merge_message(&item.repo)?, &[])?;
        }
        Ok(format!("merged {name} in"))
    }

    fn needs_setting_up(&self) -> bool {
        self.history.is_task() && !self.history.is_set_up
    }

    /// Runs the `setup` of each check. Returns why that failed, if it did.
    fn set_up(&self) -> Result<Option<String>> {
        let why = check::set_up(&self.item.repo, &mut { self.cancel })?;
        if why.is_none() {
            self.item.record(&Entry::SetUp)?;
        }
        Ok(why)
    }

    fn task(&self, role: &Role, admitted: &JobAdmission) -> Task {
        let continues = self
            .history
            .continued()
            .last()
            .map(|job| job.start.run.clone());
        let task = task_for(
            role,
            &admitted.start,
            admitted.name.clone(),
            self.item
                .settings
                .budget(role, admitted.start.intent, admitted.money_left_usd),
        );
        Task { continues, ..task }
    }

    /// The goal from the task's terms, which its author cannot rewrite.
    fn goal(&self) -> Option<String> {
        self.history.terms.as_ref().map(|terms| terms.goal.clone())
    }

    /// The goal that a review judges the change by, with the changes that people have asked for since.
    fn goal_for_review(&self) -> Result<Option<String>> {
        let requests = Vec::from_iter(
            self.history
                .requests
                .iter()
                .map(|request| request.text.as_str()),
        );
        let goal = self.goal().map_or_else(
            || overview::title(&self.item.repo, &self.item.run),
            |goal| Ok(Some(goal)),
        )?;
        if requests.is_empty() {
            return Ok(goal);
        }
        Ok(Some(format!(
            "{}\n\nA maintainer has since asked for these changes:\n\n{}",
            goal.unwrap_or_default(),
            requests.join("\n\n")
        )))
    }
}

/// Redacts an effect's text, which becomes a commit message, a note or a post on a forge.
fn redact(screen: &TextScreen, effect: &mut Effect) {
    let (Effect::Commit { body, .. }
    | Effect::Comment { body, .. }
    | Effect::SubmitReview { body, .. }) = effect;
    *body = screen.redact(body);
    if let Effect::SubmitReview { findings, .. } = effect {
        for text in findings
            .iter_mut()
            .flat_map(|finding| [&mut finding.claim, &mut finding.rationale])
        {
            *text = screen.redact(text);
        }
    }
}

/// What a role returned, and the change that this is about, unless the job failed early.
type JobOutput = (RoleOutput, Option<JobChange>);

struct JobChange {
    fingerprint: DiffFingerprint,
    /// Whether an author left the files as it found them.
    is_idle: bool,
}

/// Builds the task document for a job, without its paths.
pub(crate) fn task_for(role: &Role, start: &JobStart, item: Item, max_cost_usd: f64) -> Task {
    Task {
        schema: Tag,
        run: start.run.clone(),
        release: Release::own(),
        item,
        role: start.role.clone(),
        intent: start.intent,
        tier: role
            .manifest
            .intent(start.intent)
            .map_or(kinds::Tier::Standard, |spec| spec.tier),
        content_id: start.content_id.clone(),
        permitted_effects: role.permits(start.intent).to_vec(),
        max_cost_usd,
        continues: None,
        prompt: kinds::Path::from_text(""),
        diff: None,
    }
}
