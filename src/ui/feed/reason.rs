//! Describes the kernel's decision on an item in plain words.

use belay_control::{Bounds, ItemName, Row, reason_text_for_forge};
use belay_records::Verdict;
use belay_records::internal::control::{Act, Evidence, Intent, JobStatus, Presence, Reason};
use belay_records::internal::text::{count, list_within, one_line};

use super::dollars;

const DETAIL_SHOWN: usize = 400;

/// Describes a job's intent, to complete a sentence such as "codex is …".
pub fn describe_intent(intent: Intent) -> &'static str {
    match intent {
        Intent::Implement => "implementing the task",
        Intent::FixChecks => "mending what fails",
        Intent::FixFindings => "mending what the review found",
        Intent::ResolveConflicts => "resolving the conflicts",
        Intent::Revise => "making the changes that were asked for",
        Intent::ReviewChange => "reviewing the change",
        Intent::AdjudicateFindings => "settling the contested findings",
    }
}

pub fn describe_act(act: Act) -> &'static str {
    match act {
        Act::RunChecks => "running the checks",
        Act::Apply => "applying a Result that was left behind",
        Act::Commit => "committing the work",
        Act::MergeBase => "merging the default branch in",
        Act::CheckOut => "checking it out",
        Act::Publish => "bringing the forge in step",
        Act::Seal => "committing its bundle",
        Act::Merge => "merging it",
    }
}

/// Describes why the item is in its present state.
pub fn describe(row: &Row, bounds: &Bounds) -> String {
    let view = &row.view;
    let change = row.facts.change.as_ref();
    let named = list_within(&view.evidence, 3, 60);
    let times = |noun| count(view.evidence.len(), noun);
    let role = row
        .last_job
        .as_ref()
        .map_or("a role", |job| job.role.as_str());
    let base = row.base.as_deref().unwrap_or("the default branch");
    if let Some(message) = describe_forge_reason(row) {
        return message;
    }
    match view.reason {
        Reason::Closed => "it is closed, merged or given up".to_owned(),
        Reason::Merged => "it is merged".to_owned(),
        Reason::SetAside | Reason::WorktreeMissing if row.facts.presence == Presence::Missing => {
            "its worktree is gone, or was moved without `git worktree repair`".to_owned()
        }
        Reason::WorktreeMissing if row.facts.is_task => {
            "its worktree has left the task's branch; bring along any commit made since".to_owned()
        }
        Reason::SetAside | Reason::WorktreeMissing => "its worktree holds other work".to_owned(),
        Reason::RunActive => match row
            .last_job
            .as_ref()
            .filter(|job| job.status == JobStatus::Running)
        {
            Some(job) => format!("{role} is {}", describe_intent(job.intent)),
            None => "Belay is at work on it".to_owned(),
        },
        Reason::AuthorAtWork => "work on it is under way".to_owned(),
        Reason::AuthorInterrupted => "its agent was interrupted, or failed".to_owned(),
        Reason::NotImplemented => "the task is yet to be carried out".to_owned(),
        Reason::RunInterrupted => format!("{role} was interrupted, and will go on from its brief"),
        Reason::ResultUnapplied => format!("what {role} returned is yet to be applied"),
        Reason::Conflict => format!(
            "it has a conflict with {base} in {}",
            list_within(change.map_or(&[][..], |change| &change.conflicts), 3, 60)
        ),
        Reason::BehindBase => {
            format!("{base} has moved, and its merge with that is yet to be checked")
        }
        Reason::RevisionDue => format!(
            "its author has yet to deal with {} for changes",
            times("request")
        ),
        Reason::RevisionDeclined => {
            "its author changed nothing for what was asked; approve it as it is, or revise again"
                .to_owned()
        }
        Reason::AwaitingAdjudication => {
            format!("{} for the owner to settle", times("contested finding"))
        }
        Reason::Unmerged => format!("it is closed, and not merged into {base} yet"),
        Reason::ChecksMissing => format!("{named} must run on the present files"),
        Reason::CheckFailed => format!("{named} failed"),
        Reason::CheckFlaky => format!("{named} both passed and failed on the same files"),
        Reason::AwaitingReview => format!("it needs a review by {named}"),
        Reason::FindingsOpen => match view.evidence.len().saturating_sub(1) {
            0 => "its review failed".to_owned(),
            open => format!("its review left {} open", count(open, "grave finding")),
        },
        Reason::AtCapacity => format!(
            "it waits for a place: the bound is {} at once",
            count(bounds.at_once as usize, "job")
        ),
        Reason::RateLimited => "a provider is busy, so new jobs wait a minute".to_owned(),
        Reason::AwaitingAdvice => "converged; a shadow or an advisor has yet to look".to_owned(),
        Reason::Uncommitted => format!("converged, but not committed: {}", passed_summary(row)),
        Reason::Converged => format!("converged: {}", passed_summary(row)),
        Reason::AttemptsExhausted => format!(
            "{role} has used its {}{}",
            times("attempt"),
            remaining_problem(row)
        ),
        Reason::MaxRounds => format!(
            "it has not converged in {}{}",
            times("round"),
            remaining_problem(row)
        ),
        Reason::RunCeiling => format!(
            "it has not converged in {}{}",
            times("job"),
            remaining_problem(row)
        ),
        Reason::ActCeiling => format!(
            "Belay has tried the same thing {} to no effect",
            count(bounds.attempts as usize, "time")
        ),
        Reason::CostCeiling => format!(
            "it has reached its cost ceiling, at {}",
            dollars(view.cost_usd.unwrap_or(0.0))
        ),
        Reason::HumanHold => "you have put it on hold".to_owned(),
        Reason::Paused => "it could go on, but everything is paused".to_owned(),
        Reason::PauseUnreadable => {
            "nothing starts, since .git/belay/pause cannot be read".to_owned()
        }
        Reason::ResumeGate => {
            "its agent is not sure that it understands the worktree; `belay resume` says why"
                .to_owned()
        }
        Reason::RecordingBroken => "a hook failed, so its record may have a gap".to_owned(),
        Reason::EmptyDiff if row.facts.author.is_some() => "its author changed nothing".to_owned(),
        Reason::EmptyDiff => "nothing has been changed".to_owned(),
        Reason::TooLarge => {
            let lines = change.map_or(0, |change| change.diff.lines);
            format!(
                "it changes {lines} lines, and the bound is {}: split it, or approve it",
                bounds.changed_lines
            )
        }
        Reason::TestsLost => format!(
            "it has lost tests: {}",
            list_within(row.lost_tests(), 3, 150)
        ),
        Reason::ProtectedPath => {
            let paths = change.map_or(&[][..], |change| &change.protected_paths);
            format!(
                "it changes what is protected: {}",
                list_within(paths, 3, 60)
            )
        }
        Reason::NoEvidence => {
            "nothing vouches for it: the base branch declares no check, and it has had no review"
                .to_owned()
        }
        Reason::ReviewWarns => {
            format!("its review gave WARN, with no grave finding to mend; see `belay show {named}`")
        }
        Reason::HumanFinding => format!(
            "a reviewer wants a person to look; see `belay show {}`",
            list_within(&view.evidence[..view.evidence.len().min(1)], 1, 60)
        ),
        Reason::CheckSkipped => format!("{named} could not start, or skipped every test"),
        Reason::CheckUnreadable | Reason::ReviewUnreadable => {
            format!("the result of {named} cannot be read")
        }
        Reason::RunUnreadable => "its worktree or its evidence cannot be read".to_owned(),
        Reason::IntentUndeclared => format!(
            "the lifecycle or the role leaves the next step of {} to a person",
            view.state
        ),
        Reason::EnvironmentFault => format!("{role} could not do its work here"),
        Reason::OperationInProgress => {
            "git has begun a merge, a rebase or the like, and not finished".to_owned()
        }
        other => other.as_str().replace('_', " "),
    }
}

/// Describes a reason that concerns the forge. Returns `None` for any other.
fn describe_forge_reason(row: &Row) -> Option<String> {
    use Reason::*;
    let forge = row.facts.forge.as_ref()?;
    let named = list_within(&row.names_of(&row.view.evidence), 3, 60);
    let is_of_status = forge
        .statuses
        .iter()
        .any(|status| row.view.evidence.contains(&status.name));
    let message: &str = match row.view.reason {
        Closed if matches!(row.name, ItemName::Number(_)) => {
            "its pull request was closed unmerged; reopen that, or take the label off"
        }
        NotReady => "it is not labelled for Belay",
        NotServed => "Belay has not judged it",
        Draft => "it is a draft",
        ForgeUnread => "how it stands is on its forge, which was not asked",
        NotWritable => "it waits for a `belay drive` that may write to the forge",
        NotCheckedOut => "it is yet to be taken up here",
        Unsealed => "converged; its bundle is yet to be committed",
        AwaitingStatuses => &format!("it waits for {named}"),
        StatusFailed => &format!("{named} failed on the forge"),
        CheckSkipped if is_of_status => &format!(
            "{named} was skipped or cancelled on the forge; run it, or name those that count as `required` in [forge]"
        ),
        ChangesRequested => "a person's review requests changes",
        MergeDue => "it is to be merged",
        AwaitingMerge => "converged: its checks and reviews have passed",
        AuthorUnnamed => "no author is named; set `author` under [drive]",
        ForgeUnreachable | BadToken | PermissionMissing | ForgeRateLimited | ForgeIncomplete
        | BranchMissing | LedgerUnreadable | WriteRefused => &format!("deferred: {}", row.detail),
        Converged if row.decision.act.is_some() => "converged; the forge is yet to be told",
        OutsideNotAdmitted => reason_text_for_forge(OutsideNotAdmitted),
        // The evidence is in another machine's store, so repeat what Belay posted on the forge.
        reason if forge.told == Some(reason) && !forge.is_checked_out => {
            reason_text_for_forge(reason)
        }
        _ => return None,
    };
    Some(message.to_owned())
}

/// The message of a role or a program, for the reasons that it explains.
pub fn detail(row: &Row) -> Option<String> {
    use Reason::*;
    let explains = matches!(
        row.view.reason,
        AttemptsExhausted
            | ActCeiling
            | EmptyDiff
            | RevisionDeclined
            | EnvironmentFault
            | RunUnreadable
            | Uncommitted
            | ReviewWarns
    );
    (explains && !row.detail.is_empty()).then(|| one_line(&row.detail, DETAIL_SHOWN))
}

/// A clause that names a failing check or review, or nothing.
fn remaining_problem(row: &Row) -> String {
    let changes = || row.facts.change.iter();
    let mut checks = changes().flat_map(|change| change.checks.iter().chain(&change.acceptance));
    let check = checks.find(|check| matches!(check.state, Evidence::Failed | Evidence::Flaky));
    if changes().any(|change| !change.conflicts.is_empty()) {
        return "; it still has a conflict".to_owned();
    }
    let mut reviews = changes()
        .flat_map(|change| &change.reviews)
        .filter(|review| review.verdict > Some(Verdict::Pass));
    let review = || {
        reviews.find_map(|review| {
            Some(format!(
                "; `belay show {}` has what its review found",
                review.id.as_ref()?
            ))
        })
    };
    check
        .map(|check| format!("; {} still fails", check.name))
        .or_else(review)
        .unwrap_or_default()
}

/// Lists the checks that passed and the verdicts of the reviews that count.
fn passed_summary(row: &Row) -> String {
    let changes = || row.facts.change.iter();
    let checks = changes()
        .flat_map(|change| change.checks.iter().chain(&change.acceptance))
        .map(|check| check.name.to_string());
    let counted = changes()
        .flat_map(|change| &change.reviews)
        .filter(|review| {
            review
                .id
                .as_ref()
                .is_some_and(|id| row.view.evidence.contains(id))
        });
    let reviews =
        counted.filter_map(|review| Some(format!("{} gave {}", review.role, review.verdict?)));
    let checks: Vec<_> = checks.collect();
    let checks = (!checks.is_empty()).then(|| format!("{} passed", list_within(&checks, 4, 60)));
    Vec::from_iter(checks.into_iter().chain(reviews)).join(", ")
}
