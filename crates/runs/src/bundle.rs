//! Composing the bundle of a run.

use belay_records::IndicatorState::{Mismatch, Verified};
use belay_records::{Artifact, ArtifactType, Bundle, Digest, Index, Meta, Receipt, RunState};
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId, Scope, Snapshot};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::FILE_NAME;
use crate::evidence::{INPUTS, RESULT};
use crate::notes::notes_path;
use crate::review::{BindingRole, ReviewMark};
use crate::signing::{Signers, Subject};
use crate::verify::Policy;
use crate::workspace::now;
use crate::{
    CheckName, CheckState, ClosingReviews, Envelope, Error, Freshness, Outcome, Repo, Result,
    ReviewRecord,
};

/// The key under `meta.context` that is Belay's.
pub(crate) const CONTEXT_KEY: &str = "belay";

/// The key under that one for the signature, which covers all else.
pub(crate) const SIGNATURE_KEY: &str = "signature";

#[derive(Serialize, Deserialize)]
pub(crate) struct Context {
    /// Tells this run from another with the same slug.
    run: String,
    pub tree: GitId,
    pub base: Option<GitId>,
    pub change: Digest,
    pub forced: bool,
    /// The checks that had both passed and failed on this content.
    pub flaky: Vec<CheckName>,
    pub receipts: Vec<Carried>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewMark>,
    /// Who reviewed. `None` in a bundle of release 0.1.0.
    pub reviews: Option<Vec<ReviewRecord>>,
    #[serde(default, rename = "exemptRoles", skip_serializing_if = "Vec::is_empty")]
    pub exempt_roles: Vec<BindingRole>,
    #[serde(default, rename = "costUsd", skip_serializing_if = "Option::is_none")]
    pub cost: Option<belay_council::Usd>,
}

/// A receipt with all that a clone needs to verify it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Carried {
    pub receipt: Receipt,
    pub inputs: Value,
    pub result: Value,
    pub envelope: Envelope,
}

impl Repo {
    pub(crate) fn bundle(
        &self,
        run: &Run,
        head: Commit,
        evidence: (&[Freshness], &ClosingReviews),
        forced: bool,
    ) -> Result<Bundle> {
        let mut bundle = self.unsigned_bundle(run, head, evidence, forced)?;
        crate::screen::screen_bundle(self, run, &mut bundle)?;
        let signature = self
            .key()?
            .sign(&Subject::bundle(&serde_json::to_value(&bundle)?)?)?;
        bundle.meta.context[CONTEXT_KEY][SIGNATURE_KEY] = serde_json::to_value(signature)?;
        Ok(bundle)
    }

    /// `status` goes by a summary in the journal. What leaves in a bundle is checked in full.
    fn carry(&self, check: &Freshness, subject: &Snapshot) -> Result<Option<Carried>> {
        let Some(stored) = &check.stored else {
            return Ok(None);
        };
        let exhibit = self.exhibit_of((**stored).clone())?;
        let policy = Policy::of(&self.config, FILE_NAME.to_owned(), Signers::default());
        let found = self.indicators(&exhibit, &policy, subject)?;
        let is_whole = found.proof.state == Verified
            && [found.bytes.state, found.producer.state]
                .iter()
                .all(|state| *state != Mismatch);
        let is_as_said = check.state != CheckState::Passed
            || found.inputs.state == Verified && exhibit.outcome() == Some(Outcome::Passed);
        let (Some(inputs), Some(result), true) = (
            exhibit.intact(INPUTS),
            exhibit.intact(RESULT),
            is_whole && is_as_said,
        ) else {
            return Err(Error::DamagedReceipt(exhibit.receipt.run_id));
        };
        Ok(Some(Carried {
            inputs: serde_json::from_slice(inputs)?,
            result: serde_json::from_slice(result)?,
            envelope: exhibit
                .envelope
                .map_or_else(|| self.key()?.sign_receipt(&exhibit.receipt), Ok)?,
            receipt: exhibit.receipt,
        }))
    }

    fn unsigned_bundle(
        &self,
        run: &Run,
        head: Commit,
        (checks, reviews): (&[Freshness], &ClosingReviews),
        forced: bool,
    ) -> Result<Bundle> {
        let subject = Snapshot::clean(Some(head));
        let carried = checks
            .iter()
            .filter_map(|check| self.carry(check, &subject).transpose());
        let flaky = checks
            .iter()
            .filter(|check| check.state == CheckState::Flaky);
        let objects = self.objects();
        let base = self.base_commit(run, head)?;
        let context = Context {
            run: run.uid.clone(),
            tree: objects.tree_id(&subject, &Scope::new(&[], &[], &self.config.reports()))?,
            base: base.map(|base| base.id),
            change: objects.change_id(base, head)?,
            forced,
            flaky: flaky.map(|check| check.name.clone()).collect(),
            receipts: carried.collect::<Result<_>>()?,
            review: reviews.council.as_ref().and_then(ReviewMark::of),
            reviews: Some(reviews.records.clone()),
            exempt_roles: reviews.exempt_roles.clone(),
            cost: self.cost_of(run)?,
        };
        let context = serde_json::to_value(context)?;

        let mut bundle = self.bundle_listing(run, self.attached_as_closed(run, base, head)?)?;
        bundle.meta = Meta {
            branch: self.worktree.head()?.branch.or(run.branch.clone()),
            state: RunState::Archived,
            closed_at: Some(bundle.meta.updated_at),
            close_commit_sha: Some(head.id.to_string()),
            context: [(CONTEXT_KEY.to_owned(), context)].into_iter().collect(),
            ..bundle.meta
        };
        Ok(bundle)
    }

    /// The run as it stands, with no evidence.
    pub(crate) fn active_bundle(&self, run: &Run) -> Result<Bundle> {
        let attached = self.attachments(run)?.into_iter();
        self.bundle_listing(run, attached.map(|it| it.artifact).collect())
    }

    /// An active bundle whose index has `attached` beside the notes and the reviews.
    fn bundle_listing(&self, run: &Run, attached: Vec<Artifact>) -> Result<Bundle> {
        let links = self.links(run)?;
        let working_notes = self.working_notes(run)?;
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
        let (review_history, reviewed) = self.review_history(run)?;

        Ok(Bundle {
            meta: Meta {
                schema_version: Bundle::STRICT,
                slug: run.slug.clone(),
                branch: run.branch.clone(),
                worktree: None,
                state: RunState::Active,
                created_at: run.created_at,
                updated_at: now(),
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

    /// Where a feature branch left the default branch; elsewhere, where the run began.
    pub(crate) fn base_commit(&self, run: &Run, head: Commit) -> Result<Option<Commit>> {
        self.base_on(self.worktree.head()?.branch.as_deref(), run, head)
    }

    /// The same for a branch that need not be checked out.
    pub(crate) fn base_on(
        &self,
        branch: Option<&str>,
        run: &Run,
        head: Commit,
    ) -> Result<Option<Commit>> {
        let worktree = &self.worktree;
        if let Some(tip) = self.is_served.then(|| self.origin_tip()).flatten() {
            let fork = worktree.merge_base(head.id, tip.id)?;
            return Ok(Some(fork.map_or(Ok(tip), |fork| worktree.commit(fork))?));
        }
        let mut base: Option<GitId> = None;
        let first = self.step(run, 1)?.commit;
        if let Some(default) = worktree.default_branch()
            && self.is_on_feature_branch(branch)
        {
            for tip in worktree.tips(&default)? {
                // A tip that has HEAD has merged the run's work, unless the run has yet to commit any.
                let fork = worktree
                    .merge_base(head.id, tip.id)?
                    .filter(|fork| *fork != head.id || first == Some(head));
                if fork.is_some() && worktree.ancestry(base, fork)? == Ancestry::Descends {
                    base = fork;
                }
            }
        }
        if base.is_none()
            && let Some(first) = first
            && let Some(first) = self.objects().surviving_commit(first.id)?
        {
            base = worktree.merge_base(head.id, first)?;
        }
        Ok(base.map(|base| worktree.commit(base)).transpose()?)
    }
}

/// Indented JSON, except that each document of a receipt takes one line, however many tests it has.
pub(crate) fn to_text(bundle: &Bundle) -> Result<String> {
    Ok(indented(&serde_json::to_value(bundle)?, 0) + "\n")
}

fn indented(value: &Value, depth: usize) -> String {
    // That of `meta.context.belay.receipts[0].result`.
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
