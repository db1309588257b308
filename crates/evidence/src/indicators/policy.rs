//! Which checks must pass, and whose signature counts.

use std::path::Path;

use belay_history::config::checks::{Check, CheckName};
use belay_history::config::{self, Config};
use belay_history::repo::Repo;
use belay_history::{approved_rules, committed_text};
use belay_worktree::{Commit, ReportPatterns};

use crate::signing::signers::{SIGNERS_FILE, Signers};
use crate::{Error, Result};

/// The checks and signers that a verification goes by.
pub struct Policy {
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

    /// The check called `name`, if the policy declares it.
    pub fn declared(&self, name: Option<&CheckName>) -> Option<&Check> {
        self.checks
            .iter()
            .find(|check| name.is_some() && check.name.as_ref() == name)
    }
}

/// Reads the checks and reviews that count from the commit `at`, or else from the worktree. With a
/// commit, the change that is being verified cannot loosen the policy.
pub fn policy(repo: &Repo, at: Option<(&str, Commit)>, signers: Signers) -> Result<Policy> {
    let (source, text) = committed_text::text_at(repo, at, config::FILE_NAME)?;
    let mut config = Config::parse(&source, &text.unwrap_or_default())?;
    if at.is_none() && !approved_rules::unapproved_changes(repo).is_empty() {
        config.clone_from(&repo.config);
    }

    Ok(Policy::of(&config, source, signers))
}

/// Reads the signers from `file`, or else from the commit `at`, or else from the worktree.
pub fn signers(repo: &Repo, at: Option<(&str, Commit)>, file: Option<&Path>) -> Result<Signers> {
    let (label, text) = match file {
        None => committed_text::text_at(repo, at, SIGNERS_FILE)?,
        Some(path) => {
            let label = path.display().to_string();
            let text = config::read_text(&repo.location.dir.join(path), &label)?;
            let text = text.ok_or_else(|| Error::Signers(format!("{label} does not exist")))?;
            (label, Some(text))
        }
    };
    Signers::parse(&label, &text.unwrap_or_default(), repo.now())
}
