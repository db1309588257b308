//! A change that an agent makes to a project's file just by starting.

use std::fs;
use std::path::{Path, PathBuf};

/// An expected change to a project's file, to be reverted afterwards. It is no part of the task,
/// and in a protected file it would make the work wait for a person's approval.
pub struct StartupEdit {
    path: PathBuf,
    before: String,
    after: String,
}

impl StartupEdit {
    /// Expects the file at `path` to become what `change` makes of it. `None` if there is no file.
    pub(crate) fn expect(path: PathBuf, change: impl FnOnce(&str) -> String) -> Option<Self> {
        let before = plain_text(&path)?;
        Some(Self {
            after: change(&before),
            path,
            before,
        })
    }

    /// Restores the file if nothing else in it has changed. If that fails, the person is asked as
    /// for any edit.
    pub fn take_back(&self) {
        if self.after != self.before && plain_text(&self.path).as_ref() == Some(&self.after) {
            let _ = fs::write(&self.path, &self.before);
        }
    }
}

fn plain_text(path: &Path) -> Option<String> {
    const SETTINGS_LIMIT: u64 = 1 << 20;
    let meta = path.symlink_metadata().ok()?;
    (meta.is_file() && meta.len() <= SETTINGS_LIMIT).then(|| fs::read_to_string(path).ok())?
}
