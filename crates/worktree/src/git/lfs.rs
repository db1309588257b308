//! Git LFS without the `git-lfs` program, which would write to the repository or fetch.

use std::fs::File;
use std::path::PathBuf;

use belay_records::Digest;
use bstr::ByteSlice;

use crate::Objects;

const VERSION: &str = "version https://git-lfs.github.com/spec/v1\n";
/// The specification keeps pointers below this size.
pub(crate) const POINTER_LIMIT: u64 = 1024;

/// What git holds in place of the content with this digest and size.
pub(crate) fn pointer(digest: Digest, size: u64) -> Vec<u8> {
    format!("{VERSION}oid sha256:{digest}\nsize {size}\n").into_bytes()
}

/// The digest of the content that `bytes` points to, if it is a pointer.
pub(crate) fn target(bytes: &[u8]) -> Option<Digest> {
    let fields = bytes.strip_prefix(VERSION.as_bytes())?.to_str().ok()?;
    let digest = fields
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"));
    digest?.parse().ok()
}

/// Opens the content with this digest, where `git-lfs` keeps it.
pub(crate) fn open_content(objects: &Objects<'_>, digest: Digest) -> Option<File> {
    let hex = digest.to_string();
    let open = |storage: PathBuf| {
        File::open(storage.join(format!("objects/{}/{}/{hex}", &hex[..2], &hex[2..4]))).ok()
    };
    let own = objects.worktree.repo.as_ref().and_then(|repo| {
        let storage = repo.config_snapshot().trusted_path("lfs.storage").ok()?;
        open(repo.common_dir().join(storage.unwrap_or("lfs".into())))
    });
    own.or_else(|| {
        let mut others = objects.other_git_dirs().into_iter();
        others.find_map(|git_dir| open(git_dir.join("lfs")))
    })
}
