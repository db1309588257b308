//! What a bundle says of a run's reviews. No finding's text is in it.

use belay_council::{Name, RoundId};
use belay_records::{
    Artifact, ArtifactType, Digest, ReviewRound, ReviewStage, Role, Stage, Verdict,
};
use belay_store::Run;
use serde::{Deserialize, Serialize};

use super::{FILE_NAMES, ReviewState, files};
use crate::{Result, Workspace};

/// The round that judged the very change that was closed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReviewMark {
    pub id: RoundId,
    pub verdict: Verdict,
}

impl ReviewMark {
    pub fn of(state: &ReviewState) -> Option<Self> {
        Some(Self {
            id: state.id.clone()?,
            verdict: state.fresh_verdict()?,
        })
    }
}

impl Workspace {
    /// The rounds that reached a verdict, and their files.
    pub(crate) fn review_history(&self, run: &Run) -> Result<(Vec<ReviewStage>, Vec<Artifact>)> {
        let (mut stages, mut artifacts): (Vec<ReviewStage>, _) = (Vec::new(), Vec::new());
        for round in self.rounds(run)? {
            let Some((verdict, ending)) = round.verdict().zip(round.ending.as_ref()) else {
                continue;
            };
            let at = stages
                .iter()
                .position(|stage| stage.stage == round.stage.as_str());
            let stage = match at {
                Some(at) => &mut stages[at],
                None => stages.push_mut(ReviewStage {
                    stage: round.stage.to_string(),
                    rounds: 0,
                    final_verdict: verdict,
                    per_round: Vec::new(),
                }),
            };
            (stage.rounds, stage.final_verdict) = (stage.rounds + 1, verdict);
            stage.per_round.push(ReviewRound {
                round: round.number,
                overall_verdict: verdict,
                blockers: ending.counts.blockers,
                majors: ending.counts.majors,
                minors: Some(ending.counts.minors),
            });
            let kinds = [
                (ArtifactType::ReviewStatus, Role::Tool),
                (ArtifactType::ReviewFindings, Role::Reviewer),
                (ArtifactType::ReviewSynthesis, Role::Synthesizer),
            ];
            let named = FILE_NAMES
                .into_iter()
                .zip(kinds)
                .zip(files(&self.manifest(&round.id)?)?);
            artifacts.extend(named.map(|((name, (kind, role)), bytes)| Artifact {
                path: format!(
                    "runs/{}/reviews/{}/{}/{name}",
                    run.slug, round.stage, round.id
                ),
                kind,
                schema: None,
                tier: Artifact::TIER,
                stage: artifact_stage(&round.stage),
                produced_by: Some(role),
                sha: bytes.map(|bytes| Digest::of(&bytes)),
                tier2_ref: None,
            }));
        }
        Ok((stages, artifacts))
    }
}

/// The bundle's format has a closed list of stages, and other names get none.
fn artifact_stage(stage: &Name) -> Option<Stage> {
    match stage.as_str() {
        "design" => Some(Stage::ReviewDesignSpace),
        "plan" => Some(Stage::ReviewIterationPlan),
        name => format!("review-{name}").parse().or(name.parse()).ok(),
    }
}
