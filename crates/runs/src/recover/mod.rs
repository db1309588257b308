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
use belay_history::restore::Left;
use belay_records::Slug;
use belay_spare::Spare;
use belay_spare::ignored;
use belay_worktree::{Progress, RepoPath};
use jiff::Timestamp;
use serde::Serialize;

pub use self::rebuild::Present;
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
}

/// What a rebuild brings back, and what it finds in the project's place.
pub struct Rebuild {
    pub copied_at: Option<Timestamp>,
    /// `None` if the project had no repository.
    pub branches: Option<Vec<String>>,
    pub ignored: Vec<RepoPath>,
    pub needs_fetch: bool,
    pub present: Present,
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
        if root
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
            || root.is_file()
        {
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
        present: Present::at(oldest, &root),
    };
    Ok(RecoverPlan {
        root,
        action: Action::Rebuild(rebuild),
        spares,
    })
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
        Action::Rebuild(_) => {
            for spare in &plan.spares {
                rebuild::rebuild(spare.clone(), &plan.root, progress, &mut recovered)?;
            }
        }
    }
    Ok(recovered)
}
