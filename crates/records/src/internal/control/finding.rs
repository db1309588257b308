//! A finding: a defect that a reviewing role reports. The kernel never reads its text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ContentId, Path, RoleName, Tag, Token};
use crate::DocumentKind;

/// As a Role gives it, with no word on who found it, or in what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFinding {
    pub schema: Tag<{ DocumentKind::Finding as usize }>,
    pub location: Option<Location>,
    pub category: Category,
    pub severity: Severity,
    pub claim: String,
    #[serde(default)]
    pub rationale: String,
}

/// As it was posted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub schema: Tag<{ DocumentKind::Finding as usize }>,
    pub id: Token,
    pub source: Source,
    pub surface: Surface,
    pub location: Option<Location>,
    pub category: Category,
    pub severity: Severity,
    pub criterion: Option<Token>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted_from: Option<Adoption>,
    pub content_id: ContentId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub path: Path,
    pub start_line: u32,
    pub end_line: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub lens: RoleName,
    pub kind: SourceKind,
    pub actor: Token,
}

/// Where a finding is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Surface {
    #[serde(rename = "type")]
    pub kind: SurfaceType,
    pub key: Token,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    pub lens: RoleName,
    pub surface: Surface,
}

control_codes! {
    pub enum Category: "category" {
        Functional = "functional",
        Security = "security",
        Concurrency = "concurrency",
        Performance = "performance",
        Compatibility = "compatibility",
        Tests = "tests",
        Delivery = "delivery",
        /// Only a person can settle it.
        Human = "human",
        Other = "other",
    }

    /// How serious a finding is, the worst first.
    pub enum Severity: "severity" {
        Blocker = "blocker",
        Major = "major",
        Minor = "minor",
        Nit = "nit",
    }

    pub enum SourceKind: "kind of source" {
        Role = "role",
        Human = "human",
    }

    pub enum SurfaceType: "surface" {
        Review = "review",
        Thread = "thread",
        Annotation = "annotation",
    }
}

impl Category {
    /// Maps a model's free-form category to the nearest one. It never gives [`Self::Human`].
    pub fn nearest(word: &str) -> Self {
        match word.to_lowercase().as_str() {
            "correctness" => Self::Functional,
            "human" => Self::Other,
            word => word.parse().unwrap_or(Self::Other),
        }
    }
}
