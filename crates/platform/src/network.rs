//! Telling whether another machine may have the same files open.

use std::path::Path;

/// Whether `path` is on NFS, SMB or the like, or behind FUSE, as SSHFS and a container's shared
/// folders are. Programs on two machines cannot share memory through a file there.
#[cfg(target_os = "linux")]
pub fn is_on_network(path: &Path) -> bool {
    const TYPES: [u32; 12] = [
        0x6969,      // NFS
        0x517b,      // SMB
        0xfe53_4d42, // SMB 2
        0xff53_4d42, // CIFS
        0x0102_1997, // 9P
        0x00c3_6400, // Ceph
        0x5346_414f, // AFS
        0x6b41_4653, // AFS, in the kernel
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x786f_4256, // VirtualBox's shared folders
        0x6573_5546, // FUSE, and virtiofs
    ];
    rustix::fs::statfs(path).is_ok_and(|found| TYPES.contains(&(found.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| found.f_flags as u64 & libc::MNT_LOCAL as u64 == 0)
}
