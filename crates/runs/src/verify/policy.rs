//! Which checks must pass, and whose signature counts.

use std::path::Path;

use belay_worktree::{Commit, Entry, RepoPath, ReportPatterns, Snapshot};

use crate::check::Check;
use crate::config::{self, Config};
use crate::signing::{SIGNERS_FILE, Signers};
use crate::workspace::now;
use crate::{CheckName, Error, Repo, Result};

pub(crate) struct Policy {
    /// Where it was read, for messages.
    pub source: String,
    pub checks: Vec<Check>,
    pub reports: ReportPatterns,
    pub signers: Signers,
}

impl Policy {
    pub fn of(config: &Config, source: String, signers: Signers) -> Self {
        Self {
            source,
            checks: config.declared(),
            reports: config.reports(),
            signers,
        }
    }

    pub fn declared(&self, name: Option<&CheckName>) -> Option<&Check> {
        self.checks
            .iter()
            .find(|check| name.is_some() && check.name.as_ref() == name)
    }
}

impl Repo {
    /// What to call a file in messages, and its text if the commit, or else the worktree, has it.
    pub(crate) fn text_at(
        &self,
        at: Option<(&str, Commit)>,
        name: &str,
    ) -> Result<(String, Option<String>)> {
        let Some((revision, commit)) = at else {
            return Ok((
                name.to_owned(),
                config::read_text(&self.worktree.root().join(name), name)?,
            ));
        };
        let label = format!("{name} at {revision}");
        let path = RepoPath::new(name).ok_or_else(|| Error::PathOutside(name.into()))?;
        let (objects, mut bytes) = (self.objects(), Vec::new());
        let Entry::File(file) = objects.committed(Some(commit), &path)? else {
            return Ok((label, None));
        };
        if file.is_link() {
            let why = format!("{label} is a symbolic link, which is not followed in a commit");
            return Err(Error::Config(why));
        }
        objects.write_file(&Snapshot::clean(Some(commit)), &path, &file, &mut bytes)?;
        let text = config::decode(bytes, &label)?;
        Ok((label, Some(text)))
    }

    /// From a commit if one is given, so that the change under judgement cannot loosen it.
    pub(crate) fn policy(
        &self,
        at: Option<(&str, Commit)>,
        signers: Option<&Path>,
    ) -> Result<Policy> {
        let (source, text) = self.text_at(at, config::FILE_NAME)?;
        let mut config = Config::parse(&source, &text.unwrap_or_default())?;
        if at.is_none() && !self.unapproved_changes().is_empty() {
            config.clone_from(&self.config);
        }
        let (label, text) = match signers {
            None => self.text_at(at, SIGNERS_FILE)?,
            Some(path) => {
                let label = path.display().to_string();
                let text = config::read_text(&self.location.dir.join(path), &label)?;
                let text = text.ok_or_else(|| Error::Signers(format!("{label} does not exist")))?;
                (label, Some(text))
            }
        };
        let signers = Signers::parse(&label, &text.unwrap_or_default(), now())?;
        Ok(Policy::of(&config, source, signers))
    }
}
