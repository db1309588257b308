//! The commits that a repository's branches, tags and stashes have had, so that a rewritten or a
//! deleted one can be brought back after git has pruned it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_worktree::GitId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::spare::{read_json, write_json};
use crate::{Result, Spare};

/// The tips of one copied repository, by their commit.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tips(BTreeMap<GitId, Tip>);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tip {
    /// The short name of a reference that had the commit.
    name: String,
    /// When the last such reference left it.
    left_at: Option<Timestamp>,
}

impl Tips {
    fn file(copy: &Path) -> PathBuf {
        copy.with_extension("tips.json")
    }

    pub fn read(copy: &Path) -> Self {
        read_json(&Self::file(copy)).unwrap_or_default()
    }

    /// Whether a git folder's file at `path` can hold a tip.
    pub fn are_in(path: &Path) -> bool {
        [
            "refs/heads",
            "refs/tags",
            "refs/stash",
            "packed-refs",
            "reftable",
        ]
        .iter()
        .any(|start| path.starts_with(start))
    }

    /// Notes the present `references`, by their full names, of the repository whose copy is `copy`.
    pub fn note(copy: &Path, references: Vec<(String, GitId)>) -> Result<()> {
        let mut tips = Self::read(copy);
        let now = Timestamp::now();
        for tip in tips.0.values_mut() {
            tip.left_at.get_or_insert(now);
        }
        // In reverse, so that a branch's name wins over a tag's.
        for (name, commit) in references.into_iter().rev() {
            let name = name.splitn(3, '/').last().unwrap_or_default().to_owned();
            tips.0.insert(
                commit,
                Tip {
                    name,
                    left_at: None,
                },
            );
        }
        write_json(&Self::file(copy), &tips)
    }

    /// Forgets the tips that were left before `horizon`, and returns the commits of the others.
    pub fn drop_before(copy: &Path, horizon: Timestamp) -> Result<Vec<GitId>> {
        let mut tips = Self::read(copy);
        tips.0
            .retain(|_, tip| tip.left_at.is_none_or(|at| at >= horizon));
        write_json(&Self::file(copy), &tips)?;
        Ok(tips.0.into_keys().collect())
    }

    pub fn delete(copy: &Path) {
        // A file that stays is small.
        let _ = std::fs::remove_file(Self::file(copy));
    }
}

/// A commit that a reference had, and that only the spare copy still has.
#[derive(Debug, Clone)]
pub struct PrunedTip {
    pub git_dir: PathBuf,
    pub(crate) copy: PathBuf,
    /// The short name of the branch or the tag, or `stash`.
    pub name: String,
    pub commit: GitId,
}

/// The former tips that their repository no longer has, but for those that lead to another.
pub fn pruned_tips(spare: &Spare) -> Result<Vec<PrunedTip>> {
    let mut pruned = Vec::new();
    for (name, copied) in &spare.manifest.repositories {
        let git_dir = spare.manifest.absolute(&copied.git_dir);
        let copy = spare.dir.join(name);
        let [original, copied] = [&git_dir, &copy].map(|dir| Git::at(dir));
        let mut tips = Tips::read(&copy).0;
        if !original.is_whole() || tips.is_empty() {
            continue;
        }
        for present in Git::existing(original.command(&[]), tips.keys().copied())? {
            tips.remove(&present);
        }
        let kept = Git::existing(copied.command(&[]), tips.keys().copied())?;
        let ids = Vec::from_iter(kept.iter().map(GitId::to_string));
        let arguments = ["merge-base", "--independent"]
            .into_iter()
            .chain(ids.iter().map(String::as_str));
        // Without the commits that a remote has, git may be unable to tell.
        let independent = copied.run(&Vec::from_iter(arguments)).ok();
        let is_independent = |commit: &GitId| {
            independent
                .as_ref()
                .is_none_or(|listed| listed.contains(&commit.to_string()))
        };
        for (commit, tip) in tips
            .into_iter()
            .filter(|(commit, _)| kept.contains(commit) && is_independent(commit))
        {
            pruned.push(PrunedTip {
                git_dir: git_dir.clone(),
                copy: copy.clone(),
                name: tip.name,
                commit,
            });
        }
    }
    Ok(pruned)
}

impl PrunedTip {
    /// The branch that it gets.
    pub fn branch(&self) -> String {
        format!("recovered/{}-{:.7}", self.name, self.commit)
    }

    pub fn restore(&self) -> Result<()> {
        crate::restore::add_objects(&self.copy, &self.git_dir)?;
        Git::at(&self.git_dir).set_branch(&self.branch(), self.commit)
    }
}
