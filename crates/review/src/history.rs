//! What a bundle says of a run's reviews. No finding's text is in it.

use belay_council::{Name, RoundId};
use belay_history::repo::Repo;
use belay_records::{
    Artifact, ArtifactType, Digest, ReviewRound, ReviewStage, Role, Stage, Verdict,
};
use belay_store::Run;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::Baseline;
use crate::roles::RoleReviews;
use crate::round::{self, FILE_NAMES, files};
use crate::state::{self, ReviewState};

/// The stage name for `code` rounds that were not about the run's change, but about a file, the
/// change since another base, or content that was later reverted.
const OTHER_CODE: &str = "code-other";

/// The id and verdict of the round that judged the exact change that was closed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewMark {
    pub id: RoundId,
    pub verdict: Verdict,
}

impl ReviewMark {
    /// The mark for `state`, if it has a fresh verdict.
    pub fn of(state: &ReviewState) -> Option<Self> {
        Some(Self {
            id: state.id.clone()?,
            verdict: state.fresh_verdict()?,
        })
    }
}

/// Builds a bundle's `review_history` from the rounds with a verdict and the reviews of roles that
/// are programs. Also returns the rounds' files as artifacts.
pub fn review_history(
    repo: &Repo,
    run: &Run,
    baseline: Baseline,
) -> Result<(Vec<ReviewStage>, Vec<Artifact>)> {
    let (mut stages, mut artifacts): (Vec<ReviewStage>, _) = (Vec::new(), Vec::new());
    let rounds = round::rounds(repo, run)?;
    let decisive = decisive_round(repo, run, baseline)?;
    let mut is_past_decisive = false;
    for round in rounds {
        let Some((verdict, ending)) = round.verdict().zip(round.ending.as_ref()) else {
            continue;
        };
        // Readers take the last verdict of `code` as the verdict on the run's change.
        let is_decisive = decisive.as_ref() == Some(&round.id);
        let is_on_whole = round.is_of_code() && round.beside.is_empty() && !is_past_decisive;
        let name = if round.stage == Name::code() && !is_decisive && !is_on_whole {
            OTHER_CODE
        } else {
            round.stage.as_str()
        };
        is_past_decisive |= is_decisive;
        let at = stages.iter().position(|stage| stage.stage == name);
        let stage = match at {
            Some(at) => &mut stages[at],
            None => stages.push_mut(ReviewStage {
                stage: name.to_owned(),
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
            .zip(files(&round::manifest(repo, &round.id)?)?);
        artifacts.extend(named.map(|((file, (kind, role)), bytes)| Artifact {
            path: format!("runs/{}/reviews/{name}/{}/{file}", run.slug, round.id),
            kind,
            schema: None,
            tier: Artifact::TIER,
            stage: artifact_stage(name),
            produced_by: Some(role),
            sha: bytes.map(|bytes| Digest::of(&bytes)),
            tier2_ref: None,
        }));
    }
    for stage in RoleReviews::read(repo.store(), run)?.stages() {
        if stages.iter().all(|known| known.stage != stage.stage) {
            stages.push(stage);
        }
    }
    Ok((stages, artifacts))
}

/// The round that judged the change as it is now, if the run is this worktree's current one.
fn decisive_round(repo: &Repo, run: &Run, baseline: Baseline) -> Result<Option<RoundId>> {
    if !state::is_current(repo, run) {
        return Ok(None);
    }
    let state = state::present_review(repo, run, baseline)?;
    Ok(state.as_ref().and_then(ReviewMark::of).map(|mark| mark.id))
}

/// Maps a stage name to the bundle format's fixed list of stages, if it is on that list.
fn artifact_stage(stage: &str) -> Option<Stage> {
    match stage {
        "design" => Some(Stage::ReviewDesignSpace),
        "plan" => Some(Stage::ReviewIterationPlan),
        name => format!("review-{name}").parse().or(name.parse()).ok(),
    }
}
