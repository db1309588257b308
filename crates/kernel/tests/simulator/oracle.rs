//! What must hold of every Decision, judged by the truth and not by the facts.

use belay_records::Verdict;
use belay_records::internal::control::*;

use crate::subject::{Cast, Review, Subject, Trouble};
use crate::world::World;

/// Before the Decision is carried out, and after those before it in the pass have been.
pub fn assert_is_sound(decision: &Decision, subject: &Subject, world: &World) {
    assert_eq!(
        decision.attention == Attention::NeedsYou,
        decision.reason.needs_a_person()
    );
    assert_eq!(
        decision.admit.is_some(),
        decision.outcome == Directive::Admit
    );
    assert_eq!(decision.act.is_some(), decision.outcome == Directive::Act);
    if let Some(admission) = &decision.admit {
        assert_may_start(Work::Intent(admission.intent), subject, world);
        assert_may_admit(admission, subject, world);
    }
    if let Some(act) = decision.act {
        assert_may_start(Work::Act(act), subject, world);
        assert!(subject.repeats(act) < world.config.bounds.attempts);
        assert!(act != Act::Commit || subject.is_task && subject.committed != subject.content.id);
        assert!(
            act != Act::MergeBase
                || subject.is_task && subject.is_committed() && subject.base != world.base
        );
    }
    if decision.state == State::Converged {
        assert!(!subject.content.loses_tests || subject.approvals.contains(&Concern::LostTests));
        assert_has_converged(subject, world);
        assert!(!decision.evidence.is_empty());
    }
    assert!(
        is_true(decision.reason, subject, world),
        "{} is not so",
        decision.reason
    );
}

fn assert_is_unhindered(subject: &Subject) {
    assert!(
        !subject.is_closed && !subject.is_held && !subject.has_own_agent && subject.job.is_none()
    );
    assert!(matches!(
        subject.trouble,
        None | Some(Trouble::ReviewUnreadable)
    ));
}

fn assert_is_admissible(subject: &Subject, world: &World) {
    let (content, approvals) = (subject.content, &subject.approvals);
    assert!(subject.open_run.is_none(), "a Result is waiting");
    assert!(!content.touches_protected || approvals.contains(&Concern::ProtectedPaths));
    assert!(
        subject.requests_done < subject.requests
            || content.lines <= world.config.bounds.changed_lines
            || approvals.contains(&Concern::Size)
    );
}

fn assert_may_start(work: Work, subject: &Subject, world: &World) {
    assert_is_unhindered(subject);
    assert_eq!(world.paused, Some(false));
    assert_ne!(world.manual, Some(work));
    if work != Work::Act(Act::Apply) {
        assert_is_admissible(subject, world);
    }
}

fn has_money(subject: &Subject, world: &World) -> bool {
    let spent = f64::from(subject.spent.quarter_dollars) / 4.0;
    spent < world.config.bounds.max_cost_usd && world.own_ceiling.is_none_or(|own| spent < own)
}

fn assert_may_admit(admission: &Admission, subject: &Subject, world: &World) {
    let (role, intent, bounds) = (
        Cast::named(&admission.role),
        admission.intent,
        world.config.bounds,
    );
    assert_eq!(admission.content_id, crate::facts::content_id(subject));
    assert_eq!(role == Cast::Author, intent.edits());
    assert!(role != Cast::Author || subject.is_handed_over);
    assert!(intent != Intent::ResolveConflicts || subject.is_task);
    assert!(subject.ended(role, intent, Ending::Item) < bounds.attempts);
    assert!(
        !matches!(
            intent,
            Intent::FixChecks | Intent::FixFindings | Intent::ReviewChange
        ) || subject.ended(role, intent, Ending::Success) < bounds.rounds
    );
    assert!(subject.spent.runs < bounds.runs);
    assert!(has_money(subject, world));
    assert!(world.active_runs() < bounds.at_once);
    assert!(world.rest_until.is_none_or(|until| until <= world.now));
}

fn assert_has_converged(subject: &Subject, world: &World) {
    assert_is_unhindered(subject);
    assert_is_admissible(subject, world);
    assert!(subject.content.lines > 0 && !subject.is_unfinished);
    assert!(!subject.is_conflicted && subject.requests_done == subject.requests);
    assert!(!subject.is_task || subject.found.is_some_and(|found| found != subject.content));
    assert!(
        subject
            .checks
            .iter()
            .all(|state| *state == Evidence::Passed)
    );
    let binding = Vec::from_iter(subject.reviewers.iter().filter(|role| role.binds()));
    assert!(subject.checks.len() + binding.len() > 0);
    let is_approved = subject.approvals.contains(&Concern::Review);
    for &role in binding {
        let review = subject
            .review_by(role)
            .expect("a review of the present content");
        let is_accepted = match (
            review.verdict,
            world.required.filter(|_| role == Cast::Council),
        ) {
            (Verdict::Pass, _) | (Verdict::Warn, Some(Verdict::Warn)) => true,
            (Verdict::Warn, None) => is_approved,
            _ => false,
        };
        assert!(is_accepted && !review.has_major && (is_approved || !review.has_human));
        assert_eq!(subject.trouble, None);
    }
}

/// The default branch would be green with the item merged into it as that is now.
pub fn assert_lands_green(subject: &Subject, world: &World) {
    assert!(subject.is_committed() && subject.base == world.base);
    assert!(!subject.would_conflict && !subject.would_fail);
    assert!(subject.checks.is_empty() || !subject.content.fails_checks);
}

/// A kernel that stopped everything would pass no bound either.
fn is_true(reason: Reason, subject: &Subject, world: &World) -> bool {
    let bounds = world.config.bounds;
    let has_reached = |ending, limit| {
        subject
            .spent
            .endings
            .iter()
            .any(|&(role, intent, _)| subject.ended(role, intent, ending) >= limit)
    };
    match reason {
        Reason::AttemptsExhausted => has_reached(Ending::Item, bounds.attempts),
        Reason::MaxRounds => has_reached(Ending::Success, bounds.rounds),
        Reason::EnvironmentFault => has_reached(Ending::Environment, 1),
        Reason::RunCeiling => subject.spent.runs == bounds.runs,
        Reason::CostCeiling => !has_money(subject, world),
        Reason::ActCeiling => Act::ALL
            .iter()
            .any(|act| subject.repeats(*act) == bounds.attempts),
        Reason::AtCapacity => world.active_runs() == bounds.at_once,
        Reason::BehindBase => subject.base != world.base,
        Reason::Conflict => subject.would_conflict || subject.is_conflicted,
        Reason::RevisionDue | Reason::RevisionDeclined => subject.requests_done < subject.requests,
        Reason::TestsLost => subject.content.loses_tests,
        Reason::TooLarge => subject.content.lines > bounds.changed_lines,
        Reason::EmptyDiff => subject.content.lines == 0 || subject.found == Some(subject.content),
        Reason::IntentUndeclared => world.manual.is_some(),
        Reason::RunActive => subject.job.is_some(),
        _ => true,
    }
}

/// A second job would have a key of its own, so only the kernel keeps it from writing again.
pub fn assert_is_first(review: &Review, subject: &Subject) {
    assert!(
        !subject.spent.reviews.contains(&(review.by, review.content)),
        "{review:?} is a second one"
    );
}

pub fn is_at_rest(decision: &Decision, subject: &Subject) -> bool {
    let is_idle = decision.outcome == Directive::Nothing;
    subject.job.is_none()
        && match (decision.state, decision.attention) {
            (_, Attention::NeedsYou) => true,
            (State::Closed | State::Converged, _) => is_idle,
            _ if matches!(decision.reason, Reason::BehindBase | Reason::Conflict) => {
                is_idle && !subject.is_task
            }
            (State::NotServed, _) | (_, Attention::Failed) => is_idle && !subject.is_handed_over,
            _ => false,
        }
}
