//! A hook's JSON, read only as far as it is asked about.
//!
//! A field that is missing, null or of another type is absent, so agents can change their payloads.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use belay_records::internal::json::has_too_many_values;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A key takes far more memory than text, so an object with more is not read.
const KEY_LIMIT: usize = 100_000;

/// A JSON object whose fields are parsed on demand.
#[derive(Debug, Default)]
pub struct Payload<'a>(BTreeMap<Text, &'a RawValue>);

/// A string that is decoded lossily. JavaScript can cut a string inside a surrogate pair, which a
/// `String` would refuse.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Text(String);

impl<'a> Payload<'a> {
    /// Parses a JSON object. The error quotes no input, since it is stored unredacted.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        serde_json::from_str(text).map_err(|error| {
            if text.trim().is_empty() {
                "the payload is empty".to_owned()
            } else {
                format!(
                    "the payload is not a JSON object, or has over {KEY_LIMIT} keys (line {}, column {})",
                    error.line(),
                    error.column()
                )
            }
        })
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value.get() != "null")
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get::<Text>(key).map(|text| text.0)
    }

    /// Whether the field `key` is the string `text`.
    pub fn is(&self, key: &str, text: &str) -> bool {
        self.text(key).as_deref() == Some(text)
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    }

    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        let texts = self.get_all::<Vec<Text>>(key).unwrap_or_default();
        texts.into_iter().map(|text| text.0.into()).collect()
    }

    pub fn flag(&self, key: &str) -> bool {
        self.get(key).unwrap_or(false)
    }

    pub fn number(&self, key: &str) -> Option<i32> {
        self.get(key)
    }

    /// A count of tokens, which is 0 if it is absent.
    pub fn count(&self, key: &str) -> u64 {
        self.get(key).unwrap_or(0)
    }

    pub fn milliseconds(&self, key: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(self.get::<f64>(key)? / 1000.0).ok()
    }

    pub fn object(&self, key: &str) -> Self {
        self.get(key).unwrap_or_default()
    }

    pub fn objects(&self, key: &str) -> Vec<Self> {
        self.get_all(key).unwrap_or_default()
    }

    /// A fully parsed object, to be sent back with one field changed.
    pub fn whole(&self, key: &str) -> Option<serde_json::Map<String, serde_json::Value>> {
        self.get_all(key)
    }

    /// Parses a value with all that is in it. `None` if it would fill the memory.
    fn get_all<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        if has_too_many_values(self.0.get(key)?.get().as_bytes()) {
            return None;
        }
        self.get(key)
    }
}

impl<'de> Deserialize<'de> for Payload<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Payload<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = fields.next_entry()? {
            self.0.insert(key, value);
            if self.0.len() > KEY_LIMIT {
                return Err(Error::custom("too many keys"));
            }
        }
        Ok(self)
    }
}

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl Visitor<'_> for Lossy {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        input.deserialize_bytes(Lossy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_fields_cost_only_themselves() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let text = format!(r#"{{"cut": "a\ud83d", "n": null, "deep": {deep}, "o": 3, "t": "x"}}"#);
        let payload = Payload::parse(&text).unwrap();
        assert!(payload.text("cut").unwrap().starts_with("a\u{fffd}"));
        assert!(!payload.has("n") && !payload.object("o").has("t") && payload.is("t", "x"));
        assert_eq!(payload.text("deep"), None);
    }
}
