//! Taking a task's commits to another clone, and making room for them there.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use super::command::{git, output, run};
use crate::{Error, GitId, Result, Worktree};

impl Worktree {
    /// A git pack of all that `tip` has beyond `base`.
    pub fn pack_commits(&self, base: GitId, tip: GitId, scratch: &Path) -> Result<Vec<u8>> {
        let wanted = temp_file_with(format!("{tip}\n^{base}\n").as_bytes(), scratch)?;
        output(
            git(&self.root)
                .args(["pack-objects", "--quiet", "--revs", "--stdout"])
                .stdin(wanted),
        )
    }

    /// Adds the objects in `pack` to the repository, checked as in a fetch. No reference moves.
    pub fn unpack_commits(&self, pack: &[u8], scratch: &Path) -> Result<()> {
        run(git(&self.root)
            .args(["unpack-objects", "-q", "--strict"])
            .stdin(temp_file_with(pack, scratch)?))
    }

    /// Renames the linked worktree at `dir` to `name`, and `branch` too if it exists.
    pub fn move_aside(&self, dir: &Path, branch: &str, name: &str) -> Result<()> {
        if self.has_branch(branch) {
            run(git(&self.root).args(["branch", "--move", branch, name]))?;
        }
        run(git(&self.root)
            .args(["worktree", "move"])
            .arg(dir)
            .arg(dir.with_file_name(name)))
    }

    /// Whether git could make a branch of this name, and would not take it for an option.
    pub fn is_branch_name(name: &str) -> bool {
        !name.starts_with('-')
            && name != "HEAD"
            && gix::validate::reference::name(format!("refs/heads/{name}").as_str().into()).is_ok()
    }
}

/// An unnamed temporary file that holds `bytes`, to use as a command's standard input.
pub(crate) fn temp_file_with(bytes: &[u8], scratch: &Path) -> Result<File> {
    let write = || -> std::io::Result<File> {
        let mut file = tempfile::tempfile_in(scratch)?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(file)
    };
    write().map_err(Error::writing(scratch))
}
