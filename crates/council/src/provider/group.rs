//! A program and all that it starts, which never outlive Belay.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// How long a program has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// Its input ends when Belay does, even by `kill -9`.
const WATCHDOG: &str = r#"read -r line || kill -s KILL -- "-$1""#;

pub(super) struct Group {
    pub leader: Child,
    pub id: u32,
    watchdog: Option<std::process::Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let leader = command.process_group(0).spawn()?;
        let id = leader.id().ok_or(io::ErrorKind::NotFound)?;
        let mut group = Self {
            leader,
            id,
            watchdog: None,
        };
        let watchdog = std::process::Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "belay-watchdog", &id.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        group.watchdog = Some(watchdog);
        Ok(group)
    }

    pub fn signal(&self, signal: Signal) {
        // This fails when nothing is left in the group.
        let _ = Pid::from_raw(self.id.cast_signed()).map(|id| kill_process_group(id, signal));
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.leader.try_wait(), Ok(None))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            let asked = Instant::now();
            while self.is_running() && asked.elapsed() < GRACE {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        if let Some(mut watchdog) = self.watchdog.take() {
            let _ = watchdog.kill();
            let _ = watchdog.wait();
        }
    }
}
