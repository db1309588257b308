//! Converts a bundle from the legacy profile to the strict one.

use serde_json::{Map, Value};

use super::{Remark, Repair, is_date, spelling, take};
use crate::validate::{VALUE_LIMIT, errors, is_huge, split};
use crate::{Artifact, ArtifactType, Bundle, DocumentKind, Problem, ProblemCode, Ticket};

const VERSION: &str = "schema_version";
const STRICT: f64 = Bundle::STRICT as f64;
/// The key in `meta.context` for values that were replaced, or do not fit.
const LEGACY: &str = "legacy";

/// One part being made strict, on a copy that is kept only if that succeeds.
#[derive(Clone)]
struct Attempt {
    bundle: Value,
    changes: Vec<Remark>,
    /// The values that were replaced or removed, by their JSON Pointer.
    originals: Map<String, Value>,
}

pub(super) fn make_strict(repair: &mut Repair) {
    if is_huge(DocumentKind::RunBundle, &repair.document) {
        let why = format!("the bundle has more than {VALUE_LIMIT} values");
        let is_legacy = |part: &&str| version(&repair.document, part) != Some(STRICT);
        let legacy = ["meta", "index"].into_iter().filter(is_legacy);
        repair.obstacles = legacy
            .map(|part| obstacle(part, &format!("/{part}"), &why))
            .collect();
        return;
    }
    let mut done = Attempt {
        bundle: repair.document.take(),
        changes: std::mem::take(&mut repair.changes),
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
        done.set_aside(done.unknown_keys(""));
    }
    done.store_originals();
    (repair.document, repair.changes) = (done.bundle, done.changes);
}

/// The part's `schema_version`. It is read as a float, since JSON Schema takes 2.0 for 2.
fn version(bundle: &Value, part: &str) -> Option<f64> {
    bundle[part][VERSION].as_f64()
}

fn obstacle(part: &str, pointer: &str, why: &str) -> Remark {
    Remark::new(pointer, format!("{part} cannot become strict: {why}"))
}

impl Attempt {
    fn with_strict(&self, part: &str, convert: fn(&mut Self)) -> Result<Self, Vec<Remark>> {
        let pointer = format!("/{part}");
        let version = version(&self.bundle, part);
        let obstacle = |at: &str, why: &str| obstacle(part, at, why);
        if !self.bundle[part].is_object() {
            return Err(vec![obstacle(&pointer, "it is not an object")]);
        }
        if version.is_some_and(|version| version > STRICT) {
            return Err(vec![obstacle(
                &format!("{pointer}/{VERSION}"),
                "its version is newer than the strict profile",
            )]);
        }
        let mut next = self.clone();
        if version != Some(STRICT) {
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
            self.set_aside(vec!["/meta/context".to_owned()]);
        }
        let name = |pointer: &str| split(pointer).unwrap_or_default().1;
        let mut extras = self.unknown_keys("/meta");
        // A name that the context has already is left to be set aside.
        extras.retain(|pointer| self.bundle["meta"]["context"].get(name(pointer)).is_none());
        for (pointer, value) in take(&mut self.bundle, extras) {
            self.bundle["meta"]["context"][name(&pointer)] = value;
            self.changes
                .push(Remark::new(pointer, "moved into meta.context"));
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

    /// The pointers to the unknown keys directly in `object`.
    fn unknown_keys(&self, object: &str) -> Vec<String> {
        let errors = self.errors_in(object).into_iter();
        errors
            .filter(|error| error.code == ProblemCode::UnknownKey)
            .map(|error| error.pointer)
            .filter(|pointer| split(pointer).is_some_and(|(parent, _)| parent == object))
            .collect()
    }

    /// Sets aside unknown keys, and wrong values that the strict profile can do without.
    fn set_aside_misfits(&mut self, part: &str) {
        let errors = self.errors_in(part).into_iter();
        let misfits =
            errors.filter(|error| error.code == ProblemCode::UnknownKey || error.is_optional);
        self.set_aside(misfits.map(|error| error.pointer).collect());
    }

    /// Moves the values at `pointers` out of the bundle, into `originals`.
    fn set_aside(&mut self, pointers: Vec<String>) {
        for (pointer, old) in take(&mut self.bundle, pointers) {
            self.originals.entry(&pointer).or_insert(old);
            let message = "does not fit, and is kept in meta.context";
            self.changes.push(Remark::new(pointer, message));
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

    /// Sets a value if it is absent. Use it only for a value that says no more than its absence
    /// did.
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
        let old = if key == VERSION && !object.contains_key(VERSION) {
            object.shift_insert(0, key, new.clone())
        } else {
            object.insert(key, new.clone())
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

    /// Stores `originals` in `meta.context`, under a name that is not yet taken.
    fn store_originals(&mut self) {
        let numbered = (2..).map(|number| format!("{LEGACY}_{number}"));
        let mut names = std::iter::once(LEGACY.to_owned()).chain(numbered);
        let free = names.find(|name| self.bundle["meta"]["context"].get(name).is_none());
        if let Some(name) = free.filter(|_| !self.originals.is_empty()) {
            self.bundle["meta"]["context"][name] = std::mem::take(&mut self.originals).into();
        }
    }
}
