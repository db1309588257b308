//! What the controller would tell the kernel of an item.

use belay_records::internal::control::*;

use crate::subject::{Cast, Subject, Trouble};
use crate::world::World;

pub fn content_id(subject: &Subject) -> ContentId {
    format!("sha256:{}", subject.content.id).parse().unwrap()
}

pub fn of(subject: &Subject, world: &World) -> Facts {
    let has = |trouble| subject.trouble == Some(trouble);
    let presence = match subject.trouble {
        Some(Trouble::SetAside) => Presence::SetAside,
        Some(Trouble::Missing) => Presence::Missing,
        _ => Presence::Present,
    };
    let is_read = subject.job.is_none()
        && !subject.is_closed
        && presence == Presence::Present
        && !has(Trouble::Unreadable);
    let count = |&act: &Act| {
        Some(ActCount {
            act,
            count: subject.repeats(act),
        })
        .filter(|acts| acts.count > 0)
    };
    Facts {
        schema: Tag,
        item: subject.item.clone().unwrap(),
        state: if subject.is_closed {
            ItemState::Closed
        } else {
            ItemState::Open
        },
        presence,
        author: subject
            .is_handed_over
            .then(|| Cast::Author.as_str().parse().unwrap()),
        is_task: subject.is_task,
        worker: subject
            .job
            .map(|_| Worker::Controller)
            .or(subject.has_own_agent.then_some(Worker::Agent)),
        is_held: subject.is_held,
        is_gated: has(Trouble::Gate),
        is_recording_broken: has(Trouble::Recording),
        is_interrupted: subject.is_interrupted,
        is_in_operation: has(Trouble::Operation),
        is_unmerged: subject.is_unmerged,
        revisions: (subject.requests_done..subject.requests)
            .map(|number| token(&format!("request-{number}")))
            .collect(),
        is_revision_declined: subject.has_declined,
        renewed_after: subject.renewed_after,
        acts: Act::ALL.iter().filter_map(count).collect(),
        change: is_read.then(|| change(subject, world)),
        forge: None,
        updated_at: world.now,
    }
}

fn token(text: &str) -> Token {
    text.parse().unwrap()
}

fn change(subject: &Subject, world: &World) -> Change {
    let check = |(state, name): (&Evidence, &str)| CheckFact {
        name: token(name),
        state: *state,
        receipt: (*state != Evidence::Missing).then(|| token(name)),
    };
    let mut checks = subject.checks.iter().zip(["a", "b", "c"]).map(check);
    let content = subject.content;
    Change {
        content_id: content_id(subject),
        diff: Diff {
            files: content.lines.min(1),
            lines: content.lines,
        },
        is_committed: subject.is_committed(),
        is_behind: subject.base != world.base,
        conflicts: Vec::from_iter(
            (subject.is_conflicted || subject.would_conflict && subject.is_committed())
                .then(|| "a.txt".parse().unwrap()),
        ),
        protected_paths: Vec::from_iter(
            content
                .touches_protected
                .then(|| "belay.toml".parse().unwrap()),
        ),
        lost_tests: content.loses_tests.into(),
        approved: subject.approvals.clone(),
        checks: checks.by_ref().take(2).collect(),
        acceptance: checks.collect(),
        reviews: subject
            .reviewers
            .iter()
            .map(|role| review(*role, subject, world))
            .collect(),
    }
}

fn review(role: Cast, subject: &Subject, world: &World) -> ReviewFact {
    let is_readable = subject.trouble != Some(Trouble::ReviewUnreadable);
    let review = subject.review_by(role).filter(|_| is_readable);
    let mut findings = Vec::new();
    for (is_found, severity, category) in [
        (
            review.is_some_and(|review| review.has_major),
            Severity::Major,
            Category::Functional,
        ),
        (
            review.is_some_and(|review| review.has_human),
            Severity::Minor,
            Category::Human,
        ),
    ] {
        findings.extend(is_found.then(|| {
            OpenFinding {
                owner: (severity == Severity::Major
                    && review.is_some_and(|review| review.is_contested))
                .then(|| Cast::Owner.as_str().parse().unwrap()),
                id: token(category.as_str()),
                severity,
                category,
            }
        }));
    }
    ReviewFact {
        role: role.as_str().parse().unwrap(),
        is_readable,
        id: review.map(|_| token(role.as_str())),
        verdict: review.map(|review| review.verdict),
        required: world.required.filter(|_| role == Cast::Council),
        is_settled: false,
        findings,
    }
}
