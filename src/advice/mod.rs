//! Gives each library error a code and a hint. The libraries report only causes, because a hint
//! names commands and flags.

mod agents;
mod code;
mod control;
mod evidence;
mod history;
mod review;
mod runs;
mod sync;

use std::fmt::Display;

pub use self::code::ErrorCode;

/// An error that has an [`ErrorCode`] and a hint on what to do next.
pub trait Advice: Display {
    /// The error's code and its hint.
    fn advice(&self) -> (ErrorCode, String);

    fn code(&self) -> ErrorCode {
        self.advice().0
    }

    fn hint(&self) -> String {
        self.advice().1
    }

    /// The error's message followed by its hint, in one line.
    fn in_full(&self) -> String {
        format!("{self}. {}", self.hint())
    }
}

/// A bare I/O error is taken to come from writing a command's output.
impl Advice for std::io::Error {
    fn advice(&self) -> (ErrorCode, String) {
        let hint = "Check the output's destination and the disk, then try again.";
        (ErrorCode::Io, hint.to_owned())
    }
}
