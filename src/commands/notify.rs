//! Runs the user's `notify` command for an item that has come to wait for them.

use std::process::{Command, Stdio};

use belay_control::{Bounds, Row};

use crate::ui::feed::reason;

/// Starts `command` in a shell, and does not wait for it. The item's text goes into variables, so
/// that the shell never reads it as code.
pub fn send(command: &str, row: &Row, bounds: &Bounds) {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", command])
        .env("BELAY_ITEM", row.name.to_string())
        .env("BELAY_REASON", row.view.reason.as_str())
        .env(
            "BELAY_MESSAGE",
            format!("{}: {}", row.name, reason::describe(row, bounds)),
        )
        .envs(row.view.url.as_ref().map(|url| ("BELAY_URL", url.as_str())))
        .stdin(Stdio::null())
        // Standard output may be the JSON document. What goes wrong shows on standard error.
        .stdout(Stdio::null());
    if let Ok(mut child) = shell.spawn() {
        std::thread::spawn(move || child.wait());
    }
}
