//! The errors of object storage and of the team's database.

/// A failure of object storage or of the team's database.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    pub service: Service,
    pub fault: Fault,
    message: String,
}

/// The service that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Objects,
    Git,
    Database,
}

/// The kind of failure, classified by what the user can do about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Settings,
    Unreachable,
    Denied,
    Damaged,
    /// The data has a newer format than this release reads.
    Newer,
}

impl RemoteError {
    pub fn new(service: Service, fault: Fault, message: impl Into<String>) -> Self {
        Self {
            service,
            fault,
            message: message.into(),
        }
    }
}

/// The innermost error's message. Libraries wrap it in several that say less.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.last().unwrap_or(error).to_string()
}

pub(crate) fn runtime(service: Service) -> Result<tokio::runtime::Runtime, RemoteError> {
    let built = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    built.map_err(|error| RemoteError::new(service, Fault::Unreachable, error.to_string()))
}
