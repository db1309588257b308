//! Ed25519 signatures over in-toto Statements in DSSE envelopes, with OpenSSH keys.

mod envelope;
mod key;
mod signers;

pub use self::envelope::Envelope;
pub(crate) use self::envelope::{Signed, Subject};
pub(crate) use self::key::Key;
pub use self::key::{PublicKey, public_key};
pub(crate) use self::signers::{SIGNERS_FILE, Signers};
