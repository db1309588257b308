//! The commit that last changed each line of a file, from `git blame`.

use std::collections::HashMap;

use bstr::ByteSlice;

use super::command::{git, output};
use crate::{GitId, RepoPath, Result, Worktree};

/// A line as the commit that last changed it has it.
#[derive(Debug, Clone)]
pub struct BlamedLine {
    pub commit: GitId,
    pub path: RepoPath,
    /// Counted from 1.
    pub line: u32,
}

impl Worktree {
    /// The committed lines of the file on disk, by their number. A change of white space is none.
    pub fn blame(
        &self,
        path: &RepoPath,
        lines: Option<(u32, u32)>,
    ) -> Result<HashMap<u32, BlamedLine>> {
        let mut command = git(&self.root);
        // A list of commits to ignore makes git guess at line numbers, and a converter is a program.
        command
            .args([
                "blame",
                "--incremental",
                "-w",
                "--no-textconv",
                "--no-ignore-revs-file",
            ])
            .args(lines.map(|(first, last)| format!("-L{first},{last}")))
            .arg("--")
            .arg(path.as_path())
            .env("GIT_LITERAL_PATHSPECS", "1")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_LAZY_FETCH", "1");
        Ok(parse(&output(&mut command)?))
    }
}

/// Each group of lines begins with `COMMIT THEN NOW COUNT`, and ends with `filename PATH`.
fn parse(output: &[u8]) -> HashMap<u32, BlamedLine> {
    let mut blamed = HashMap::new();
    let mut rows = output.lines();
    while let Some(heading) = rows.next() {
        let name = rows.find_map(|row| row.strip_prefix(b"filename "));
        let group = || {
            let mut words = heading.to_str().ok()?.split(' ');
            let commit: GitId = words.next()?.parse().ok()?;
            let mut number = || words.next()?.parse::<u32>().ok();
            let (then, now, count) = (number()?, number()?, number()?);
            let (name, _) = gix::quote::ansi_c::undo(name?.as_bstr()).ok()?;
            let path = RepoPath::new(name.to_vec())?;
            let line = move |offset| {
                let path = path.clone();
                (
                    now + offset,
                    BlamedLine {
                        commit,
                        path,
                        line: then + offset,
                    },
                )
            };
            (!commit.0.is_null()).then(|| (0..count).map(line))
        };
        blamed.extend(group().into_iter().flatten());
    }
    blamed
}
