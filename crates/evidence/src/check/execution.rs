//! One execution of a check in the worktree, from the scan before it to its receipt.

use std::collections::BTreeSet;
use std::process::Command;

use belay_history::clock::unique_id;
use belay_history::config::checks::Check;
use belay_history::pinned_step::{self, PinnedStep};
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::steps;

use belay_records::internal::text;
use belay_worktree::{Entry, FolderWatch, RepoPath, RewriteWatch};

use super::builds::Builds;
use super::output::Output;
use super::process::Listener;
use super::runner::CheckRunner;
use super::sharing::{self, Waited};
use super::spool::Spool;
use super::{CheckResult, caches, reports, spool};
use crate::receipt::documents::{InputsDocument, Outcome, ResultDocument};
use crate::receipt::{self, Local, NewReceipt};
use crate::surroundings::Stamping;
use crate::{Result, inputs};

/// A check whose `prepare` has run.
pub(super) struct Prepared<'a> {
    pub check: &'a Check,
    pub command: Command,
    /// The result, if `prepare` failed and the check must not start.
    pub refusal: Option<ResultDocument>,
    pub output: Output<'a>,
}

/// A step, with the file events since its scan.
pub(super) struct WatchedStep {
    pub step: PinnedStep,
    folders: FolderWatch,
}

impl WatchedStep {
    /// Takes a step, and watches the folders that matter to `next`, the checks that may follow it.
    pub fn take(repo: &Repo, cause: Cause, next: &[Check]) -> Result<Self> {
        let folders = FolderWatch::new(&repo.worktree, next.iter().map(Check::scope).collect());
        let step = pinned_step::take_watched(repo, cause, &folders)?;
        Ok(Self { step, folders })
    }
}

/// Runs the check and stores its receipt. `latest` is a step that was just taken, which saves a
/// scan. The returned step can serve as `latest` for any of the `later` checks.
pub(super) fn execute(
    repo: &Repo,
    prepared: Prepared<'_>,
    latest: Option<WatchedStep>,
    later: &[Check],
    listener: &mut dyn Listener,
    spool: Option<&Spool>,
) -> Result<(CheckResult, WatchedStep)> {
    let Prepared {
        check,
        mut command,
        refusal,
        mut output,
    } = prepared;
    let take_step = || WatchedStep::take(repo, Cause::BeforeCheck, std::slice::from_ref(check));
    let mut start = latest.map_or_else(take_step, Ok)?;
    if caches::touch_backdated_files(repo, check, &start.step.run, &start.step.since_step)? {
        start = take_step()?;
    }
    // A command that is no declared check may well be meant to run twice.
    let _claim = loop {
        if check.name.is_none() || refusal.is_some() {
            break None;
        }
        let since = repo.now();
        let digest = inputs::inputs(repo, check, &start.step.pinned)?.digest;
        if let Some(claim) = sharing::claim(repo, digest)? {
            break Some(claim);
        }
        match sharing::wait(repo, check, digest, since, listener)? {
            Waited::Shared(stored) => {
                return Ok((
                    CheckResult::new(*stored, true),
                    WatchedStep::take(repo, Cause::AfterCheck, later)?,
                ));
            }
            Waited::InVain => start = take_step()?,
        }
    };
    let WatchedStep {
        step: mut before,
        folders,
    } = start;
    caches::delete_old_bytecode(repo.root(), &before.since_step.scan);
    let builds = Builds::load(repo, &before.since_step.scan)?;
    let failed_builds = builds.failed(repo);
    let mut inputs = inputs::inputs(repo, check, &before.pinned)?;
    let absent = before
        .since_step
        .scan
        .not_checked_out(&repo.objects(), &check.scope())?;
    let watch = RewriteWatch::start(
        &repo.worktree,
        &before.since_step.scan,
        before.since_step.at,
        folders,
        check.scope(),
    );
    let stamping = check.name.as_ref();
    let stamping = stamping.map(|_| Stamping::begin(repo, check, &before.since_step.scan));
    let stamping = stamping.transpose()?;
    let mut runner = CheckRunner::in_worktree(repo, check, listener)?;
    let mut result = refusal.unwrap_or_else(|| {
        caches::keep_bytecode_out_of_the_tree(repo, &mut command);
        runner.run(check.title(), command, &mut |bytes| output.push(bytes))
    });
    result
        .remarks
        .extend(inputs::unmatched_patterns(repo, check, &before.pinned)?);
    // A failure counts anyway. A check that cannot be given `paths` only gets a remark.
    let needs_all_files = !result.status.is_failure() && repo.config.can_narrow(check);
    match absent {
        Some(path) if needs_all_files => inputs.unpinned.push(format!(
            "{path}: left out by a sparse checkout, and not by `paths`"
        )),
        Some(path) => result.remarks.push(format!(
            "it ran in a sparse checkout, which leaves out {path}"
        )),
        None => {}
    }
    let watched_after = WatchedStep::take(repo, Cause::AfterCheck, later)?;
    let after = &watched_after.step;
    let passed_on = (result.status == Outcome::Passed).then_some(inputs.digest);
    let is_build = builds.note_execution(repo, check, passed_on, &after.since_step.scan)?;
    if !is_build && check.name.is_some() {
        let why = |name: &String| format!("the output of {name}, which has failed");
        inputs.unpinned.extend(failed_builds.iter().map(why));
    }
    let stamp = stamping.map(|stamping| stamping.finish(repo, check, &after.since_step.scan));
    let stamp = stamp.transpose()?;
    let hidden = reports::hidden_sources(repo.root(), &check.reports, &before.since_step.scan);
    inputs.unpinned.extend(hidden);
    inputs
        .unpinned
        .extend(changed_meanwhile(repo, check, &before, after, watch)?);

    let (output, cut) = output.finish(repo.store())?;
    let new_receipt = NewReceipt {
        kind: listener.route(),
        inputs: InputsDocument::new(repo, check, &before.pinned, inputs)?,
        result,
        output: Some(output),
        missing: Vec::from_iter(
            (cut > 0).then(|| format!("output: {cut} bytes were cut from its middle")),
        ),
    };
    if let Some(spool) = spool {
        spool::spool(repo, spool, &new_receipt, stamp.as_ref())?;
    }
    let stored = receipt::store_with(
        repo,
        unique_id(),
        &before.run,
        before.step,
        new_receipt,
        Local::stamped(stamp),
    )?;
    Ok((CheckResult::new(stored, false), watched_after))
}

/// How many of the files that changed during an execution are named in its receipt.
const NAMED: usize = 20;

/// Why the inputs are not pinned: the files that changed, or may have changed and changed back.
fn changed_meanwhile(
    repo: &Repo,
    check: &Check,
    before: &PinnedStep,
    after: &PinnedStep,
    watch: RewriteWatch,
) -> Result<Vec<String>> {
    let objects = repo.objects();
    let mut changes = objects.compare(&before.pinned, &after.pinned)?;
    // A step in between may show a file that changed and changed back. New files are taken for the
    // test's temporary ones, unless an agent's tool named them.
    for number in (before.step + 1..after.step).filter(|_| before.run.id == after.run.id) {
        let step = steps::numbered(repo, &before.run, number)?;
        let between = steps::snapshot_of(repo, &before.run, &step)?;
        let tool = step.author.and_then(|author| author.tool);
        let is_named = |path: &RepoPath| {
            let mut inputs = tool.iter().map(|tool| &tool.input);
            inputs.any(|input| input.contains(&path.to_string()))
        };
        let mut between = objects.compare(&before.since_step.scan.snapshot, &between)?;
        between.retain(|change| change.before != Entry::Absent || is_named(&change.path));
        changes.extend(between);
    }
    let scope = check.scope();
    changes.retain(|change| {
        scope.may_depend_on(change) && !change.before.is_same_to_git(&change.after)
    });
    let mut paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
    let mut what = "changed";
    if paths.is_empty() {
        paths = watch.finish(
            &objects,
            &before.since_step.scan.snapshot,
            &after.since_step.scan,
        )?;
        what = "was rewritten";
    }
    let mut named: Vec<_> = paths
        .iter()
        .take(NAMED)
        .map(|path| format!("{path} {what} while it ran"))
        .collect();
    named.extend(
        (paths.len() > NAMED)
            .then(|| format!("and {}", text::count(paths.len() - NAMED, "other file"))),
    );
    Ok(named)
}
