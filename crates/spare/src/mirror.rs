//! Keeping one folder the same as another, with hard links where the file system allows them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use belay_platform::{FileMetadata, FileStamp};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::layout::{Layout, Treatment};
use crate::{Error, Result, StoredPath};

/// The name under which a file is made, before it is renamed.
const UNFINISHED: &str = ".belay-new";
/// The start of the names of the packs that Belay writes itself.
pub(crate) const OWN_PACK: &str = "spare";

/// The parts of a file's stamp that change when it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ShortStamp(i64, u64);

impl ShortStamp {
    /// `None` if a write right after `now` might leave the stamp as it is.
    pub fn settled(stamp: &FileStamp, now: Timestamp) -> Option<Self> {
        stamp
            .is_settled_by(now.as_nanosecond())
            .then_some(Self(stamp.changed as i64, stamp.inode))
    }

    pub fn inode(self) -> u64 {
        self.1
    }
}

/// Every folder of a mirror. A folder has a stamp if all its files are links or immutable. It is
/// then listed again only when that stamp changes, which a new or a removed name causes.
pub(crate) type FolderStamps = BTreeMap<StoredPath, Option<ShortStamp>>;

/// One update of a mirror, and what it did.
pub(crate) struct Mirror<'a> {
    source: &'a Path,
    target: &'a Path,
    layout: Layout,
    deadline: Option<Instant>,
    /// The files that were added, replaced or removed, immutable ones aside.
    pub changed: Vec<PathBuf>,
    /// The [`Treatment::LinkOnly`] files that could not be linked.
    pub unlinked: BTreeSet<PathBuf>,
    /// The size of the immutable files that were copied, or that only the mirror has now.
    pub growth: u64,
    copied: Vec<PathBuf>,
}

impl<'a> Mirror<'a> {
    /// Brings `target` up to date. What was done before a failure or the deadline is kept.
    pub fn update(
        source: &'a Path,
        target: &'a Path,
        layout: Layout,
        stamps: &mut FolderStamps,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let mut mirror = Self {
            source,
            target,
            layout,
            deadline,
            changed: Vec::new(),
            unlinked: BTreeSet::new(),
            growth: 0,
            copied: Vec::new(),
        };
        let updated = mirror.visit_folders(stamps);
        // An immutable file is never copied again, so a power cut must not leave it empty.
        belay_platform::sync_paths(&mirror.copied).map_err(Error::at(target))?;
        updated.map(|()| mirror)
    }

    fn visit_folders(&mut self, stamps: &mut FolderStamps) -> Result<()> {
        stamps.entry(StoredPath::default()).or_default();
        let mut pending = Vec::from_iter(stamps.keys().cloned());
        let now = Timestamp::now();
        while let Some(folder) = pending.pop() {
            let meta = self.source.join(&*folder).symlink_metadata();
            let Some(meta) = meta.ok().filter(Metadata::is_dir) else {
                stamps.remove(&folder);
                continue;
            };
            let stamp = ShortStamp::settled(&FileStamp::of(&meta), now);
            if stamp.is_some() && stamps.get(&folder) == Some(&stamp) {
                continue;
            }
            stamps.insert(folder.clone(), None);
            let mut add_subfolder = |path: PathBuf| {
                let path = StoredPath(path);
                if !stamps.contains_key(&path) {
                    stamps.insert(path.clone(), None);
                    pending.push(path);
                }
            };
            let can_be_skipped = self.visit(&folder, &mut add_subfolder)?;
            stamps.insert(folder, stamp.filter(|_| can_be_skipped));
        }
        Ok(())
    }

    /// Updates the files of one folder. Returns whether none can change unless the folder does.
    fn visit(&mut self, folder: &Path, add_subfolder: &mut dyn FnMut(PathBuf)) -> Result<bool> {
        let source = self.source.join(folder);
        let target = self.target.join(folder);
        let originals = match list(&source) {
            Err(error) if belay_platform::is_absent(&error) => return Ok(false),
            listed => listed.map_err(Error::at(&source))?,
        };
        let copies = list(&target).or_else(|_| {
            // A branch's file may have given way to a folder of branches.
            let _ = fs::remove_file(&target);
            belay_platform::create_private_dir(&target).map(|()| BTreeMap::new())
        });
        let copies = copies.map_err(Error::at(&target))?;
        for (name, kind) in &copies {
            if originals
                .get(name)
                .is_none_or(|original| original.is_dir() != kind.is_dir())
            {
                self.remove(&folder.join(name), kind.is_dir())
                    .map_err(Error::at(&target))?;
            }
        }
        let mut can_be_skipped = true;
        for (name, kind) in &originals {
            let path = folder.join(name);
            let treatment = (self.layout)(&path);
            let is_final = treatment.is_immutable() && treatment != Treatment::Repairable;
            if treatment == Treatment::Skip || is_final && copies.contains_key(name) {
                continue;
            }

            if kind.is_dir() {
                add_subfolder(path);
            } else if kind.is_file() || kind.is_symlink() {
                can_be_skipped &= match self.update_file(&path, treatment) {
                    Err(error) if error.kind() == ErrorKind::TimedOut => {
                        return Err(Error::OutOfTime);
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => false,
                    updated => updated.map_err(Error::at(&target.join(name)))?,
                };
            }
        }
        Ok(can_be_skipped)
    }

    /// Returns whether the mirror's file stays current for as long as the original keeps its name.
    fn update_file(&mut self, path: &Path, treatment: Treatment) -> io::Result<bool> {
        let source = self.source.join(path);
        let target = self.target.join(path);
        let state = FileState::of(&source, &target)?;
        if state != FileState::Outdated {
            return Ok(state == FileState::Linked || treatment.is_immutable());
        }
        if !treatment.is_immutable() {
            self.changed.push(path.to_owned());
        }
        if link(&source, &target).is_ok() {
            return Ok(true);
        }
        if treatment == Treatment::LinkOnly {
            self.unlinked.insert(path.to_owned());
            return Ok(false);
        }
        if treatment == Treatment::LinkIfPossible {
            return Ok(true);
        }
        // Links and small files take no time, and are made even in the last repository of a late hook.
        let may_take_long = treatment.is_immutable() || source.symlink_metadata()?.len() > 16 << 20;
        if may_take_long
            && self
                .deadline
                .is_some_and(|deadline| Instant::now() > deadline)
        {
            return Err(ErrorKind::TimedOut.into());
        }
        let size = copy(&source, &target)?;
        if treatment.is_immutable() {
            self.growth += size;
            self.copied.push(target);
        }
        Ok(treatment.is_immutable())
    }

    /// Removes what the original no longer has, as far as the layout allows.
    fn remove(&mut self, path: &Path, is_folder: bool) -> io::Result<()> {
        let target = self.target.join(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match (self.layout)(path) {
            _ if name == UNFINISHED => fs::remove_file(target)?,
            Treatment::Skip | Treatment::FollowButKeep => {}
            Treatment::LinkOnly if name.starts_with(OWN_PACK) => {}
            Treatment::Immutable
            | Treatment::Repairable
            | Treatment::LinkOnly
            | Treatment::LinkIfPossible => self.growth += target.symlink_metadata()?.len(),
            Treatment::Follow if is_folder => {
                for (name, kind) in list(&target)? {
                    self.remove(&path.join(name), kind.is_dir())?;
                }
                // It stays if it holds immutable files.
                let _ = fs::remove_dir(target);
            }
            Treatment::Follow => {
                fs::remove_file(target)?;
                self.changed.push(path.to_owned());
            }
        }
        Ok(())
    }
}

/// How a mirror's file stands to its original.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileState {
    Linked,
    /// It is a copy with the original's size and time.
    Copied,
    Outdated,
}

impl FileState {
    pub fn of(source: &Path, target: &Path) -> io::Result<Self> {
        let original = source.symlink_metadata()?;
        let identity = |meta: &Metadata| (meta.device(), meta.inode());
        let version = |meta: &Metadata| (meta.len(), meta.modified_at());
        Ok(match target.symlink_metadata() {
            Ok(copy) if identity(&copy) == identity(&original) => Self::Linked,
            Ok(copy) if version(&copy) == version(&original) => Self::Copied,
            _ => Self::Outdated,
        })
    }
}

fn list(folder: &Path) -> io::Result<BTreeMap<OsString, fs::FileType>> {
    fs::read_dir(folder)?
        .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
        .collect()
}

/// Makes `target` a hard link to `source`, in one step.
pub(crate) fn link(source: &Path, target: &Path) -> io::Result<()> {
    match fs::hard_link(source, target) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            replace(target, |new| fs::hard_link(source, new))
        }
        linked => linked,
    }
}

/// Makes `target` a copy of `source` with the same time, in one step. Returns its size.
pub(crate) fn copy(source: &Path, target: &Path) -> io::Result<u64> {
    let original = source.symlink_metadata()?;
    replace(target, |new| {
        if original.is_symlink() {
            return belay_platform::symlink(fs::read_link(source)?, new);
        }
        fs::copy(source, new)?;
        File::open(new)?.set_modified(original.modified()?)
    })?;
    Ok(original.len())
}

fn replace(target: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let new = target.with_file_name(UNFINISHED);
    let _ = fs::remove_file(&new);
    create(&new)
        .and_then(|()| fs::rename(&new, target))
        .inspect_err(|_| _ = fs::remove_file(&new))
}
