//! Deciding what an item needs next. The first rule that applies gives the decision.

use alloc::vec::Vec;

use belay_records::Verdict;
use belay_records::internal::control::{
    Act, Attention, Category, Change, CheckFact, Concern, Context, Decision, Ending, Evidence,
    Facts, Fault, Intent, Item, ItemState, JobRecord, JobStatus, OpenFinding, Presence, Reason,
    ReviewFact, Severity, State, Time, Token, Worker,
};

use crate::admission::DecisionInputs;
use crate::ruling::Ruling;
use crate::{Allowance, Config};

/// Decides what one item needs next. `jobs` are all of that item's jobs, oldest first.
pub fn decide(
    facts: &Facts,
    jobs: &[&JobRecord],
    context: &Context,
    config: &Config,
    now: Time,
) -> Decision {
    let allowance = Allowance::of(facts, jobs);
    let inputs = DecisionInputs {
        facts,
        jobs,
        allowance,
        context,
        config,
        now,
    };
    let ruling = match &facts.forge {
        Some(forge) => inputs.on_forge(forge),
        None => inputs.on_files(),
    };
    ruling.into_decision(&facts.item)
}

impl DecisionInputs<'_> {
    /// Applies the rules about the item's change, in order of precedence.
    pub(crate) fn on_files(&self) -> Ruling {
        self.regardless_of_files()
            .unwrap_or_else(|| match &self.facts.change {
                None => Ruling::unknown(Reason::RunUnreadable),
                Some(change) => self
                    .unapplied_result()
                    .or_else(|| self.admissibility(change))
                    .or_else(|| self.authoring(change))
                    .or_else(|| self.own_conflicts(change))
                    .or_else(|| self.revision(change))
                    .unwrap_or_else(|| self.following_base(change, self.on_evidence(change))),
            })
    }

    /// Applies the rules that do not depend on the files, such as a hold or a running job.
    pub(crate) fn regardless_of_files(&self) -> Option<Ruling> {
        let facts = self.facts;
        Some(match (facts.state, facts.worker, facts.presence) {
            (ItemState::Closed, ..) if facts.is_unmerged => {
                Ruling::new(State::Closed, Reason::Unmerged, Attention::Ready)
            }
            (ItemState::Closed, ..) => Ruling::new(State::Closed, Reason::Closed, Attention::None),
            (ItemState::Merged, ..) => Ruling::new(State::Merged, Reason::Merged, Attention::None),
            _ if facts.is_held => Ruling::ask(State::Held, Reason::HumanHold),
            _ if facts.is_gated => Ruling::ask(State::Held, Reason::ResumeGate),
            (_, Some(Worker::Controller), _) => self.at_work(),
            // The job ended after the jobs were read, so its outcome is not yet counted.
            _ if self.latest(JobStatus::Running).is_some() => self.at_work(),
            (.., Presence::SetAside | Presence::Missing) => match facts.author {
                Some(_) => Ruling::ask(State::NotServed, Reason::WorktreeMissing),
                None => Ruling::new(State::NotServed, Reason::SetAside, Attention::None),
            },
            _ if facts.is_recording_broken => Ruling::ask(State::Held, Reason::RecordingBroken),
            (_, Some(Worker::Agent), _) => {
                Ruling::new(State::Draft, Reason::AuthorAtWork, Attention::Working)
            }
            _ if facts.is_in_operation => Ruling::ask(State::Held, Reason::OperationInProgress),
            _ => return None,
        })
    }

    /// The latest job, if it has this `status`.
    pub(crate) fn latest(&self, status: JobStatus) -> Option<&JobRecord> {
        self.jobs.last().copied().filter(|job| job.status == status)
    }

    pub(crate) fn at_work(&self) -> Ruling {
        let running = self.latest(JobStatus::Running);
        let (state, attention) = match running.map(|job| job.intent) {
            Some(intent) if intent.edits() => (state_of(intent), Attention::Working),
            Some(_) => (State::Verifying, Attention::Review),
            None => (State::Verifying, Attention::Working),
        };
        Ruling::new(state, Reason::RunActive, attention).citing_jobs(running.as_slice())
    }

    fn unapplied_result(&self) -> Option<Ruling> {
        let unapplied = self.latest(JobStatus::Unapplied)?;
        let ruling = Ruling::new(
            State::Verifying,
            Reason::ResultUnapplied,
            Attention::Working,
        );
        Some(self.act(ruling.citing_jobs(&[unapplied]), Act::Apply))
    }

    /// Asks for approval of protected paths or a large change, before anything is run or spent.
    fn admissibility(&self, change: &Change) -> Option<Ruling> {
        let asks = |concern, applies: bool| applies && !change.approved.contains(&concern);
        if asks(Concern::ProtectedPaths, !change.protected_paths.is_empty()) {
            Some(Ruling::ask(State::Held, Reason::ProtectedPath))
        } else if asks(
            Concern::Size,
            // The person may have sent it back to have it made smaller.
            change.diff.lines > self.config.bounds.changed_lines && !self.is_revision_due(),
        ) {
            Some(Ruling::ask(State::Held, Reason::TooLarge))
        } else {
            None
        }
    }

    /// Applies if the author has yet to finish, since unfinished work is not checked or reviewed.
    fn authoring(&self, change: &Change) -> Option<Ruling> {
        let facts = self.facts;
        let is_implementing = |job: &&&JobRecord| job.intent == Intent::Implement;
        let first = self.jobs.iter().find(is_implementing);
        // A task may begin on a branch that has changes already.
        let is_as_at_start =
            first.is_some_and(|job| facts.is_task && job.content_id == change.content_id);
        let is_untouched = change.diff.files == 0 || is_as_at_start;
        let empty = || Ruling::ask(State::Draft, Reason::EmptyDiff);
        if facts.author.is_none() {
            let interrupted =
                || Ruling::new(State::Draft, Reason::AuthorInterrupted, Attention::Failed);
            return facts
                .is_interrupted
                .then(interrupted)
                .or(is_untouched.then(empty));
        }
        if let Some(job) = self
            .jobs
            .last()
            .filter(|job| job.intent.edits() && was_cut_short(job))
        {
            let ruling = Ruling::new(
                state_of(job.intent),
                Reason::RunInterrupted,
                Attention::Working,
            );
            return Some(self.author(ruling.citing_jobs(&[job]), job.intent, change));
        }
        let has_finished = |job: &&JobRecord| {
            job.outcome == Some(Ending::Success) || job.reason == Some(Fault::NoChange)
        };
        if is_untouched
            && self
                .allowance
                .jobs
                .iter()
                .rfind(is_implementing)
                .is_some_and(has_finished)
        {
            return Some(empty());
        }
        let is_unfinished = match self.jobs.iter().rfind(is_implementing) {
            Some(last) => !has_finished(last),
            // Once a role has edited, the agent that ended badly may be that role's.
            None => {
                facts.is_task && !matches!(facts.item, Item::PullRequest { .. })
                    || facts.is_interrupted && !self.jobs.iter().any(|job| job.intent.edits())
            }
        };
        let ruling = || Ruling::new(State::Draft, Reason::NotImplemented, Attention::Working);
        (is_untouched || is_unfinished).then(|| self.author(ruling(), Intent::Implement, change))
    }

    /// Whether the controller opened the item's worktree. It merges into no other.
    fn owns_worktree(&self) -> bool {
        self.facts.is_task || !matches!(self.facts.item, Item::Run { .. })
    }

    fn own_conflicts(&self, change: &Change) -> Option<Ruling> {
        let conflict = conflict(change).filter(|_| self.owns_worktree())?;
        Some(self.author(conflict, Intent::ResolveConflicts, change))
    }

    pub(crate) fn is_revision_due(&self) -> bool {
        !self.facts.revisions.is_empty() && !self.facts.is_revision_declined
    }

    /// Applies if a person has asked for changes that are not made yet.
    fn revision(&self, change: &Change) -> Option<Ruling> {
        let requests = self.facts.revisions.iter().cloned();
        if self.is_revision_due() {
            let due = Ruling::new(State::Addressing, Reason::RevisionDue, Attention::Failed);
            Some(self.author(due.citing(requests), Intent::Revise, change))
        } else {
            let ask = || Ruling::ask(State::Held, Reason::RevisionDeclined).citing(requests);
            self.facts.is_revision_declined.then(ask)
        }
    }

    /// Merges the default branch in before `wanted` is carried out, since it is the merge that must
    /// pass. A question that a merge would not settle stays, so that a person can answer it.
    fn following_base(&self, change: &Change, wanted: Ruling) -> Ruling {
        use Reason::*;
        let is_asked = matches!(
            wanted.reason,
            TestsLost
                | ReviewWarns
                | HumanFinding
                | AttemptsExhausted
                | MaxRounds
                | RunCeiling
                | CostCeiling
        );
        if change.is_behind && change.is_committed && self.owns_worktree() && !is_asked {
            self.act(
                Ruling::new(State::Verifying, BehindBase, Attention::Stale),
                Act::MergeBase,
            )
        } else {
            wanted
        }
    }

    fn on_evidence(&self, change: &Change) -> Ruling {
        self.checks(change)
            .or_else(|| lost_tests(change))
            .or_else(|| self.failed_statuses(change))
            .or_else(|| self.reviews(change))
            .unwrap_or_else(|| self.convergence(change))
    }

    fn checks(&self, change: &Change) -> Option<Ruling> {
        let named = |states: &[Evidence]| names_of(all_checks(change), states);
        let fix = |reason, names| {
            let ruling = Ruling::new(State::Addressing, reason, Attention::Failed).citing(names);
            self.author(ruling, Intent::FixChecks, change)
        };
        // A failure comes before a check that could not start, which it may well have caused.
        Some(if let Some(names) = named(&[Evidence::Unreadable]) {
            Ruling::unknown(Reason::CheckUnreadable).citing(names)
        } else if let Some(names) = named(&[Evidence::Missing]) {
            let ruling = Ruling::new(State::Verifying, Reason::ChecksMissing, Attention::Stale);
            self.act(ruling.citing(names), Act::RunChecks)
        } else if let Some(names) = named(&[Evidence::Failed]) {
            fix(Reason::CheckFailed, names)
        } else if let Some(names) = named(&[Evidence::Flaky]) {
            fix(Reason::CheckFlaky, names)
        } else {
            Ruling::unknown(Reason::CheckSkipped)
                .citing(named(&[Evidence::Skipped, Evidence::Cancelled])?)
        })
    }

    fn binding<'c>(&self, change: &'c Change) -> impl Iterator<Item = &'c ReviewFact> {
        change
            .reviews
            .iter()
            .filter(|review| self.config.is_binding(&review.role))
    }

    fn reviews(&self, change: &Change) -> Option<Ruling> {
        let role = |review: &ReviewFact| [Token::from_text(review.role.as_str())];
        let find =
            |is: &dyn Fn(&ReviewFact) -> bool| self.binding(change).find(|review| is(review));
        let ids = |review: &ReviewFact, is: fn(&OpenFinding) -> bool| {
            let findings = review.findings.iter().filter(|finding| is(finding));
            Vec::from_iter(
                review
                    .id
                    .iter()
                    .chain(findings.map(|finding| &finding.id))
                    .cloned(),
            )
        };
        let review_again = |review: &ReviewFact| {
            let ruling = Ruling::new(State::Verifying, Reason::AwaitingReview, Attention::Review);
            self.admit(
                ruling.citing(role(review)),
                &review.role,
                Intent::ReviewChange,
                change,
            )
        };
        let is_approved = change.approved.contains(&Concern::Review);
        let has_failed = |review: &ReviewFact| {
            review.verdict == Some(Verdict::Fail) || review.findings.iter().any(needs_fix)
        };
        let asks = |review: &ReviewFact| !is_approved && review.findings.iter().any(needs_person);
        let warns = |review: &ReviewFact| {
            let is_accepted = review
                .required
                .map_or(is_approved || review.is_settled, |worst| {
                    worst >= Verdict::Warn
                });
            review.verdict == Some(Verdict::Warn) && !is_accepted
        };
        // Findings come before a missing review, which their fix would only make stale.
        Some(if let Some(review) = find(&|review| !review.is_readable) {
            Ruling::unknown(Reason::ReviewUnreadable).citing(role(review))
        } else if let Some(adjudication) = self.adjudication(change) {
            adjudication
        } else if let Some(review) = find(&has_failed) {
            let ruling = Ruling::new(State::Addressing, Reason::FindingsOpen, Attention::Failed);
            match self.rounds_spent(&review.role) {
                // No round is left in which a fix could be judged.
                Some(spent) if self.facts.author.is_some() => spent,
                _ => self.author(
                    ruling.citing(ids(review, needs_fix)),
                    Intent::FixFindings,
                    change,
                ),
            }
        } else if let Some(review) = find(&|review| review.verdict.is_none()) {
            review_again(review)
        } else if find(&asks).is_some() {
            // One approval settles them all.
            let asking = self.binding(change).filter(|review| asks(review));
            Ruling::ask(State::Adjudicating, Reason::HumanFinding)
                .citing(asking.flat_map(|review| ids(review, needs_person)))
        } else {
            let review = find(&warns)?;
            let reviewed =
                self.allowance
                    .ended(&review.role, Intent::ReviewChange, Ending::Success);
            if self.facts.renewed_after.is_some() && reviewed.is_empty() {
                review_again(review)
            } else {
                Ruling::ask(State::Adjudicating, Reason::ReviewWarns).citing(review.id.clone())
            }
        })
    }

    /// Has the owner of a contested finding settle it, before an author is paid to mend it.
    fn adjudication(&self, change: &Change) -> Option<Ruling> {
        let findings = || self.binding(change).flat_map(|review| &review.findings);
        let owner = findings().find_map(|finding| finding.owner.as_ref())?;
        let owned = findings().filter(|finding| finding.owner.as_ref() == Some(owner));
        let ruling = Ruling::new(
            State::Adjudicating,
            Reason::AwaitingAdjudication,
            Attention::Review,
        )
        .citing(owned.map(|finding| finding.id.clone()));
        Some(self.admit(ruling, owner, Intent::AdjudicateFindings, change))
    }

    /// Rules on a change that no earlier rule has stopped.
    fn convergence(&self, change: &Change) -> Ruling {
        if all_checks(change).next().is_none() && self.binding(change).next().is_none() {
            return Ruling::ask(State::Verifying, Reason::NoEvidence);
        }
        // The controller merges nothing into a person's own worktree. `land` checks that merge.
        if let Some(conflict) = conflict(change) {
            return conflict;
        } else if change.is_behind && change.is_committed {
            return Ruling::new(State::Verifying, Reason::BehindBase, Attention::Ready);
        }
        let receipts = all_checks(change).filter_map(|check| check.receipt.as_ref());
        let evidence: Vec<_> = receipts
            .chain(self.binding(change).filter_map(|review| review.id.as_ref()))
            .cloned()
            .collect();
        let converged = |reason| {
            Ruling::new(State::Converged, reason, Attention::Ready).citing(evidence.clone())
        };
        // Committing and advisory reviews are optional, so nobody is asked if they are blocked.
        let commit = || {
            let is_due = self.facts.is_task && !change.is_committed;
            is_due.then(|| {
                self.try_act(converged(Reason::Uncommitted), Act::Commit)
                    .ok()
            })?
        };
        let advice = || {
            let has_tried = |review: &ReviewFact| {
                self.jobs.iter().any(|job| {
                    (&job.role, &job.content_id) == (&review.role, &change.content_id)
                        && !was_cut_short(job)
                })
            };
            let mut untried = change
                .reviews
                .iter()
                .filter(|review| review.verdict.is_none() && !has_tried(review));
            untried.find_map(|review| {
                self.try_admit(
                    converged(Reason::AwaitingAdvice),
                    &review.role,
                    Intent::ReviewChange,
                    change,
                )
                .ok()
            })
        };
        let reason = if change.is_committed {
            Reason::Converged
        } else {
            Reason::Uncommitted
        };
        commit()
            .or_else(advice)
            .unwrap_or_else(|| converged(reason))
    }
}

fn conflict(change: &Change) -> Option<Ruling> {
    let ruling = || Ruling::new(State::Addressing, Reason::Conflict, Attention::Failed);
    (!change.conflicts.is_empty()).then(ruling)
}

/// Asks a person about lost tests, since the checks may pass only for lack of them.
fn lost_tests(change: &Change) -> Option<Ruling> {
    let asks = change.lost_tests > 0 && !change.approved.contains(&Concern::LostTests);
    asks.then(|| Ruling::ask(State::Held, Reason::TestsLost))
}

fn all_checks(change: &Change) -> impl Iterator<Item = &CheckFact> {
    change.checks.iter().chain(&change.acceptance)
}

/// The names of the checks that are in one of `states`, or `None` if there are none.
pub(crate) fn names_of<'a>(
    checks: impl IntoIterator<Item = &'a CheckFact>,
    states: &[Evidence],
) -> Option<Vec<Token>> {
    let those = checks
        .into_iter()
        .filter(|check| states.contains(&check.state));
    Some(Vec::from_iter(those.map(|check| check.name.clone()))).filter(|names| !names.is_empty())
}

fn state_of(authoring: Intent) -> State {
    match authoring {
        Intent::Implement => State::Draft,
        _ => State::Addressing,
    }
}

fn was_cut_short(job: &JobRecord) -> bool {
    job.status == JobStatus::Interrupted || job.reason == Some(Fault::Interrupted)
}

fn needs_person(finding: &OpenFinding) -> bool {
    finding.category == Category::Human
}

/// Whether an author must fix the finding: it is major or worse, and not meant for a person.
fn needs_fix(finding: &OpenFinding) -> bool {
    finding.severity <= Severity::Major && !needs_person(finding)
}
