//! The built-in tables, and lifecycles that differ from them.

use belay_records::{DocumentKind, validate};

use crate::scene::*;

#[test]
fn the_built_in_tables_are_valid() {
    for (kind, text) in [
        (
            DocumentKind::Lifecycle,
            include_str!("../../tables/change.json"),
        ),
        (DocumentKind::Feed, include_str!("../../tables/feed.json")),
    ] {
        assert_eq!(validate(kind, &serde_json::from_str(text).unwrap()), []);
    }
}

fn editing(work: Work, edit: fn(&mut Transition)) -> impl FnOnce(&mut Scene) {
    move |scene| {
        let steps = scene.config.lifecycle.transitions.iter_mut();
        steps.filter(|step| step.does == Some(work)).for_each(edit);
    }
}

#[test]
fn a_step_made_the_maintainers_is_never_started() {
    for (scene, work) in [
        (empty(), Work::Intent(Intent::Implement)),
        (checked(Evidence::Missing), Work::Act(Act::RunChecks)),
        (checked(Evidence::Failed), Work::Intent(Intent::FixChecks)),
        (unreviewed(), Work::Intent(Intent::ReviewChange)),
        (reviewed(Verdict::Fail), Work::Intent(Intent::FixFindings)),
        (
            converged().unended(Intent::Implement, JobStatus::Unapplied),
            Work::Act(Act::Apply),
        ),
    ] {
        let state = scene.decide().state;
        scene
            .with(editing(work, |step| step.by = Actor::Maintainer))
            .is(&format!("{state} intent_undeclared needs_you hold"));
    }
}

#[test]
fn a_lifecycle_may_drop_a_bound_but_not_the_ceiling_on_runs() {
    let fixed = |count| {
        checked(Evidence::Failed)
            .after(count, Intent::FixChecks, None)
            .with(editing(Work::Intent(Intent::FixChecks), |step| {
                step.bounds = vec![Bound::Attempts]
            }))
    };
    fixed(9).is(FIXES_CHECKS);
    fixed(10).is("held run_ceiling needs_you hold");
}
