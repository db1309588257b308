//! What a check's result depends on, as one digest.

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_records::{Digest, canonical_digest};
use belay_worktree::{GitId, Scope, Snapshot};
use serde_json::json;

use crate::Result;

/// The content and definition that a check's result depends on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inputs {
    /// The tree narrowed by `paths` and `exclude`.
    pub narrowed: GitId,
    pub digest: Digest,
    /// Why the digest does not identify the content, if it does not. Such inputs are never fresh.
    pub unpinned: Vec<String>,
}

/// A remark for each pattern in `paths` that matches no file, since a typo there hides edits. It is
/// only a remark because the pattern may name a file that is yet to be written.
pub(crate) fn unmatched_patterns(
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

/// Computes the inputs of `check` in `snapshot`, which must be pinned or that of a commit.
pub fn inputs(repo: &Repo, check: &Check, snapshot: &Snapshot) -> Result<Inputs> {
    let scope = check.scope();
    let definition = &check.definition;
    let narrowed = repo.objects().tree_id(snapshot, &scope)?;
    let unpinned = snapshot.unpinned(&scope).into_iter();
    let mut unpinned: Vec<_> = unpinned
        .map(|(path, why)| format!("{path}: {why}"))
        .collect();
    // A typo would otherwise keep a result fresh for ever.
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
