//! The kinds of document, and telling them apart.

use serde_json::Value;

use crate::codes;
use crate::internal::control::Class;

codes! {
    /// A format that Belay reads and writes.
    #[non_exhaustive]
    pub enum DocumentKind: "kind of document" {
        /// A closed run; see [`Bundle`](crate::Bundle).
        RunBundle = "run-bundle",
        /// One step; see [`Checkpoint`](crate::Checkpoint).
        Checkpoint = "checkpoint",
        /// One execution; see [`Receipt`](crate::Receipt).
        RunRecord = "run-record",
        /// The manifest of one round of review.
        CouncilRun = "council-run",
        /// What a Role is given.
        Task = "task",
        /// What a Role returns.
        Result = "result",
        /// What came of a Result's effects.
        Applied = "applied",
        /// How a job ended.
        Outcome = "outcome",
        /// What the kernel was given, and what it decided.
        Pass = "pass",
        /// What the feed says of a pass as a whole.
        ViewMeta = "view-meta",
        /// The feed.
        ViewItems = "view-items",
        /// What the kernel is told of one item.
        Facts = "facts",
        /// What it says of one item.
        Decision = "decision",
        /// A defect, as it was posted.
        Finding = "finding",
        /// The manifest of a Role.
        Role = "role",
        /// The table of who acts next.
        Feed = "feed",
        /// The states of an item, and who moves it on.
        Lifecycle = "lifecycle",
    }
}

/// The top-level keys that are typical of each kind, and of no other.
const KEYS: [(DocumentKind, &[&str]); 7] = [
    (DocumentKind::Role, &["intents", "kind", "lens"]),
    (DocumentKind::Feed, &["next_actor", "decision_required"]),
    (DocumentKind::Lifecycle, &["initial", "transitions"]),
    (
        DocumentKind::RunBundle,
        &["meta", "index", "working_notes", "review_history"],
    ),
    (
        DocumentKind::Checkpoint,
        &[
            "featureCode",
            "fingerprint",
            "trigger",
            "phase",
            "soft",
            "artifactIds",
        ],
    ),
    (
        DocumentKind::RunRecord,
        &[
            "producer",
            "route",
            "artifacts",
            "capture",
            "checks",
            "savedAt",
        ],
    ),
    (
        DocumentKind::CouncilRun,
        &["schemaVersion", "bench", "chair", "stages", "labelMap"],
    ),
];

impl DocumentKind {
    /// The kind that `document` is meant to be, even if it is not valid.
    ///
    /// ```
    /// use belay_records::DocumentKind;
    /// use serde_json::json;
    ///
    /// let unfinished = json!({ "meta": { "slug": "add-retry" } });
    /// assert_eq!(DocumentKind::of(&unfinished), Some(DocumentKind::RunBundle));
    /// assert_eq!(DocumentKind::of(&json!({ "name": "left-pad" })), None);
    /// ```
    pub fn of(document: &Value) -> Option<Self> {
        if document["type"] == "council-run" {
            return Some(Self::CouncilRun);
        }
        if document["schema"]
            .as_str()
            .is_some_and(|name| name.starts_with("law.run/"))
        {
            return Some(Self::RunRecord);
        }
        let named = document["schema"]
            .as_str()
            .and_then(|name| name.split_once('/')?.0.parse().ok());
        if let Some(kind) = named.filter(|kind| Class::of(*kind).is_some()) {
            return Some(kind);
        }
        let count = |keys: &[&str]| {
            keys.iter()
                .filter(|key| document.get(key).is_some())
                .count()
        };
        let (kind, keys) = KEYS.into_iter().max_by_key(|(_, keys)| count(keys))?;
        let has_part = document["meta"]
            .get("slug")
            .or(document["index"].get("artifacts"))
            .is_some();
        (count(keys) >= 2)
            .then_some(kind)
            .or(has_part.then_some(Self::RunBundle))
    }
}
