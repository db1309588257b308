//! Talking to a worktree's watcher, and starting one.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use belay_agents::event::{Event, EventKind, Reply};
use belay_history::redaction;
use belay_history::repo::Repo;
use belay_platform::{Connection, wait_for_input};

use super::address::{self, Address};
use super::protocol::{self, Recorded, Request, Status};

/// How long a hook waits for the watcher to turn to it.
const PATIENCE: Duration = Duration::from_millis(300);
/// How long a person's command does.
const LONG_PATIENCE: Duration = Duration::from_secs(10);

/// Has the watcher of the worktree at `root` record a tool's event. Returns the reply, and adds to
/// `notices`. With `None`, the hook must record the event itself.
pub fn record(root: &Path, event: &Event, notices: &mut Vec<String>) -> Option<Reply> {
    // Every other event is rare, and those at the ends of a turn must scan in full.
    let is_served = event.kind.is_about_tools() && super::is_allowed_by_environment();
    let address = Address::of(root).filter(|_| is_served)?;
    let mut watcher = Connection::to(&address.socket, PATIENCE).ok()?;
    let request = Request::Record {
        setup: protocol::setup()?,
        event: Box::new(event.clone()),
        variables: redaction::own_variables(),
    };
    let request = protocol::encode(&request).ok()?;
    if watcher.read_exact(&mut [0]).is_err() {
        kill_if_stopped(&address);
        return None;
    }
    watcher.write_all(&request).ok()?;
    // It now does what the hook would, and holds the lock for that. The hook's deadline ends the wait.
    while !wait_for_input(&watcher, PATIENCE) {
        kill_if_stopped(&address);
    }
    let recorded: Recorded = protocol::receive(&mut watcher).ok()?;
    notices.extend(recorded.notices);
    Some(recorded.reply)
}

/// A suspended watcher may hold the step lock for ever. The store is safe from any kill.
fn kill_if_stopped(address: &Address) {
    if let Some(watcher) = address.holder().and_then(|holder| holder.process) {
        watcher.kill_if_stopped();
    }
}

/// Gets a suspended watcher of the worktree at `root` out of the way of a hook's own step.
pub fn make_way(root: &Path) {
    Address::of(root).inspect(kill_if_stopped);
}

/// Tells the watcher that a hook has recorded `event` itself, or starts one. Nothing is lost if that fails: the next hook
/// scans by itself too.
///
/// A watcher runs checks in the environment of the agent that started it, so another agent's prompt replaces it.
pub fn notify_or_start(repo: &Repo, event: &Event) {
    let Some((address, setup)) = Address::of(repo.root()).zip(protocol::setup()) else {
        return;
    };
    let is_replaced = matches!(event.kind, EventKind::Prompt { .. })
        && !event.is_under_recorder
        && address
            .holder()
            .is_some_and(|holder| holder.agent != event.process);
    let is_allowed = super::is_allowed_by_environment();
    if (is_allowed || is_replaced)
        && let Ok(mut watcher) = Connection::to(&address.socket, PATIENCE)
    {
        let request = if is_replaced {
            Request::Stop
        } else {
            Request::Heard { setup }
        };
        let _ = protocol::send(&mut watcher, &request);
        if !is_replaced {
            return;
        }
    }
    if super::is_enabled(repo)
        && let Ok(belay) = std::env::current_exe()
    {
        let mut command = Command::new(belay);
        // A process in the project's folder would keep it from being unmounted.
        command.arg("watch").arg(repo.root()).current_dir("/");
        let agent = event.process.iter().flat_map(serde_json::to_string);
        command.args(agent.map(|agent| format!("--agent={agent}")));
        let _ = belay_platform::spawn_detached(command);
    }
}

/// How the watcher of the worktree at `root` stands. `None` if none answers.
pub fn status(root: &Path) -> Option<Status> {
    let mut watcher = Connection::to(&Address::of(root)?.socket, LONG_PATIENCE).ok()?;
    protocol::send(&mut watcher, &Request::Status).ok()?;
    watcher.read_exact(&mut [0]).ok()?;
    protocol::receive(&mut watcher).ok()
}

/// Ends the watchers of the worktrees at `roots`, and waits for that.
pub fn stop(roots: &[PathBuf]) {
    let running = Address::all();
    let addresses = roots.iter().filter_map(|root| Address::of(root));
    addresses
        .filter(|address| running.iter().any(|other| other.socket == address.socket))
        .for_each(|address| stop_at(&address));
}

/// Ends all of this user's watchers, and waits for that.
pub fn stop_all() {
    Address::all().iter().for_each(stop_at);
    address::remove_folder();
}

fn stop_at(address: &Address) {
    kill_if_stopped(address);
    // It is asked again and again, since one that is starting does not listen yet.
    for _ in 0..LONG_PATIENCE.div_duration_f32(PATIENCE) as u32 {
        if let Ok(mut watcher) = Connection::to(&address.socket, PATIENCE) {
            let _ = protocol::send(&mut watcher, &Request::Stop);
        }
        if !matches!(address.lock_within(PATIENCE), Ok(None)) {
            return;
        }
    }
}
