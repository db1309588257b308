//! What the receipts say about the content as it is now.

mod comparable;

use belay_history::config::checks::{Check, CheckName};
use belay_history::repo::Repo;
use belay_history::{committed_text, current, scan, steps};
use belay_records::internal::text::{count, list_within};
use belay_records::{ReceiptId, codes};
use belay_store::Run;
use belay_worktree::{RepoPath, Scan, Snapshot};
use serde::Serialize;

use self::comparable::Comparable;
use crate::check::sharing;
use crate::observed::{self, ObservedCheck};
use crate::receipt::documents::Outcome;
use crate::receipt::{self, ReceiptSummary, Source, StoredReceipt};
use crate::surroundings::SurroundingsStamp;
use crate::test_history::{self, TestChanges};
use crate::{Result, inputs};

codes! {
    /// A declared check's state on some content.
    pub enum CheckState: "check state" {
        Passed = "passed",
        Failed = "failed",
        /// Its receipts are about other content, or other surroundings.
        Stale = "stale",
        /// It has both passed and failed on this content.
        Flaky = "flaky",
        NeverRun = "never_run",
    }
}

/// A declared check's state, with the evidence for it.
#[derive(Debug, Clone, Serialize)]
pub struct Freshness {
    pub name: CheckName,
    pub state: CheckState,
    /// The receipt that the state rests on.
    pub receipt: Option<ReceiptId>,
    /// How often it passed on the present inputs. `failures` counts likewise.
    pub passes: usize,
    pub failures: usize,
    /// The files that made it stale.
    pub changed: Vec<RepoPath>,
    /// An agent's own execution of the command, if one came after the latest receipt.
    pub observed: Option<ObservedCheck>,
    /// What is new about the tests of the receipt.
    pub tests: TestChanges,
    /// True if it has no result for this content, and is being run on it.
    #[serde(rename = "running")]
    pub is_running: bool,
    /// The state and its reason, in a short sentence that begins with what is new.
    pub summary: String,
    #[serde(skip)]
    pub stored: Option<Box<StoredReceipt>>,
}

impl Freshness {
    /// Whether the state rests on a result from an agent's own run, or from a sandbox.
    pub fn is_second_hand(&self) -> bool {
        let mut stored = self.stored.iter();
        stored.any(|stored| stored.summary.is_second_hand())
    }

    /// The ignored files that an agent wrote before its result, which no clone has.
    pub fn ignored_files(&self) -> impl Iterator<Item = &str> {
        let stamps = self.stored.iter().flat_map(|stored| &stored.summary.stamp);
        stamps.flat_map(SurroundingsStamp::ignored_files)
    }
}

/// The state of the check `name`. `None` if no such check is declared.
pub fn freshness_of(repo: &Repo, name: &str) -> Result<Option<Freshness>> {
    let mut declared = repo.config.declared().into_iter();
    if !declared.any(|check| check.title() == name) {
        return Ok(None);
    }
    let states = match current::find_run(repo, &repo.worktree.head()?)? {
        Some(run) => states_in_run(repo, &run)?,
        None => present_states(repo)?,
    };
    Ok(states.into_iter().find(|state| state.name.as_str() == name))
}

/// The declared checks' states on the worktree, which is scanned without taking a step.
pub fn present_states(repo: &Repo) -> Result<Vec<Freshness>> {
    let run = current::find_run(repo, &repo.worktree.head()?)?;
    check_states(
        repo,
        run.as_ref(),
        &mut scan::read_only(repo, run.as_ref())?,
    )
}

/// The declared checks' states on the files of `run`. The worktree is scanned only if it has them.
pub fn states_in_run(repo: &Repo, run: &Run) -> Result<Vec<Freshness>> {
    match current::files_elsewhere(repo, run)? {
        Some(files) => states_elsewhere(repo, run, &files),
        None => check_states(repo, Some(run), &mut scan::read_only(repo, run)?),
    }
}

/// The checks' states on `files`, a snapshot of a run that is not checked out here.
pub fn states_elsewhere(repo: &Repo, run: &Run, files: &Snapshot) -> Result<Vec<Freshness>> {
    let own = committed_text::config_in(repo, files);
    let declared = own.as_ref().unwrap_or(&repo.config).declared();
    states_of(repo, &declared, Some(run), (files, files))
}

/// The declared checks' states on the content of `scan`. It is free if none is declared.
pub fn check_states(repo: &Repo, run: Option<&Run>, scan: &mut Scan) -> Result<Vec<Freshness>> {
    let checks = repo.config.declared();
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let pinned = repo.objects().pin(scan)?;
    states_of(repo, &checks, run, (&pinned, &scan.snapshot))
}

/// The states of `checks` on `content`: its pinned snapshot, then the one that a step would store.
pub fn states_of(
    repo: &Repo,
    checks: &[Check],
    run: Option<&Run>,
    content: (&Snapshot, &Snapshot),
) -> Result<Vec<Freshness>> {
    let (pinned, captured) = content;
    let states = checks
        .iter()
        .filter_map(|check| Some((check.name.clone()?, check)));
    states
        .map(|(name, check)| freshness(repo, run, name, check, pinned, captured))
        .collect()
}

/// Drops the results of an agent's own runs, and of the watcher's, that others outweigh: any that
/// Belay finished in the worktree, or a later one by another command or party. They may have had
/// another environment, so they show no flakiness.
fn without_outweighed(mut all: Vec<StoredReceipt>) -> Vec<StoredReceipt> {
    let Some(last) = all
        .iter()
        .rposition(|stored| stored.summary.source != Source::Belay)
    else {
        return all;
    };
    let latest = all[last].summary.clone();
    let outweighs = |own: &ReceiptSummary| {
        let stamps = own.stamp.as_ref().zip(latest.stamp.as_ref());
        own.source == Source::Belay
            && own.outcome.is_finished()
            && (own.at > latest.at || stamps.is_none_or(|(own, latest)| own.is_like(latest)))
    };
    let is_outweighed = all.iter().any(|stored| outweighs(&stored.summary));
    all.retain(|stored| {
        let ReceiptSummary {
            source, command, ..
        } = &stored.summary;
        *source == Source::Belay
            || !is_outweighed && (*source, command) == (latest.source, &latest.command)
    });
    all
}

fn freshness(
    repo: &Repo,
    run: Option<&Run>,
    name: CheckName,
    check: &Check,
    pinned: &Snapshot,
    captured: &Snapshot,
) -> Result<Freshness> {
    let inputs = inputs::inputs(repo, check, pinned)?;
    let on_these_inputs = if inputs.unpinned.is_empty() {
        repo.store().receipts_with_inputs(inputs.digest)?
    } else {
        Vec::new()
    };
    let on_these_inputs = without_outweighed(on_these_inputs);
    let is_here = run.is_none_or(|run| run.worktree == repo.worktree.name());
    let Comparable {
        receipts: mut fresh,
        outdated,
        omits_failure,
    } = Comparable::among(on_these_inputs, repo, check, is_here)?;
    let tally = |is: fn(Outcome) -> bool| fresh.iter().filter(|s| is(s.summary.outcome)).count();
    let passes = tally(|o| o == Outcome::Passed);
    let failures = tally(Outcome::is_failure);
    // An execution that was cut short or never began does not outweigh one that finished.
    if passes + failures > 0 {
        fresh.retain(|s| s.summary.outcome == Outcome::Passed || s.summary.outcome.is_failure());
    }
    // Prefer a pass that Belay saw itself, which a bundle can carry.
    if failures == 0 && fresh.iter().any(|s| !s.summary.is_second_hand()) {
        fresh.retain(|s| !s.summary.is_second_hand());
    }
    let last_of_run: Option<StoredReceipt> = match run {
        Some(run) => repo
            .store()
            .receipts_of_check(run.id, name.as_str(), 1)?
            .pop(),
        None => None,
    };
    let observed = run
        .map(|run| observed::last_observed(repo, run, &name))
        .transpose()?
        .flatten();
    let last_id = last_of_run.as_ref().map(|last| last.receipt.run_id.clone());
    let mut changed = Vec::new();
    let (state, stored, mut summary) = if let Some(latest) = fresh.pop() {
        let (state, mut summary) = match (passes, failures) {
            (1.., 1..) => {
                let passes = count(passes, "time");
                let failures = count(failures, "time");
                (
                    CheckState::Flaky,
                    format!("flaky: passed {passes} and failed {failures} on this content"),
                )
            }
            (1.., 0) => (CheckState::Passed, latest.summary.describe(run)),
            _ => (CheckState::Failed, latest.summary.describe(run)),
        };
        if omits_failure && state == CheckState::Passed {
            summary += "; it failed with other programs, dependencies or ignored files";
        }
        // Mention a later execution that did not pass, even if it proves nothing here.
        if let Some(StoredReceipt { summary: last, .. }) = &last_of_run
            && state == CheckState::Passed
            && last.at > latest.summary.at
            && last.outcome != Outcome::Passed
            && !(last.outcome.is_failure()
                && last.unpinned.is_empty()
                && matches!(last.source, Source::Belay | Source::Watcher))
        {
            summary += &format!(
                "; a later execution {} at step {}",
                last.outcome.words(),
                last.step
            );
        }
        (state, Some(latest), summary)
    } else if let Some((latest, parts)) = outdated {
        changed.extend(parts.iter().filter_map(|part| RepoPath::new(part.as_str())));
        let summary = format!(
            "stale: {}, then {} changed",
            latest.summary.describe(run),
            list_within(&parts, 3, 60)
        );
        (CheckState::Stale, Some(latest), summary)
    } else if let Some(run) = run
        && let Some(latest) = last_of_run
    {
        let then =
            steps::snapshot_of(repo, run, &steps::numbered(repo, run, latest.summary.step)?)?;
        let scope = check.scope();
        let changes = repo.objects().compare(&then, captured)?.into_iter();
        changed.extend(
            changes
                .filter(|change| scope.may_depend_on(change))
                .map(|change| change.path),
        );
        let why = match (&latest.summary.unpinned, &inputs.unpinned) {
            (then, _) if !then.is_empty() => format!(
                "but its inputs were not pinned: {}",
                list_within(then, 3, 90)
            ),
            (_, now) if !now.is_empty() => format!(
                "but the inputs cannot be pinned now: {}",
                list_within(now, 3, 90)
            ),
            _ if !changed.is_empty() => {
                format!("then {} changed", list_within(&changed, 3, 60))
            }
            _ if receipt::is_about(repo, &latest, inputs.digest) => {
                "but it came unsigned from elsewhere, or the store was salvaged since".to_owned()
            }
            _ => "then its definition or a skipped file changed".to_owned(),
        };
        let summary = format!(
            "stale: {} at step {}, {why}",
            latest.summary.outcome.words(),
            latest.summary.step
        );
        (CheckState::Stale, Some(latest), summary)
    } else {
        (CheckState::NeverRun, None, "never run".to_owned())
    };
    let tests = match run.zip(stored.as_ref()) {
        Some((run, stored)) => {
            let is_latest = last_id.is_none_or(|id| id == stored.receipt.run_id);
            // A damaged list of tests must not hide the check's state. `doctor` reports it.
            test_history::changes_of(repo, run, check, stored, is_latest).unwrap_or_default()
        }
        None => TestChanges::default(),
    };
    let has_result = !matches!(state, CheckState::Stale | CheckState::NeverRun);
    if has_result && let Some(stored) = &stored {
        summary = tests.leading(&stored.receipt.run_id, &summary);
    } else if let Some(losses) = tests.losses_in_brief() {
        summary += &format!("; {losses}");
    }
    let is_running = !has_result && sharing::is_running(repo, inputs.digest);
    if is_running {
        summary = format!("running now; {summary}");
    }
    let observed = observed.filter(|observed| {
        let is_later = stored
            .as_ref()
            .is_none_or(|stored| stored.summary.at < observed.at);
        is_later && (state != CheckState::Passed || observed.exit.is_some_and(|exit| exit != 0))
    });
    if let Some(observed) = &observed {
        summary += &format!("; {}", observed.describe());
    }
    Ok(Freshness {
        tests,
        is_running,
        observed,
        name,
        state,
        receipt: stored.as_ref().map(|stored| stored.receipt.run_id.clone()),
        passes,
        failures,
        changed,
        summary,
        stored: stored.map(Box::new),
    })
}

/// The current run's latest receipt of the check `name`. If the check is failing, or the run has no
/// receipt of it, this is the receipt that `status` goes by instead.
pub fn latest_receipt(repo: &Repo, name: &str) -> Result<Option<StoredReceipt>> {
    let run = current::current_run(repo)?;
    let latest = repo.store().receipts_of_check(run.id, name, 1)?.pop();
    Ok(match freshness_of(repo, name)? {
        Some(now) if now.state == CheckState::Failed || latest.is_none() => {
            now.stored.map(|stored| *stored)
        }
        _ => latest,
    })
}

/// What is new about the tests of `stored`: as of now if the check's state rests on it, and else as
/// of when it was stored.
pub fn changes_of_receipt(
    repo: &Repo,
    stored: &StoredReceipt,
    now: Option<&Freshness>,
) -> TestChanges {
    match now.filter(|now| now.receipt.as_ref() == Some(&stored.receipt.run_id)) {
        Some(now) => now.tests.clone(),
        None => test_history::changes_then(repo, stored)
            .ok()
            .flatten()
            .unwrap_or_default(),
    }
}
