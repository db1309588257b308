//! The key under which an imported document is stored.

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

/// Turns `1.0` into `1`, as a formatter does, so that reformatting keeps a document's digest.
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

/// A document's digest. Parsing rounds long numbers and replaces lone surrogates, so those parts
/// are taken from `text`, to tell apart documents that differ only there.
fn digest_of(parsed: String, text: &str) -> Digest {
    let digits = text.split(|c: char| !c.is_ascii_digit());
    let mut lossy_parts: Vec<_> = digits.filter(|number| number.len() > 18).collect();
    if parsed.contains(char::REPLACEMENT_CHARACTER) {
        let escapes = text.split("\\u").skip(1).filter_map(|rest| rest.get(..4));
        lossy_parts.extend(escapes.filter(|hex| hex.starts_with(['d', 'D'])));
    }
    lossy_parts.sort_unstable();
    Digest::of((parsed + &lossy_parts.join(" ")).as_bytes())
}

/// The slug for another program's run name. If it loses more than case and the choice of separator,
/// a digest is appended, or `C++` and `C#` would become one run.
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
