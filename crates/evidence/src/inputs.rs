//! What a check's result depends on, as one digest.

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_records::{Digest, canonical_digest};
use belay_worktree::{GitId, Scope, Snapshot};
use serde_json::json;

use crate::Result;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inputs {
    /// The tree narrowed by `paths` and `exclude`.
    pub narrowed: GitId,
    pub digest: Digest,
    /// Why the digest does not stand for the content. Such inputs are never fresh.
    pub unpinned: Vec<String>,
}

/// A remark on each of `paths` that matches nothing: a misspelt one hides every edit it was
/// meant to catch. It may also name a file that is yet to be written, so the result stands.
pub(crate) fn idle_patterns(
    repo: &Repo,
    check: &Check,
    snapshot: &Snapshot,
) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for pattern in check
        .definition
        .paths
        .iter()
        .filter(|p| !p.starts_with('!'))
    {
        let scope = Scope::new(std::slice::from_ref(pattern), &[], &check.reports);
        if repo.objects().tree_id(snapshot, &scope)?.is_empty_tree() {
            remarks.push(format!(
                "`{pattern}` in `paths` matches no file, seen from the root"
            ));
        }
    }
    Ok(remarks)
}

/// `snapshot` is pinned, or that of a commit.
pub fn inputs(repo: &Repo, check: &Check, snapshot: &Snapshot) -> Result<Inputs> {
    let scope = check.scope();
    let definition = &check.definition;
    let narrowed = repo.objects().tree_id(snapshot, &scope)?;
    let unpinned = snapshot.unpinned(&scope).into_iter();
    let mut unpinned: Vec<_> = unpinned
        .map(|(path, why)| format!("{path}: {why}"))
        .collect();
    // A slip of the pen would otherwise keep a result fresh for ever.
    if narrowed.is_empty_tree() && !(definition.paths.is_empty() && definition.exclude.is_empty()) {
        unpinned.push("`paths` and `exclude` leave no file".to_owned());
    }
    let digest = canonical_digest(
        &json!({ "tree": narrowed, "check": check.name, "definition": definition }),
    )?;
    Ok(Inputs {
        narrowed,
        digest,
        unpinned,
    })
}
