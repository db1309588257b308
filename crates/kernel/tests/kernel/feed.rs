//! The order of the feed, its actors and its figures.

use belay_kernel::{view_items, view_meta};
use belay_records::{DocumentKind, validate};

use crate::scene::*;

#[test]
fn what_a_person_can_do_comes_first_and_then_the_most_pressing_and_the_newest() {
    let held =
        |seconds| converged().with(|s| (s.facts.is_held, s.facts.updated_at) = (true, at(seconds)));
    let pass = pass_of(&[
        checked(Evidence::Missing).named("stale"),
        checked(Evidence::Failed).named("failed"),
        converged().named("ready"),
        held(1).named("older"),
        held(2).named("newer"),
    ]);
    let feed = view_items(&pass, &built_in_feed());
    let order = Vec::from_iter(feed.items.iter().map(|row| row.item.to_string()));
    assert_eq!(order, ["newer", "older", "ready", "failed", "stale"]);
    assert_eq!(
        validate(
            DocumentKind::ViewItems,
            &serde_json::to_value(feed).unwrap()
        ),
        []
    );
}

#[test]
fn the_next_actor_goes_by_outcome_then_attention_then_state() {
    let working = |worker| converged().with(|s| s.facts.worker = Some(worker));
    for (scene, actor) in [
        (checked(Evidence::Failed), Actor::Factory),
        (checked(Evidence::Failed).not_handed_over(), Actor::Author),
        (converged(), Actor::Maintainer),
        (converged().protected(), Actor::Maintainer),
        (
            converged().with(|s| s.facts.state = ItemState::Closed),
            Actor::Nobody,
        ),
        (
            working(Worker::Controller).unended(Intent::ReviewChange, JobStatus::Running),
            Actor::Lens,
        ),
        (working(Worker::Agent), Actor::Author),
        (working(Worker::Controller), Actor::Factory),
    ] {
        assert_eq!(
            scene.view(&built_in_feed()).next_actor,
            actor,
            "{:?}",
            scene.decide()
        );
    }
}

#[test]
fn a_repositorys_table_names_its_own_actors() {
    let mut table = built_in_feed();
    table.next_actor.by_outcome.clear();
    assert_eq!(unreviewed().view(&table).next_actor, Actor::Lens);
}

#[test]
fn a_row_counts_the_runs_since_the_last_renewal() {
    let row = converged()
        .after(1, Intent::Implement, None)
        .costing(9.0)
        .renewed()
        .after(2, Intent::FixChecks, None)
        .costing(0.5)
        .after(1, Intent::ReviewChange, None)
        .costing(0.25)
        .with(|s| s.facts.updated_at = at(100_000 - 8_110))
        .view(&built_in_feed());
    let attempts = Vec::from_iter(row.attempts.iter().map(|of| (of.intent, of.count)));
    assert_eq!(
        attempts,
        [(Intent::FixChecks, 2), (Intent::ReviewChange, 1)]
    );
    assert_eq!(
        (row.runs, row.cost_usd, row.age_hours),
        (3, Some(0.75), 2.25)
    );
    assert_eq!(
        Vec::from_iter(row.sources.iter().map(JobId::as_str)),
        ["r_2", "r_3", "r_4"]
    );
    assert_eq!(
        (row.content_id, row.untrusted.title),
        (Some(content("present")), None)
    );
}

#[test]
fn a_cost_that_nobody_gave_is_not_zero_and_an_age_is_never_negative() {
    let scene = converged()
        .after(1, Intent::Implement, None)
        .with(|s| s.facts.updated_at = at(200_000));
    let row = scene.view(&built_in_feed());
    assert_eq!((row.cost_usd, row.age_hours), (None, 0.0));
}

#[test]
fn the_meta_view_says_what_holds_for_the_whole_pass() {
    let pass = pass_of(&[converged().paused().with(|s| s.context.active_runs = 2)]);
    let meta = view_meta(&pass);
    assert_eq!(
        (meta.pass, meta.now, meta.paused, meta.active_runs),
        (pass.pass, now(), Some(true), 2)
    );
}
