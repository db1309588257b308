use jiff::Timestamp;

pub type Result<T> = std::result::Result<T, Error>;

/// The text is short, on one line, and never has the token in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No answer, or a server's error. A write may or may not have happened.
    #[error("the forge cannot be reached: {0}")]
    Unreachable(String),
    #[error("the forge does not accept the token")]
    BadToken,
    #[error("the token may not {action}")]
    Forbidden {
        action: String,
        /// GitHub has said that it is a fine-grained personal access token.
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
    /// A write that it understood, and did not make.
    #[error("the forge refused: {0}")]
    Refused(String),
}
