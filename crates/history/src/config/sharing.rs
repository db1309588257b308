//! `[remotes]` and `[team]` in the user's settings, and `[repository]` in a repository's.

use belay_records::internal::Timeout;
use serde::Deserialize;

/// One `[remotes.NAME]` table: a place that runs are pushed to and pulled from.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteEntry {
    pub url: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub key_id_env: Option<String>,
    pub secret_env: Option<String>,
}

/// `[team]`: the database through which a team's workers coordinate.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TeamEntry {
    pub url: String,
    pub password_env: Option<String>,
    pub lease: Option<Timeout>,
}

/// `[repository]`: the name by which other machines know this repository.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositorySettings {
    pub name: Option<String>,
}
