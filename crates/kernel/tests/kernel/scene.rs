//! One item and all that it is decided by, to be changed a fact at a time.

use std::time::Duration;

pub use belay_kernel::{Config, built_in_feed};
pub use belay_records::Verdict;
pub use belay_records::internal::control::*;
use serde_json::json;

pub const AUTHOR: &str = "coder";
pub const COUNCIL: &str = "council";

#[derive(Clone)]
pub struct Scene {
    pub facts: Facts,
    pub runs: Vec<JobRecord>,
    pub context: Context,
    pub config: Config,
}

pub fn at(seconds: u64) -> Time {
    Time::default().after(Duration::from_secs(seconds))
}

pub fn now() -> Time {
    at(100_000)
}

pub fn content(name: &str) -> ContentId {
    format!("sha256:{name}").parse().unwrap()
}

pub fn check(name: &str, state: Evidence) -> CheckFact {
    CheckFact {
        name: name.parse().unwrap(),
        state,
        receipt: (state != Evidence::Missing).then(|| format!("{name}-receipt").parse().unwrap()),
    }
}

pub fn review(role: &str, verdict: Option<Verdict>) -> ReviewFact {
    ReviewFact {
        role: role.parse().unwrap(),
        is_readable: true,
        id: verdict.map(|_| format!("{role}-round").parse().unwrap()),
        verdict,
        required: None,
        is_settled: false,
        findings: Vec::new(),
    }
}

pub fn manifest(name: &str, kind: RoleKind, intent: Intent) -> Role {
    let intent = json!({ "name": intent, "tier": "standard", "permitted_effects": [], "budget_class": "usual" });
    serde_json::from_value(json!({ "name": name, "kind": kind, "intents": [intent] })).unwrap()
}

pub fn texts(tokens: &[Token]) -> Vec<&str> {
    tokens.iter().map(Token::as_str).collect()
}

/// Handed to an author, committed, and passed by one check and the council.
pub fn converged() -> Scene {
    let change = Change {
        lost_tests: 0,
        content_id: content("present"),
        diff: Diff {
            files: 2,
            lines: 30,
        },
        is_committed: true,
        is_behind: false,
        conflicts: Vec::new(),
        protected_paths: Vec::new(),
        approved: Vec::new(),
        checks: vec![check("test", Evidence::Passed)],
        acceptance: Vec::new(),
        reviews: vec![review(COUNCIL, Some(Verdict::Pass))],
    };
    let facts = Facts {
        schema: Tag,
        item: Item::Run {
            repo: "app".parse().unwrap(),
            slug: "add-retry".parse().unwrap(),
        },
        state: ItemState::Open,
        presence: Presence::Present,
        author: AUTHOR.parse().ok(),
        is_task: false,
        worker: None,
        is_held: false,
        is_gated: false,
        is_recording_broken: false,
        is_interrupted: false,
        is_in_operation: false,
        is_unmerged: false,
        revisions: Vec::new(),
        is_revision_declined: false,
        renewed_after: None,
        acts: Vec::new(),
        change: Some(change),
        forge: None,
        updated_at: now(),
    };
    let context = Context {
        paused: Some(false),
        passes_since: Some(at(0)),
        ..Context::default()
    };
    Scene {
        facts,
        runs: Vec::new(),
        context,
        config: Config::default(),
    }
}

pub fn checked(state: Evidence) -> Scene {
    converged().change(|change| change.checks = vec![check("test", state)])
}

pub fn reviewed(verdict: Verdict) -> Scene {
    converged().council(|council| council.verdict = Some(verdict))
}

pub fn unreviewed() -> Scene {
    converged().council(|council| *council = review(COUNCIL, None))
}

pub fn empty() -> Scene {
    converged().change(|change| change.diff = Diff { files: 0, lines: 0 })
}

impl Scene {
    pub fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub fn change(self, edit: impl FnOnce(&mut Change)) -> Self {
        self.with(|scene| edit(scene.facts.change.as_mut().unwrap()))
    }

    pub fn council(self, edit: impl FnOnce(&mut ReviewFact)) -> Self {
        self.change(|change| edit(&mut change.reviews[0]))
    }

    pub fn last_job(self, edit: impl FnOnce(&mut JobRecord)) -> Self {
        self.with(|scene| edit(scene.runs.last_mut().unwrap()))
    }

    pub fn named(self, slug: &str) -> Self {
        let item = Item::Run {
            repo: "app".parse().unwrap(),
            slug: slug.parse().unwrap(),
        };
        self.with(|scene| scene.facts.item = item)
    }

    pub fn task(self) -> Self {
        self.with(|scene| scene.facts.is_task = true)
    }

    pub fn not_handed_over(self) -> Self {
        self.with(|scene| scene.facts.author = None)
    }

    pub fn paused(self) -> Self {
        self.with(|scene| scene.context.paused = Some(true))
    }

    pub fn renewed(self) -> Self {
        self.with(|scene| scene.facts.renewed_after = Some(scene.runs.len() as u32))
    }

    pub fn approving(self, concern: Concern) -> Self {
        self.change(|change| change.approved.push(concern))
    }

    pub fn protected(self) -> Self {
        self.change(|change| change.protected_paths.push("belay.toml".parse().unwrap()))
    }

    pub fn repeated(self, act: Act, count: u32) -> Self {
        self.with(|scene| scene.facts.acts.push(ActCount { act, count }))
    }

    pub fn finding(self, id: &str, severity: Severity, category: Category) -> Self {
        let id = id.parse().unwrap();
        self.council(|council| {
            council.findings.push(OpenFinding {
                owner: None,
                id,
                severity,
                category,
            })
        })
    }

    /// A second reviewing Role, called `second`.
    pub fn beside(mut self, kind: RoleKind, verdict: Option<Verdict>) -> Self {
        self.config
            .roles
            .push(manifest("second", kind, Intent::ReviewChange));
        self.change(|change| change.reviews.push(review("second", verdict)))
    }

    /// Adds jobs that have ended, on earlier content. Their ids count from `r_1`.
    pub fn after(mut self, count: usize, intent: Intent, fault: Option<Fault>) -> Self {
        let role = if intent.edits() { AUTHOR } else { COUNCIL };
        for _ in 0..count {
            self.runs.push(JobRecord {
                run: format!("r_{}", self.runs.len() + 1).parse().unwrap(),
                item: self.facts.item.clone(),
                role: role.parse().unwrap(),
                intent,
                content_id: content("earlier"),
                status: JobStatus::Completed,
                outcome: Some(fault.map_or(Ending::Success, Fault::class)),
                reason: fault,
                started_at: at(100),
                ended_at: Some(at(200)),
                cost_usd: None,
            });
        }
        self
    }

    pub fn unended(self, intent: Intent, status: JobStatus) -> Self {
        self.after(1, intent, None)
            .last_job(|run| (run.status, run.outcome, run.ended_at) = (status, None, None))
    }

    pub fn costing(self, cost_usd: f64) -> Self {
        self.last_job(|run| run.cost_usd = Some(cost_usd))
    }

    pub fn decide(&self) -> Decision {
        let runs = Vec::from_iter(&self.runs);
        belay_kernel::decide(&self.facts, &runs, &self.context, &self.config, now())
    }

    pub fn view(&self, table: &Feed) -> ViewItem {
        belay_kernel::view_items(&pass_of(std::slice::from_ref(self)), table)
            .items
            .remove(0)
    }

    /// `expected` is the state, reason, attention and outcome, and then what is started.
    #[track_caller]
    pub fn is(&self, expected: &str) -> &Self {
        let Decision {
            state,
            reason,
            attention,
            outcome,
            admit,
            act,
            ..
        } = self.decide();
        let admit = admit.map(|admit| format!(" {} {}", admit.role, admit.intent));
        let started = admit
            .or(act.map(|act| format!(" {act}")))
            .unwrap_or_default();
        assert_eq!(
            format!("{state} {reason} {attention} {outcome}{started}"),
            expected
        );
        self
    }

    #[track_caller]
    pub fn cites(&self, evidence: &[&str]) {
        assert_eq!(texts(&self.decide().evidence), evidence);
    }
}

pub const CONVERGED: &str = "converged converged ready nothing";
pub const IMPLEMENTS: &str = "draft not_implemented working admit coder implement";
pub const RUNS_CHECKS: &str = "verifying checks_missing stale act run-checks";
pub const FIXES_CHECKS: &str = "addressing check_failed failed admit coder fix-checks";
pub const REVIEWS: &str = "verifying awaiting_review review admit council review-change";
pub const FIXES_FINDINGS: &str = "addressing findings_open failed admit coder fix-findings";
pub const ASKS_OF_EMPTY: &str = "draft empty_diff needs_you hold";
pub const OUT_OF_ROUNDS: &str = "held max_rounds needs_you hold";

/// Under the context and configuration of the first.
pub fn pass_of(scenes: &[Scene]) -> Pass {
    let Scene {
        context, config, ..
    } = &scenes[0];
    let runs: Vec<_> = scenes.iter().flat_map(|scene| scene.runs.clone()).collect();
    let facts = scenes.iter().map(|scene| &scene.facts);
    let decisions = belay_kernel::decide_all(facts.clone(), &runs, context, config, now());
    let judged = facts.cloned().zip(decisions);
    Pass {
        schema: Tag,
        pass: 1.into(),
        release: Release::own(),
        rules: belay_kernel::RULES,
        now: now(),
        config: ConfigRef {
            digest: "0".repeat(64).parse().unwrap(),
            commit: None,
        },
        context: context.clone(),
        runs,
        reads: Vec::new(),
        items: judged
            .map(|(facts, decision)| Judged {
                facts,
                decision,
                run: None,
            })
            .collect(),
    }
}
