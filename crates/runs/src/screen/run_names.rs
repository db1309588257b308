//! Names for runs that say nothing of a prompt. A run's name becomes a file in git, a commit
//! message, a branch and a folder on a remote.

use belay_records::Slug;
use belay_store::{Durability, Run};
use jiff::Timestamp;

use crate::lifecycle::bundle_path;
use crate::workspace::unique_id;
use crate::{Repo, Result};

const DATE_LENGTH: usize = "2026-01-31".len();

/// `2026-01-31-3fa2`. The end, from `id`, tells it from the runs of other clones.
pub(crate) fn dated_name(at: Timestamp, id: &str) -> Slug {
    Slug::suggest(&format!("{}-{id:.4}", at.strftime("%F"))).unwrap_or_default()
}

pub(crate) fn is_dated(name: &Slug) -> bool {
    let date = name.as_str().get(..DATE_LENGTH);
    let rest = name.as_str().split('-').nth(3);
    date.is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
        && rest.is_some_and(|id| id.len() == 4 && id.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// `task-3fa2`
pub(crate) fn random_name(word: &str) -> Slug {
    Slug::suggest(&format!("{word}-{:.4}", unique_id())).unwrap_or_default()
}

/// Whether release 0.1.0 made the run's name from a prompt: a hook opened it, and no branch, folder
/// or import accounts for the name.
fn is_named_after_prompt(repo: &Repo, run: &Run) -> Result<bool> {
    let first = repo.step(run, 1)?;
    if !first.cause.is_hook() || is_dated(&run.slug) || repo.is_imported(&run.slug)? {
        return Ok(false);
    }
    let root = repo.root_of(&run.worktree).unwrap_or_default();
    let folder = root.file_name().and_then(|name| name.to_str());
    let origins = [first.branch(), run.branch.as_deref(), folder].into_iter();
    let mut origins = origins.flatten().filter_map(Slug::suggest);
    let is_from = |origin: Slug| {
        let rest = run.slug.as_str().strip_prefix(origin.as_str());
        rest.is_some_and(|rest| rest.bytes().all(|b| b == b'-' || b.is_ascii_digit()))
    };
    Ok(run.slug != Slug::default() && !origins.any(is_from))
}

/// The name under which the run may leave the machine.
pub(crate) fn public_name(repo: &Repo, run: &Run) -> Result<Slug> {
    let bundle = repo.root().join(bundle_path(&run.slug)?.as_path());
    // A name that git has already cannot be taken back.
    if !is_named_after_prompt(repo, run)? || bundle.exists() || repo.closed_at(run)?.is_some() {
        return Ok(run.slug.clone());
    }
    Ok(dated_name(run.created_at, &run.uid))
}

/// Renames the run, if its name is not fit to be committed.
pub(crate) fn drop_prompt_name(repo: &Repo, mut run: Run) -> Result<Run> {
    let name = public_name(repo, &run)?;
    if name != run.slug {
        let store = repo.store();
        store.write(Durability::PowerLoss, || -> Result<_> {
            run.slug = repo.free_slug(&name, |_| false)?;
            Ok(store.update_run(&run)?)
        })?;
    }
    Ok(run)
}

/// The run that [`drop_prompt_name`] took the name `former` from.
pub(crate) fn renamed_run(repo: &Repo, former: &Slug) -> Result<Option<Run>> {
    for run in repo.store().runs()? {
        if is_dated(&run.slug) && repo.step(&run, 1)?.checkpoint.feature_code == former.as_str() {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// Whether `name` was made from a prompt, for a run that has or had it.
pub(super) fn is_prompt_name(repo: &Repo, name: &Slug) -> Result<bool> {
    match repo.store().run_named(name)? {
        Some(run) => is_named_after_prompt(repo, &run),
        None => Ok(!is_dated(name) && renamed_run(repo, name)?.is_some()),
    }
}
