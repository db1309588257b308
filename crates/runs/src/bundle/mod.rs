//! Composing the bundle of a run.

pub(crate) mod screen;

use std::fmt;

use belay_evidence::freshness::{CheckState, Freshness};
use belay_evidence::indicators;
use belay_evidence::indicators::policy::Policy;
use belay_evidence::receipt::documents::Outcome;
use belay_evidence::receipt::{INPUTS, RESULT};
use belay_evidence::signing::envelope::{Envelope, Subject};
use belay_evidence::signing::key;
use belay_evidence::signing::signers::Signers;
use belay_evidence::test_history::LossKind;
use belay_history::config::FILE_NAME;
use belay_history::config::checks::CheckName;
use belay_history::notes::{self, notes_path};
use belay_history::repo::Repo;
use belay_history::work;
use belay_history::{artifacts, attach, lifecycle};
use belay_records::IndicatorState::{Mismatch, Verified};
use belay_records::{Artifact, ArtifactType, Bundle, Digest, Index, Meta, Receipt, RunState};
use belay_review::base::{self, Baseline};
use belay_review::closing::ClosingReviews;
use belay_review::cost;
use belay_review::history::{self, ReviewMark};
use belay_review::policy::BindingRole;
use belay_review::record::ReviewRecord;
use belay_store::Run;
use belay_worktree::{Commit, GitId, Scope, Snapshot};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::why::shares::{self, AuthorShare};
use crate::{Error, Result};

/// The key under `meta.context` that is Belay's.
pub(crate) const CONTEXT_KEY: &str = "belay";

/// The key under `meta.context.belay` for the signature, which covers the rest of the bundle.
pub(crate) const SIGNATURE_KEY: &str = "signature";

/// Belay's evidence in a bundle, at `meta.context.belay`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Context {
    /// The run's uid, which tells it from another run with the same slug.
    run: String,
    pub tree: GitId,
    pub base: Option<GitId>,
    pub change: Digest,
    pub forced: bool,
    /// The checks that had both passed and failed on this content.
    pub flaky: Vec<CheckName>,
    #[serde(default, rename = "lostTests", skip_serializing_if = "Vec::is_empty")]
    pub lost_tests: Vec<LostTest>,
    pub receipts: Vec<Carried>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewMark>,
    /// The reviews, with who made them. `None` in a bundle of release 0.1.0.
    pub reviews: Option<Vec<ReviewRecord>>,
    #[serde(default, rename = "exemptRoles", skip_serializing_if = "Vec::is_empty")]
    pub exempt_roles: Vec<BindingRole>,
    #[serde(default, rename = "costUsd", skip_serializing_if = "Option::is_none")]
    pub cost: Option<belay_council::Usd>,
    /// Who wrote the change's added lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    authors: Vec<AuthorShare>,
}

/// A test that the run removed, skipped or edited until it passed.
#[derive(Serialize, Deserialize)]
pub(crate) struct LostTest {
    check: CheckName,
    /// Its id. `None` stands for tests that the runner only counted.
    test: Option<String>,
    kind: LossKind,
}

impl LostTest {
    fn all_of(check: &Freshness) -> impl Iterator<Item = Self> {
        let named = check
            .tests
            .losses
            .iter()
            .map(|(id, loss)| (Some(id.clone()), loss.kind));
        let unnamed = (check.tests.missing > 0).then_some((None, LossKind::NotRun));
        named.chain(unnamed).map(|(test, kind)| Self {
            check: check.name.clone(),
            test,
            kind,
        })
    }
}

impl fmt::Display for LostTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.test {
            Some(test) => write!(f, "{test} ({})", self.kind.words()),
            None => write!(f, "some of {} ({})", self.check, self.kind.words()),
        }
    }
}

/// A receipt with all that a clone needs to verify it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Carried {
    pub receipt: Receipt,
    pub inputs: Value,
    pub result: Value,
    pub envelope: Envelope,
}

/// What a bundle vouches for.
pub(crate) struct Evidence<'a> {
    pub checks: &'a [Freshness],
    pub reviews: &'a ClosingReviews,
    pub is_forced: bool,
}

/// The bundle of a run that is closed at `head`, as yet without evidence.
pub(crate) fn archived(repo: &Repo, run: &Run, head: Commit, baseline: Baseline) -> Result<Bundle> {
    let base = base::base_commit(repo, run, head, baseline)?;
    let mut bundle = bundle_listing(
        repo,
        run,
        attach::attached_as_closed(repo, run, base, head)?,
        baseline,
    )?;
    bundle.meta = Meta {
        branch: repo.worktree.head()?.branch.or(run.branch.clone()),
        state: RunState::Archived,
        closed_at: Some(bundle.meta.updated_at),
        close_commit_sha: Some(head.id.to_string()),
        ..bundle.meta
    };
    screen::screen_bundle(repo, run, &mut bundle)?;
    Ok(bundle)
}

/// Puts `evidence` into `bundle`, and signs the whole. A second-hand result is left out.
pub(crate) fn add_evidence(
    repo: &Repo,
    run: &Run,
    head: Commit,
    bundle: &mut Bundle,
    evidence: Evidence<'_>,
    baseline: Baseline,
) -> Result<()> {
    let Evidence {
        checks,
        reviews,
        is_forced,
    } = evidence;
    let key = key::signing_key()?;
    let subject = Snapshot::clean(Some(head));
    let carried = checks
        .iter()
        .filter(|check| !check.is_second_hand())
        .filter_map(|check| carry(repo, run, check, &key, &subject).transpose());
    let flaky = checks
        .iter()
        .filter(|check| check.state == CheckState::Flaky);
    let objects = repo.objects();
    let base = base::base_commit(repo, run, head, baseline)?;
    let context = Context {
        run: run.uid.clone(),
        tree: objects.tree_id(&subject, &Scope::new(&[], &[], &repo.config.reports()))?,
        base: base.map(|base| base.id),
        change: objects.change_id(base, head)?,
        forced: is_forced,
        flaky: flaky.map(|check| check.name.clone()).collect(),
        lost_tests: checks.iter().flat_map(LostTest::all_of).collect(),
        receipts: carried.collect::<Result<_>>()?,
        review: reviews.council.as_ref().and_then(ReviewMark::of),
        reviews: Some(reviews.records.clone()),
        exempt_roles: reviews.exempt_roles.clone(),
        cost: cost::cost_of(repo, run)?,
        // They prove nothing, so a run closes without them if they cannot be found.
        authors: authors(repo, base, head).unwrap_or_default(),
    };
    bundle
        .meta
        .context
        .insert(CONTEXT_KEY.to_owned(), serde_json::to_value(context)?);
    let signature = key.sign(&Subject::bundle(&serde_json::to_value(&*bundle)?)?)?;
    bundle.meta.context[CONTEXT_KEY][SIGNATURE_KEY] = serde_json::to_value(signature)?;
    Ok(())
}

fn authors(repo: &Repo, base: Option<Commit>, head: Commit) -> Result<Vec<AuthorShare>> {
    let [before, after] = [base, Some(head)].map(Snapshot::clean);
    let changes = work::own_changes(repo, repo.objects().compare(&before, &after)?, &[])?;
    shares::of(repo, &before, &after, changes)
}

/// Prepares a check's receipt for a bundle. It is verified in full first, since the check's state
/// comes only from a summary in the journal.
fn carry(
    repo: &Repo,
    run: &Run,
    check: &Freshness,
    key: &key::Key,
    subject: &Snapshot,
) -> Result<Option<Carried>> {
    let Some(stored) = &check.stored else {
        return Ok(None);
    };
    let loaded = indicators::with_stored_artifacts(repo, (**stored).clone())?;
    let policy = Policy::of(&repo.config, FILE_NAME.to_owned(), Signers::default());
    let found = indicators::indicators(repo, &loaded, &policy, subject)?;
    let is_whole = found.proof.state == Verified
        && [found.bytes.state, found.producer.state]
            .iter()
            .all(|state| *state != Mismatch);
    let matches_state = check.state != CheckState::Passed
        || found.inputs.state == Verified && loaded.outcome() == Some(Outcome::Passed);
    let (Some(inputs), Some(result), true) = (
        loaded.intact(INPUTS),
        loaded.intact(RESULT),
        is_whole && matches_state,
    ) else {
        return Err(Error::DamagedReceipt(loaded.receipt.run_id));
    };
    let mut receipt = loaded.receipt.clone();
    let is_altered = screen::screen_receipt(repo, run, &mut receipt)?;
    let envelope = if is_altered {
        None
    } else {
        loaded.envelope.clone()
    };
    Ok(Some(Carried {
        inputs: serde_json::from_slice(inputs)?,
        result: serde_json::from_slice(result)?,
        envelope: envelope.map_or_else(|| key.sign_receipt(&receipt), Ok)?,
        receipt,
    }))
}

/// The bundle of an open run as it stands, with no evidence.
pub(crate) fn active_bundle(repo: &Repo, run: &Run) -> Result<Bundle> {
    let attached = artifacts::attachments(repo, run)?.into_iter();
    bundle_listing(
        repo,
        run,
        attached.map(|it| it.artifact).collect(),
        Baseline::Local,
    )
}

/// An active bundle whose index has `attached` beside the notes and the reviews.
fn bundle_listing(
    repo: &Repo,
    run: &Run,
    attached: Vec<Artifact>,
    baseline: Baseline,
) -> Result<Bundle> {
    let links = lifecycle::links(repo, run)?;
    let working_notes = notes::working_notes(repo, run)?;
    let notes_artifact = working_notes.as_ref().map(|notes| Artifact {
        path: notes_path(run),
        kind: ArtifactType::WorkingNotes,
        schema: None,
        tier: Artifact::TIER,
        stage: None,
        produced_by: None,
        sha: Some(Digest::of(notes.as_bytes())),
        tier2_ref: None,
    });
    let (review_history, reviewed) = history::review_history(repo, run, baseline)?;

    Ok(Bundle {
        meta: Meta {
            schema_version: Bundle::STRICT,
            slug: run.slug.clone(),
            branch: run.branch.clone(),
            worktree: None,
            state: RunState::Active,
            created_at: run.created_at,
            updated_at: repo.now(),
            closed_at: None,
            close_commit_sha: None,
            ticket: links.ticket,
            parent_epic: links.epic,
            context: serde_json::Map::new(),
        },
        index: Index {
            schema_version: Bundle::STRICT,
            slug: run.slug.clone(),
            artifacts: notes_artifact
                .into_iter()
                .chain(attached)
                .chain(reviewed)
                .collect(),
        },
        working_notes,
        review_history,
    })
}

/// Indented JSON, except that each document of a receipt takes one line, however many tests it has.
pub(crate) fn to_text(bundle: &Bundle) -> Result<String> {
    Ok(indented(&serde_json::to_value(bundle)?, 0) + "\n")
}

fn indented(value: &Value, depth: usize) -> String {
    // The depth of `meta.context.belay.receipts[0].result`.
    const ONE_LINE_DEPTH: usize = 6;
    let inner = |value| indented(value, depth + 1);
    let (open, lines, close): (_, Vec<_>, _) = match value {
        Value::Array(items) if depth < ONE_LINE_DEPTH && !items.is_empty() => {
            ('[', items.iter().map(inner).collect(), ']')
        }
        Value::Object(fields) if depth < ONE_LINE_DEPTH && !fields.is_empty() => {
            let field = |(key, value): (&String, _)| {
                format!("{}: {}", Value::from(key.as_str()), inner(value))
            };
            ('{', fields.iter().map(field).collect(), '}')
        }
        _ => return value.to_string(),
    };
    let margin = "  ".repeat(depth);
    format!(
        "{open}\n{margin}  {}\n{margin}{close}",
        lines.join(&format!(",\n{margin}  "))
    )
}
