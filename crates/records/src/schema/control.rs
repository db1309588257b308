//! The schemas of the control kinds, generated from their types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use crate::internal::control::{Pass, PassId, Release};
use crate::internal::shape::{exactly, one_of, open, when};

/// A message names no more than these.
const CODES_LISTED: usize = 24;

/// For what Belay writes, which has every key.
pub(super) fn written<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// For what people and Roles write, who may leave out what has a default.
pub(super) fn read<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

/// Another program's facts are not Belay's, so only the envelope of its pass is judged.
pub(super) fn pass() -> Value {
    let envelope = [
        ("schema", exactly("pass/1")),
        ("pass", written::<PassId>()),
        ("release", written::<Release>()),
    ];
    let is_own = json!({ "type": "string", "pattern": format!("^{}", Release::OWN_PREFIX) });
    let own = json!({ "if": open(&[("release", is_own)], &[]), "then": written::<Pass>() });
    super::shape::both(open(&envelope, &[]), own)
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings
        .with_transform(RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<T>();
    // A title says what is expected, and the name of a type does not.
    if schema.get("pattern").is_none() {
        schema.remove("title");
    }
    schema.into()
}

/// What is expected, where the type alone would not say why a value is wrong.
fn limits(schema: &schemars::Schema) -> Option<String> {
    let is_whole = |name: &Value| name == "integer" || name[0] == "integer";
    let number = if schema.get("type").is_some_and(is_whole) {
        "a whole number"
    } else {
        "a number"
    };
    let codes = schema.get("enum").and_then(Value::as_array);
    let keywords = ["minimum", "maximum", "minItems", "maxItems"];
    Some(match keywords.map(|keyword| schema.get(keyword)) {
        [Some(least), Some(most), ..] => format!("{number} from {least} to {most}"),
        [Some(least), ..] => format!("{number} from {least}"),
        [.., Some(fewest), None] => format!("a list of {fewest} or more"),
        [.., None, Some(most)] => format!("a list of at most {most}"),
        _ if codes?.len() > CODES_LISTED => "one of the codes that `belay schema` lists".to_owned(),
        _ => return None,
    })
}

fn tidy(schema: &mut schemars::Schema) {
    if schema
        .get("format")
        .is_some_and(|format| format == "uint32")
    {
        schema.insert("maximum".to_owned(), u32::MAX.into());
    }
    if let Some(title) = limits(schema) {
        schema.insert("title".to_owned(), title.into());
    }
    if schema
        .get("format")
        .is_some_and(|format| format != "date-time")
    {
        schema.remove("format");
    }
    // Choosing by the tag, rather than trying each form, gives every error one cause.
    if let Some(Value::Array(forms)) = schema.remove("oneOf") {
        let tag = |form: &Value| {
            form["properties"]["type"]["const"]
                .as_str()
                .map(str::to_owned)
        };
        let tags: Vec<_> = forms.iter().filter_map(tag).collect();
        let names: Vec<_> = tags.iter().map(String::as_str).collect();
        let cases: Vec<_> = names
            .iter()
            .zip(forms)
            .map(|(name, form)| when("type", *name, form))
            .collect();
        let tagged = super::shape::both(
            open(&[("type", one_of(&names))], &[]),
            json!({ "allOf": cases }),
        );
        for (keyword, value) in tagged.as_object().into_iter().flatten() {
            schema.insert(keyword.clone(), value.clone());
        }
    }
}
