//! Keeping make, Cargo and Python from taking a changed file for unchanged.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_history::scan::ScanSinceStep;
use belay_history::steps;
use belay_platform::FileMetadata;
use belay_store::Run;
use belay_worktree::{Entry, RepoPath, Scan, Snapshot};
use jiff::SignedDuration;

use crate::Result;
use crate::receipt::StoredReceipt;

/// A file whose mtime is this much older than its ctime was moved or copied into place.
const BACKDATED: SignedDuration = SignedDuration::from_millis(10);
const BYTECODE_FOLDER: &str = "__pycache__";

/// Updates the mtime of each changed file that has an old one, as after `mv a.bak a` or `cp -p`.
/// Returns whether any file was touched.
pub(super) fn touch_backdated_files(
    repo: &Repo,
    check: &Check,
    run: &Run,
    now: &ScanSinceStep,
) -> Result<bool> {
    let last: Option<StoredReceipt> = repo
        .store()
        .receipts_of_check(run.id, check.title(), 1)?
        .pop();
    let then = match &last {
        Some(last) => steps::numbered(repo, run, last.summary.step)
            .and_then(|step| steps::snapshot_of(repo, run, &step)),
        None => Ok(Snapshot::clean(now.head.commit)),
    };
    // A step that was lost or thinned must not stop the check.
    let compare = |then| repo.objects().compare(&then, &now.scan.snapshot).ok();
    let changes = then.ok().and_then(compare).unwrap_or_default();
    let mut has_touched = false;
    for change in changes
        .iter()
        .filter(|change| matches!(change.after, Entry::File(_)))
    {
        let path = repo.root().join(change.path.as_path());
        let meta = path.symlink_metadata();
        if meta.is_ok_and(|meta| {
            meta.is_file() && meta.changed_at().duration_since(meta.modified_at()) > BACKDATED
        }) {
            let touched = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            has_touched |= touched.is_ok();
        }
    }
    Ok(has_touched)
}

/// Deletes the ignored bytecode that is older than its source. Python goes by the source's size and
/// whole second, and so misses an edit of equal size, as `git stash pop` can make.
pub(super) fn delete_old_bytecode(root: &Path, scan: &Scan) {
    for folder in scan
        .ignored()
        .filter(|path| path.ends_with(BYTECODE_FOLDER))
    {
        let folder = root.join(folder);
        if !folder.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
            continue;
        }
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let module = name.split('.').next().unwrap_or_default();
            let source = folder.with_file_name(format!("{module}.py")).metadata();
            if let (Ok(source), Ok(bytecode)) = (source, entry.metadata())
                && name.ends_with(".pyc")
                && bytecode.modified_at() <= source.changed_at()
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// Keeps Python from writing bytecode where git would not ignore it. The check would otherwise
/// change the tree that it is about.
pub(super) fn keep_bytecode_out_of_the_tree(repo: &Repo, command: &mut Command) {
    let cache = RepoPath::new(format!("{BYTECODE_FOLDER}/module.pyc"));
    if !cache.is_some_and(|path| repo.worktree.is_ignored(&path).unwrap_or(false)) {
        command.env("PYTHONDONTWRITEBYTECODE", "1");
    }
}
