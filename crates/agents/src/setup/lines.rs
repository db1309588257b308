//! Line helpers for editing a text without changing any byte that is not Belay's.

use std::ops::Range;

/// A range of a text, and its replacement.
pub type Splice = (Range<usize>, String);

/// Applies `splices`, whose ranges refer to the original text and do not overlap.
pub fn splice(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|(range, _)| range.start);
    let mut text = text.to_owned();
    for (range, new) in splices.into_iter().rev() {
        text.replace_range(range, &new);
    }
    text
}

/// The line ending of the last line that has one.
pub fn ending(text: &str) -> &'static str {
    if text[..start(text, text.len())].ends_with("\r\n") {
        "\r\n"
    } else {
        "\n"
    }
}

/// The offset at which the line that contains `at` starts.
pub fn start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

pub fn indent(text: &str, at: usize) -> &str {
    let line = &text[start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The whole lines around `range`, with the line break before them instead of the one after.
pub fn around(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.end..].lines().next().unwrap_or_default();
    without_ending(&text[..start(text, range.start)]).len()..range.end + rest.len()
}

pub fn without_ending(text: &str) -> &str {
    let shorter = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    shorter.unwrap_or(text)
}
