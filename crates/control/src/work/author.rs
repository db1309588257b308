//! Running an author's job, which edits the item's worktree and is recorded like any program.

use std::ffi::OsString;
use std::rc::Rc;

use belay_evidence::freshness::CheckState;
use belay_evidence::receipt;
use belay_evidence::receipt::documents::Outcome;
use belay_history::overview;
use belay_history::redaction::text_screen::TextScreen;
use belay_records::internal::control::{ContentId, Effect, Fault, Intent, Permit, RoleName, Token};
use belay_records::internal::text::{list, list_within, one_line};
use belay_review::round;
use belay_runs::hook::messages;
use belay_runs::recorder::Recorder;
use belay_runs::resume;

use super::outside::OutsideEdits;
use super::{Job, JobAdmission, JobChange, JobOutput};
use crate::facts::FactsReader;
use crate::history::{Entry, submissions};
use crate::item::OpenItem;
use crate::role::program::Assignment;
use crate::role::prompt::Briefing;
use crate::role::{Role, RoleBackend, RoleOutput, council};
use crate::{Result, adjudication, base, commit, run_evidence, secret_check};

const SUBJECT_LIMIT: usize = 72;

impl Job<'_> {
    pub(super) fn author(&self, role: &Role, admitted: &JobAdmission) -> Result<JobOutput> {
        let item = self.item;
        let start = &admitted.start;
        let mut cancel = self.cancel;
        let (repo, RoleBackend::Program(program)) = (&item.repo, &role.backend) else {
            return Ok((
                RoleOutput::fault(Fault::NotStarted, format!("{} is no author", role.name())),
                None,
            ));
        };
        let mut content_before = self
            .history
            .continued()
            .first()
            .map_or(start.content, |first| first.start.content);
        if self.needs_setting_up() {
            if let Some(why) = self.set_up()? {
                let fault = if self.cancel.should_stop() {
                    Fault::Interrupted
                } else {
                    Fault::SetupFailed
                };
                return Ok((RoleOutput::fault(fault, why), None));
            }

            // What `setup` leaves is not the author's work.
            content_before =
                run_evidence::current_fingerprint(repo, &item.run, self.item.baseline)?
                    .content(|_| true);
        }

        if start.intent == Intent::ResolveConflicts
            && !base::is_merging(repo, self.history)
            && base::unresolved(repo, self.history)?.is_empty()
        {
            base::begin_merge(item)?;
            content_before = run_evidence::current_fingerprint(repo, &item.run, item.baseline)?
                .content(|_| true);
        }
        let assignment = Assignment {
            task: self.task(role, admitted),
            prompt: &self.briefing(admitted)?.prompt(start.intent),
            diff: None,
            dir: repo.root(),
            timeout: item.settings.timeout(),
        };
        let argv = [role.name().as_str(), start.intent.as_str()].map(OsString::from);
        // Only the last step must succeed, since it also records what a failed step missed.
        let (recorder, _) = Recorder::begin(repo, None, &argv, |_| {})?;
        let outside = OutsideEdits::watch(repo).filter(|_| self.history.is_task());
        let (exit, mut returned) = program.run(assignment, &mut cancel);
        recorder.finish(exit, Rc::new(()))?;
        if let Some(paths) = outside.and_then(OutsideEdits::paths) {
            item.record(&Entry::EditedOutside { paths })?;
        }
        let history = item.history()?;
        let unresolved = base::unresolved(repo, &history)?;
        if returned.effects.is_ok() && !unresolved.is_empty() {
            returned.effects = Err(Fault::RoleFailed);
            returned.detail = format!(
                "it left conflicts in {}. {}",
                list(&unresolved),
                returned.detail
            );
        }
        let taken_back = secret_check::uncommit(repo, &item.run, self.history)?;
        let remaining = secret_check::find(repo, &item.run, self.history)?;
        if !remaining.is_empty() {
            returned.detail = format!(
                "{}. {}",
                secret_check::for_person(&remaining),
                returned.detail
            );
        } else if !taken_back.is_empty() {
            returned.detail = format!(
                "its own commits were taken back, since there may be a secret in {}. {}",
                list(&taken_back),
                returned.detail
            );
        }

        let fingerprint = run_evidence::current_fingerprint(repo, &item.run, self.item.baseline)?;
        // To keep one side of a conflict changes no file.
        let has_resolved =
            start.intent == Intent::ResolveConflicts && base::is_merging(repo, &history);
        let is_idle = fingerprint.content(|_| true) == content_before
            && taken_back.is_empty()
            && !has_resolved;
        let may_commit =
            self.history.is_task() && role.permits(start.intent).contains(&Permit::Commit);
        // A new message may be all that a refused commit needs.
        let is_refused = commit::refusal_of(self.history, start.content).is_some()
            && start.intent == Intent::FixChecks;
        let given = returned.public.commit_message.take();
        if let Ok(effects) = &mut returned.effects
            && effects.is_empty()
            && may_commit
            && (!is_idle || is_refused && given.is_some())
        {
            let body = match given {
                Some(message) if is_refused => message,
                _ if base::is_merging(repo, &history) => base::merge_message(repo)?,
                Some(message) => message,
                None => commit::from_template(item, &self.commit_subject(start.intent)?),
            };
            effects.push(Effect::Commit {
                id: Token::from_text("commit"),
                body,
            });
        }
        let change = JobChange {
            fingerprint,
            is_idle,
        };
        Ok((returned, Some(change)))
    }

    /// The subject of a commit for which the author gave no message. A task's text is a prompt, so
    /// none of it is used, but an issue's title is public already.
    fn commit_subject(&self, intent: Intent) -> Result<String> {
        let goal = self.goal().unwrap_or_default();
        let name = self.item.slug().as_str();
        Ok(match intent {
            Intent::FixChecks => "Make the checks pass".to_owned(),
            Intent::FixFindings => "Mend what the review found".to_owned(),
            Intent::ResolveConflicts => "Resolve the conflicts".to_owned(),
            Intent::Revise => "Make the requested changes".to_owned(),
            // Only the title: the body is untrusted, and a forge acts on keywords in commits.
            _ if self.history.origin().is_some() => one_line(
                goal.trim().lines().next().unwrap_or_default(),
                SUBJECT_LIMIT,
            ),
            _ if goal == name => goal,
            _ => {
                let paths =
                    run_evidence::read(&self.item.repo, &self.item.run, None, self.item.baseline)?
                        .paths;
                format!(
                    "{name}: change {}",
                    list_within(&paths, 2, SUBJECT_LIMIT / 2)
                )
            }
        })
    }

    fn briefing(&self, admitted: &JobAdmission) -> Result<Briefing> {
        let repo = &self.item.repo;
        let history = self.history;
        let is_fresh_start = history.is_task() && history.jobs.len() == 1;
        let mut briefing = Briefing {
            goal: self.goal().map_or_else(
                || overview::title(repo, &self.item.run),
                |goal| Ok(Some(goal)),
            )?,
            criteria: history
                .criteria()
                .iter()
                .map(|(_, command)| command.clone())
                .collect(),
            brief: (!is_fresh_start)
                .then(|| resume::resume_in(repo, repo.root(), self.item.baseline))
                .transpose()?
                .map(|resume| messages::without_commands(&resume.brief).to_string()),
            is_continued: !history.continued().is_empty(),
            is_published: history.is_task(),
            ..Briefing::default()
        };
        for request in &history.requests {
            if admitted.start.about.contains(&request.id) {
                briefing.requests.push(request.text.clone());
            } else {
                briefing.earlier_requests.push(request.text.clone());
            }
        }
        match admitted.start.intent {
            Intent::FixChecks => self.add_failures(admitted, &mut briefing)?,
            Intent::ResolveConflicts => {
                let conflicts = base::unresolved(repo, &self.item.history()?)?;
                briefing.conflicts = conflicts.iter().map(|path| path.to_string()).collect();
            }
            Intent::FixFindings => self.add_findings(&mut briefing)?,
            _ => {}
        }
        Ok(briefing)
    }

    /// Adds the output of each failed check. Stale failures count too, since an interrupted fix has
    /// edited the files that they failed on.
    fn add_failures(&self, admitted: &JobAdmission, briefing: &mut Briefing) -> Result<()> {
        let repo = &self.item.repo;
        let screen = TextScreen::new(repo)?;
        let of_ci = admitted
            .ci_failures
            .iter()
            .map(|(name, log)| (name.clone(), screen.redact(log)));
        briefing.failures.extend(of_ci);
        let refused = commit::refusal_of(self.history, admitted.start.content);
        briefing
            .failures
            .extend(refused.map(|refused| (commit::CHECK.to_owned(), commit::for_author(refused))));
        let found = secret_check::find(repo, &self.item.run, self.history)?;
        if !found.is_empty() {
            let failure = (
                secret_check::CHECK.to_owned(),
                secret_check::for_author(&found),
            );
            briefing.failures.push(failure);
        }
        for check in run_evidence::read(repo, &self.item.run, None, self.item.baseline)?.checks {
            let state = check.freshness;
            let has_failed = state.state == CheckState::Flaky
                || check
                    .outcome
                    .is_some_and(|outcome| outcome.is_failure() || outcome == Outcome::Refused);
            if has_failed && let Some(id) = state.receipt {
                let mut output = Vec::new();
                receipt::write_output(
                    repo,
                    &receipt::by_id(repo, id.as_str())?.receipt,
                    &mut output,
                )?;
                let output = format!(
                    "{}\n{}",
                    String::from_utf8_lossy(&output).trim_end(),
                    state.summary
                );
                briefing.failures.push((state.name.to_string(), output));
            }
        }
        Ok(())
    }

    fn add_findings(&self, briefing: &mut Briefing) -> Result<()> {
        let OpenItem {
            repo,
            run,
            settings,
            ..
        } = self.item;
        let evidence = run_evidence::read(repo, run, None, self.item.baseline)?;
        let reader = FactsReader {
            repo,
            run,
            history: self.history,
            settings,
        };
        if let Some(review) = &evidence.review {
            let dismissed = adjudication::dismissed(&reader, &evidence)?;
            let standing = review
                .findings
                .iter()
                .filter(|finding| !dismissed.contains(&council::id_of(finding)));
            briefing.findings.extend(standing.map(council::finding));
            let manifest = review
                .id
                .as_ref()
                .map(|id| round::manifest(repo, id))
                .transpose()?;
            briefing
                .summaries
                .extend(manifest.and_then(|manifest| Some(manifest.verdict?.chair?.synthesis)));
        }
        let submissions = submissions(repo, run)?;
        let reviewers = settings
            .roles
            .iter()
            .filter(|role| role.manifest.kind.is_binding() && *role.name() != RoleName::council());
        for role in reviewers {
            let latest = reader.latest_review(role.name(), &submissions, |_| true);
            if let Some(Effect::SubmitReview { findings, body, .. }) =
                latest.map(|review| review.effect)
            {
                briefing.findings.extend(findings.iter().cloned());
                briefing
                    .summaries
                    .extend(Some(body.clone()).filter(|body| !body.is_empty()));
            }
        }
        let content_id = ContentId::from(evidence.fingerprint.id());
        for objection in &self.history.objections {
            let is_known = objection.findings.iter().any(|finding| {
                briefing
                    .findings
                    .iter()
                    .any(|known| known.location == finding.location)
            });
            if objection.content_id == content_id && !is_known {
                briefing.findings.extend(objection.findings.iter().cloned());
                briefing
                    .summaries
                    .extend(Some(objection.summary.clone()).filter(|summary| !summary.is_empty()));
            }
        }
        Ok(())
    }
}
