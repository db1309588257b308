//! RFC 8785 canonical JSON: the bytes that are hashed and signed.

use serde::Serialize;

use crate::Digest;

/// The canonical form of `value`, which no formatter can change.
///
/// ```
/// let bytes = belay_records::canonical_json(&serde_json::json!({ "b": 1.0, "a": [] }))?;
/// assert_eq!(bytes, br#"{"a":[],"b":1}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
///
/// # Errors
/// If `value` cannot be written as JSON.
pub fn canonical_json(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    serde_json_canonicalizer::to_vec(value)
}

/// The digest of the [canonical form](canonical_json) of `value`.
///
/// # Errors
/// If `value` cannot be written as JSON.
pub fn canonical_digest(value: &impl Serialize) -> serde_json::Result<Digest> {
    canonical_json(value).map(|bytes| Digest::of(&bytes))
}
