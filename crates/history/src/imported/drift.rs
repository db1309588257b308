//! How the worktree has moved since an imported checkpoint, which knows it only by a hash.

use std::path::{Path, PathBuf};

use belay_worktree::{Ancestry, Commit, Entry, RepoPath};
use serde_json::Value;

use super::ImportedRun;
use crate::Result;
use crate::drift::Drift;
use crate::repo::Repo;
use crate::scan::ScanSinceStep;
use crate::step::Reason;

/// The commit of the run's last checkpoint, if git has it.
pub fn commit_of(repo: &Repo, run: &ImportedRun) -> Option<Commit> {
    let id = run.last()["fingerprint"]["git"]["head"]
        .as_str()?
        .parse()
        .ok();
    repo.worktree
        .commit(id.filter(|id| repo.worktree.has_commit(*id))?)
        .ok()
}

/// Like [`crate::drift::drift`], but compares with the last checkpoint of an imported run.
pub fn imported_drift(
    repo: &Repo,
    run: &ImportedRun,
    since_step: &ScanSinceStep,
) -> Result<(Drift, Vec<Reason>)> {
    let git = &run.last()["fingerprint"]["git"];
    if !repo.worktree.is_repository() {
        // Without git, such a checkpoint says nothing about the files.
        let reason = if git["head"].is_null() {
            Reason::HistoryUnknown
        } else {
            Reason::RepositoryMissing
        };
        return Ok((Drift::Diverged, vec![reason]));
    }
    let commit = commit_of(repo, run);
    let [old, new] = [commit, since_step.head.commit].map(|commit| commit.map(|commit| commit.id));
    // A branch with no commit yet is a known place; a checkpoint from outside git has none.
    let is_placed = old.is_some() || git["head"].is_null() && run.branch().is_some();
    let is_same_commit = is_placed && old == new;

    // Belay's own scan also sees what git's settings keep out of `git status`.
    let ours = since_step.scan.snapshot.dirty_hash();
    let is_same_content = match git["dirtyHash"].as_str() {
        None => !run.was_dirty() && ours.is_none(),
        // A checkpoint that Belay exported in another clone has Belay's own kind of hash.
        Some(then) if ours.is_some_and(|now| now.to_string() == then) => true,
        Some(then) => repo
            .worktree
            .status_digest()?
            .is_some_and(|now| now.to_string() == then),
    };
    let is_missing = artifacts(run.last()).any(|path| !has_artifact(repo, path, commit));
    if is_same_commit
        && is_same_content
        && run.branch() == since_step.head.branch.as_deref()
        && !is_missing
    {
        return Ok((Drift::Clean, Vec::new()));
    }

    let mut reasons = Vec::new();
    reasons.extend((!is_same_content && ours.is_some()).then_some(Reason::FilesChanged));
    reasons.extend(match repo.worktree.ancestry(old, new)? {
        Ancestry::Descends if is_placed => None,
        Ancestry::Rewritten => Some(Reason::HistoryRewritten),
        Ancestry::Descends | Ancestry::Unknown => Some(Reason::HistoryUnknown),
    });
    if !is_same_content && ours.is_none() && is_placed {
        // Commits that change no file cannot hold what was uncommitted.
        let [then, now] =
            [commit, since_step.head.commit].map(|commit| commit.map(|commit| commit.tree));
        reasons.extend((then == now).then_some(Reason::WorkLost));
    }
    reasons.extend(is_missing.then_some(Reason::ArtifactMissing));
    reasons.extend(since_step.head.branch.is_none().then_some(Reason::Detached));
    reasons.extend(
        repo.worktree
            .operation()
            .map(|_| Reason::OperationInProgress),
    );
    Ok(if reasons.is_empty() {
        (Drift::Advanced, reasons)
    } else {
        (Drift::Diverged, reasons)
    })
}

/// Whether the artifact at `path` exists. An imported path may be absolute, in a checkout that was
/// elsewhere. Its longest suffix that exists here, or did in `commit`, is taken as the file meant,
/// rather than another file of the same name or the other checkout's copy.
fn has_artifact(repo: &Repo, path: &Path, commit: Option<Commit>) -> bool {
    if path.is_relative() || path.starts_with(repo.root()) {
        return repo.root().join(path).exists();
    }
    let names: Vec<_> = path.iter().collect();
    let endings = (1..names.len()).filter_map(|start| {
        RepoPath::new(
            PathBuf::from_iter(&names[start..])
                .as_os_str()
                .as_encoded_bytes(),
        )
    });
    for ending in endings {
        if repo.root().join(ending.as_path()).exists() {
            return true;
        } else if !matches!(repo.objects().committed(commit, &ending), Ok(Entry::Absent)) {
            return false;
        }
    }
    path.exists()
}

fn artifacts(checkpoint: &Value) -> impl Iterator<Item = &Path> {
    let by_role = checkpoint["fingerprint"]["phaseArtifacts"].as_object();
    let paths = by_role.into_iter().flatten().flat_map(|(_, paths)| {
        paths
            .as_array()
            .map_or(std::slice::from_ref(paths), Vec::as_slice)
    });
    paths.filter_map(Value::as_str).map(Path::new)
}
