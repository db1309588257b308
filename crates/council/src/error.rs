//! The errors that keep a round from starting or finishing.

pub type Result<T> = std::result::Result<T, Error>;

/// A failure of the [`Subject`](crate::Subject) or the [`Log`](crate::Log).
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// An error that stops a round. A model's failure is only a [`Fault`](crate::Fault).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A model that the round needs is missing or unusable.
    #[error("{cause}")]
    NoModel {
        cause: String,
        hint: String,
        /// False if nobody has named or declared any model, and Belay found too few by itself.
        is_configured: bool,
    },
    /// No council, pack or template has that name.
    #[error("{cause}")]
    UnknownPreset { cause: String, hint: String },
    /// The options are invalid or contradict each other.
    #[error("{cause}")]
    Request { cause: String, hint: String },
    #[error(transparent)]
    Host(#[from] HostError),
}

impl Error {
    pub(crate) fn no_model(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let cause = cause.into();
        let hint = hint.into();
        Self::NoModel {
            cause,
            hint,
            is_configured: true,
        }
    }

    pub(crate) fn request(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let cause = cause.into();
        let hint = hint.into();
        Self::Request { cause, hint }
    }
}
