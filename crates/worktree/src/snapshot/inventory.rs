//! What a scan records beside content: the ignored paths, and the permissions of files and folders.
//!
//! An inventory is no part of a snapshot's identity. It is stored as one blob, which stays the same
//! from step to step until an ignored name or a mode changes, and it never leaves the machine.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use belay_records::Digest;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{Change, Entry, Objects, RepoPath, Result, SkipReason, Snapshot};

/// The ignored paths and permissions that one scan found. In the keys, a folder's path ends in a
/// slash, and the root's is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Inventory {
    /// When the scan began, in microseconds since 1970 by the file system's clock.
    pub taken_at: i64,
    /// The inode of each ignored file or folder. What is inside such a folder is not listed.
    pub ignored: BTreeMap<Vec<u8>, u64>,
    /// The root's permissions, and all that are not [`usual_permissions`].
    pub permissions: BTreeMap<Vec<u8>, u32>,
}

/// An inventory in the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredInventory {
    at: i64,
    blob: Digest,
}

impl StoredInventory {
    pub fn blob(&self) -> Digest {
        self.blob
    }
}

/// The permissions that a file or folder gets under the same umask as its parent `folder`.
pub(crate) fn usual_permissions(folder: u32, is_executable: bool) -> u32 {
    if is_executable {
        folder
    } else {
        folder & 0o666
    }
}

/// `permissions` without what `limit` denies to the group and to others.
pub(crate) fn no_wider_than(permissions: u32, limit: u32) -> u32 {
    let may_execute = (limit & 0o044) >> 2;
    permissions & (limit | may_execute | !0o077)
}

impl Inventory {
    fn permissions_of(&self, key: &[u8], is_executable: bool) -> Option<u32> {
        if let Some(listed) = self.permissions.get(key) {
            return Some(*listed);
        }
        let (_, without_last_byte) = key.split_last()?;
        let slashes = without_last_byte.iter().enumerate().rev();
        let ends = slashes.filter_map(|(at, &byte)| (byte == b'/').then_some(at + 1));
        let mut folders = ends.chain([0]).map(|end| &key[..end]);
        let folder = folders.find_map(|folder| self.permissions.get(folder))?;
        Some(usual_permissions(*folder, is_executable))
    }

    pub fn ignores_folder_above(&self, path: &RepoPath) -> bool {
        path.folders()
            .any(|folder| self.ignored.contains_key(&folder_key(&folder)))
    }

    /// Encodes the records `ignored INODE PATH` and `mode OCTAL PATH`, each ending in NUL.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (path, inode) in &self.ignored {
            _ = write!(bytes, "ignored {inode} ");
            bytes.extend(path.iter().chain(b"\0"));
        }
        for (path, permissions) in &self.permissions {
            _ = write!(bytes, "mode {permissions:o} ");
            bytes.extend(path.iter().chain(b"\0"));
        }
        bytes
    }

    fn decode(taken_at: i64, bytes: &[u8]) -> Option<Self> {
        let mut inventory = Self {
            taken_at,
            ..Self::default()
        };
        for record in bytes.strip_suffix(b"\0")?.split_str("\0") {
            let (kind, rest) = record.split_once_str(" ")?;
            let (number, path) = rest.split_once_str(" ")?;
            let number = number.to_str().ok()?;
            let path = path.to_vec();
            match kind {
                b"ignored" => _ = inventory.ignored.insert(path, number.parse().ok()?),
                b"mode" => {
                    let permissions = u32::from_str_radix(number, 8).ok()? & 0o777;
                    inventory.permissions.insert(path, permissions);
                }
                _ => return None,
            }
        }
        Some(inventory)
    }

    /// Writes the inventory to the blob store. `earlier` is likely similar, which helps
    /// compression.
    pub fn store(
        &self,
        objects: &Objects<'_>,
        earlier: Option<StoredInventory>,
    ) -> Result<StoredInventory> {
        let bytes = self.encode();
        let blob = Digest::of(&bytes);
        if !objects.blobs.has(&blob)? {
            let like = earlier.map(|earlier| earlier.blob);
            objects.blobs.put(&mut &bytes[..], like)?;
        }
        let at = self.taken_at;
        Ok(StoredInventory { at, blob })
    }
}

pub(crate) fn folder_key(folder: &RepoPath) -> Vec<u8> {
    [folder.as_bytes(), b"/"].concat()
}

impl Snapshot {
    /// Loads the inventories of the scans that found this snapshot, skipping any that is missing or
    /// damaged. `taken_at` is the time of its step, in microseconds since 1970.
    pub fn load_inventories(
        &mut self,
        objects: &Objects<'_>,
        taken_at: i64,
        stored: impl IntoIterator<Item = StoredInventory>,
    ) {
        let load = |stored: StoredInventory| {
            let mut bytes = Vec::new();
            objects.blobs.copy(&stored.blob, &mut bytes).ok()?;
            Inventory::decode(stored.at, &bytes).map(Arc::new)
        };
        self.inventories = stored.into_iter().filter_map(load).collect();
        let scanned_at = self.inventories.iter().map(|scan| scan.taken_at).max();
        self.held_at = scanned_at.or(Some(taken_at));
    }

    /// Whether `path` is known to have been there and ignored, or in an ignored folder.
    pub(crate) fn ignored(&self, path: &RepoPath) -> bool {
        self.inventories.iter().any(|inventory| {
            inventory.ignored.contains_key(path.as_bytes()) || inventory.ignores_folder_above(path)
        })
    }

    /// Whether the folder at `path` was ignored, or lay in a folder that was. A submodule that was not
    /// checked out is listed without an inode, and does not count.
    pub fn has_ignored_folder(&self, path: &RepoPath) -> bool {
        self.inventories.iter().any(|inventory| {
            inventory
                .ignored
                .get(&folder_key(path))
                .is_some_and(|inode| *inode != 0)
                || inventory.ignores_folder_above(path)
        })
    }

    /// The recorded permissions of a file that existed. If scans disagree, the narrower ones count.
    pub(crate) fn permissions(&self, path: &RepoPath, is_executable: bool) -> Option<u32> {
        self.narrowest(path.as_bytes(), is_executable)
    }

    /// The recorded permissions of a folder that existed, or with `None` of the root.
    pub(crate) fn folder_permissions(&self, folder: Option<&RepoPath>) -> Option<u32> {
        let is_executable = true;
        self.narrowest(&folder.map(folder_key).unwrap_or_default(), is_executable)
    }

    fn narrowest(&self, key: &[u8], is_executable: bool) -> Option<u32> {
        let inventories = self.inventories.iter();
        inventories
            .filter_map(|inventory| inventory.permissions_of(key, is_executable))
            .reduce(no_wider_than)
    }
}

/// Turns each deletion among `changes` whose file is still there, but ignored, into a skip.
pub fn mark_newly_ignored(changes: &mut Vec<Change>, before: &Snapshot, after: &Snapshot) {
    let ignored = Entry::Skipped(SkipReason::Ignored);
    changes.retain_mut(|change| {
        let path = &change.path;
        // A committed file in an ignored folder is listed by name if it is still there.
        let is_ignored = |inventory: &Arc<Inventory>| {
            inventory.ignored.contains_key(path.as_bytes())
                || before.overlay.contains_key(path) && inventory.ignores_folder_above(path)
        };
        if change.after == Entry::Absent
            && !after.overlay.contains_key(path)
            && after.inventories.iter().any(is_ignored)
        {
            change.after = ignored;
        }
        change.before != change.after
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Inventory {
        let key = |path: &str| path.as_bytes().to_vec();
        Inventory {
            taken_at: 7,
            ignored: [(key("target/"), 12), (key(" odd\nname"), u64::MAX)].into(),
            permissions: [(key(""), 0o755), (key("a/b/"), 0o700), (key("k"), 0o600)].into(),
        }
    }

    #[test]
    fn it_reads_back_unchanged() {
        assert_eq!(Inventory::decode(7, &sample().encode()), Some(sample()));
    }

    #[test]
    fn what_is_not_listed_follows_the_nearest_listed_folder() {
        let keys = [
            ("k", false),
            ("a/", true),
            ("a/x", false),
            ("a/b/c/x", false),
        ];
        let found = keys.map(|(key, runs)| sample().permissions_of(key.as_bytes(), runs));
        assert_eq!(found, [0o600, 0o755, 0o644, 0o600].map(Some));
    }

    #[test]
    fn fuzz() {
        belay_fuzz::fuzz(5000, &[sample().encode()], |bytes| {
            Inventory::decode(0, bytes).is_some()
        });
    }
}
