//! Keeping the versions of ignored files that cannot be made again, such as `.env`.
//!
//! They are no part of any snapshot. Their content is in a blob store inside the spare copy, and a
//! log for each worktree says when which version was found.

mod find;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_platform::{Dir, FileStamp, FileType};
use belay_records::internal::generated;
use belay_records::{Digest, Hasher};
use belay_store::{Durability, Store};
use belay_worktree::{InnerRepository, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::find::Found;
pub use self::find::{NamedPath, Naming, Rules, is_generated};
use self::log::Record;
pub use self::log::{Log, Version};
use crate::mirror::ShortStamp;
use crate::spare::{lock_folder, read_json, write_json};
use crate::{Error, Result, Spare, StoredPath};

/// The most bytes that one scan copies. The next goes on from there.
const BYTES_AT_ONCE: u64 = 256 << 20;

/// Which changes to ignored files belong to the step that a scan leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attribution {
    /// No tool was running. A dev server's writes to its database are no step.
    Nobody,
    /// The tool writes only the files that it names.
    NamedFiles,
    Anything,
}

/// One scan of a worktree's ignored files.
pub struct Request<'a> {
    pub worktree: &'a belay_worktree::Worktree,
    pub scan: &'a belay_worktree::Scan,
    pub rules: &'a Rules,
    pub named: &'a [NamedPath],
    pub attribution: Attribution,
    pub at: Timestamp,
}

/// What happened to the ignored files since the scan before, by the doing of the tool or the command that ran.
#[derive(Debug, Clone, Default)]
pub struct Destroyed {
    /// How many were deleted or overwritten.
    pub count: usize,
    /// Those of them of which there is no copy.
    pub not_kept: Vec<RepoPath>,
}

/// What [`keep`] found.
#[derive(Debug, Default)]
pub struct Kept {
    pub destroyed: Destroyed,
    /// The repositories in ignored folders, whose git folders are to be copied too.
    pub repositories: Vec<InnerRepository>,
}

/// The latest version of each ignored path, so that a scan reads only what has changed.
type State = BTreeMap<StoredPath, Latest>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Latest {
    stamp: Option<ShortStamp>,
    version: Version,
    /// True if a tool has named the file, which is then watched wherever it is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    named: bool,
}

pub(crate) fn folder(spare: &Spare) -> PathBuf {
    spare.dir.join("ignored")
}

fn file_of(spare: &Spare, worktree: &str, extension: &str) -> PathBuf {
    folder(spare).join(format!(
        "{:.16}.{extension}",
        Digest::of(worktree.as_bytes())
    ))
}

/// Opens the blob store with the files' content.
pub fn content(spare: &Spare) -> Result<Store> {
    Ok(Store::open(&folder(spare).join("content"))?)
}

/// Reads the log of the worktree with this name.
pub fn log(spare: &Spare, worktree: &str) -> Log {
    Log::read(&file_of(spare, worktree, "log"))
}

/// Copies the ignored files that are new or have changed, and notes those that are gone.
pub fn keep(spare: &mut Spare, request: &Request<'_>) -> Result<Kept> {
    let worktree = request.worktree;
    let state_file = file_of(spare, worktree.name(), "state");
    let saved: State = read_json(&state_file).unwrap_or_default();
    let watched = saved
        .iter()
        .filter(|(_, latest)| latest.named)
        .filter_map(|(path, _)| repo_path(path));
    let (found, repositories) = find::find(request, watched);
    let mut copier = Copier {
        spare,
        request,
        content: None,
        records: Vec::new(),
        destroyed: Destroyed::default(),
        bytes: 0,
    };
    let mut state = State::new();
    for (path, found) in &found {
        let key = StoredPath::from(path.as_path());
        let latest = copier.visit(path, found, saved.get(&key).copied())?;
        state.extend(latest.map(|latest| (key, latest)));
    }
    let inodes: BTreeSet<_> = found
        .values()
        .filter_map(|found| Some(found.stamp?.inode))
        .collect();
    for (path, latest) in saved.iter().filter(|(path, _)| !state.contains_key(path)) {
        // One that is still there is no longer ignored.
        if worktree.root().join(&**path).symlink_metadata().is_err()
            && let Some(path) = repo_path(path)
        {
            let was_moved = latest
                .stamp
                .is_some_and(|stamp| inodes.contains(&stamp.inode()));
            let is_lost = matches!(latest.version, Version::NotKept { .. }) && !was_moved;
            let change = if is_lost || matches!(latest.version, Version::Kept { .. }) {
                Change::Destroyed
            } else {
                Change::Harmless
            };
            copier.record(&path, latest.version, Version::Absent, change);
        }
    }
    let Copier {
        content,
        records,
        destroyed,
        bytes,
        ..
    } = copier;
    if !records.is_empty() {
        // Not the lock of the whole copy, which upkeep may hold for long.
        let _lock = lock_folder(&folder(spare), Duration::from_secs(2))?;
        // A log that only grows is not worth a sync.
        let durability = if records.iter().all(|record| record.appended) {
            Durability::Crash
        } else {
            Durability::PowerLoss
        };
        content
            .map(|store| store.write(durability, |_| Ok::<_, Error>(())))
            .transpose()?;
        Log::append(&file_of(spare, worktree.name(), "log"), &records)?;
        if bytes > 0
            && let Ok(_lock) = spare.lock(Duration::ZERO)
        {
            spare.manifest.growth += bytes;
            spare.save()?;
        }
    }
    if state != saved {
        write_json(&state_file, &state)?;
    }
    Ok(Kept {
        destroyed,
        repositories,
    })
}

/// What a new version does to the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Harmless,
    Appended,
    Destroyed,
}

struct Copier<'a> {
    spare: &'a Spare,
    request: &'a Request<'a>,
    /// Opened once there is something to copy.
    content: Option<Store>,
    records: Vec<Record>,
    destroyed: Destroyed,
    bytes: u64,
}

impl Copier<'_> {
    /// Copies the file at `path` if it has changed, and returns what is known of it now.
    fn visit(
        &mut self,
        path: &RepoPath,
        found: &Found,
        latest: Option<Latest>,
    ) -> Result<Option<Latest>> {
        let old = latest.map_or(Version::Absent, |latest| latest.version);
        let stamp = found
            .stamp
            .and_then(|stamp| ShortStamp::settled(&stamp, self.request.at));
        let named = found.is_named || latest.is_some_and(|latest| latest.named);
        let is_unchanged = stamp.is_some() && latest.is_some_and(|latest| latest.stamp == stamp);
        let new = match (found.unkept, found.stamp) {
            _ if is_unchanged && matches!(old, Version::Kept { .. }) => old,
            (Some(unkept), _) => unkept,
            (None, Some(stamp)) if self.bytes < BYTES_AT_ONCE => self.copy(path, &stamp, old)?,
            (None, _) => return Ok(latest),
        };
        let change = match (old, new) {
            (Version::Kept { digest: before, .. }, Version::Kept { digest, .. })
                if before == digest =>
            {
                Change::Harmless
            }
            (Version::Kept { digest, size, .. }, _) if self.starts_with(path, digest, size) => {
                Change::Appended
            }
            (Version::Kept { .. }, _) => Change::Destroyed,
            (
                Version::NotKept { size: before },
                Version::Kept { size, .. } | Version::NotKept { size },
            ) if size < before => Change::Destroyed,
            _ => Change::Harmless,
        };
        let is_growing = matches!(
            (old, new, change),
            (
                Version::NotKept { .. },
                Version::NotKept { .. },
                Change::Harmless
            )
        );
        if new != old && !is_growing {
            self.record(path, old, new, change);
        }
        Ok(Some(Latest {
            stamp,
            version: new,
            named,
        }))
    }

    fn copy(&mut self, path: &RepoPath, stamp: &FileStamp, old: Version) -> Result<Version> {
        let store = match &mut self.content {
            Some(store) => store,
            none => none.insert(content(self.spare)?),
        };
        let unreadable = Version::NotKept { size: stamp.size };
        let Ok(mut source) = open(self.request.worktree.root(), path, stamp) else {
            return Ok(unreadable);
        };
        self.bytes += stamp.size;
        match store.put_blob_like(&mut source, old.digest()) {
            Ok((digest, size)) => Ok(Version::Kept {
                digest,
                size,
                mode: stamp.mode,
            }),
            Err(belay_store::Error::Source(_)) => Ok(unreadable),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the first `size` bytes of the file at `path` have this digest.
    fn starts_with(&self, path: &RepoPath, digest: Digest, size: u64) -> bool {
        let file = Dir::open(self.request.worktree.root())
            .and_then(|root| root.open_file(path.as_bytes()));
        file.and_then(|file| digest_of(file.take(size)))
            .is_ok_and(|found| found == digest)
    }

    fn record(&mut self, path: &RepoPath, old: Version, version: Version, change: Change) {
        let is_named = self.request.named.iter().any(|named| named.path == *path);
        let in_step = match self.request.attribution {
            Attribution::Nobody => false,
            Attribution::NamedFiles => is_named,
            Attribution::Anything => is_named || change != Change::Appended,
        };
        // Every build and test run writes its output anew, and that is no step by itself.
        let is_output = self.request.attribution == Attribution::Anything
            && version != Version::Absent
            && is_output(path, old);
        if in_step && change != Change::Harmless && !is_output {
            self.destroyed.count += 1;
            self.destroyed
                .not_kept
                .extend(old.digest().is_none().then(|| path.clone()));
        }
        self.records.push(Record {
            at: self.request.at,
            path: path.as_path().into(),
            version,
            in_step,
            appended: change == Change::Appended && !in_step,
        });
    }
}

/// Whether a file looks like a program, a log or a report.
fn is_output(path: &RepoPath, version: Version) -> bool {
    let name = String::from_utf8_lossy(path.file_name());
    let is_program =
        matches!(version, Version::Kept { mode, .. } if mode & 0o100 != 0) && !name.contains('.');
    is_program || generated::is_report(&name)
}

/// The version that is at `path` now, without copying it. A file over `limit` is not read.
pub fn version_on_disk(root: &Path, path: &RepoPath, limit: u64) -> Version {
    let Ok(meta) = root.join(path.as_path()).symlink_metadata() else {
        return Version::Absent;
    };
    let stamp = FileStamp::of(&meta);
    let size = stamp.size;
    let is_readable = size <= limit && (meta.is_file() || meta.is_symlink());
    let digest = is_readable
        .then(|| open(root, path, &stamp).and_then(digest_of).ok())
        .flatten();
    digest.map_or(Version::NotKept { size }, |digest| Version::Kept {
        digest,
        size,
        mode: stamp.mode,
    })
}

/// The content of a file, or the target of a link.
fn open(root: &Path, path: &RepoPath, stamp: &FileStamp) -> io::Result<Box<dyn Read>> {
    let root = Dir::open(root)?;
    Ok(match stamp.file_type() {
        FileType::Link => Box::new(io::Cursor::new(root.read_link(path.as_bytes())?)),
        _ => Box::new(root.open_file(path.as_bytes())?.take(stamp.size)),
    })
}

pub(crate) fn digest_of(mut source: impl Read) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    io::copy(&mut source, &mut hasher)?;
    Ok(hasher.finish())
}

fn repo_path(path: &Path) -> Option<RepoPath> {
    RepoPath::new(path.as_os_str().as_encoded_bytes())
}

fn log_files(spare: &Spare) -> Vec<PathBuf> {
    let files = fs::read_dir(folder(spare))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    files
        .filter(|file| file.extension().is_some_and(|extension| extension == "log"))
        .collect()
}

/// Adds the versions that `other` has kept to `spare`.
pub fn merge(spare: &Spare, other: &Spare) -> Result<()> {
    for file in log_files(other) {
        let own = folder(spare).join(file.file_name().unwrap_or_default());
        content(spare)?.merge(&content(other)?)?;
        Log::read(&own).joined(Log::read(&file)).write(&own)?;
        // The next scan notes what is there, whichever log had the last word.
        let _ = fs::remove_file(own.with_extension("state"));
    }
    Ok(())
}

/// Forgets the versions that were replaced or deleted before `horizon`, and deletes their content.
pub(crate) fn drop_before(spare: &Spare, horizon: Timestamp) -> Result<()> {
    let files = log_files(spare);
    if files.is_empty() {
        return Ok(());
    }
    let _lock = lock_folder(&folder(spare), Duration::from_secs(60))?;
    let store = content(spare)?;
    let exclusive = store.lock_blobs_for_deletion(Duration::from_secs(60))?;
    let mut needed = BTreeSet::new();
    for file in files {
        let log = Log::read(&file).since(horizon);
        needed.extend(log.digests());
        log.write(&file)?;
    }
    let blobs = store.blobs_after(0, u32::MAX)?;
    let bases = Vec::from_iter(
        blobs
            .iter()
            .filter(|blob| needed.contains(&blob.digest))
            .filter_map(|blob| blob.base),
    );
    needed.extend(bases);
    let unneeded = Vec::from_iter(
        blobs
            .iter()
            .map(|blob| blob.digest)
            .filter(|digest| !needed.contains(digest)),
    );
    store.delete_blobs(&exclusive, &unneeded, &[])?;
    Ok(store.shrink()?)
}

/// What is wrong with the kept content, one sentence each.
pub(crate) fn damage(spare: &Spare) -> Vec<String> {
    if log_files(spare).is_empty() {
        return Vec::new();
    }
    let found = content(spare).and_then(|store| {
        let mut damage = store.damage()?;
        for (path, version) in log_files(spare)
            .iter()
            .flat_map(|file| Log::read(file).latest())
        {
            if let Some(digest) = version.digest()
                && !store.has_blob(&digest)?
            {
                damage.push(format!("{path} is missing"));
            }
        }
        Ok(damage)
    });
    let found = found.unwrap_or_else(|error| vec![error.to_string()]);
    found
        .iter()
        .map(|what| format!("among the ignored files, {what}"))
        .collect()
}
