//! `[drive]` and `[roles]`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use belay_council::{Name, Usd};
use belay_records::internal::control::{RoleName, Token};
use belay_records::internal::{Agent, Timeout};
use serde::Deserialize;

use super::UserConfig;
use super::checks::RelativePath;
use crate::Result;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriveSettings {
    pub author: Option<RoleName>,
    pub attempts: Option<NonZeroU32>,
    pub rounds: Option<NonZeroU32>,
    pub runs: Option<NonZeroU32>,
    pub at_once: Option<NonZeroU32>,
    pub changed_lines: Option<NonZeroU32>,
    #[serde(deserialize_with = "ceiling")]
    pub max_cost: Option<Usd>,
    /// For one job, by its Intent's budget class.
    pub budgets: BTreeMap<Token, Usd>,
    pub timeout: Option<Timeout>,
    /// Besides those that always are.
    pub protected: Vec<String>,
    pub feed: Option<RelativePath>,
    pub lifecycle: Option<RelativePath>,
}

/// In the user's own file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OwnDriveSettings {
    pub author: Option<RoleName>,
    #[serde(deserialize_with = "ceiling")]
    pub max_cost: Option<Usd>,
    pub worktrees: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleSettings {
    pub agent: Option<Agent>,
    /// For the agent, after Belay's own.
    pub args: Vec<String>,
    pub command: Vec<String>,
    /// For a reviewing Role that is a council.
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
