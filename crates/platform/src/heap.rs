//! Tuning the C library's allocator.

/// Makes all threads use one heap. Glibc otherwise maps and trims 128 MiB for the second.
#[allow(unsafe_code, reason = "no safe interface tunes the allocator")]
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and only sets a limit.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Makes glibc grow the heap in large steps. Most commands end within milliseconds, and glibc
/// otherwise grows and trims the heap by many system calls: one for each page, on any thread but
/// the first.
#[allow(unsafe_code, reason = "no safe interface tunes the allocator")]
pub fn grow_heap_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and only sets two thresholds.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 16 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
    }
}
