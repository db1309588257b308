//! References in the reftable format. `gix` cannot read it, so the `git` program does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::git::command::{git, output};
use crate::git::refs::ReflogEntry;
use crate::{GitId, Result};

/// Matches HEAD and its kin, such as `REVERT_HEAD`, so that one call of git lists them all.
const ROOT_REFERENCES: &str = "*HEAD";

/// Asks git about a worktree's references, and remembers the answers until one changes.
pub(crate) struct Reftable {
    root: PathBuf,
    /// The lists of tables, of which git writes one anew for every change.
    lists: [PathBuf; 2],
    answers: RefCell<Answers>,
}

#[derive(Default)]
struct Answers {
    /// The content of the lists when git was asked.
    lists: [Vec<u8>; 2],
    by_arguments: HashMap<String, String>,
}

pub(crate) struct Reference {
    pub name: String,
    pub id: GitId,
    /// The name that a symbolic reference stands for.
    pub target: Option<String>,
}

impl Reftable {
    pub fn new(root: &Path, git_dir: &Path, common_dir: &Path) -> Self {
        Self {
            root: root.to_owned(),
            lists: [git_dir, common_dir].map(|dir| dir.join("reftable/tables.list")),
            answers: RefCell::default(),
        }
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let lists = self.lists.each_ref();
        let lists = lists.map(|list| std::fs::read(list).unwrap_or_default());
        let mut answers = self.answers.borrow_mut();
        if answers.lists != lists {
            answers.lists = lists;
            answers.by_arguments.clear();
        }
        let key = arguments.join("\0");
        if let Some(known) = answers.by_arguments.get(&key) {
            return Ok(known.clone());
        }
        // With `GIT_DIR`, git cannot answer for a repository above a broken one.
        let printed = output(git(&self.root).env("GIT_DIR", ".git").args(arguments))?;
        let printed = String::from_utf8_lossy(&printed).into_owned();
        answers.by_arguments.insert(key, printed.clone());
        Ok(printed)
    }

    /// The references that match `pattern`, or lie below it.
    pub fn list(&self, pattern: &str) -> Result<Vec<Reference>> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let listed = self.ask(&["for-each-ref", "--include-root-refs", format, "--", pattern])?;
        let parse = |line: &str| {
            let mut words = line.split_ascii_whitespace();
            Some(Reference {
                name: words.next()?.to_owned(),
                id: words.next()?.parse().ok()?,
                target: words.next().map(str::to_owned),
            })
        };
        Ok(listed.lines().filter_map(parse).collect())
    }

    pub fn find(&self, name: &str) -> Option<Reference> {
        let pattern = if name.contains('/') {
            name
        } else {
            ROOT_REFERENCES
        };
        let listed = self.list(pattern).ok()?;
        listed.into_iter().find(|found| found.name == name)
    }

    /// HEAD's branch and commit.
    pub fn head(&self) -> Result<(Option<String>, Option<GitId>)> {
        let listed = self.list(ROOT_REFERENCES)?;
        let (target, id) = match listed.into_iter().find(|found| found.name == "HEAD") {
            Some(head) => (head.target, Some(head.id)),
            // Before the first commit, HEAD is not listed.
            None => (Some(self.ask(&["symbolic-ref", "HEAD"])?), None),
        };
        let short = |name: String| name.trim_end().trim_start_matches("refs/heads/").to_owned();
        Ok((target.map(short), id))
    }

    pub fn commit_named(&self, revision: &str) -> Option<GitId> {
        let commit = format!("{revision}^{{commit}}");
        let id = self.ask(&["rev-parse", "--verify", "--end-of-options", &commit]);
        id.ok()?.trim().parse().ok()
    }

    /// The reflog of `reference`, oldest first.
    pub fn reflog(&self, reference: &str) -> Vec<ReflogEntry> {
        let log = self.ask(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--date=unix",
            "--format=%H %gd %gs",
            reference,
            "--",
        ]);
        // A line is like `COMMIT HEAD@{1700000000} commit: Add retries`.
        let parse = |line: &str| {
            let (to, rest) = line.split_once(' ')?;
            let (at, message) = rest.split_once("@{")?.1.split_once('}')?;
            Some(ReflogEntry {
                to: to.parse().ok()?,
                at: at.parse().ok()?,
                message: message.trim_start().to_owned(),
            })
        };
        let log = log.unwrap_or_default();
        log.lines().rev().filter_map(parse).collect()
    }
}
