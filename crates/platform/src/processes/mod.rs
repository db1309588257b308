//! What the system tells of other processes.

#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(target_os = "macos"), path = "linux.rs")]
mod system;

pub use self::system::{arguments, boot, children, namespace, stat, ticks_now};

/// Linux gives times in this unit, whatever its own clock's rate.
pub const TICKS_PER_SECOND: u64 = 100;

/// What Belay needs to know of one process.
pub struct Stat {
    pub id: u32,
    pub name: String,
    pub has_ended: bool,
    /// True if a signal has suspended it.
    pub is_stopped: bool,
    pub parent: u32,
    /// The start time, on the clock of [`ticks_now`].
    pub started: u64,
}

pub fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// Whether some process has this id, even one that cannot be inspected.
pub fn exists(id: u32) -> bool {
    let pid = rustix::process::Pid::from_raw(id.cast_signed());
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// Ends the process `id` at once, if it is there.
pub fn kill(id: u32) {
    if let Some(pid) = rustix::process::Pid::from_raw(id.cast_signed()) {
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_child_is_seen_with_its_arguments_until_it_ends() {
        let began = ticks_now().unwrap();
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let seen = stat(child.id()).unwrap();
        assert_eq!((seen.parent, seen.has_ended), (std::process::id(), false));
        assert!(seen.started + 2 >= began && seen.started <= ticks_now().unwrap() + 2);
        assert!(
            children(seen.parent)
                .unwrap()
                .iter()
                .any(|other| other.id == seen.id)
        );
        while !arguments(child.id()).starts_with(&["sleep".to_owned(), "600".to_owned()]) {
            std::thread::yield_now();
        }
        assert!(boot().is_some() && namespace().is_some());

        kill(child.id());
        child.wait().unwrap();
        assert!(stat(seen.id).is_none_or(|other| other.started != seen.started));
    }
}
