//! Git's notes: texts that are attached to commits.

use std::io::Write;

use super::command::{git, run};
use crate::{Commit, Entry, Error, GitId, Objects, RepoPath, Result, Worktree};

/// The most folders that git puts above a note. Each is named by two digits of the commit's id.
const FOLDER_LEVELS: usize = 4;

impl Objects<'_> {
    /// The note on `commit`, where `notes` is the tip of a notes reference.
    pub fn note(&self, notes: Commit, commit: GitId) -> Result<Option<Vec<u8>>> {
        let mut name = commit.to_string();
        for level in 0..=FOLDER_LEVELS {
            if let Some(path) = RepoPath::new(name.as_str())
                && let Entry::File(file) = self.committed(Some(notes), &path)?
            {
                return self.unfiltered(&path, &file).map(Some);
            }
            name.insert(level * 3 + 2, '/');
        }
        Ok(None)
    }
}

impl Worktree {
    /// Attaches `text` to `commit` under `reference`. Git refuses if a note is there.
    pub fn add_note(&self, reference: &str, commit: GitId, text: &str) -> Result<()> {
        let failed = Error::writing(&self.root);
        let file = tempfile::NamedTempFile::new()
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file))
            .map_err(failed)?;
        run(git(&self.root)
            .args(["notes", "--ref", reference, "add", "--file"])
            .arg(file.path())
            .arg(commit.to_string()))
    }
}
