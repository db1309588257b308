//! `[forge]` in a repository's settings, and `[forges]` in the user's.

use std::collections::BTreeMap;

use belay_council::Name;
use belay_records::codes;
use belay_records::internal::control::{ForgeKind, MergeMethod};
use serde::Deserialize;

use super::UserConfig;
use crate::Result;

/// `[forge]` in `belay.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    pub ready_label: String,
    pub pull_requests: Served,
    /// The names of the statuses that a merge waits for. `None` means all that are reported.
    pub required: Option<Vec<String>>,
    pub merge: Merging,
    pub merge_method: MergeMethod,
    /// The app accounts that Belay writes as, such as `my-app[bot]`.
    pub accounts: Vec<String>,
}

/// One `[forges.NAME]` table in the user's `config.toml`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgeEntry {
    pub kind: ForgeKind,
    pub url: String,
    pub token_env: Option<String>,
    /// The repositories that Belay may write to, as `OWNER/NAME`.
    #[serde(default)]
    pub write: Vec<String>,
}

codes! {
    /// Which pull requests the controller works on.
    pub enum Served: "choice of pull requests" {
        Labelled = "labelled",
        All = "all",
    }

}

codes! {
    /// Whether a person or the controller merges a finished pull request.
    pub enum Merging: "way of merging" {
        Person = "person",
        Auto = "auto",
    }
}

impl Default for ForgeSettings {
    fn default() -> Self {
        Self {
            ready_label: "belay".to_owned(),
            pull_requests: Served::Labelled,
            required: None,
            merge: Merging::Person,
            merge_method: MergeMethod::Merge,
            accounts: Vec::new(),
        }
    }
}

impl ForgeSettings {
    pub(crate) fn validate(&self) -> std::result::Result<(), &'static str> {
        if self.ready_label.trim().is_empty() {
            Err("`ready_label` in [forge] is empty")
        } else if self.merge == Merging::Auto && self.required.is_none() {
            Err(
                "`merge = \"auto\"` could merge before CI has begun, so it needs `required` in [forge]: the statuses to wait for, or []",
            )
        } else {
            Ok(())
        }
    }
}

pub fn user_forges() -> Result<BTreeMap<Name, ForgeEntry>> {
    UserConfig::load().map(|user| user.forges)
}
