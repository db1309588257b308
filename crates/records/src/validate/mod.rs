//! Validates a document, with messages that say how to fix it.

mod explain;
mod warnings;

use std::collections::HashSet;
use std::sync::OnceLock;

use jsonschema::Validator;
use serde::Serialize;
use serde_json::Value;

use crate::internal::control::broken_rules;
use crate::{DocumentKind, codes, schema};

/// The most values in a document whose errors are all listed. An error takes far more memory than
/// the value that it is about.
pub(crate) const VALUE_LIMIT: usize = 250_000;
/// The same limit for objects, outside a bundle: there, one empty object can lack a dozen keys.
const OBJECT_LIMIT: usize = 40_000;
/// The same limit for the bytes of all pointers. Each error has one, which repeats every key above
/// it.
const POINTER_BYTES_LIMIT: usize = 32 << 20;

/// One thing that is wrong with a document, or doubtful.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What kind of problem it is.
    pub code: ProblemCode,
    /// A JSON Pointer to the value. For a missing key it is to the object that lacks it.
    pub pointer: String,
    /// What was expected, and what is there. It quotes the document, so escape it for display.
    pub message: String,
    /// How to mend it.
    pub hint: String,
    /// True for a wrong value under a key that may be left out.
    #[serde(skip)]
    pub(crate) is_optional: bool,
}

codes! {
    /// What is wrong. The first four are errors; the others are [warnings](Self::is_warning).
    #[non_exhaustive]
    pub enum ProblemCode: "problem" {
        /// A required key is absent.
        MissingKey = "missing_key",
        /// A closed object has a key that the format does not know.
        UnknownKey = "unknown_key",
        /// A value has the wrong type, form or range.
        WrongValue = "wrong_value",
        /// It fits the schema, and breaks a rule of its kind that a schema cannot state.
        BrokenRule = "broken_rule",
        /// `meta` and `index` name different runs.
        SlugsDiffer = "slugs_differ",
        /// `rounds` is not the length of `per_round`.
        RoundsDiffer = "rounds_differ",
        /// `final_verdict` is not that of the last round.
        VerdictsDiffer = "verdicts_differ",
        /// A `schema_version` above 2, which the schema takes for legacy.
        FutureVersion = "future_version",
        /// Both `sharedServer` and `sharedServerUnavailable`.
        ServerBothWays = "server_both_ways",
        /// `droppedMembers` is empty instead of absent.
        NoneDropped = "none_dropped",
        /// A `confidence` without the trigger `resume-sync`.
        StrayConfidence = "stray_confidence",
        /// The critic is not on the bench.
        CriticOffBench = "critic_off_bench",
        /// A `complete` capture lists something as `missing`.
        CompleteButMissing = "complete_but_missing",
    }
}

impl ProblemCode {
    /// Whether the document is valid all the same.
    pub fn is_warning(self) -> bool {
        !matches!(
            self,
            Self::MissingKey | Self::UnknownKey | Self::WrongValue | Self::BrokenRule
        )
    }
}

impl Problem {
    fn new(
        code: ProblemCode,
        pointer: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            code,
            pointer: pointer.into(),
            message: message.into(),
            hint: hint.into(),
            is_optional: false,
        }
    }
}

/// Everything that is wrong with `document`: errors, then warnings. It is valid by the format's
/// published schema, date and URI formats included, exactly when there is no error. Of a document
/// with more than 250,000 values, or of one that is no bundle and has more than 40,000 objects, only
/// the first error is found.
///
/// ```
/// use belay_records::{DocumentKind, ProblemCode, validate};
/// use serde_json::json;
///
/// let bundle = json!({
///     "meta": { "slug": "add-retry", "state": "done", "created_at": "2026-01-31" },
///     "index": { "artifacts": [] },
/// });
/// let problems = validate(DocumentKind::RunBundle, &bundle);
/// assert_eq!(problems[0].code, ProblemCode::WrongValue);
/// assert_eq!(problems[0].pointer, "/meta/state");
/// assert_eq!(problems[0].message, r#"expected "active" or "archived", found "done""#);
/// ```
pub fn validate(kind: DocumentKind, document: &Value) -> Vec<Problem> {
    let mut problems = if is_huge(kind, document) {
        first_error(kind, document)
    } else {
        errors(kind, document)
    };
    if problems.is_empty() {
        let broken = broken_rules(kind, document).into_iter();
        problems.extend(broken.map(|broken| {
            Problem::new(
                ProblemCode::BrokenRule,
                broken.pointer,
                broken.rule,
                broken.hint,
            )
        }));
    }
    problems.extend(warnings::find(kind, document));
    problems
}

/// Whether listing all of its errors could take too much memory.
pub(crate) fn is_huge(kind: DocumentKind, document: &Value) -> bool {
    let mut size = Size::default();
    size.add(document, 0);
    size.values > VALUE_LIMIT
        || size.pointer_bytes > POINTER_BYTES_LIMIT
        || size.objects > OBJECT_LIMIT && kind != DocumentKind::RunBundle
}

#[derive(Default)]
struct Size {
    values: usize,
    objects: usize,
    /// The total length of the pointers to all the values.
    pointer_bytes: usize,
}

impl Size {
    fn add(&mut self, value: &Value, pointer_length: usize) {
        self.values += 1;
        self.pointer_bytes = self.pointer_bytes.saturating_add(pointer_length);
        match value {
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.add(item, pointer_length + 1)),
            Value::Object(fields) => {
                self.objects += 1;
                for (key, field) in fields {
                    self.add(field, pointer_length + 1 + key.len());
                }
            }
            _ => {}
        }
    }
}

fn first_error(kind: DocumentKind, document: &Value) -> Vec<Problem> {
    let (schema, validator) = compiled(kind);
    let first = validator.validate(document).err();
    let mut problems = first.map_or_else(Vec::new, |error| explain::error(schema, &error, 1));
    for problem in &mut problems {
        problem.hint += " In so large a document, only the first error is looked for.";
    }
    problems
}

pub(crate) fn errors(kind: DocumentKind, document: &Value) -> Vec<Problem> {
    let (schema, validator) = compiled(kind);
    if validator.is_valid(document) {
        return Vec::new();
    }
    let mut problems: Vec<_> = validator
        .iter_errors(document)
        .flat_map(|error| explain::error(schema, &error, usize::MAX))
        .collect();
    // One value can break several keywords, and is still one mistake.
    let required = problems
        .iter()
        .filter(|problem| problem.code == ProblemCode::WrongValue && !problem.is_optional);
    let required: HashSet<_> = required.map(|problem| problem.pointer.clone()).collect();
    problems.retain(|problem| !problem.is_optional || !required.contains(&problem.pointer));
    let mut wrong = HashSet::new();
    problems.retain(|problem| {
        problem.code != ProblemCode::WrongValue || wrong.insert(problem.pointer.clone())
    });
    problems
}

#[expect(
    clippy::expect_used,
    reason = "the schemas are constant, and every test compiles them"
)]
fn compiled(kind: DocumentKind) -> &'static (Value, Validator) {
    static COMPILED: [OnceLock<(Value, Validator)>; DocumentKind::NAMES.len()] =
        [const { OnceLock::new() }; _];
    COMPILED[kind as usize].get_or_init(|| {
        let schema = schema(kind);
        let options = jsonschema::options().should_validate_formats(true);
        let validator = options.build(&schema).expect("Belay's own schema is valid");
        (schema, validator)
    })
}

/// `key` as one step of a JSON Pointer.
pub(crate) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The pointer to the container, and the key or index in it.
pub(crate) fn split(pointer: &str) -> Option<(&str, String)> {
    let (parent, key) = pointer.rsplit_once('/')?;
    Some((parent, key.replace("~1", "/").replace("~0", "~")))
}
