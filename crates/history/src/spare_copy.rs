//! Keeping a repository's spare copy current. A failure never stops recording: it is noted in the
//! store, for `status` to show.

use std::fs;
use std::path::Path;

use std::time::{Duration, Instant};

use belay_spare::ignored::{self, Attribution, Kept, NamedPath, Request, Rules};
use belay_spare::{Project, Spare};
use belay_worktree::{InnerRepository, Scan};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{UserConfig, bytes};
use crate::repo::Repo;
use crate::state_file::has_temporary_store;

/// The folder, in the state folder, that marks the checks which may run by themselves.
pub const AUTO_CONSENTS: &str = "belay/auto";
/// How long a hook may spend on the copy. Upkeep does the rest.
const TIME_IN_A_HOOK: Duration = Duration::from_secs(3);

/// A part of the project that the spare copy protects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The steps, the branches and the unpushed commits.
    Repository,
    IgnoredFiles,
}

impl Part {
    /// The file in the store that says why this part is not protected.
    fn problem_file(self) -> &'static str {
        match self {
            Self::Repository => "spare-problem",
            Self::IgnoredFiles => "spare-ignored-problem",
        }
    }
}

/// Why a part of the project is not protected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub cause: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// The copy could not be written.
    Failed,
    /// There was too much to copy, and upkeep will finish.
    Unfinished,
    /// The project itself has lost something, which the copy still has.
    ProjectDamaged,
}

/// How long the caller can wait for the copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeLimit {
    /// That of a hook which began at this time, however many repositories it records in.
    Hook(Instant),
    None,
}

/// Whether the user's settings allow spare copies. Settings that cannot be read do.
pub fn is_enabled() -> bool {
    UserConfig::load().map_or(true, |user| user.spare.enabled)
}

pub fn project(repo: &Repo) -> Project<'_> {
    let limits = &repo.config.limits;
    Project {
        worktree: &repo.worktree,
        store: repo.store(),
        keep_days: limits.keep_days,
        budget: bytes(limits.spare_mib),
    }
}

/// The repository's spare copy, if it has one.
pub fn existing(repo: &Repo) -> Option<Spare> {
    Spare::of_store(repo.store().dir())
}

/// Brings the copy of the store and of the git folders up to date. Returns a problem that is new.
pub fn update(repo: &Repo, inner: &[InnerRepository], limit: TimeLimit) -> Option<Problem> {
    let deadline = match limit {
        TimeLimit::Hook(began) => Some(began + TIME_IN_A_HOOK),
        TimeLimit::None => None,
    };
    with_spare(repo, Part::Repository, |spare| {
        belay_spare::update(spare, &project(repo), inner, deadline)
    })
    .err()
    .flatten()
}

/// Like [`update`], and leaves any problem for the next update to find and to tell of.
pub fn update_quietly(repo: &Repo, inner: &[InnerRepository]) {
    if is_enabled()
        && let Ok(mut spare) = Spare::of_project(&project(repo))
    {
        let _ = belay_spare::update(
            &mut spare,
            &project(repo),
            inner,
            Some(Instant::now() + TIME_IN_A_HOOK),
        );
    }
}

/// Copies the ignored files that `scan`, which began at `at`, leads to.
pub(crate) fn keep_ignored(
    repo: &Repo,
    scan: &Scan,
    at: Timestamp,
    named: &[NamedPath],
    attribution: Attribution,
) -> Kept {
    let config = &repo.config;
    let rules = &Rules {
        file_limit: bytes(config.limits.ignored_file_mib),
        named_limit: bytes(config.limits.named_file_mib),
        keep: config.ignored.keep.clone(),
        skip: config.ignored.skip.clone(),
    };
    let request = Request {
        worktree: &repo.worktree,
        scan,
        rules,
        named,
        attribution,
        at,
    };
    with_spare(repo, Part::IgnoredFiles, |spare| {
        ignored::keep(spare, &request)
    })
    .unwrap_or_default()
}

/// Does `work` on the copy, and notes whether that succeeded. The error has a problem that is new.
fn with_spare<T: Default>(
    repo: &Repo,
    part: Part,
    work: impl FnOnce(&mut Spare) -> belay_spare::Result<T>,
) -> Result<T, Option<Problem>> {
    let store_dir = repo.store().dir();
    let outcome = if is_enabled() && !has_temporary_store(repo) {
        Spare::of_project(&project(repo)).and_then(|mut spare| work(&mut spare))
    } else {
        Ok(T::default())
    };
    // The note is lost only if the store cannot be written, which its next step reports.
    let file = store_dir.join(part.problem_file());
    outcome
        .inspect(|_| _ = fs::remove_file(&file))
        .map_err(|error| {
            use belay_spare::Error::{BranchGone, OutOfTime, RepositoryGone};
            let kind = match error {
                OutOfTime => ProblemKind::Unfinished,
                RepositoryGone | BranchGone(_) => ProblemKind::ProjectDamaged,
                _ => ProblemKind::Failed,
            };
            let new = Problem {
                kind,
                cause: error.to_string(),
            };
            let is_new = problem(store_dir, part).as_ref() != Some(&new);
            is_new
                .then_some(new)
                .inspect(|new| _ = serde_json::to_vec(new).map(|bytes| fs::write(&file, bytes)))
        })
}

/// Why `part` was not copied the last time, if it was not.
pub fn problem(store_dir: &Path, part: Part) -> Option<Problem> {
    serde_json::from_slice(&fs::read(store_dir.join(part.problem_file())).ok()?).ok()
}

/// Tells the copy that the store has a new database on purpose, as after a salvage.
pub fn accept_new_database(repo: &Repo) {
    // Otherwise the store gets a second copy, and the first one waits to be recovered.
    if let Some(mut spare) =
        existing(repo).filter(|spare| spare.manifest.store_dir() == repo.store().dir())
    {
        let _ = spare.adopt(&project(repo));
    }
}

/// Deletes what Belay keeps in the state folder beside spare copies, and that folder if it has none.
pub fn delete_leftovers() {
    // What cannot be deleted is small, and does no harm.
    for folder in [
        crate::worktree_hooks::turns_dir(),
        crate::projects::folder(),
        crate::usage::meter::folder(),
        belay_platform::state_dir().map(|state| state.join(AUTO_CONSENTS)),
    ] {
        let _ = folder.map(fs::remove_dir_all);
    }
    let is_copy = |entry: fs::DirEntry| entry.path().join("store").exists();
    if let Ok(spares) = belay_spare::spares_dir()
        && !fs::read_dir(&spares)
            .into_iter()
            .flatten()
            .flatten()
            .any(is_copy)
    {
        let _ = fs::remove_dir_all(&spares);
        let _ = spares.parent().map(fs::remove_dir);
    }
}

/// The copies of projects that were lost at `dir` or around it, the latest first. A repository
/// hides those around it.
pub fn lost_around(dir: &Path) -> Vec<Spare> {
    for folder in crate::conversation::named_files::real_path(dir).ancestors() {
        let mut spares = Spare::at(folder);
        spares.retain(Spare::is_lost);
        if !spares.is_empty() || folder.join(".git").is_dir() {
            return spares;
        }
    }
    Vec::new()
}
