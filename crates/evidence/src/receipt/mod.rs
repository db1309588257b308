//! Storing and finding receipts.

mod details;
pub mod documents;
pub mod summary;

use std::collections::BTreeMap;
use std::io::{self, Write};

use belay_history::clock::unique_id;
use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
use belay_history::state_file::has_temporary_store;
use belay_records::{
    ArtifactRef, Capture, CaptureState, Digest, Indicators, Producer, Receipt, ReceiptSchema,
    Results, Route, RouteKind, canonical_json,
};
use belay_store::{Durability, EntryKind, JournalEntry, Mark, ReceiptKey, Run, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::documents::{InputsDocument, Outcome, ResultDocument};
pub use self::summary::{ReceiptSummary, Source};
use crate::junit::TestStatus;
use crate::signing::envelope::Envelope;
use crate::signing::key;
use crate::surroundings::SurroundingsStamp;
use crate::test_history;
use crate::{Error, Result};

pub(crate) const PRODUCER: &str = "belay";
pub const INPUTS: &str = "inputs";
pub const RESULT: &str = "result";
pub const OUTPUT: &str = "output";
/// Marks a result that was imported from the spool, which any sandboxed program can write to.
pub(crate) const SANDBOX_REMARK: &str = "it ran in a sandbox, and was taken in from the spool";

/// What the baselines of all checks are filed under, in place of a check's name. None has a space.
pub(crate) const BASELINES: &str = "the baselines";

/// All that goes into a receipt.
pub struct NewReceipt {
    pub kind: RouteKind,
    pub inputs: InputsDocument,
    pub result: ResultDocument,
    pub output: Option<ArtifactRef>,
    pub missing: Vec<String>,
}

/// What only a receipt's summary says of an execution.
#[derive(Default)]
pub(crate) struct Local {
    /// A declared check's surroundings.
    pub stamp: Option<SurroundingsStamp>,
    pub source: Source,
    /// The command that ran, if it is not the check's own spelling.
    pub command: Option<String>,
}

impl Local {
    pub fn stamped(stamp: Option<SurroundingsStamp>) -> Self {
        Self {
            stamp,
            ..Self::default()
        }
    }

    pub fn baseline() -> Self {
        Self {
            source: Source::Baseline,
            ..Self::default()
        }
    }
}

/// A receipt as the journal holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredReceipt {
    pub receipt: Receipt,
    /// The signature. `None` if there was no key to sign with, or the result came from a sandbox.
    pub envelope: Option<Envelope>,
    pub summary: ReceiptSummary,
}

impl JournalEntry for StoredReceipt {
    const KIND: EntryKind = EntryKind::Receipt;
}

impl StoredReceipt {
    /// Whether it is the result of a check, however that was asked for.
    pub fn is_of_check(&self) -> bool {
        is_check_route(self.receipt.route.kind)
    }

    /// Its key in the store. `pinned` is the digest of its inputs, if all are pinned.
    pub fn key(&self, pinned: Option<Digest>) -> ReceiptKey<'_> {
        let output = self
            .receipt
            .artifacts
            .get(OUTPUT)
            .map(|output| output.digest);
        let id = &self.receipt.run_id;
        if self.summary.source == Source::Baseline {
            return ReceiptKey {
                id,
                check: Some(BASELINES),
                inputs: None,
                output: None,
            };
        }
        if !self.is_of_check() {
            return ReceiptKey {
                id,
                check: None,
                inputs: None,
                output: None,
            };
        }
        ReceiptKey {
            id,
            check: self.summary.check.as_ref().map(CheckName::as_str),
            inputs: pinned,
            output,
        }
    }
}

pub(crate) fn is_check_route(kind: RouteKind) -> bool {
    matches!(kind, RouteKind::EvaluateTest | RouteKind::Mcp)
}

fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(map) => map,
        _ => Map::new(),
    }
}

/// Builds a receipt, signs it if possible, and appends it to the run's journal.
pub fn store_receipt(
    repo: &Repo,
    run: &Run,
    step: u32,
    new_receipt: NewReceipt,
) -> Result<StoredReceipt> {
    store_receipt_of(repo, unique_id(), run, step, new_receipt)
}

/// Like [`store_receipt`], with `event` as the id of the execution.
pub fn store_receipt_of(
    repo: &Repo,
    event: String,
    run: &Run,
    step: u32,
    new_receipt: NewReceipt,
) -> Result<StoredReceipt> {
    store_with(repo, event, run, step, new_receipt, Local::default())
}

/// Like [`store_receipt_of`], with what only the summary says.
pub(crate) fn store_with(
    repo: &Repo,
    event: String,
    run: &Run,
    step: u32,
    new_receipt: NewReceipt,
    local: Local,
) -> Result<StoredReceipt> {
    let Local {
        stamp,
        source,
        command,
    } = local;
    if let Some(stamp) = &stamp {
        stamp.remember_changes(repo)?;
    }
    let NewReceipt {
        kind,
        inputs,
        mut result,
        output,
        mut missing,
    } = new_receipt;
    let store = repo.store();
    let at = repo.now();
    let mut artifacts = BTreeMap::from_iter(output.map(|output| (OUTPUT.to_owned(), output)));
    let previous = match &inputs.check {
        Some(name) => store
            .receipts_of_check::<StoredReceipt>(run.id, name.as_str(), 1)?
            .pop(),
        None => None,
    };
    let like = previous
        .as_ref()
        .and_then(|previous| previous.summary.details);
    let details = details::split_off(&mut result);
    let details_blob = details.store(repo, like)?;
    for (name, bytes) in [
        (INPUTS, canonical_json(&inputs)?),
        (RESULT, canonical_json(&result)?),
    ] {
        let like = previous
            .as_ref()
            .and_then(|previous| previous.receipt.artifacts.get(name));
        let (digest, size) =
            store.put_blob_like(&mut &bytes[..], like.map(|artifact| artifact.digest))?;
        artifacts.insert(name.to_owned(), ArtifactRef { digest, size });
    }
    missing.extend(inputs.unpinned.iter().map(|why| format!("inputs: {why}")));
    let state = match result.status {
        Outcome::Refused => {
            missing.push("execution: the command could not start".to_owned());
            CaptureState::Refused
        }
        _ if missing.is_empty() => CaptureState::Complete,
        _ => CaptureState::Partial,
    };
    let mut receipt = Receipt {
        schema: ReceiptSchema::V0_1,
        run_id: Digest::from([0; 32]).into(),
        producer: Producer {
            name: PRODUCER.to_owned(),
            more: object(json!({ "version": env!("CARGO_PKG_VERSION") })),
        },
        event,
        route: Route {
            kind,
            more: object(json!({ "check": inputs.check, "command": inputs.definition.run })),
        },
        artifacts,
        result: Results {
            result_hash: Some(result.hash()?),
            results: result.claims(),
            score: result.score.clone(),
        },
        capture: Capture { state, missing },
        checks: Indicators::default(),
        links: object(json!({ "tree": inputs.tree, "run": run.slug, "step": step })),
        note: (!result.remarks.is_empty()).then(|| result.remarks.join("; ")),
        saved_at: at.to_string(),
    };
    receipt.run_id = receipt.computed_id()?;

    let mut remarks = result.remarks.clone();
    // A result is worth keeping unsigned. `close` signs what it carries, or says why it cannot.
    let sign = || key::signing_key().and_then(|key| key.sign_receipt(&receipt));
    let may_sign = matches!(source, Source::Belay | Source::Watcher)
        && !has_temporary_store(repo)
        && !remarks.iter().any(|r| r == SANDBOX_REMARK);
    let envelope = may_sign.then(sign).transpose();
    let envelope = envelope
        .inspect_err(|error| remarks.push(format!("not signed: {error}")))
        .unwrap_or_default();
    let pinned = inputs.unpinned.is_empty().then_some(inputs.digest);
    let mut stored = StoredReceipt {
        receipt,
        envelope,
        summary: ReceiptSummary {
            run: run.slug.clone(),
            step,
            at,
            check: inputs.check,
            command: command.unwrap_or(inputs.definition.run),
            outcome: result.status,
            exit: result.exit,
            has_tests: result.has_tests(),
            is_incomplete: result.incomplete.is_some(),
            tests: result.total(),
            failed_tests: result.count(TestStatus::Failed),
            skipped_tests: result.count(TestStatus::Skipped),
            source,
            details: details_blob,
            comparison: None,
            flaky_tests: result.flaky.len(),
            millis: result.duration_ms,
            unpinned: inputs.unpinned,
            remarks,
            stamp,
        },
    };
    details.add_to(&mut result);
    if stored.is_of_check() || source == Source::Baseline {
        // A damaged earlier result must not cost this one its receipt. Readers compare again.
        stored.summary.comparison =
            test_history::compare_and_store(repo, run, &stored, &result).unwrap_or_default();
    }
    let key = stored.key(pinned);
    store.write(Durability::PowerLoss, |tx| {
        tx.append_receipt(run.id, &key, &stored)?;
        let failed_on = key
            .inputs
            .filter(|_| result.status.is_failure() && source == Source::Belay);
        failed_on.map_or(Ok(()), |inputs| clear_green_marks(tx, repo, inputs))
    })?;
    // Move a failure out of the write-ahead log, whose loss must not bring back an earlier pass.
    if result.status.is_failure() {
        store.checkpoint_wal();
    }
    Ok(stored)
}

/// Removes the green mark of each step whose `inputs` have also failed in the same surroundings.
pub fn clear_green_marks(tx: &Transaction<'_>, repo: &Repo, inputs: Digest) -> Result<()> {
    let store = repo.store();
    let receipts: Vec<StoredReceipt> = store.receipts_with_inputs(inputs)?;
    let summaries = receipts.iter().map(|stored| &stored.summary);
    let failures: Vec<_> = summaries
        .clone()
        .filter(|s| s.outcome.is_failure() && s.source == Source::Belay)
        .collect();
    let is_contradicted = |summary: &&ReceiptSummary| {
        failures.iter().any(|failure| {
            let stamps = failure.stamp.as_ref().zip(summary.stamp.as_ref());
            stamps.is_none_or(|(one, other)| one.is_like(other))
        })
    };
    for summary in summaries.filter(is_contradicted) {
        if let Some(run) = store.run_named(&summary.run)? {
            tx.set_mark(run.id, Mark::Green, summary.step, false)?;
        }
    }
    Ok(())
}

/// Finds a receipt by its id or a unique prefix of it, with or without `run:`.
pub fn by_id(repo: &Repo, id: &str) -> Result<StoredReceipt> {
    let hex = id.strip_prefix("run:").unwrap_or(id);
    let mut found = repo.store().receipts_by_id(&format!("run:{hex}"))?;
    match (found.pop(), found.is_empty()) {
        (Some(stored), true) if hex.len() >= 4 => Ok(stored),
        _ => Err(Error::UnknownReceipt(id.to_owned())),
    }
}

/// One of a receipt's two documents, if the store has it. Damage is an error.
pub(crate) fn artifact(repo: &Repo, receipt: &Receipt, name: &str) -> Result<Option<Vec<u8>>> {
    let artifact = receipt.artifacts.get(name);
    let mut bytes = Vec::new();
    let Some(artifact) = artifact else {
        return Ok(None);
    };
    Ok(repo
        .store()
        .copy_blob(&artifact.digest, &mut bytes)?
        .then_some(bytes))
}

/// The receipt's result, if the store has it, with each test and message that is known here.
pub fn result_of(repo: &Repo, stored: &StoredReceipt) -> Result<Option<ResultDocument>> {
    let Some(bytes) = artifact(repo, &stored.receipt, RESULT)? else {
        return Ok(None);
    };
    let mut result: ResultDocument = serde_json::from_slice(&bytes)?;
    drop(bytes);
    match (
        read_json::<details::Details>(repo, stored.summary.details)?,
        &mut result.printed,
    ) {
        (Some(details), _) => details.add_to(&mut result),
        (None, Some(totals)) => totals.names_passes &= totals.counts.passed == 0,
        (None, None) => {}
    }
    Ok(Some(result))
}

/// Reads a blob of JSON, if there is one and the store has it.
pub(crate) fn read_json<T: DeserializeOwned>(
    repo: &Repo,
    blob: Option<Digest>,
) -> Result<Option<T>> {
    let mut bytes = Vec::new();
    match blob {
        Some(blob) if repo.store().copy_blob(&blob, &mut bytes)? => {
            Ok(Some(serde_json::from_slice(&bytes)?))
        }
        _ => Ok(None),
    }
}

/// Writes a receipt's raw output, once it is known to be intact.
pub fn write_output(repo: &Repo, receipt: &Receipt, out: &mut dyn Write) -> Result<()> {
    let Some(output) = receipt.artifacts.get(OUTPUT) else {
        return Ok(());
    };
    let path = repo.store().output_path(&output.digest);
    if repo
        .store()
        .measure_output(&output.digest)
        .map_err(Error::file(&path))?
        != Some(*output)
    {
        let what = format!("the output of {} is gone or has changed", receipt.run_id);
        return Err(belay_store::Error::Damaged(what).into());
    }
    let copied = std::fs::File::open(&path).and_then(|mut file| io::copy(&mut file, out));
    copied.map(drop).map_err(Error::file(&path))
}

/// The receipt's inputs document, if the store has it whole.
pub(crate) fn inputs_of(repo: &Repo, stored: &StoredReceipt) -> Option<InputsDocument> {
    let blob = stored
        .receipt
        .artifacts
        .get(INPUTS)
        .map(|artifact| artifact.digest);
    read_json(repo, blob).ok()?
}

/// Whether `stored` is a result on the inputs with this digest.
pub(crate) fn is_about(repo: &Repo, stored: &StoredReceipt, inputs: Digest) -> bool {
    inputs_of(repo, stored).is_some_and(|document| document.digest == inputs)
}
