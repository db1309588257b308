//! Escapes and shortens untrusted text for people and models to read.

use std::borrow::Cow;

/// Whether a terminal would act on `c`, or reorder the text around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the characters that [`is_unsafe`] names, except line feeds and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| is_unsafe(c) && !matches!(c, '\n' | '\t');
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
    }
    escaped.into()
}

/// One printable line of at most `limit` bytes, ending in `…` if it was cut.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut line = flatten(text);
    if line.len() > limit {
        line.truncate(line.floor_char_boundary(limit.saturating_sub('…'.len_utf8())));
        line.push('…');
    }
    line
}

/// Like [`one_line`], but keeps the end.
pub fn end_of(text: &str, limit: usize) -> String {
    let line = flatten(text);
    match line.len().checked_sub(limit) {
        Some(1..) => format!(
            "…{}",
            &line[line.ceil_char_boundary(line.len() - limit + 3)..]
        ),
        _ => line,
    }
}

fn flatten(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned()
}

/// The first ten items, and how many more there are.
pub fn list(items: &[impl ToString]) -> String {
    list_within(items, 10, 200)
}

/// The first `count` items, each cut to its last `width` bytes, and how many more there are.
pub fn list_within(items: &[impl ToString], count: usize, width: usize) -> String {
    let names = items.iter().take(count);
    let names: Vec<_> = names.map(|item| end_of(&item.to_string(), width)).collect();
    match items.len().saturating_sub(count) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// Puts `data` between BEGIN and END markers, for a prompt. The markers carry its digest, which it
/// cannot contain, so nothing in it can end the fence.
pub fn fenced(name: &str, data: &str) -> String {
    let tag = crate::Digest::of(data.as_bytes());
    let data = data.trim_end_matches('\n');
    format!("<<<BEGIN {name} {tag:.24}>>>\n{data}\n<<<END {name} {tag:.24}>>>\n\n")
}

/// A number with its noun: `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_text() {
        let hostile = "a\x1b[2J\u{9b}\r\u{202e}\n\tb";
        assert_eq!(printable(hostile), "a\\u{1b}[2J\\u{9b}\\r\\u{202e}\n\tb");
    }

    #[test]
    fn cutting_respects_characters_and_the_limit() {
        assert_eq!(one_line("漢字\n漢字", 10), "漢字 …");
        assert_eq!(end_of("漢字\n漢字", 10), "… 漢字");
        assert_eq!(one_line("short", 10), "short");
    }
}
