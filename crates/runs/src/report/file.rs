//! Where a report is written.

use std::path::{Path, PathBuf};

use belay_history::repo::Repo;
use belay_records::Slug;

use crate::{Error, Result};

/// The default path of a report. It is outside the worktree, where it would make checks stale.
pub fn default_report_path(repo: &Repo, run: &Slug) -> Result<PathBuf> {
    let dir = if belay_store::Store::exists(repo.worktree.store_dir()?) {
        repo.store().dir().join("reports")
    } else {
        let parent = std::env::temp_dir();
        belay_platform::TempFolder::new_in(&parent, "report")
            .map_err(Error::file(&parent))?
            .keep()
            .to_owned()
    };
    std::fs::create_dir_all(&dir).map_err(Error::file(&dir))?;
    Ok(dir.join(format!("{run}.html")))
}

pub fn write_report(path: &Path, text: &[u8]) -> Result<()> {
    overwrite_if_generated(path, text, ("report", REPORT_MARK))
}

/// The comment near the start of every report, HTML or Markdown, by which it is recognised.
pub const REPORT_MARK: &str = "<!-- belay report -->";

/// Writes `text` to `path`. An existing file is replaced only if it is empty or has `mark` near its
/// start, which shows that Belay generated it. `kind` names such files in the error.
pub fn overwrite_if_generated(path: &Path, text: &[u8], (kind, mark): (&str, &str)) -> Result<()> {
    let is_file = path
        .metadata()
        .is_ok_and(|meta| meta.is_file() && meta.len() > 0);
    if is_file && !start_of(path).map_err(Error::file(path))?.contains(mark) {
        let cause = format!("{} exists, and is not a {kind}", path.display());
        return Err(Error::usage(
            cause,
            "Choose another name, or remove it first.",
        ));
    }
    std::fs::write(path, text).map_err(Error::file(path))
}

fn start_of(path: &Path) -> std::io::Result<String> {
    use std::io::Read;
    let mut start = Vec::new();
    std::fs::File::open(path)?
        .take(128)
        .read_to_end(&mut start)?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}
