//! A bound on the memory that parsing untrusted JSON takes.
//!
//! Two bytes of text can become 300 in memory, so a limit on the text's size is not enough.

/// The most values that a text may have. Parsed, this many take about 500 MB. A bundle of 64 MiB
/// that is all test results has fewer.
pub const VALUE_LIMIT: usize = 5_000_000;
/// What a list, an object or a key takes beyond a plain value, counted in plain values.
const EXTRA: usize = 2;

/// Whether `text` has over [`VALUE_LIMIT`] values, as [`count_values`] counts them.
pub fn has_too_many_values(text: &[u8]) -> bool {
    text.len() * (1 + EXTRA) > VALUE_LIMIT && count_values(text) > VALUE_LIMIT
}

/// Counts the values in JSON text without parsing it. A list, an object and a value under a key
/// each count as three. The count stops soon after [`VALUE_LIMIT`]. `text` need not be valid, and
/// may hold several documents.
pub fn count_values(text: &[u8]) -> usize {
    let mut count = 0;
    let mut is_quoted = false;
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (byte, is_quoted) {
            // A JSON string has no raw line feed, so a stray quote cannot hide the next lines.
            (b'\n', _) => is_quoted = false,
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) if !bytes.as_slice().starts_with(b"\n") => _ = bytes.next(),
            (b',', false) => count += 1,
            (b':', false) => count += EXTRA,
            (b'[' | b'{', false) => count += 1 + EXTRA,
            _ => {}
        }
        if count > VALUE_LIMIT {
            break;
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_outside_strings_counts() {
        let lists = "[".repeat(VALUE_LIMIT / 3 + 1);
        assert!(has_too_many_values(lists.as_bytes()));
        assert!(!has_too_many_values(&lists.as_bytes()[1..]));
        assert!(!has_too_many_values(format!(r#""\"{lists}""#).as_bytes()));
        assert!(has_too_many_values(format!("\"\\\n{lists}").as_bytes()));
    }
}
