//! The report on a run that has no bundle, from its receipts and rounds.

use belay_evidence::freshness::{self, CheckState};
use belay_history::lifecycle::State;
use belay_history::repo::Repo;
use belay_history::{committed_text, notes, redaction, scan, steps};
use belay_review::base::Baseline;
use belay_review::{cost, history, round, state};
use belay_store::Run;
use belay_worktree::Snapshot;

use super::{CheckReport, Extras, Report, StageReport, closed, shareable};
use crate::{Result, report};

pub(super) fn report_on_evidence(
    repo: &Repo,
    run: &Run,
    is_here: bool,
    extras: Extras,
) -> Result<Report> {
    let mut declared = repo.config.declared();
    let mut caveats = Vec::new();
    let (states, review) = if is_here {
        repo.require_config()?;
        let mut scan = scan::read_only(repo, run)?;
        (
            freshness::check_states(repo, Some(run), &mut scan)?,
            state::review_state(repo, run, &mut scan, Baseline::Local)?,
        )
    } else {
        let last = steps::last_step(repo, run)?;
        let snapshot = steps::snapshot_of(repo, run, &last)?;
        declared = committed_text::config_in(repo, &snapshot)?.declared();
        caveats
            .push("Its worktree holds other work now, so this is as of its last step.".to_owned());
        let tips = run
            .branch
            .as_deref()
            .map(|branch| repo.worktree.tips(branch))
            .transpose()?;
        if let Some(tip) = tips
            .iter()
            .flatten()
            .next()
            .filter(|tip| Some(**tip) != last.commit)
            && closed::differs(repo, &snapshot, &Snapshot::clean(Some(*tip)), |path| {
                !path.is_bundle()
            })?
        {
            caveats.push(
                "Its branch has changed since that step. This says nothing of the later work."
                    .to_owned(),
            );
        }
        (
            freshness::states_of(repo, &declared, Some(run), (&snapshot, &snapshot))?,
            None,
        )
    };
    let mut checks = Vec::new();
    for (state, check) in states.into_iter().zip(&declared) {
        let passed = match state.state {
            CheckState::Passed => Some(true),
            CheckState::Failed | CheckState::Flaky => Some(false),
            CheckState::Stale | CheckState::NeverRun => None,
        };
        let check = CheckReport::unproven(
            state.name.as_str(),
            &redaction::redact(repo, &check.definition.run)?,
            &state.summary,
        );
        checks.push(report::with_details(
            repo,
            CheckReport { passed, ..check },
            state.stored.as_deref(),
            &state.tests.known,
            extras,
        )?);
    }
    let is_fresh = review
        .as_ref()
        .is_some_and(|review| review.fresh_verdict().is_some());
    let stage = |stage: belay_records::ReviewStage| StageReport {
        fresh: stage.stage == "code" && is_fresh,
        rounds: stage
            .per_round
            .iter()
            .map(|round| round.overall_verdict)
            .collect(),
        stage: stage.stage,
    };
    let latest = round::rounds(repo, run)?
        .into_iter()
        .rfind(|round| round.verdict().is_some())
        .map(|round| round.id);
    let round = review.and_then(|review| review.id).or(latest);
    Ok(Report {
        cost_usd: cost::cost_of(repo, run)?,
        caveats,
        checks,
        reviews: history::review_history(repo, run, Baseline::Local)?
            .0
            .into_iter()
            .map(stage)
            .collect(),
        round: round
            .map(|id| round::manifest(repo, &id))
            .transpose()?
            .map(|round| shareable(round, extras)),
        notes: notes::working_notes(repo, run)?,
        ..Report::of(
            run.slug.clone(),
            State::Open,
            run.branch.clone(),
            run.created_at,
            run.created_at,
        )
    })
}
