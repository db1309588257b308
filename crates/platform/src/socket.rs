//! Sockets between the processes of one user.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use crate::{FileMetadata, Pollable, create_private_dir, permissions};

/// A listening socket that no other user can reach.
#[derive(Debug)]
pub struct PrivateListener(UnixListener);

/// One end of a connection to a [`PrivateListener`].
#[derive(Debug)]
pub struct Connection(UnixStream);

/// Whether `path` is short enough for a socket. The limit is about 100 bytes.
pub fn fits_a_socket(path: &Path) -> bool {
    SocketAddr::from_pathname(path).is_ok()
}

/// Fails unless the folder of `path` is this user's, and closed to all others.
fn require_private_folder(path: &Path) -> io::Result<()> {
    let folder = path.with_file_name("").metadata()?;
    if folder.is_own() && folder.is_private() {
        Ok(())
    } else {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

impl PrivateListener {
    /// Listens at `path`, in the place of any earlier socket there.
    pub fn bind(path: &Path) -> io::Result<Self> {
        create_private_dir(&path.with_file_name(""))?;
        require_private_folder(path)?;
        let _ = std::fs::remove_file(path);
        let listener = UnixListener::bind(path)?;
        std::fs::set_permissions(path, permissions(0o600))?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Takes a waiting connection, whose reads and writes fail after `timeout`.
    pub fn accept(&self, timeout: Duration) -> io::Result<Connection> {
        let (stream, _) = self.0.accept()?;
        stream.set_nonblocking(false)?;
        Connection::limited(stream, timeout)
    }
}

impl Connection {
    /// Connects to `path`. Reads and writes fail after `timeout`.
    pub fn to(path: &Path, timeout: Duration) -> io::Result<Self> {
        require_private_folder(path)?;
        Self::limited(UnixStream::connect(path)?, timeout)
    }

    fn limited(stream: UnixStream, timeout: Duration) -> io::Result<Self> {
        stream.set_read_timeout(Some(timeout))?;
        stream.set_write_timeout(Some(timeout))?;
        Ok(Self(stream))
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Pollable for PrivateListener {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Pollable for Connection {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
