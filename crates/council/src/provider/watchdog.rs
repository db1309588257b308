//! Ending a process group when Belay ends, even by `kill -9`.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Its input ends when Belay does.
const SCRIPT: &str = r#"read -r line || kill -s KILL -- "-$1""#;

/// On guard until dropped.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn of_group(id: u32) -> io::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", SCRIPT, "belay-watchdog", &id.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
