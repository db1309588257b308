//! The settings on the base branch, which the change that is being judged cannot loosen.

use std::collections::BTreeMap;

use belay_records::Digest;
use belay_records::internal::control::RoleName;
use belay_worktree::{Ancestry, Commit, GitId, Worktree};

use crate::config::checks::{Check, CheckDefinition, CheckName};
use crate::config::drive::{DriveSettings, RoleSettings};
use crate::config::forge::ForgeSettings;
use crate::config::{Config, FILE_NAME};
use crate::repo::Repo;
use crate::{Error, Result, committed_text, lifecycle};

/// `belay.toml` as the base branch has it.
#[derive(Debug, Clone)]
pub struct BaseConfig {
    /// The commit and its display name. `None` before the first commit, when the worktree is read.
    at: Option<(String, Commit)>,
    config: Config,
    digest: Digest,
    is_on_default_branch: bool,
}

impl BaseConfig {
    pub fn commit(&self) -> Option<GitId> {
        self.at.as_ref().map(|(_, commit)| commit.id)
    }

    /// The file's name for messages, as in `belay.toml at main`.
    pub fn label(&self) -> String {
        self.at.as_ref().map_or(FILE_NAME.to_owned(), |(name, _)| {
            format!("{FILE_NAME} at {name}")
        })
    }

    /// Whether this was read from the default branch, rather than from some other commit.
    pub fn is_on_default_branch(&self) -> bool {
        self.is_on_default_branch
    }

    /// Each check's folder, and the commands that it is made of.
    pub fn check_commands(&self) -> Vec<(String, String)> {
        let commands = |check: Check| {
            let CheckDefinition {
                run,
                prepare,
                setup,
                cwd,
                ..
            } = check.definition;
            let cwd = cwd.map_or(".".to_owned(), |cwd| cwd.0);
            [Some(run), prepare, setup]
                .into_iter()
                .flatten()
                .map(move |command| (cwd.clone(), command))
        };
        self.config
            .declared()
            .into_iter()
            .flat_map(commands)
            .collect()
    }

    pub fn allowed_secrets(&self) -> &[String] {
        &self.config.secrets.allow
    }

    pub fn drive(&self) -> &DriveSettings {
        &self.config.drive
    }

    pub fn forge(&self) -> &ForgeSettings {
        &self.config.forge
    }

    /// The digest of the text of `belay.toml`.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn roles(&self) -> &BTreeMap<RoleName, RoleSettings> {
        &self.config.roles
    }

    fn revision(&self) -> Option<(&str, Commit)> {
        self.at
            .as_ref()
            .map(|(name, commit)| (name.as_str(), *commit))
    }
}

/// Reads the settings at the tip of the default branch, or else at the main worktree's HEAD.
pub fn base_branch(repo: &Repo) -> Result<BaseConfig> {
    let at = match lifecycle::default_branch(repo)? {
        Some(trunk) if !trunk.tips.is_empty() => {
            return Ok(BaseConfig {
                is_on_default_branch: true,
                ..read_base(repo, Some((trunk.name, trunk.tips[0])))?
            });
        }
        _ => {
            let root = repo
                .worktree
                .root_of("")
                .unwrap_or_else(|| repo.root().to_owned());
            let head = Worktree::discover(&root)?.head()?;
            head.commit
                .map(|commit| (head.branch.unwrap_or_else(|| "HEAD".to_owned()), commit))
        }
    };
    read_base(repo, at)
}

/// Reads the settings on `origin`'s default branch, or on the local one if that contains it.
pub fn shared_base(repo: &Repo) -> Result<BaseConfig> {
    let Some((name, shared)) = repo
        .worktree
        .default_branch()
        .zip(lifecycle::origin_tip(repo))
    else {
        return base_branch(repo);
    };
    let own = repo.worktree.revision(&format!("refs/heads/{name}"));
    match repo
        .worktree
        .ancestry(Some(shared.id), own.map(|own| own.id))?
    {
        Ancestry::Descends => base_branch(repo),
        _ => Ok(BaseConfig {
            is_on_default_branch: true,
            ..read_base(repo, Some((format!("origin/{name}"), shared)))?
        }),
    }
}

pub fn base_at(repo: &Repo, revision: &str) -> Result<BaseConfig> {
    let commit = repo
        .worktree
        .revision(revision)
        .ok_or_else(|| Error::UnknownRevision(revision.to_owned()))?;
    read_base(repo, Some((revision.to_owned(), commit)))
}

fn read_base(repo: &Repo, at: Option<(String, Commit)>) -> Result<BaseConfig> {
    let mut base = BaseConfig {
        at,
        config: Config::default(),
        digest: Digest::of(b""),
        is_on_default_branch: false,
    };
    let (label, text) = base_text(repo, &base, FILE_NAME)?;
    let text = text.unwrap_or_default();
    (base.config, base.digest) = (Config::parse(&label, &text)?, Digest::of(text.as_bytes()));
    Ok(base)
}

/// A label for messages and the text of the file at `path` in the base, if it exists there.
pub fn base_text(repo: &Repo, base: &BaseConfig, path: &str) -> Result<(String, Option<String>)> {
    committed_text::text_at(repo, base.revision(), path)
}

/// Makes `repo` use the base's settings instead of the worktree's own `belay.toml`. `criteria` are
/// commands that are added to the declared checks.
pub fn adopt(repo: &mut Repo, base: &BaseConfig, criteria: &[(CheckName, String)]) {
    let mut config = base.config.clone();
    for (name, command) in criteria {
        config.add_check(name.clone(), command.clone());
    }
    repo.replace_config(config);
}
