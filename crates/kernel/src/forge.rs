//! The rules for pull requests and issues, which wrap the rules for their files.

use alloc::vec::Vec;

use belay_records::internal::control::{
    Act, Attention, Change, Evidence, Fault, ForgeFacts, Gap, Intent, Item, ItemState, JobStatus,
    Presence, Reason, State, Token, Worker,
};

use crate::admission::DecisionInputs;
use crate::decide::names_of;
use crate::ruling::{Action, Ruling};

impl DecisionInputs<'_> {
    pub(crate) fn on_forge(&self, forge: &ForgeFacts) -> Ruling {
        if matches!(self.facts.item, Item::Run { .. }) {
            return self.beside_pull_request(forge);
        }
        let ruling = self
            .before_serving(forge)
            .unwrap_or_else(|| self.served(forge));
        self.in_own_lifecycle(match ruling.action {
            Action::Act(_) | Action::Admit(_) if !forge.may_write => {
                Ruling::new(ruling.state, Reason::NotWritable, Attention::Stale)
            }
            _ => ruling,
        })
    }

    /// Rules on a local run that has a pull request. The forge can only stop it from converging.
    fn beside_pull_request(&self, forge: &ForgeFacts) -> Ruling {
        let own = self.on_files();
        let against = || {
            forge
                .first_gap()
                .map(|gap| Ruling::unknown(gap.into()))
                .or_else(|| self.merge_obstacle(forge))
        };
        matches!(own.reason, Reason::Converged | Reason::BehindBase)
            .then(against)
            .flatten()
            .unwrap_or(own)
    }

    fn is_issue(&self) -> bool {
        matches!(self.facts.item, Item::Issue { .. })
    }

    /// Maps the state into the lifecycle of issues, if the item is an issue.
    fn in_own_lifecycle(&self, ruling: Ruling) -> Ruling {
        let state = match (ruling.state, ruling.reason) {
            _ if !self.is_issue() => return ruling,
            (_, Reason::OutsideNotAdmitted) => State::Triage,
            (_, Reason::NotCheckedOut | Reason::AuthorUnnamed) => State::Ready,
            (
                State::Draft
                | State::Verifying
                | State::Addressing
                | State::Adjudicating
                | State::Converged,
                _,
            ) => State::InProgress,
            (State::Merged, _) => State::Done,
            (State::Closed, _) => State::Declined,
            (state, _) => state,
        };
        Ruling { state, ..ruling }
    }

    /// Applies the rules that stop work on a forge's item, such as a failed read or no admission.
    fn before_serving(&self, forge: &ForgeFacts) -> Option<Ruling> {
        let facts = self.facts;
        let unserved = if self.is_issue() {
            State::New
        } else {
            State::NotServed
        };
        Some(match forge.first_gap() {
            _ if facts.worker == Some(Worker::Controller)
                || self.latest(JobStatus::Running).is_some() =>
            {
                self.at_work()
            }
            Some(Gap::Unread) => {
                Ruling::new(State::NotServed, Reason::ForgeUnread, Attention::None)
            }
            Some(gap) if forge.is_served => Ruling::unknown(gap.into()),
            Some(gap) => Ruling::new(unserved, gap.into(), Attention::None).then(Action::Defer),
            None if facts.state != ItemState::Open => self.regardless_of_files()?,
            None if !forge.is_served && self.is_issue() => {
                Ruling::new(unserved, Reason::NotReady, Attention::None)
            }
            None if !forge.is_served => self.merge_obstacle(forge).unwrap_or(Ruling::new(
                unserved,
                Reason::NotServed,
                Attention::Review,
            )),
            None if facts.is_held => Ruling::ask(State::Held, Reason::HumanHold),
            None if !forge.is_admitted => {
                let ask = || Ruling::ask(State::Held, Reason::OutsideNotAdmitted);
                if forge.may_write && forge.told != Some(Reason::OutsideNotAdmitted) {
                    self.publishing(ask())
                } else {
                    ask()
                }
            }
            None => return None,
        })
    }

    fn served(&self, forge: &ForgeFacts) -> Ruling {
        if !forge.is_checked_out {
            return self.checking_out(forge);
        }
        // Nothing is published while the files cannot be judged.
        let ruling = self.on_files();
        if self.regardless_of_files().is_some()
            || matches!(
                ruling.reason,
                Reason::RunUnreadable | Reason::ResultUnapplied
            )
        {
            return ruling;
        }
        if ruling.reason == Reason::Converged && self.facts.author.is_some() && !forge.is_sealed {
            let unsealed = Ruling::new(State::Converged, Reason::Unsealed, Attention::Working);
            return if forge.is_in_step {
                self.act(unsealed, Act::Seal)
            } else {
                self.publishing(unsealed)
            };
        }
        let is_at_rest =
            ruling.attention == Attention::NeedsYou || matches!(ruling.action, Action::Nothing);
        let is_unpublished = forge.told != Some(ruling.reason)
            && (is_at_rest || self.published_ruling(forge).is_some());
        if is_unpublished || !forge.is_in_step {
            self.publishing(ruling)
        } else if ruling.reason == Reason::Converged {
            self.merging(forge)
        } else {
            ruling
        }
    }

    /// Rules on an item that has no worktree here. A result that was published for this head still
    /// holds, so a controller with an empty store does not pay to judge it again.
    fn checking_out(&self, forge: &ForgeFacts) -> Ruling {
        let facts = self.facts;
        let has_work_for_author = self.is_revision_due()
            || forge.told == Some(Reason::Converged) && self.statuses_to_mend().is_some();
        if !has_work_for_author && let Some(published) = self.published_ruling(forge) {
            published
        } else if let Some(busy) = self.regardless_of_files()
            && facts.presence != Presence::Missing
        {
            busy
        } else if self.is_issue() && facts.author.is_none() && forge.may_write {
            Ruling::ask(State::Draft, Reason::AuthorUnnamed)
        } else {
            let wanted = Ruling::new(State::Verifying, Reason::NotCheckedOut, Attention::Stale);
            self.act(self.in_own_lifecycle(wanted), Act::CheckOut)
        }
    }

    /// The ruling last published, if only a new head, an answer or a setting could change it.
    fn published_ruling(&self, forge: &ForgeFacts) -> Option<Ruling> {
        use Reason::*;
        Some(match forge.told? {
            Converged => self.merging(forge),
            reason @ (AttemptsExhausted | RunCeiling | MaxRounds | CostCeiling | TooLarge
            | ProtectedPath | TestsLost | RevisionDeclined) => Ruling::ask(State::Held, reason),
            reason @ (ReviewWarns | HumanFinding) => Ruling::ask(State::Adjudicating, reason),
            EmptyDiff => Ruling::ask(State::Draft, EmptyDiff),
            reason @ (CheckFailed | CheckFlaky | FindingsOpen | Conflict)
                if self.facts.author.is_none() =>
            {
                Ruling::new(State::Addressing, reason, Attention::Failed)
            }
            _ => return None,
        })
    }

    /// The failed statuses that the author is to mend. One that it could not mend by an edit, such
    /// as a broken runner, is left to a person.
    fn statuses_to_mend(&self) -> Option<Vec<Token>> {
        let forge = self.facts.forge.as_ref().filter(|forge| forge.is_served)?;
        let has_given_up = self.allowance.jobs.last().is_some_and(|job| {
            (job.intent, job.reason) == (Intent::FixChecks, Some(Fault::NoChange))
        });
        names_of(&forge.statuses, &[Evidence::Failed, Evidence::Flaky])
            .filter(|_| self.facts.author.is_some() && !has_given_up)
    }

    /// Applies if CI has failed on the very commit that the worktree has.
    pub(crate) fn failed_statuses(&self, change: &Change) -> Option<Ruling> {
        let is_about_worktree = self.facts.forge.as_ref()?.is_in_step && change.is_committed;
        let names = self.statuses_to_mend().filter(|_| is_about_worktree)?;
        let failed = Ruling::new(State::Addressing, Reason::StatusFailed, Attention::Failed);
        Some(self.author(failed.citing(names), Intent::FixChecks, change))
    }

    /// Asks for [`Act::Publish`]. The decision keeps the reason of `ruling`, which is published.
    fn publishing(&self, ruling: Ruling) -> Ruling {
        self.act(self.in_own_lifecycle(ruling), Act::Publish)
    }

    /// Applies if a draft, a CI status or a person's review keeps a pull request from merging.
    fn merge_obstacle(&self, forge: &ForgeFacts) -> Option<Ruling> {
        let named = |states: &[Evidence]| names_of(&forge.statuses, states);
        // The author has had its turn at these already.
        let failed = |reason| {
            if forge.is_served && self.facts.author.is_some() {
                Ruling::ask(State::Addressing, reason)
            } else {
                Ruling::new(State::Addressing, reason, Attention::Failed)
            }
        };
        Some(if forge.is_draft {
            Ruling::new(State::Draft, Reason::Draft, Attention::None)
        } else if let Some(names) = named(&[Evidence::Failed, Evidence::Flaky]) {
            failed(Reason::StatusFailed).citing(names)
        } else if forge.are_changes_requested {
            failed(Reason::ChangesRequested)
        } else if let Some(names) = named(&[Evidence::Missing]) {
            Ruling::new(State::Queued, Reason::AwaitingStatuses, Attention::Working)
                .then(Action::Defer)
                .citing(names)
        } else if let Some(names) = named(&[Evidence::Unreadable]) {
            Ruling::unknown(Reason::CheckUnreadable).citing(names)
        } else {
            Ruling::unknown(Reason::CheckSkipped)
                .citing(named(&[Evidence::Skipped, Evidence::Cancelled])?)
        })
    }

    /// Rules on a converged pull request whose present head has been published as converged.
    fn merging(&self, forge: &ForgeFacts) -> Ruling {
        let is_allowed =
            forge.is_merge_approved || self.config.merges_itself && forge.may_merge_unasked();
        self.merge_obstacle(forge).unwrap_or_else(|| {
            if is_allowed {
                self.act(
                    Ruling::new(State::Queued, Reason::MergeDue, Attention::Working)
                        .citing(forge.head.clone()),
                    Act::Merge,
                )
            } else {
                Ruling::ask(State::Converged, Reason::AwaitingMerge).citing(forge.head.clone())
            }
        })
    }
}
