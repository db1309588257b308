//! The one place where errors are printed.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::advice::{Advice, ErrorCode};
use crate::ui::{self, Tone};

/// The exit status for a wrong command line (`EX_USAGE`).
pub const USAGE_EXIT: u8 = 64;

/// The result of a command: by default its exit status.
pub type Outcome<T = ExitCode> = Result<T, Failure>;

/// An error as the user sees it: a code, a message, a hint and an exit status.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub code: ErrorCode,
    pub message: String,
    pub hint: String,
    #[serde(skip)]
    exit: u8,
}

/// How a [`Failure`] is printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorFormat {
    Text,
    Json,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let exit = match code {
            ErrorCode::Usage | ErrorCode::ConfirmationRequired => USAGE_EXIT,
            _ => 1,
        };
        let message = message.into();
        let hint = hint.into();
        Self {
            code,
            message,
            hint,
            exit,
        }
    }

    /// Whether the run, step, receipt or review that was asked for does not exist.
    pub fn is_not_found(&self) -> bool {
        use ErrorCode::*;
        matches!(
            self.code,
            NoRun | UnknownRun | UnknownStep | UnknownReceipt | UnknownReview
        )
    }

    pub fn with_exit(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    /// Prints the failure and returns its exit status. JSON goes to standard output; text, or JSON
    /// that cannot be written, goes to standard error as text.
    pub fn report(&self, format: ErrorFormat) -> ExitCode {
        let document = serde_json::json!({ "error": self });
        let is_lost = |error: io::Error| error.kind() != io::ErrorKind::BrokenPipe;
        if format == ErrorFormat::Text
            || ui::write_json(&mut io::stdout(), &document).is_err_and(is_lost)
        {
            let paint = ui::Paint::for_stderr();
            let error = paint.tone(Tone::Bad, "error:");
            let hint = paint.tone(Tone::Accent, " hint:");
            let message = paint.plain(&self.message);
            let advice = paint.plain(&self.hint);
            // If standard error fails too, only the exit status reports the failure.
            let _ = writeln!(io::stderr(), "{error} {message}\n{hint} {advice}");
        }
        ExitCode::from(self.exit)
    }
}

impl<E: Advice> From<E> for Failure {
    fn from(error: E) -> Self {
        let (code, hint) = error.advice();
        Self::new(code, error.to_string(), hint)
    }
}
