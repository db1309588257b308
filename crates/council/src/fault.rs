//! Why a call gave no usable reply.

use std::fmt;

use belay_records::codes;
use belay_records::internal::text::one_line;
use serde::{Deserialize, Serialize};

codes! {
    /// The ways in which a call to a model can fail.
    pub enum FaultKind: "fault" {
        Timeout = "timeout",
        Unreachable = "unreachable",
        RateLimited = "rate-limited",
        ProviderError = "provider-error",
        CommandFailed = "command-failed",
        Truncated = "truncated",
        Refused = "refused",
        Empty = "empty",
        Unread = "unread",
        Invalid = "invalid",
        Unauthorized = "unauthorized",
        UnknownModel = "unknown-model",
        OutOfCredit = "out-of-credit",
        Rejected = "rejected",
        TooLarge = "too-large",
        OverBudget = "over-budget",
    }
}

/// The failure of one call. The round goes on without its reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The provider's own message, if it gave one.
    pub detail: String,
}

impl FaultKind {
    pub(crate) fn because(self, detail: impl Into<String>) -> Fault {
        let detail = detail.into();
        Fault { kind: self, detail }
    }

    /// Whether repeating the request would be useless.
    pub(crate) fn is_permanent(self) -> bool {
        use FaultKind::*;
        matches!(
            self,
            Unauthorized | UnknownModel | OutOfCredit | Rejected | TooLarge | OverBudget
        )
    }

    /// A phrase to follow the model's name, such as "timed out".
    pub fn words(self) -> &'static str {
        self.advice().0
    }

    pub(crate) fn remedy(self) -> &'static str {
        self.advice().1
    }

    fn advice(self) -> (&'static str, &'static str) {
        match self {
            Self::Timeout => ("timed out", "Allow more time with --timeout."),
            Self::Unreachable => (
                "could not be reached",
                "Check the provider's `base_url`, and that its server is running.",
            ),
            Self::RateLimited => (
                "was rate-limited",
                "Try later, or lower the provider's `concurrency`.",
            ),
            Self::ProviderError => (
                "failed at the provider",
                "Try later, or seat another model.",
            ),
            Self::CommandFailed => (
                "ended with an error",
                "Run the program by hand, and sign in if it asks.",
            ),
            Self::Truncated => (
                "reached its output cap before it had answered",
                "Raise the model's `max_output`; reasoning counts against it.",
            ),
            Self::Refused => ("refused to answer", "Seat another model."),
            Self::Empty => ("gave an empty reply", "Try again, or seat another model."),
            Self::Unread => (
                "said that it had not read the change",
                "Check that the program gets its whole prompt, or seat another model.",
            ),
            Self::Invalid => (
                "gave no valid reply, even after two repairs",
                "Seat a model that can keep to a JSON schema.",
            ),
            Self::Unauthorized => (
                "was denied access",
                "Check the key in the provider's `api_key_env` variable.",
            ),
            Self::UnknownModel => (
                "is not known there",
                "Check the model's `id`, which may be retired, and the provider's `base_url`.",
            ),
            Self::OutOfCredit => (
                "is out of credit",
                "Add credit or raise the spend cap at the provider.",
            ),
            Self::Rejected => (
                "rejected the request",
                "Check the model's `id` and `max_output`.",
            ),
            Self::TooLarge => (
                "has too small a context",
                "Give the model's true `context`, or list generated files under `exclude` in [review].",
            ),
            Self::OverBudget => (
                "did not fit under the cost ceiling",
                "Raise --max-cost, or lower the model's `max_output`.",
            ),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match one_line(&self.detail, 400).as_str() {
            "" => f.write_str(self.kind.words()),
            detail => write!(f, "{}: {detail}", self.kind.words()),
        }
    }
}
