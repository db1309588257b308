//! Keeping spare copies within their budget, and dropping those of projects that are long gone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_platform::{Durability, FileMetadata, Readers};
use belay_worktree::GitId;
use jiff::{SignedDuration, Timestamp};
use walkdir::WalkDir;

use crate::manifest::MAIN;
use crate::mirror::{self, FileState};
use crate::packs::Packer;
use crate::tips::Tips;
use crate::update::{JJ, STAMPS, update_locked};
use crate::{Error, Project, Result, Spare, ignored, layout, spares_dir};

/// The file whose time says when all copies were last looked over.
const LAST_SWEEP: &str = "swept";
const DAY: Duration = Duration::from_secs(24 * 3600);

/// The bytes that the copy takes by itself. A file that the project shares does not count.
pub fn size(spare: &Spare) -> u64 {
    size_of(&spare.dir)
}

fn size_of(folder: &Path) -> u64 {
    let files = WalkDir::new(folder)
        .into_iter()
        .flatten()
        .flat_map(|entry| entry.metadata());
    files
        .filter(|meta| meta.is_file() && meta.link_count() == 1)
        .map(|meta| meta.len())
        .sum()
}

/// Whether the copy should be [collected](collect): it has grown by a tenth of its `budget`, or a
/// day has passed since lost projects were last [dropped](drop_lost_projects).
pub fn is_due(spare: &Spare, budget: u64) -> bool {
    let swept_at = spare
        .dir
        .with_file_name(LAST_SWEEP)
        .metadata()
        .and_then(|meta| meta.modified());
    if swept_at.is_err() {
        // The first day begins now.
        let _ = note_sweep();
    }
    let is_overdue = swept_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > DAY));
    is_overdue || spare.manifest.growth > budget / 10
}

/// Notes that a sweep has begun, so that no other hook starts one.
pub fn note_sweep() -> Result<()> {
    let path = spares_dir()?.join(LAST_SWEEP);
    belay_platform::write_file(&path, b"", Readers::Owner, Durability::Unsynced)
        .map_err(Error::at(&path))
}

/// Deletes the copies of the projects that have been lost for their `keep_days`, and returns their
/// roots. The days count from the sweep that first finds a project lost.
pub fn drop_lost_projects(now: Timestamp) -> Result<Vec<PathBuf>> {
    let mut dropped = Vec::new();
    for mut spare in Spare::all() {
        if !spare.is_lost() && spare.manifest.lost_at.is_none() {
            continue;
        }
        let Ok(_lock) = spare.lock(Duration::ZERO) else {
            continue;
        };
        let lost_at = spare
            .is_lost()
            .then(|| spare.manifest.lost_at.unwrap_or(now));
        if lost_at.is_some_and(|at| at <= days_before(now, spare.manifest.keep_days)) {
            spare.delete()?;
            dropped.push(spare.manifest.root.0);
        } else if lost_at != spare.manifest.lost_at {
            spare.manifest.lost_at = lost_at;
            spare.save()?;
        }
    }
    Ok(dropped)
}

/// Drops what is older than `keep_days` from the copy, and then newer things until it is within its
/// budget. `commits_since` gives the commits of the steps that are kept from a time on.
pub fn collect(
    spare: &mut Spare,
    project: &Project<'_>,
    now: Timestamp,
    commits_since: &dyn Fn(Timestamp) -> BTreeSet<GitId>,
) -> Result<()> {
    let _lock = spare.lock(Duration::from_secs(60))?;
    spare.manifest.growth = 0;
    spare.save()?;
    // Without the stamps every folder is compared, which mends a copy that has lost files.
    let _ = fs::remove_file(spare.dir.join(STAMPS));
    update_locked(spare, project, &[], None)?;
    link_rewritten_packs(spare);
    drop_unneeded_files(spare, project, days_before(now, project.keep_days))?;
    // What was deleted today is what the copy is for, so it stays whatever it takes.
    let shorter = [7, 1].into_iter().filter(|days| *days < project.keep_days);
    for days in [project.keep_days].into_iter().chain(shorter) {
        let horizon = days_before(now, days);
        if days == project.keep_days || size_of(&ignored::folder(spare)) > project.budget / 10 {
            ignored::drop_before(spare, horizon)?;
        }
        drop_before(spare, horizon, commits_since(horizon))?;
        if size(spare) <= project.budget {
            break;
        }
    }
    // Git may have repacked meanwhile, and the objects that were dropped are in its new pack.
    update_locked(spare, project, &[], None)?;
    spare.manifest.growth = 0;
    spare.save()
}

fn days_before(now: Timestamp, days: u32) -> Timestamp {
    now.checked_sub(SignedDuration::from_hours(24 * i64::from(days)))
        .unwrap_or(Timestamp::MIN)
}

/// Links again the packs that `git gc` has written anew under their old names, which the copy would otherwise hold
/// a second time. A pack that differs may be damaged, and does not replace its copy.
fn link_rewritten_packs(spare: &Spare) {
    let digest = |path: &Path| fs::File::open(path).and_then(ignored::digest_of).ok();
    for (name, copied) in &spare.manifest.repositories {
        let originals = spare
            .manifest
            .absolute(&copied.git_dir)
            .join("objects/pack");
        let copies = fs::read_dir(spare.dir.join(name).join("objects/pack"));
        for copy in copies.into_iter().flatten().flatten() {
            let (original, copy) = (originals.join(copy.file_name()), copy.path());
            if FileState::of(&original, &copy).is_ok_and(|state| state != FileState::Linked)
                && digest(&original).is_some_and(|it| digest(&copy) == Some(it))
            {
                // A failure costs only the room.
                let _ = mirror::link(&original, &copy);
            }
        }
    }
}

/// Deletes the copies of the files that the store has thinned, and of the LFS content that the project
/// deleted before `horizon`.
fn drop_unneeded_files(spare: &Spare, project: &Project<'_>, horizon: Timestamp) -> Result<()> {
    let drop_orphans = |copy: &Path, original: &Path, is_unneeded: &dyn Fn(&Path) -> bool| {
        for file in WalkDir::new(copy)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let path = file.path().strip_prefix(copy).unwrap_or(file.path());
            if !original.join(path).exists() && is_unneeded(path) {
                fs::remove_file(file.path()).map_err(Error::at(file.path()))?;
            }
        }
        Ok(())
    };
    let store = project.store;
    let is_thinned = |path: &Path| {
        let digest = path
            .file_name()
            .and_then(|name| name.to_str()?.parse().ok());
        path.starts_with("blobs")
            && digest.is_none_or(|digest| matches!(store.has_blob(&digest), Ok(false)))
    };
    drop_orphans(&spare.store_copy(), store.dir(), &is_thinned)?;
    let Some(git_dir) = project.worktree.common_dir() else {
        return Ok(());
    };
    let copy = spare.dir.join(MAIN);
    // A file's ctime changes when its other name is deleted.
    let is_old = |path: &Path| {
        copy.join(path)
            .metadata()
            .is_ok_and(|meta| meta.changed_at() < horizon)
    };
    drop_orphans(&copy, git_dir, &|path| {
        path.starts_with("lfs") && is_old(path)
    })
}

/// Drops what was deleted, replaced or left before `horizon`.
fn drop_before(spare: &mut Spare, horizon: Timestamp, main_commits: BTreeSet<GitId>) -> Result<()> {
    let is_kept = |ended_at: Option<Timestamp>| ended_at.is_none_or(|at| at >= horizon);
    spare.leave_places();
    let manifest = &mut spare.manifest;
    let root = manifest.root.clone();
    manifest
        .worktrees
        .retain(|_, worktree| root.join(&**worktree).exists());
    manifest
        .branches
        .retain(|_, branch| is_kept(branch.deleted_at));
    let has_expired_jj = manifest.jj_gone_at.take_if(|at| *at < horizon).is_some();
    let expired = manifest
        .repositories
        .extract_if(.., |name, copied| name != MAIN && !is_kept(copied.gone_at));
    let expired = expired
        .map(|(name, _)| name)
        .chain(has_expired_jj.then(|| JJ.to_owned()));
    let expired = Vec::from_iter(expired.map(|name| spare.dir.join(name)));
    expired.iter().for_each(|copy| Tips::delete(copy));
    for copied in spare.manifest.repositories.values_mut() {
        copied.commits.retain(|_, left_at| is_kept(*left_at));
    }
    spare.save()?;
    spare.enter_places()?;
    expired
        .iter()
        .filter(|dir| dir.exists())
        .try_for_each(fs::remove_dir_all)
        .map_err(Error::at(&spare.dir))?;
    for (name, copied) in spare
        .manifest
        .repositories
        .iter()
        .filter(|(_, copied)| copied.gone_at.is_none())
    {
        let source = spare.manifest.absolute(&copied.git_dir);
        let packer = Packer {
            source: &source,
            target: &spare.dir.join(name),
            deadline: None,
        };
        let mut commits = BTreeSet::from_iter(Tips::drop_before(packer.target, horizon)?);
        commits.extend(
            copied
                .commits
                .keys()
                .chain(main_commits.iter().filter(|_| name == MAIN)),
        );
        packer.prune(&commits, copied.packed.is_none())?;
    }
    Ok(())
}

/// What is wrong with the copy of a project that is still there, one sentence each.
pub fn damage(spare: &Spare) -> Vec<String> {
    let mut damage = ignored::damage(spare);
    let size = |path: &Path| path.metadata().map_or(0, |meta| meta.len());
    for (name, copied) in &spare.manifest.repositories {
        let copy = spare.dir.join(name);
        for file in WalkDir::new(&copy).into_iter().flatten() {
            let path = file.path().strip_prefix(&copy).unwrap_or(file.path());
            let original = spare.manifest.absolute(&copied.git_dir).join(path);
            if layout::git_folder(path).is_immutable() && size(file.path()) < size(&original) {
                damage.push(format!("{} is cut short", file.path().display()));
            }
        }
    }
    damage
}
