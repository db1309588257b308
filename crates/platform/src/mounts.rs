//! Mounts that only one command and its children see.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Mounts to make, in order, in a mount namespace of a command's own. They work only on Linux.
#[derive(Debug, Clone, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Mounts {
    list: Vec<Mount>,
    /// Whether a process that may not mount can enter a user namespace, in which it may. It keeps
    /// its ids there, but other users' files seem to be nobody's and setuid programs gain nothing.
    pub allows_user_namespace: bool,
}

#[derive(Debug, Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
enum Mount {
    Bind { source: CString, target: CString },
    Overlay { options: CString, target: CString },
}

impl Mounts {
    /// Shows `source`, with what is mounted below it, at `target`, which must exist.
    pub fn bind(&mut self, source: &Path, target: &Path) -> io::Result<()> {
        let source = c_path(source)?;
        let target = c_path(target)?;
        self.list.push(Mount::Bind { source, target });
        Ok(())
    }

    /// Mounts an overlay on `folder`, so that all writes to it go to `upper` instead. The kernel
    /// needs `work`, on the same file system, for as long as the command runs.
    pub fn divert_writes(&mut self, folder: &Path, upper: &Path, work: &Path) -> io::Result<()> {
        std::fs::create_dir_all(upper)?;
        std::fs::create_dir_all(work)?;
        let mut options = b"userxattr,index=off".to_vec();
        for (name, path) in [("lower", folder), ("upper", upper), ("work", work)] {
            options.extend(format!(",{name}dir=").bytes());
            for &byte in path.as_os_str().as_bytes() {
                if matches!(byte, b',' | b':' | b'\\') {
                    options.push(b'\\');
                }
                options.push(byte);
            }
        }
        let options = CString::new(options)?;
        let target = c_path(folder)?;
        self.list.push(Mount::Overlay { options, target });
        Ok(())
    }

    /// Makes `command` start in `dir` with these mounts. They are tried first on a command that
    /// does nothing; if that fails, `command` is left as it was.
    pub fn apply(self, command: &mut Command, dir: &Path) -> io::Result<()> {
        let mut trial = Command::new("/bin/sh");
        trial.args(["-c", ":"]).stdin(Stdio::null());
        self.clone().before_exec(&mut trial, dir)?;
        if !trial.output()?.status.success() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        self.before_exec(command, dir)
    }

    #[cfg(not(target_os = "linux"))]
    fn before_exec(self, _: &mut Command, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    #[cfg(target_os = "linux")]
    #[allow(unsafe_code, reason = "no safe interface runs between fork and exec")]
    fn before_exec(self, command: &mut Command, dir: &Path) -> io::Result<()> {
        use std::os::unix::process::CommandExt;

        let dir = c_path(dir)?;
        let identity = self.allows_user_namespace.then(linux::Identity::current);
        let enter = move || {
            linux::unshare_mounts(identity.as_ref())?;
            self.list.iter().try_for_each(linux::make)?;
            // The working folder was looked up before the mounts.
            Ok(rustix::process::chdir(dir.as_c_str())?)
        };
        // SAFETY: the closure only makes system calls; it takes no lock and does not allocate.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// All of this but `Identity::current` runs between fork and exec.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "these system calls have no safe interface here")]
mod linux {
    use std::ffi::CStr;
    use std::io;

    use rustix::fs::{Mode, OFlags};
    use rustix::process::{getegid, geteuid};

    use super::Mount;

    /// The lines that map the user's and the group's id to themselves.
    pub struct Identity {
        user: String,
        group: String,
    }

    impl Identity {
        pub fn current() -> Self {
            Self {
                user: format!("{0} {0} 1", geteuid().as_raw()),
                group: format!("{0} {0} 1", getegid().as_raw()),
            }
        }
    }

    pub fn unshare_mounts(identity: Option<&Identity>) -> io::Result<()> {
        if let Err(error) = unshare(libc::CLONE_NEWNS) {
            let identity = identity.ok_or(error)?;
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &identity.user)?;
            write(c"/proc/self/gid_map", &identity.group)?;
        }
        // No mount made from here on reaches the rest of the system.
        mount(c"none", c"/", c"", libc::MS_REC | libc::MS_SLAVE, c"")
    }

    pub fn make(wanted: &Mount) -> io::Result<()> {
        match wanted {
            Mount::Bind { source, target } => {
                mount(source, target, c"", libc::MS_BIND | libc::MS_REC, c"")
            }
            Mount::Overlay { options, target } => mount(c"overlay", target, c"overlay", 0, options),
        }
    }

    fn unshare(flags: libc::c_int) -> io::Result<()> {
        // SAFETY: it takes no pointer, and these flags leave the file descriptors alone.
        checked(unsafe { libc::unshare(flags) })
    }

    fn mount(
        source: &CStr,
        target: &CStr,
        kind: &CStr,
        flags: libc::c_ulong,
        options: &CStr,
    ) -> io::Result<()> {
        let [source, target, kind, options] = [source, target, kind, options].map(CStr::as_ptr);
        // SAFETY: each pointer is to a C string that outlives the call.
        checked(unsafe { libc::mount(source, target, kind, flags, options.cast()) })
    }

    fn write(path: &CStr, line: &str) -> io::Result<()> {
        let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
        rustix::io::write(file, line.as_bytes())?;
        Ok(())
    }

    fn checked(status: libc::c_int) -> io::Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
