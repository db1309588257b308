//! Finding secrets in a task's commits, and in the work that its next commit would hold.

use std::collections::HashSet;
use std::io::Write;

use belay_documents::encoding::decode_lossy;
use belay_history::lifecycle::{self, bundle_path};
use belay_history::redaction::Privacy;
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::{Error, Result, current, pinned_step, scan, steps};
use belay_store::Run;
use belay_worktree::{Ancestry, Entry, GitId, RepoPath, Snapshot};

use crate::files::{Outgoing, Screen};
use crate::secret::Secret;

const MESSAGE: &str = "a commit message";

/// A commit, or the uncommitted work, with the paths that it adds or changes.
struct Addition {
    commit: Option<GitId>,
    files: Snapshot,
    paths: Vec<RepoPath>,
}

/// Finds the secrets and private files in the task's own commits and in its uncommitted work.
/// `pushed` is a commit that a forge has already.
pub fn secrets_in_task(repo: &Repo, run: &Run, pushed: Option<GitId>) -> Result<Vec<Secret>> {
    let now = scan::read_only(repo, run)?.snapshot;
    let mut additions = own_commits(repo, run, &now, pushed)?;
    additions.push(uncommitted(repo, &now)?);
    let mut secrets = Vec::new();
    for (_, secret) in find(repo, run, &now, pushed, &additions)? {
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    Ok(secrets)
}

/// Like [`secrets_in_task`], but only for the commits that lead to `now`. Each secret is returned
/// with its commit.
pub fn secrets_in_commits(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
    pushed: Option<GitId>,
) -> Result<Vec<(Option<GitId>, Secret)>> {
    let commits = own_commits(repo, run, now, pushed)?;
    find(repo, run, now, pushed, &commits)
}

/// Takes every commit with a secret off the task's branch, and all that follow it. Their work stays
/// in the files. Returns what was found in them.
pub fn uncommit_secrets(
    repo: &Repo,
    run: &Run,
    branch: Option<&str>,
    pushed: Option<GitId>,
) -> Result<Vec<Secret>> {
    let worktree = &repo.worktree;
    let is_on_branch = branch.map_or(Ok(false), |name| current::is_on_task_branch(repo, name))?;
    if !is_on_branch || worktree.operation().is_some() {
        return Ok(Vec::new());
    }
    let now = scan::read_only(repo, run)?.snapshot;
    let found = secrets_in_commits(repo, run, &now, pushed)?;
    let mut tip = now.commit.map(|commit| commit.id);
    for (commit, _) in &found {
        while let Some(id) = tip
            && worktree.ancestry(*commit, tip)? == Ancestry::Descends
        {
            tip = worktree.parents(id)?.first().copied();
        }
    }
    if !found.is_empty()
        && let Some(tip) = tip
    {
        worktree.uncommit_to(tip)?;
        pinned_step::take(repo, Cause::Checkpoint)?;
    }
    Ok(found.into_iter().map(|(_, secret)| secret).collect())
}

/// The commits that lead to `now`, except those that the run began with and those that the default
/// branch or a forge has.
fn own_commits(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
    pushed: Option<GitId>,
) -> Result<Vec<Addition>> {
    let worktree = &repo.worktree;
    let objects = repo.objects();
    let Some(tip) = now.commit else {
        return Ok(Vec::new());
    };
    let trunk = lifecycle::default_branch(repo)?
        .into_iter()
        .flat_map(|trunk| trunk.tips);
    let others = trunk.chain(steps::numbered(repo, run, 1)?.commit);
    let others: Vec<_> = others.map(|commit| commit.id).chain(pushed).collect();
    let mut additions = Vec::new();
    for id in worktree.commits_beyond(tip.id, &others)? {
        let files = Snapshot::clean(Some(worktree.commit(id)?));
        let parents = worktree.parents(id)?.into_iter();
        let parents = parents.map(|parent| worktree.commit(parent));
        let parents = parents.collect::<belay_worktree::Result<Vec<_>>>()?;
        let mut paths = Vec::new();
        for change in objects.compare(&Snapshot::clean(parents.first().copied()), &files)? {
            let is_merged_in = |other| {
                let theirs = objects.committed(Some(other), &change.path);
                theirs.is_ok_and(|theirs| theirs == change.after)
            };
            if !parents.iter().copied().skip(1).any(is_merged_in) {
                paths.push(change.path);
            }
        }
        additions.push(Addition {
            commit: Some(id),
            files,
            paths,
        });
    }
    Ok(additions)
}

fn uncommitted(repo: &Repo, now: &Snapshot) -> Result<Addition> {
    let reports = repo.config.reports();
    let objects = repo.objects();
    let merged = lifecycle::default_branch_being_merged(repo)?;
    let is_merged_in = |path: &RepoPath| {
        let entries = merged.and_then(|merged| {
            objects
                .committed(Some(merged), path)
                .ok()
                .zip(objects.entry(now, path).ok())
        });
        entries.is_some_and(|(theirs, ours)| theirs.is_same_to_git(&ours))
    };
    let paths = now.uncommitted().map(|(path, _)| path.clone());
    Ok(Addition {
        commit: None,
        paths: paths
            .filter(|path| !reports.contains(path) && !is_merged_in(path))
            .collect(),
        files: now.clone(),
    })
}

fn find(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
    pushed: Option<GitId>,
    additions: &[Addition],
) -> Result<Vec<(Option<GitId>, Secret)>> {
    let mut found = Vec::new();
    let has_nothing = |addition: &Addition| addition.commit.is_none() && addition.paths.is_empty();
    if additions.iter().all(has_nothing) {
        return Ok(found);
    }
    let base = published(repo, run, now, pushed)?;
    let other_paths: Vec<_> = additions.iter().flat_map(|it| it.paths.clone()).collect();
    let outgoing = Outgoing {
        other_paths: &other_paths,
        ..Outgoing::new(run, &base, now)
    };
    let screen = Screen::new(repo, &outgoing)?;
    let objects = repo.objects();
    let own_bundle = bundle_path(&run.slug)?;
    for Addition {
        commit,
        files,
        paths,
    } in additions
    {
        if let Some(id) = *commit
            && (screen.first_secret(&repo.worktree.commit_message(id)?)?).is_some()
        {
            found.push((*commit, Secret::all_of(MESSAGE, Privacy::Secret)));
        }
        let filtered = objects.filtered_in(files, &paths.iter().collect())?;
        // The bundle was screened when it was written, and its signatures look like keys.
        for path in paths.iter().filter(|path| **path != own_bundle) {
            if objects.entry(files, path)? == Entry::Skipped(belay_worktree::SkipReason::Bulk) {
                found.push((*commit, Secret::all_of(path, Privacy::Bulk)));
                continue;
            }
            let is_filtered = filtered.contains(path);
            let is_published = objects.entry(&base, path)? != Entry::Absent;
            let is_harmless = |privacy| match privacy {
                _ if is_filtered => true,
                Privacy::EnvironmentFile | Privacy::Credentials => is_published,
                privacy => privacy == Privacy::LeftAlone,
            };
            let write = |out: &mut dyn Write| write_as_stored(repo, files, path, is_filtered, out);
            let secret = screen.scan(path, write, is_harmless)?;
            found.extend(secret.map(|secret| (*commit, secret)));
        }
    }
    Ok(found)
}

/// The newest commit in the history of `now` that others have: the one that the run began on, or a
/// later one from the default branch or a forge.
fn published(repo: &Repo, run: &Run, now: &Snapshot, pushed: Option<GitId>) -> Result<Snapshot> {
    if let Some(merged) = lifecycle::default_branch_being_merged(repo)? {
        return Ok(Snapshot::clean(Some(merged)));
    }
    let worktree = &repo.worktree;
    let mut base = steps::numbered(repo, run, 1)?.commit;
    let trunk = lifecycle::default_branch(repo)?
        .into_iter()
        .flat_map(|trunk| trunk.tips);
    let pushed = pushed.filter(|id| worktree.has_commit(*id));
    for other in trunk.map(|tip| tip.id).chain(pushed) {
        if let Some(head) = now.commit
            && let Some(fork) = worktree.merge_base(head.id, other)?
            && worktree.ancestry(base.map(|base| base.id), Some(fork))? == Ancestry::Descends
        {
            base = Some(worktree.commit(fork)?);
        }
    }
    Ok(Snapshot::clean(base))
}

/// Writes what a commit would hold at `path`. For a file with a git filter, it writes only the
/// lines that the filter leaves readable.
fn write_as_stored(
    repo: &Repo,
    files: &Snapshot,
    path: &RepoPath,
    is_filtered: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let objects = repo.objects();
    let written = match objects.entry(files, path)? {
        Entry::File(file) if is_filtered => {
            let plain = objects.text_at(files, path)?.unwrap_or_default();
            let stored = objects.as_stored(files, path, &file)?;
            out.write_all(lines_left_in_clear(&stored, &plain).as_bytes())
        }
        Entry::File(file) => match objects.write_file(files, path, &file, out) {
            // LFS content that is not here cannot be pushed from here.
            Err(belay_worktree::Error::ContentMissing(_)) => Ok(()),
            written => return Ok(written?),
        },
        // The file is too large for a step to hold, but git would commit it.
        Entry::Skipped(belay_worktree::SkipReason::TooLarge) => {
            let file = std::fs::File::open(repo.root().join(path.as_path()));
            file.and_then(|mut file| std::io::copy(&mut file, out).map(drop))
        }
        _ => Ok(()),
    };
    written.map_err(Error::file(path.as_path()))
}

/// `stored` with the lines that `plain` lacks blanked. They are ciphertext, which looks like keys.
fn lines_left_in_clear(stored: &[u8], plain: &[u8]) -> String {
    let stored = decode_lossy(stored);
    let plain = decode_lossy(plain);
    let plain: HashSet<_> = plain.lines().map(str::trim).collect();
    let lines = stored.lines().map(str::trim);
    let lines = lines.map(|line| if plain.contains(line) { line } else { "" });
    lines.flat_map(|line| [line, "\n"]).collect()
}
