//! What a check's result depends on, as one digest.

use belay_records::{Digest, canonical_digest};
use belay_worktree::{GitId, ReportPattern, Scope, Snapshot};
use serde_json::json;

use super::definition::{CheckDefinition, CheckName};
use crate::{Repo, Result};

/// A check, declared or ad hoc, among the declared ones.
#[derive(Debug, Clone)]
pub(crate) struct Check {
    pub name: Option<CheckName>,
    pub definition: CheckDefinition,
    /// Every declared check's report.
    pub(super) reports: Vec<ReportPattern>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Inputs {
    /// The tree narrowed by `paths` and `exclude`.
    pub narrowed: GitId,
    pub digest: Digest,
    /// Why the digest does not stand for the content. Such inputs are never fresh.
    pub unpinned: Vec<String>,
}

impl Check {
    pub fn new(
        name: Option<CheckName>,
        definition: CheckDefinition,
        reports: &[ReportPattern],
    ) -> Self {
        let reports = reports
            .iter()
            .cloned()
            .chain(definition.reports())
            .collect();
        Self {
            name,
            definition,
            reports,
        }
    }

    pub fn title(&self) -> &str {
        self.name.as_ref().map_or("check", CheckName::as_str)
    }

    pub fn scope(&self) -> Scope {
        Scope::new(
            &self.definition.paths,
            &self.definition.exclude,
            &self.reports,
        )
    }

    pub fn whole_tree(&self) -> Scope {
        Scope::new(&[], &[], &self.reports)
    }
}

impl Repo {
    /// A remark on each of `paths` that matches nothing: a misspelt one hides every edit it was
    /// meant to catch. It may also name a file that is yet to be written, so the result stands.
    pub(super) fn idle_patterns(&self, check: &Check, snapshot: &Snapshot) -> Result<Vec<String>> {
        let mut remarks = Vec::new();
        for pattern in check
            .definition
            .paths
            .iter()
            .filter(|p| !p.starts_with('!'))
        {
            let scope = Scope::new(std::slice::from_ref(pattern), &[], &check.reports);
            if self.objects().tree_id(snapshot, &scope)?.is_empty_tree() {
                remarks.push(format!(
                    "`{pattern}` in `paths` matches no file, seen from the root"
                ));
            }
        }
        Ok(remarks)
    }

    /// `snapshot` is pinned, or that of a commit.
    pub(crate) fn inputs(&self, check: &Check, snapshot: &Snapshot) -> Result<Inputs> {
        let (scope, definition) = (check.scope(), &check.definition);
        let narrowed = self.objects().tree_id(snapshot, &scope)?;
        let unpinned = snapshot.unpinned(&scope).into_iter();
        let mut unpinned: Vec<_> = unpinned
            .map(|(path, why)| format!("{path}: {why}"))
            .collect();
        // A slip of the pen would otherwise keep a result fresh for ever.
        if narrowed.is_empty_tree()
            && !(definition.paths.is_empty() && definition.exclude.is_empty())
        {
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
}
