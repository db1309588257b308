//! The shape of JSON documents: their fields and types, merged over many samples.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Objects in a published format that do not name their `schema`, each with fields that tell it.
const PUBLISHED: [(&str, &[&str]); 5] = [
    ("checkpoint", &["featureCode", "fingerprint"]),
    ("run-record", &["runId", "artifacts"]),
    ("run-bundle", &["meta", "index"]),
    ("council-run", &["runId", "bench"]),
    ("view-items.items[]", &["item", "attention"]),
];
/// Objects that several commands print, likewise. Each is described once.
const SHARED: [(&str, &[&str]); 9] = [
    ("Change", &["path", "change"]),
    ("Check", &["name", "passes", "failures"]),
    ("Edit", &["path", "action", "lines"]),
    ("Omitted", &["path", "reason"]),
    ("Problem", &["pointer", "severity"]),
    ("Review", &["verdict", "required", "unfinished"]),
    ("Rule", &["key", "approved", "proposed"]),
    ("Usage", &["input", "output", "cacheRead"]),
    ("Verdict", &["stage", "graveFindings"]),
];
/// Fields whose keys are data.
const MAPS: [&str; 6] = [
    "losses", "imported", "votes", "debate", "approved", "proposed",
];
const WIDTH: usize = 110;

pub type Shapes = BTreeMap<&'static str, Shape>;

#[derive(Default)]
pub struct Shape {
    /// Types without parts, and the names of published and shared objects.
    names: BTreeSet<String>,
    items: Option<Box<Shape>>,
    map_values: Option<Box<Shape>>,
    /// In the order in which they were first printed.
    fields: Vec<(String, Shape)>,
    objects: usize,
    samples: usize,
    is_nullable: bool,
}

impl Shape {
    /// Widens the shape so that `value` fits. The objects that are [`SHARED`] go to `shared` instead.
    pub fn add(&mut self, value: &Value, shared: &mut Shapes) {
        self.samples += 1;
        let name = match value {
            Value::Null => {
                self.is_nullable = true;
                return;
            }
            Value::Bool(_) => "boolean".to_owned(),
            Value::Number(_) => "number".to_owned(),
            Value::String(_) => "string".to_owned(),
            Value::Array(items) => {
                let shape = self.items.get_or_insert_default();
                items.iter().for_each(|item| shape.add(item, shared));
                return;
            }
            Value::Object(_) => match (published_kind(value), name_in(&SHARED, value)) {
                (Some(kind), _) => format!("<{kind}>"),
                (None, Some(name)) => {
                    let mut shape = shared.remove(name).unwrap_or_default();
                    shape.add_fields(value, shared);
                    shared.insert(name, shape);
                    name.to_owned()
                }
                (None, None) => return self.add_fields(value, shared),
            },
        };
        self.names.insert(name);
    }

    fn add_fields(&mut self, object: &Value, shared: &mut Shapes) {
        self.objects += 1;
        for (key, value) in object.as_object().unwrap() {
            if !self.fields.iter().any(|(known, _)| known == key) {
                self.fields.push((key.clone(), Self::default()));
            }
            let (_, shape) = self.fields.iter_mut().find(|(at, _)| at == key).unwrap();
            match value {
                Value::Object(map) if MAPS.contains(&key.as_str()) => {
                    shape.samples += 1;
                    let values = shape.map_values.get_or_insert_default();
                    map.values().for_each(|value| values.add(value, shared));
                }
                _ => shape.add(value, shared),
            }
        }
    }

    /// The shape as text, for a place that is indented by `indent`.
    pub fn describe(&self, indent: usize) -> String {
        let mut choices = Vec::from_iter(self.names.iter().cloned());
        if let Some(items) = &self.items {
            choices.push(format!("[{}]", items.describe(indent)));
        }
        if let Some(values) = &self.map_values {
            choices.push(format!("{{*: {}}}", values.describe(indent)));
        }
        if self.objects > 0 {
            choices.push(self.describe_fields(indent));
        }
        if choices.is_empty() {
            choices.push("…".to_owned());
        }
        if self.is_nullable {
            choices.push("null".to_owned());
        }
        choices.join(" | ")
    }

    fn describe_fields(&self, indent: usize) -> String {
        let fields = Vec::from_iter(self.fields.iter().map(|(key, shape)| {
            let mark = if shape.samples < self.objects {
                "?"
            } else {
                ""
            };
            format!("{key}{mark}: {}", shape.describe(indent + 2))
        }));
        let whole = fields.join(", ");
        if !whole.contains('\n') && indent * 8 + whole.len() < WIDTH {
            return format!("{{{whole}}}");
        }
        let mut lines: Vec<String> = Vec::new();
        for field in fields {
            match lines.last_mut() {
                Some(line) if fits(line, &field) => line.push_str(&format!(" {field},")),
                _ => lines.push(format!("{:indent$}  {field},", "")),
            }
        }
        format!("{{\n{}\n{:indent$}}}", lines.join("\n"), "")
    }
}

fn fits(line: &str, field: &str) -> bool {
    !line.contains('\n') && !field.contains('\n') && line.len() + field.len() < WIDTH
}

/// The kind by which `belay schema` knows `object`.
fn published_kind(object: &Value) -> Option<&str> {
    let named = object["schema"].as_str();
    name_in(&PUBLISHED, object).or_else(|| named?.strip_suffix("/1"))
}

fn name_in(known: &[(&'static str, &[&str])], object: &Value) -> Option<&'static str> {
    let has_all = |fields: &[&str]| fields.iter().all(|field| object.get(field).is_some());
    let found = known.iter().find(|(_, fields)| has_all(fields));
    found.map(|(name, _)| *name)
}

#[test]
fn samples_merge_into_one_shape() {
    let (mut shape, mut shared) = (Shape::default(), Shapes::new());
    for sample in [
        r#"{"a": 1, "b": [], "c": [{"path": "p", "reason": "r"}], "d": []}"#,
        r#"{"a": null, "b": ["x"], "d": [], "losses": {"id": true}}"#,
    ] {
        shape.add(&sample.parse().unwrap(), &mut shared);
    }
    assert_eq!(
        shape.describe(0),
        "{a: number | null, b: [string], c?: [Omitted], d: […], losses?: {*: boolean}}"
    );
    assert_eq!(
        shared["Omitted"].describe(0),
        "{path: string, reason: string}"
    );
}
