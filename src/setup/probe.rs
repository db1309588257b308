//! Tests that an installed hook records, with a made-up edit in a temporary folder.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;

use belay_agents::setup::Installation;
use belay_history::repo::Location;
use belay_history::{open, worktree_hooks};
use belay_runs::inspect;
use belay_runs::watcher::WATCH_VARIABLE;
use serde_json::Value;

const FILE: &str = "probe.txt";

/// How an agent passes the payload to a hook.
#[derive(Debug, Clone, Copy)]
enum Delivery {
    Pipe,
    /// Appended to the command line.
    HereDocument,
}

/// Runs the hook's own command line as its agent would. The error says what went wrong.
pub fn probe(installation: &Installation) -> Result<(), String> {
    attempt(installation, Delivery::Pipe).map_err(|error| error.to_string())?;
    if installation.setup.may_use_here_document() {
        attempt(installation, Delivery::HereDocument)
            .map_err(|error| format!("with the payload in a here-document, {error}"))?;
    }
    Ok(())
}

fn attempt(
    installation: &Installation,
    delivery: Delivery,
) -> Result<(), Box<dyn std::error::Error>> {
    let folder = belay_platform::TempFolder::new("probe")?;
    let dir = folder.path().canonicalize()?;
    let repo = open::as_own_worktree(
        &Location {
            dir: dir.clone(),
            run: None,
        },
        Rc::new(()),
    )?;
    worktree_hooks::enable_hooks(&repo)?;

    let [before, after] = installation
        .setup
        .edit_payloads(&dir.to_string_lossy(), FILE);
    send(installation, &dir, &before, delivery)?;
    fs::write(dir.join(FILE), "probe\n")?;
    send(installation, &dir, &after, delivery)?;

    let steps = inspect::steps(&repo).unwrap_or_default();
    let is_recorded = steps
        .last()
        .is_some_and(|step| step.is_by_agent() && step.sample.iter().any(|(_, path)| path == FILE));
    match is_recorded {
        true => Ok(()),
        false if installation.is_shared() => {
            Err("a made-up edit was not recorded; is this belay on PATH?".into())
        }
        false => Err("a made-up edit was not recorded".into()),
    }
}

fn send(
    installation: &Installation,
    dir: &Path,
    payload: &Value,
    delivery: Delivery,
) -> Result<(), Box<dyn std::error::Error>> {
    let command = installation.command();
    let (command, input) = match delivery {
        Delivery::Pipe => (command, payload.to_string()),
        Delivery::HereDocument => (format!("{command} <<'END'\n{payload}\nEND"), String::new()),
    };
    let mut hook = Command::new("/bin/sh")
        .args(["-c", &command])
        .current_dir(dir)
        // So that its spare copy goes with the folder.
        .env("XDG_STATE_HOME", dir.join(".belay/state"))
        .env(WATCH_VARIABLE, "off")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // Ignore a write error: a hook that exits without reading records nothing, which is detected.
    let _ = hook
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(input.as_bytes()));
    let answer: Value =
        serde_json::from_slice(&hook.wait_with_output()?.stdout).unwrap_or_default();
    answer["systemMessage"]
        .as_str()
        .map_or(Ok(()), |failure| Err(failure.into()))
}
