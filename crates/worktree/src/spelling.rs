//! The spellings that a file system such as APFS takes for one name.

use unicode_normalization::UnicodeNormalization;

/// `name` with its accents composed, if that is another spelling.
pub(crate) fn precomposed(name: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(name).ok().filter(|text| !text.is_ascii())?;
    Some(String::from_iter(text.nfc()).into_bytes()).filter(|composed| composed != name)
}

/// What all spellings of `name` have in common where case is ignored.
pub(crate) fn folded(name: &[u8]) -> Vec<u8> {
    match str::from_utf8(name) {
        Ok(text) => String::from_iter(text.nfc()).to_lowercase().into_bytes(),
        Err(_) => name.to_ascii_lowercase(),
    }
}

/// Whether two names are one where case is ignored.
pub(crate) fn fold_alike(one: &[u8], other: &[u8]) -> bool {
    one.eq_ignore_ascii_case(other) || !one.is_ascii() && folded(one) == folded(other)
}
