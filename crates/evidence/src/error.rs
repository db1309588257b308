//! What can go wrong with a check or a receipt.

pub type Result<T> = std::result::Result<T, Error>;

/// An error of this crate. It displays its cause; the binary adds a code and a hint.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    History(#[from] belay_history::Error),
    #[error("no single receipt has an id that starts with {0}")]
    UnknownReceipt(String),
    #[error("it is not clear which check is meant: {}", belay_records::internal::text::list(.0))]
    WhichCheck(Vec<belay_history::config::checks::CheckName>),
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Signers(String),
}

belay_history::wraps_history_error!(Error);
