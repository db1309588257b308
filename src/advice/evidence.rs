//! The code and the hint for each error of `belay-evidence`.

use super::{Advice, ErrorCode};

impl Advice for belay_evidence::Error {
    fn advice(&self) -> (ErrorCode, String) {
        use ErrorCode as Code;
        let (code, hint): (_, &str) = match self {
            Self::History(error) => return error.advice(),

            Self::UnknownReceipt(_) => (
                Code::UnknownReceipt,
                "`belay log` shows the receipts; give at least four digits of one. A bundle goes by its path, in runs/archive.",
            ),
            Self::WhichCheck(_) => (Code::Usage, "Name one, as in `belay bisect NAME`."),
            Self::Interrupted => (Code::Cancelled, "Run the command again."),
            Self::Signers(_) => (
                Code::InvalidConfig,
                "Each line of an allowed_signers file is like the one that `belay key` prints.",
            ),
        };
        (code, hint.to_owned())
    }
}
