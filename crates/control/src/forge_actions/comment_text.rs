//! The visible text of Belay's comment on a pull request or an issue.

use belay_council::Usd;
use belay_records::internal::control::{Choice, ForgeFacts, Reason};
use belay_records::internal::text::{count, list_within};
use belay_runs::markdown::escape;

use crate::Row;
use crate::forge::reply::Reply;
use crate::history::ledger::Ledger;
use crate::settings::Settings;

/// Describes `reason` for the forge. It takes only the code, since a controller with an empty store
/// knows no more.
pub fn reason_text_for_forge(reason: Reason) -> &'static str {
    use Reason::*;
    match reason {
        NotImplemented | RunInterrupted => "its author is to work on it",
        ChecksMissing | AwaitingReview | AwaitingAdvice | Unsealed => {
            "it is being checked and reviewed"
        }
        CheckFailed => "a check failed",
        CheckFlaky => "a check both passed and failed on the same files",
        CheckSkipped => "a check could not start, or skipped every test",
        CheckUnreadable | ReviewUnreadable => "a result cannot be read",
        FindingsOpen => "its review found what must be mended",
        Converged => "its checks and reviews have passed",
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

/// The visible part of the comment that holds the ledger.
pub(super) fn ledger_comment(settings: &Settings, row: &Row, ledger: &Ledger) -> String {
    let reason = row.decision.reason;
    let view = &row.view;
    let named = match (reason, &row.facts.change) {
        (Reason::ProtectedPath, Some(change)) => list_within(&change.protected_paths, 10, 100),
        (Reason::CheckFailed | Reason::CheckFlaky | Reason::CheckSkipped, _) => {
            list_within(&view.evidence, 10, 100)
        }
        _ => String::new(),
    };
    let named = if named.is_empty() {
        named
    } else {
        format!(": {}", escape(&named))
    };
    let at = ledger
        .head
        .as_ref()
        .map(|head| format!(" at {head:.7}"))
        .unwrap_or_default();
    let mut text = format!(
        "**Belay**{at}: {}{named}.\n\n",
        reason_text_for_forge(reason)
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
    if let Some(reply) = choices_for_people(settings, row)
        .into_iter()
        .find_map(|choice| Reply::text(choice, mark))
    {
        text += &format!("To go on, someone with write access comments:\n\n```\n{reply}\n```\n\n");
    }
    let cost = view
        .cost_usd
        .and_then(|cost| Usd::try_from(cost).ok())
        .map(|cost| format!(" · {cost}"))
        .unwrap_or_default();
    text + &format!(
        "<sub>{}{cost}. This comment is Belay's record: do not edit it.</sub>",
        count(view.runs as usize, "job")
    )
}

/// The choices that a person has once `row` is published.
pub(super) fn choices_for_people(settings: &Settings, row: &Row) -> Vec<Choice> {
    let merges_itself = settings.kernel.merges_itself
        && row
            .facts
            .forge
            .as_ref()
            .is_some_and(ForgeFacts::may_merge_unasked);
    match &row.view.decision_required {
        Some(asked) => asked.choices.clone(),
        None => Vec::from_iter(
            (row.decision.reason == Reason::Converged && !merges_itself).then_some(Choice::Merge),
        ),
    }
}
