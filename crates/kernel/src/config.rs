//! What a repository has settled about how its items move.

use alloc::vec::Vec;

use belay_records::internal::control::{Feed, Intent, Lifecycle, Role, RoleName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Config {
    pub bounds: Bounds,
    pub lifecycle: Lifecycle,
    /// Of an issue, around that of its change.
    pub issues: Lifecycle,
    /// A pull request of the repository's own is merged without a person's answer.
    pub merges_itself: bool,
    /// The manifests. A Role with none is built in: it has every Intent, and its review binds.
    pub roles: Vec<Role>,
}

/// All but `at_once` are for one item, until a person renews them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// Faults of the item in one Intent, and repeats of one act.
    pub attempts: u32,
    pub rounds: u32,
    pub runs: u32,
    pub at_once: u32,
    pub changed_lines: u32,
    pub max_cost_usd: f64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            attempts: 3,
            rounds: 3,
            runs: 10,
            at_once: 4,
            changed_lines: 4000,
            max_cost_usd: 20.0,
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            bounds: Bounds::default(),
            lifecycle: table(include_str!("../tables/change.json")),
            issues: table(include_str!("../tables/issue.json")),
            merges_itself: false,
            roles: Vec::new(),
        }
    }
}

impl Config {
    fn manifest(&self, name: &RoleName) -> Option<&Role> {
        self.roles.iter().find(|role| role.name == *name)
    }

    pub(crate) fn declares(&self, role: &RoleName, intent: Intent) -> bool {
        self.manifest(role)
            .is_none_or(|role| role.intent(intent).is_some())
    }

    pub fn is_binding(&self, role: &RoleName) -> bool {
        self.manifest(role)
            .is_none_or(|role| role.kind.is_binding())
    }
}

pub fn built_in_feed() -> Feed {
    table(include_str!("../tables/feed.json"))
}

#[expect(
    clippy::expect_used,
    reason = "the tables are constant, and a test validates them"
)]
fn table<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_str(text).expect("Belay's own table is valid")
}
