//! One stored execution.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Digest, InvalidValue, canonical_digest, codes, serde_as_string};

/// One stored execution: its exact bytes by digest, and five separate indicators.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receipt {
    /// The version of the format.
    pub schema: ReceiptSchema,
    /// See [`Receipt::computed_id`].
    pub run_id: ReceiptId,
    /// The program that wrote it.
    pub producer: Producer,
    /// Unique to each execution.
    pub event: String,
    /// What was executed.
    pub route: Route,
    /// The stored bytes, by name.
    pub artifacts: BTreeMap<String, ArtifactRef>,
    /// Statuses copied from the `result` artifact.
    pub result: Results,
    /// How much was recorded.
    pub capture: Capture,
    /// What the last verifier found. A verifier never trusts these.
    pub checks: Indicators,
    /// References to other records, open to any producer.
    pub links: Map<String, Value>,
    /// Free text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// When it was stored. The format allows any text.
    pub saved_at: String,
}

impl Receipt {
    /// The id that Belay's recipe gives this receipt.
    ///
    /// # Errors
    /// If an open field cannot be written as JSON.
    pub fn computed_id(&self) -> serde_json::Result<ReceiptId> {
        let identity = json!({
            "schema": self.schema,
            "producer": self.producer,
            "event": self.event,
            "route": self.route,
            "artifacts": self.artifacts,
        });
        canonical_digest(&identity).map(ReceiptId::from)
    }
}

codes! {
    /// The version of the receipt format.
    pub enum ReceiptSchema: "receipt schema" {
        V0_1 = "law.run/0.1",
    }
}

/// `run:` and 32 hex digits.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ReceiptId(String);

impl ReceiptId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Digest> for ReceiptId {
    fn from(digest: Digest) -> Self {
        Self(format!("run:{digest:.32}"))
    }
}

impl FromStr for ReceiptId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let is_hex = |b: u8| matches!(b, b'0'..=b'9' | b'a'..=b'f');
        match text.strip_prefix("run:") {
            Some(hex) if hex.len() == 32 && hex.bytes().all(is_hex) => Ok(Self(text.to_owned())),
            _ => Err(InvalidValue::new(
                "receipt id",
                "use run: and 32 lower-case hex digits",
            )),
        }
    }
}

impl fmt::Display for ReceiptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_string!(ReceiptId);

/// The program that wrote a receipt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Producer {
    /// The program's name.
    pub name: String,
    /// Any other keys.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

/// What was executed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The kind of execution.
    pub kind: RouteKind,
    /// Any other keys.
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

codes! {
    /// The kind of an execution.
    pub enum RouteKind: "route kind" {
        Ask = "ask",
        /// A check.
        EvaluateTest = "evaluate-test",
        /// A recorded program.
        Agent = "agent",
        Mcp = "mcp",
        Serve = "serve",
        Accuracy = "accuracy",
        /// A bisect.
        Impact = "impact",
    }
}

/// Exact bytes, by digest and size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArtifactRef {
    /// Written with `sha256:` before it.
    #[serde(with = "prefixed")]
    pub digest: Digest,
    /// In bytes.
    pub size: u64,
}

impl ArtifactRef {
    /// The reference to `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let digest = Digest::of(bytes);
        let size = bytes.len() as u64;
        Self { digest, size }
    }
}

mod prefixed {
    use serde::de::{Deserialize, Deserializer, Error};

    use crate::Digest;

    pub fn serialize<S: serde::Serializer>(digest: &Digest, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("sha256:{digest}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Digest, D::Error> {
        let text = String::deserialize(input)?;
        let hex = text.strip_prefix("sha256:");
        let hex = hex.ok_or_else(|| Error::custom("a digest starts with sha256:"))?;
        hex.parse().map_err(Error::custom)
    }
}

/// Statuses copied from the `result` artifact.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Results {
    /// Covers outcomes, not timings.
    pub result_hash: Option<String>,
    /// One claim for each status.
    pub results: Vec<Claim>,
    /// A summary, open to any producer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<Map<String, Value>>,
}

/// Fields that the `result` artifact has at `address`, a JSON Pointer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// A JSON Pointer into the `result` artifact.
    pub address: String,
    /// What is claimed to be there.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

/// How much of the execution was recorded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Capture {
    /// Whether everything was recorded.
    pub state: CaptureState,
    /// What was not.
    pub missing: Vec<String>,
}

codes! {
    /// How much of an execution was recorded.
    pub enum CaptureState: "capture state" {
        Complete = "complete",
        Partial = "partial",
        /// The command could not start.
        Refused = "refused",
    }
}

/// The five things that can be verified, each by itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Indicators {
    /// Whether the artifacts match their digests.
    pub bytes: Indicator,
    /// Whether the recorded inputs are those in front of the verifier.
    pub inputs: Indicator,
    /// Whether running it again gives the same result.
    pub replay: Indicator,
    /// Whether each status is at its address in the stored result.
    pub proof: Indicator,
    /// Whether a trusted key signed it.
    pub producer: Indicator,
}

impl Indicators {
    /// All five, in the format's order.
    pub fn each(&self) -> [(IndicatorName, &Indicator); 5] {
        [
            (IndicatorName::Bytes, &self.bytes),
            (IndicatorName::Inputs, &self.inputs),
            (IndicatorName::Replay, &self.replay),
            (IndicatorName::Proof, &self.proof),
            (IndicatorName::Producer, &self.producer),
        ]
    }
}

codes! {
    /// One of the five indicators.
    pub enum IndicatorName: "indicator" {
        Bytes = "bytes",
        Inputs = "inputs",
        Replay = "replay",
        Proof = "proof",
        Producer = "producer",
    }
}

/// What a verifier found, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Indicator {
    /// What was found.
    pub state: IndicatorState,
    /// Why, for a person.
    pub note: String,
    /// The verifier that found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<Map<String, Value>>,
}

impl Default for Indicator {
    fn default() -> Self {
        IndicatorState::NotChecked.because("")
    }
}

codes! {
    /// Unknown is not bad, and never good.
    pub enum IndicatorState: "indicator state" {
        Verified = "verified",
        Mismatch = "mismatch",
        Unavailable = "unavailable",
        NotChecked = "not_checked",
    }
}

impl IndicatorState {
    /// An indicator in this state.
    pub fn because(self, note: impl Into<String>) -> Indicator {
        Indicator {
            state: self,
            note: note.into(),
            engine: None,
        }
    }
}
