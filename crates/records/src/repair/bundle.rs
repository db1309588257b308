//! From a bundle's legacy profile to the strict one.

use serde_json::{Map, Value, json};

use super::{Remark, Repair, is_date, spelling, take};
use crate::validate::{errors, split};
use crate::{Artifact, ArtifactType, Bundle, DocumentKind, Problem, ProblemCode, Ticket};

const VERSION: &str = "schema_version";
/// The key in `meta.context` for values that were replaced, or do not fit.
const LEGACY: &str = "legacy";

/// One part being made strict, on a copy that is kept only if that succeeds.
struct Attempt {
    bundle: Value,
    changes: Vec<Remark>,
    /// By the pointer that each had.
    originals: Map<String, Value>,
}

pub(super) fn make_strict(repair: &mut Repair) {
    let mut done = Attempt {
        bundle: repair.document.take(),
        changes: Vec::new(),
        originals: Map::new(),
    };
    for (part, convert) in [
        ("meta", Attempt::convert_meta as fn(&mut Attempt)),
        ("index", Attempt::convert_index),
    ] {
        match done.with_strict(part, convert) {
            Ok(next) => done = next,
            Err(obstacles) => repair.obstacles.extend(obstacles),
        }
    }
    if done.has_context() {
        let strays = done.errors_in("").into_iter();
        let strays = strays.filter(|error| {
            error.code == ProblemCode::UnknownKey
                && split(&error.pointer).is_some_and(|(parent, _)| parent.is_empty())
        });
        strays.for_each(|stray| done.set_aside(&stray.pointer));
    }
    done.store_originals();
    (repair.document, repair.changes) = (done.bundle, done.changes);
}

impl Attempt {
    fn with_strict(&self, part: &str, convert: fn(&mut Self)) -> Result<Self, Vec<Remark>> {
        let (pointer, version) = (format!("/{part}"), self.bundle[part][VERSION].as_f64());
        let obstacle =
            |at: &str, why: &str| Remark::new(at, format!("{part} cannot become strict: {why}"));
        if !self.bundle[part].is_object() {
            return Err(vec![obstacle(&pointer, "it is not an object")]);
        }
        if version.is_some_and(|version| version > f64::from(Bundle::STRICT)) {
            return Err(vec![obstacle(
                &format!("{pointer}/{VERSION}"),
                "its version is newer than the strict profile",
            )]);
        }
        let mut next = Self {
            bundle: self.bundle.clone(),
            changes: self.changes.clone(),
            originals: self.originals.clone(),
        };
        if version != Some(f64::from(Bundle::STRICT)) {
            next.set(&format!("{pointer}/{VERSION}"), Bundle::STRICT.into());
        }
        convert(&mut next);
        next.set_aside_misfits(&pointer);
        let remaining = next.errors_in(&pointer).into_iter();
        let mut obstacles: Vec<_> = remaining
            .map(|error| obstacle(&error.pointer, &error.message))
            .collect();
        if obstacles.is_empty() && !next.originals.is_empty() && !next.has_context() {
            obstacles.push(obstacle(
                "/meta/context",
                "there is no object here to keep its old values in",
            ));
        }
        if obstacles.is_empty() {
            Ok(next)
        } else {
            Err(obstacles)
        }
    }

    fn convert_meta(&mut self) {
        for key in ["created_at", "updated_at", "closed_at"] {
            self.respell(&format!("/meta/{key}"), |old| {
                is_date(old).then(|| format!("{old}T00:00:00Z").into())
            });
        }
        self.respell("/meta/ticket", |old| {
            serde_json::to_value(old.parse::<Ticket>().ok()?).ok()
        });
        self.default("/meta/ticket", Value::Null);
        if !self.has_context() {
            self.set_aside("/meta/context");
        }
        for error in self.errors_in("/meta") {
            // A name that the context has already is left to be set aside.
            if error.code == ProblemCode::UnknownKey
                && let Some(("/meta", key)) = split(&error.pointer)
                && self.bundle["meta"]["context"].get(&key).is_none()
                && let Some(value) = take(&mut self.bundle, &error.pointer)
            {
                self.bundle["meta"]["context"][key] = value;
                self.changes
                    .push(Remark::new(error.pointer, "moved into meta.context"));
            }
        }
    }

    fn convert_index(&mut self) {
        if let Some(slug) = self.bundle["meta"].get("slug").cloned() {
            self.default("/index/slug", slug);
        }
        for position in 0..self.bundle["index"]["artifacts"]
            .as_array()
            .map_or(0, Vec::len)
        {
            let at = |key| format!("/index/artifacts/{position}/{key}");
            let other = ArtifactType::Other.as_str();
            let kind = self
                .bundle
                .pointer(&at("type"))
                .and_then(Value::as_str)
                .and_then(spelling::artifact_type);
            self.set(&at("type"), kind.unwrap_or(other).into());
            self.respell(&at("stage"), |old| spelling::stage(old).map(Value::from));
            self.respell(&at("produced_by"), |old| {
                spelling::role(old).map(Value::from)
            });
            self.respell(&at("tier"), |old| {
                (old == "1").then(|| Artifact::TIER.into())
            });
            self.default(&at("tier"), Artifact::TIER.into());
        }
    }

    fn errors_in(&self, part: &str) -> Vec<Problem> {
        let mut errors = errors(DocumentKind::RunBundle, &self.bundle);
        errors.retain(|error| {
            error
                .pointer
                .strip_prefix(part)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        });
        errors
    }

    /// Unknown keys, and wrong values that the strict profile can do without.
    fn set_aside_misfits(&mut self, part: &str) {
        for error in self.errors_in(part) {
            if error.code == ProblemCode::UnknownKey || error.is_optional {
                self.set_aside(&error.pointer);
            }
        }
    }

    fn set_aside(&mut self, pointer: &str) {
        if let Some(old) = take(&mut self.bundle, pointer) {
            self.originals.entry(pointer).or_insert(old);
            self.changes.push(Remark::new(
                pointer,
                "does not fit, and is kept in meta.context",
            ));
        }
    }

    fn respell(&mut self, pointer: &str, spell: impl FnOnce(&str) -> Option<Value>) {
        if let Some(new) = self
            .bundle
            .pointer(pointer)
            .and_then(Value::as_str)
            .and_then(spell)
        {
            self.set(pointer, new);
        }
    }

    /// Only for a value that says no more than its absence did.
    fn default(&mut self, pointer: &str, value: Value) {
        if self.bundle.pointer(pointer).is_none() {
            self.set(pointer, value);
        }
    }

    fn set(&mut self, pointer: &str, new: Value) {
        let Some((parent, key)) = split(pointer) else {
            return;
        };
        let Some(object) = self
            .bundle
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
        else {
            return;
        };
        let message = format!("set to {new}");
        let old = match key == VERSION && !object.contains_key(VERSION) {
            true => object.shift_insert(0, key, new.clone()),
            false => object.insert(key, new.clone()),
        };
        if old.as_ref() != Some(&new) {
            self.originals
                .extend(old.map(|old| (pointer.to_owned(), old)));
            self.changes.push(Remark::new(pointer, message));
        }
    }

    /// Whether `meta.context` is an object, or can be made one.
    fn has_context(&self) -> bool {
        self.bundle["meta"]
            .as_object()
            .is_some_and(|meta| meta.get("context").is_none_or(Value::is_object))
    }

    /// Under a name that the context does not have yet.
    fn store_originals(&mut self) {
        let names = (1..).map(|number| {
            if number == 1 {
                LEGACY.to_owned()
            } else {
                format!("{LEGACY}_{number}")
            }
        });
        let free = names
            .into_iter()
            .find(|name| self.bundle["meta"]["context"].get(name).is_none());
        if let Some(name) = free.filter(|_| !self.originals.is_empty()) {
            self.bundle["meta"]["context"][name] = json!(self.originals);
        }
    }
}
