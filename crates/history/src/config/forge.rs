//! `[forge]` in a repository's settings, and `[forges]` in the user's.

use std::collections::BTreeMap;

use belay_council::Name;
use belay_records::codes;
use belay_records::internal::control::{ForgeKind, MergeMethod};
use serde::Deserialize;

use super::UserConfig;
use crate::Result;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    pub ready_label: String,
    pub pull_requests: Served,
    /// The statuses that count. With none named, all that are reported.
    pub required: Option<Vec<String>>,
    pub merge: Merging,
    pub merge_method: MergeMethod,
    /// Apps under which Belay writes.
    pub accounts: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgeEntry {
    pub kind: ForgeKind,
    pub url: String,
    pub token_env: Option<String>,
    /// Repositories, as `OWNER/NAME`.
    #[serde(default)]
    pub write: Vec<String>,
}

codes! {
    pub enum Served: "choice of pull requests" {
        Labelled = "labelled",
        All = "all",
    }

}

codes! {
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
    pub(crate) fn vet(&self) -> std::result::Result<(), &'static str> {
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
