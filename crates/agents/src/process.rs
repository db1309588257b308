//! Telling a tool that is still running from one whose agent has died.

use belay_platform::processes::{self, Stat, arguments, boot, children, namespace, stat};
use belay_records::internal::Agent;
use serde::{Deserialize, Serialize};

/// The small executable that hooks call. It starts `belay` for what no watcher does.
pub const HOOK_PROGRAM: &str = "belay-hook";
/// Programs that stand between an agent and its hook, and end with the hook.
const WRAPPER_PROGRAMS: [&str; 10] = [
    "sh",
    "bash",
    "dash",
    "ash",
    "zsh",
    "ksh",
    "fish",
    "env",
    "timeout",
    HOOK_PROGRAM,
];
/// Holds the process id of npm's launcher, which is one more such program.
pub const LAUNCHER_VARIABLE: &str = "BELAY_LAUNCHER_PID";
const MAX_ANCESTORS: usize = 64;

/// Identifies an agent's process, even after its id is reused or the machine restarts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    id: u32,
    /// The start time, in [`Ticks`]. It tells this process from a later one with the same
    /// id.
    started: u64,
    boot: String,
    namespace: String,
}

/// A moment on the clock by which processes are started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticks(u64);

impl Ticks {
    /// The moment that lies `elapsed` back, or a little earlier.
    pub fn ago(elapsed: std::time::Duration) -> Option<Self> {
        let ticks = (elapsed.as_secs_f64() * processes::TICKS_PER_SECOND as f64).ceil() as u64;
        Some(Self(processes::ticks_now()?.saturating_sub(ticks + 1)))
    }

    /// When this process started.
    pub fn of_this_process() -> Self {
        Self(stat(std::process::id()).map_or(0, |stat| stat.started))
    }
}

impl Process {
    pub fn of_this_process() -> Option<Self> {
        Self::with_id(std::process::id())
    }

    pub fn with_id(id: u32) -> Option<Self> {
        Self::of(&stat(id)?)
    }

    fn of(process: &Stat) -> Option<Self> {
        Some(Self {
            id: process.id,
            started: process.started,
            boot: boot()?,
            namespace: namespace()?,
        })
    }

    /// Kills the process if a signal has suspended it.
    pub fn kill_if_stopped(&self) {
        if stat(self.id)
            .is_some_and(|stat| stat.is_stopped && Self::of(&stat).as_ref() == Some(self))
        {
            processes::kill(self.id);
        }
    }

    /// The agent that runs this hook.
    pub fn of_agent() -> Option<Self> {
        let launcher = std::env::var(LAUNCHER_VARIABLE)
            .ok()
            .and_then(|id| id.parse().ok());
        let is_wrapper = |stat: &Stat| {
            WRAPPER_PROGRAMS.contains(&stat.name.as_str()) || Some(stat.id) == launcher
        };
        Self::of(&ancestors().find(|stat| !is_wrapper(stat))?)
    }

    pub fn arguments(&self) -> Vec<String> {
        arguments(self.id)
    }

    /// Whether the process has ended. False if that cannot be known, as from inside a sandbox.
    pub fn is_gone(&self) -> bool {
        // A sandbox may hide a process that is there.
        let is_there = || {
            stat(self.id).map_or_else(
                || processes::exists(self.id),
                |stat| stat.started == self.started && !stat.has_ended,
            )
        };
        boot().is_some_and(|boot| boot != self.boot)
            || namespace().as_ref() == Some(&self.namespace) && !is_there()
    }

    /// The command lines of the running children, other than hooks, that began at `since` or later. `None`
    /// where that cannot be known.
    pub fn commands_since(&self, agent: Agent, since: Ticks) -> Option<Vec<String>> {
        if namespace()? != self.namespace {
            return None;
        }
        let hook = format!(" hook {agent}");
        let children = children(self.id)?
            .into_iter()
            .filter(|child| child.started >= since.0 && !child.has_ended);
        let lines = children.map(|child| arguments(child.id).join(" "));
        Some(lines.filter(|line| !line.contains(&hook)).collect())
    }

    /// Whether the process is an ancestor of the current one.
    pub fn is_ancestor(&self) -> bool {
        ancestors().any(|stat| (stat.id, stat.started) == (self.id, self.started))
    }
}

fn ancestors() -> impl Iterator<Item = Stat> {
    let parent = stat(belay_platform::processes::parent_id());
    std::iter::successors(parent, |child| stat(child.parent)).take(MAX_ANCESTORS)
}
