//! The first step that is recorded under the name of an imported run.

use belay_records::internal::text::one_line;
use belay_records::{Narrative, Trigger};

use super::ImportedRun;
use crate::draft::StepDraft;
use crate::repo::Repo;
use crate::scan::ScanSinceStep;
use crate::step::{Cause, NARRATIVE_LIMIT, PHASE_LIMIT, Reason};
use crate::{Result, drift, redaction};

/// How many risks are kept. They share the half of a narrative's size limit that the goal and the
/// next step leave.
const RISKS_KEPT: usize = 30;

/// Fills `draft` with the imported run's phase, gate and narrative. Returns the reasons why the
/// worktree has diverged from that run, or none if the step has its own narrative or is a sync.
pub(crate) fn inherit_from_import(
    repo: &Repo,
    run: &ImportedRun,
    since_step: &ScanSinceStep,
    draft: &mut StepDraft,
) -> Result<Vec<Reason>> {
    if draft.phase.is_none() {
        let phase = one_line(&redaction::redact(repo, run.phase())?, PHASE_LIMIT);
        draft.phase = Some(phase).filter(|phase| !phase.is_empty());
        draft.trigger = draft.trigger.or(Some(draft.cause.trigger()));
    }
    draft.is_gated =
        run.open_gate(repo)?.is_some() && draft.trigger != Some(Trigger::GateResolution);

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
        .map(|soft| redaction::redact_narrative(repo, &soft))
        .transpose()?;
    draft.narrative = theirs.map(within_limit);
    Ok(match draft.trigger {
        Some(Trigger::ResumeSync) => Vec::new(),
        // A `git` that cannot be started is no reason to record nothing.
        _ => run
            .last_step(repo, &since_step.scan.snapshot)
            .and_then(|last| drift::since(repo, &last.step, &last.files, &last.changes, since_step))
            .map_or(vec![Reason::FilesChanged], |(_, reasons)| reasons),
    })
}

/// Cuts a narrative to its size limit. Every hook reads the last step, so that must stay small.
fn within_limit(narrative: Narrative) -> Narrative {
    let cut = |text: String, limit| {
        if text.len() > limit {
            one_line(&text, limit)
        } else {
            text
        }
    };
    let share = NARRATIVE_LIMIT / 4;
    let risks = narrative.risks.into_iter().take(RISKS_KEPT);
    Narrative {
        goal: cut(narrative.goal, share),
        next_step: cut(narrative.next_step, share),
        risks: risks
            .map(|risk| cut(risk, 2 * share / RISKS_KEPT))
            .collect(),
    }
}
