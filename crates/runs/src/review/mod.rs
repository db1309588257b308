//! Rounds of review, as part of a run.

mod change;
mod checkout;
mod closing;
mod earlier;
mod history;
mod hold;
mod line_hash;
mod material;
mod out;
mod planner;
mod policy;
mod prepare;
mod record;
mod roles;
mod screen;
mod state;

use belay_council::{Counts, Manifest, Name, Record, RoundId, Standing, Status, SubjectKind, Usd};
use belay_records::{Digest, ReceiptId, Verdict};
use belay_store::Run;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::change::DiffFingerprint;
pub use self::closing::ClosingReviews;
pub(crate) use self::history::ReviewMark;
pub use self::hold::ReviewOptions;
pub use self::line_hash::reviewed_line_hash;
pub use self::out::clear_review_files;
pub(crate) use self::policy::{BindingRole, ReviewPolicy};
pub use self::policy::{is_in_scope, stage_of_role};
pub use self::prepare::{NewReview, PreparedReview, ReviewSubject};
pub use self::record::ReviewRecord;
pub(crate) use self::record::describe_failures;
pub use self::state::{ReviewFreshness, ReviewState};
use crate::{Error, Repo, Result};

/// What `status`, `log` and the ledger need of a round, without its manifest.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    pub id: RoundId,
    pub stage: Name,
    /// Rounds that reach no verdict share their number with the next.
    pub number: u32,
    /// The step that holds the content it judged.
    pub step: u32,
    pub at: Timestamp,
    pub kind: SubjectKind,
    /// The run, or the file.
    name: String,
    /// What `--base` said.
    base: Option<String>,
    /// The paths at which the run's change was another than that since `base`.
    #[serde(default)]
    beside: Vec<String>,
    imprint: DiffFingerprint,
    /// The blob with its plan and dossier.
    pub(crate) papers: Digest,
    /// Set once it has ended, and has its receipt.
    pub ending: Option<RoundEnding>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoundEnding {
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub counts: Counts,
    pub cost: Usd,
    pub receipt: ReceiptId,
    standings: Vec<Standing>,
}

impl Round {
    pub fn verdict(&self) -> Option<Verdict> {
        self.ending.as_ref()?.verdict
    }

    /// `FAIL in round 2 (1 blocker)`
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
}

/// The files that `--out` writes and the bundle's index lists, byte for byte.
const FILE_NAMES: [&str; 3] = ["run.json", "tally.json", "verdict.json"];

/// In the order of [`FILE_NAMES`]. A round without a verdict has only the first.
fn files(manifest: &Manifest) -> Result<[Option<Vec<u8>>; 3]> {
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

impl Repo {
    /// Oldest first.
    pub(crate) fn rounds(&self, run: &Run) -> Result<Vec<Round>> {
        Ok(self.store().reviews_of(run.id)?)
    }

    fn round(&self, id: &RoundId) -> Result<(Run, Round)> {
        let unknown = || Error::UnknownReview(id.to_string());
        let run = self
            .store()
            .run_of_review(id.as_str())?
            .ok_or_else(unknown)?;
        let round = self.rounds(&run)?.into_iter().find(|round| round.id == *id);
        Ok((run, round.ok_or_else(unknown)?))
    }

    pub fn manifest(&self, id: &RoundId) -> Result<Manifest> {
        self.store()
            .manifest(id.as_str())?
            .ok_or_else(|| Error::UnknownReview(id.to_string()))
    }

    pub fn run_of_review(&self, id: &RoundId) -> Result<belay_records::Slug> {
        Ok(self.round(id)?.0.slug)
    }

    /// The round that `what` names. `review` is the one that `status` goes by, or else the latest.
    pub fn find_review(&self, what: &str) -> Result<Option<Manifest>> {
        let id = match what {
            "review" => {
                let run = self.current_run()?;
                let decisive = self.present_review(&run)?.and_then(|state| state.id);
                decisive
                    .or(self.rounds(&run)?.pop().map(|round| round.id))
                    .ok_or(Error::NeverReviewed(run.slug))?
                    .to_string()
            }
            id => id.to_owned(),
        };
        Ok(self.store().manifest(&id)?)
    }

    /// Over the rounds of every run in this repository, the best model first.
    pub fn ledger(&self) -> Result<Vec<Record>> {
        let rounds: Vec<Round> = self.store().reviews()?;
        let endings = rounds.iter().filter_map(|round| round.ending.as_ref());
        Ok(belay_council::ledger(
            endings.flat_map(|ending| &ending.standings),
        ))
    }
}
