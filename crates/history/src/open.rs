//! Opening a [`Repo`]: here, in another worktree, or for a hook.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use std::thread;

use belay_platform::TempFolder;
use belay_records::Slug;
use belay_store::Store;
use belay_worktree::{Progress, Worktree};

use crate::blobs::StoreBlobs;
use crate::config::Config;
use crate::repo::{Location, Repo};
use crate::worktree_hooks::WorktreeHooks;
use crate::{Error, Result, approved_rules, clock};

/// Opens a repository that has a store, for commands that need an earlier step. Creates nothing.
pub fn existing(location: &Location, progress: Rc<dyn Progress>) -> Result<Repo> {
    let worktree = Worktree::discover(&location.dir)?;
    if !Store::exists(worktree.store_dir()?) {
        return Err(location.run.clone().map_or(Error::NoRun, Error::UnknownRun));
    }
    with_worktree(location, worktree, progress)
}

/// Like [`existing`], for the task that `location` names, whose work belongs on `branch`.
pub fn for_task(location: &Location, branch: &str) -> Result<Repo> {
    Ok(Repo {
        task_branch: Some(branch.to_owned()),
        ..existing(location, Rc::new(()))?
    })
}

/// Opens a repository for commands that record, and creates its store on first use.
pub fn or_create(location: &Location, progress: Rc<dyn Progress>) -> Result<Repo> {
    with_worktree(location, Worktree::discover(&location.dir)?, progress)
}

/// Makes a folder a worktree of its own, whatever repository lies above it.
pub fn as_own_worktree(location: &Location, progress: Rc<dyn Progress>) -> Result<Repo> {
    Worktree::create_plain(&location.dir)?;
    or_create(location, progress)
}

/// Opens a repository for commands that also work where nothing was ever recorded. If it has no
/// store, a temporary one is used, so that nothing is left behind.
pub fn without_creating(location: &Location, progress: Rc<dyn Progress>) -> Result<Repo> {
    let worktree = Worktree::discover(&location.dir)?;
    if Store::exists(worktree.store_dir()?) {
        return with_worktree(location, worktree, progress);
    }
    with_temporary_store(location, worktree, &std::env::temp_dir(), progress)
}

/// Opens `worktree` with an empty store under `parent`, which is deleted with the [`Repo`].
pub fn with_temporary_store(
    location: &Location,
    worktree: Worktree,
    parent: &Path,
    progress: Rc<dyn Progress>,
) -> Result<Repo> {
    let dir = TempFolder::new_in(parent, "store").map_err(Error::file(parent))?;
    let mut repo = with_store(location, worktree, Store::open(dir.path())?, progress);
    repo.temporary = Some(dir);
    Ok(repo)
}

/// Like [`or_create`], for a worktree that has been found already.
pub fn with_worktree(
    location: &Location,
    worktree: Worktree,
    progress: Rc<dyn Progress>,
) -> Result<Repo> {
    let store = Store::open(worktree.store_dir()?)?;
    Ok(with_store(location, worktree, store, progress))
}

/// Builds a [`Repo`] from its parts. [`Repo::require_config`] reports an invalid configuration.
pub fn with_store(
    location: &Location,
    worktree: Worktree,
    store: Store,
    progress: Rc<dyn Progress>,
) -> Repo {
    let loaded = Config::load(worktree.root());
    let mut repo = Repo {
        location: location.clone(),
        config_problem: loaded.as_ref().err().map(Error::to_string),
        config: loaded.unwrap_or_default(),
        blobs: StoreBlobs(store),
        worktree,
        progress,
        redactor: OnceCell::new(),
        temporary: None,
        task_branch: None,
        variables: None,
        clock: Rc::new(clock::now),
    };
    if let Err(error) = approved_rules::enforce_approved_rules(&mut repo) {
        repo.config_problem.get_or_insert(error.to_string());
    }
    repo
}

/// Like [`or_create`], but git, its index and the store are opened at the same time.
pub fn for_hook(hooks: &WorktreeHooks, run: Option<Slug>) -> Result<Repo> {
    let location = Location {
        dir: hooks.root().to_owned(),
        run,
    };
    let dir = hooks.store_dir();
    // A store in the worktree's root may be about to move into a new git repository.
    let is_settled = dir.parent() != Some(hooks.root()) && Store::exists(dir);
    let (worktree, store) = thread::scope(|scope| {
        let open = || {
            thread::Builder::new()
                .spawn_scoped(scope, || Store::open(dir).inspect(Store::read_schema_ahead))
                .ok()
        };
        let store = is_settled.then(open).flatten();
        (
            Worktree::discover(&location.dir).inspect(Worktree::read_index_ahead),
            store.and_then(|store| store.join().ok()),
        )
    });
    let worktree = worktree?;
    let store = match store {
        Some(store) if worktree.store_dir()? == dir => store?,
        _ => Store::open(worktree.store_dir()?)?,
    };
    Ok(with_store(&location, worktree, store, Rc::new(())))
}

/// Opens another worktree of this repository, or returns `None` if it is gone. With `run`, every
/// step goes to that run.
pub fn sibling(repo: &Repo, worktree: &str, run: Option<&Slug>) -> Result<Option<Repo>> {
    let Some(dir) = repo.root_of(worktree) else {
        return Ok(None);
    };
    let sibling = existing(
        &Location {
            dir,
            run: run.cloned(),
        },
        repo.progress.clone(),
    );
    let is_it = |other: &Repo| {
        (other.worktree.name(), other.store().dir()) == (worktree, repo.store().dir())
    };
    match sibling {
        // Its folder has since been put to another use.
        Err(Error::NoRun | Error::UnknownRun(_)) => Ok(None),
        opened => opened.map(|other| Some(other).filter(is_it)),
    }
}

/// Opens the worktree of the run `slug` for reading, or this worktree if that one is gone.
pub fn at_run(repo: &Repo, slug: &Slug) -> Result<Repo> {
    let run = repo
        .store()
        .run_named(slug)?
        .ok_or_else(|| Error::UnknownRun(slug.clone()))?;
    let here = || {
        existing(
            &Location {
                dir: repo.root().to_owned(),
                run: Some(slug.clone()),
            },
            repo.progress.clone(),
        )
    };
    sibling(repo, &run.worktree, Some(slug))?.map_or_else(here, Ok)
}

/// Switches to the worktree of the run that `--run` names, if that is another one.
pub fn at_named_run(repo: Repo) -> Result<Repo> {
    let named = repo.location.run.as_ref();
    let run = named.map(|slug| repo.store().run_named(slug)).transpose()?;
    Ok(match run.flatten() {
        Some(run) if run.worktree != repo.worktree.name() => {
            sibling(&repo, &run.worktree, named)?.unwrap_or(repo)
        }
        _ => repo,
    })
}
