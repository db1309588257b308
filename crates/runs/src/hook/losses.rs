//! What a hook tells the person: that something is lost, or is not protected.

use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use belay_agents::event::EventKind;
use belay_history::repo::Location;
use belay_history::scan::ScanSinceStep;
use belay_history::spare_copy::{self, Problem, ProblemKind};
use belay_history::{open, worktree_hooks};
use belay_records::internal::text;
use belay_spare::{Notified, Spare};
use belay_worktree::{Entry, RepoPath, Skipped};

use super::other_repositories::SharedTurn;
use crate::{Result, recover};

/// Something that the person is told once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// The project at this root has lost its `.git`, or is gone altogether.
    ProjectLost(PathBuf),
    /// The project has lost a part of its repository.
    RepositoryDamaged(String),
    /// These ignored files were destroyed, and there is no copy of them.
    NotKept(Vec<RepoPath>),
    /// These are too many or too large to record.
    Skipped(Vec<Skipped>),
}

impl Notice {
    /// What a scan has found since the step before.
    pub(super) fn about_scan(since_step: &ScanSinceStep) -> impl Iterator<Item = Self> + use<> {
        let skipped = since_step
            .scan
            .changes
            .iter()
            .filter_map(|change| match change.after {
                Entry::Skipped(reason) => Some(Skipped {
                    path: change.path.clone(),
                    reason,
                }),
                _ => None,
            });
        let skipped = Vec::from_iter(skipped.filter(|skip| skip.ignore_line().is_some()));
        let not_kept = &since_step.ignored.not_kept;
        let not_kept = (!not_kept.is_empty()).then(|| Self::NotKept(not_kept.clone()));
        not_kept
            .into_iter()
            .chain((!skipped.is_empty()).then_some(Self::Skipped(skipped)))
    }

    /// Only damage is worth an interruption. `status` shows a copy that cannot be written.
    pub(super) fn about_spare(problem: Problem) -> Option<Self> {
        (problem.kind == ProblemKind::ProjectDamaged)
            .then_some(Self::RepositoryDamaged(problem.cause))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ProjectLost(root) => {
                let what = if root.exists() {
                    "has lost its .git, or has a new one"
                } else {
                    "is gone"
                };
                let root = text::printable(&root.to_string_lossy()).into_owned();
                let word = shlex::try_quote(&root).unwrap_or_default();
                write!(
                    f,
                    "{root} {what}. `belay recover {word}` brings back its files, commits and steps."
                )
            }
            Self::RepositoryDamaged(cause) => write!(f, "{cause}. `belay recover` brings it back."),
            Self::NotKept(paths) => write!(
                f,
                "deleted or overwritten, and too large to have been kept: {}.",
                text::list_within(paths, 5, 100)
            ),
            Self::Skipped(skipped) => {
                let paths = Vec::from_iter(skipped.iter().map(|skip| &skip.path));
                let lines = Vec::from_iter(skipped.iter().filter_map(Skipped::ignore_line));
                write!(
                    f,
                    "too much to record, and skipped: {}. To have git ignore that too, add to .gitignore: {}",
                    text::list_within(&paths, 3, 100),
                    text::list_within(&lines, 3, 100)
                )
            }
        }
    }
}

/// Looks for lost projects at each of `dirs`, and has recording go on in their place.
///
/// The person is told when a loss is found. If that is in the middle of a turn, they are told again
/// at its end.
pub fn look_for_losses(dirs: &[PathBuf], turn: &SharedTurn, kind: &EventKind) -> Vec<Notice> {
    let is_between_turns = matches!(kind, EventKind::Start | EventKind::Stop { .. });
    let mut notices = Vec::new();
    for mut spare in lost_projects(dirs, turn) {
        if !spare.has_in_store(worktree_hooks::ENABLED)
            || spare.seems_moved()
            || recover::is_unfinished(&spare, &spare.manifest.root)
        {
            continue;
        }
        let is_settled =
            spare.manifest.notified == Notified::BetweenTurns && spare.manifest.has_successor;
        // A copy that cannot be written is still named by `status`.
        let Some(_lock) = (!is_settled)
            .then(|| spare.lock(Duration::from_secs(1)).ok())
            .flatten()
        else {
            continue;
        };
        if !spare.manifest.has_successor
            && !turn.roots.contains(&spare.manifest.root.0)
            && is_replaced_by_another_project(&spare)
        {
            spare.manifest.notified = Notified::BetweenTurns;
            spare.manifest.has_successor = true;
            let _ = spare.save();
            continue;
        }
        let before = spare.manifest.clone();
        spare.manifest.notified = match before.notified {
            _ if is_between_turns => Notified::BetweenTurns,
            Notified::Never => Notified::DuringTurn,
            given => given,
        };
        spare.manifest.has_successor =
            before.has_successor || record_in_place_of(&spare).unwrap_or(false);
        if spare.manifest != before
            && spare.save().is_ok()
            && spare.manifest.notified != before.notified
        {
            notices.push(Notice::ProjectLost(before.root.0));
        }
    }
    notices.dedup();
    notices
}

/// The spare copies of the projects that were lost where the agent works, or has in this turn.
pub fn lost_projects<'a>(
    dirs: &'a [PathBuf],
    turn: &'a SharedTurn,
) -> impl Iterator<Item = Spare> + 'a {
    let mut dirs = Vec::from_iter(dirs.iter().chain(&turn.roots));
    dirs.dedup();
    dirs.into_iter()
        .flat_map(|dir| spare_copy::lost_around(dir))
}

/// Whether a new folder with something else in it has the lost project's name.
fn is_replaced_by_another_project(lost: &Spare) -> bool {
    let root = &lost.manifest.root;
    let is_same_folder = belay_platform::marker(root).is_some();
    !is_empty(root) && !is_same_folder && !lost.is_cloned_in(&root.join(".git"))
}

fn is_empty(folder: &Path) -> bool {
    !folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
}

/// Enables hooks where the lost project was. Returns false if there is nothing there
/// yet: a store in an empty folder would keep `git clone` from using it.
fn record_in_place_of(lost: &Spare) -> Result<bool> {
    let root = &lost.manifest.root;

    if is_empty(root) {
        return Ok(false);
    }
    let location = Location {
        dir: root.to_path_buf(),
        run: None,
    };
    let has_repository = root.join(".git").is_file() || root.join(".git/HEAD").exists();
    let open = if has_repository {
        open::or_create
    } else {
        open::as_own_worktree
    };
    let repo = open(&location, Rc::new(()))?;
    if !has_repository {
        repo.worktree.inherit_ignore_rules(&lost.exclude_rules())?;
    }
    worktree_hooks::enable_hooks(&repo)?;
    Ok(true)
}
