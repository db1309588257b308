//! Running a command in a process group of its own, which ends with it.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use belay_history::step::Exit;
use belay_platform::Watchdog;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

/// How long a group has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

/// Follows the commands of a check as they run.
pub trait Listener {
    fn starting(&mut self, title: &str, command: &str);
    /// Standard output and standard error together, as they come and not redacted.
    fn output(&mut self, bytes: &[u8]);
    /// Whether the person has asked to stop.
    fn is_cancelled(&self) -> bool;
    /// For a check that has none of its own.
    fn timeout(&self) -> Option<Duration> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(Exit),
    TimedOut,
    Interrupted,
}

/// Fails if the command cannot be started.
pub(super) fn execute(
    mut command: Command,
    timeout: Option<Duration>,
    listener: &mut dyn Listener,
    keep: &mut dyn FnMut(&[u8]),
) -> io::Result<Ending> {
    let (pipe, writer) = io::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    supervise(command, pipe, timeout, listener, keep)
}

/// `pipe` is the other end of one of the command's outputs.
pub fn supervise(
    mut command: Command,
    pipe: PipeReader,
    timeout: Option<Duration>,
    listener: &mut dyn Listener,
    keep: &mut dyn FnMut(&[u8]),
) -> io::Result<Ending> {
    let _watchdog = Watchdog::over(&mut command)?;
    let child = command.spawn()?;
    // The command holds a copy of the pipe's other end.
    drop(command);
    let mut group = Group {
        child,
        pipe: Some(pipe),
        buffer: vec![0; 64 << 10],
    };

    let started = Instant::now();
    let ending = loop {
        group.pump(listener, keep);
        if let Some(exit) = group.exit()? {
            break Ending::Exited(exit);
        } else if listener.is_cancelled() {
            break Ending::Interrupted;
        } else if timeout.is_some_and(|limit| started.elapsed() >= limit) {
            break Ending::TimedOut;
        }
    };
    // What the command left running could go on changing files, or hold the pipe for ever. A
    // process that only passes output on, as `tee` does, gets a moment to finish first.
    let ended = Instant::now();
    while matches!(ending, Ending::Exited(_))
        && ended.elapsed() < GRACE
        && group.pump(listener, keep)
    {}
    group.signal(Signal::TERM);
    let asked = Instant::now();
    while asked.elapsed() < GRACE && (group.pipe.is_some() || group.exit()?.is_none()) {
        group.pump(listener, keep);
    }
    Ok(ending)
}

struct Group {
    child: Child,
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
}

impl Group {
    /// Passes on what arrives within one tick, and returns whether anything did.
    fn pump(&mut self, listener: &mut dyn Listener, keep: &mut dyn FnMut(&[u8])) -> bool {
        let Some(pipe) = &mut self.pipe else {
            if matches!(self.child.try_wait(), Ok(None)) {
                std::thread::sleep(Duration::from_millis(2));
            }
            return false;
        };
        if !matches!(
            poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&TICK)),
            Ok(1..)
        ) {
            return false;
        }
        match pipe.read(&mut self.buffer) {
            Ok(count @ 1..) => {
                listener.output(&self.buffer[..count]);
                keep(&self.buffer[..count]);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => self.pipe = None,
        }
        self.pipe.is_some()
    }

    fn exit(&mut self) -> io::Result<Option<Exit>> {
        Ok(self.child.try_wait()?.map(|status| match status.signal() {
            Some(signal) => Exit::Signal(signal),
            None => Exit::Code(status.code().unwrap_or(1)),
        }))
    }

    fn signal(&self, signal: Signal) {
        // This fails when nothing is left in the group.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
