//! The code and the hint for each error of `belay-review`.

use super::{Advice, ErrorCode};

impl Advice for belay_review::Error {
    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::History(error) => return error.advice(),
            Self::Evidence(error) => return error.advice(),

            Self::NoModel { hint, .. } => (Code::NoModel, hint),
            Self::UnknownPreset { hint, .. } => (Code::UnknownPreset, hint),
            Self::NothingToReview(_) => (
                Code::NothingToReview,
                "Make the change first. For work that is committed already, name where it began: `belay review --base HEAD~1`.",
            ),
            Self::EmptySubject(_) => (
                Code::NothingToReview,
                "Check what wrote the input. --diff takes a whole unified diff, as from `git diff HEAD`, and --prompt-file any text.",
            ),
            Self::ReviewTooLarge(_) => (
                Code::TooLarge,
                "List generated files under `exclude` in [review] of belay.toml, or review less at once with --base.",
            ),
            Self::UnknownReview(_) => (
                Code::UnknownReview,
                "`belay log` shows the rounds of a run, each with its id.",
            ),
            Self::NeverReviewed(_) => (Code::UnknownReview, "Run `belay review`."),
            Self::ReviewRunning(_) => (
                Code::StoreLocked,
                "Wait for it to end; `belay show review` then has its findings.",
            ),
            Self::ReviewSuperseded(id) => (
                Code::Conflict,
                &format!("See `belay show {id}`, or start a new round with `belay review`."),
            ),
            Self::ReviewUnmet { hint, .. } => (
                Code::ReviewNotPassing,
                &format!("{hint} `belay close --force` closes anyway, and the bundle says so."),
            ),
            Self::ReviewNotPassing { .. } => (
                Code::ReviewNotPassing,
                "Mend any findings and run `belay review`. `belay close --force` closes anyway, and the bundle says so.",
            ),
        };
        (code, hint.to_owned())
    }
}
