//! Named locks that the kernel releases when their holder dies.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use belay_records::Digest;

use crate::{Error, Result, Store};

/// Held until dropped.
#[derive(Debug)]
pub struct Lock {
    _file: File,
    path: PathBuf,
}

impl Lock {
    /// Releases a lock whose name will never be used again.
    pub fn retire(self) {
        // A file left behind is merely an unheld lock.
        let _ = fs::remove_file(&self.path);
    }
}

impl Store {
    /// Takes the lock called `name`, waiting up to `patience` for its holder.
    pub fn lock(&self, name: &str, patience: Duration) -> Result<Lock> {
        let path = self.lock_path(name);
        let file = match File::create(&path) {
            Ok(file) => file,
            Err(_) => {
                self.subdir("locks")?;
                File::create(&path).map_err(Error::at(&path))?
            }
        };
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock { _file: file, path }),
                Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(TryLockError::WouldBlock) => return Err(Error::Locked),
                Err(TryLockError::Error(error)) => return Err(Error::at(&path)(error)),
            }
        }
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
