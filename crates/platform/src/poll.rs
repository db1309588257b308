//! Waiting for input from pipes, sockets and event queues.

use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A source of input that [`wait_for_any`] can wait for.
pub trait Pollable {
    fn descriptor(&self) -> BorrowedFd<'_>;
}

impl Pollable for PipeReader {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_fd()
    }
}

/// Waits up to `timeout` until a read from one of `sources` would not block, and says for each
/// whether that is so.
pub fn wait_for_any<const N: usize>(sources: [&dyn Pollable; N], timeout: Duration) -> [bool; N] {
    let mut polled =
        sources.map(|source| PollFd::from_borrowed_fd(source.descriptor(), PollFlags::IN));
    let is_ready = poll(&mut polled, Timespec::try_from(timeout).ok().as_ref()).is_ok();
    polled.map(|source| is_ready && !source.revents().is_empty())
}

/// Like [`wait_for_any`], for one source.
pub fn wait_for_input(source: &dyn Pollable, timeout: Duration) -> bool {
    wait_for_any([source], timeout) == [true]
}
