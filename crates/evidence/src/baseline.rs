//! The baseline: the result that a run's failures are compared with.

use belay_history::clock::unique_id;
use belay_history::config::checks::{Check, CheckName};
use belay_history::pinned_step::PinnedStep;
use belay_history::repo::Repo;
use belay_history::state_file::has_temporary_store;
use belay_history::step::Cause;
use belay_history::{current, pinned_step, steps};
use belay_records::internal::text::list_within;
use belay_records::{ReceiptId, RouteKind, Slug};
use belay_store::Run;
use belay_worktree::{Scan, Scratch, Snapshot};
use serde::{Deserialize, Serialize};

use crate::check::process::Listener;
use crate::check::runner;
use crate::check::spool::{self, Spool};
use crate::isolation::Borrowing;
use crate::receipt::documents::{InputsDocument, Outcome};
use crate::receipt::{self, BASELINES, Local, NewReceipt, Source, StoredReceipt};
use crate::runners::command::{TestCommand, past_load_errors};
use crate::surroundings::{self, PartKind};
use crate::{Result, inputs};

/// How many baselines of a run, and how many earlier runs, are searched.
const SEARCHED: u32 = 32;

/// Which result is the baseline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    pub receipt: ReceiptId,
    pub run: Slug,
    pub step: u32,
    /// True if it is on the content that the run began with, and false if it is an earlier one.
    #[serde(rename = "exact")]
    pub is_exact: bool,
}

/// One check's baseline, from [`take`].
pub struct TakenBaseline {
    pub stored: StoredReceipt,
    /// True if there was one already, and so nothing was run.
    pub is_reused: bool,
}

/// The files that the run began with. A first step that a tool made has that tool's edits too.
fn start_of(repo: &Repo, run: &Run) -> Result<Snapshot> {
    let first = steps::numbered(repo, run, 1)?;
    if first.cause == Cause::AfterTool && first.had_repository() {
        Ok(steps::snapshot_before(repo, run, &first)?)
    } else {
        Ok(steps::snapshot_of(repo, run, &first)?)
    }
}

/// The latest result of `check` that [`take`] got in `run`, however it ended.
pub(crate) fn from_scratch(repo: &Repo, run: &Run, check: &Check) -> Result<Option<StoredReceipt>> {
    let count = SEARCHED.min(repo.config.declared().len() as u32 * 2);
    let all: Vec<StoredReceipt> = repo.store().receipts_of_check(run.id, BASELINES, count)?;
    Ok(all
        .into_iter()
        .find(|stored| stored.summary.check == check.name))
}

/// Whether a result can be a baseline. One that follows an agent's edit of an ignored file is not
/// about what the run began with.
fn is_usable(stored: &StoredReceipt, run: &Run) -> bool {
    let summary = &stored.summary;
    let follows_edit = summary.at > run.created_at
        && summary
            .stamp
            .iter()
            .any(|stamp| stamp.ignored_files().next().is_some());
    summary.outcome.is_finished() && !follows_edit
}

/// The best result on the content that `run` began with. `unstored` is one that the store lacks.
fn exact(
    repo: &Repo,
    run: &Run,
    check: &Check,
    unstored: Option<&StoredReceipt>,
) -> Result<Option<StoredReceipt>> {
    // `gc` may have thinned that content.
    let digest = start_of(repo, run)
        .and_then(|start| inputs::inputs(repo, check, &start))
        .ok()
        .map(|inputs| inputs.digest);
    let mut all = match digest {
        Some(digest) => repo.store().receipts_with_inputs(digest)?,
        None => Vec::new(),
    };
    let is_on_start = |stored: &StoredReceipt| {
        digest.is_some_and(|digest| receipt::is_about(repo, stored, digest))
            && (stored.summary.unpinned.is_empty() || stored.summary.source == Source::Baseline)
    };
    all.extend(
        from_scratch(repo, run, check)?
            .into_iter()
            .chain(unstored.cloned())
            .filter(is_on_start),
    );
    all.retain(|stored| is_usable(stored, run));
    // The fewer failures a baseline has, the fewer it can excuse.
    Ok(all.into_iter().max_by_key(|StoredReceipt { summary, .. }| {
        let passed = summary
            .tests
            .saturating_sub(summary.failed_tests.saturating_add(summary.skipped_tests));
        (
            summary.outcome == Outcome::Passed,
            passed,
            !summary.is_second_hand(),
            summary.at,
        )
    }))
}

/// The last result of `check` in this worktree from before `run` began.
fn nearest_earlier(repo: &Repo, run: &Run, check: &Check) -> Result<Option<StoredReceipt>> {
    let runs = repo.store().runs()?.into_iter();
    let runs =
        runs.filter(|other| other.worktree == run.worktree && other.created_at < run.created_at);
    let mut earlier = Vec::new();
    for other in runs.take(SEARCHED as usize) {
        earlier.extend(repo.store().receipts_of_check::<StoredReceipt>(
            other.id,
            check.title(),
            1,
        )?);
    }
    earlier.retain(|stored| stored.summary.at < run.created_at && is_usable(stored, run));
    Ok(earlier.into_iter().max_by_key(|stored| stored.summary.at))
}

/// The baseline of `check` in `run`: the result on the content that the run began with, or else
/// the nearest earlier one.
pub(crate) fn find(
    repo: &Repo,
    run: &Run,
    check: &Check,
    unstored: Option<&StoredReceipt>,
) -> Result<Option<(Baseline, StoredReceipt)>> {
    // A temporary store knows nothing of how the run began.
    if has_temporary_store(repo) {
        return Ok(None);
    }
    let exact = exact(repo, run, check, unstored)?;
    let is_exact = exact.is_some();
    let found = if is_exact {
        exact
    } else {
        nearest_earlier(repo, run, check)?
    };
    Ok(found.map(|stored| {
        let baseline = Baseline {
            receipt: stored.receipt.run_id.clone(),
            run: stored.summary.run.clone(),
            step: stored.summary.step,
            is_exact,
        };
        (baseline, stored)
    }))
}

/// Whether a scratch checkout would give no better baseline than `stored`.
fn is_conclusive(StoredReceipt { summary, .. }: &StoredReceipt) -> bool {
    !summary.is_second_hand()
        && summary.unpinned.is_empty()
        && (summary.source == Source::Baseline || !summary.is_incomplete)
}

/// Whether `check`, whose latest result is `latest`, runs tests and has no baseline that Belay
/// itself has run or tried to. Without one, a test that was lost before the first check goes unseen.
pub fn is_needed(repo: &Repo, run: &Run, check: &Check, latest: &StoredReceipt) -> Result<bool> {
    let cwd = check.definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
    let runs_tests = latest.summary.has_tests
        || TestCommand::parse(&check.definition.run, &repo.root().join(cwd)).is_some();
    let is_own = |stored: StoredReceipt| !stored.summary.is_second_hand();
    Ok(runs_tests
        && !from_scratch(repo, run, check)?.is_some_and(is_own)
        && !exact(repo, run, check, None)?
            .as_ref()
            .is_some_and(is_conclusive))
}

/// Runs the checks called `names`, or all, on the content that the current run began with, in a
/// scratch checkout. One that has such a result from Belay is not run again.
pub fn take(
    repo: &Repo,
    names: &[CheckName],
    listener: &mut dyn Listener,
) -> Result<Vec<TakenBaseline>> {
    repo.require_config()?;
    let checks = repo.config.select(names)?;
    let PinnedStep {
        run, since_step, ..
    } = pinned_step::take(repo, Cause::BeforeCheck)?;
    let mut taken = Vec::new();
    for check in &checks {
        let known = exact(repo, &run, check, None)?.filter(is_conclusive);
        let is_reused = known.is_some();
        let stored = match known {
            Some(stored) => stored,
            None => take_in(
                repo,
                &run,
                check,
                &since_step.scan,
                &mut Scratch::new(&repo.worktree)?,
                listener,
            )?,
        };
        taken.push(TakenBaseline { stored, is_reused });
    }
    Ok(taken)
}

/// Runs `check` on the start of `run` in `scratch`, and stores the result. `scan` is of the worktree.
pub(crate) fn take_in(
    repo: &Repo,
    run: &Run,
    check: &Check,
    scan: &Scan,
    scratch: &mut Scratch,
    listener: &mut dyn Listener,
) -> Result<StoredReceipt> {
    let new_receipt = execute(repo, run, check, scan, scratch, listener)?;
    receipt::store_with(repo, unique_id(), run, 1, new_receipt, Local::baseline())
}

/// Like [`take`], where the store of `repo` is read-only. The results wait in `spool`, and are also
/// stored in `temporary`.
pub fn take_in_sandbox(
    repo: &Repo,
    (temporary, spool): (&Repo, &Spool),
    names: &[CheckName],
    listener: &mut dyn Listener,
) -> Result<Vec<TakenBaseline>> {
    repo.require_config()?;
    let run = current::current_run(repo)?;
    let PinnedStep {
        run: stand_in,
        since_step,
        ..
    } = pinned_step::take(temporary, Cause::BeforeCheck)?;
    let mut taken = Vec::new();
    for check in &repo.config.select(names)? {
        let new_receipt = execute(
            repo,
            &run,
            check,
            &since_step.scan,
            &mut Scratch::new(&repo.worktree)?,
            listener,
        )?;
        spool::spool(repo, spool, &new_receipt, None)?;
        let stored = receipt::store_with(
            temporary,
            unique_id(),
            &stand_in,
            1,
            new_receipt,
            Local::baseline(),
        )?;
        taken.push(TakenBaseline {
            stored,
            is_reused: false,
        });
    }
    Ok(taken)
}

/// What the baseline borrows that may be the run's own work: ignored files that have changed since
/// it began, and dependencies if it also changed their manifest.
fn borrowed_and_changed(repo: &Repo, run: &Run, check: &Check, scan: &Scan) -> Result<Vec<String>> {
    let changes = repo
        .objects()
        .compare(&start_of(repo, run)?, &scan.snapshot)?;
    let has_new_manifest = check.definition.setup.is_none()
        && changes
            .iter()
            .any(|change| surroundings::is_manifest(&change.path));
    let mut changed = surroundings::changed_since(repo, check, scan, run.created_at)?;
    changed.retain(|(_, kind)| match kind {
        PartKind::IgnoredFile | PartKind::IgnoredSource => true,
        PartKind::Dependencies | PartKind::Environment => has_new_manifest,
        PartKind::Program | PartKind::SetUp => false,
    });
    Ok(changed.into_iter().map(|(path, _)| path).collect())
}

/// Runs `check` on the start of `run`. `scan` is of the worktree as it is now.
fn execute(
    repo: &Repo,
    run: &Run,
    check: &Check,
    scan: &Scan,
    scratch: &mut Scratch,
    listener: &mut dyn Listener,
) -> Result<NewReceipt> {
    steps::intact_snapshot(repo, run, &steps::numbered(repo, run, 1)?)?;
    let start = start_of(repo, run)?;
    // A test that fails only for lack of an ignored file would be excused as known.
    let borrowing = Borrowing::AllIgnored;
    let title = format!("{}: baseline", check.title());
    let mut definition = check.definition.clone();
    // One file that cannot be imported would leave nothing known of any other test.
    definition.run = past_load_errors(&definition.run);
    let mut result = runner::run_in_scratch(
        repo,
        scratch,
        borrowing,
        &start,
        &title,
        &definition,
        listener,
    )?;
    let mut inputs = inputs::inputs(repo, check, &start)?;
    let changed = borrowed_and_changed(repo, run, check, scan)?;
    if !changed.is_empty() && result.status != Outcome::Passed {
        let changed = list_within(&changed, 3, 60);
        inputs
            .unpinned
            .push(format!("{changed} changed since the run began"));
        result.remarks.push(format!("it used {changed}, which changed since the run began, so none of its failures counts as known"));
    }
    Ok(NewReceipt {
        // It is about another checkout, so it counts for no check.
        kind: RouteKind::Impact,
        inputs: InputsDocument::new(repo, check, &start, inputs)?,
        result,
        output: None,
        missing: vec!["output: that of a baseline is not kept".to_owned()],
    })
}
