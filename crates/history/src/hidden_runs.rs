//! Hidden runs: a run that a hook opened is not listed, and can be renamed, until its first edit.

use belay_records::Slug;
use belay_store::{EntryKind, Run, Transaction};
use belay_worktree::Head;

use crate::repo::Repo;
use crate::step::Step;
use crate::{Result, run_names};

/// Gives a hidden run the name that a new one would get.
pub fn rename_hidden(
    tx: &Transaction<'_>,
    repo: &Repo,
    run: &mut Run,
    head: &Head,
    topic: Option<&Slug>,
) -> Result<()> {
    if !run.is_hidden {
        return Ok(());
    }
    let store = repo.store();
    // A receipt is signed with the name, and `--run` shows that someone relies on it.
    let is_named = repo.location.run.is_some() || store.has_entry(run.id, EntryKind::Receipt)?;
    let has_better =
        topic.is_some() || run_names::is_on_feature_branch(repo, head.branch.as_deref());
    let wanted = run_names::wanted_name(repo, head, topic);
    if is_named || !has_better || run.slug == wanted {
        return Ok(());
    }
    let is_numbered = (2..100).any(|number| wanted.numbered(number) == run.slug);
    if !is_numbered {
        run.slug = run_names::free_slug(repo, &wanted, |_| false)?;
        tx.update_run(run)?;
        for mut step in store.entries::<Step>(run.id)? {
            step.checkpoint.feature_code = run.slug.to_string();
            tx.replace_step(run.id, step.number, &step)?;
        }
    }
    Ok(())
}

pub fn set_hidden(tx: &Transaction<'_>, run: &mut Run, is_hidden: bool) -> Result<()> {
    if std::mem::replace(&mut run.is_hidden, is_hidden) != is_hidden {
        tx.update_run(run)?;
    }
    Ok(())
}
