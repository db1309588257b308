//! Who wrote the lines that each of the branch's commits adds, for other tools' formats.

use std::ops::RangeInclusive;

use belay_history::authorship::Authorship;
use belay_history::repo::Repo;
use belay_history::{current, work};
use belay_worktree::{Commit, CommitInfo, RepoPath, Snapshot};

use super::writers::{By, Writer, Writers};
use crate::{Error, Result};

/// The lines with a known writer that one commit adds.
pub struct CommitWriters {
    /// `None` for the work that is not committed.
    pub commit: Option<(Commit, CommitInfo)>,
    pub files: Vec<FileWriters>,
}

pub struct FileWriters {
    pub path: String,
    /// In the order of the lines.
    pub ranges: Vec<(RangeInclusive<u32>, Writer)>,
}

/// The branch's own commits, oldest first, and then the uncommitted work. On the default branch
/// those are its latest commits. Merges, and commits with no known writer, are left out.
pub fn of_branch(repo: &Repo) -> Result<Vec<CommitWriters>> {
    let worktree = &repo.worktree;
    let head = worktree.head()?;
    let Some(tip) = head.commit else {
        return Err(Error::NoCommits);
    };
    let mut base = None;
    if let Some(trunk) = worktree
        .default_branch()
        .filter(|trunk| head.branch.as_ref() != Some(trunk))
    {
        // The local default branch may lag behind the remote one, or be ahead of it.
        for trunk_tip in worktree.tips(&trunk)? {
            let found = worktree.merge_base(trunk_tip.id, tip.id)?;
            if worktree.ancestry(base, found)? == belay_worktree::Ancestry::Descends {
                base = found;
            }
        }
    }
    let authorship = Authorship::open(repo)?;
    let run = current::find_run(repo, &head)?;
    let now = authorship.with_unrecorded(run.as_ref())?;
    let mut writers = Writers::new(repo, &authorship)?;
    let mut files_between =
        |before: &Snapshot, after: &Snapshot, commit: Option<&CommitInfo>| -> Result<_> {
            let changes = work::own_changes(repo, repo.objects().compare(before, after)?, &[])?;
            let mut files = Vec::new();
            for added in
                authorship.added_lines(run.as_ref().map(|run| run.id), before, after, changes)?
            {
                let lines = added
                    .lines
                    .into_iter()
                    .map(|(line, origin)| Ok((line, writers.of_committed(origin, commit)?)));
                files.extend(FileWriters::of(&added.path, lines.collect::<Result<_>>()?));
            }
            Ok(files)
        };

    let commits = worktree.commits_between(base, tip.id)?;
    let mut found = Vec::new();
    for (done, commit) in commits.iter().rev().enumerate() {
        repo.progress.report("Reading commits", done, commits.len());
        let parent = match worktree.parents(commit.id)?[..] {
            [] => None,
            [parent] if worktree.has_commit(parent) => Some(worktree.commit(parent)?),
            _ => continue,
        };
        let info = worktree.commit_info(commit.id)?;
        found.push(CommitWriters {
            files: files_between(
                &Snapshot::clean(parent),
                &Snapshot::clean(Some(*commit)),
                Some(&info),
            )?,
            commit: Some((*commit, info)),
        });
    }
    repo.progress.report("Reading commits", 0, 0);
    found.push(CommitWriters {
        commit: None,
        files: files_between(&now.committed_part(), &now, None)?,
    });
    found.retain(|commit| !commit.files.is_empty());
    Ok(found)
}

impl FileWriters {
    /// `None` if no writer is known, or the path is not text.
    fn of(path: &RepoPath, lines: Vec<(u32, Writer)>) -> Option<Self> {
        let mut ranges = Vec::<(RangeInclusive<u32>, Writer)>::new();
        for (line, writer) in lines
            .into_iter()
            .filter(|(_, writer)| writer.by != By::Unknown)
        {
            match ranges.last_mut() {
                Some((range, last)) if range.end() + 1 == line && *last == writer => {
                    *range = *range.start()..=line
                }
                _ => ranges.push((line..=line, writer)),
            }
        }
        let path = path.as_path().to_str()?.to_owned();
        (!ranges.is_empty()).then_some(Self { path, ranges })
    }
}
