//! Named locks that the kernel releases when their holder dies.

use std::cell::Cell;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use belay_records::Digest;

use crate::store::LOCK_TIMEOUT;
use crate::{Error, Result, Store};

const BLOBS: &str = "blobs";

/// How long to sleep between two attempts to take a lock.
const PAUSE: Duration = Duration::from_millis(2);
static MICROSECONDS_WAITED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static MAY_WAIT: Cell<bool> = const { Cell::new(true) };
}

/// How long this process has waited for locks that others held, SQLite's among them.
pub fn time_waiting_for_locks() -> Duration {
    Duration::from_micros(MICROSECONDS_WAITED.load(Ordering::Relaxed))
}

fn pause() {
    let start = Instant::now();
    std::thread::sleep(PAUSE);
    let waited = start.elapsed().as_micros().try_into().unwrap_or(0);
    MICROSECONDS_WAITED.fetch_add(waited, Ordering::Relaxed);
}

/// SQLite's busy handler: waits a moment, and says whether to try again.
pub(crate) fn wait_for_database(tries: i32) -> bool {
    let tries_again = MAY_WAIT.get() && PAUSE * tries.unsigned_abs() < LOCK_TIMEOUT;
    if tries_again {
        pause();
    }
    tries_again
}

/// Runs `query` so that it fails at once, instead of waiting, if the database is locked.
pub(crate) fn without_waiting<T>(query: impl FnOnce() -> T) -> T {
    MAY_WAIT.set(false);
    let result = query();
    MAY_WAIT.set(true);
    result
}

/// A file lock that is held until it is dropped.
#[derive(Debug)]
pub struct Lock {
    _file: File,
    path: PathBuf,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

impl Lock {
    pub(crate) fn on_store(dir: &Path, access: Access) -> Result<Self> {
        let folder = File::open(dir).map_err(Error::at(dir))?;
        Self::take(folder, dir.to_owned(), access, LOCK_TIMEOUT)
    }

    fn take(file: File, path: PathBuf, access: Access, timeout: Duration) -> Result<Self> {
        let start = Instant::now();
        loop {
            let tried = match access {
                Access::Shared => file.try_lock_shared(),
                Access::Exclusive => file.try_lock(),
            };
            match tried {
                Ok(()) => return Ok(Self { _file: file, path }),
                Err(TryLockError::WouldBlock) if start.elapsed() < timeout => {
                    pause();
                }
                Err(TryLockError::WouldBlock) => return Err(Error::Locked),
                Err(TryLockError::Error(error)) => return Err(Error::at(&path)(error)),
            }
        }
    }

    /// Releases the lock and deletes its file. Use it only if the name will never be used again.
    pub fn retire(self) {
        // A file left behind is merely an unheld lock.
        let _ = fs::remove_file(&self.path);
    }
}

impl Store {
    /// Takes the lock called `name`, waiting up to `timeout` for its holder.
    pub fn lock(&self, name: &str, timeout: Duration) -> Result<Lock> {
        self.lock_for(name, Access::Exclusive, timeout)
    }

    /// Takes a shared lock under which no blob is deleted. Hold it from learning that a blob is
    /// stored until the row that refers to it is committed.
    pub fn keep_blobs(&self) -> Result<Lock> {
        self.lock_for(BLOBS, Access::Shared, LOCK_TIMEOUT)
    }

    /// Takes the lock for deleting blobs, once nobody [keeps them](Self::keep_blobs). New steps
    /// wait while it is held.
    pub fn lock_blobs_for_deletion(&self, timeout: Duration) -> Result<Lock> {
        self.lock(BLOBS, timeout)
    }

    fn lock_for(&self, name: &str, access: Access, timeout: Duration) -> Result<Lock> {
        let path = self.lock_path(name);
        let mut options = File::options();
        // Not truncated, which would be a write. NFS shares a lock only among readers.
        options.read(true).append(true).create(true);
        let file = match options.open(&path) {
            Ok(file) => file,
            Err(_) => {
                self.subdir("locks")?;
                options.open(&path).map_err(Error::at(&path))?
            }
        };
        Lock::take(file, path, access, timeout)
    }

    /// Whether a living process holds the lock called `name`.
    pub fn is_locked(&self, name: &str) -> bool {
        File::open(self.lock_path(name))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        let file_name = format!("{:.32}", Digest::of(name.as_bytes()));
        self.dir.join("locks").join(file_name)
    }
}
