//! The files that a run's phases rely on, as a checkpoint lists them.

use std::collections::HashSet;

use belay_records::{Artifact, ArtifactType, Digest, PhaseArtifacts};
use belay_store::{EntryKind, JournalEntry, Run};
use belay_worktree::Scan;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::repo::Repo;

/// A journal entry for a file that `belay attach` stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attachment {
    pub artifact: Artifact,
    /// For a file outside the worktree, the digest of its full path, which tells same names apart.
    pub(crate) outside: Option<Digest>,
}

impl JournalEntry for Attachment {
    const KIND: EntryKind = EntryKind::Attachment;
}

/// The latest attachment of each path, oldest first.
pub fn attachments(repo: &Repo, run: &Run) -> Result<Vec<Attachment>> {
    let mut attachments: Vec<Attachment> = repo.store().entries(run.id)?;
    let mut paths = HashSet::new();
    attachments.reverse();
    attachments.retain(|attachment| paths.insert(attachment.artifact.path.clone()));
    attachments.reverse();
    Ok(attachments)
}

/// The run's phase artifacts that exist on disk. An attachment takes precedence over a glob.
pub(crate) fn phase_artifacts(repo: &Repo, run: &Run, scan: &Scan) -> Result<PhaseArtifacts> {
    let find = |glob: &String| -> Vec<String> {
        let glob = glob.replace("{slug}", run.slug.as_str());
        // A file that is named without wildcards counts even if git ignores it.
        if has_file(repo, &glob) {
            return vec![glob];
        }
        let paths = scan.matching(&glob);
        paths
            .iter()
            .filter_map(|path| path.as_path().to_str())
            .map(str::to_owned)
            .collect()
    };
    let first = |glob: &Option<String>| glob.iter().flat_map(find).next();
    let attachments = attachments(repo, run)?;
    let attached = |kind| {
        let here = attachments
            .iter()
            .rev()
            .filter(|attachment| attachment.outside.is_none());
        let mut artifacts = here.map(|attachment| &attachment.artifact);
        let found =
            artifacts.find(|artifact| artifact.kind == kind && has_file(repo, &artifact.path));
        found.map(|artifact| artifact.path.clone())
    };
    let globs = &repo.config.artifacts;
    Ok(PhaseArtifacts {
        design: attached(ArtifactType::Design).or_else(|| first(&globs.design)),
        blueprint: first(&globs.blueprint),
        plan: attached(ArtifactType::Plan).or_else(|| first(&globs.plan)),
        implement_files: globs.implement_files.iter().flat_map(find).collect(),
        contracts: globs.contracts.iter().flat_map(find).collect(),
    })
}

pub fn has_file(repo: &Repo, path: &str) -> bool {
    let path = belay_worktree::RepoPath::new(path);
    path.is_some_and(|path| repo.worktree.root().join(path.as_path()).is_file())
}
