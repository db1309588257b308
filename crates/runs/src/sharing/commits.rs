//! The commits of a shared task. They travel with its steps, since its branch is pushed nowhere.

use std::path::Path;

use belay_store::Run;
use belay_worktree::GitId;

use super::Secret;
use super::reference::Commits;
use crate::review::is_environment_file;
use crate::{Result, Step, Workspace};

const MESSAGE: &str = "a commit message";

impl Workspace {
    /// What it has committed since its first step, unless that is `known` already.
    pub(super) fn pack_commits(
        &self,
        run: &Run,
        last: &Step,
        known: Option<Commits>,
    ) -> Result<Option<std::result::Result<Commits, Secret>>> {
        let ends = self
            .step(run, 1)?
            .commit
            .zip(last.commit)
            .map(|(base, tip)| (base.id, tip.id));
        let is_news = |(base, tip): &(GitId, GitId)| {
            base != tip
                && known.is_none_or(|known| known.tip != *tip)
                && self.worktree.has_commit(*tip)
        };
        let Some((base, tip)) = ends.filter(is_news) else {
            return Ok(None);
        };
        if let Some(secret) = self.secret_in_commits(&String::from_utf8_lossy(
            &self.worktree.commits_as_text(base, tip)?,
        ))? {
            return Ok(Some(Err(secret)));
        }
        let pack = self
            .worktree
            .pack_commits(base, tip, &self.store().scratch_dir()?)?;
        Ok(Some(Ok(Commits {
            tip,
            pack: self.store().put_blob(&mut &pack[..])?.0,
        })))
    }

    fn secret_in_commits(&self, log: &str) -> Result<Option<Secret>> {
        let (secret_lines, mut path) = (self.secret_lines(log)?, MESSAGE);
        for (number, line) in (1..).zip(log.lines()) {
            let is_secret = match line.strip_prefix("+++ ") {
                Some(name)
                    if let Some(name) = name.trim_matches(['"', '\t']).strip_prefix("b/") =>
                {
                    path = name;
                    is_environment_file(Path::new(name))
                }
                _ => {
                    !line.starts_with(['-', '@'])
                        && secret_lines
                            .binary_search_by_key(&number, |(number, _)| *number)
                            .is_ok()
                }
            };
            if is_secret {
                let path = if line.starts_with('+') { path } else { MESSAGE };
                return Ok(Some(Secret {
                    path: path.to_owned(),
                    line: None,
                }));
            }
        }
        Ok(None)
    }

    /// Gives them to git, once it has the commit that they follow.
    pub(super) fn unpack_commits(&self, run: &Run, commits: Commits) -> Result<()> {
        let has_base = self
            .step(run, 1)?
            .commit
            .is_some_and(|base| self.worktree.has_commit(base.id));
        let mut pack = Vec::new();
        if has_base
            && !self.worktree.has_commit(commits.tip)
            && self.store().copy_blob(&commits.pack, &mut pack)?
        {
            self.worktree
                .unpack_commits(&pack, &self.store().scratch_dir()?)?;
        }
        Ok(())
    }

    /// Of the run's first step and of `step`, those that git here lacks.
    pub(crate) fn commits_lacking(&self, run: &Run, step: &Step) -> Result<Vec<GitId>> {
        let mut commits = Vec::from_iter(
            [self.step(run, 1)?.commit, step.commit]
                .into_iter()
                .flatten()
                .map(|commit| commit.id),
        );
        commits.dedup();
        commits.retain(|id| !self.worktree.has_commit(*id));
        Ok(commits)
    }
}
