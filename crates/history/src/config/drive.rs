//! The `[drive]` and `[roles]` tables, which configure the controller.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use belay_agents::HeadlessAgent;
use belay_council::{Name, Usd};
use belay_records::internal::Timeout;
use belay_records::internal::control::{RoleName, Token};
use serde::Deserialize;

use super::UserConfig;
use super::checks::RelativePath;
use crate::Result;

/// `[drive]` in `belay.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriveSettings {
    pub author: Option<RoleName>,
    pub attempts: Option<NonZeroU32>,
    pub rounds: Option<NonZeroU32>,
    /// The most jobs that one item may have.
    pub runs: Option<NonZeroU32>,
    pub at_once: Option<NonZeroU32>,
    pub changed_lines: Option<NonZeroU32>,
    #[serde(deserialize_with = "ceiling")]
    pub max_cost: Option<Usd>,
    /// The cost limit for one job, by the budget class of its intent.
    pub budgets: BTreeMap<Token, Usd>,
    pub timeout: Option<Timeout>,
    /// Patterns for protected paths, in addition to the built-in ones.
    pub protected: Vec<String>,
    /// The message of a commit for which the author gave none. It may hold `{subject}` and `{slug}`.
    pub commit_message: Option<String>,
    pub feed: Option<RelativePath>,
    pub lifecycle: Option<RelativePath>,
}

/// `[drive]` in the user's `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OwnDriveSettings {
    pub author: Option<RoleName>,
    #[serde(deserialize_with = "ceiling")]
    pub max_cost: Option<Usd>,
    pub worktrees: Option<PathBuf>,
    /// The shell command that `drive --watch` runs when an item begins to wait for a person.
    pub notify: Option<String>,
}

/// One `[roles.NAME]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleSettings {
    pub agent: Option<HeadlessAgent>,
    /// Extra arguments for the agent, which follow Belay's own.
    pub args: Vec<String>,
    pub command: Vec<String>,
    /// The review pack, for a reviewing role that is a council.
    pub pack: Option<Name>,
    pub manifest: Option<RelativePath>,
}

fn ceiling<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> std::result::Result<Option<Usd>, D::Error> {
    match Usd::deserialize(input)? {
        Usd::ZERO => Err(serde::de::Error::custom(
            "nothing could start under a ceiling of 0",
        )),
        ceiling => Ok(Some(ceiling)),
    }
}

pub fn user_drive_settings() -> Result<(OwnDriveSettings, BTreeMap<RoleName, RoleSettings>)> {
    UserConfig::load().map(|user| (user.drive, user.roles))
}
