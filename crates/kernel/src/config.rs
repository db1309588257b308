//! The repository's configuration, as far as decisions depend on it.

use alloc::vec::Vec;

use belay_records::internal::control::{Act, Feed, Intent, Lifecycle, Role, RoleName, Work};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The rules by which items are decided. A stored pass holds their digest.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Config {
    pub bounds: Bounds,
    pub lifecycle: Lifecycle,
    /// The lifecycle of an issue, which applies in addition to that of its change.
    pub issues: Lifecycle,
    /// Whether a labelled pull request that is not from a fork is merged without asking a person.
    pub merges_itself: bool,
    /// The roles' manifests. A role with none is built in: it has every intent, and is binding.
    pub roles: Vec<Role>,
}

/// Limits on automatic work. All but `at_once` apply to each item separately.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// The most faults of the work in one intent, and the most repeats of one act.
    pub attempts: u32,
    /// The most successful jobs of one intent.
    pub rounds: u32,
    /// The most jobs of any kind.
    pub runs: u32,
    /// The most jobs that run at the same time, over all items.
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
    /// This configuration as the release with the given version of the rules had it, whose built-in
    /// lifecycle was shorter. A stored pass names its configuration by the digest of that.
    pub fn as_of(&self, rules: u32) -> Self {
        let mut config = self.clone();
        let added = [
            Work::Act(Act::MergeBase),
            Work::Intent(Intent::ResolveConflicts),
            Work::Intent(Intent::Revise),
            Work::Intent(Intent::AdjudicateFindings),
        ];
        if rules == 0 && self.lifecycle == Self::default().lifecycle {
            let transitions = &mut config.lifecycle.transitions;
            transitions
                .retain(|transition| transition.does.is_none_or(|work| !added.contains(&work)));
        }
        config
    }

    fn manifest(&self, name: &RoleName) -> Option<&Role> {
        self.roles.iter().find(|role| role.name == *name)
    }

    pub(crate) fn declares(&self, role: &RoleName, intent: Intent) -> bool {
        self.manifest(role)
            .is_none_or(|role| role.intent(intent).is_some())
    }

    /// Whether a change needs this role's review in order to converge.
    pub fn is_binding(&self, role: &RoleName) -> bool {
        self.manifest(role)
            .is_none_or(|role| role.kind.is_binding())
    }
}

/// The feed table that applies unless the repository has its own.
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
