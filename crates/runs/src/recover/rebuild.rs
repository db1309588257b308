//! Putting the copied git folder and store in the project's place, and joining what is there to them.
//!
//! The folder is built beside its place, and renamed into it with a note inside. Each later part
//! can be repeated, so a rebuild that is killed goes on from that note.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use belay_history::clock::now;
use belay_history::repo::{Location, Repo};
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::worktree_hooks::WorktreeHooks;
use belay_history::{open, steps, worktree_hooks};
use belay_platform::{Durability, Readers};
use belay_records::internal::text;
use belay_spare::git::{Depth, Git};
use belay_spare::{Spare, StoredPath, ignored, restore};
use belay_store::Store;
use belay_worktree::{Ancestry, GitId, Progress};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Recovered;
use super::files::{self, LastStep};
use crate::{Error, Result, salvage};

/// The folder beside `.git` in which its replacement is built.
const STAGING: &str = ".belay-recover";
/// The file in the rebuilt store that says that the rebuild is not finished.
const NOTE: &str = "recovering";
const LOOSE_STORE: &str = ".belay";

/// What is in the project's place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InTheWay {
    Nothing,
    Files,
    /// Files, and a git folder that is broken or is another.
    Repository,
}

impl InTheWay {
    pub(super) fn at(spare: &Spare, root: &Path) -> Self {
        let destination = Destination::of(spare, root);
        if destination.has_git
            && destination.folder.symlink_metadata().is_ok()
            && !is_unfinished(spare, root)
        {
            Self::Repository
        } else if is_occupied(root) {
            Self::Files
        } else {
            Self::Nothing
        }
    }
}

/// Where the rebuilt folder goes.
struct Destination {
    /// The git folder, or for a project without one, the store.
    folder: PathBuf,
    has_git: bool,
}

impl Destination {
    fn of(spare: &Spare, root: &Path) -> Self {
        let git_dir = spare.manifest.git_dir();
        let folder = match &git_dir {
            Some(git_dir) if root == &*spare.manifest.root => git_dir.clone(),
            Some(_) => root.join(".git"),
            None if root.join(".git").is_dir() => root.join(".git/belay"),
            None => root.join(LOOSE_STORE),
        };
        Self {
            folder,
            has_git: git_dir.is_some(),
        }
    }

    fn staged(&self) -> PathBuf {
        self.folder.with_file_name(STAGING).join("new")
    }

    /// The store inside `folder`, which is this place or its staged replacement.
    fn store_in(&self, folder: &Path) -> PathBuf {
        if self.has_git {
            folder.join("belay")
        } else {
            folder.to_owned()
        }
    }
}

/// The progress of a rebuild.
#[derive(Serialize, Deserialize)]
struct Note {
    spare: StoredPath,
    began_at: Timestamp,
    /// The folder in the store that gets what was in the way.
    replaced: String,
    /// The step to restore in each worktree, by its name. It is chosen before any other is added.
    last_steps: Option<BTreeMap<String, LastStep>>,
}

impl Note {
    fn read(store_dir: &Path, spare: &Spare) -> Option<Self> {
        let note: Self = serde_json::from_slice(&fs::read(store_dir.join(NOTE)).ok()?).ok()?;
        (*note.spare == *spare.dir()).then_some(note)
    }

    fn write(&self, store_dir: &Path) -> Result<()> {
        let file = store_dir.join(NOTE);
        belay_platform::write_file(
            &file,
            &serde_json::to_vec(self)?,
            Readers::Owner,
            Durability::Synced,
        )
        .map_err(Error::file(&file))
    }
}

/// Whether a rebuild from `spare` has begun to change what is at `root`, and has not ended.
pub fn is_unfinished(spare: &Spare, root: &Path) -> bool {
    let destination = Destination::of(spare, root);
    [&destination.folder, &destination.staged()]
        .iter()
        .any(|folder| Note::read(&destination.store_in(folder), spare).is_some())
}

/// Fails if the store is that of a rebuild which was cut short. A step would record half a project.
pub fn require_finished(store_dir: &Path) -> Result<()> {
    if store_dir.join(NOTE).exists() {
        Err(Error::RecoveryUnfinished)
    } else {
        Ok(())
    }
}

/// Whether anything is at `root`, but for what a rebuild has staged.
pub(super) fn is_occupied(root: &Path) -> bool {
    let mut entries = root.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name() != STAGING) || root.is_file()
}

/// Rebuilds the project of `spare` at `root`.
pub(super) fn rebuild(
    mut spare: Spare,
    root: &Path,
    progress: &Rc<dyn Progress>,
    recovered: &mut Recovered,
) -> Result<()> {
    let destination = Destination::of(&spare, root);
    let store_dir = destination.store_in(&destination.folder);
    let is_copy = !spare.is_lost() && root != &*spare.manifest.root;
    recovered.damage.extend(
        (!spare.has_manifest).then(|| {
            "its list of contents is unreadable, so no inner repository is found".to_owned()
        }),
    );
    let mut note = match Note::read(&store_dir, &spare) {
        Some(note) => note,
        None => put_in_place(&spare, &destination, root, recovered)?,
    };
    let _ = fs::remove_dir_all(destination.folder.with_file_name(STAGING));
    let replaced = store_dir.join(&note.replaced);
    let git = Git::at(&destination.folder);
    let mut is_complete = true;
    if destination.has_git {
        restore::drop_corrupt_objects(&destination.folder);
        restore::add_objects(&replaced.join("git"), &destination.folder)?;
        if spare.manifest.needs_fetch() && !git.damage(Depth::Names).is_empty() {
            let failures = restore::fetch_objects(&destination.folder, root)?;
            is_complete = failures.is_empty() || git.damage(Depth::Names).is_empty();
            let failures = failures.iter().filter(|_| !is_complete);
            recovered.damage.extend(
                failures.map(|error| format!("pushed commits could not be fetched: {error}")),
            );
        }
        restore_head_branch(&spare, &git)?;
    }
    let location = Location {
        dir: root.to_owned(),
        run: None,
    };
    if destination.has_git
        && destination.folder != root.join(".git")
        && spare.manifest.worktrees.contains_key("")
    {
        restore::point_to(root, &destination.folder)?;
    }
    // The marker may name a later step, which the old store would seem to have lost.
    belay_platform::set_marker(root, b"");
    recovered
        .damage
        .extend(mend_store(&location, &store_dir, progress)?);
    let repo = open::or_create(&location, progress.clone())?;
    let last_steps = match note.last_steps.take() {
        Some(chosen) => chosen,
        None => last_steps(&repo, &spare, note.began_at)?,
    };
    note.last_steps = Some(last_steps.clone());
    note.write(&store_dir)?;
    if is_copy {
        ignored::merge(&Spare::of_project(&spare_copy::project(&repo))?, &spare)?;
    } else {
        // A command may have given the store a copy of its own since a kill.
        let meanwhile = spare_copy::existing(&repo).filter(|other| other.dir() != spare.dir());
        spare.adopt(&spare_copy::project(&repo))?;
        meanwhile.iter().try_for_each(Spare::delete)?;
    }
    let had_hooks = spare.has_in_store(worktree_hooks::ENABLED);
    join_later_runs(&repo, &spare, &replaced, recovered)?;
    let later_head = if destination.has_git {
        join_later_branches(&repo, &git, &replaced.join("git"), recovered)?
    } else {
        None
    };
    restore::jj_folder(&spare, root)?;
    for (name, last_step) in &last_steps {
        // A worktree outside the project was not lost with it.
        let lay_inside = spare
            .manifest
            .worktrees
            .get(name)
            .is_some_and(|path| path.is_relative());
        if lay_inside && let Some(worktree) = open_worktree(&repo, &spare, name)? {
            let later_head = later_head.filter(|_| worktree.root() == root);
            use belay_worktree::Error::{Repository, TreeMissing};
            match files::restore(&worktree, &spare, last_step, later_head, recovered) {
                Err(Error::History(belay_history::Error::Worktree(
                    error @ (Repository(_) | TreeMissing(_)),
                ))) => recovered
                    .damage
                    .push(format!("not every file could be restored: {error}")),
                restored => restored?,
            }
        }
    }
    if destination.has_git {
        recovered.branches = git
            .references("refs/heads/")
            .unwrap_or_default()
            .iter()
            .map(|(name, _)| name["refs/heads/".len()..].to_owned())
            .collect();
        recovered
            .branches
            .retain(|name| !recovered.new_branches.contains(name));
        let damage = git.damage(Depth::Content);
        recovered.damage.extend(
            (is_complete && !damage.is_empty())
                .then(|| format!("`git fsck` says: {}", text::list_within(&damage, 3, 200))),
        );
    }
    if had_hooks {
        worktree_hooks::enable_hooks(&repo)?;
    }
    recovered.replaced = replaced
        .join("git")
        .exists()
        .then(|| replaced.join("git").display().to_string())
        .or(recovered.replaced.take());
    if is_complete {
        spare_copy::update(&repo, &[], TimeLimit::None);
        fs::remove_file(store_dir.join(NOTE)).map_err(Error::file(&store_dir))?;
        // Hooks failed for the loss that is now mended.
        WorktreeHooks::around(root)
            .iter()
            .try_for_each(WorktreeHooks::forget_failures)?;
    }
    Ok(())
}

/// Builds the folder, moves what is in its way into it, and renames it into its place.
fn put_in_place(
    spare: &Spare,
    destination: &Destination,
    root: &Path,
    recovered: &mut Recovered,
) -> Result<Note> {
    let staged = destination.staged();
    let store_dir = destination.store_in(&staged);
    let note = match Note::read(&store_dir, spare) {
        Some(note) => note,
        None => {
            let staging = staged.with_file_name("");
            let prepare = || {
                let _ = fs::remove_dir_all(&staging);
                fs::create_dir_all(&staged)?;
                fs::write(staging.join(".gitignore"), "*\n")?;
                fs::set_permissions(&staging, belay_platform::permissions(0o700))
            };
            prepare().map_err(Error::file(&staging))?;
            let mut unreadable = if destination.has_git {
                restore::main_repository(spare, &staged)?
            } else {
                Vec::new()
            };
            if destination.has_git && root != &*spare.manifest.root {
                // The linked worktrees belong to the project's old place.
                let _ = fs::remove_dir_all(staged.join("worktrees"));
            }
            unreadable.extend(restore::store(spare, &store_dir)?);
            recovered.damage.extend(
                unreadable
                    .iter()
                    .map(|file| format!("{} cannot be read", file.display())),
            );
            let finish = || {
                fs::set_permissions(&store_dir, belay_platform::permissions(0o700))?;
                belay_platform::sync_file_system(&staged)
            };
            finish().map_err(Error::file(&store_dir))?;
            let note = Note {
                spare: spare.dir().into(),
                began_at: now(),
                replaced: format!("replaced/{}", now().strftime("%Y%m%d-%H%M%S%.3f")),
                last_steps: None,
            };
            note.write(&store_dir)?;
            note
        }
    };
    let replaced = store_dir.join(&note.replaced);
    let swap = || {
        fs::create_dir_all(root)?;
        let own_name = if destination.has_git { "git" } else { "store" };
        for (path, name) in [
            (&destination.folder, own_name),
            (&root.join(LOOSE_STORE), "store"),
        ] {
            if path.symlink_metadata().is_ok()
                && (path == &destination.folder || Store::exists(path))
                && !replaced.join(name).exists()
            {
                fs::create_dir_all(&replaced)?;
                fs::rename(path, replaced.join(name))?;
            }
        }
        fs::rename(&staged, &destination.folder)?;
        belay_platform::sync_file_system(&destination.folder)
    };
    swap().map_err(Error::file(&destination.folder))?;
    Ok(note)
}

/// Salvages the copied store if it is damaged, or else sets it aside. Returns what it has lost.
fn mend_store(
    location: &Location,
    store_dir: &Path,
    progress: &Rc<dyn Progress>,
) -> Result<Option<String>> {
    const NO_STEPS: &str = "it has no steps that can be read, so uncommitted files are lost";
    match salvage::salvage(location, progress.clone()) {
        Ok(None) => Ok((!Store::exists(store_dir)).then(|| NO_STEPS.to_owned())),
        Ok(Some(salvaged)) if salvaged.runs == 0 => Ok(Some(NO_STEPS.to_owned())),
        Ok(Some(salvaged)) => Ok(Some(format!(
            "its steps had lost {} and {}",
            text::count(salvaged.lost_entries as usize, "record"),
            text::count(salvaged.lost_blobs, "stored file")
        ))),
        Err(Error::History(belay_history::Error::Store(belay_store::Error::Damaged(_)))) => {
            for name in [belay_store::LOG, belay_store::DATABASE] {
                let _ = fs::rename(
                    store_dir.join(name),
                    store_dir.join(format!("damaged-{name}")),
                );
            }
            Ok(Some(NO_STEPS.to_owned()))
        }
        Err(error) => Err(error),
    }
}

/// Brings back HEAD's branch, if the copy was updated after that was deleted.
fn restore_head_branch(spare: &Spare, git: &Git) -> Result<()> {
    let name = git.head_branch().unwrap_or_default();
    match spare
        .manifest
        .branches
        .get(&name)
        .filter(|branch| branch.deleted_at.is_some())
    {
        Some(branch) if git.references(&format!("refs/heads/{name}"))?.is_empty() => {
            Ok(git.set_branch(&name, branch.commit)?)
        }
        _ => Ok(()),
    }
}

/// The latest step of each worktree from before `time`, of whichever run was in use there.
pub(super) fn last_steps(
    repo: &Repo,
    spare: &Spare,
    time: Timestamp,
) -> Result<BTreeMap<String, LastStep>> {
    let runs = repo.store().runs()?;
    let mut chosen = BTreeMap::new();
    for name in spare.manifest.worktrees.keys() {
        let mut step = None;
        if let Some(run) = runs
            .iter()
            .find(|run| run.worktree == *name && run.created_at <= time)
        {
            let mut last = steps::last_step(repo, run)?;
            while last.at() > time && last.number > 1 {
                last = steps::numbered(repo, run, last.number - 1)?;
            }
            step = Some((run.slug.clone(), last.number));
        }
        chosen.insert(name.clone(), LastStep { step, before: time });
    }
    Ok(chosen)
}

/// Opens the worktree `name`, and makes its folder again. `None` if git no longer lists it.
pub(super) fn open_worktree(repo: &Repo, spare: &Spare, name: &str) -> Result<Option<Repo>> {
    let Some(path) = spare.manifest.worktrees.get(name) else {
        return Ok(None);
    };
    let dir = repo.root().join(&**path);
    if name != repo.worktree.name() {
        let Some(git_dir) = repo
            .worktree
            .common_dir()
            .map(|common| common.join(name))
            .filter(|dir| dir.exists())
        else {
            return Ok(None);
        };
        fs::create_dir_all(&dir).map_err(Error::file(&dir))?;
        restore::point_to(&dir, &git_dir)?;
    }
    Ok(Some(open::existing(
        &Location { dir, run: None },
        repo.progress.clone(),
    )?))
}

/// Adds the runs of the store that was in the way, and the ignored files that its copy has kept.
fn join_later_runs(
    repo: &Repo,
    spare: &Spare,
    replaced: &Path,
    recovered: &mut Recovered,
) -> Result<()> {
    // The tools that the old store knows as running have long ended.
    repo.store().write(belay_store::Durability::Crash, |tx| {
        tx.forget_conversations(Timestamp::MAX)
    })?;
    let merged = replaced.join("merged");
    for dir in [replaced.join("store"), replaced.join("git/belay")]
        .iter()
        .filter(|dir| Store::exists(dir))
    {
        let added = match Store::open(dir).and_then(|later| repo.store().merge(&later)) {
            Ok(added) => added,
            Err(error @ (belay_store::Error::Damaged(_) | belay_store::Error::Database(_))) => {
                recovered.damage.push(format!(
                    "the runs in {} cannot be read: {error}",
                    dir.display()
                ));
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        recovered.new_runs.extend(
            added
                .into_iter()
                .filter(|run| !run.is_hidden)
                .map(|run| run.slug),
        );
        if let Some(later) =
            Spare::of_store(dir).filter(|later| later.dir() != spare.dir() && later.is_lost())
        {
            ignored::merge(spare, &later)?;
            later.delete()?;
        }
        // Renamed first, since a store that is half deleted would read as damaged.
        let _ = fs::remove_dir_all(&merged);
        fs::rename(dir, &merged).map_err(Error::file(dir))?;
    }
    let _ = fs::remove_dir_all(&merged);
    let _ = fs::remove_dir(replaced).and_then(|()| fs::remove_dir(replaced.with_file_name("")));
    Ok(())
}

/// Gives the commits of the repository that was in the way a branch. Returns its HEAD.
fn join_later_branches(
    repo: &Repo,
    git: &Git,
    later_dir: &Path,
    recovered: &mut Recovered,
) -> Result<Option<GitId>> {
    let later = Git::at(later_dir);

    let descends = |newer: GitId, older: GitId| {
        repo.worktree
            .ancestry(Some(older), Some(newer))
            .is_ok_and(|found| found == Ancestry::Descends)
    };
    for (full_name, commit) in later.references("refs/heads/").unwrap_or_default() {
        let own = BTreeMap::from_iter(git.references("refs/heads/").unwrap_or_default());
        let name = &full_name["refs/heads/".len()..];
        if !repo.worktree.has_commit(commit)
            || own
                .get(&full_name)
                .is_some_and(|old| descends(*old, commit))
        {
            continue;
        }
        // The first name that is free, or whose branch only gains commits by it.
        for name in [
            name.to_owned(),
            format!("replaced/{name}"),
            format!("replaced-{commit:.8}"),
        ] {
            let old = own.get(&format!("refs/heads/{name}"));
            if old.is_none_or(|old| descends(commit, *old)) && git.set_branch(&name, commit).is_ok()
            {
                recovered
                    .new_branches
                    .extend((old.is_none() || name.starts_with("replaced")).then_some(name));
                break;
            }
        }
    }
    let head = later.run(&["rev-parse", "--verify", "HEAD"]).ok();
    Ok(head
        .and_then(|id| id.trim().parse().ok())
        .filter(|id| repo.worktree.has_commit(*id)))
}
