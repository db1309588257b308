//! Verifying several bundles, each against the commit that it is about.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_evidence::check::process::Listener;
use belay_evidence::indicators::policy;
use belay_history::repo::Repo;
use belay_records::Bundle;
use belay_worktree::{Ancestry, Commit, Entry, GitId, RepoPath, Snapshot};
use serde::Serialize;

use super::{
    Finding, FindingCode, Verification, VerifyRequest, commit_named, named_policy, verify_under,
};
use crate::{Error, Result};

/// The result of verifying several bundles.
#[derive(Debug, Serialize)]
pub struct ArchiveVerification {
    pub ok: bool,
    pub bundles: Vec<BundleVerification>,
    /// What is wrong apart from any bundle: that there is none.
    pub findings: Vec<Finding>,
}

/// The result for one of several bundles.
#[derive(Debug, Serialize)]
pub struct BundleVerification {
    pub path: String,
    /// The commit that it was compared with.
    pub commit: GitId,
    #[serde(flatten)]
    pub verification: Verification,
}

impl ArchiveVerification {
    /// `if_empty` is the finding for no bundles, which must never read as success.
    fn of(bundles: Vec<BundleVerification>, if_empty: String) -> Self {
        let findings = Vec::from_iter(bundles.is_empty().then_some(Finding {
            code: FindingCode::NoBundle,
            message: if_empty,
        }));
        Self {
            ok: findings.is_empty() && bundles.iter().all(|bundle| bundle.verification.ok),
            bundles,
            findings,
        }
    }
}

/// Verifies each bundle in `folder` at the commit that brought it, or at HEAD if none did.
///
/// The checks and reviews are those of that commit, since later rules cannot bind earlier work.
/// The signers are today's, so that a key that was since removed authenticates nothing.
pub fn verify_folder(
    repo: &Repo,
    folder: &Path,
    request: &VerifyRequest,
    listener: &mut dyn Listener,
) -> Result<ArchiveVerification> {
    let tip = commit_named(repo, request.at.as_deref().unwrap_or("HEAD"))?;
    let files = json_files(repo, folder)?;
    let in_repo = |file: &PathBuf| repo.repo_path(file).ok().flatten();
    let brought = commits_that_brought(repo, tip, files.iter().filter_map(in_repo))?;
    let named_policy = named_policy(repo, request)?;
    let signers = policy::signers(repo, named_policy, request.signers.as_deref())?;
    let mut bundles = Vec::new();
    for file in files {
        let commit = in_repo(&file).and_then(|path| brought.get(&path).copied());
        let commit = commit.unwrap_or(tip);
        let id = commit.id.to_string();
        let rules @ (revision, _) = named_policy.unwrap_or((&id, commit));
        let policy = policy::policy(repo, Some(rules), signers.clone())?;
        let request = VerifyRequest {
            what: Some(file.clone()),
            at: Some(id.clone()),
            policy: Some(revision.to_owned()),
            ..request.clone()
        };
        bundles.push(BundleVerification {
            path: file.display().to_string(),
            commit: commit.id,
            verification: verify_under(repo, &request, &policy, listener)?.fail_unless_bundle(),
        });
    }
    let if_empty = format!("{} has no .json file", folder.display());
    Ok(ArchiveVerification::of(bundles, if_empty))
}

/// Verifies the bundles that HEAD has added or changed since it left `base`, by the policy of
/// `base`. They are replayed, unless the request says what to require instead.
///
/// The last one is compared with HEAD, so that no commit after it goes unverified.
pub fn verify_since(
    repo: &Repo,
    base: &str,
    request: &VerifyRequest,
    listener: &mut dyn Listener,
) -> Result<ArchiveVerification> {
    let worktree = &repo.worktree;
    let tip = commit_named(repo, "HEAD")?;
    let Some(fork) = worktree.merge_base(tip.id, commit_named(repo, base)?.id)? else {
        return Err(Error::usage(
            format!("HEAD and {base} have no commit in common in this clone"),
            "If it is shallow, run `git fetch --unshallow`.",
        ));
    };
    let [before, after] = [worktree.commit(fork)?, tip].map(|it| Snapshot::clean(Some(it)));
    let changes = repo.objects().compare(&before, &after)?.into_iter();
    let paths = changes.map(|change| change.path);
    let brought = commits_that_brought(repo, tip, paths.filter(RepoPath::is_bundle))?;
    let mut bundles = Vec::new();
    for (path, commit) in &brought {
        let mut is_last = true;
        for other in brought.values().filter(|other| *other != commit) {
            is_last &= worktree.ancestry(Some(commit.id), Some(other.id))? != Ancestry::Descends;
        }
        let commit = if is_last { tip } else { *commit };
        let request = VerifyRequest {
            what: Some(repo.root().join(path.as_path())),
            at: Some(commit.id.to_string()),
            policy: Some(request.policy.as_deref().unwrap_or(base).to_owned()),
            replay: request.replay || request.require.is_none(),
            ..request.clone()
        };
        bundles.push(BundleVerification {
            path: path.to_string(),
            commit: commit.id,
            verification: super::verify(repo, &request, listener)?.fail_unless_bundle(),
        });
    }
    let if_empty = format!(
        "no commit since {base} brings one to {}. Run `belay close`, and push its commit",
        Bundle::FOLDER
    );
    Ok(ArchiveVerification::of(bundles, if_empty))
}

/// For each of `paths` that `tip` has, the commit in which the file became what it is now. A merge
/// brings nothing that one of its parents had.
pub(crate) fn commits_that_brought(
    repo: &Repo,
    tip: Commit,
    paths: impl IntoIterator<Item = RepoPath>,
) -> Result<BTreeMap<RepoPath, Commit>> {
    let objects = repo.objects();
    let mut present = Vec::new();
    for path in paths {
        if objects.committed(Some(tip), &path)? != Entry::Absent {
            present.push(path);
        }
    }
    let mut brought = BTreeMap::new();
    // The paths go down the history together, so that each commit is read once.
    let mut pending = vec![(tip, present)];
    while let Some((commit, mut paths)) = pending.pop() {
        let mut parents = repo.worktree.parents(commit.id)?;
        // A shallow clone lacks the parents of its oldest commits.
        parents.retain(|parent| repo.worktree.has_commit(*parent));
        for parent in parents {
            if paths.is_empty() {
                break;
            }
            let parent = repo.worktree.commit(parent)?;
            let [before, after] = [parent, commit].map(|it| Snapshot::clean(Some(it)));
            let changes = objects.compare(&before, &after)?;
            let is_same = |path: &mut RepoPath| changes.iter().all(|change| change.path != *path);
            pending.push((parent, paths.extract_if(.., is_same).collect()));
        }
        brought.extend(paths.into_iter().map(|path| (path, commit)));
    }
    Ok(brought)
}

/// The `.json` files directly in `folder`, in the order of their names.
fn json_files(repo: &Repo, folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = repo.location.dir.join(folder).read_dir();
    let mut files = Vec::new();
    for entry in entries.map_err(Error::file(folder))? {
        files.push(folder.join(entry.map_err(Error::file(folder))?.file_name()));
    }
    files.retain(|file| {
        file.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json"))
    });
    files.sort();
    Ok(files)
}
