pub type Result<T> = std::result::Result<T, Error>;

/// A failure of the [`Subject`](crate::Subject) or the [`Log`](crate::Log).
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// A model's failure is no error: it is a [`Fault`](crate::Fault), and the round goes on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bench cannot be filled.
    #[error("{cause}")]
    NoModel { cause: String, hint: String },
    /// No council, pack or template has that name.
    #[error("{cause}")]
    UnknownPreset { cause: String, hint: String },
    /// What was asked for does not make a round.
    #[error("{cause}")]
    Request { cause: String, hint: String },
    #[error(transparent)]
    Host(#[from] HostError),
}

impl Error {
    pub(crate) fn no_model(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let cause = cause.into();
        let hint = hint.into();
        Self::NoModel { cause, hint }
    }

    pub(crate) fn request(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let cause = cause.into();
        let hint = hint.into();
        Self::Request { cause, hint }
    }
}
