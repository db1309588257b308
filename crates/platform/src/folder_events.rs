//! File events that come in order, and are queued before the call that causes them returns. Only
//! Linux has those.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use crate::Pollable;

/// A queue of the events in some folders. A watch does not cover the folders inside its own.
#[derive(Debug)]
pub struct FolderEvents(OwnedFd);

/// Names one watched folder, wherever that is moved. Watching a folder twice gives the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchId(i32);

#[derive(Debug, Clone, Copy)]
pub enum FolderEvent<'a> {
    /// Something happened to the entry `name` of a watched folder.
    Entry {
        watch: WatchId,
        name: &'a [u8],
        is_folder: bool,
    },
    /// The times, mode or attributes of the folder itself were set.
    Touched(WatchId),
    /// The folder was deleted or unmounted, or is no longer watched.
    Ended(WatchId),
    /// The queue was full, and events were dropped.
    Overflow,
}

impl Pollable for FolderEvents {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(target_os = "linux")]
impl FolderEvents {
    pub fn new() -> io::Result<Self> {
        use rustix::fs::inotify::{CreateFlags, init};
        Ok(Self(init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// Watches `folder`. The error's kind is `StorageFull` if the user has run out of watches.
    pub fn watch(&self, folder: &Path) -> io::Result<WatchId> {
        use rustix::fs::inotify::{WatchFlags as Flags, add_watch};
        // Closing is the only sign of a write through a memory map.
        let content = Flags::MODIFY | Flags::CLOSE_WRITE | Flags::ATTRIB;
        let names = Flags::CREATE | Flags::DELETE | Flags::MOVE;
        let flags = content | names | Flags::ONLYDIR | Flags::DONT_FOLLOW;
        Ok(WatchId(add_watch(&self.0, folder, flags)?))
    }

    /// Watches `folder` for [`FolderEvent::Touched`], and not for writes to its files.
    pub fn watch_for_touches(&self, folder: &Path) -> io::Result<WatchId> {
        use rustix::fs::inotify::{WatchFlags as Flags, add_watch};
        Ok(WatchId(add_watch(
            &self.0,
            folder,
            Flags::ATTRIB | Flags::ONLYDIR | Flags::MASK_ADD,
        )?))
    }

    pub fn unwatch(&self, watch: WatchId) {
        // It fails for a folder that is gone, whose watch went with it.
        let _ = rustix::fs::inotify::remove_watch(&self.0, watch.0);
    }

    /// Calls `visit` with each queued event, and does not wait for more.
    pub fn read(&self, mut visit: impl FnMut(FolderEvent<'_>)) {
        use rustix::fs::inotify::{ReadFlags as Flags, Reader};
        /// Events that come faster than they are read must not keep the reader for ever.
        const MOST_AT_ONCE: usize = 1 << 20;
        let mut buffer = [std::mem::MaybeUninit::uninit(); 16 << 10];
        let mut reader = Reader::new(&self.0, &mut buffer);
        for _ in 0..MOST_AT_ONCE {
            let event = match reader.next() {
                Ok(event) => event,
                Err(rustix::io::Errno::AGAIN) => return,
                Err(_) => break,
            };
            let watch = WatchId(event.wd());
            let flags = event.events();
            visit(match event.file_name() {
                _ if flags.contains(Flags::QUEUE_OVERFLOW) => FolderEvent::Overflow,
                _ if flags.intersects(Flags::IGNORED | Flags::UNMOUNT) => FolderEvent::Ended(watch),
                Some(name) => FolderEvent::Entry {
                    watch,
                    name: name.to_bytes(),
                    is_folder: flags.contains(Flags::ISDIR),
                },
                None => FolderEvent::Touched(watch),
            });
        }
        visit(FolderEvent::Overflow);
    }
}

#[cfg(not(target_os = "linux"))]
impl FolderEvents {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch(&self, _: &Path) -> io::Result<WatchId> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch_for_touches(&self, folder: &Path) -> io::Result<WatchId> {
        self.watch(folder)
    }

    pub fn unwatch(&self, _: WatchId) {}

    pub fn read(&self, _: impl FnMut(FolderEvent<'_>)) {}
}
