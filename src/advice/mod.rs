//! What to tell a person or a program about an error: its code, and the next step. The libraries
//! know only causes, since a hint names commands and flags.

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

pub trait Advice: Display {
    /// What a program can match on, and what to do next.
    fn advice(&self) -> (ErrorCode, String);

    fn code(&self) -> ErrorCode {
        self.advice().0
    }

    fn hint(&self) -> String {
        self.advice().1
    }

    /// The cause and the next step, in one line.
    fn in_full(&self) -> String {
        format!("{self}. {}", self.hint())
    }
}

/// Of writing a command's output.
impl Advice for std::io::Error {
    fn advice(&self) -> (ErrorCode, String) {
        let hint = "Check the output's destination and the disk, then try again.";
        (ErrorCode::Io, hint.to_owned())
    }
}
