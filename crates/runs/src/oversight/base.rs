//! The settings on the base branch, which no change under judgement can loosen.

use std::collections::BTreeMap;

use belay_records::Digest;
use belay_records::internal::control::RoleName;
use belay_worktree::{Ancestry, Commit, GitId, Worktree};

use crate::config::{Config, FILE_NAME};
use crate::{CheckName, DriveSettings, Error, ForgeSettings, Repo, Result, RoleSettings};

#[derive(Debug, Clone)]
pub struct BaseConfig {
    /// With its name for people. Before the first commit there is none, and the files are read.
    at: Option<(String, Commit)>,
    config: Config,
    digest: Digest,
    is_on_default_branch: bool,
}

impl BaseConfig {
    pub fn commit(&self) -> Option<GitId> {
        self.at.as_ref().map(|(_, commit)| commit.id)
    }

    /// `belay.toml at main`
    pub fn label(&self) -> String {
        self.at.as_ref().map_or(FILE_NAME.to_owned(), |(name, _)| {
            format!("{FILE_NAME} at {name}")
        })
    }

    /// Otherwise it is whatever the main worktree has checked out.
    pub fn is_on_default_branch(&self) -> bool {
        self.is_on_default_branch
    }

    /// Each check's folder, and the commands that it is made of.
    pub fn check_commands(&self) -> Vec<(String, String)> {
        let commands = |check: crate::check::Check| {
            let crate::check::CheckDefinition {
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

    pub(crate) fn allowed_secrets(&self) -> &[String] {
        &self.config.secrets.allow
    }

    pub fn drive(&self) -> &DriveSettings {
        &self.config.drive
    }

    pub fn forge(&self) -> &ForgeSettings {
        &self.config.forge
    }

    /// Of the text of `belay.toml`.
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

impl Repo {
    /// At the tip of the default branch, or else at the main worktree's HEAD.
    pub fn base_branch(&self) -> Result<BaseConfig> {
        let at = match self.trunk()? {
            Some(trunk) if !trunk.tips.is_empty() => {
                return Ok(BaseConfig {
                    is_on_default_branch: true,
                    ..self.read_base(Some((trunk.name, trunk.tips[0])))?
                });
            }
            _ => {
                let root = self
                    .worktree
                    .root_of("")
                    .unwrap_or_else(|| self.root().to_owned());
                let head = Worktree::discover(&root)?.head()?;
                head.commit
                    .map(|commit| (head.branch.unwrap_or_else(|| "HEAD".to_owned()), commit))
            }
        };
        self.read_base(at)
    }

    /// That of `origin`, unless the branch here has all of it.
    pub fn shared_base(&self) -> Result<BaseConfig> {
        let Some((name, shared)) = self.worktree.default_branch().zip(self.origin_tip()) else {
            return self.base_branch();
        };
        let own = self.worktree.revision(&format!("refs/heads/{name}"));
        match self
            .worktree
            .ancestry(Some(shared.id), own.map(|own| own.id))?
        {
            Ancestry::Descends => self.base_branch(),
            _ => Ok(BaseConfig {
                is_on_default_branch: true,
                ..self.read_base(Some((format!("origin/{name}"), shared)))?
            }),
        }
    }

    pub fn base_at(&self, revision: &str) -> Result<BaseConfig> {
        let commit = self
            .worktree
            .revision(revision)
            .ok_or_else(|| Error::UnknownRevision(revision.to_owned()))?;
        self.read_base(Some((revision.to_owned(), commit)))
    }

    fn read_base(&self, at: Option<(String, Commit)>) -> Result<BaseConfig> {
        let mut base = BaseConfig {
            at,
            config: Config::default(),
            digest: Digest::of(b""),
            is_on_default_branch: false,
        };
        let (label, text) = self.base_text(&base, FILE_NAME)?;
        let text = text.unwrap_or_default();
        (base.config, base.digest) = (Config::parse(&label, &text)?, Digest::of(text.as_bytes()));
        Ok(base)
    }

    /// What to call the file in messages, and its text if it exists.
    pub fn base_text(&self, base: &BaseConfig, path: &str) -> Result<(String, Option<String>)> {
        self.text_at(base.revision(), path)
    }

    /// From here on, whatever the worktree's own `belay.toml` says counts for nothing. `criteria`
    /// are commands that join the declared checks.
    pub fn adopt(&mut self, base: &BaseConfig, criteria: &[(CheckName, String)]) {
        let mut config = base.config.clone();
        for (name, command) in criteria {
            config.add_check(name.clone(), command.clone());
        }
        self.replace_config(config);
    }
}
