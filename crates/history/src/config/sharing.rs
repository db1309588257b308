//! `[remotes]` and `[team]` in the user's settings, and `[repository]` in a repository's.

use belay_records::internal::Timeout;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteEntry {
    pub url: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub key_id_env: Option<String>,
    pub secret_env: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TeamEntry {
    pub url: String,
    pub password_env: Option<String>,
    pub lease: Option<Timeout>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RepositorySettings {
    pub name: Option<String>,
}
