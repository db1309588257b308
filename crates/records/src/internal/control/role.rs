//! A role's manifest: what the role is for, and what it may do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{BrokenRule, repeats};
use super::{Category, Ignored, Path, Permit, RoleName, Token};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Role {
    #[serde(default, skip_serializing)]
    pub schema: Ignored,
    pub name: RoleName,
    pub kind: RoleKind,
    #[serde(default)]
    pub owns: Vec<Category>,
    #[serde(default)]
    pub shadows: Vec<Category>,
    #[serde(default)]
    pub lens: Lens,
    #[schemars(length(min = 1))]
    pub intents: Vec<IntentSpec>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Lens {
    pub scope: Scope,
    /// With none, it may raise any.
    pub raises: Vec<Category>,
}

/// The changes that concern a reviewing Role. With no `paths`, all that `exclude` leaves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scope {
    pub paths: Vec<Path>,
    pub exclude: Vec<Path>,
    pub always: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IntentSpec {
    pub name: Intent,
    pub tier: Tier,
    pub permitted_effects: Vec<Permit>,
    pub budget_class: Token,
    /// The folder that has its `cases.toml`, from the manifest's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evals: Option<Path>,
}

control_codes! {
    pub enum RoleKind: "kind of role" {
        Author = "author",
        /// A change must pass its review.
        Reviewer = "reviewer",
        /// A reviewer that is responsible for some categories of finding.
        Owner = "owner",
        /// Its result is stored, and has no effects.
        Shadow = "shadow",
        /// Its findings are kept, and stop nothing.
        Advisor = "advisor",
    }

    /// What a job is meant to do.
    pub enum Intent: "intent" {
        Implement = "implement",
        FixChecks = "fix-checks",
        FixFindings = "fix-findings",
        ResolveConflicts = "resolve-conflicts",
        /// Make the changes that a person has asked for.
        Revise = "revise",
        ReviewChange = "review-change",
        AdjudicateFindings = "adjudicate-findings",
    }

    pub enum Tier: "tier" {
        Standard = "standard",
        Deep = "deep",
    }
}

impl RoleKind {
    /// Whether its review can keep a change from converging.
    pub fn is_binding(self) -> bool {
        matches!(self, Self::Reviewer | Self::Owner)
    }
}

impl Intent {
    /// Whether a job with this intent changes files.
    pub fn edits(self) -> bool {
        !matches!(self, Self::ReviewChange | Self::AdjudicateFindings)
    }
}

impl Role {
    pub fn intent(&self, name: Intent) -> Option<&IntentSpec> {
        self.intents.iter().find(|intent| intent.name == name)
    }

    pub(super) fn broken_rules(&self) -> Vec<BrokenRule> {
        let is_author = self.kind == RoleKind::Author;
        let mut broken = repeats(
            "/intents",
            self.intents.iter().map(|intent| intent.name).enumerate(),
        );
        let mut refuse = |is_broken: bool, pointer: String, rule: &str, hint: &'static str| {
            broken.extend(is_broken.then(|| BrokenRule::new(pointer, rule, hint)));
        };
        refuse(
            is_author && !self.owns.is_empty(),
            "/owns".to_owned(),
            "an author owns no category, or it would judge its own work",
            "Remove `owns`.",
        );
        for (position, intent) in self.intents.iter().enumerate() {
            let effects = || format!("/intents/{position}/permitted_effects");
            let permits = |permit| intent.permitted_effects.contains(&permit);
            refuse(
                intent.name.edits() != is_author,
                format!("/intents/{position}/name"),
                "an author implements and fixes, and every other kind reviews",
                "Change the intent, or the role's `kind`.",
            );
            refuse(
                self.kind == RoleKind::Shadow && !intent.permitted_effects.is_empty(),
                effects(),
                "a shadow has no effects",
                "Leave the list empty.",
            );
            refuse(
                permits(if is_author {
                    Permit::SubmitReview
                } else {
                    Permit::Commit
                }),
                effects(),
                "an author submits no review, and no other kind commits",
                "Remove that effect.",
            );
            refuse(
                self.kind.is_binding()
                    && intent.name == Intent::ReviewChange
                    && !permits(Permit::SubmitReview),
                effects(),
                "a change waits for this review, so it must be permitted submit_review",
                "Add it, or make the role a shadow.",
            );
        }
        broken
    }
}
