//! The bar chart on a run's page: the size of each step's change, over the state of the checks.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_records::Slug;
use belay_records::internal::text::count;
use belay_runs::inspect;
use belay_runs::inspect::Size;
use belay_runs::timeline::{Health, Timeline};
use maud::{Markup, html};

use crate::ui::{Tone, steps};
use crate::web::address;
use crate::web::parts::{bar, tone_icon};

/// A step with more files is drawn at full height, without counting its lines.
const FILES_MEASURED: usize = 50;
/// How long one request may spend measuring steps. The rest are left to the next request.
const TIME_BUDGET: Duration = Duration::from_secs(1);
const CACHE_LIMIT: usize = 100_000;
/// The share of the height that the smallest change gets.
const MIN_BAR_HEIGHT: f64 = 0.08;

/// The lines that each step added and removed, by run and checkpoint id. A step never changes, so
/// it is measured once.
#[derive(Default)]
pub struct SizeCache(Mutex<HashMap<String, Option<Size>>>);

impl SizeCache {
    /// The size of each step, or `None` where it was not measured. The newest are measured first.
    pub fn of(&self, repo: &Repo, steps: &[Step]) -> Vec<Option<Size>> {
        let start = Instant::now();
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known().len() > CACHE_LIMIT {
            known().clear();
        }
        let measure = |step: &Step| {
            let key = format!("{} {}", step.checkpoint.feature_code, step.checkpoint.id);
            let remembered = known().get(&key).copied();
            if remembered.is_some()
                || !(1..=FILES_MEASURED).contains(&step.changed)
                || start.elapsed() > TIME_BUDGET
            {
                return remembered.flatten();
            }
            let size = inspect::show(repo, &step.number.into())
                .and_then(|(_, changes)| changes.size(repo))
                .ok();
            known().insert(key, size);
            size
        };
        let mut sizes: Vec<_> = steps.iter().rev().map(measure).collect();
        sizes.reverse();
        sizes
    }
}

pub fn describe_health(health: Health) -> (Tone, &'static str) {
    match health {
        Health::Green => (Tone::Good, "checks passed"),
        Health::Red => (Tone::Bad, "a check failed"),
        Health::Stale => (Tone::Warn, "stale"),
        Health::Unchecked => (Tone::Faint, "not checked"),
    }
}

pub fn draw(slug: &Slug, timeline: &Timeline, sizes: &[Option<Size>]) -> Markup {
    let steps = &timeline.log.steps;
    let health = &timeline.health;
    let lines = |size: &Size| (size.added + size.removed) as f64;
    let largest = sizes.iter().flatten().map(lines).fold(1.0, f64::max);
    let bars = |step: &Step, size: Option<Size>| match size {
        _ if step.changed == 0 => html! {},
        Some(size) if lines(&size) > 0.0 => {
            let height = (lines(&size) / largest).sqrt().max(MIN_BAR_HEIGHT);
            let removed = height * size.removed as f64 / lines(&size);
            html! { (bar("removed", 0.0, removed)) (bar("added", removed, height - removed)) }
        }
        _ => bar(
            "uncounted",
            0.0,
            if step.changed > FILES_MEASURED {
                1.0
            } else {
                MIN_BAR_HEIGHT
            },
        ),
    };
    let tip = |step: &Step, size: Option<Size>, health| {
        let size = size
            .map(|size| format!(", +{} −{}", size.added, size.removed))
            .unwrap_or_default();
        format!(
            "Step {}: {}\n{}{size}\n{}",
            step.number,
            steps::label(step, 60),
            count(step.changed, "file"),
            describe_health(health).1
        )
    };
    let tally = |state: Health| health.iter().filter(|health| **health == state).count();
    let states = [Health::Green, Health::Red, Health::Stale, Health::Unchecked];
    html! {
        // The timeline has the same links and words, for a keyboard and a screen reader.
        div.strip.few[steps.len() <= 30] aria-hidden="true" {
            @for (at, step) in steps.iter().enumerate() {
                a href=(address::step(slug, step.number)) tabindex="-1" title=(tip(step, sizes[at], health[at])) {
                    svg.bar { (bars(step, sizes[at])) }
                    span.band.(health[at]) { @if at == 0 || health[at] != health[at - 1] { (tone_icon(describe_health(health[at]).0)) } }
                    span.tick.tenth[step.number % 10 == 0] { (step.number) }
                }
            }
        }
        ul.legend {
            @for state in states { li { span.band.(state) { (tone_icon(describe_health(state).0)) } (describe_health(state).1) " " span.faint { (tally(state)) } } }
            li.faint { "Bars: lines added (solid) over lines removed (pale)" }
        }
    }
}
