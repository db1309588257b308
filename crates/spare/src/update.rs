//! Bringing a spare copy up to date.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belay_records::Digest;
use belay_store::{DATABASE, LOG, Store};
use belay_worktree::InnerRepository;
use jiff::Timestamp;

use crate::git::Git;
use crate::manifest::MAIN;
use crate::mirror::{self, FileState, FolderStamps, Mirror};
use crate::packs::Packer;
use crate::spare::{read_json, write_json};
use crate::tips::Tips;
use crate::{Branch, Error, Project, Result, Spare, layout};

pub(crate) const STAMPS: &str = "stamps.json";
/// The name of the copy of Jujutsu's folder.
pub(crate) const JJ: &str = "jj";

/// Updates the copy of the store and of each git folder. `inner` are the repositories that a scan
/// has just found. What can be done is done before the first failure is returned.
pub fn update(
    spare: &mut Spare,
    project: &Project<'_>,
    inner: &[InnerRepository],
    deadline: Option<Instant>,
) -> Result<()> {
    let wait = deadline.map_or(Duration::from_secs(60), |deadline| {
        deadline
            .saturating_duration_since(Instant::now())
            .min(Duration::from_secs(1))
    });
    let _lock = spare.lock(wait)?;
    update_locked(spare, project, inner, deadline)
}

/// Like [`update`], for a caller that holds the lock.
pub(crate) fn update_locked(
    spare: &mut Spare,
    project: &Project<'_>,
    inner: &[InnerRepository],
    deadline: Option<Instant>,
) -> Result<()> {
    let saved = spare.manifest.clone();
    let saved_stamps: BTreeMap<String, FolderStamps> =
        read_json(&spare.dir.join(STAMPS)).unwrap_or_default();
    let mut update = Update {
        spare,
        project,
        stamps: saved_stamps.clone(),
        deadline,
    };
    update.note_layout(inner);
    let mut outcomes = vec![update.copy_store(), update.copy_jj()];
    let names = Vec::from_iter(update.spare.manifest.repositories.keys().cloned());
    outcomes.extend(names.iter().map(|name| update.copy_repository(name)));
    let stamps = update.stamps;
    if spare.manifest.worktrees != saved.worktrees {
        spare.enter_places()?;
    }
    if spare.manifest != saved {
        spare.save()?;
    }
    if stamps != saved_stamps {
        write_json(&spare.dir.join(STAMPS), &stamps)?;
    }
    outcomes.into_iter().collect()
}

struct Update<'a> {
    spare: &'a mut Spare,
    project: &'a Project<'a>,
    stamps: BTreeMap<String, FolderStamps>,
    deadline: Option<Instant>,
}

impl Update<'_> {
    /// Notes this worktree, and the git folders that belong to it, in the manifest.
    fn note_layout(&mut self, inner: &[InnerRepository]) {
        let worktree = self.project.worktree;
        let manifest = &mut self.spare.manifest;
        manifest.keep_days = self.project.keep_days;
        manifest.lost_at = None;
        manifest.worktrees.insert(
            worktree.name().to_owned(),
            manifest.relative(worktree.root()),
        );
        if let Some(git_dir) = worktree.common_dir().map(|dir| manifest.relative(dir)) {
            manifest
                .repositories
                .entry(MAIN.to_owned())
                .or_default()
                .git_dir = git_dir;
        }
        // A folder that only points to a repository elsewhere loses nothing of it.
        let is_ours = |found: &&InnerRepository| {
            [worktree.root()]
                .into_iter()
                .chain(worktree.common_dir())
                .any(|own| found.git_dir.starts_with(own))
        };
        for found in inner.iter().filter(is_ours) {
            let git_dir = manifest.relative(&found.git_dir);
            let checkout = manifest.relative(&worktree.root().join(found.path.as_path()));
            let name = format!(
                "git-{:.16}",
                Digest::of(git_dir.as_os_str().as_encoded_bytes())
            );
            let copied = manifest.repositories.entry(name).or_default();
            copied.git_dir = git_dir;
            copied.checkout = Some(checkout);
            for (commit, left_at) in &mut copied.commits {
                if Some(*commit) != found.commit {
                    left_at.get_or_insert_with(Timestamp::now);
                }
            }
            copied
                .commits
                .extend(found.commit.map(|commit| (commit, None)));
        }
    }

    fn copy_store(&mut self) -> Result<()> {
        let store = self.project.store;
        let target = self.spare.store_copy();
        let stamps = self.stamps.entry("store".to_owned()).or_default();
        self.spare.manifest.growth +=
            Mirror::update(store.dir(), &target, layout::store, stamps, self.deadline)?.growth;
        copy_database(store, &target)
    }

    fn copy_jj(&mut self) -> Result<()> {
        let manifest = &mut self.spare.manifest;
        let source = manifest.root.join(".jj");
        let target = self.spare.dir.join(JJ);
        if source.join("repo").is_dir() {
            manifest.jj_gone_at = None;
            let stamps = self.stamps.entry(JJ.to_owned()).or_default();
            Mirror::update(&source, &target, layout::everything, stamps, self.deadline)?;
        } else if target.exists() {
            manifest.jj_gone_at.get_or_insert_with(Timestamp::now);
            // Beside git, it may have been removed on purpose.
            if manifest.git_dir().is_none() {
                return Err(Error::RepositoryGone);
            }
        }
        Ok(())
    }

    fn copy_repository(&mut self, name: &str) -> Result<()> {
        let target = self.spare.dir.join(name);
        let manifest = &mut self.spare.manifest;
        let Some(copied) = manifest.repositories.get_mut(name) else {
            return Ok(());
        };
        let source = manifest.root.join(&*copied.git_dir);
        // The copy of a repository that is gone or broken stays as it is.
        if !Git::at(&source).is_whole() {
            copied.gone_at.get_or_insert_with(Timestamp::now);
            return if name == MAIN {
                Err(Error::RepositoryGone)
            } else {
                Ok(())
            };
        }
        copied.gone_at = None;
        let stamps = self.stamps.entry(name.to_owned()).or_default();
        let mirror = Mirror::update(&source, &target, layout::git_folder, stamps, self.deadline)?;
        let packer = Packer {
            source: &source,
            target: &target,
            deadline: self.deadline,
        };
        let packed = packer.copy_unpushed(&mirror, &mut copied.packed, self.project.budget);
        manifest.growth += mirror.growth + packed.as_ref().unwrap_or(&0);
        if mirror.changed.iter().any(|path| Tips::are_in(path)) {
            let git = Git::at(&source);
            // Starting git would add a tenth to the hook after a commit.
            let mut references = if name == MAIN {
                self.project.worktree.references("refs/")
            } else {
                git.references("refs/").unwrap_or_default()
            };
            references.retain(|(name, _)| Tips::are_in(name.as_ref()));
            if references.iter().any(|(name, _)| name == "refs/stash") {
                references.extend(git.stashes().into_iter().map(|id| ("stash".to_owned(), id)));
            }
            Tips::note(&target, references)?;
        }
        if name == MAIN {
            self.note_branches(&mirror.changed)?;
        }
        packed.map(drop)
    }

    /// Notes the branches, if one of the `changed` files holds any. Fails if HEAD's is deleted.
    fn note_branches(&mut self, changed: &[PathBuf]) -> Result<()> {
        let worktree = self.project.worktree;
        let branches = &mut self.spare.manifest.branches;

        if branches.is_empty() || changed.iter().any(|path| Tips::are_in(path)) {
            let now = Timestamp::now();
            for branch in branches.values_mut() {
                branch.deleted_at.get_or_insert(now);
            }
            for (name, commit) in worktree.references("refs/heads/") {
                branches.insert(
                    name["refs/heads/".len()..].to_owned(),
                    Branch {
                        commit,
                        deleted_at: None,
                    },
                );
            }
        }
        let is_deleted = |name: &String| {
            branches
                .get(name)
                .is_some_and(|branch| branch.deleted_at.is_some())
        };
        let checked_out = branches
            .keys()
            .any(is_deleted)
            .then(|| worktree.head().ok()?.branch)
            .flatten();
        checked_out
            .filter(is_deleted)
            .map_or(Ok(()), |name| Err(Error::BranchGone(name)))
    }
}

/// Links the database and its log into `target`, where they then stay current by themselves. If
/// that cannot be done, it copies whichever has changed.
fn copy_database(store: &Store, target: &Path) -> Result<()> {
    let state = |name: &str| FileState::of(&store.dir().join(name), &target.join(name));
    if [DATABASE, LOG]
        .iter()
        .all(|name| state(name).is_ok_and(|state| state != FileState::Outdated))
    {
        return Ok(());
    }
    let replace = |name: &str| {
        let source = store.dir().join(name);
        let target = target.join(name);
        mirror::link(&source, &target).or_else(|_| mirror::copy(&source, &target).map(drop))
    };
    let allow_missing = |done: io::Result<()>| match done {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        done => done,
    };
    let copy = || {
        if state(DATABASE)? == FileState::Outdated {
            // First, since an older log would corrupt the newer database.
            allow_missing(fs::remove_file(target.join(LOG)))?;
            replace(DATABASE)?;
        }
        allow_missing(state(LOG).and_then(|state| {
            if state == FileState::Outdated {
                replace(LOG)
            } else {
                Ok(())
            }
        }))
    };
    store.while_unchanged(copy)?.map_err(Error::at(target))
}
