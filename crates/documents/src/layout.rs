//! Writing a changed document so that what did not change keeps its text.

use std::collections::BTreeMap;

use belay_records::internal::text;
use serde_json::Value;

use crate::position::Members;
use crate::syntax;

/// The widest indent that is kept, since every written line repeats it.
const INDENT_LIMIT: usize = 16;
const MARGIN_LIMIT: usize = 256;

pub(crate) struct Layout<'a> {
    indent: &'a str,
    ending: &'a str,
}

/// A value as it was, and its text.
type Original<'a> = (&'a Value, &'a str);

impl<'a> Layout<'a> {
    /// Writes `new` in the layout of `text`, which is the text of `old`. `margin` is the whitespace
    /// before the text's first line.
    pub fn rewrite(old: &'a Value, text: &'a str, margin: &str, new: &Value) -> String {
        let second = text
            .lines()
            .skip(1)
            .find(|line| !line.trim().is_empty())
            .unwrap_or_default();
        let indent = second[..second.len() - second.trim_start().len()].strip_prefix(margin);
        let layout = Self {
            indent: indent
                .filter(|indent| (1..=INDENT_LIMIT).contains(&indent.len()))
                .unwrap_or("  "),
            ending: if text.contains("\r\n") { "\r\n" } else { "\n" },
        };
        let margin = &margin[..margin.len().min(MARGIN_LIMIT)];
        layout.write(Some((old, text)), new, Some(margin))
    }

    /// Writes `new`, reusing the text of unchanged parts. Without a `margin`, it writes one line.
    fn write(&self, original: Option<Original<'_>>, new: &Value, margin: Option<&str>) -> String {
        let (brackets, members): (_, Vec<_>) = match (original, new) {
            (Some((old, text)), _) if old == new => return text.to_owned(),
            (_, Value::Object(fields)) if !fields.is_empty() => (
                ['{', '}'],
                fields
                    .iter()
                    .map(|(key, value)| (Some(key), value))
                    .collect(),
            ),
            (_, Value::Array(items)) if !items.is_empty() => {
                (['[', ']'], items.iter().map(|item| (None, item)).collect())
            }
            _ => return new.to_string(),
        };
        let margin = margin
            .filter(|_| original.is_none_or(|(_, text)| text.contains('\n') || text.len() <= 2));
        let inner = margin.map(|margin| format!("{margin}{}", self.indent));
        let space = if margin.is_some() || original.is_some_and(|(_, text)| text.contains("\": ")) {
            " "
        } else {
            ""
        };
        let texts = original
            .map(|(_, text)| Members::of(text))
            .unwrap_or_default();
        let member = |(position, (key, value)): (usize, (Option<&String>, &Value))| {
            let old = original
                .and_then(|(old, _)| key.map_or_else(|| old.get(position), |key| old.get(key)));
            let text = texts.value(key.unwrap_or(&position.to_string()));
            let name = key.map(|key| format!("{}:{space}", Value::from(key.as_str())));
            name.unwrap_or_default() + &self.write(old.zip(text), value, inner.as_deref())
        };
        let members: Vec<_> = members.into_iter().enumerate().map(member).collect();
        let ([open, close], ending) = (brackets, self.ending);
        match margin.zip(inner.as_deref()) {
            Some((margin, inner)) => format!(
                "{open}{ending}{inner}{}{ending}{margin}{close}",
                members.join(&format!(",{ending}{inner}"))
            ),
            None => format!("{open}{}{close}", members.join(&format!(",{space}"))),
        }
    }
}

/// Describes a value in `before` that cannot be read back from `after`, if there is one.
pub(crate) fn lost(before: &str, after: &str) -> Option<String> {
    let halves = |text: &str| {
        syntax::without_lone_surrogates(text)
            .matches("\\ufffd")
            .count()
            - text.matches("\\ufffd").count()
    };
    if halves(before) > halves(after) {
        return Some("half of a character in a \\u escape".to_owned());
    }
    if syntax::parse(after).is_err() {
        return Some("a value nested to the limit".to_owned());
    }
    let kept = inexact_numbers(after);
    let mut numbers = inexact_numbers(before).into_iter();
    let (number, _) =
        numbers.find(|(number, count)| kept.get(number).is_none_or(|kept| kept < count))?;
    Some(format!("the number {}", text::one_line(&number, 40)))
}

/// The numbers in `text` that parsing and writing would alter, with how often each occurs.
fn inexact_numbers(text: &str) -> BTreeMap<String, usize> {
    let unescaped = text.replace("\\\\", "").replace("\\\"", "");
    let outside_strings = unescaped.split('"').step_by(2);
    let words = outside_strings
        .flat_map(|part| part.split(|c: char| c.is_whitespace() || "{}[],:".contains(c)));
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa
            .replace(['-', '.'], "")
            .trim_matches('0')
            .to_owned()
    };
    let is_inexact = |word: &&str| {
        word.parse::<serde_json::Number>().is_ok_and(|parsed| {
            // Other programs read a long integer exactly, and its short form as a float.
            let is_long_integer =
                parsed.is_f64() && !word.contains(['.', 'e', 'E']) && *word != "-0";
            is_long_integer || digits(&parsed.to_string()) != digits(word)
        })
    };
    let mut counts = BTreeMap::new();
    words
        .filter(is_inexact)
        .for_each(|number| *counts.entry(number.to_owned()).or_default() += 1);
    counts
}
