//! Taking up an imported run: its brief, and the first step that is recorded under its name.

use belay_records::{Narrative, Trigger};
use belay_worktree::Snapshot;

use super::ImportedRun;
use crate::checkpoint::{NARRATIVE_LIMIT, PHASE_LIMIT};
use crate::observe::{ScanPurpose, ScanSinceStep};
use crate::record::StepDraft;
use crate::text::one_line;
use crate::{Action, Brief, Cause, Drift, Reason, Repo, Result, Resume};

/// With a share each for the goal and the next step, this many risks fit the limit of a narrative.
const RISKS_KEPT: usize = 30;

impl Repo {
    pub(crate) fn resume_imported(&self, run: &ImportedRun) -> Result<Resume> {
        let mut since_step = self.observe(None, ScanPurpose::Reading)?;
        let checks = self.check_states(None, &mut since_step.scan)?;
        let (drift, reasons) = self.imported_drift(run, &since_step)?;
        let changed = match self.commit_of(run).filter(|_| drift != Drift::Clean) {
            Some(commit) => self
                .objects()
                .compare(&Snapshot::clean(Some(commit)), &since_step.scan.snapshot)?,
            None => Vec::new(),
        };
        let action = match drift {
            _ if run.is_gated(self.config.resume.gate_below()) => Action::Gate,
            Drift::Diverged => Action::Sync,
            Drift::Clean | Drift::Advanced => Action::Resume,
        };
        // An import is stored as it came, and this goes to agents.
        let soft = run
            .narrative()
            .map(|soft| self.redact_narrative(&soft))
            .transpose()?;
        let mut checkpoint = run.last().clone();
        checkpoint["phase"] = self.redact(run.phase())?.into();
        if let Some(written) = checkpoint.get_mut("soft").filter(|soft| soft.is_object()) {
            *written = serde_json::to_value(&soft)?;
        }
        let mut resume = Resume {
            review: None,
            drift,
            reasons,
            action,
            changed: changed.iter().map(|change| change.path.clone()).collect(),
            soft,
            asked: Vec::new(),
            checkpoint,
            checks,
            brief: Brief::default(),
        };
        resume.brief = Brief::of_imported(run, &resume, &changed);
        Ok(resume)
    }

    /// Fills in the first step of the recorded run that goes on under this name. Returns the
    /// divergence that the step absorbs, unless it brings a narrative or a sync of its own.
    pub(crate) fn hand_over(
        &self,
        run: &ImportedRun,
        since_step: &ScanSinceStep,
        draft: &mut StepDraft,
    ) -> Result<Vec<Reason>> {
        if draft.phase.is_none() {
            let phase = one_line(&self.redact(run.phase())?, PHASE_LIMIT);
            draft.phase = Some(phase).filter(|phase| !phase.is_empty());
            draft.trigger = draft.trigger.or(Some(draft.cause.trigger()));
        }
        draft.is_gated = run.is_gated(self.config.resume.gate_below())
            && draft.trigger != Some(Trigger::GateResolution);

        let theirs = run.narrative();
        let is_replaced = draft.narrative.as_ref().is_some_and(|ours| {
            // Starting with the same goal again changes nothing.
            draft.cause != Cause::Start
                || theirs
                    .as_ref()
                    .is_none_or(|theirs| theirs.goal != ours.goal)
        });
        if is_replaced {
            return Ok(Vec::new());
        }
        // Cutting first could leave half a secret, which no rule would know.
        let theirs = theirs
            .map(|soft| self.redact_narrative(&soft))
            .transpose()?;
        draft.narrative = theirs.map(within_limit);
        Ok(match draft.trigger {
            Some(Trigger::ResumeSync) => Vec::new(),
            // A `git` that cannot be started is no reason to record nothing.
            _ => self
                .imported_drift(run, since_step)
                .map_or(vec![Reason::FilesChanged], |(_, reasons)| reasons),
        })
    }
}

/// Hooks read the last step every time, so it must stay small.
fn within_limit(narrative: Narrative) -> Narrative {
    let cut = |text: String, limit| match text.len() > limit {
        true => one_line(&text, limit),
        false => text,
    };
    let (share, risks) = (
        NARRATIVE_LIMIT / 4,
        narrative.risks.into_iter().take(RISKS_KEPT),
    );
    Narrative {
        goal: cut(narrative.goal, share),
        next_step: cut(narrative.next_step, share),
        risks: risks
            .map(|risk| cut(risk, 2 * share / RISKS_KEPT))
            .collect(),
    }
}
