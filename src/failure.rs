//! The one place where errors are printed.

use std::io::{self, Write};
use std::process::ExitCode;

use belay_runs::ErrorCode;
use serde::Serialize;

use crate::ui::{self, Tone};

pub const USAGE_EXIT: u8 = 64;

pub type Outcome<T = ExitCode> = Result<T, Failure>;

#[derive(Debug, Serialize)]
pub struct Failure {
    code: ErrorCode,
    message: String,
    hint: String,
    #[serde(skip)]
    exit: u8,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let exit = match code {
            ErrorCode::Usage | ErrorCode::ConfirmationRequired => USAGE_EXIT,
            _ => 1,
        };
        let (message, hint) = (message.into(), hint.into());
        Self {
            code,
            message,
            hint,
            exit,
        }
    }

    pub fn with_exit(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    pub fn report(&self, json: bool) -> ExitCode {
        // With nowhere to report a failure to, the status is all there is.
        let _ = match json {
            // Whoever was reading has seen enough.
            _ if self.exit == 0 => Ok(()),
            true => ui::write_json(&mut io::stdout(), &serde_json::json!({ "error": self })),
            false => {
                let paint = ui::Paint::for_stderr();
                let (error, hint) = (
                    paint.tone(Tone::Bad, "error:"),
                    paint.tone(Tone::Accent, " hint:"),
                );
                let (message, advice) = (paint.plain(&self.message), paint.plain(&self.hint));
                writeln!(io::stderr(), "{error} {message}\n{hint} {advice}")
            }
        };
        ExitCode::from(self.exit)
    }
}

impl From<belay_runs::Error> for Failure {
    fn from(error: belay_runs::Error) -> Self {
        let failure = Self::new(error.code(), error.to_string(), error.hint());
        let mut causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
        match causes.any(|cause| cause.downcast_ref().is_some_and(is_closed_pipe)) {
            true => failure.with_exit(0),
            false => failure,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let failure = Self::new(
            ErrorCode::Io,
            error.to_string(),
            "Check the output's destination and the disk, then try again.",
        );
        if is_closed_pipe(&error) {
            failure.with_exit(0)
        } else {
            failure
        }
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
