//! The visible text of Belay's comment on a pull request or an issue.

use belay_council::Usd;
use belay_records::internal::control::{Choice, Evidence, ForgeFacts, Reason, Token};
use belay_records::internal::text::{count, list_within};
use belay_runs::markdown::escape;

use crate::Row;
use crate::forge::reply::{Reply, SHORT_ID};
use crate::history::ledger::Ledger;
use crate::settings::Settings;

/// Describes `reason` for the forge. It takes only the code, since a controller with an empty store
/// knows no more.
pub fn reason_text_for_forge(reason: Reason) -> &'static str {
    use Reason::*;
    match reason {
        NotImplemented | RunInterrupted => "its author is to work on it",
        ChecksMissing | AwaitingReview | AwaitingAdjudication | AwaitingAdvice | Unsealed => {
            "it is being checked and reviewed"
        }
        BehindBase => "it is being checked with what the default branch has gained",
        Conflict => "it conflicts with the default branch",
        RevisionDue => "its author is making the changes that were asked for",
        RevisionDeclined => "its author changed nothing for what was asked",
        StatusFailed => "CI failed, and its author is to mend that",
        CheckFailed => "a check failed",
        CheckFlaky => "a check both passed and failed on the same files",
        CheckSkipped => "a check could not start, or skipped every test",
        CheckUnreadable | ReviewUnreadable => "a result cannot be read",
        FindingsOpen => "its review found what must be mended",
        Converged => "Belay's checks and reviews have passed",
        Uncommitted => {
            "its checks left files that are not committed, so nothing vouches for this commit"
        }
        AttemptsExhausted => "its attempts are spent",
        MaxRounds => "it has not converged in the rounds allowed",
        RunCeiling => "it has not converged in the jobs allowed",
        CostCeiling => "it has reached its cost ceiling",
        ActCeiling => "Belay has tried the same thing again and again, to no effect",
        EmptyDiff => "nothing has been changed",
        TooLarge => "it changes more lines than are allowed",
        ProtectedPath => "it changes what is protected",
        TestsLost => "it removes, skips or weakens tests",
        ReviewWarns => "its review gave WARN",
        HumanFinding => "a reviewer wants a person to look",
        EnvironmentFault => "a program or a model that it needs did not work",
        IntentUndeclared => "its next step is left to a person",
        OutsideNotAdmitted => "it waits for someone with write access to read it, and admit it",
        _ => "Belay is at work on it",
    }
}

/// What Belay says of an item in its comment, and asks of people.
pub(super) struct Statement<'a> {
    pub settings: &'a Settings,
    pub row: &'a Row,
    /// Belay's own judgement. For converged work, the forge may still stand in the way.
    pub reason: Reason,
    pub ledger: &'a Ledger,
}

impl Statement<'_> {
    /// The visible part of the comment that holds the ledger.
    pub fn text(&self) -> String {
        let Self { row, ledger, .. } = self;
        let at = ledger
            .head
            .as_ref()
            .map(|head| format!(" at {head:.SHORT_ID$}"));
        let mut text = format!(
            "**Belay**{}: {}{}.\n\n",
            at.unwrap_or_default(),
            reason_text_for_forge(self.reason),
            self.particulars()
        );
        if let Some(forge_item) = &row.forge_item
            && ledger.parked.is_some()
        {
            text += &format!(
                "It is on no branch, so that CI does not run it. To read it: `git fetch origin {} && git log -p HEAD..FETCH_HEAD`\n\n",
                forge_item.parking_ref()
            );
        }
        let mark = ledger.told.as_ref().and_then(|told| told.mark.as_deref());
        if let Some(reply) = self
            .choices()
            .into_iter()
            .find_map(|choice| Reply::text(choice, mark))
        {
            text +=
                &format!("To go on, someone with write access comments:\n\n```\n{reply}\n```\n\n");
        }
        if self.needs_a_person()
            && row.facts.author.is_some()
            && self.reason != Reason::OutsideNotAdmitted
        {
            text += "To send it back, request changes in a review, or comment `/belay revise` and what to change.\n\n";
        }
        let cost = row.view.cost_usd.and_then(|cost| Usd::try_from(cost).ok());
        text + &format!(
            "<sub>{}{}. This comment is Belay's record: do not edit it.</sub>",
            count(row.view.runs as usize, "job"),
            cost.map(|cost| format!(" · {cost}")).unwrap_or_default()
        )
    }

    /// What follows the reason: the paths or checks that it is about, or what a merge waits for.
    fn particulars(&self) -> String {
        let named = match (self.reason, &self.row.facts.change) {
            (Reason::ProtectedPath, Some(change)) => list_within(&change.protected_paths, 10, 100),
            (Reason::Conflict, Some(change)) => list_within(&change.conflicts, 10, 100),
            (
                Reason::CheckFailed
                | Reason::CheckFlaky
                | Reason::CheckSkipped
                | Reason::StatusFailed,
                _,
            ) => list_within(&self.row.names_of(&self.row.view.evidence), 10, 100),
            (Reason::Converged, _) => {
                let pending = || {
                    Some(format!(
                        ". It waits for {}",
                        self.statuses(&[Evidence::Missing])?
                    ))
                };
                let obstacle = self.obstacle().map(|obstacle| format!(", but {obstacle}"));
                return obstacle.or_else(pending).unwrap_or_default();
            }
            _ => return String::new(),
        };
        format!(": {}", escape(&named))
    }

    /// The facts of the forge, unless they are about an earlier head than the ledger's.
    fn forge(&self) -> Option<&ForgeFacts> {
        let head = self.ledger.head.as_deref();
        self.row
            .facts
            .forge
            .as_ref()
            .filter(|forge| forge.head.as_ref().map(Token::as_str) == head)
    }

    /// The names of the statuses that count and are in one of `states`, if there are any.
    fn statuses(&self, states: &[Evidence]) -> Option<String> {
        let statuses = self
            .forge()?
            .statuses
            .iter()
            .filter(|status| states.contains(&status.state));
        let names = self.row.names_of(statuses.map(|status| &status.name));
        (!names.is_empty()).then(|| escape(&list_within(&names, 10, 100)))
    }

    /// What keeps converged work from being merged, and will not pass by itself.
    fn obstacle(&self) -> Option<String> {
        use Evidence::{Cancelled, Failed, Flaky, Skipped, Unreadable};
        let facts = &self.row.facts;
        let forge = facts
            .forge
            .as_ref()
            .filter(|_| self.reason == Reason::Converged)?;
        let obstacles = [
            facts.is_held.then(|| "it is on hold".to_owned()),
            forge.is_draft.then(|| "it is a draft".to_owned()),
            self.statuses(&[Failed, Flaky])
                .map(|names| format!("{names} failed")),
            self.statuses(&[Skipped, Cancelled, Unreadable])
                .map(|names| format!("{names} gave no result")),
            forge
                .are_changes_requested
                .then(|| "a review requests changes until its reviewer approves".to_owned()),
        ];
        obstacles
            .into_iter()
            .flatten()
            .reduce(|all, next| format!("{all}, and {next}"))
    }

    /// The choices that a person has.
    pub fn choices(&self) -> Vec<Choice> {
        if self.reason != Reason::Converged {
            let asked = self.row.view.decision_required.iter();
            return asked.flat_map(|asked| asked.choices.clone()).collect();
        }
        let forge = self.row.facts.forge.as_ref();
        let is_due = self.settings.kernel.merges_itself
            && forge.is_some_and(ForgeFacts::may_merge_unasked)
            || self.forge().is_some_and(|forge| forge.is_merge_approved);
        Vec::from_iter((!is_due && self.obstacle().is_none()).then_some(Choice::Merge))
    }

    pub fn needs_a_person(&self) -> bool {
        !self.choices().is_empty() || self.obstacle().is_some()
    }
}
