//! The time, memory and processor use of whole processes.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct Usage {
    pub wall: Duration,

    pub peak_megabytes: f64,
}

pub fn run(command: &mut Command) -> Usage {
    let start = Instant::now();
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait(child, start)
}

#[allow(unsafe_code, reason = "only wait4 reports what one child used")]
fn wait(child: Child, start: Instant) -> Usage {
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers are to live locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage);
        usage
    };
    let wall = start.elapsed();
    assert_eq!(status, 0, "a measured command failed");
    let unit = if cfg!(target_os = "macos") {
        1.0
    } else {
        1024.0
    };
    Usage {
        wall,
        peak_megabytes: usage.ru_maxrss as f64 * unit / 1e6,
    }
}

/// Runs the contenders in turn, `rounds` times, and returns each one's median in milliseconds.
pub fn race<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> Duration; N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..rounds {
        // Each takes every place in the order, so none always finds the caches warmest.
        for turn in 0..N {
            let which = (round + turn) % N;
            times[which].push(contenders[which]());
        }
    }
    times.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e3
    })
}

pub fn report(what: &str, figure: String) {
    println!("  {what:<44}{figure}");
}
