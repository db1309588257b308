//! Lines and columns, and finding the value that a JSON Pointer names.

use std::collections::HashMap;
use std::fmt;

use belay_records::{Problem, ProblemCode};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// A position in a text. Lines and columns count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TextPosition {
    /// The offset in bytes of UTF-8, after any byte order mark.
    pub offset: usize,
    pub line: usize,
    pub column: usize,
}

impl TextPosition {
    pub const START: Self = Self {
        offset: 0,
        line: 1,
        column: 1,
    };

    /// Where `text` ends if it begins here.
    pub fn after(self, text: &str) -> Self {
        let (column, last_line) = text
            .rsplit_once('\n')
            .map_or((self.column, text), |(_, last)| (1, last));
        Self {
            offset: self.offset + text.len(),
            line: self.line + text.bytes().filter(|byte| *byte == b'\n').count(),
            column: column + last_line.chars().count(),
        }
    }
}

/// The byte offset in `whole` of `part`, which must be a slice of it.
pub(crate) fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr().saturating_sub(whole.as_ptr().addr())
}

/// Where each problem's value begins in `text`, or for an unknown key, the key.
pub(crate) fn offsets(text: &str, problems: &[Problem]) -> Vec<usize> {
    // Objects and lists are cached by their offset, so that each is parsed once.
    let mut containers: HashMap<usize, Members<'_>> = HashMap::new();
    let find = |problem: &Problem| {
        let mut found = Member {
            key: text,
            value: text,
        };
        for step in problem.pointer.split('/').skip(1) {
            let members = containers.entry(offset_in(text, found.value));
            let members = members.or_insert_with(|| Members::of(found.value));
            match members.0.get(&step.replace("~1", "/").replace("~0", "~")) {
                Some(member) => found = *member,
                None => break,
            }
        }
        offset_in(
            text,
            if problem.code == ProblemCode::UnknownKey {
                found.key
            } else {
                found.value
            },
        )
    };
    problems.iter().map(find).collect()
}

#[derive(Clone, Copy)]
struct Member<'a> {
    key: &'a str,
    value: &'a str,
}

/// An object's members by key, or a list's by position.
#[derive(Default)]
pub(crate) struct Members<'a>(HashMap<String, Member<'a>>);

impl<'a> Members<'a> {
    /// Parses the members of `text`. There are none if it is neither an object nor a list.
    pub fn of(text: &'a str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    pub fn value(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|member| member.value)
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0.insert(
                self.0.len().to_string(),
                Member {
                    key: item.get(),
                    value: item.get(),
                },
            );
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = fields.next_entry::<&RawValue, &RawValue>()? {
            let name = serde_json::from_str(key.get()).unwrap_or_default();
            self.0.insert(
                name,
                Member {
                    key: key.get(),
                    value: value.get(),
                },
            );
        }
        Ok(self)
    }
}
