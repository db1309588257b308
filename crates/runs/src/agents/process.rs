//! Telling a tool that is still running from one whose agent has died. It needs `/proc`.

use std::fs;

use serde::{Deserialize, Serialize};

/// Programs that stand between an agent and its hook, and end with the hook.
const GO_BETWEENS: [&str; 9] = [
    "sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "env", "timeout",
];
const DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    id: u32,
    /// In ticks since boot. It tells this process from a later one with the same id.
    started: u64,
    boot: String,
    namespace: String,
}

struct Stat {
    id: u32,
    name: String,
    has_ended: bool,
    parent: u32,
    started: u64,
}

impl Process {
    /// The agent that runs this hook.
    pub fn of_agent() -> Option<Self> {
        let agent = ancestors().find(|stat| !GO_BETWEENS.contains(&stat.name.as_str()))?;
        Some(Self {
            id: agent.id,
            started: agent.started,
            boot: boot()?,
            namespace: namespace()?,
        })
    }

    pub fn arguments(&self) -> Vec<String> {
        let line = fs::read(format!("/proc/{}/cmdline", self.id)).unwrap_or_default();
        let words = line.split(|&byte| byte == 0);
        words
            .map(|word| String::from_utf8_lossy(word).into_owned())
            .collect()
    }

    /// False also where that cannot be known, as from inside a sandbox.
    pub(crate) fn is_gone(&self) -> bool {
        let is_there = |stat: Stat| stat.started == self.started && !stat.has_ended;
        boot().is_some_and(|boot| boot != self.boot)
            || namespace().as_ref() == Some(&self.namespace) && !stat(self.id).is_some_and(is_there)
    }

    /// Whether it started this process, however indirectly.
    pub(crate) fn is_ancestor(&self) -> bool {
        ancestors().any(|stat| (stat.id, stat.started) == (self.id, self.started))
    }
}

fn ancestors() -> impl Iterator<Item = Stat> {
    let parent = stat(std::os::unix::process::parent_id());
    std::iter::successors(parent, |child| stat(child.parent)).take(DEPTH)
}

fn stat(id: u32) -> Option<Stat> {
    let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    Some(Stat {
        id,
        name: name.to_owned(),
        has_ended: matches!(*fields.first()?, "Z" | "X"),
        parent: fields.get(1)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

fn boot() -> Option<String> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(id.trim().to_owned())
}

fn namespace() -> Option<String> {
    Some(
        fs::read_link("/proc/self/ns/pid")
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}
