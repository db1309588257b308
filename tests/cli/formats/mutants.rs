//! Random changes to valid documents.

use belay_records::DocumentKind;
use fastrand::Rng;
use serde_json::Value;

use super::seeds;

const VALUES: &str =
    r#"[null, null, true, false, [], {}, ["x"], [null], [{}], { "number": 1 }, "", "x", "2"]"#;
const NUMBERS: &str = "[0, -0.0, 1, 1.0, 2, 2.0, 3, -1, 0.5, 1.5, 1.0000001, 1e-9, 1e300, -1e300,
    9007199254740993, 18446744073709551615, 18446744073709551616, -9223372036854775809]";
const TIMES: &str = "2024-02-29|2026-02-29|1900-02-29|2000-02-29|0000-01-01|2026-04-31|2026-13-01|2026-1-31|20260131\
    |2026-01-31\n|2024-02-29T00:00:00Z|2100-02-29T00:00:00Z|2016-12-31T23:59:60Z|2016-12-31T15:59:60-08:00\
    |2017-01-01T05:29:60+05:30|2016-12-31T22:59:60Z|2016-12-31T23:59:61Z|2026-01-31t09:30:00z\
    |2026-01-31 09:30:00Z|2026-01-31T09:30:00|2026-01-31T09:30Z|2026-01-31T24:00:00Z|2026-01-31T09:30:00.Z\
    |2026-01-31T09:30:00.123456789012Z|2026-01-31T09:30:00,5Z|2026-01-31T09:30:00-00:00|2026-01-31T09:30:00+23:59\
    |2026-01-31T09:30:00+24:00|2026-01-31T09:30:00+01:60|2026-01-31T09:30:00+0100|2026-01-31T09:30:00Z\n|２026-01-31";
const URIS: &str = "urn:a:b|file:///a|a:|mailto:a@belay.invalid|https://[::1]:80/a?b#c|https://[::1/|//belay.invalid\
    |a/b.json|#a|https://belay.invalid/a b|https://belay.invalid/é|a:%2f|a:%zz|1a:b|C:\\a|a:b\n|a://b:c|a:b#c#d";
const WORDS: &str = "active archived PASS WARN FAIL pass manual resume-sync complete refused mismatch agent Plan notes \
    code Code_Review other Tool tool degrade timeout ran a/b#1 -a a- A 1 context legacy legacy_2 a/b~c ~1 0";

pub struct Mutator {
    rng: Rng,
    seeds: Vec<Value>,
    values: Vec<Value>,
    numbers: Vec<Value>,
    words: Vec<String>,
}

impl Mutator {
    /// `words` are further keys and strings to try.
    pub fn new(kind: DocumentKind, mut words: Vec<String>) -> Self {
        words.extend(WORDS.split(' ').chain([""]).map(String::from));
        Self {
            rng: Rng::with_seed(kind as u64),
            seeds: seeds::of(kind),
            values: serde_json::from_str(VALUES).unwrap(),
            numbers: serde_json::from_str(NUMBERS).unwrap(),
            words,
        }
    }

    pub fn mutant(&mut self) -> Value {
        let mut document = self.rng.choice(&self.seeds).unwrap().clone();
        for _ in 0..self.rng.choice([1, 1, 1, 2, 3]).unwrap() {
            let mut position = self.rng.usize(..size(&document));
            self.change(nth(&mut document, &mut position).unwrap());
        }
        document
    }

    fn change(&mut self, value: &mut Value) {
        let any = self
            .rng
            .choice(
                self.values
                    .iter()
                    .chain(&self.numbers[..7])
                    .collect::<Vec<_>>(),
            )
            .unwrap()
            .clone();
        let word = self.rng.choice(&self.words).unwrap().clone();
        match (self.rng.u8(..6), value) {
            (1..=3, Value::Object(fields)) if !fields.is_empty() => {
                let key = self.rng.choice(fields.keys()).unwrap().clone();
                fields.shift_remove(&key);
            }
            (1.., Value::Object(fields)) => drop(fields.insert(word, any)),
            (1..=2, Value::Array(items)) => drop(items.pop()),
            (3..=4, Value::Array(items)) => items.push(items.first().cloned().unwrap_or(any)),
            (2.., value @ Value::Number(_)) => {
                *value = self.rng.choice(&self.numbers).unwrap().clone()
            }
            (2.., Value::String(text)) => *text = self.near(text, word),
            (_, value) => *value = any,
        }
    }

    fn near(&mut self, text: &str, word: String) -> String {
        let mut pick = |list: &'static str| {
            self.rng
                .choice(list.split('|').collect::<Vec<_>>())
                .unwrap()
                .to_owned()
        };
        if text.starts_with("202") {
            return pick(TIMES);
        } else if text.starts_with("https:") {
            return pick(URIS);
        }
        match self.rng.u8(..9) {
            0 => format!("{text}\n"),
            1 => text.to_uppercase(),
            2 => text.chars().skip(1).collect(),
            3 => format!("{text}0"),
            4 => "f".repeat(
                self.rng
                    .choice([0, 11, 12, 39, 40, 41, 63, 64, 65])
                    .unwrap(),
            ),
            _ => word,
        }
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}

fn nth<'a>(value: &'a mut Value, position: &mut usize) -> Option<&'a mut Value> {
    if *position == 0 {
        return Some(value);
    }
    *position -= 1;
    match value {
        Value::Array(items) => items.iter_mut().find_map(|item| nth(item, position)),
        Value::Object(fields) => fields.values_mut().find_map(|field| nth(field, position)),
        _ => None,
    }
}

/// Everything in `value` that holds nothing else, with its pointer.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    let members: Vec<_> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| (at.to_string(), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.replace('~', "~0").replace('/', "~1"), field))
            .collect(),
        _ => Vec::new(),
    };
    if members.is_empty() {
        return vec![(String::new(), value)];
    }
    let below = |(step, member)| {
        leaves(member)
            .into_iter()
            .map(move |(rest, leaf)| (format!("/{step}{rest}"), leaf))
    };
    members.into_iter().flat_map(below).collect()
}
