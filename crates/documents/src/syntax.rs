//! Parsing strict JSON, with clear messages for the usual syntax errors.
//!
//! No object may have a key twice: a signature covers only the last of two, and a person or another
//! parser may read the first.

use std::borrow::Cow;
use std::fmt;

use belay_records::internal::json::{VALUE_LIMIT, has_too_many_values};
use belay_records::internal::text;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, ReadingCode};
use crate::position::{TextPosition, offset_in};

/// A JSON syntax error, with its byte offset.
pub struct SyntaxError {
    pub offset: usize,
    code: ReadingCode,
    message: String,
    hint: &'static str,
}

/// The text of each document in `text`: they may follow one another, or be the items of a list.
pub(crate) fn pieces(text: &str) -> impl Iterator<Item = Result<&str, SyntaxError>> {
    let mut rest = text;
    let values = std::iter::from_fn(move || {
        // Concatenated files may each start with a byte order mark.
        let here =
            std::mem::take(&mut rest).trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        let mut values = serde_json::Deserializer::from_str(here).into_iter::<&RawValue>();
        let value = values
            .next()?
            .inspect(|_| rest = &here[values.byte_offset()..]);
        Some(value.map(RawValue::get).map_err(|error| {
            let syntax_error = SyntaxError::of(here, &error);
            SyntaxError {
                offset: offset_in(text, here) + syntax_error.offset,
                ..syntax_error
            }
        }))
    });
    values.flat_map(|value| {
        let list = value
            .as_ref()
            .ok()
            .copied()
            .filter(|value| is_list_of_documents(value));
        let items = list.into_iter().flat_map(items).map(Ok);
        items.chain(list.is_none().then_some(value))
    })
}

/// Whether `value` is a list that is empty or has an object. Any other value is one document.
fn is_list_of_documents(value: &str) -> bool {
    let has_object = || value.contains('{') && items(value).any(|item| item.starts_with('{'));
    value.starts_with('[') && (items(value).next().is_none() || has_object())
}

/// The items of a valid list, one at a time.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = list;
    std::iter::from_fn(move || {
        let here = rest.trim_start().strip_prefix(['[', ','])?;
        let mut values = serde_json::Deserializer::from_str(here).into_iter::<&RawValue>();
        let item = values.next()?.ok()?;
        rest = &here[values.byte_offset()..];
        Some(item.get())
    })
}

/// Parses `text` if it is one object and nothing else. This usual case needs only one pass.
pub(crate) fn lone_object(text: &str) -> Option<Value> {
    if !text.starts_with('{') || has_too_many_values(text.as_bytes()) {
        return None;
    }
    let Unique(value) = serde_json::from_str(text).ok()?;
    Some(value)
}

/// Like [`parse`], but refuses text with so many values that it could exhaust the memory.
pub(crate) fn parse_within_limit(text: &str) -> Result<Value, SyntaxError> {
    if has_too_many_values(text.as_bytes()) {
        return Err(SyntaxError {
            offset: 0,
            code: ReadingCode::TooLarge,
            message: format!("it has too many values for one document: the limit is {VALUE_LIMIT}"),
            hint: "No document of these formats needs that; check what wrote it.",
        });
    }
    parse(text)
}

/// Parses one JSON value, and refuses duplicate keys.
pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    let parsed = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(text)));
    parsed
        .map(|Unique(value)| value)
        .map_err(|error| SyntaxError::of(text, &error))
}

/// Replaces each escape of a lone surrogate with `\ufffd`, which is as long. JavaScript writes them
/// when it cuts a string inside a character. Such JSON is valid, but a `String` cannot hold it.
pub(crate) fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut whole = Cow::Borrowed(text);
    let mut next = 0;
    for (at, _) in text.match_indices('\\') {
        next = match (unit(at), unit(at + 6)) {
            _ if at < next => next,
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at + 12,
            (Some(0xd800..0xe000), _) => {
                whole.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    whole
}

impl SyntaxError {
    fn of(text: &str, error: &serde_json::Error) -> Self {
        use ReadingCode as Code;
        let line_start: usize = text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
        let before = text[..offset].trim_end();
        let here = &text[offset..];
        let cause = error.to_string();
        let cause = cause
            .rsplit_once(" at line ")
            .map_or(cause.as_str(), |(cause, _)| cause);
        let is_marker = |line: &str| {
            ["<<<<<<<", "=======", ">>>>>>>", "|||||||"]
                .iter()
                .any(|marker| line.starts_with(marker))
        };
        let (code, message, hint) = if is_marker(&text[line_start..]) {
            (
                Code::ConflictMarker,
                "found a merge conflict marker",
                "Resolve the conflict, and remove the markers.",
            )
        } else if error.is_data() {
            (
                Code::DuplicateKey,
                cause,
                "Keep one of them: programs differ in which they read.",
            )
        } else if error.is_eof() {
            (
                Code::CutShort,
                "it ends in the middle of a document",
                "If its writer was interrupted, remove the incomplete part.",
            )
        } else if cause.starts_with("recursion limit") {
            (
                Code::TooDeep,
                "it is nested more than 127 deep",
                "No document of these formats needs that; check what wrote it.",
            )
        } else if here.starts_with("//") || here.starts_with("/*") || here.starts_with('#') {
            (
                Code::Comment,
                "found a comment, which JSON does not have",
                "Remove it.",
            )
        } else if before.ends_with(',') && here.starts_with(['}', ']']) {
            let offset = before.len() - 1;
            let message = "found a trailing comma, which JSON does not allow".to_owned();
            return Self {
                offset,
                code: Code::TrailingComma,
                message,
                hint: "Remove it.",
            };
        } else if before.is_empty() && here.starts_with(',') {
            (
                Code::TrailingComma,
                "found a comma after a document",
                "Remove it, or put the documents between [ and ].",
            )
        } else if cause.starts_with("number out of range") {
            (
                Code::TooLarge,
                "found a number too large for 64-bit floating point",
                "Put it in quotes.",
            )
        } else if cause.starts_with("control character") {
            (
                Code::Syntax,
                "found a line break, tab or other control character inside quotes",
                "Close the quotes, or write it as an escape such as \\n.",
            )
        } else if here.starts_with(['\'', '“', '”', '‘', '’']) {
            (
                Code::Syntax,
                "found a quote that is not JSON's",
                "Use the plain double quote, \".",
            )
        } else if cause.starts_with("invalid escape") {
            (
                Code::Syntax,
                "found a backslash that starts no escape",
                "Write \\\\ for each backslash, as in a Windows path.",
            )
        } else {
            let message = format!("it is not JSON: {cause}");
            return Self {
                offset,
                code: Code::Syntax,
                message,
                hint: "Correct the text at or just before this place.",
            };
        };
        Self {
            offset,
            code,
            message: text::one_line(message, 200),
            hint,
        }
    }

    pub fn into_diagnostic(self, file: &str, place: TextPosition) -> Diagnostic {
        Diagnostic::of_file(file, self.code, self.message, self.hint).at(place)
    }
}

/// A JSON value in which no object has a key twice.
struct Unique(Value);

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self(Value::Null))
    }
}

macro_rules! scalars {
    ($($method:ident($scalar:ty)),*) => {$(
        fn $method<E: Error>(self, value: $scalar) -> Result<Self, E> {
            Ok(Self(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Unique {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars! { visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str) }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut list = Vec::new();
        while let Some(Self(item)) = items.next_element()? {
            list.push(item);
        }
        // A list of one would keep room for four.
        list.shrink_to_fit();
        Ok(Self(list.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            match object.entry(key) {
                Entry::Vacant(place) => place.insert(fields.next_value::<Self>()?.0),
                Entry::Occupied(first) => {
                    return Err(Error::custom(format!(
                        "found a duplicate key: {:?} appears twice",
                        first.key()
                    )));
                }
            };
        }
        Ok(Self(object.into()))
    }
}
