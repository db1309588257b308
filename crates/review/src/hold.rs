//! Runs a round, and stores its calls, its manifest and its receipt.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_council::{
    HostError, Log, LogEntry, Manifest, Observer, Providers, RoundContext, RoundId, convene,
};
use belay_evidence::junit::{Test, TestStatus};
use belay_evidence::receipt::documents::{Outcome, ResultDocument};
use belay_evidence::receipt::{self, NewReceipt};
use belay_history::config::UserConfig;
use belay_history::hidden_runs;
use belay_history::repo::Repo;
use belay_records::{ArtifactRef, RouteKind, Verdict};
use belay_store::{Durability, Store, Transaction};

use crate::checkout::Files;
use crate::prepare::PreparedReview;
use crate::round::{self, Round, RoundEnding, files};
use crate::{Error, Result, out};

/// How to run a round and report on it.
pub struct ReviewOptions<'a> {
    /// A folder for the round's files.
    pub out: Option<PathBuf>,
    /// Whether FAIL makes the exit status 1.
    pub gate: bool,
    pub observer: &'a dyn Observer,
}

fn lock_name(run: &belay_store::Run) -> String {
    format!("review {}", run.uid)
}

/// Whether some process is running a round of `run`.
pub fn is_under_review(repo: &Repo, run: &belay_store::Run) -> bool {
    repo.store().is_locked(&lock_name(run))
}

/// Runs or resumes a prepared round. A round that has already ended is returned as it is.
pub fn hold_review(
    repo: &Repo,
    mut prepared: PreparedReview,
    options: &ReviewOptions<'_>,
) -> Result<Manifest> {
    // One round of a run at a time, or two would each miss the other's findings.
    let _reviewing = match repo.store().lock(&lock_name(&prepared.run), Duration::ZERO) {
        Err(belay_store::Error::Locked) => return Err(Error::ReviewRunning(prepared.run.slug)),
        lock => lock?,
    };
    let id = prepared.round.id.clone();
    let rounds = round::rounds(repo, &prepared.run)?;
    let stored = rounds.iter().find(|round| round.id == id);
    let has_ended = stored.is_some_and(|round| round.ending.is_some());
    let Round { stage, number, .. } = &prepared.round;
    let rival = rounds.iter().find(|round| {
        (&round.stage, &round.number) == (stage, number) && round.verdict().is_some()
    });
    if !has_ended && let Some(rival) = rival {
        return Err(Error::ReviewSuperseded(rival.id.clone()));
    }
    let out = options.out.as_ref().map(|dir| repo.location.dir.join(dir));
    if let Some(dir) = &out {
        out::open(dir)?;
    }
    let log = StoredLog {
        store: repo.store(),
        id: &id,
        out: out.as_deref(),
    };
    let manifest = match repo.store().manifest::<Manifest>(id.as_str())? {
        Some(manifest) if manifest.is_final() => log.write_files(&manifest).map(|()| manifest)?,
        _ => run_round(repo, &mut prepared, &log, options)?,
    };
    if manifest.is_final() && !has_ended {
        conclude_round(repo, prepared, &manifest)?;
    }
    Ok(manifest)
}

fn run_round(
    repo: &Repo,
    prepared: &mut PreparedReview,
    log: &StoredLog<'_>,
    options: &ReviewOptions<'_>,
) -> Result<Manifest> {
    let PreparedReview {
        run,
        round,
        review_inputs,
        is_new,
    } = prepared;
    let plan = &review_inputs.plan;
    let dossier = &review_inputs.dossier;
    let store = repo.store();
    let providers = Providers::of(plan, &UserConfig::load()?.roster())?;
    if *is_new {
        let manifest = Manifest::new(plan, dossier);
        // Write the files first, so that a folder that cannot be written leaves no round behind.
        log.write_files(&manifest)?;
        store.write(Durability::PowerLoss, |tx| -> Result<_> {
            hidden_runs::set_hidden(tx, run, false)?;
            Ok(tx.add_review(run.id, round.id.as_str(), round, &manifest)?)
        })?;
    }
    let subject = Files::new(repo, run, round.step, review_inputs)?;
    let ReviewOptions { observer, gate, .. } = *options;
    Ok(convene(
        RoundContext {
            plan,
            dossier,
            subject: &subject,
            log,
            observer,
            gate,
        },
        providers,
    )?)
}

/// Stores the round's receipt and ending. It is safe to repeat after a crash, since the receipt's
/// id follows from the manifest.
fn conclude_round(repo: &Repo, prepared: PreparedReview, manifest: &Manifest) -> Result<()> {
    let PreparedReview {
        run,
        mut round,
        review_inputs,
        ..
    } = prepared;
    let store = repo.store();
    let [text, ..] = files(manifest)?;
    let text = text.unwrap_or_default();
    let mut file = store.new_file()?;
    let output = ArtifactRef::of(&text);
    let written = file.write_all(&text).map(|()| output.digest);
    store.keep_output(file, written)?;
    let evidence = NewReceipt {
        kind: RouteKind::Ask,
        inputs: review_inputs.inputs,
        result: result(manifest),
        output: Some(output),
        missing: Vec::new(),
    };
    let stored = receipt::store_receipt_of(
        repo,
        format!("review-{}", round.id),
        &run,
        round.step,
        evidence,
    )?;
    round.ending = Some(RoundEnding {
        status: manifest.status,
        verdict: manifest.verdict.as_ref().map(|ruling| ruling.verdict),
        counts: manifest
            .verdict
            .as_ref()
            .map(|ruling| ruling.counts)
            .unwrap_or_default(),
        cost: manifest.usage.cost.amount,
        receipt: stored.receipt.run_id,
        standings: manifest
            .tally
            .iter()
            .flat_map(|tally| tally.seats.clone())
            .collect(),
    });
    Ok(store.write(Durability::PowerLoss, |tx| {
        tx.set_review(round.id.as_str(), &round)
    })?)
}

/// Builds the receipt's result. Only PASS passes, and each open blocker or major is a failed test.
fn result(manifest: &Manifest) -> ResultDocument {
    let verdict = manifest.verdict.as_ref().map(|ruling| ruling.verdict);
    let status = if verdict == Some(Verdict::Pass) {
        Outcome::Passed
    } else {
        Outcome::Failed
    };
    let verdict_text = verdict.map_or("no verdict", Verdict::as_str);
    let mut result = ResultDocument::of(status, None)
        .with_remark(format!("review {}: {verdict_text}", manifest.run_id));
    let findings = manifest.tally.iter().flat_map(|tally| &tally.findings);
    let grave = findings.filter(|finding| finding.stands() && finding.raised.is_grave());
    result.tests.extend(grave.map(|finding| Test {
        name: format!("{} {}", finding.raised.permanent_id, finding.raised.place()),
        status: TestStatus::Failed,
    }));
    let took = manifest
        .completed_at
        .map(|end| end.duration_since(manifest.created_at).as_millis());
    result.duration_ms = took
        .and_then(|millis| millis.try_into().ok())
        .unwrap_or_default();
    result
}

struct StoredLog<'a> {
    store: &'a Store,
    id: &'a RoundId,
    out: Option<&'a Path>,
}

impl StoredLog<'_> {
    fn write_files(&self, manifest: &Manifest) -> Result<()> {
        self.out.map_or(Ok(()), |dir| out::write(dir, manifest))
    }

    fn write(
        &self,
        change: impl FnOnce(&Transaction<'_>) -> belay_store::Result<()>,
    ) -> Result<()> {
        Ok(self.store.write(Durability::Crash, change)?)
    }
}

impl Log for StoredLog<'_> {
    fn entries(&self) -> std::result::Result<Vec<LogEntry>, HostError> {
        Ok(self.store.calls(self.id.as_str()).map_err(Error::from)?)
    }

    fn append(&self, entry: &LogEntry) -> std::result::Result<(), HostError> {
        Ok(self.write(|tx| tx.append_call(self.id.as_str(), entry))?)
    }

    fn manifest(&self) -> std::result::Result<Option<Manifest>, HostError> {
        Ok(self.store.manifest(self.id.as_str()).map_err(Error::from)?)
    }

    fn write_manifest(&self, manifest: &Manifest) -> std::result::Result<(), HostError> {
        self.write(|tx| tx.set_manifest(self.id.as_str(), manifest))?;
        Ok(self.write_files(manifest)?)
    }
}
