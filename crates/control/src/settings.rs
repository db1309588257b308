//! Loading the controller's settings from the base branch and the user's configuration.

use std::num::NonZeroU32;
use std::time::Duration;

use belay_documents::source::Source;
use belay_history::base_config;
use belay_history::base_config::BaseConfig;
use belay_history::config::checks::RelativePath;
use belay_history::config::drive::{OwnDriveSettings, user_drive_settings};
use belay_history::config::forge::Merging;
use belay_history::repo::Repo;
use belay_kernel::{Bounds, Config, built_in_feed};
use belay_records::internal::control::{ConfigRef, Feed, Intent, RoleName, Token};
use belay_records::{DocumentKind, canonical_digest};
use belay_worktree::Scope;
use serde::de::DeserializeOwned;

use crate::protected::protected;
use crate::role::{Role, load_roles};
use crate::{Error, Explain, Link, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Settings {
    pub base: BaseConfig,
    pub own: OwnDriveSettings,
    pub kernel: Config,
    pub feed: Feed,
    pub roles: Vec<Role>,
    pub protected: Scope,
    pub explain: Explain,
}

impl Settings {
    pub fn load(repo: &Repo, explain: Explain) -> Result<Self> {
        // Writes to a forge speak for the team, so use its rules, which this clone may lag behind.
        let base = match Link::find(repo) {
            Ok(Some(link)) if link.may_write => base_config::shared_base(repo),
            _ => base_config::base_branch(repo),
        };
        let base = base.map_err(|error| match error {
            belay_history::Error::Config(cause) => Error::settings(cause, "Correct the file."),
            other => other.into(),
        })?;
        Self::of(repo, base, explain)
    }

    pub fn of(repo: &Repo, base: BaseConfig, explain: Explain) -> Result<Self> {
        let (drive, (own, own_roles)) = (base.drive(), user_drive_settings()?);
        let roles = load_roles(repo, &base, own_roles)?;
        let mut kernel = Config::default();
        let defaults = Bounds::default();
        let or = |given: Option<NonZeroU32>, fallback| given.map_or(fallback, u32::from);
        kernel.bounds = Bounds {
            attempts: or(drive.attempts, defaults.attempts),
            rounds: or(drive.rounds, defaults.rounds),
            runs: or(drive.runs, defaults.runs),
            at_once: or(drive.at_once, defaults.at_once),
            changed_lines: or(drive.changed_lines, defaults.changed_lines),
            max_cost_usd: drive.max_cost.map_or(defaults.max_cost_usd, f64::from),
        };
        kernel.merges_itself = base.forge().merge == Merging::Auto;
        if let Some(place) = &drive.lifecycle {
            kernel.lifecycle = read_table(repo, &base, place, DocumentKind::Lifecycle)?;
        }
        kernel.roles = roles
            .iter()
            .filter(|role| role.file.is_some())
            .map(|role| role.manifest.clone())
            .collect();
        let feed = drive
            .feed
            .as_ref()
            .map(|place| read_table(repo, &base, place, DocumentKind::Feed));

        Ok(Self {
            feed: feed.transpose()?.unwrap_or_else(built_in_feed),
            protected: protected(&base, &roles),
            base,
            explain,
            own,
            kernel,
            roles,
        })
    }

    pub fn reference(&self) -> Result<ConfigRef> {
        Ok(ConfigRef {
            digest: canonical_digest(&self.kernel)?,
            commit: self
                .base
                .commit()
                .map(|id| Token::from_text(&id.to_string())),
        })
    }

    /// The configured author: the user's, or else the repository's.
    pub fn author(&self) -> Option<RoleName> {
        self.own.author.clone().or(self.base.drive().author.clone())
    }

    pub fn role(&self, name: &RoleName) -> Result<&Role> {
        self.role_among("role", name, |_| true)
    }

    pub fn role_among(
        &self,
        what: &'static str,
        name: &RoleName,
        fits: fn(&Role) -> bool,
    ) -> Result<&Role> {
        let fitting = || self.roles.iter().filter(|role| fits(role));
        fitting()
            .find(|role| role.name() == name)
            .ok_or_else(|| Error::UnknownRole {
                what,
                name: name.clone(),
                known: fitting().map(|role| role.name().clone()).collect(),
            })
    }

    /// The US dollars that one job may spend: its budget class's limit, but at most `left_usd`.
    pub fn budget(&self, role: &Role, intent: Intent, left_usd: f64) -> f64 {
        let class = role
            .manifest
            .intent(intent)
            .and_then(|spec| self.base.drive().budgets.get(&spec.budget_class));
        class.map_or(left_usd, |budget| left_usd.min((*budget).into()))
    }

    /// The time limit for one job of a program, and for a check that has no timeout of its own.
    pub fn timeout(&self) -> Duration {
        self.base
            .drive()
            .timeout
            .as_ref()
            .map_or(DEFAULT_TIMEOUT, |timeout| timeout.duration)
    }
}

/// Reads a file of the base branch. Returns its label for messages, and its text.
pub(crate) fn read_file(repo: &Repo, base: &BaseConfig, path: &str) -> Result<(String, String)> {
    match base_config::base_text(repo, base, path)? {
        (label, Some(text)) => Ok((label, text)),
        (label, None) => Err(Error::settings(
            format!("there is no {label}"),
            "Add the file, or correct its path.",
        )),
    }
}

pub(crate) fn read_table<T: DeserializeOwned>(
    repo: &Repo,
    base: &BaseConfig,
    place: &RelativePath,
    kind: DocumentKind,
) -> Result<T> {
    let (label, text) = read_file(repo, base, &place.to_string())?;
    let table = Source::of_text(label, text).only(kind);
    table.map_err(|diagnostic| Error::settings(diagnostic.to_string(), &diagnostic.hint))
}
