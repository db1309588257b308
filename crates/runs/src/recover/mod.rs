//! Bringing a project back from its spare copy.
//!
//! A project whose repository is gone, broken or replaced is rebuilt. One that git can still read
//! only gets back what it lacks.

mod files;
mod rebuild;
mod repair;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use belay_history::conversation::named_files::real_path;
use belay_history::open;
use belay_history::repo::Location;
use belay_history::restore::Left;
use belay_records::Slug;
use belay_spare::Spare;
use belay_spare::ignored;
use belay_worktree::{Progress, RepoPath};
use jiff::Timestamp;
use serde::Serialize;

pub use self::rebuild::{InTheWay, is_unfinished, require_finished};
pub use self::repair::Repair;
use crate::{Error, Result};

/// What `recover` would do.
pub struct RecoverPlan {
    /// Where the project goes.
    pub root: PathBuf,
    pub action: Action,
    /// The copies to recover, the latest first. A folder that was recorded after it lost its
    /// repository has one of its own.
    spares: Vec<Spare>,
}

pub enum Action {
    Rebuild(Rebuild),
    Repair(Repair),
    /// A linked worktree is gone, and its repository is not. This has its name.
    Worktree(String),
}

/// What a rebuild brings back, and what it finds in the project's place.
pub struct Rebuild {
    pub copied_at: Option<Timestamp>,
    /// `None` if the project had no repository.
    pub branches: Option<Vec<String>>,
    pub ignored: Vec<RepoPath>,
    pub needs_fetch: bool,
    pub in_the_way: InTheWay,
}

/// What `recover` did.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recovered {
    pub dir: String,
    /// The run that is current again, and the step whose files were restored.
    pub run: Option<Slug>,
    pub step: Option<u32>,
    /// How many files were written, ignored ones aside.
    pub files: usize,
    pub ignored: Vec<RepoPath>,
    /// The branches that were brought back.
    pub branches: Vec<String>,
    /// The submodules and nested repositories that got their git folder back.
    pub repositories: Vec<String>,
    /// The files that differ from the step, and stay as they are.
    pub left: Vec<Left>,
    /// The runs that were recorded after the loss.
    pub new_runs: Vec<Slug>,
    /// The branches that hold commits which were made after the loss.
    pub new_branches: Vec<String>,
    /// Where the git folder that was in the way is now.
    pub replaced: Option<String>,
    /// What the spare copy lacks, one sentence each.
    pub damage: Vec<String>,
    /// True if a yet older repository of this project waits to be recovered.
    pub has_older_copy: bool,
}

impl RecoverPlan {
    /// Whether there is nothing to recover.
    pub fn is_empty(&self) -> bool {
        matches!(&self.action, Action::Repair(repair) if repair.is_empty())
    }
}

/// Plans to recover the project that `dir` is or was in, in its place or else in `to`.
pub fn plan(dir: &Path, to: Option<&Path>) -> Result<RecoverPlan> {
    let mut spares = spares_around(dir)?;
    let is_lost = spares.iter().any(Spare::is_lost);
    spares.retain(|spare| spare.is_lost() == is_lost);
    let with_git = spares
        .iter()
        .position(|spare| spare.manifest.git_dir().is_some());
    spares.truncate(with_git.map_or(usize::MAX, |position| position + 1));
    if !is_lost && let Some((name, root)) = deleted_worktree(&spares[0], &real_path(dir)) {
        let is_listed = spares[0]
            .manifest
            .git_dir()
            .is_some_and(|git_dir| git_dir.join(&name).exists());
        if to.is_some() || !is_listed {
            let cause = format!(
                "{} was a linked worktree, and its steps are still in {}",
                root.display(),
                spares[0].manifest.root.display()
            );
            return Err(Error::usage(
                cause,
                "There, find its run with `belay list`, and run `belay --run RUN fork last DIR`.",
            ));
        }
        return Ok(RecoverPlan {
            root,
            action: Action::Worktree(name),
            spares,
        });
    }
    let root = to.map_or_else(|| spares[0].manifest.root.to_path_buf(), real_path);
    // A rebuild that was cut short comes first, whatever has happened since.
    if let Some(unfinished) = spares_around(dir)?
        .into_iter()
        .find(|spare| rebuild::is_unfinished(spare, &root))
    {
        spares.retain(|spare| {
            spare.is_lost()
                && spare.updated_at() < unfinished.updated_at()
                && unfinished.manifest.git_dir().is_none()
        });
        spares.insert(0, unfinished);
    } else if to.is_some() && root != *spares[0].manifest.root {
        if rebuild::is_occupied(&root) {
            return Err(Error::NotEmpty(root));
        }
    } else if !is_lost && let Some(repair) = Repair::plan(&spares[0])? {
        return Ok(RecoverPlan {
            root,
            action: Action::Repair(repair),
            spares,
        });
    }
    let oldest = &spares[spares.len() - 1];
    let branches = oldest
        .manifest
        .branches
        .iter()
        .filter(|(_, branch)| branch.deleted_at.is_none());
    let mut kept = ignored::log(oldest, "").latest();
    kept.retain(|path, version| version.digest().is_some() && !root.join(path.as_path()).exists());
    let rebuild = Rebuild {
        copied_at: spares[0].updated_at(),
        branches: oldest
            .manifest
            .git_dir()
            .map(|_| branches.map(|(name, _)| name.clone()).collect()),
        ignored: kept.into_keys().collect(),
        needs_fetch: oldest.manifest.needs_fetch(),
        in_the_way: InTheWay::at(oldest, &root),
    };
    Ok(RecoverPlan {
        root,
        action: Action::Rebuild(rebuild),
        spares,
    })
}

/// The name and the root of the linked worktree that held `dir`, if that is gone.
fn deleted_worktree(spare: &Spare, dir: &Path) -> Option<(String, PathBuf)> {
    let linked = spare
        .manifest
        .worktrees
        .iter()
        .filter(|(name, _)| !name.is_empty());
    let mut roots = linked.map(|(name, root)| (name.clone(), spare.manifest.absolute(root)));
    roots.find(|(_, root)| dir.starts_with(root) && !root.join(".git").exists())
}

/// The copies that [`plan`] would recover from: those of the projects that were lost at `dir`.
pub fn lost_copies(dir: &Path) -> Result<Vec<Spare>> {
    Ok(spares_around(dir)?
        .into_iter()
        .filter(Spare::is_lost)
        .collect())
}

/// The copies of the nearest project at or around `dir`. There is at least one.
fn spares_around(dir: &Path) -> Result<Vec<Spare>> {
    let dir = real_path(dir);
    let mut found = dir.ancestors().map(Spare::at);
    found.find(|spares| !spares.is_empty()).ok_or_else(|| {
        let lost = Spare::all().into_iter().filter(Spare::is_lost);
        let mut lost = Vec::from_iter(lost.map(|spare| spare.manifest.root.0));
        lost.dedup();
        Error::NoSpareCopy {
            dir: dir.clone(),
            lost,
        }
    })
}

/// Carries out the plan. If it is cut short, planning again gives the rest.
pub fn recover(plan: &RecoverPlan, progress: &Rc<dyn Progress>) -> Result<Recovered> {
    let mut recovered = Recovered {
        dir: plan.root.display().to_string(),
        ..Recovered::default()
    };
    match &plan.action {
        Action::Repair(repair) => repair.carry_out(&plan.spares[0], &mut recovered)?,
        Action::Worktree(name) => {
            let spare = &plan.spares[0];
            let repo = open::existing(
                &Location {
                    dir: spare.manifest.root.to_path_buf(),
                    run: None,
                },
                progress.clone(),
            )?;
            let last_steps = rebuild::last_steps(&repo, spare, repo.now())?;
            if let Some((worktree, last)) =
                rebuild::open_worktree(&repo, spare, name)?.zip(last_steps.get(name))
            {
                files::restore(&worktree, spare, last, None, &mut recovered)?;
            }
        }
        Action::Rebuild(_) => {
            for spare in &plan.spares {
                rebuild::rebuild(spare.clone(), &plan.root, progress, &mut recovered)?;
            }
        }
    }
    recovered.has_older_copy = Spare::at(&plan.root).iter().any(Spare::is_lost);
    Ok(recovered)
}
