//! Ed25519 signatures over in-toto Statements in DSSE envelopes, with OpenSSH keys.

pub mod envelope;
pub mod key;
pub mod signers;
