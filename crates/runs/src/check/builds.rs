//! Keeping a check from passing on what was built from other content.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use belay_records::Digest;
use belay_worktree::{Entry, RepoPath, Snapshot};
use jiff::Timestamp;
use walkdir::WalkDir;

use super::{Check, Moment};
use crate::state_file::{StateFile, has_temporary_store};
use crate::{Cause, Result, Stored, Workspace};

/// Where builds put what other checks then run.
pub(super) const OUTPUT_FOLDERS: [&str; 4] = ["build", "dist", "lib", "out"];
/// How many entries of one such folder are looked at.
const ENTRY_LIMIT: usize = 2000;
/// A file whose content is dated this much before its last change was moved into place.
const BACKDATED: i128 = 10_000_000;

/// Words in the name or the command of a check that may well be a build.
const BUILD_WORDS: [&str; 10] = [
    "babel", "build", "bundle", "cmake", "compile", "esbuild", "make", "rollup", "tsc", "webpack",
];

/// The checks that have run in this worktree, by name. One that was seen to write build output has
/// the inputs that it last ran on.
type Builders = BTreeMap<String, Option<Digest>>;

fn file(workspace: &Workspace) -> Result<StateFile> {
    StateFile::of_worktree(&workspace.worktree, "builders")
}

/// The declared checks whose output here may be from other content than the present.
pub(super) fn outdated_builders(workspace: &Workspace) -> Result<Vec<Check>> {
    let builders: Builders = file(workspace)?.read().unwrap_or_default();
    let (mut now, mut outdated) = (None, Vec::new());
    for check in workspace.config.declared() {
        let is_outdated = match builders.get(check.title()) {
            None => looks_like_build(&check) && last_build(workspace, &check).is_some(),
            Some(None) => false,
            Some(Some(built_from)) => {
                let now: &Moment = match &mut now {
                    Some(now) => now,
                    none => none.insert(workspace.moment(Cause::BeforeCheck)?),
                };
                *built_from != workspace.inputs(&check, &now.pinned)?.digest
            }
        };
        outdated.extend(is_outdated.then_some(check));
    }
    Ok(outdated)
}

fn looks_like_build(check: &Check) -> bool {
    let texts = [check.title(), &check.definition.run].into_iter();
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    words.any(|word| BUILD_WORDS.contains(&word))
}

/// Keeps Python from writing `__pycache__` where git would not ignore it. The check would
/// otherwise change the tree that it is about.
pub(super) fn keep_caches_out_of_the_tree(workspace: &Workspace, command: &mut Command) {
    let cache = RepoPath::new("__pycache__/module.pyc");
    if !cache.is_some_and(|path| workspace.worktree.is_ignored(&path).unwrap_or(false)) {
        command.env("PYTHONDONTWRITEBYTECODE", "1");
    }
}

/// When the build output was last written. `None` for a check that is plainly a test, whose own
/// build serves no other.
pub(super) fn last_build(workspace: &Workspace, check: &Check) -> Option<SystemTime> {
    if check.name.is_none() || check.definition.junit.is_some() || check.title().contains("test") {
        return None;
    }
    let cwd = check.definition.cwd.as_ref().map_or("", |cwd| &cwd.0);
    let folders = OUTPUT_FOLDERS.map(|name| Path::new(cwd).join(name));
    let is_ignored = |folder: &&std::path::PathBuf| {
        let inside = RepoPath::new(folder.join("file").as_os_str().as_encoded_bytes());
        inside.is_some_and(|path| workspace.worktree.is_ignored(&path).unwrap_or(false))
    };
    let entries = folders.iter().filter(is_ignored).flat_map(|folder| {
        let walk = WalkDir::new(workspace.root().join(folder)).into_iter();
        walk.flatten().take(ENTRY_LIMIT)
    });
    entries
        .filter_map(|entry| entry.metadata().ok()?.modified().ok())
        .max()
}

/// Call after `check` ran on `inputs`. `built_before` is what [`last_build`] said before that.
pub(super) fn note_execution(
    workspace: &Workspace,
    check: &Check,
    inputs: Digest,
    built_before: Option<SystemTime>,
) -> Result<()> {
    let mut builders: Builders = file(workspace)?.read().unwrap_or_default();
    let known = builders.get(check.title()).copied();
    // An incremental build writes nothing while its output is current, so its name counts too.
    let is_builder = known.flatten().is_some()
        || last_build(workspace, check) > built_before
        || built_before.is_some() && check.title().contains("build");
    let built_from = is_builder.then_some(inputs);
    if check.name.is_some() && known != Some(built_from) && !has_temporary_store(workspace) {
        builders.insert(check.title().to_owned(), built_from);
        file(workspace)?.write(&builders, false)?;
    }
    Ok(())
}

/// Gives the present time to each changed file that a build tool would take for unchanged. Returns
/// whether there was one.
///
/// Make and Cargo go by a file's time, which `mv a.bak a` and `cp -p` put back. Python's cache goes
/// by its size and whole second.
pub(super) fn touch_hidden_changes(
    workspace: &Workspace,
    check: &Check,
    now: &Moment,
) -> Result<bool> {
    let last: Option<Stored> = workspace
        .store()
        .receipts_of_check(now.run.id, check.title(), 1)?
        .pop();
    let then = match &last {
        Some(last) => workspace
            .step(&now.run, last.summary.step)
            .and_then(|step| workspace.snapshot(&now.run, &step)),
        None => Ok(Snapshot::clean(now.seen.head.commit)),
    };
    // A step that was lost or thinned must not stop the check.
    let changes = then.ok().and_then(|then| {
        workspace
            .objects()
            .compare(&then, &now.seen.look.snapshot)
            .ok()
    });
    let checked_in = last.map(|last| last.summary.at.as_second());
    let mut has_touched = false;
    for change in changes
        .into_iter()
        .flatten()
        .filter(|change| matches!(change.after, Entry::File(_)))
    {
        let path = workspace.root().join(change.path.as_path());
        let Some(meta) = path.symlink_metadata().ok().filter(|meta| meta.is_file()) else {
            continue;
        };
        let nanos =
            |seconds: i64, nanos: i64| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
        let is_backdated = nanos(meta.mtime(), meta.mtime_nsec()) + BACKDATED
            < nanos(meta.ctime(), meta.ctime_nsec());
        let is_cached_python = path.extension().is_some_and(|extension| extension == "py")
            && checked_in.is_some_and(|second| meta.mtime() <= second);
        if is_cached_python && checked_in == Some(Timestamp::now().as_second()) {
            let into_second = Timestamp::now().subsec_nanosecond().unsigned_abs();
            std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_second.into()));
        }
        if is_backdated || is_cached_python {
            has_touched |= File::open(&path)
                .and_then(|file| file.set_modified(SystemTime::now()))
                .is_ok();
        }
    }
    Ok(has_touched)
}
