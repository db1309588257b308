//! `belay-hook`, which takes the arguments of `belay hook`. It answers what needs no repository or
//! goes to a watcher, and passes the rest on to the `belay` beside it.
//!
//! It exists because `belay` is so large that relocating it takes as long as a watcher's step. It
//! stays small as long as nothing that it calls opens git or the store.

use std::io::{self, Write};
use std::process::{Command, ExitCode, Stdio};

use belay_hooks::{Hook, QuickAnswer};

fn main() -> io::Result<ExitCode> {
    belay_platform::share_one_heap();
    let payload = match Hook::from_installed_command().map(Hook::answer_quickly) {
        Some(QuickAnswer::Given(answer)) => {
            // An agent that has stopped listening needs no answer.
            let _ = writeln!(io::stdout(), "{answer}");
            return Ok(ExitCode::SUCCESS);
        }
        Some(QuickAnswer::NeedsBelay { payload }) => Some(payload),
        None => None,
    };
    let mut belay = Command::new(belay_runs::executable::beside_hook_program()?)
        .args(std::env::args_os().skip(1))
        .stdin(if payload.is_some() {
            Stdio::piped()
        } else {
            Stdio::inherit()
        })
        .spawn()?;
    if let Some((mut input, payload)) = belay.stdin.take().zip(payload) {
        // If it has ended early, its exit status says so.
        let _ = input.write_all(&payload);
    }
    Ok(if belay.wait()?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
