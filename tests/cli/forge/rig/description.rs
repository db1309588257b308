//! GitHub's OpenAPI description of its REST API, from BELAY_TEST_OPENAPI, as a judge of exchanges.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::{Request, Response};

pub static DESCRIPTION: LazyLock<Option<Description>> = LazyLock::new(|| {
    let text = std::fs::read(std::env::var_os("BELAY_TEST_OPENAPI")?).unwrap();
    Some(Description {
        document: serde_json::from_slice(&text).unwrap(),
        schemas: Mutex::default(),
    })
});

pub struct Description {
    document: Value,
    /// By the text that the description has for each.
    schemas: Mutex<BTreeMap<String, Arc<(Value, Validator)>>>,
}

impl Description {
    /// Returns how the exchange departs from it. The fields that a reply must have and the stand-in
    /// does not model are filled in.
    pub fn check(&self, path: &str, request: &Request, response: &mut Response) -> Vec<String> {
        let departures = match self.operation(&request.method, path) {
            Some(operation) => [
                self.of_query(operation, request),
                self.of_body(operation, request),
                self.of_reply(operation, response),
            ]
            .concat(),
            None => vec!["no such operation".to_owned()],
        };
        departures
            .into_iter()
            .map(|how| format!("{} {path}: {how}", request.method))
            .collect()
    }

    fn operation(&self, method: &str, path: &str) -> Option<&Value> {
        let fits = |template: &str| {
            let mut pairs = template.split('/').zip(path.split('/'));
            template.matches('/').count() == path.matches('/').count()
                && pairs.all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
        };
        let paths = self.document["paths"]
            .as_object()?
            .iter()
            .filter(|(template, _)| fits(template));
        paths
            .min_by_key(|(template, _)| template.matches('{').count())?
            .1
            .get(method.to_lowercase())
    }

    fn of_query(&self, operation: &Value, request: &Request) -> Vec<String> {
        let declared = Vec::from_iter(
            operation["parameters"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|parameter| self.followed(parameter)),
        );
        let check = |(name, text): (&str, &str)| match declared
            .iter()
            .find(|parameter| parameter["in"] == "query" && parameter["name"] == name)
        {
            Some(parameter) => self.judge(
                &parameter["schema"],
                &mut text.parse::<u64>().map_or(text.into(), Value::from),
                false,
            ),
            None => vec![format!("no parameter {name}")],
        };
        request.query().into_iter().flat_map(check).collect()
    }

    fn of_body(&self, operation: &Value, request: &Request) -> Vec<String> {
        match &operation["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null if request.body.is_empty() => Vec::new(),
            Value::Null => vec!["it takes no body".to_owned()],
            schema => self.judge(schema, &mut request.json(), false),
        }
    }

    fn of_reply(&self, operation: &Value, response: &mut Response) -> Vec<String> {
        let described = self.followed(&operation["responses"][response.status.to_string()]);
        let (schema, mut body) = (
            &described["content"]["application/json"]["schema"],
            response.json(),
        );
        if schema.is_null() {
            return vec![format!("no reply with the status {}", response.status)];
        }
        let departures = self.judge(schema, &mut body, true);
        response.body = body.to_string().into_bytes();
        departures
    }

    fn judge(&self, schema: &Value, value: &mut Value, is_to_be_filled: bool) -> Vec<String> {
        let compile = || {
            let plain = self.plain(schema);
            let validator = jsonschema::draft4::options()
                .should_validate_formats(true)
                .build(&plain)
                .unwrap();
            Arc::new((plain, validator))
        };
        let known = Arc::clone(
            self.schemas
                .lock()
                .unwrap()
                .entry(schema.to_string())
                .or_insert_with(compile),
        );
        let (schema, validator) = &*known;
        let mut departures = Vec::new();
        walk(schema, value, is_to_be_filled, &mut departures);
        departures.extend(
            validator
                .iter_errors(value)
                .map(|error| format!("{:.300} at {}", error.to_string(), error.instance_path())),
        );
        departures
    }

    fn followed<'a>(&'a self, node: &'a Value) -> &'a Value {
        node["$ref"]
            .as_str()
            .map_or(node, |target| self.document.pointer(&target[1..]).unwrap())
    }

    /// As JSON Schema, with no references.
    fn plain(&self, schema: &Value) -> Value {
        let mut plain = Map::new();
        for (keyword, value) in self.followed(schema).as_object().unwrap() {
            let converted = match (keyword.as_str(), value) {
                ("properties", Value::Object(fields)) => fields
                    .iter()
                    .map(|(name, field)| (name, self.plain(field)))
                    .collect(),
                ("allOf" | "anyOf" | "oneOf", Value::Array(parts)) => {
                    parts.iter().map(|part| self.plain(part)).collect()
                }
                ("items" | "additionalProperties", Value::Object(_)) => self.plain(value),
                ("example" | "description" | "discriminator", _) => continue,
                _ => value.clone(),
            };
            plain.insert(keyword.clone(), converted);
        }
        match plain.remove("nullable") == Some(true.into()) {
            true => json!({ "anyOf": [plain, { "type": "null" }], "nullable": true }),
            false => plain.into(),
        }
    }
}

/// Of several shapes, the first that has the type of `value`.
fn shape<'a>(schema: &'a Value, value: &Value) -> &'a Value {
    let fits = |shape: &&Value| {
        (shape["type"] == "object", shape["type"] == "array")
            == (value.is_object(), value.is_array())
    };
    match ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .find_map(|keyword| schema[keyword].as_array())
    {
        Some(shapes) if schema["properties"].is_null() => {
            shape(shapes.iter().find(fits).unwrap_or(&shapes[0]), value)
        }
        _ => schema,
    }
}

/// The description allows any other field, so a misspelt one would pass its schema.
fn walk(schema: &Value, value: &mut Value, is_to_be_filled: bool, departures: &mut Vec<String>) {
    let schema = shape(schema, value);
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| walk(&schema["items"], item, is_to_be_filled, departures)),
        Value::Object(fields) => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let required = Vec::from_iter(required);
            for &name in required.iter().filter(|_| is_to_be_filled) {
                fields
                    .entry(name)
                    .or_insert_with(|| filler(&schema["properties"][name]));
            }
            for (name, field) in fields {
                match schema["properties"].get(name) {
                    Some(declared) => walk(declared, field, is_to_be_filled, departures),
                    None if required.contains(&name.as_str()) => {}
                    None => departures.push(format!("no field {name}")),
                }
            }
        }
        _ => {}
    }
}

fn filler(schema: &Value) -> Value {
    if schema["nullable"] == true {
        return Value::Null;
    }
    let schema = shape(schema, &json!({}));
    schema["enum"].get(0).cloned().unwrap_or_else(|| {
        match (schema["type"].as_str(), schema["format"].as_str()) {
            (Some("string"), Some("date-time")) => "2026-01-31T09:30:00Z".into(),
            (Some("string"), Some("email")) => "someone@belay.invalid".into(),
            (Some("string"), _) => "https://github.invalid/".into(),
            (Some("integer" | "number"), _) => 0.into(),
            (Some("boolean"), _) => false.into(),
            (Some("array"), _) => json!([]),
            _ => json!({}),
        }
    })
}
