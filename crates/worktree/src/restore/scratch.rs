//! A throwaway checkout, in which a check can run on any snapshot.
//!
//! It is a repository of its own that borrows the real one's objects, so nothing a check does to
//! it reaches the user's files, refs or index. Ignored files stay between snapshots, as build
//! caches do in a worktree.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use belay_platform::TempFolder;

use super::install;
use crate::scan::read_files::{ReadOptions, ScannedFiles, read_files};
use crate::{Entry, Error, Objects, RepoPath, Result, Snapshot, StatCache, Worktree, disk};

/// A temporary checkout that can be switched between snapshots, and is deleted when dropped.
pub struct Scratch {
    dir: TempFolder,
    root: PathBuf,
    /// The snapshot that was last checked out, and when, in seconds since 1970.
    checked_out: Option<(Snapshot, u64)>,
    stat_cache: StatCache,
}

impl Scratch {
    /// Creates an empty checkout outside the repository, so that no build tool finds the real
    /// project above it.
    pub fn new(source: &Worktree) -> Result<Self> {
        let dir = TempFolder::new("scratch").map_err(Error::writing(std::env::temp_dir()))?;
        let parent = dir
            .path()
            .canonicalize()
            .map_err(Error::reading(dir.path()))?;
        let root = parent
            .join("checkout")
            .join(source.root.file_name().unwrap_or("root".as_ref()));
        fs::create_dir_all(&root).map_err(Error::writing(&root))?;
        source.init_with_shared_objects(&root)?;
        let checked_out = None;
        let stat_cache = StatCache::default();
        Ok(Self {
            dir,
            root,
            checked_out,
            stat_cache,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path outside the checkout, for other files that are to be deleted with it.
    pub fn spare_folder(&self) -> PathBuf {
        self.dir.path().join("spare")
    }

    fn read(&mut self, objects: &Objects<'_>) -> Result<ScannedFiles> {
        let here = Worktree::plain(&self.root, PathBuf::new());
        let options = ReadOptions {
            commit: None,
            previous: &Snapshot::default(),
            must_read: &BTreeSet::new(),
            to_overwrite: &[],
            is_previous_stored: false,
            limits: crate::ScanLimits::NONE,
            edited: &[],
            store: false,
            reads_lossy_files: false,
            watch: None,
        };
        let mut found = read_files(&Objects::new(&here, objects.blobs, &()), &options, || {
            Ok(std::mem::take(&mut self.stat_cache))
        })?;
        self.stat_cache = std::mem::take(&mut found.stat_cache).into_next();

        Ok(found)
    }

    /// The files that are there now, and that no `.gitignore` matches.
    pub fn files(&mut self, objects: &Objects<'_>) -> Result<Snapshot> {
        Ok(self.read(objects)?.snapshot)
    }

    /// Checks out `snapshot`, and reverts whatever the last check changed.
    pub fn check_out(&mut self, objects: &Objects<'_>, snapshot: &Snapshot) -> Result<()> {
        let here = Worktree::plain(&self.root, PathBuf::new());
        let mut found = self.read(objects)?;
        let mut changes = objects.compare(&found.snapshot, snapshot)?;
        if let Some((held, second)) = &self.checked_out {
            // Tracked files that match an ignore rule are not among those found.
            let gone = objects.compare(held, snapshot)?.into_iter();
            changes.extend(gone.filter(|change| change.after == Entry::Absent));
            wait_until_after(*second);
        }
        // What `setup` put in a submodule's place stays.
        let is_submodule =
            |path: &RepoPath| matches!(objects.entry(snapshot, path), Ok(Entry::Submodule { .. }));
        changes.retain(|change| !change.path.folders().any(|folder| is_submodule(&folder)));
        let plan = crate::Plan {
            changes,
            left: Vec::new(),
            target: snapshot.clone(),
        };
        let staged = objects.stage(&plan, self.dir.path())?;

        let root = disk::open_root(&here)?;
        for change in plan
            .changes
            .iter()
            .filter(|change| !is_submodule(&change.path))
        {
            // Never through a link that a check left behind.
            if disk::stamp(&root, &change.path)?.is_some() {
                let path = self.root.join(change.path.as_path());
                let removed = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
                removed.map_err(Error::writing(&path))?;
            }
        }
        // Innermost first. Only the empty ones go, since no snapshot holds those.
        found.folders.sort();
        for folder in found
            .folders
            .iter()
            .rev()
            .filter(|folder| !folder.is_empty())
        {
            let _ = fs::remove_dir(self.root.join(crate::path::os_path(folder)));
        }
        for (number, change) in plan.changes.iter().enumerate() {
            let written = match change.after {
                Entry::File(_) => install(&staged.path(number), &root, &change.path),
                _ => Ok(()),
            };
            written.map_err(Error::writing(change.path.as_path()))?;
        }
        if let Some(commit) = snapshot.commit
            && let Some(commit) = objects.surviving_commit(commit.id)?
        {
            Worktree::detach(&self.root, commit)?;
        }
        self.checked_out = Some((snapshot.clone(), since_1970().as_secs()));
        Ok(())
    }
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Sleeps until `second` is over. Python, among others, takes a file with the same size and the
/// same modification second to be unchanged.
fn wait_until_after(second: u64) {
    let next = Duration::from_secs(second + 1) + Duration::from_millis(20);
    std::thread::sleep(
        next.saturating_sub(since_1970())
            .min(Duration::from_millis(1020)),
    );
}
