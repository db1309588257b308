//! Ending a process group when Belay ends, even by `kill -9`.

use std::io::{self, Cursor, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// The watchdog's shell script. It reads the group's id, and kills the group when its input closes,
/// which happens when Belay ends.
///
/// Agents give their commands groups of their own, so it first ends each descendant.
/// A parent is stopped meanwhile, so that it starts no other.
const SCRIPT: &str = r#"
end_tree() {
    kill -s STOP "$1"
    for child in $(children_of "$1"); do end_tree "$child"; done
    kill -s KILL "$1"
}
read -r id && { read -r line || { end_tree "$id"; kill -s KILL -- "-$id"; }; }"#;

/// Defines the function by which [`SCRIPT`] lists a process's children. Linux need not have `pgrep`.
const CHILDREN_OF: &str = if cfg!(target_os = "linux") {
    r#"children_of() { for list in /proc/"$1"/task/*/children; do read -r ids < "$list"; echo "$ids"; done; }"#
} else {
    r#"children_of() { /usr/bin/pgrep -P "$1"; }"#
};

/// A shell that kills the group if Belay dies. Dropping it ends the shell.
pub(crate) struct Watchdog {
    process: Child,
    _input: io::PipeWriter,
}

impl Watchdog {
    /// Gives `command` a process group of its own. Call before spawning it, and spawn it once.
    #[allow(unsafe_code, reason = "no safe interface runs between fork and exec")]
    pub fn over(command: &mut Command) -> io::Result<Self> {
        let (reader, input) = io::pipe()?;
        let mut writer = input.try_clone()?;
        let process = Command::new("/bin/sh")
            .args(["-c", &format!("{CHILDREN_OF}{SCRIPT}"), "belay-watchdog"])
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        // The child sends its own id to the watchdog, since Belay may be killed before it learns
        // the id.
        let send_own_id = move || {
            let mut line = Cursor::new([0; 16]);
            writeln!(line, "{}", std::process::id())?;
            writer.write_all(&line.get_ref()[..line.position() as usize])
        };
        // SAFETY: the closure takes no lock and does not allocate.
        unsafe { command.process_group(0).pre_exec(send_own_id) };
        Ok(Self {
            process,
            _input: input,
        })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
