//! Finding the run that a command is about, and checking that its files are here.

use std::path::Path;

use belay_records::Slug;
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId, Head, Snapshot};

use crate::imported::{self, ImportedRun};
use crate::lifecycle::{self, State};
use crate::repo::Repo;
use crate::{Error, Result, run_names, steps};

/// How many branches, each created from the last, a run is followed through.
const BRANCH_CHAIN: usize = 8;

/// The run named by `--run`, else the one that belongs to this worktree and branch. Never
/// one that was only imported.
pub fn find_run(repo: &Repo, head: &Head) -> Result<Option<Run>> {
    if let Some(slug) = &repo.location.run {
        return match repo.store().run_named(slug)? {
            None if !imported::is_imported(repo, slug)? => run_names::renamed_run(repo, slug)?
                .map(Some)
                .ok_or_else(|| Error::UnknownRun(slug.clone())),
            run => Ok(run),
        };
    }
    run_of_head(repo, head)
}

fn run_of_head(repo: &Repo, head: &Head) -> Result<Option<Run>> {
    let worktree = repo.worktree.name();
    // A detached HEAD, as in a rebase, stays with the run that was in use.
    let Some(branch) = &head.branch else {
        return Ok(repo.store().latest_run_in(worktree)?);
    };
    match repo.store().latest_run_on(worktree, branch)? {
        Some(run) if !predates_branch(repo, &run, branch)? => Ok(Some(run)),
        _ => inherited_run(repo, branch),
    }
}

/// Like [`find_run`] for the present HEAD, but fails if there is no run.
pub fn current_run(repo: &Repo) -> Result<Run> {
    match find_run(repo, &repo.worktree.head()?)? {
        Some(run) => Ok(run),
        None => Err(imported_run(repo)?.map_or(Error::NoRun, |run| Error::OnlyImported(run.slug))),
    }
}

/// Fails for a pulled or imported run that has no worktree here, since the local files are not its
/// files.
pub fn require_worktree(repo: &Repo, run: &Run) -> Result<()> {
    if !run.is_away() {
        Ok(())
    } else if steps::is_imported(repo, run)? {
        Err(Error::NoSnapshot(run.slug.clone()))
    } else {
        Err(Error::RunAway(run.slug.clone()))
    }
}

/// Fails unless `run` belongs to this worktree. Only one worktree at a time adds to a run, or its
/// steps would alternate between them.
pub fn require_here(repo: &Repo, run: &Run) -> Result<()> {
    require_worktree(repo, run)?;
    if run.worktree == repo.worktree.name() {
        Ok(())
    } else {
        Err(Error::RunElsewhere(run.slug.clone()))
    }
}

/// Fails if the work of `run` is on another branch than HEAD, as can happen with `--run`.
pub fn require_on_branch(repo: &Repo, run: &Run, head: &Head) -> Result<()> {
    if let (Some(ours), Some(here)) = (&run.branch, &head.branch)
        && ours != here
        && inherited_run(repo, here)?.is_none_or(|other| other.id != run.id)
    {
        return Err(Error::RunOnOtherBranch(run.slug.clone()));
    }
    Ok(())
}

/// Fails if `--run` names a run whose work is in another worktree or on another branch.
pub fn require_run_checked_out(repo: &Repo, run: &Run) -> Result<()> {
    if repo.location.run.is_none() {
        return Ok(());
    }
    require_here(repo, run)?;
    match &repo.task_branch {
        Some(branch) if is_on_task_branch(repo, branch)? => Ok(()),
        _ => require_on_branch(repo, run, &repo.worktree.head()?),
    }
}

/// Looks up the run that `--run` names, and applies [`require_run_checked_out`]. Call it before taking a
/// step, which would move the run to this branch.
pub fn require_named_run_here(repo: &Repo) -> Result<()> {
    let named = repo.location.run.as_ref();
    let run = named.map(|slug| repo.store().run_named(slug)).transpose()?;
    run.flatten()
        .map_or(Ok(()), |run| require_run_checked_out(repo, &run))
}

/// The shell commands that make `run` the current run, so that `--run` is not needed. `None` if it
/// is current already. `started_in` is the root of the worktree in which the command was given.
pub fn commands_to_switch_to(repo: &Repo, run: &Run, started_in: &Path) -> Result<Option<String>> {
    if repo.location.run.is_none() {
        return Ok(None);
    }
    if require_here(repo, run).is_err() {
        return Ok(Some(format!("belay --run {} fork last DIR", run.slug)));
    }
    let quoted = |word: &str| shlex::try_quote(word).map_or(word.to_owned(), Into::into);
    let head = repo.worktree.head()?;
    let mut commands = Vec::new();
    if started_in != repo.root() {
        commands.push(format!("cd {}", quoted(&repo.root().to_string_lossy())));
    }
    if require_on_branch(repo, run, &head).is_err()
        && let Some(branch) = &run.branch
        && !repo.worktree.tips(branch)?.is_empty()
    {
        commands.push(format!("git switch {}", quoted(branch)));
    } else if run_of_head(repo, &head)?.is_none_or(|current| current.id != run.id) {
        commands.push(format!("belay start {}", run.slug));
    }
    Ok(Some(commands.join(" && ")).filter(|line| !line.is_empty()))
}

/// The latest known files of a run that is not checked out here. `None` if it is checked out.
pub fn files_elsewhere(repo: &Repo, run: &Run) -> Result<Option<Snapshot>> {
    if require_run_checked_out(repo, run).is_ok() {
        return Ok(None);
    }
    let last = steps::last_step(repo, run)?;
    let branch = run.branch.as_deref().filter(|_| !run.is_away());
    let tips = branch.map(|name| repo.worktree.tips(name)).transpose()?;
    Ok(Some(match tips.into_iter().flatten().next() {
        Some(tip)
            if Some(tip) != last.commit || last.branch().is_some_and(|at| Some(at) != branch) =>
        {
            Snapshot::clean(Some(tip))
        }
        _ => steps::snapshot_of(repo, run, &last)?,
    }))
}

/// Whether the run was closed on an earlier branch of the same name.
fn predates_branch(repo: &Repo, run: &Run, branch: &str) -> Result<bool> {
    Ok(lifecycle::closed_at(repo, run)?.is_some_and(|closed| {
        let created = repo.worktree.parent_branch(branch);
        created.is_some_and(|(_, created)| created > closed.as_second())
    }))
}

/// The open run that began on this feature branch and moved on, if all its work has come back.
fn returned_run(repo: &Repo, branch: &str) -> Result<Option<Run>> {
    if !run_names::is_on_feature_branch(repo, Some(branch)) {
        return Ok(None);
    }
    let head = repo.worktree.head()?.commit;
    let is_merged = |commit: Option<Commit>| -> Result<bool> {
        let [old, new] = [commit, head].map(|commit| commit.map(|commit| commit.id));
        Ok(repo.worktree.ancestry(old, new)? == Ancestry::Descends)
    };
    for run in runs_here(repo)? {
        let first = steps::numbered(repo, &run, 1)?;
        if first.branch() != Some(branch) {
            continue;
        }
        let created = repo.worktree.parent_branch(branch);
        let is_namesake = created.is_some_and(|(_, at)| at > first.at().as_second());
        let last = steps::last_step(repo, &run)?;
        let has_left_edits = last.checkpoint.fingerprint.git.dirty && last.commit == head;
        let tips = run.branch.as_deref().map(|side| repo.worktree.tips(side));
        let tip = tips.transpose()?.into_iter().flatten().next();
        if !is_namesake
            && !has_left_edits
            && is_merged(last.commit)?
            && is_merged(tip.or(last.commit))?
            && lifecycle::state(repo, &run, &last)? == State::Open
        {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// The open run that was in use where `branch` was created, or that has come back to it.
fn inherited_run(repo: &Repo, branch: &str) -> Result<Option<Run>> {
    let Some(latest) = repo.store().latest_run_in(repo.worktree.name())? else {
        return Ok(None);
    };
    let last = steps::last_step(repo, &latest)?;
    // Before the first commit there is no reflog to ask, and only one line of work.
    if last.commit.is_none() && !last.branch().is_some_and(|b| repo.worktree.has_branch(b)) {
        return Ok(Some(latest));
    }
    if let Some(run) = returned_run(repo, branch)? {
        return Ok(Some(run));
    }
    let mut branch = branch.to_owned();
    for _ in 0..BRANCH_CHAIN {
        let Some((parent, created)) = repo.worktree.parent_branch(&branch) else {
            break;
        };
        let candidate = match parent.parse::<GitId>() {
            Ok(_) => last.branch().is_none().then(|| latest.clone()),
            Err(_) => repo.store().latest_run_on(repo.worktree.name(), &parent)?,
        };
        if let Some(run) = candidate {
            let last = steps::last_step(repo, &run)?;
            // A run that went on after the branch was created has stayed where it was.
            let moves = last.at().as_second() <= created
                && lifecycle::state(repo, &run, &last)? == State::Open;
            return Ok(moves.then_some(run));
        }
        branch = parent;
    }
    Ok(None)
}

/// The imported run that a command is about: the one that recording would continue. Failing that,
/// and if no run was recorded here, the latest imported run, preferring those on this branch.
pub fn imported_run(repo: &Repo) -> Result<Option<ImportedRun>> {
    if let Some(slug) = &repo.location.run {
        return imported::imported_run_named(repo, slug);
    }
    let head = repo.worktree.head()?;
    let recorded = find_run(repo, &head)?;
    if recorded.as_ref().is_some_and(|run| !run.is_hidden) {
        return Ok(None);
    }
    match imported::imported_run_to_continue(repo, &head)? {
        Some(slug) => imported::imported_run_named(repo, &slug),
        None if recorded.is_some() => Ok(None),
        None => {
            let runs = imported::imported_runs(repo)?.into_iter();
            Ok(runs.min_by_key(|run| run.branch() != head.branch.as_deref()))
        }
    }
}

/// The runs that belong to this worktree, most recently used first.
pub fn runs_here(repo: &Repo) -> Result<Vec<Run>> {
    let mut runs = repo.store().runs()?;
    runs.retain(|run| run.worktree == repo.worktree.name());
    Ok(runs)
}

/// The current run and branch of this worktree, whatever `--run` says.
pub fn checked_out_run(repo: &Repo) -> Result<CheckedOutRun> {
    let head = repo.worktree.head()?;
    Ok(CheckedOutRun {
        run: run_of_head(repo, &head)?.map(|run| run.slug),
        branch: head.branch,
    })
}

/// The run and the branch that a worktree is on.
#[derive(Debug, Clone)]
pub struct CheckedOutRun {
    pub run: Option<Slug>,
    pub branch: Option<String>,
}

/// Whether HEAD is on `branch`. If that is gone, any feature branch counts as its new name.
pub fn is_on_task_branch(repo: &Repo, branch: &str) -> Result<bool> {
    let here = repo.worktree.head()?.branch;
    Ok(here.as_deref() == Some(branch)
        || !repo.worktree.has_branch(branch)
            && run_names::is_on_feature_branch(repo, here.as_deref()))
}
