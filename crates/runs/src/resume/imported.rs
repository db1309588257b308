//! Resuming a run that is known only from imported checkpoints.

use belay_evidence::freshness;
use belay_history::drift::Drift;
use belay_history::imported::{ImportedRun, drift};
use belay_history::redaction;
use belay_history::repo::Repo;
use belay_history::scan::{self, ScanPurpose};
use belay_worktree::Snapshot;

use super::Resume;
use crate::Result;
use crate::brief::Brief;
use crate::run_state::Action;

pub(super) fn resume_imported(repo: &Repo, run: &ImportedRun) -> Result<Resume> {
    let mut since_step = scan::since_last_step(repo, None, ScanPurpose::Reading)?;
    let checks = freshness::check_states(repo, None, &mut since_step.scan)?;
    let (drift, reasons) = drift::imported_drift(repo, run, &since_step)?;
    let changed = match drift::commit_of(repo, run).filter(|_| drift != Drift::Clean) {
        Some(commit) => repo
            .objects()
            .compare(&Snapshot::clean(Some(commit)), &since_step.scan.snapshot)?,
        None => Vec::new(),
    };
    let action = match drift {
        _ if run.is_gated(repo.config.resume.gate_below()) => Action::Gate,
        Drift::Diverged => Action::Sync,
        Drift::Clean | Drift::Advanced => Action::Resume,
    };
    // An import is stored as it came, and this goes to agents.
    let soft = run
        .narrative()
        .map(|soft| redaction::redact_narrative(repo, &soft))
        .transpose()?;
    let mut checkpoint = run.last().clone();
    checkpoint["phase"] = redaction::redact(repo, run.phase())?.into();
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
