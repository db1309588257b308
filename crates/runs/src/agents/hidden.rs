//! A run that a hook opened stays out of sight, and can change its name, until its first edit.

use belay_records::Slug;
use belay_store::{EntryKind, Run};
use belay_worktree::Head;

use crate::{Repo, Result, Step};

impl Repo {
    /// Gives a hidden run the name that a new one would get. Call inside a transaction.
    pub(crate) fn rename_hidden(
        &self,
        run: &mut Run,
        head: &Head,
        topic: Option<&Slug>,
    ) -> Result<()> {
        if !run.is_hidden {
            return Ok(());
        }
        let store = self.store();
        // A receipt is signed with the name, and `--run` shows that someone relies on it.
        let is_named = self.location.run.is_some()
            || store
                .last_entry::<serde::de::IgnoredAny>(run.id, EntryKind::Receipt)?
                .is_some();
        let has_better = topic.is_some() || self.is_on_feature_branch(head.branch.as_deref());
        let wanted = self.wanted_name(head, topic);
        if is_named || !has_better || run.slug == wanted {
            return Ok(());
        }
        let is_numbered = (2..100).any(|number| wanted.numbered(number) == run.slug);
        if !is_numbered {
            run.slug = self.free_slug(&wanted, |_| false)?;
            store.update_run(run)?;
            for mut step in store.entries::<Step>(run.id, EntryKind::Step)? {
                step.checkpoint.feature_code = run.slug.to_string();
                store.replace_step(run.id, step.number, &step)?;
            }
        }
        Ok(())
    }

    /// Call inside a transaction.
    pub(crate) fn set_hidden(&self, run: &mut Run, is_hidden: bool) -> Result<()> {
        if std::mem::replace(&mut run.is_hidden, is_hidden) != is_hidden {
            self.store().update_run(run)?;
        }
        Ok(())
    }
}
