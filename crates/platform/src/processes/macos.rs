//! Other processes, as `libproc` and `sysctl` show them.
#![allow(unsafe_code, reason = "no safe interface asks macOS about processes")]

use std::ptr::null_mut;
use std::time::SystemTime;

use super::{Stat, TICKS_PER_SECOND};

/// The most that a process's arguments and environment can take.
const ARGUMENTS_LIMIT: usize = 1 << 20;
const CHILDREN_LIMIT: usize = 4096;

pub fn stat(id: u32) -> Option<Stat> {
    let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
    // SAFETY: all zeroes is a valid `proc_bsdinfo`, and the call writes at most `size` bytes to it.
    let (info, written) = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let written = libc::proc_pidinfo(
            id.cast_signed(),
            libc::PROC_PIDTBSDINFO,
            0,
            (&raw mut info).cast(),
            size,
        );
        (info, written)
    };
    let name = info.pbi_comm.iter().map(|byte| byte.cast_unsigned());
    let name = Vec::from_iter(name.take_while(|byte| *byte != 0));
    (written == size).then(|| Stat {
        id,
        name: String::from_utf8_lossy(&name).into_owned(),
        has_ended: info.pbi_status == libc::SZOMB,
        is_stopped: info.pbi_status == libc::SSTOP,
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * TICKS_PER_SECOND
            + info.pbi_start_tvusec * TICKS_PER_SECOND / 1_000_000,
    })
}

/// The system gives their number, the program's path, padding, and then the arguments and the environment.
pub fn arguments(id: u32) -> Vec<String> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, id.cast_signed()];
    let mut bytes = vec![0_u8; ARGUMENTS_LIMIT];
    let mut size = bytes.len();
    // SAFETY: `name` has three parts, and the call writes at most `size` bytes to `bytes`.
    let status = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            bytes.as_mut_ptr().cast(),
            &raw mut size,
            null_mut(),
            0,
        )
    };
    bytes.truncate(if status == 0 { size } else { 0 });
    let Some((count, rest)) = bytes.split_first_chunk() else {
        return Vec::new();
    };
    let words = rest
        .split(|byte| *byte == 0)
        .skip(1)
        .skip_while(|word| word.is_empty());
    words
        .take(u32::from_ne_bytes(*count) as usize)
        .map(|word| String::from_utf8_lossy(word).into_owned())
        .collect()
}

pub fn children(id: u32) -> Option<Vec<Stat>> {
    let mut ids: Vec<libc::pid_t> = vec![0; CHILDREN_LIMIT];
    let size = size_of_val(&ids[..]) as libc::c_int;
    // SAFETY: the call writes at most `size` bytes to `ids`.
    let count =
        unsafe { libc::proc_listchildpids(id.cast_signed(), ids.as_mut_ptr().cast(), size) };
    let ids = ids
        .iter()
        .take(usize::try_from(count).ok()?)
        .filter(|id| **id != 0);
    Some(ids.filter_map(|id| stat(id.cast_unsigned())).collect())
}

/// The id of the boot, which differs after each start of the machine.
pub fn boot() -> Option<String> {
    let mut bytes = [0_u8; 64];
    let mut size = bytes.len();
    // SAFETY: the name ends in a zero, and the call writes at most `size` bytes to `bytes`.
    let status = unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            bytes.as_mut_ptr().cast(),
            &raw mut size,
            null_mut(),
            0,
        )
    };
    let id = std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?;
    (status == 0).then(|| id.to_string_lossy().into_owned())
}

/// All processes share one set of ids.
pub fn namespace() -> Option<String> {
    Some("macos".to_owned())
}

/// The present time in ticks since 1970.
pub fn ticks_now() -> Option<u64> {
    Some(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_millis() as u64 * TICKS_PER_SECOND / 1000)
}
