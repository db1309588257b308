//! Finding, once for each run, the files that git calls unchanged but could not write again.
//!
//! A notebook whose outputs a filter strips is one, as is a CRLF file that git holds with LF.
//! Once an agent has deleted such a file, its bytes are nowhere.

use crate::git::filters::{ATTRIBUTES_FILE, Filter, Filters};
use crate::git::index::Index;
use crate::git::tree::tracked_path;
use crate::snapshot::entry::Mode;
use crate::{Entry, Objects, Result};

/// The positions in the index of the files that may differ from a checkout of their blob.
pub(crate) fn lossy_files(objects: &Objects<'_>, index: &Index) -> Result<Vec<usize>> {
    let mut lossy = Vec::new();
    if !has_conversions(objects, index) {
        return Ok(lossy);
    }
    let mut filters = Filters::on_disk(objects.worktree)?;
    for position in 0..index.len() {
        let Entry::File(file) = index.entry(position) else {
            continue;
        };
        if file.mode == Mode::Link {
            continue;
        }
        let Some(id) = file.content.git_id() else {
            continue;
        };
        let path = tracked_path(index.path(position))?;
        let is_lossy = match filters.filter(&path)? {
            Filter::Lfs => false,
            Filter::Program => true,
            Filter::BuiltIn => {
                let keeps =
                    |converted: Result<Vec<u8>>, line: &[u8]| converted.is_ok_and(|c| c == line);
                !keeps(filters.smudge(&path, b"a\n"), b"a\n")
                    || !keeps(filters.clean(&path, b"a\r\n", &|| None), b"a\r\n")
                        && objects.size_in_git(id)? != Some(index.size_on_disk(position))
            }
        };
        lossy.extend(is_lossy.then_some(position));
    }
    Ok(lossy)
}

fn has_conversions(objects: &Objects<'_>, index: &Index) -> bool {
    let Some(repo) = &objects.worktree.repo else {
        return false;
    };
    let global = repo.attribute_global_paths().unwrap_or_default();
    repo.config_snapshot()
        .string("core.autocrlf")
        .is_some_and(|value| value != "false")
        || repo.common_dir().join("info/attributes").exists()
        || global.iter().any(|path| path.exists())
        || (0..index.len())
            .any(|position| index.path(position).ends_with(ATTRIBUTES_FILE.as_bytes()))
}
