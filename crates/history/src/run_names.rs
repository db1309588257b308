//! Names for runs that say nothing of a prompt. A run's name becomes a file in git, a commit
//! message, a branch and a folder on a remote.

use belay_records::{Bundle, DocumentKind, Slug};
use belay_store::{Durability, Run};
use belay_worktree::Head;
use jiff::Timestamp;

use crate::clock::unique_id;
use crate::lifecycle::{self, bundle_path};
use crate::repo::Repo;
use crate::{Result, imported, steps};

const DATE_LENGTH: usize = "2026-01-31".len();

/// A name such as `2026-01-31-3fa2`. The suffix, from `id`, tells it from other clones' runs.
pub(crate) fn dated_name(at: Timestamp, id: &str) -> Slug {
    Slug::suggest(&format!("{}-{id:.4}", at.strftime("%F"))).unwrap_or_default()
}

pub(crate) fn is_dated(name: &Slug) -> bool {
    let date = name.as_str().get(..DATE_LENGTH);
    let rest = name.as_str().split('-').nth(3);
    date.is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
        && rest.is_some_and(|id| id.len() == 4 && id.bytes().all(|b| b.is_ascii_hexdigit()))
}

/// `word` with a random suffix, such as `task-3fa2`.
pub fn random_name(word: &str) -> Slug {
    Slug::suggest(&format!("{word}-{:.4}", unique_id())).unwrap_or_default()
}

/// Whether release 0.1.0 made the run's name from a prompt: a hook opened it, and no branch, folder
/// or import accounts for the name.
fn is_named_after_prompt(repo: &Repo, run: &Run) -> Result<bool> {
    let first = steps::numbered(repo, run, 1)?;
    if !first.cause.is_hook() || is_dated(&run.slug) || imported::is_imported(repo, &run.slug)? {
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
pub fn public_name(repo: &Repo, run: &Run) -> Result<Slug> {
    let bundle = repo.root().join(bundle_path(&run.slug)?.as_path());
    // A name that git has already cannot be taken back.
    if !is_named_after_prompt(repo, run)?
        || bundle.exists()
        || lifecycle::closed_at(repo, run)?.is_some()
    {
        return Ok(run.slug.clone());
    }
    Ok(dated_name(run.created_at, &run.uid))
}

/// Renames the run if its name was made from a prompt, and so must not be committed.
pub fn drop_prompt_name(repo: &Repo, mut run: Run) -> Result<Run> {
    let name = public_name(repo, &run)?;
    if name != run.slug {
        let store = repo.store();
        store.write(Durability::PowerLoss, |tx| -> Result<_> {
            run.slug = free_slug(repo, &name, |_| false)?;
            Ok(tx.update_run(&run)?)
        })?;
    }
    Ok(run)
}

/// The run that [`drop_prompt_name`] took the name `former` from.
pub(crate) fn renamed_run(repo: &Repo, former: &Slug) -> Result<Option<Run>> {
    for run in repo.store().runs()? {
        if is_dated(&run.slug)
            && steps::numbered(repo, &run, 1)?.checkpoint.feature_code == former.as_str()
        {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// Whether `name` was made from a prompt, for a run that has or had it.
pub fn is_prompt_name(repo: &Repo, name: &Slug) -> Result<bool> {
    match repo.store().run_named(name)? {
        Some(run) => is_named_after_prompt(repo, &run),
        None => Ok(!is_dated(name) && renamed_run(repo, name)?.is_some()),
    }
}

/// Whether `branch` is a branch, and not the default one.
pub fn is_on_feature_branch(repo: &Repo, branch: Option<&str>) -> bool {
    branch.is_some() && branch != repo.worktree.default_branch().as_deref()
}

/// The name for a new run: the first usable one of the feature branch, the conversation's topic,
/// the branch and the folder.
pub(crate) fn wanted_name(repo: &Repo, head: &Head, topic: Option<&Slug>) -> Slug {
    let branch = head.branch.as_deref();
    let folder = repo
        .worktree
        .root()
        .file_name()
        .map(|name| name.to_string_lossy());
    let feature = branch.filter(|_| topic.is_some() && is_on_feature_branch(repo, branch));
    let names = [feature, topic.map(Slug::as_str), branch, folder.as_deref()];
    names
        .into_iter()
        .flatten()
        .find_map(Slug::suggest)
        .unwrap_or_default()
}

/// `wanted`, or the first numbered form of it, that no run or bundle has.
pub fn free_slug(repo: &Repo, wanted: &Slug, is_taken: impl Fn(&Slug) -> bool) -> Result<Slug> {
    let mut slug = wanted.clone();
    let mut number = 1;
    while repo.store().run_named(&slug)?.is_some()
        || repo.worktree.root().join(Bundle::path(&slug)).exists()
        || imported::is_imported(repo, &slug)?
        || repo.store().has_imports(DocumentKind::RunBundle, &slug)?
        || is_taken(&slug)
    {
        number += 1;
        slug = wanted.numbered(number);
    }
    Ok(slug)
}
