//! Removing the worktree and the branch of a task that is merged.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use belay_history::lifecycle::State;
use belay_history::repo::Repo;
use belay_history::{current, lifecycle, open, overview, scan, steps, task_terms, work};
use belay_records::Slug;
use belay_spare::ignored::is_generated;
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, Merger, RepoPath, Scan, Worktree};

use crate::item::{CLAIM_TIMEOUT, claim_name};
use crate::{Controller, Error, Result};

/// The tasks whose branch is still there, although the default branch has all of it.
pub(super) fn leftovers(repo: &Repo) -> Result<Vec<Slug>> {
    let worktree = &repo.worktree;
    let tips = lifecycle::default_branch(repo)?.map_or_else(Vec::new, |trunk| trunk.tips);
    let mut slugs = Vec::new();
    for run in repo.store().runs()? {
        let tip = run
            .branch
            .as_ref()
            .and_then(|branch| worktree.revision(&format!("refs/heads/{branch}")));
        let Some(tip) = tip.filter(|_| !run.is_away()) else {
            continue;
        };
        let is_merged = |trunk: &Commit| {
            worktree
                .ancestry(Some(tip.id), Some(trunk.id))
                .is_ok_and(|it| it == Ancestry::Descends)
        };
        if task_terms::of_run(repo, &run)?.is_some_and(|terms| Some(terms.branch) == run.branch)
&& steps::numbered(repo, &run, 1)?.commit != Some(tip)
&& overview::overview_of(repo, &run.slug)?.state != State::Open
// A later branch of the same name is someone else's.
            && steps::last_step(repo, &run)?.commit == Some(tip)
            && tips.iter().any(is_merged)
        {
            slugs.push(run.slug);
        }
    }
    Ok(slugs)
}

/// Removes one of a plan's leftovers. Returns where its ignored files are kept, if it had any.
pub fn remove_leftover(controller: &Controller, slug: &Slug) -> Result<Option<PathBuf>> {
    let repo = &controller.repo;
    let run = overview::overview_of(repo, slug)?.run;
    let _claim = repo.store().lock(&claim_name(&run), CLAIM_TIMEOUT)?;
    // It may have gained a commit while the person read the plan.
    if !leftovers(repo)?.contains(slug) {
        return Err(belay_history::Error::PlanOutdated.into());
    }
    remove_task(controller, &run)
}

/// Removes the task's worktree, and then its branch. It fails rather than lose uncommitted work, or
/// a commit that came after the run's last step. Returns where its ignored files are kept.
pub(crate) fn remove_task(controller: &Controller, run: &Run) -> Result<Option<PathBuf>> {
    let repo = &controller.repo;
    let Some(terms) = task_terms::of_run(repo, run)? else {
        return Ok(None);
    };
    let merged = steps::last_step(repo, run)?.commit;
    let tip = repo
        .worktree
        .revision(&format!("refs/heads/{}", terms.branch));
    let Some(tip) = tip.filter(|tip| Some(*tip) == merged) else {
        return Err(Error::usage(
            format!("the branch {} has moved", terms.branch),
            "",
        ));
    };
    let merger = Merger::of(&repo.worktree);
    let mut kept = None;
    if let Some(task) = open::sibling(repo, &run.worktree, None)?
        && task.root() != repo.main_root()
        && current::is_on_task_branch(&task, &terms.branch)?
    {
        if task.root() == repo.root() {
            return Err(Error::usage("this command runs in it", ""));
        }
        kept = empty_out(&task, &controller.worktrees_dir())?;
        merger.remove_worktree(task.root())?;
        // The folder of the tasks goes with the last of them.
        _ = fs::remove_dir(controller.worktrees_dir());
    }
    let has_branch = |dir: &PathBuf| {
        Worktree::discover(dir)
            .and_then(|it| it.head())
            .is_ok_and(|head| head.branch.as_ref() == Some(&terms.branch))
    };
    if !repo.worktree.all_roots().iter().any(has_branch) {
        merger.delete_branch(&terms.branch, tip.id)?;
    }
    Ok(kept)
}

/// Readies the worktree for git to remove: its test reports go, and the ignored files that nothing
/// could make again move to a new folder in `parent`, which is returned.
fn empty_out(task: &Repo, parent: &Path) -> Result<Option<PathBuf>> {
    let scan = scan::read_only(task, None)?;
    let uncommitted = work::uncommitted_work(task, &scan);
    if !uncommitted.is_empty() {
        return Err(belay_runs::Error::Uncommitted(uncommitted).into());
    }
    let precious = own_ignored_files(task, &scan);
    let name = task
        .root()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let mut folders = (1..).map(|number| {
        parent.join(format!(
            "{name}.ignored{}",
            if number == 1 {
                String::new()
            } else {
                format!("-{number}")
            }
        ))
    });
    let kept = folders
        .find(|folder| !folder.exists())
        .filter(|_| !precious.is_empty());
    for (folder, path) in kept
        .iter()
        .flat_map(|folder| precious.iter().map(move |path| (folder, path)))
    {
        let to = folder.join(path.as_path());
        fs::create_dir_all(to.parent().unwrap_or(folder))
            .and_then(|()| fs::rename(task.root().join(path.as_path()), &to))
            .map_err(Error::file(&to))?;
    }
    for report in work::uncommitted_reports(task, &scan) {
        task.worktree.remove_own_file(&report)?;
    }
    Ok(kept)
}

/// The ignored files that only this worktree has, and that nothing could make again.
pub(super) fn own_ignored_files(task: &Repo, scan: &Scan) -> Vec<RepoPath> {
    let reports = task.config.reports();
    let ignored = BTreeSet::from_iter(scan.ignored_content(&task.worktree));
    let is_disposable = |path: &RepoPath| {
        let own = task.root().join(path.as_path());
        let is_copy = || {
            let original = task.main_root().join(path.as_path());
            let size = |file: &Path| file.metadata().ok().map(|meta| meta.len());
            size(&own) == size(&original)
                && fs::read(&own)
                    .is_ok_and(|own| fs::read(original).is_ok_and(|original| own == original))
        };
        // A cache such as pytest's ignores its own files, so they are listed one by one.
        let is_in_cache = || {
            let mut folders = path.as_path().ancestors().skip(1);
            folders.any(|folder| {
                RepoPath::new(folder.join(".gitignore").as_os_str().as_encoded_bytes())
                    .is_some_and(|rules| ignored.contains(&rules))
                    && is_generated(&task.root().join(folder))
            })
        };
        reports.contains(path)
            || own.is_symlink()
            || is_generated(&own)
            || is_in_cache()
            || is_copy()
    };
    ignored
        .iter()
        .filter(|path| !is_disposable(path))
        .cloned()
        .collect()
}
