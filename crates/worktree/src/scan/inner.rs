//! Scanning a submodule or a nested repository, by its own index and rules.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use belay_records::Digest;

use crate::git::ignore::Rules;
use crate::git::version_control::LinkedWorktrees;
use crate::scan::read_files::{ReadOptions, ScannedFiles, read_files};
use crate::snapshot::inventory::folder_key;
use crate::{
    BlobError, Entry, Error, GitId, Objects, RepoPath, Result, SkipReason, StatCache, Worktree,
};

/// A submodule or a nested repository that a scan found checked out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InnerRepository {
    pub path: RepoPath,
    pub git_dir: PathBuf,
    pub commit: Option<GitId>,
}

/// What the scans of a worktree's inner repositories found, with paths from the outer root.
#[derive(Default)]
pub(crate) struct InnerScans {
    pub repositories: Vec<InnerRepository>,

    pub ignored: Vec<(Vec<u8>, u64)>,
    pub permissions: Vec<(Vec<u8>, u32)>,
}

impl InnerScans {
    /// Scans the repository at `path`, and returns its entry. A submodule that is not checked out
    /// stays at the commit that the index names. So does a linked worktree that `git add` took for
    /// one.
    pub fn scan(
        &mut self,
        objects: &Objects<'_>,
        options: &ReadOptions<'_>,
        stat_cache: &mut StatCache,
        path: &RepoPath,
        in_index: Entry,
        rules: Option<Arc<Rules>>,
    ) -> Result<Entry> {
        let root = objects.worktree.root.join(path.as_path());
        if !root.join(".git").exists() || LinkedWorktrees::of(objects.worktree).includes(&root) {
            // Whatever is in its folder is left out, as if it were ignored.
            self.ignored.push((folder_key(path), 0));
            return Ok(in_index);
        }
        let earlier = options.previous.overlay.get(path).and_then(Entry::listing);
        let scanned = Worktree::open_repository(&root).and_then(|mut inner| {
            inner.tracker.clone_from(&objects.worktree.tracker);
            inner.enclosing_rules = rules.map(|rules| (folder_key(path), rules));
            Ok((
                scan_files(objects, &inner, options, stat_cache, path)?,
                inner,
            ))
        });
        let (files, inner) = match scanned {
            Err(error @ Error::Blobs(BlobError::Store(_))) => return Err(error),
            Err(_) if in_index == Entry::Absent => {
                return Ok(Entry::Skipped(SkipReason::NestedRepository));
            }
            Err(_) => return Ok(Entry::Skipped(SkipReason::Unreadable)),
            Ok(scanned) => scanned,
        };
        let commit = files.snapshot.commit.map(|commit| commit.id);
        self.add(path, &inner, &files);
        let dirty = files.snapshot.dirty_hash().is_some();
        let store_listing = || -> Result<Digest> {
            let bytes = files.snapshot.to_listing();
            let listing = Digest::of(&bytes);
            if options.store && !objects.blobs.has(&listing)? {
                objects.blobs.put(&mut &bytes[..], earlier)?;
            }
            let mut listings = objects.worktree.listings.borrow_mut();
            listings.extend(inner.listings.take());
            listings.insert(listing, files.snapshot.clone());
            Ok(listing)
        };
        Ok(match commit {
            Some(commit) if in_index != Entry::Absent => Entry::Submodule {
                commit,
                dirty,
                listing: dirty.then(store_listing).transpose()?,
            },
            _ => Entry::Repository {
                listing: store_listing()?,
            },
        })
    }

    fn add(&mut self, path: &RepoPath, inner: &Worktree, files: &ScannedFiles) {
        let prefix = folder_key(path);
        let outer = |key: &Vec<u8>| [&prefix[..], key].concat();

        let inventory = &files.inventory;
        self.ignored.extend(
            inventory
                .ignored
                .iter()
                .map(|(key, inode)| (outer(key), *inode)),
        );
        self.permissions.extend(
            inventory
                .permissions
                .iter()
                .map(|(key, mode)| (outer(key), *mode)),
        );
        self.repositories
            .extend(inner.common_dir().map(|git_dir| InnerRepository {
                path: path.clone(),
                git_dir: git_dir.to_owned(),
                commit: files.snapshot.commit.map(|commit| commit.id),
            }));
        self.repositories
            .extend(files.repositories.iter().map(|deeper| InnerRepository {
                path: path.join(&deeper.path),
                ..deeper.clone()
            }));
    }
}

/// Reads the files of `inner`, which is at `path`, as `options` has those of the outer worktree read.
fn scan_files(
    objects: &Objects<'_>,
    inner: &Worktree,
    options: &ReadOptions<'_>,
    stat_cache: &mut StatCache,
    path: &RepoPath,
) -> Result<ScannedFiles> {
    let earlier = options.previous.overlay.get(path).and_then(Entry::listing);
    let previous = earlier.and_then(|listing| objects.listed(listing).ok()?);
    let to_overwrite = Vec::from_iter(
        options
            .to_overwrite
            .iter()
            .filter_map(|file| file.below(path)),
    );
    let options = ReadOptions {
        commit: inner.head()?.commit,
        previous: &previous.unwrap_or_default(),
        must_read: &BTreeSet::from_iter(to_overwrite.iter().cloned()),
        to_overwrite: &to_overwrite,
        edited: &Vec::from_iter(options.edited.iter().filter_map(|file| file.below(path))),
        reads_lossy_files: false,
        watch: None,
        ..*options
    };
    let outer_folder = stat_cache.folder.clone();
    let mut files = read_files(&Objects::new(inner, objects.blobs, &()), &options, || {
        stat_cache.folder.extend(folder_key(path));
        Ok(std::mem::take(stat_cache))
    })?;
    *stat_cache = std::mem::take(&mut files.stat_cache);
    stat_cache.folder = outer_folder;
    Ok(files)
}
