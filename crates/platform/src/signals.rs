//! Signals: catching requests to end, and passing signals on to a child.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use signal_hook::consts::signal::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

/// The number of the signal that asks a program to end.
pub const TERMINATE: i32 = SIGTERM;
const RELAYED: [i32; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH,
];

/// Runs a program as if Belay were not there. While this lives, signals do not end Belay.
///
/// The child shares Belay's terminal and process group, so the terminal signals it directly.
/// Belay outlives those signals, passes on the ones sent to Belay alone, and stops when it stops.
pub struct Relay(SignalsInfo<WithOrigin>);

impl Relay {
    pub fn new() -> io::Result<Self> {
        // Catching a signal that is ignored, as under `nohup`, would unignore it for the child.
        let caught = RELAYED.into_iter().filter(|&signal| !is_ignored(signal));
        SignalsInfo::<WithOrigin>::new(caught.chain([SIGCHLD])).map(Self)
    }

    /// Runs `command` to its end, passing signals on. Fails only if it cannot be started.
    pub fn run(&mut self, command: &mut Command) -> io::Result<ExitStatus> {
        let child = command.spawn()?;
        self.wait(&child)
    }

    fn wait(&mut self, child: &Child) -> io::Result<ExitStatus> {
        let pid = Pid::from_child(child);
        loop {
            match waitpid(Some(pid), WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
                Some((_, status)) if status.stopped() => stop_with(pid)?,
                Some((_, status)) => return Ok(ExitStatus::from_raw(status.as_raw())),
                None => {}
            }
            for origin in self.0.wait().filter(|origin| origin.signal != SIGCHLD) {
                // A hang-up goes to the session's leader only, and a child's own signal to its
                // group.
                let sender = origin.process.map(|process| process.pid);
                let was_missed = sender.is_some_and(|sender| sender != pid.as_raw_pid());
                if (was_missed || origin.signal == SIGHUP)
                    && let Some(signal) = Signal::from_named_raw(origin.signal)
                {
                    // The child may have just ended.
                    let _ = kill_process(pid, signal);
                }
            }
        }
    }
}

/// Stops Belay along with its child, and resumes the child afterwards. A shell takes its terminal
/// back only when its own child, Belay, stops.
fn stop_with(child: Pid) -> io::Result<()> {
    if std::fs::File::open("/dev/tty").is_ok() {
        signal_hook::low_level::raise(SIGSTOP)?;
        let _ = kill_process(child, Signal::CONT);
    }
    Ok(())
}

/// From here on, Ctrl-C ends Belay's child but leaves Belay to clean up after it.
pub fn outlive_interrupts() -> io::Result<()> {
    signal_hook::flag::register(SIGINT, Arc::new(AtomicBool::new(false))).map(drop)
}

/// Makes SIGINT, SIGTERM, SIGHUP and SIGQUIT set the returned flag instead of ending Belay.
pub fn catch_termination() -> io::Result<Arc<AtomicBool>> {
    let received = Arc::new(AtomicBool::new(false));
    for signal in termination_signals() {
        signal_hook::flag::register(signal, Arc::clone(&received))?;
    }
    Ok(received)
}

/// Like [`catch_termination`], but stores the signal's number.
pub fn catch_termination_signal() -> io::Result<Arc<AtomicUsize>> {
    let received = Arc::new(AtomicUsize::new(0));
    for signal in termination_signals() {
        signal_hook::flag::register_usize(signal, Arc::clone(&received), signal as usize)?;
    }
    Ok(received)
}

fn termination_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM, SIGHUP, SIGQUIT]
        .into_iter()
        .filter(|&signal| !is_ignored(signal))
}

#[allow(unsafe_code, reason = "no safe interface reads a signal's disposition")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The signal that ended a process, if one did.
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Replaces this process with `command`, which then gets its signals. It returns only on failure.
pub fn exec(command: &mut Command) -> io::Error {
    command.exec()
}
