//! Asks the user for confirmation on the terminal.

use std::io::{self, IsTerminal, Write};

use super::Paint;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

/// Shows `preview` on standard error, then asks. Without a terminal the answer is no.
pub fn confirm(
    question: &str,
    preview: impl FnOnce(&mut dyn Write, Paint) -> io::Result<()>,
) -> Outcome<()> {
    let mut stderr = io::stderr();
    preview(&mut stderr, Paint::for_stderr())?;
    if !io::stdin().is_terminal() || !stderr.is_terminal() {
        let message = "nothing was changed, because there is no terminal to ask on";
        return Err(Failure::new(
            ErrorCode::ConfirmationRequired,
            message,
            "Add --yes to go ahead.",
        ));
    }
    write!(stderr, "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new(
            ErrorCode::Cancelled,
            "cancelled; nothing was changed",
            "Answer y to go ahead.",
        )),
    }
}
