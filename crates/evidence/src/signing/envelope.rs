//! What is signed, and how a signature is checked.

use base64::Engine;
use base64::engine::general_purpose::{
    STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT,
};
use belay_records::{Digest, Receipt, canonical_digest, canonical_json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use signature::{Signer, Verifier};
use ssh_key::public::Ed25519PublicKey;
use ssh_key::{Algorithm, PublicKey, Signature};

use super::key::Key;
use super::signers::Signers;
use crate::Result;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
/// An envelope is checked against every listed key, so it cannot have many signatures.
const SIGNATURE_LIMIT: usize = 8;

/// A DSSE envelope: an in-toto Statement with its signatures.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct EnvelopeSignature {
    /// The public key itself, so that damage shows even where the signer is unknown.
    #[serde(default)]
    keyid: String,
    sig: String,
}

/// The receipt or bundle that an in-toto Statement is about.
pub struct Subject {
    name: String,
    digest: Digest,
    predicate_type: &'static str,
}

impl Subject {
    /// The subject for a receipt. It leaves out the indicators, which each verifier fills in.
    pub fn receipt(receipt: &Receipt) -> Result<Self> {
        let mut document = serde_json::to_value(receipt)?;
        document
            .as_object_mut()
            .and_then(|fields| fields.remove("checks"));
        Ok(Self {
            name: receipt.run_id.to_string(),
            digest: canonical_digest(&document)?,
            predicate_type: "urn:belay:receipt:1",
        })
    }

    /// The subject for a bundle, given without its signature.
    pub fn bundle(unsigned: &Value) -> Result<Self> {
        Ok(Self {
            name: unsigned["meta"]["slug"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            digest: canonical_digest(unsigned)?,
            predicate_type: "urn:belay:bundle:1",
        })
    }

    fn statement(&self) -> Value {
        json!({
            "_type": STATEMENT_TYPE,
            "subject": [{ "name": self.name, "digest": { "sha256": self.digest } }],
            "predicateType": self.predicate_type,
            "predicate": { "canonicalization": "RFC 8785" },
        })
    }
}

/// What checking an envelope found.
pub enum Signed {
    /// Signed by a listed key, with these principals.
    Listed(String),
    /// Intact, by a key with this fingerprint that is not listed.
    Unlisted(String),
    Bad(&'static str),
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let start = format!(
        "DSSEv1 {} {payload_type} {} ",
        payload_type.len(),
        payload.len()
    );
    [start.as_bytes(), payload].concat()
}

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT
        .decode(text)
        .or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text))
        .ok()
}

impl Key {
    pub fn sign(&self, subject: &Subject) -> Result<Envelope> {
        let payload = canonical_json(&subject.statement())?;
        let signature: std::result::Result<Signature, _> =
            self.pair.try_sign(&signed_bytes(PAYLOAD_TYPE, &payload));
        let signature = signature.map_err(|error| belay_history::Error::Key(error.to_string()))?;
        Ok(Envelope {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: STANDARD.encode(payload),
            signatures: vec![EnvelopeSignature {
                keyid: self.public_text()?,
                sig: STANDARD.encode(signature.as_bytes()),
            }],
        })
    }

    pub fn sign_receipt(&self, receipt: &Receipt) -> Result<Envelope> {
        self.sign(&Subject::receipt(receipt)?)
    }
}

impl Envelope {
    /// Checks that the envelope is a valid signature of `subject`, and finds who made it.
    pub fn verify(&self, subject: &Subject, signers: &Signers) -> Signed {
        let Some(payload) = decode(&self.payload).filter(|_| self.payload_type == PAYLOAD_TYPE)
        else {
            return Signed::Bad("the envelope holds no in-toto Statement");
        };
        let message = signed_bytes(&self.payload_type, &payload);
        let signatures = || self.signatures.iter().take(SIGNATURE_LIMIT);
        let is_signer = |key: &Ed25519PublicKey| {
            let signatures = signatures()
                .filter_map(|s| Signature::new(Algorithm::Ed25519, decode(&s.sig)?).ok());
            signatures
                .into_iter()
                .any(|signature| key.verify(&message, &signature).is_ok())
        };
        // The key id is a hint, and decides nothing about who is trusted.
        let listed = signers.iter().find(|(key, _)| is_signer(key));
        let listed = listed.map(|(_, principals)| Signed::Listed(principals.clone()));
        let unlisted = || {
            let mut named =
                signatures().filter_map(|signature| PublicKey::from_openssh(&signature.keyid).ok());
            let key = named.find(|key| key.key_data().ed25519().is_some_and(is_signer))?;
            Some(Signed::Unlisted(
                key.fingerprint(Default::default()).to_string(),
            ))
        };
        let Some(signed) = listed.or_else(unlisted) else {
            return Signed::Bad("the signature is wrong");
        };
        if belay_records::internal::json::has_too_many_values(&payload) {
            return Signed::Bad("what was signed is no statement");
        }
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let expected = subject.statement();
        if ["_type", "subject", "predicateType"]
            .iter()
            .all(|field| statement[field] == expected[field])
        {
            signed
        } else {
            Signed::Bad("it has changed since it was signed")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signed_bytes_are_those_of_the_specification() {
        assert_eq!(signed_bytes("a/b", b"{}"), b"DSSEv1 3 a/b 2 {}");
    }
}
