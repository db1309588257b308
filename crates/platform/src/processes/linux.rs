//! Other processes, as `/proc` shows them.

use std::fs;

use super::{Stat, TICKS_PER_SECOND};

pub fn arguments(id: u32) -> Vec<String> {
    let line = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
    let words = line.split(|&byte| byte == 0);
    words
        .map(|word| String::from_utf8_lossy(word).into_owned())
        .collect()
}

pub fn stat(id: u32) -> Option<Stat> {
    let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = rest.split_whitespace().collect();
    Some(Stat {
        id,
        name: name.to_owned(),
        has_ended: matches!(*fields.first()?, "Z" | "X"),
        is_stopped: *fields.first()? == "T",
        parent: fields.get(1)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

/// The processes that any thread of `id` has started. `None` where the system does not list them.
pub fn children(id: u32) -> Option<Vec<Stat>> {
    let threads = fs::read_dir(format!("/proc/{id}/task")).ok()?.flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let ids = lists.reduce(|all, list| all + " " + &list)?;
    let ids = ids.split_whitespace();
    Some(ids.filter_map(|id| stat(id.parse().ok()?)).collect())
}

/// The boot id, which differs after each start of the machine.
pub fn boot() -> Option<String> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(id.trim().to_owned())
}

/// The name of this process's PID namespace, within which process ids are valid.
pub fn namespace() -> Option<String> {
    Some(
        fs::read_link("/proc/self/ns/pid")
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}

/// The present time in ticks since boot.
pub fn ticks_now() -> Option<u64> {
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let seconds: f64 = uptime.split(' ').next()?.parse().ok()?;
    Some((seconds * TICKS_PER_SECOND as f64).round() as u64)
}
