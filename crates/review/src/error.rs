//! What can go wrong with a round of review.

use std::io;

use belay_records::Slug;

pub type Result<T> = std::result::Result<T, Error>;

/// An error of this crate. It displays its cause; the binary adds a code and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    History(#[from] belay_history::Error),
    #[error(transparent)]
    Evidence(#[from] belay_evidence::Error),
    #[error("{cause}")]
    NoModel {
        cause: String,
        hint: String,
        is_configured: bool,
    },
    #[error("{cause}")]
    UnknownPreset { cause: String, hint: String },
    #[error("there is nothing to review: {0}")]
    NothingToReview(String),
    #[error("there is nothing to review: {0}")]
    EmptySubject(String),
    #[error("{0} is over 4 MiB, the limit for one review")]
    ReviewTooLarge(String),
    #[error("there is no review called {0}")]
    UnknownReview(String),
    #[error("{0} has had no review")]
    NeverReviewed(Slug),
    #[error("{cause}")]
    ReviewUnmet { cause: String, hint: &'static str },
    #[error("another review of {0} is under way")]
    ReviewRunning(Slug),
    #[error("another round, {0}, has reached a verdict since this one began")]
    ReviewSuperseded(belay_council::RoundId),
    #[error("belay.toml requires a review with {required}, and the review is: {summary}")]
    ReviewNotPassing {
        required: belay_records::Verdict,
        summary: String,
    },
}

belay_history::wraps_history_error!(Error);

impl From<belay_council::Error> for Error {
    fn from(error: belay_council::Error) -> Self {
        match error {
            belay_council::Error::NoModel {
                cause,
                hint,
                is_configured,
            } => Self::NoModel {
                cause,
                hint,
                is_configured,
            },
            belay_council::Error::UnknownPreset { cause, hint } => {
                Self::UnknownPreset { cause, hint }
            }
            belay_council::Error::Request { cause, hint } => Self::usage(cause, hint),
            belay_council::Error::Host(inner) => match inner.downcast::<Self>() {
                Ok(error) => *error,
                Err(other) => match other.downcast::<belay_history::Error>() {
                    Ok(error) => Self::History(*error),
                    Err(other) => belay_store::Error::Source(io::Error::other(other)).into(),
                },
            },
        }
    }
}
