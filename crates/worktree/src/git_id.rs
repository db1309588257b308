//! Git object ids.

use std::fmt;
use std::str::FromStr;

use belay_records::{InvalidValue, serde_as_string};

/// The id of a git object, SHA-1 or SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GitId(pub(crate) gix::ObjectId);

impl GitId {
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Hashes `bytes` as a blob. `None` if they are crafted to collide in SHA-1, which git refuses
    /// too.
    pub(crate) fn of_blob(hash: gix::hash::Kind, bytes: &[u8]) -> Option<Self> {
        let id = gix::objs::compute_hash(hash, gix::objs::Kind::Blob, bytes);
        id.ok().map(Self)
    }
}

impl FromStr for GitId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        gix::ObjectId::from_hex(text.as_bytes())
            .map(Self)
            .map_err(|_| InvalidValue::new("git object id", "use 40 or 64 hex digits"))
    }
}

impl fmt::Display for GitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

serde_as_string!(GitId);
