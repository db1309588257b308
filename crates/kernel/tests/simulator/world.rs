//! A repository, its items and its controller.

use std::sync::LazyLock;
use std::time::Duration;

use belay_kernel::{Bounds, Config};
use belay_records::Verdict;
use belay_records::internal::control::{Actor, Context, JobRecord, Role, Time, Work};
use serde_json::json;

use crate::dice::Dice;
use crate::subject::{Job, Subject};
use crate::tally::Tally;

static USUAL: LazyLock<Config> = LazyLock::new(|| {
    let manifest = |kind: &str| -> Role {
        let effects = Vec::from_iter((kind != "shadow").then_some("submit_review"));
        let intent = json!({ "name": "review-change", "tier": "deep", "permitted_effects": effects, "budget_class": kind });
        let mut settling = intent.clone();
        settling["name"] = json!("adjudicate-findings");
        serde_json::from_value(json!({ "name": kind, "kind": kind, "intents": [intent, settling] }))
            .unwrap()
    };
    Config {
        roles: ["owner", "advisor", "shadow"].map(manifest).into(),
        ..Config::default()
    }
});

pub struct World {
    pub dice: Dice,
    pub tally: Tally,
    pub config: Config,
    /// What the lifecycle leaves to the maintainer.
    pub manual: Option<Work>,
    pub required: Option<Verdict>,
    pub own_ceiling: Option<f64>,
    pub fault_chance: u32,
    pub crash_chance: u32,

    /// How many commits the default branch has gained.
    pub base: u32,
    pub subjects: Vec<Subject>,
    pub records: Vec<JobRecord>,
    pub now: Time,
    pub paused: Option<bool>,
    pub started: Time,
    pub rest_until: Option<Time>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let mut config = USUAL.clone();
        config.bounds = Bounds {
            attempts: 1 + dice.below(3),
            rounds: 1 + dice.below(3),
            runs: 2 + dice.below(11),
            at_once: 1 + dice.below(3),
            changed_lines: 100,
            max_cost_usd: dice.pick(&[2.0, 5.0, 20.0, 20.0]),
        };
        let steps = &mut config.lifecycle.transitions;
        let manual = steps[dice.below(steps.len() as u32) as usize]
            .does
            .filter(|_| dice.percent(10));
        for step in steps
            .iter_mut()
            .filter(|step| manual.is_some() && step.does == manual)
        {
            step.by = Actor::Maintainer;
        }
        Self {
            config,
            manual,
            required: dice.pick(&[None, None, Some(Verdict::Pass), Some(Verdict::Warn)]),
            own_ceiling: dice.pick(&[None, None, Some(3.0), Some(50.0)]),
            fault_chance: dice.pick(&[0, 10, 10, 50]),
            crash_chance: dice.pick(&[0, 3, 3, 20]),
            subjects: (0..dice.pick(&[1, 2, 2, 4]))
                .map(|number| Subject::new(number, &mut dice))
                .collect(),
            records: Vec::new(),
            base: 0,
            now: Time::default(),
            paused: Some(false),
            started: Time::default(),
            rest_until: None,
            tally: Tally::default(),
            dice,
        }
    }

    /// Someone adds a commit to the default branch, which passes by itself.
    pub fn move_base(&mut self) {
        self.base += 1;
        for subject in self
            .subjects
            .iter_mut()
            .filter(|subject| subject.content.lines > 0)
        {
            subject.would_conflict |= self.dice.percent(25);
            subject.would_fail |= self.dice.percent(25);
        }
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now = self.now.after(Duration::from_secs(seconds));
    }

    pub fn restore_lifecycle(&mut self) {
        (self.manual, self.config.lifecycle) = (None, USUAL.lifecycle.clone());
    }

    pub fn active_runs(&self) -> u32 {
        self.subjects
            .iter()
            .filter(|subject| subject.job == Some(Job::Run))
            .count() as u32
    }

    pub fn context(&self) -> Context {
        Context {
            paused: self.paused,
            active_runs: self.active_runs(),
            model_deferred_until: self.rest_until,
            passes_since: Some(self.started),
            max_cost_usd: self.own_ceiling,
        }
    }
}
