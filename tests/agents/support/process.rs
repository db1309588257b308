//! Ends a process and all that it started, as a crash of the machine would.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

/// Sends SIGKILL to `root` and its descendants, whatever their group, and returns their ids.
pub fn kill_tree(root: u32) -> Vec<u32> {
    // All are stopped first, so that none sees another die and reports it.
    let mut tree = vec![root];
    let mut stopped = 0;
    while let Some(&id) = tree.get(stopped) {
        send(id, Signal::STOP);
        tree.extend(children(id));
        stopped += 1;
    }
    for &id in &tree {
        send(id, Signal::KILL);
    }
    tree
}

/// The command line of every other process that the test's namespace did not begin with.
pub fn running() -> Vec<String> {
    let command = |entry: fs::DirEntry| {
        let id: u32 = entry.file_name().to_str()?.parse().ok()?;
        let words = fs::read_to_string(entry.path().join("cmdline")).ok()?;
        // A zombie has none.
        let is_other = id != 1 && id != std::process::id() && !words.is_empty();
        is_other.then(|| words.replace('\0', " "))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(command).collect()
}

fn send(id: u32, signal: Signal) {
    // It may have ended by itself.
    let _ = kill_process(Pid::from_raw(id.try_into().unwrap()).unwrap(), signal);
}

fn children(parent: u32) -> Vec<u32> {
    let line = format!("\nPPid:\t{parent}\n");
    let child = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        status.contains(&line).then_some(id)
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(child).collect()
}
