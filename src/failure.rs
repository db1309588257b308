//! The one place where errors are printed.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use crate::advice::{Advice, ErrorCode};
use crate::ui::{self, Tone};

pub const USAGE_EXIT: u8 = 64;

pub type Outcome<T = ExitCode> = Result<T, Failure>;

#[derive(Debug, Serialize)]
pub struct Failure {
    pub code: ErrorCode,
    pub message: String,
    pub hint: String,
    #[serde(skip)]
    exit: u8,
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

    /// Whether what was asked for is simply not there.
    pub fn names_nothing(&self) -> bool {
        use ErrorCode::*;
        matches!(
            self.code,
            NoRun | UnknownRun | UnknownStep | UnknownReceipt | UnknownReview
        )
    }

    pub fn with_exit(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    pub fn report(&self, json: bool) -> ExitCode {
        let document = serde_json::json!({ "error": self });
        let is_lost = |error: io::Error| error.kind() != io::ErrorKind::BrokenPipe;
        if !json || ui::write_json(&mut io::stdout(), &document).is_err_and(is_lost) {
            let paint = ui::Paint::for_stderr();
            let error = paint.tone(Tone::Bad, "error:");
            let hint = paint.tone(Tone::Accent, " hint:");
            let message = paint.plain(&self.message);
            let advice = paint.plain(&self.hint);
            // With nowhere to report a failure to, the status is all there is.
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
