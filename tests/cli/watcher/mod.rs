//! The watcher, as the real process that a hook starts.
#![cfg(target_os = "linux")]

mod auto_checks;
mod bursts;
mod differential;
mod lifetime;
mod steps;

use crate::checks::{assert_has, text};
use crate::hooks::{Agent, Chat, Event, assert_lacks, hooked_repo};
use crate::support::{Sandbox, wait_until};

impl Sandbox {
    /// Lets hooks start a watcher.
    pub fn watched(self) -> Self {
        self.set_variable("BELAY_WATCH", "on");
        self
    }

    /// What `doctor` says of the watcher and the checks that it runs.
    fn watcher_findings(&self) -> String {
        let report = self.sh("belay doctor --json || true");
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        let findings = findings.filter(|finding| finding["subject"] == "watcher");
        Vec::from_iter(findings.map(|finding| text(&finding["message"]))).join("\n")
    }

    /// The ids of the living watchers that hooks with this HOME have started.
    pub fn watchers(&self) -> Vec<u32> {
        let locks = std::fs::read_dir(self.at_home().path(".local/state/belay/watchers"));
        let holders = locks
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|lock| std::fs::read(lock.path()).ok());
        let ids = holders.filter_map(|holder| {
            serde_json::from_slice::<serde_json::Value>(&holder).ok()?["id"].as_u64()
        });
        ids.map(|id| id as u32).filter(|id| is_alive(*id)).collect()
    }

    /// Waits until a watcher listens, and returns its id.
    #[track_caller]
    pub fn watcher(&self) -> u32 {
        let has_socket = || {
            let files = std::fs::read_dir(self.at_home().path(".local/state/belay/watchers"));
            files
                .into_iter()
                .flatten()
                .flatten()
                .any(|file| std::os::unix::net::UnixStream::connect(file.path()).is_ok())
        };
        wait_until("a watcher listens", || {
            has_socket() && !self.watchers().is_empty()
        });
        self.watchers()[0]
    }

    /// How many events the watcher has recorded for hooks.
    fn events_served(&self) -> usize {
        let findings = self.watcher_findings();
        let count = findings
            .split_once("has recorded ")
            .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        count.unwrap_or_else(|| panic!("{findings}"))
    }
}

pub fn is_alive(process: u32) -> bool {
    belay_platform::processes::stat(process).is_some_and(|stat| !stat.has_ended)
}

pub fn signal(process: u32, signal: rustix::process::Signal) {
    let _ = rustix::process::kill_process(
        rustix::process::Pid::from_raw(process.cast_signed()).unwrap(),
        signal,
    );
}

#[track_caller]
fn wait_for_end(watcher: u32) {
    wait_until("the watcher ends", || !is_alive(watcher));
}

/// A conversation that has had its first prompt, once its watcher runs.
fn watched_chat(repo: &Sandbox) -> Chat {
    let chat = repo.chat(Agent::ClaudeCode).asked("Go on");
    repo.watcher();
    chat
}

fn watched_repo() -> Sandbox {
    hooked_repo().watched()
}
