//! Where a worktree's watcher listens, and the lock that makes it the only one.
//!
//! Both are in the user's state folder. A path inside the project may be too long for a socket, and
//! another user may be able to reach it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belay_agents::process::Process;
use belay_platform::FileMetadata;
use belay_records::Digest;
use serde::{Deserialize, Serialize};

/// How long a new watcher waits for one that is ending.
const SUCCESSION_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub(super) struct Address {
    pub socket: PathBuf,
}

/// The right to be the watcher at an address. Dropping it removes the address's files.
pub(super) struct Tenure {
    address: Address,
    lock: File,
}

/// What a lock file says.
#[derive(Serialize, Deserialize)]
pub(super) struct Holder {
    #[serde(flatten)]
    pub process: Option<Process>,
    /// The agent whose hook started it.
    pub agent: Option<Process>,
}

fn folder() -> Option<PathBuf> {
    Some(belay_platform::state_dir()?.join("belay/watchers"))
}

/// How the names of this machine's files begin. Several machines may share a home folder.
fn prefix() -> String {
    format!("{:.4}", Digest::of(belay_platform::host_name().as_bytes()))
}

impl Address {
    /// The address for the worktree at `root`. `None` if there is no place for a socket.
    pub fn of(root: &Path) -> Option<Self> {
        let name = format!(
            "{}{:.12}",
            prefix(),
            Digest::of(root.as_os_str().as_encoded_bytes())
        );
        let socket = folder()?.join(name);
        belay_platform::fits_a_socket(&socket).then_some(Self { socket })
    }

    /// The addresses of all this user's watchers, living or killed.
    pub fn all() -> Vec<Self> {
        let entries = folder()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let own =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix()));
        let locks = own
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some());
        locks
            .map(|lock| Self {
                socket: lock.with_extension(""),
            })
            .collect()
    }

    fn lock_path(&self) -> PathBuf {
        self.socket.with_extension("lock")
    }

    /// The process that is the watcher, or last was.
    pub fn holder(&self) -> Option<Holder> {
        serde_json::from_slice(&fs::read(self.lock_path()).ok()?).ok()
    }

    /// Makes this process the watcher. `None` if another one is.
    pub fn take(&self, agent: Option<&Process>) -> io::Result<Option<Tenure>> {
        let mut tenure = self.lock_within(SUCCESSION_TIMEOUT)?;
        if let Some(Tenure { lock, .. }) = &mut tenure {
            let holder = Holder {
                process: Process::of_this_process(),
                agent: agent.cloned(),
            };
            lock.set_len(0)?;
            lock.write_all(&serde_json::to_vec(&holder)?)?;
        }
        Ok(tenure)
    }

    /// Waits up to `timeout` for the present watcher to end, and locks the address.
    pub fn lock_within(&self, timeout: Duration) -> io::Result<Option<Tenure>> {
        belay_platform::create_private_dir(&self.socket.with_file_name(""))?;
        let start = Instant::now();
        while start.elapsed() < timeout {
            let lock = File::options()
                .append(true)
                .create(true)
                .open(self.lock_path())?;
            // Its last holder may have removed the file after it was opened here.
            if lock.try_lock().is_ok() && is_at(&lock, &self.lock_path()) {
                return Ok(Some(Tenure {
                    address: self.clone(),
                    lock,
                }));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(None)
    }
}

impl Tenure {
    /// Whether hooks can still find this watcher.
    pub fn is_valid(&self) -> bool {
        is_at(&self.lock, &self.address.lock_path()) && self.address.socket.exists()
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        // What stays behind is taken over by the next watcher.
        if is_at(&self.lock, &self.address.lock_path()) {
            let _ = fs::remove_file(&self.address.socket);
            let _ = fs::remove_file(self.address.lock_path());
        }
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let inodes = file.metadata().ok().zip(path.metadata().ok());
    inodes.is_some_and(|(open, named)| open.inode() == named.inode())
}

/// Removes the folder of addresses, if no watcher has one.
pub(super) fn remove_folder() {
    let _ = folder().map(fs::remove_dir);
}
