//! Which files of a git folder and of a store are copied, and how.

use std::path::Path;

use belay_store::{DATABASE, LOG};

/// How a file or folder is copied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Treatment {
    /// It is neither copied, nor removed from the copy.
    Skip,
    /// The copy follows the original, and goes when that does.
    Follow,
    /// The copy follows the original, but stays if that is deleted: git never deletes these.
    FollowButKeep,
    /// The name stands for the content. The copy is never replaced, and only upkeep removes it.
    Immutable,
    /// Like `Immutable`, but the store replaces such a file to repair it, and the copy follows.
    Repairable,
    /// Like `Immutable`, but it is linked or else left out, since a remote may have its content.
    LinkOnly,
    /// Like `LinkOnly`, and nothing is done about one that is left out.
    LinkIfPossible,
}

impl Treatment {
    pub fn is_immutable(self) -> bool {
        matches!(
            self,
            Self::Immutable | Self::Repairable | Self::LinkOnly | Self::LinkIfPossible
        )
    }
}

/// Says how to copy a path, which is relative to the copied folder.
pub(crate) type Layout = fn(&Path) -> Treatment;

fn names(path: &Path) -> Vec<&str> {
    path.iter()
        .map(|name| name.to_str().unwrap_or("?"))
        .collect()
}

pub(crate) fn git_folder(path: &Path) -> Treatment {
    let is_hex = |name: &str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_pack = |name: &str| {
        !name.starts_with('.')
            && [".pack", ".idx", ".promisor"]
                .iter()
                .any(|end| name.ends_with(end))
    };
    match names(path)[..] {
        // Submodules and the store are copied by themselves.
        ["belay" | "modules", ..] | ["worktrees", _, "modules", ..] => Treatment::Skip,
        [.., name] if name.ends_with(".lock") => Treatment::Skip,
        ["hooks", name] if name.ends_with(".sample") => Treatment::Skip,
        ["HEAD" | "config" | "index"] => Treatment::FollowButKeep,
        ["objects" | "lfs"] | ["objects", "pack" | "info"] | ["objects", "info", "alternates"] => {
            Treatment::Follow
        }
        ["objects", "pack", name] if is_pack(name) => Treatment::LinkOnly,
        ["objects", folder] if is_hex(folder) => Treatment::Follow,
        ["objects", folder, name] if is_hex(folder) && is_hex(name) => Treatment::Immutable,
        ["lfs", "objects", _, _, _] => Treatment::LinkIfPossible,
        ["lfs", "objects", ..] => Treatment::Follow,
        ["objects" | "lfs", ..] => Treatment::Skip,
        _ => Treatment::Follow,
    }
}

/// What a store can do without is skipped. So is its database, which is copied under a lock.
pub(crate) fn store(path: &Path) -> Treatment {
    match names(path)[..] {
        ["blobs", _, _] | ["output", _] => Treatment::Repairable,
        [
            "blobs" | "output" | "checks" | "heard" | "hooks-enabled" | "pause",
            ..,
        ] => Treatment::Follow,
        _ => Treatment::Skip,
    }
}

/// Like [`store`], with the database.
pub(crate) fn whole_store(path: &Path) -> Treatment {
    match names(path)[..] {
        [DATABASE | LOG] => Treatment::Follow,
        _ => store(path),
    }
}

pub(crate) fn everything(_: &Path) -> Treatment {
    Treatment::Follow
}
