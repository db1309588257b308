//! The stored summaries of a run's rounds, and the queries on them.

use belay_council::{Counts, Manifest, Name, Record, RoundId, Standing, Status, SubjectKind, Usd};
use belay_history::current;
use belay_history::repo::Repo;
use belay_records::{Digest, ReceiptId, Verdict};
use belay_store::Run;
use belay_worktree::RepoPath;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::Baseline;
use crate::change::DiffFingerprint;
use crate::{Error, Result, state};

/// What `status`, `log` and the ledger need of a round, without its manifest.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    pub id: RoundId,
    pub stage: Name,
    /// The round's number in its stage. One without a verdict shares its number with the next.
    pub number: u32,
    /// The step that holds the content it judged.
    pub step: u32,
    pub at: Timestamp,
    pub kind: SubjectKind,
    /// The name of the run, or of the file.
    pub(crate) name: String,
    /// The value of `--base`.
    pub(crate) base: Option<String>,
    /// The paths at which the run's whole change differed from the change since `base`.
    #[serde(default)]
    pub(crate) beside: Vec<String>,
    /// The fingerprint of the reviewed diff.
    pub(crate) imprint: DiffFingerprint,
    /// The digest of the blob with the round's `ReviewInputs`.
    pub(crate) papers: Digest,
    /// The result, set once the round has ended and has its receipt.
    pub ending: Option<RoundEnding>,
}

/// The result of a round that has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoundEnding {
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub counts: Counts,
    pub cost: Usd,
    pub receipt: ReceiptId,
    pub(crate) standings: Vec<Standing>,
}

impl Round {
    pub fn verdict(&self) -> Option<Verdict> {
        self.ending.as_ref()?.verdict
    }

    /// A short summary, such as `FAIL in round 2 (1 blocker)`.
    pub fn describe(&self) -> String {
        let number = self.number;
        match self
            .ending
            .as_ref()
            .map(|ending| (ending.verdict, ending.counts.to_string()))
        {
            None => format!("round {number} has not ended"),
            Some((None, _)) => format!("round {number} reached no verdict"),
            Some((Some(verdict), counts)) if counts.is_empty() => {
                format!("{verdict} in round {number}")
            }
            Some((Some(verdict), counts)) => format!("{verdict} in round {number} ({counts})"),
        }
    }

    pub(crate) fn was_about(&self, path: &RepoPath) -> bool {
        self.kind == belay_council::SubjectKind::Change
            && (path.as_path().to_str()).is_some_and(|path| self.imprint.has(path))
    }

    pub fn is_of_code(&self) -> bool {
        self.kind == SubjectKind::Change && self.stage == Name::code()
    }
}

/// The files that `--out` writes and the bundle's index lists, byte for byte.
pub(crate) const FILE_NAMES: [&str; 3] = ["run.json", "tally.json", "verdict.json"];

/// The content of each of [`FILE_NAMES`]. A round without a verdict has only the first.
pub(crate) fn files(manifest: &Manifest) -> Result<[Option<Vec<u8>>; 3]> {
    fn text(document: Option<&impl Serialize>) -> Result<Option<Vec<u8>>> {
        let text = document.map(serde_json::to_string_pretty).transpose()?;
        Ok(text.map(|text| (text + "\n").into_bytes()))
    }
    Ok([
        text(Some(manifest))?,
        text(manifest.tally.as_ref())?,
        text(manifest.verdict.as_ref())?,
    ])
}

/// The run's rounds, oldest first.
pub fn rounds(repo: &Repo, run: &Run) -> Result<Vec<Round>> {
    Ok(repo.store().reviews_of(run.id)?)
}

pub(crate) fn round(repo: &Repo, id: &RoundId) -> Result<(Run, Round)> {
    let unknown = || Error::UnknownReview(id.to_string());
    let run = repo
        .store()
        .run_of_review(id.as_str())?
        .ok_or_else(unknown)?;
    let round = rounds(repo, &run)?
        .into_iter()
        .find(|round| round.id == *id);
    Ok((run, round.ok_or_else(unknown)?))
}

pub fn manifest(repo: &Repo, id: &RoundId) -> Result<Manifest> {
    repo.store()
        .manifest(id.as_str())?
        .ok_or_else(|| Error::UnknownReview(id.to_string()))
}

pub fn run_of_review(repo: &Repo, id: &RoundId) -> Result<belay_records::Slug> {
    Ok(round(repo, id)?.0.slug)
}

/// The manifest of the round with the id `what`. The word `review` names the round that `status`
/// goes by, or else the latest.
pub fn find_review(repo: &Repo, what: &str) -> Result<Option<Manifest>> {
    let id = match what {
        "review" => {
            let run = current::current_run(repo)?;
            let decisive =
                state::present_review(repo, &run, Baseline::Local)?.and_then(|state| state.id);
            decisive
                .or(rounds(repo, &run)?.pop().map(|round| round.id))
                .ok_or(Error::NeverReviewed(run.slug))?
                .to_string()
        }
        id => id.to_owned(),
    };
    Ok(repo.store().manifest(&id)?)
}

/// The models' statistics over every round in this repository, with the best model first.
pub fn ledger(repo: &Repo) -> Result<Vec<Record>> {
    let rounds: Vec<Round> = repo.store().reviews()?;
    let endings = rounds.iter().filter_map(|round| round.ending.as_ref());
    Ok(belay_council::ledger(
        endings.flat_map(|ending| &ending.standings),
    ))
}
