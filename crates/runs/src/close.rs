//! Closing a run: its bundle is written, and committed alone.

use std::collections::BTreeSet;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use belay_evidence::check::process::Listener;
use belay_evidence::check::{self, CheckSelection};
use belay_evidence::freshness::{self, CheckState, Freshness};
use belay_evidence::surroundings::ignored_sources::missing_from_commit;
use belay_history::clock::now;
use belay_history::lifecycle::{self, Closure, bundle_path};
use belay_history::repo::Repo;
use belay_history::scan::{self, ScanPurpose};
use belay_history::step::Cause;
use belay_history::target::TargetRun;
use belay_history::{
    approved_rules, base_config, current, open, record, run_names, step_lock, steps, task_terms,
    work,
};
use belay_records::internal::json::has_too_many_values;
use belay_records::internal::text::{list_within, one_line};
use belay_records::{Bundle, Slug};
use belay_review::base::Baseline;
use belay_review::closing::{self, ClosingReviews};
use belay_store::Run;
use belay_worktree::{Commit, Entry, GitId, RepoPath, Snapshot};
use serde::Serialize;

use crate::bundle::{self, CONTEXT_KEY};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct CloseOptions {
    /// Close although a check or a review has not passed.
    pub force: bool,
    /// Commit the bundle, rather than only write it.
    pub commit: bool,
    /// With [`Baseline::Forge`], a bundle of this name is replaced whichever run wrote it: the same
    /// item may have got one from another store.
    pub baseline: Baseline,
}

/// The plan for closing a run: what [`close`] would write.
pub struct Closing {
    run: Run,
    head: Commit,
    options: CloseOptions,
    /// True once the checks whose pass Belay had not seen itself have been run again.
    has_rerun: bool,
    /// The run's own earlier bundle, which this one replaces.
    replaced: Option<Vec<u8>>,
    pub path: RepoPath,
    /// The bundle without its evidence and signature, which [`close`] adds.
    pub bundle: Bundle,
    pub message: String,
    pub checks: Vec<Freshness>,
    pub reviews: ClosingReviews,
}

impl Closing {
    /// Warnings to show to the person who closes the run.
    pub fn warnings(&self) -> Vec<String> {
        let ignored: BTreeSet<_> = self
            .checks
            .iter()
            .flat_map(Freshness::ignored_files)
            .collect();
        let ignored = (!ignored.is_empty()).then(|| {
            let files = list_within(&Vec::from_iter(ignored), 5, 80);
            format!(
                "an agent changed {files}, which git ignores, so a clone may not pass the checks"
            )
        });
        let losses = Vec::from_iter(
            self.checks
                .iter()
                .flat_map(|check| check.tests.describe_losses()),
        );
        let lost = (!losses.is_empty()).then(|| {
            format!(
                "the bundle records that tests were lost: {}",
                list_within(&losses, 5, 150)
            )
        });
        self.reviews
            .warnings()
            .into_iter()
            .chain(ignored)
            .chain(lost)
            .collect()
    }

    /// The checks that have passed only in a sandbox or in an agent's own run. They must run again
    /// to be signed for.
    fn passed_second_hand(&self) -> impl Iterator<Item = &Freshness> {
        let checks = self.checks.iter();
        checks.filter(|check| check.state == CheckState::Passed && check.is_second_hand())
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let ours = &self.bundle;
        let theirs = &other.bundle;
        (self.head, &self.replaced, &ours.index) == (other.head, &other.replaced, &theirs.index)
            && self
                .checks
                .iter()
                .map(|c| &c.receipt)
                .eq(other.checks.iter().map(|c| &c.receipt))
            && ours.meta.ticket == theirs.meta.ticket
            && ours.meta.parent_epic == theirs.meta.parent_epic
    }
}

/// The result of closing a run.
#[derive(Debug, Clone, Serialize)]
pub struct Closed {
    pub run: Slug,
    pub path: RepoPath,
    /// The bundle's own commit, unless it was left uncommitted.
    pub commit: Option<GitId>,
    /// What a git hook put into that commit. The bundle does not describe it.
    #[serde(rename = "alsoCommitted")]
    pub also_committed: Vec<RepoPath>,
    pub bundle: Bundle,
    /// Why the store could not take the last step. The run is closed all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unrecorded: Option<String>,
}

/// A listener that shows nothing and never cancels.
struct Unattended;

impl Listener for Unattended {
    fn starting(&mut self, _: &str, _: &str) {}

    fn output(&mut self, _: &[u8]) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

/// Plans closing the current run, without changing the repository. Fails if it cannot be closed.
pub fn plan_close(repo: &Repo, options: CloseOptions) -> Result<Closing> {
    let force = options.force;
    repo.require_config()?;
    let run = run_names::drop_prompt_name(repo, current::current_run(repo)?)?;
    current::require_here(repo, &run)?;
    let mut since_step = scan::since_last_step(repo, Some(&run), ScanPurpose::Reading)?;
    current::require_on_branch(repo, &run, &since_step.head)?;
    let head = since_step.head.commit.ok_or(Error::NoCommit)?;
    if let Some(operation) = repo.worktree.operation() {
        return Err(belay_history::Error::OperationInProgress(operation).into());
    }
    let uncommitted = work::uncommitted_work(repo, &since_step.scan);
    if !uncommitted.is_empty() {
        return Err(Error::Uncommitted(uncommitted));
    }
    let checks = freshness::check_states(repo, Some(&run), &mut since_step.scan)?;
    let reviews =
        closing::reviews_for_closing(repo, &run, head, &mut since_step.scan, options.baseline)?;
    let path = bundle_path(&run.slug)?;
    let is_committed = repo.objects().committed(Some(head), &path)? != Entry::Absent;
    let has_new_work =
        !work::own_changes(repo, since_step.scan.changes, &since_step.scan.upstream)?.is_empty();
    let replaced = own_bundle(
        repo,
        (options.baseline == Baseline::Local).then_some(&run),
        &path,
        &since_step.scan.snapshot,
        head,
    )?;
    let has_news = has_new_work || has_new_evidence(&checks, &reviews, replaced.as_deref());
    if lifecycle::closed_at(repo, &run)?.is_some() && is_committed && !has_news {
        return Err(Error::AlreadyClosed(run.slug));
    }
    if !approved_rules::unapproved_changes(repo).is_empty() && !force {
        let changes = approved_rules::unapproved_changes(repo)
            .iter()
            .map(ToString::to_string);
        return Err(Error::Unapproved(changes.collect()));
    }
    let unmet = checks
        .iter()
        .filter(|check| check.state != CheckState::Passed);
    let unmet: Vec<_> = unmet
        .map(|check| format!("{}: {}", check.name, check.summary))
        .collect();
    if !unmet.is_empty() && !force {
        let is_flaky = checks.iter().any(|check| check.state == CheckState::Flaky);
        return Err(Error::ChecksNotPassing { unmet, is_flaky });
    }
    if !force {
        let written = checks.iter().flat_map(Freshness::ignored_files);
        let missing = missing_from_commit(repo, head.id, written)?;
        if !missing.is_empty() {
            return Err(Error::IgnoredSource(missing));
        }
        reviews.require_passing()?;
        require_accepted(repo, &run)?;
    }
    Ok(Closing {
        replaced,
        bundle: bundle::archived(repo, &run, head, options.baseline)?,
        message: repo.config.close_message(&run.slug),
        path,
        head,
        options,
        has_rerun: false,
        run,
        checks,
        reviews,
    })
}

/// Fails unless every `--accept` command of a task has passed on the files as they are.
fn require_accepted(repo: &Repo, run: &Run) -> Result<()> {
    let criteria = task_terms::of_run(repo, run)?.map_or_else(Vec::new, |terms| terms.criteria);
    if criteria.is_empty() {
        return Ok(());
    }
    // They ran under the default branch's rules, whatever this worktree's belay.toml says.
    let mut task = open::existing(&repo.location, Rc::new(()))?;
    base_config::adopt(&mut task, &base_config::base_branch(repo)?, &criteria);
    for check in freshness::states_in_run(&task, run)? {
        if let Some((_, command)) = criteria.iter().find(|(name, _)| *name == check.name)
            && check.state != CheckState::Passed
        {
            return Err(Error::NotAccepted {
                slug: run.slug.clone(),
                command: one_line(command, 80),
                summary: check.summary,
            });
        }
    }
    Ok(())
}

/// Reads the existing bundle file at `path`, if any. If `run` is given, it is an error for that
/// file or the committed one to be another run's.
fn own_bundle(
    repo: &Repo,
    run: Option<&Run>,
    path: &RepoPath,
    now: &Snapshot,
    head: Commit,
) -> Result<Option<Vec<u8>>> {
    let is_ours = |bytes: &[u8]| {
        let bundle = || {
            serde_json::from_str::<serde_json::Value>(&belay_documents::encoding::decode_lossy(
                bytes,
            ))
        };
        run.is_none_or(|run| {
            !has_too_many_values(bytes)
                && bundle()
                    .is_ok_and(|bundle| bundle["meta"]["context"][CONTEXT_KEY]["run"] == run.uid)
        })
    };
    let objects = repo.objects();
    let mut committed = Vec::new();
    if let Entry::File(file) = objects.committed(Some(head), path)? {
        objects.write_file(now, path, &file, &mut committed)?;
    }
    let on_disk = match std::fs::read(repo.worktree.root().join(path.as_path())) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        read => Some(read.map_err(Error::file(path.as_path()))?),
    };
    if (committed.is_empty() || is_ours(&committed)) && on_disk.as_deref().is_none_or(is_ours) {
        Ok(on_disk)
    } else {
        Err(belay_history::Error::BundleExists(path.clone()).into())
    }
}

/// Runs the checks whose pass Belay has not seen itself, and plans again with their results.
pub fn rerun_second_hand_checks(
    repo: &Repo,
    closing: Closing,
    listener: &mut dyn Listener,
) -> Result<Closing> {
    let names: Vec<_> = closing
        .passed_second_hand()
        .map(|c| c.name.clone())
        .collect();
    if names.is_empty() {
        return Ok(closing);
    }
    let if_stale = false;
    check::run(
        repo,
        &CheckSelection::Declared { names, if_stale },
        listener,
        None,
    )?;
    if listener.is_cancelled() {
        return Err(belay_evidence::Error::Interrupted.into());
    }
    let mut again = plan_close(repo, closing.options)?;
    if (again.head, &again.bundle.index) != (closing.head, &closing.bundle.index) {
        return Err(belay_history::Error::PlanOutdated.into());
    }
    let unmet = again.passed_second_hand();
    let unmet: Vec<_> = unmet
        .map(|check| format!("{}: not when Belay ran it, {}", check.name, check.summary))
        .collect();
    if !unmet.is_empty() && !again.options.force {
        let is_flaky = false;
        return Err(Error::ChecksNotPassing { unmet, is_flaky });
    }
    again.has_rerun = true;
    Ok(again)
}

/// Signs and writes the bundle, and commits it if asked. If git refuses the commit, the run stays
/// open and the worktree is as it was.
pub fn close(repo: &Repo, mut closing: Closing) -> Result<Closed> {
    let commit = closing.options.commit;
    if !closing.has_rerun {
        closing = rerun_second_hand_checks(repo, closing, &mut Unattended)?;
    }
    // Not the step lock: a commit hook may well take a step.
    let _closing = repo
        .store()
        .lock(&format!("close {}", closing.run.slug), Duration::ZERO)?;
    // Plan again: files or notes may have been added while the person was asked to confirm.
    if !closing.is_same_as(&plan_close(repo, closing.options)?) {
        return Err(belay_history::Error::PlanOutdated.into());
    }
    let evidence = bundle::Evidence {
        checks: &closing.checks,
        reviews: &closing.reviews,
        is_forced: closing.options.force,
    };
    bundle::add_evidence(
        repo,
        &closing.run,
        closing.head,
        &mut closing.bundle,
        evidence,
        closing.options.baseline,
    )?;
    let Closing {
        run, path, head, ..
    } = &closing;
    let json = bundle::to_text(&closing.bundle)?.into_bytes();
    let scratch = repo.store().scratch_dir()?;
    let at = closing.bundle.meta.closed_at.unwrap_or_else(now);

    set_closure(repo, run, Closure::Committing { at, parent: *head })?;
    repo.worktree.write_atomically(path, &json, &scratch)?;
    let made = if commit {
        commit_bundle(repo, &closing)
    } else {
        set_closure(repo, run, Closure::Closed { at })
    };
    if let Err(error) = made {
        match &closing.replaced {
            Some(bytes) => repo.worktree.write_atomically(path, bytes, &scratch)?,
            None => repo.worktree.remove_own_file(path)?,
        }
        // Without a commit, the entry that is there already reads as open.
        let _ = set_closure(repo, run, Closure::Open { at: repo.now() });
        return Err(error);
    }

    // The run is closed, even if the store can take nothing more: git's history says so.
    let record = || -> Result<_> {
        if commit {
            set_closure(repo, run, Closure::Closed { at })?;
        }
        let target = TargetRun::Existing(run.clone());
        Ok(record::take_step(
            repo,
            &step_lock::lock_for_step(repo)?,
            target,
            Cause::Close.into(),
        )?)
    };
    let unrecorded = record().err().map(|error| error.to_string());
    let new_head = repo.worktree.head()?.commit;
    let [before, after] = [Some(*head), new_head].map(Snapshot::clean);
    let committed = repo.objects().compare(&before, &after)?.into_iter();
    Ok(Closed {
        also_committed: committed.map(|c| c.path).filter(|p| p != path).collect(),
        commit: new_head.filter(|_| commit).map(|commit| commit.id),
        unrecorded,
        run: closing.run.slug,
        path: closing.path,
        bundle: closing.bundle,
    })
}

/// Commits the bundle. An error is ignored if git made the commit and then failed, as on its index.
fn commit_bundle(repo: &Repo, closing: &Closing) -> Result<()> {
    match repo.worktree.commit_file(&closing.path, &closing.message) {
        Err(refusal) if !lifecycle::has_bundle_since(repo, &closing.run, closing.head)? => {
            Err(refusal.into())
        }
        _ => Ok(()),
    }
}

fn set_closure(repo: &Repo, run: &Run, closure: Closure) -> Result<()> {
    Ok(steps::append(repo, run, &closure)?)
}

/// Whether there is a pass or a review that `bundle` lacks, as after a rebase or a forced close.
/// That is a reason to close again.
fn has_new_evidence(checks: &[Freshness], reviews: &ClosingReviews, bundle: Option<&[u8]>) -> bool {
    let passed = checks.iter().filter(|c| c.state == CheckState::Passed);
    let receipts = passed.filter_map(|check| Some(check.receipt.as_ref()?.as_str()));
    let mut ids = receipts.chain(reviews.ids());
    bundle
        .map(String::from_utf8_lossy)
        .is_some_and(|bundle| ids.any(|id| !bundle.contains(id)))
}
