//! The brief of a run that is known only from imported checkpoints.

use belay_history::drift::Drift;
use belay_history::imported::ImportedRun;
use belay_history::lifecycle::State;
use belay_history::step::Reason;
use belay_records::internal::text::one_line;
use belay_worktree::Change;

use super::Resume;
use crate::brief::{Brief, SYNC_FLAGS, Topic, files};
use crate::run_state::Action;

impl Brief {
    /// Builds the brief. `changed` has the changes since the last checkpoint's commit.
    pub(super) fn of_imported(run: &ImportedRun, resume: &Resume, changed: &[Change]) -> Self {
        let slug = &run.slug;
        let step = run.checkpoints.len();
        let mut brief = Self {
            heading: format!(
                "{slug} · step {step} · {} · imported",
                one_line(resume.checkpoint["phase"].as_str().unwrap_or_default(), 40)
            ),
            lines: Vec::new(),
        };
        if run.state() != State::Open {
            brief.heading += &format!(" · {}", run.state());
        }
        brief.add_narrative(resume.soft.as_ref(), &resume.asked);
        if !changed.is_empty() {
            brief.add(
                Topic::Changed,
                format!("since the commit of step {step}: {}", files(changed)),
            );
        }
        brief.add_checks(&resume.checks);
        let was_dirty = run.was_dirty();
        let drift = match resume.drift {
            Drift::Clean if was_dirty => format!(
                "clean, as far as step {step} can tell: its hash does not cover the content of untracked or staged files"
            ),
            Drift::Clean => format!("clean: nothing has moved since step {step}"),
            Drift::Advanced if was_dirty => format!(
                "advanced: step {step} does not say what was uncommitted, so see that it is there"
            ),
            Drift::Advanced => format!("advanced: what is new since step {step} is committed"),
            Drift::Diverged => format!(
                "diverged from step {step}: {}",
                Reason::explain_all(&resume.reasons)
            ),
        };
        brief.add(Topic::Drift, drift);
        let checkpoint = format!("belay --run {slug} checkpoint");
        let action = match resume.action {
            action if run.state() == State::Closed => format!(
                "{action}: its bundle is in runs/archive, so new work needs another name: `belay start SLUG`"
            ),
            Action::Gate => format!(
                "gate: a sync was unsure. A person must look, then run `{checkpoint} --trigger gate-resolution`"
            ),
            Action::Sync => format!(
                "sync: look at the worktree (`git status`), then write `{checkpoint} {SYNC_FLAGS}`"
            ),
            Action::Resume => {
                format!("resume: go on from here; `belay start {slug}` records it under this name")
            }
        };
        brief.add(Topic::Action, action);
        brief
    }
}
