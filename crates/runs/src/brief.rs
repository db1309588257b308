//! The brief: what the next person or agent needs to continue a run, written without a model.
//!
//! Every line has a byte budget, and together they stay within 2,000 tokens. Outside text is
//! flattened to one line, so it cannot pose as another part of the brief.

use std::collections::BTreeSet;
use std::fmt;

use belay_evidence::freshness::{CheckState, Freshness};
use belay_history::drift::Drift;
use belay_history::lifecycle::State;
use belay_history::notes::Note;
use belay_history::prompts::Prompt;
use belay_history::step::Cause;
use belay_history::step::PromptId;
use belay_history::step::Reason;
use belay_records::internal::text::{count, end_of, list_within, one_line};
use belay_records::{Checkpoint, Narrative, codes};
use belay_review::state::ReviewState;
use belay_worktree::Change;

use crate::run_state::{Action, RunState, is_only_discard};

const SYNC_FLAGS: &str = "--trigger resume-sync --confidence 0..1 --goal GOAL --next NEXT";

codes! {
    /// What one line of a brief is about.
    pub enum Topic: "topic" {
        Asked = "asked",
        Goal = "goal",
        Next = "next",
        /// A narrative that is older than the person's latest prompt.
        Earlier = "earlier",
        Risk = "risk",
        Command = "command",
        Changed = "changed",
        Check = "check",
        Review = "review",
        Finding = "finding",
        Drift = "drift",
        Unrecorded = "unrecorded",
        Skipped = "skipped",
        Notes = "notes",
        Action = "action",
    }
}

/// A short account of a run: a heading, and lines that each have a topic.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Brief {
    pub heading: String,
    pub lines: Vec<(Topic, String)>,
}

impl Brief {
    /// Builds a run's brief. `changed` is since the narrative, or all its work if it has none.
    pub(crate) fn of(run_state: &RunState, changed: &[Change], notes: &[Note]) -> Self {
        let RunState {
            last, narrative, ..
        } = run_state;
        let run = &last.checkpoint.feature_code;
        let phase = one_line(&last.checkpoint.phase, 40);
        let mut brief = Self {
            heading: format!("{run} · step {} · {phase}", last.number),
            lines: Vec::new(),
        };
        if last.cause == Cause::Imported {
            brief.heading += " · imported";
        }
        if run_state.state != State::Open {
            brief.heading += &format!(" · {}", run_state.state);
        }
        brief.add_prompts(&run_state.asked, &run_state.undone);
        let soft = narrative
            .as_ref()
            .and_then(|step| step.checkpoint.soft.as_ref());
        brief.add_narrative(soft, &run_state.asked);
        for report in run_state.commands.iter().rev().take(2).rev() {
            brief.add(Topic::Command, report.describe(160));
        }
        if !changed.is_empty() {
            let since = narrative
                .as_ref()
                .map(|step| format!("the narrative of step {}", step.number));
            let since = since.unwrap_or("the run began".to_owned());
            brief.add(Topic::Changed, format!("since {since}: {}", files(changed)));
        }
        brief.add_checks(&run_state.checks);
        run_state
            .review
            .iter()
            .for_each(|review| brief.add_review(review));
        brief.add_drift(run_state);
        if !run_state.skipped.is_empty() {
            let skipped = run_state.skipped.iter();
            let skipped: Vec<_> = skipped
                .map(|skip| format!("{} ({})", skip.path, skip.reason))
                .collect();
            brief.add(Topic::Skipped, list_within(&skipped, 4, 60));
        }
        if !notes.is_empty() {
            let texts: Vec<_> = notes.iter().map(|note| note.text.as_str()).collect();
            brief.add(Topic::Notes, end_of(&texts.join(" | "), 500));
        }
        brief.add_action(run_state);
        brief
    }

    /// The brief of a run whose repository is gone, from the last checkpoint that is remembered.
    pub(crate) fn of_lost(checkpoint: &Checkpoint) -> Self {
        let git = &checkpoint.fingerprint.git;
        let head = one_line(git.head.as_deref().unwrap_or("no commit"), 64);
        let drift = format!(
            "diverged: {}, and the recorded steps with it. The last was taken at {}, on {head}.",
            Reason::RepositoryMissing.explanation(),
            checkpoint.created_at,
        );
        let action = "sync: tell the person, who can try `belay recover`.";
        Self {
            heading: one_line(&checkpoint.feature_code, 100),
            lines: vec![(Topic::Drift, drift), (Topic::Action, action.to_owned())],
        }
    }

    fn add(&mut self, topic: Topic, text: String) {
        self.lines.push((topic, text));
    }

    /// Adds the latest prompt, then the two before it, and the oldest, which began the work.
    fn add_prompts(&mut self, asked: &[Prompt], undone: &[PromptId]) {
        let describe = |prompt: &Prompt, limit| {
            let mark = if undone.contains(&prompt.id) {
                " (its changes were undone)"
            } else {
                ""
            };
            one_line(&prompt.text, limit) + mark
        };
        let Some((latest, earlier)) = asked.split_last() else {
            return;
        };
        self.add(Topic::Asked, describe(latest, 500));
        let (older, recent) = earlier.split_at(earlier.len().saturating_sub(2));
        for prompt in recent.iter().rev() {
            self.add(
                Topic::Asked,
                format!("before that: {}", describe(prompt, 160)),
            );
        }
        if let Some(first) = older.first() {
            let ago = count(older.len(), "request");
            self.add(
                Topic::Asked,
                format!("{ago} earlier: {}", one_line(&first.text, 240)),
            );
        }
    }

    /// Adds the goal, next step and risks. Any prompt in `asked` came later and outranks them.
    fn add_narrative(&mut self, soft: Option<&Narrative>, asked: &[Prompt]) {
        const RISKS: usize = 4;
        let Some(soft) = soft else {
            let advice = "none recorded; write one with `belay checkpoint --goal GOAL --next NEXT`";
            return self.add(Topic::Goal, advice.to_owned());
        };
        if !asked.is_empty() {
            let goal = one_line(&soft.goal, 250);
            let next = one_line(&soft.next_step, 200);
            let next = if next.is_empty() {
                next
            } else {
                format!("; next was: {next}")
            };
            self.add(
                Topic::Earlier,
                format!("what was asked outranks this. The goal was: {goal}{next}"),
            );
        } else {
            self.add(Topic::Goal, one_line(&soft.goal, 500));
            if !soft.next_step.trim().is_empty() {
                self.add(Topic::Next, one_line(&soft.next_step, 500));
            }
        }
        for risk in soft.risks.iter().take(RISKS) {
            self.add(Topic::Risk, one_line(risk, 120));
        }
        if soft.risks.len() > RISKS {
            let more = soft.risks.len() - RISKS;
            self.add(
                Topic::Risk,
                format!("and {more} more; see `belay resume --json`"),
            );
        }
    }

    /// Adds the checks' states. Those that need attention come first, since only a few fit.
    fn add_checks(&mut self, checks: &[Freshness]) {
        const DESCRIBED: usize = 3;
        let mut checks: Vec<_> = checks.iter().collect();
        checks.sort_by_key(|check| match check.state {
            CheckState::Failed | CheckState::Flaky => 0,
            CheckState::Stale | CheckState::NeverRun => 1,
            CheckState::Passed => 2,
        });
        let (described, others) = checks.split_at(checks.len().min(DESCRIBED));
        for check in described {
            self.add(
                Topic::Check,
                one_line(&format!("{}: {}", check.name, check.summary), 180),
            );
        }
        if !others.is_empty() {
            let others: Vec<_> = others
                .iter()
                .map(|check| format!("{}: {}", check.name, check.state))
                .collect();
            self.add(Topic::Check, list_within(&others, 6, 30));
        }
    }

    fn add_review(&mut self, review: &ReviewState) {
        const DESCRIBED: usize = 3;
        let mut summary = one_line(&review.summary, 110);
        if let Some(id) = &review.unfinished {
            summary += &format!("; finish it with `belay review --resume {id}`");
        }
        if !review.findings.is_empty() {
            summary += &format!(
                "; `belay show review` has {}",
                count(review.findings.len(), "open finding")
            );
        }
        self.add(Topic::Review, summary);
        for finding in review.findings.iter().take(DESCRIBED) {
            let raised = &finding.raised;
            let place = end_of(&finding.raised.place(), 40);
            self.add(
                Topic::Finding,
                one_line(
                    &format!("{} at {place}: {}", raised.severity, raised.claim),
                    140,
                ),
            );
        }
    }

    fn add_drift(&mut self, run_state: &RunState) {
        let step = run_state.last.number;
        if let Some(earlier) = run_state.unsynced.last() {
            let reasons = run_state.unsynced.iter().flat_map(|step| &step.diverged);
            let reasons: BTreeSet<_> = reasons.copied().collect();
            let why = Reason::explain_all(&Vec::from_iter(reasons));
            self.add(
                Topic::Drift,
                format!("had diverged before step {}: {why}", earlier.number),
            );
        }
        let mut drift = match run_state.drift {
            Drift::Clean => format!("clean: nothing has moved since step {step}"),
            Drift::Advanced => {
                format!("advanced: the work of step {step} is kept, and what is new is committed")
            }
            Drift::Diverged => format!(
                "diverged from step {step}: {}",
                Reason::explain_all(&run_state.reasons)
            ),
        };
        let last = &run_state.last;
        if last.cause == Cause::Imported
            && last.checkpoint.fingerprint.git.dirty
            && run_state.drift != Drift::Diverged
        {
            drift += ", as far as its hash can tell, which misses the content of untracked or staged files";
        }
        if let Some(operation) = run_state.operation {
            drift += &format!(" (finish or abort the {operation})");
        }
        self.add(Topic::Drift, drift);
        let unrecorded = &run_state.since_step.scan.changes;
        if !unrecorded.is_empty() {
            self.add(Topic::Unrecorded, files(unrecorded));
        }
    }

    fn add_action(&mut self, run_state: &RunState) {
        if let Some(way) = &run_state.way_there {
            let action = run_state.action;
            let advice = format!(
                "{action}: commands here are about other work. Run `{way}`, then `belay resume` there"
            );
            return self.add(Topic::Action, advice);
        }
        let look = if run_state.last.cause == Cause::Imported {
            "git status"
        } else {
            "belay diff last"
        };
        let sync =
            format!("look at the worktree (`{look}`), then write `belay checkpoint {SYNC_FLAGS}`");
        let action = match (run_state.action, &run_state.gate) {
            (Action::Gate, Some(gate)) => format!(
                "gate: the sync of step {} was unsure. A person must look, then run \
                 `belay checkpoint --trigger gate-resolution`",
                gate.number
            ),
            (Action::Sync, _) => format!("sync: {sync}"),
            _ if run_state.state == State::Closed
                && run_state.since_step.scan.changes.is_empty() =>
            {
                "resume: nothing is left to do".to_owned()
            }
            _ if run_state
                .unsynced
                .iter()
                .any(|step| !is_only_discard(&step.diverged)) =>
            {
                format!(
                    "resume: the narrative is older than the divergence, so check it and write `belay checkpoint {SYNC_FLAGS}`"
                )
            }
            _ => "resume: go on from here".to_owned(),
        };
        self.add(Topic::Action, action);
    }
}

fn files(changes: &[Change]) -> String {
    let describe = |change: &Change| format!("{} ({})", change.path, change.kind());
    let described: Vec<_> = changes.iter().map(describe).collect();
    format!(
        "{}: {}",
        count(changes.len(), "file"),
        list_within(&described, 8, 60)
    )
}

impl fmt::Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.heading)?;
        let mut lines = self.lines.iter();
        lines.try_for_each(|(topic, text)| writeln!(f, "{topic}: {text}"))
    }
}

impl serde::Serialize for Brief {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
