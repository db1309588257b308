//! What a pull request or an issue needs next, around what its files need.

use belay_records::internal::control::{
    Act, Attention, Evidence, ForgeFacts, Gap, Item, ItemState, JobStatus, Presence, Reason, State,
    Worker,
};

use crate::decide::names_of;
use crate::gate::Case;
use crate::ruling::{Course, Ruling};

impl Case<'_> {
    pub(crate) fn on_forge(&self, forge: &ForgeFacts) -> Ruling {
        if matches!(self.facts.item, Item::Run { .. }) {
            return self.beside_pull_request(forge);
        }
        let ruling = self
            .before_serving(forge)
            .unwrap_or_else(|| self.served(forge));
        self.in_own_lifecycle(match ruling.course {
            Course::Act(_) | Course::Admit(_) if !forge.may_write => {
                Ruling::new(ruling.state, Reason::NotWritable, Attention::Stale)
            }
            _ => ruling,
        })
    }

    /// A person's own run goes on whatever the forge says, but does not converge against it.
    fn beside_pull_request(&self, forge: &ForgeFacts) -> Ruling {
        let own = self.on_files();
        let against = || {
            forge
                .first_gap()
                .map(|gap| Ruling::unknown(gap.into()))
                .or_else(|| self.objection(forge))
        };
        (own.reason == Reason::Converged)
            .then(against)
            .flatten()
            .unwrap_or(own)
    }

    fn is_issue(&self) -> bool {
        matches!(self.facts.item, Item::Issue { .. })
    }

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
            Some(gap) => Ruling::new(unserved, gap.into(), Attention::None).then(Course::Defer),
            None if facts.state != ItemState::Open => self.before_looking()?,
            None if !forge.is_served && self.is_issue() => {
                Ruling::new(unserved, Reason::NotReady, Attention::None)
            }
            None if !forge.is_served => self.objection(forge).unwrap_or(Ruling::new(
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
        // Nothing is said on the forge of files that cannot be judged now.
        let ruling = self.on_files();
        if self.before_looking().is_some()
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
        let rests =
            ruling.attention == Attention::NeedsYou || matches!(ruling.course, Course::Nothing);
        let is_news =
            forge.told != Some(ruling.reason) && (rests || self.standing(forge).is_some());
        if is_news || !forge.is_in_step {
            self.publishing(ruling)
        } else if ruling.reason == Reason::Converged {
            self.landing(forge)
        } else {
            ruling
        }
    }

    /// What was said of this head holds without another look, so an empty store spends nothing on it.
    fn checking_out(&self, forge: &ForgeFacts) -> Ruling {
        let facts = self.facts;
        if let Some(standing) = self.standing(forge) {
            standing
        } else if let Some(busy) = self
            .before_looking()
            .filter(|_| facts.presence != Presence::Missing)
        {
            busy
        } else if self.is_issue() && facts.author.is_none() && forge.may_write {
            Ruling::ask(State::Draft, Reason::AuthorUnnamed)
        } else {
            let wanted = Ruling::new(State::Verifying, Reason::NotCheckedOut, Attention::Stale);
            self.act(self.in_own_lifecycle(wanted), Act::CheckOut)
        }
    }

    /// What was told, if only a new head, an answer or a setting could change it.
    fn standing(&self, forge: &ForgeFacts) -> Option<Ruling> {
        use Reason::*;
        Some(match forge.told? {
            Converged => self.landing(forge),
            reason @ (AttemptsExhausted | RunCeiling | MaxRounds | CostCeiling | TooLarge
            | ProtectedPath) => Ruling::ask(State::Held, reason),
            reason @ (ReviewWarns | HumanFinding) => Ruling::ask(State::Adjudicating, reason),
            EmptyDiff => Ruling::ask(State::Draft, EmptyDiff),
            reason @ (CheckFailed | CheckFlaky | FindingsOpen) if self.facts.author.is_none() => {
                Ruling::new(State::Addressing, reason, Attention::Failed)
            }
            _ => return None,
        })
    }

    /// The Decision keeps the reason that is to be told.
    fn publishing(&self, ruling: Ruling) -> Ruling {
        self.act(self.in_own_lifecycle(ruling), Act::Publish)
    }

    /// What the forge's own checks and people have against a pull request.
    fn objection(&self, forge: &ForgeFacts) -> Option<Ruling> {
        let named = |states: &[Evidence]| names_of(&forge.statuses, states);
        // The controller's author sees neither a status's log nor a person's review.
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
                .then(Course::Defer)
                .citing(names)
        } else if let Some(names) = named(&[Evidence::Unreadable]) {
            Ruling::unknown(Reason::CheckUnreadable).citing(names)
        } else {
            Ruling::unknown(Reason::CheckSkipped)
                .citing(named(&[Evidence::Skipped, Evidence::Cancelled])?)
        })
    }

    /// It has converged, and the forge has been told so of this very head.
    fn landing(&self, forge: &ForgeFacts) -> Ruling {
        let is_allowed =
            forge.is_merge_approved || self.config.merges_itself && forge.may_merge_unasked();
        self.objection(forge).unwrap_or_else(|| {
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
