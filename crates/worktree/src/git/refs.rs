//! Reading references and reflogs, however the repository stores them.

use gix::bstr::ByteSlice;

use crate::{Commit, Error, GitId, Head, Result, Worktree};

/// One line of a reflog.
pub(crate) struct ReflogEntry {
    pub to: GitId,
    /// Seconds since 1970.
    pub at: i64,
    pub message: String,
}

impl ReflogEntry {
    /// The branches, or commits, that a checkout went from and to.
    pub fn checkout(&self) -> Option<(&str, &str)> {
        let names = self.message.strip_prefix("checkout: moving from ")?;
        names.split_once(" to ")
    }
}

impl Worktree {
    pub fn head(&self) -> Result<Head> {
        let (branch, id) = match (&self.reftable, &self.repo) {
            (Some(reftable), _) => reftable.head()?,
            (None, Some(repo)) => {
                let mut head = repo.head().map_err(Error::repository)?;
                let branch = head.referent_name().map(|name| name.shorten().to_string());
                let id = head.try_peel_to_id().map_err(Error::repository)?;
                (branch, id.map(|id| GitId(id.detach())))
            }
            (None, None) => (None, None),
        };
        let commit = id.map(|id| self.commit(id)).transpose()?;
        Ok(Head { commit, branch })
    }

    /// The commit that a revision such as `origin/main` names.
    pub fn revision(&self, name: &str) -> Option<Commit> {
        let id = match &self.reftable {
            Some(reftable) => reftable.commit_named(name)?,
            None => {
                let found = self.repo.as_ref()?.rev_parse_single(name).ok()?;
                GitId(found.object().ok()?.peel_to_commit().ok()?.id)
            }
        };
        self.commit(id).ok()
    }

    /// The object that the reference with this full name points to.
    pub(crate) fn tip(&self, reference: &str) -> Option<GitId> {
        if let Some(reftable) = &self.reftable {
            return Some(reftable.find(reference)?.id);
        }
        let mut reference = self.repo.as_ref()?.find_reference(reference).ok()?;
        Some(GitId(reference.peel_to_id().ok()?.detach()))
    }

    /// The full name that a symbolic reference stands for.
    pub(crate) fn symbolic_target(&self, reference: &str) -> Option<String> {
        if let Some(reftable) = &self.reftable {
            return reftable.find(reference)?.target;
        }
        let reference = self.repo.as_ref()?.find_reference(reference).ok()?;
        Some(reference.target().try_name()?.as_bstr().to_string())
    }

    /// The full name and the object of each reference below `prefix`, such as `refs/heads/`.
    pub fn references(&self, prefix: &str) -> Vec<(String, GitId)> {
        if let Some(reftable) = &self.reftable {
            let listed = reftable.list(prefix).unwrap_or_default().into_iter();
            return listed.map(|one| (one.name, one.id)).collect();
        }
        let Some(Ok(references)) = self.repo.as_ref().map(gix::Repository::references) else {
            return Vec::new();
        };
        let found = references.prefixed(prefix).into_iter().flatten().flatten();
        found
            .filter_map(|mut one| {
                let name = one.name().as_bstr().to_str_lossy().into_owned();
                Some((name, GitId(one.peel_to_id().ok()?.detach())))
            })
            .collect()
    }

    /// The reflog of `reference`, oldest first. Empty where git keeps none.
    pub(crate) fn reflog(&self, reference: &str) -> Vec<ReflogEntry> {
        if let Some(reftable) = &self.reftable {
            return reftable.reflog(reference);
        }
        let mut buffer = Vec::new();
        let repo = self.repo.as_ref();
        let log = repo.and_then(|repo| repo.refs.reflog_iter(reference, &mut buffer).ok()?);
        let lines = log.into_iter().flatten().flatten();
        lines
            .map(|line| ReflogEntry {
                to: GitId(line.new_oid()),
                at: line.signature.seconds(),
                message: line.message.to_string(),
            })
            .collect()
    }
}
