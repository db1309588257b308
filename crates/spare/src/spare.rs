//! A project's spare copy: where it is, and whether its project still is.
//!
//! Each store has a spare copy of its own, and names it in a file. A store that takes another's
//! place therefore gets a new copy, and the old one stays as it was, to be recovered.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use belay_platform::FileMetadata;
use belay_platform::{Durability, Readers};
use belay_records::{Digest, Slug};
use belay_store::{DATABASE, LOG, Store};
use belay_worktree::Worktree;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::git::Git;
use crate::manifest::{CopiedRepository, MAIN};
use crate::{Error, Manifest, Notified, Result};

/// The file in a store that names its spare copy.
pub(crate) const ID_FILE: &str = "spare";
const MANIFEST: &str = "project.json";
/// The folder that lists the copies by their worktrees' roots, so that a hook finds one at once.
const PLACES: &str = "places";

/// The project that a spare copy is of, and its limits.
pub struct Project<'a> {
    pub worktree: &'a Worktree,
    pub store: &'a Store,
    pub keep_days: u32,
    /// The most bytes that the copy may take, links aside.
    pub budget: u64,
}

impl Project<'_> {
    fn main_root(&self) -> PathBuf {
        self.worktree
            .root_of("")
            .unwrap_or_else(|| self.worktree.root().to_owned())
    }
}

/// One project's spare copy.
#[derive(Debug, Clone)]
pub struct Spare {
    pub(crate) dir: PathBuf,
    pub manifest: Manifest,
    /// False if the manifest could not be read, and has been guessed.
    pub has_manifest: bool,
}

/// The folder of all spare copies.
pub fn spares_dir() -> Result<PathBuf> {
    Ok(belay_platform::state_dir()
        .ok_or(Error::NoStateFolder)?
        .join("belay/spare"))
}

impl Spare {
    /// The copy that the store in `store_dir` names, if it has one.
    pub fn of_store(store_dir: &Path) -> Option<Self> {
        Self::load(spares_dir().ok()?.join(id_in(store_dir)?))
    }

    /// The project's copy, which is created if need be. It follows a project that has moved.
    pub fn of_project(project: &Project<'_>) -> Result<Self> {
        let store_dir = project.store.dir();
        let known = Self::of_store(store_dir);
        let original = match known {
            Some(spare)
                if spare.manifest.store_dir() == store_dir && spare.has_database_of(store_dir) =>
            {
                return Ok(spare);
            }
            Some(mut spare) if spare.has_moved_to(store_dir) => {
                spare.adopt(project)?;
                return Ok(spare);
            }
            copied => copied,
        };
        // Without a copy under that name, the state folder was emptied, or is another machine's.
        let id = id_in(store_dir).filter(|_| original.is_none());
        let id = id.unwrap_or_else(|| new_id(&project.main_root()));
        let mut spare = Self {
            dir: spares_dir()?.join(id),
            manifest: Manifest::default(),
            has_manifest: true,
        };
        spare.adopt(project)?;
        if let Some(original) = original {
            crate::ignored::merge(&spare, &original)?;
        }
        Ok(spare)
    }

    /// The copies of the projects that have had a worktree at `root`, the latest first.
    pub fn at(root: &Path) -> Vec<Self> {
        let Ok(spares) = spares_dir() else {
            return Vec::new();
        };
        let listed = fs::read_dir(place(&spares, root))
            .into_iter()
            .flatten()
            .flatten();
        let dirs = listed.map(|entry| spares.join(entry.file_name()));
        let mut found = Vec::from_iter(
            dirs.filter_map(|dir| Self::load(dir.clone()).or_else(|| Self::guess(dir, root))),
        );
        found.sort_by_cached_key(|spare| std::cmp::Reverse(spare.updated_at()));
        found
    }

    /// Every copy whose manifest can be read.
    pub fn all() -> Vec<Self> {
        let listed = spares_dir()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let mut all = Vec::from_iter(listed.filter_map(|entry| Self::load(entry.path())));
        all.sort_by(|a, b| a.manifest.root.cmp(&b.manifest.root));
        all
    }

    fn load(dir: PathBuf) -> Option<Self> {
        let manifest = read_json(&dir.join(MANIFEST))?;
        Some(Self {
            dir,
            manifest,
            has_manifest: true,
        })
    }

    /// A copy without a manifest, taken to be of a project with the usual layout.
    fn guess(dir: PathBuf, root: &Path) -> Option<Self> {
        let has_git = dir.join(MAIN).is_dir();
        let main = CopiedRepository {
            git_dir: Path::new(".git").into(),
            ..CopiedRepository::default()
        };
        let manifest = Manifest {
            root: root.into(),
            store_dir: Path::new(if has_git { ".git/belay" } else { ".belay" }).into(),
            volume: Path::new("/").into(),
            worktrees: [Default::default()].into(),
            repositories: has_git
                .then(|| (MAIN.to_owned(), main))
                .into_iter()
                .collect(),
            ..Manifest::default()
        };
        dir.is_dir().then_some(Self {
            dir,
            manifest,
            has_manifest: false,
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn id(&self) -> String {
        self.dir
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// The folder with the copy of the store.
    pub(crate) fn store_copy(&self) -> PathBuf {
        self.dir.join("store")
    }

    /// The folders with the copies of git folders.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        self.manifest
            .repositories
            .keys()
            .map(|name| self.dir.join(name))
            .collect()
    }

    /// When the copied store was last written.
    pub fn updated_at(&self) -> Option<Timestamp> {
        let written = |name| {
            self.store_copy()
                .join(name)
                .metadata()
                .and_then(|meta| meta.modified())
                .ok()
        };
        written(LOG)
            .max(written(DATABASE))
            .and_then(|time| time.try_into().ok())
    }

    /// The ignore rules that the project's own git folder had.
    pub fn exclude_rules(&self) -> Vec<u8> {
        fs::read(self.dir.join(MAIN).join("info/exclude")).unwrap_or_default()
    }

    /// Whether the repository with this git folder is a clone of the project's own.
    pub fn is_cloned_in(&self, git_dir: &Path) -> bool {
        let [own, other] = [&self.dir.join(MAIN), git_dir].map(Git::at);
        let origin = |git: &Git| git.run(&["config", "--local", "remote.origin.url"]).ok();
        let head = other
            .run(&["rev-parse", "--verify", "HEAD"])
            .ok()
            .and_then(|id| id.trim().parse().ok());
        origin(&own).is_some_and(|url| Some(url) == origin(&other))
            || head.is_some_and(|id| own.has(id))
            || self
                .manifest
                .branches
                .values()
                .take(10)
                .any(|branch| other.has(branch.commit))
    }

    /// Whether the copied store has a file of this name.
    pub fn has_in_store(&self, file_name: &str) -> bool {
        self.store_copy().join(file_name).exists()
    }

    /// Whether the project's store is gone, or another is in its place. One on a volume that is not
    /// mounted, or in a folder that cannot be read, is not.
    pub fn is_lost(&self) -> bool {
        let store_dir = self.manifest.store_dir();
        let is_there = match fs::read(store_dir.join(ID_FILE)) {
            Ok(id) => id.trim_ascii() == self.id().as_bytes() && self.has_database_of(&store_dir),
            Err(error) => !belay_platform::is_absent(&error),
        };
        !is_there && belay_platform::is_mount_point(&self.manifest.volume)
    }

    fn has_moved_to(&self, store_dir: &Path) -> bool {
        let inode = store_dir.join(DATABASE).metadata().map(|meta| meta.inode());
        inode.is_ok_and(|inode| inode == self.manifest.database_inode)
            && self.has_database_of(store_dir)
            && self.is_lost()
    }

    /// Whether the project is gone from its place, but its store still exists under another name.
    pub fn seems_moved(&self) -> bool {
        let database = self.store_copy().join(DATABASE).metadata();
        !self.manifest.root.exists() && database.is_ok_and(|meta| meta.link_count() > 1)
    }

    fn has_database_of(&self, store_dir: &Path) -> bool {
        store_dir.join(DATABASE).metadata().is_ok_and(|meta| {
            let times = created(&meta).zip(self.manifest.database_created);
            times.is_none_or(|(now, then)| now == then)
        })
    }

    /// Makes this the copy of `project`, as it is now and where it is now.
    pub fn adopt(&mut self, project: &Project<'_>) -> Result<()> {
        let _lock = self.lock(Duration::from_secs(2))?;
        let old_places = self.places();
        let worktree = project.worktree;
        let store_dir = project.store.dir();
        let root = project.main_root();
        let manifest = &mut self.manifest;
        let volume = root
            .ancestors()
            .find(|folder| belay_platform::is_mount_point(folder));
        manifest.volume = volume.unwrap_or(&root).into();
        manifest.root = root.as_path().into();
        manifest.store_dir = manifest.relative(store_dir);
        let database = store_dir.join(DATABASE).metadata().ok();
        manifest.database_created = database.as_ref().and_then(created);
        manifest.database_inode = database.map_or(0, |meta| meta.inode());
        manifest.keep_days = project.keep_days;
        manifest.lost_at = None;
        manifest.notified = Notified::Never;
        manifest.has_successor = false;
        manifest.worktrees.insert(
            worktree.name().to_owned(),
            manifest.relative(worktree.root()),
        );
        self.has_manifest = true;
        // In this order, a copy is always listed where its manifest says that the project is.
        self.enter_places()?;
        self.save()?;
        let places = self.places();
        leave(old_places.into_iter().filter(|old| !places.contains(old)));
        let id_file = store_dir.join(ID_FILE);
        belay_platform::write_file(
            &id_file,
            self.id().as_bytes(),
            Readers::Owner,
            Durability::Synced,
        )
        .map_err(Error::at(&id_file))
    }

    fn places(&self) -> Vec<PathBuf> {
        let spares = self.dir.parent().unwrap_or(&self.dir);
        let roots = self
            .manifest
            .worktrees
            .values()
            .map(|root| self.manifest.absolute(root));
        let roots = roots.chain([self.manifest.root.0.clone()]);
        roots
            .map(|root| place(spares, &root).join(self.id()))
            .collect()
    }

    /// Lists the copy under the root of each of its worktrees.
    pub(crate) fn enter_places(&self) -> Result<()> {
        self.places().iter().try_for_each(|file| {
            belay_platform::write_file(file, b"", Readers::Owner, Durability::Unsynced)
                .map_err(Error::at(file))
        })
    }

    /// Takes the copy off those lists. A name that is left behind leads nowhere, and is skipped.
    pub(crate) fn leave_places(&self) {
        leave(self.places());
    }

    /// Takes the lock for changing the copy, and reads the manifest again under it.
    pub fn lock(&mut self, timeout: Duration) -> Result<File> {
        let file = lock_folder(&self.dir, timeout)?;
        if let Some(manifest) = read_json(&self.dir.join(MANIFEST)) {
            self.manifest = manifest;
        }
        Ok(file)
    }

    /// Writes the manifest. Call it with the [lock](Self::lock) held.
    pub fn save(&self) -> Result<()> {
        write_json(&self.dir.join(MANIFEST), &self.manifest)
    }

    /// Deletes the copy. The manifest goes last, so that a deletion that is cut short is repeated.
    pub fn delete(&self) -> Result<()> {
        self.leave_places();
        let delete = || {
            for entry in fs::read_dir(&self.dir)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    fs::remove_dir_all(entry.path())?;
                }
            }
            fs::remove_dir_all(&self.dir)
        };
        delete().map_err(Error::at(&self.dir))
    }
}

/// Takes the lock in the folder `dir`, which is made if need be.
pub(crate) fn lock_folder(dir: &Path, timeout: Duration) -> Result<File> {
    let failed = Error::at(dir);
    let open = || {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(dir.join("lock"))
    };
    let file = open().or_else(|error| match error.kind() {
        ErrorKind::NotFound => belay_platform::create_private_dir(dir).and_then(|()| open()),
        _ => Err(error),
    });
    let file = file.map_err(&failed)?;
    let start = Instant::now();
    while let Err(error) = file.try_lock() {
        match error {
            TryLockError::Error(error) => return Err(failed(error)),
            TryLockError::WouldBlock if start.elapsed() > timeout => return Err(Error::Locked),
            TryLockError::WouldBlock => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    Ok(file)
}

fn leave(places: impl IntoIterator<Item = PathBuf>) {
    for file in places {
        let _ = fs::remove_file(&file).and_then(|()| fs::remove_dir(file.with_file_name("")));
    }
}

fn place(spares: &Path, root: &Path) -> PathBuf {
    spares.join(format!(
        "{PLACES}/{:.32}",
        Digest::of(root.as_os_str().as_encoded_bytes())
    ))
}

/// The name of the spare copy of the store in `store_dir`. As a slug, it leads to no other folder.
fn id_in(store_dir: &Path) -> Option<String> {
    let id: Slug = fs::read_to_string(store_dir.join(ID_FILE))
        .ok()?
        .trim()
        .parse()
        .ok()?;
    Some(id.to_string()).filter(|id| id != PLACES)
}

/// A new name for the copy of the project at `root`, such as `uploader-3fa2c07d91b4`.
fn new_id(root: &Path) -> String {
    let name = root
        .file_name()
        .and_then(|name| Slug::suggest(&name.to_string_lossy()));
    let name = name.map_or("project".to_owned(), |name| {
        name.as_str().chars().take(30).collect()
    });
    format!(
        "{}-{:.12}",
        name.trim_end_matches(['-', '.', '_']),
        uuid::Uuid::new_v4().simple().to_string()
    )
}

fn created(meta: &fs::Metadata) -> Option<Timestamp> {
    meta.created()
        .ok()
        .filter(|time| *time != SystemTime::UNIX_EPOCH)?
        .try_into()
        .ok()
}

/// Reads a JSON file. `None` if it is missing or damaged.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        belay_platform::write_file(
            path,
            &serde_json::to_vec(value)?,
            Readers::Owner,
            Durability::Unsynced,
        )
    };
    write().map_err(Error::at(path))
}
