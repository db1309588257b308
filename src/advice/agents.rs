//! The code and the hint for each error of `belay-agents`.

use super::{Advice, ErrorCode};

impl Advice for belay_agents::Error {
    fn advice(&self) -> (ErrorCode, String) {
        let (code, hint) = match self {
            Self::NoHome => (ErrorCode::InvalidConfig, "Set it, or use --shared."),
            Self::InvalidSettings { .. } => (
                ErrorCode::InvalidConfig,
                "Nothing was changed. Correct the file, or leave this agent out by naming the others with --agent.",
            ),
            Self::Write { .. } => (
                ErrorCode::Io,
                "This file is as it was. Remove the cause and run the command again; what is done already is kept.",
            ),
        };
        (code, hint.to_owned())
    }
}
