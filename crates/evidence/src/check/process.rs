//! Running a command to its end or its timeout, and passing on its output as it comes.

use std::io::{self, PipeReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use belay_history::step::Exit;
use belay_platform::{ProcessGroup, wait_for_input};
use belay_records::RouteKind;

const TICK: Duration = Duration::from_millis(20);

/// Follows the commands of a check as they run.
pub trait Listener {
    /// Called when a command starts.
    fn starting(&mut self, title: &str, command: &str);
    /// Receives standard output and standard error together, as they come and not redacted.
    fn output(&mut self, bytes: &[u8]);
    /// Whether the person has asked to stop.
    fn is_cancelled(&self) -> bool;
    /// The timeout for a check that has none of its own.
    fn timeout(&self) -> Option<Duration> {
        None
    }
    /// How the check was asked for.
    fn route(&self) -> RouteKind {
        RouteKind::EvaluateTest
    }
}

/// How a supervised command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(Exit),
    TimedOut,
    Interrupted,
}

/// Runs `command` with its two outputs joined. It is an error only if it cannot start.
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

/// Runs `command` until it exits, times out or is cancelled, then ends its process group. What is
/// read from `pipe`, the other end of one of its outputs, goes to `listener` and `keep`.
pub fn supervise(
    command: Command,
    pipe: PipeReader,
    timeout: Option<Duration>,
    listener: &mut dyn Listener,
    keep: &mut dyn FnMut(&[u8]),
) -> io::Result<Ending> {
    let mut child = Supervised {
        group: ProcessGroup::spawn(command)?,
        pipe: Some(pipe),
        buffer: vec![0; 64 << 10],
    };

    let started = Instant::now();
    let ending = loop {
        child.pump(listener, keep);
        if let Some(exit) = child.exit()? {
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
        && ended.elapsed() < ProcessGroup::GRACE
        && child.pump(listener, keep)
    {}
    let deadline = child.group.ask_to_end();
    while Instant::now() < deadline && (child.pipe.is_some() || child.exit()?.is_none()) {
        child.pump(listener, keep);
    }
    Ok(ending)
}

struct Supervised {
    group: ProcessGroup,
    /// The command's output. `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
}

impl Supervised {
    /// Passes on what arrives within one tick, and returns whether anything did.
    fn pump(&mut self, listener: &mut dyn Listener, keep: &mut dyn FnMut(&[u8])) -> bool {
        let Some(pipe) = &mut self.pipe else {
            if self.group.is_running() {
                std::thread::sleep(Duration::from_millis(2));
            }
            return false;
        };
        if !wait_for_input(pipe, TICK) {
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
        Ok(self.group.leader.try_wait()?.map(Exit::from))
    }
}
