//! The ways in which a request to a forge can fail.

use jiff::Timestamp;

pub type Result<T> = std::result::Result<T, Error>;

/// A failed request. Its text is short, on one line, and never contains the token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No reply came, or the server had an error. A write may or may not have happened.
    #[error("the forge cannot be reached: {0}")]
    Unreachable(String),
    #[error("the forge does not accept the token")]
    BadToken,
    #[error("the token may not {action}")]
    Forbidden {
        action: String,
        /// Whether GitHub reported the token to be a fine-grained personal access token.
        is_fine_grained: bool,
    },
    #[error("the forge allows no more requests until {0}")]
    RateLimited(Timestamp),
    #[error("the forge has no {0}, or hides it from this token")]
    NotFound(String),
    /// A list broke off or shifted, or a reply was not what the API describes.
    #[error("the forge's answer is incomplete: {0}")]
    Incomplete(String),
    #[error("its head has moved")]
    HeadMoved,
    /// The forge understood a write, and did not make it.
    #[error("the forge refused: {0}")]
    Refused(String),
}
