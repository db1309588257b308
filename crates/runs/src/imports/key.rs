//! What an imported document is filed under.

use belay_documents::document::Document;
use belay_history::imported::time_of;
use belay_records::{Digest, DocumentKind, Slug};
use belay_store::ImportKey;
use serde_json::Value;

/// Up to here, a float holds every whole number.
const EXACT: f64 = (1u64 << 53) as f64;

pub(super) fn key_of(
    Document {
        kind,
        mut value,
        text,
        ..
    }: Document<'_>,
) -> ImportKey {
    value.sort_all_objects();
    respell_numbers(&mut value);
    let field = |pointer| value.pointer(pointer).and_then(Value::as_str);
    let (run, id) = match kind {
        DocumentKind::Checkpoint => (field("/featureCode").map(slug_of), field("/id")),
        DocumentKind::RunBundle => (field("/meta/slug").map(slug_of), field("/meta/slug")),
        _ => (
            field("/links/run").and_then(|run| run.parse().ok()),
            field("/runId"),
        ),
    };
    let at = ["/createdAt", "/meta/updated_at", "/meta/created_at"]
        .into_iter()
        .find_map(|pointer| time_of(field(pointer)?));
    ImportKey {
        kind,
        run,
        id: id.unwrap_or_default().to_owned(),
        at: at.map_or(0, |at| at.as_millisecond()),
        digest: digest_of(value.to_string(), text),
    }
}

/// A formatter writes `1.0` as `1`.
fn respell_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Object(fields) => fields.values_mut().for_each(respell_numbers),
        _ => {
            if let Some(whole) = value
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < EXACT)
            {
                *value = (whole as i64).into();
            }
        }
    }
}

/// Parsing rounds long numbers and replaces half characters. Documents that differ only there are
/// still two, so those parts are taken from `text`.
fn digest_of(parsed: String, text: &str) -> Digest {
    let digits = text.split(|c: char| !c.is_ascii_digit());
    let mut blurred: Vec<_> = digits.filter(|run| run.len() > 18).collect();
    if parsed.contains(char::REPLACEMENT_CHARACTER) {
        let escapes = text.split("\\u").skip(1).filter_map(|rest| rest.get(..4));
        blurred.extend(escapes.filter(|hex| hex.starts_with(['d', 'D'])));
    }
    blurred.sort_unstable();
    Digest::of((parsed + &blurred.join(" ")).as_bytes())
}

/// Only case and the choice of separator may be lost, or `C++` and `C#` would become one run.
pub(super) fn slug_of(name: &str) -> Slug {
    let suggested = Slug::suggest(name);
    let with_digest = || {
        let start = suggested.as_ref().map_or("imported", Slug::as_str);
        format!("{start}-{:.8}", Digest::of(name.as_bytes()))
            .parse()
            .ok()
    };
    let plain = suggested
        .clone()
        .filter(|slug| name.is_ascii() && slug.as_str().len() == name.len());
    name.parse()
        .ok()
        .or(plain)
        .or_else(with_digest)
        .unwrap_or_default()
}
