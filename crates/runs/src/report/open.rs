//! The report on a run that has no bundle, from its receipts and rounds.

use belay_store::Run;
use belay_worktree::Snapshot;

use super::{CheckReport, Extras, Report, StageReport, shareable};
use crate::config::{self, Config, FILE_NAME};
use crate::{CheckState, Repo, RepoPath, Result, State};

impl Repo {
    pub(super) fn report_on_evidence(
        &self,
        run: &Run,
        is_here: bool,
        extras: Extras,
    ) -> Result<Report> {
        let (mut declared, mut caveats) = (self.config.declared(), Vec::new());
        let (states, review) = match is_here {
            true => {
                self.require_config()?;
                let mut scan = self.read_only_scan(run)?;
                (
                    self.check_states(Some(run), &mut scan)?,
                    self.review_state(run, &mut scan)?,
                )
            }
            false => {
                let last = self.last_step(run)?;
                let snapshot = self.snapshot(run, &last)?;
                declared = self.config_in(&snapshot)?.declared();
                caveats.push(
                    "Its worktree holds other work now, so this is as of its last step.".to_owned(),
                );
                let tips = run
                    .branch
                    .as_deref()
                    .map(|branch| self.worktree.tips(branch))
                    .transpose()?;
                if let Some(tip) = tips
                    .iter()
                    .flatten()
                    .next()
                    .filter(|tip| Some(**tip) != last.commit)
                    && self.differs(&snapshot, &Snapshot::clean(Some(*tip)), |path| {
                        !path.is_bundle()
                    })?
                {
                    caveats.push("Its branch has changed since that step. This says nothing of the later work.".to_owned());
                }
                (
                    self.states_of(&declared, Some(run), (&snapshot, &snapshot))?,
                    None,
                )
            }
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
                &self.redact(&check.definition.run)?,
                &state.summary,
            );
            checks.push(self.with_details(
                CheckReport { passed, ..check },
                state.stored.as_deref(),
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
        let latest = self
            .rounds(run)?
            .into_iter()
            .rfind(|round| round.verdict().is_some())
            .map(|round| round.id);
        let round = review.and_then(|review| review.id).or(latest);
        Ok(Report {
            cost_usd: self.cost_of(run)?,
            caveats,
            checks,
            reviews: self.review_history(run)?.0.into_iter().map(stage).collect(),
            round: round
                .map(|id| self.manifest(&id))
                .transpose()?
                .map(|round| shareable(round, extras)),
            notes: self.working_notes(run)?,
            ..Report::of(
                run.slug.clone(),
                State::Open,
                run.branch.clone(),
                [run.created_at; 2],
            )
        })
    }

    pub(crate) fn config_in(&self, snapshot: &Snapshot) -> Result<Config> {
        let bytes = RepoPath::new(FILE_NAME)
            .map(|path| self.objects().text_at(snapshot, &path))
            .transpose()?;
        Config::parse(
            FILE_NAME,
            &config::decode(bytes.flatten().unwrap_or_default(), FILE_NAME)?,
        )
    }
}
