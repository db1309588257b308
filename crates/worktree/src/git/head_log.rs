//! Reading the entries that HEAD's reflog has gained since a known position.

use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{GitId, Worktree};

/// A position in HEAD's reflog: a byte offset, or in a reftable a number of entries. The log's
/// timestamps are only whole seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadLogPosition(u64);

/// One move of HEAD.
#[derive(Debug, Clone)]
pub struct HeadMove {
    /// The commit that HEAD left. `None` before the first commit.
    pub from: Option<GitId>,
    pub to: GitId,
    /// Git's name for the action, such as `commit (amend)` or `pull --rebase (pick)`.
    action: String,
    is_merge_commit: bool,
}

impl HeadMove {
    fn new(from: Option<GitId>, to: GitId, message: &str) -> Self {
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        Self {
            from,
            to,
            action: action.to_owned(),
            is_merge_commit: detail.starts_with("Merge made by"),
        }
    }

    /// Whether this move was a `git commit`, which leaves the files as they were.
    pub fn is_plain_commit(&self) -> bool {
        self.action.starts_with("commit")
    }

    pub fn is_checkout(&self) -> bool {
        self.action == "checkout"
    }

    /// Whether `to` is a commit that this move made.
    pub fn made_commit(&self) -> bool {
        const COMMITTING_ACTIONS: [&str; 11] = [
            "commit",
            "cherry-pick",
            "revert",
            "am",
            "(pick)",
            "(reword)",
            "(edit)",
            "(squash)",
            "(fixup)",
            "(continue)",
            "(merge)",
        ];
        let words = self.action.split(' ');
        let mut ends = [words.clone().next(), words.clone().next_back()].into_iter();
        self.is_merge_commit
            || ends.any(|word| word.is_some_and(|word| COMMITTING_ACTIONS.contains(&word)))
    }
}

impl Worktree {
    fn head_log(&self) -> Option<PathBuf> {
        Some(self.repo.as_ref()?.git_dir().join("logs/HEAD"))
    }

    /// The end of the log.
    pub fn head_log_position(&self) -> HeadLogPosition {
        if self.reftable.is_some() {
            return HeadLogPosition(self.reflog("HEAD").len() as u64);
        }
        let meta = self.head_log().and_then(|path| path.metadata().ok());
        HeadLogPosition(meta.map_or(0, |meta| meta.len()))
    }

    /// HEAD's moves after `position`, oldest first. Empty if git keeps no log, or has pruned it.
    pub fn head_moves_since(&self, position: HeadLogPosition) -> Vec<HeadMove> {
        if self.reftable.is_some() {
            let mut from = None;
            let log = self.reflog("HEAD").into_iter();
            let moves =
                log.map(|line| HeadMove::new(from.replace(line.to), line.to, &line.message));
            return moves.skip(position.0 as usize).collect();
        }
        let mut bytes = Vec::new();
        if let Some(mut log) = self
            .head_log()
            .and_then(|path| std::fs::File::open(path).ok())
            && log.seek(SeekFrom::Start(position.0)).is_ok()
        {
            let _ = log.read_to_end(&mut bytes);
        }
        let parse = |line: &[u8]| {
            let line = String::from_utf8_lossy(line);
            let (ids, message) = line.split_once('\t').unwrap_or((&line, ""));
            let mut ids = ids
                .split(' ')
                .map(|id| gix::ObjectId::from_hex(id.as_bytes()).ok());
            let from = ids.next()??;
            let to = ids.next()??;
            Some(HeadMove::new(
                (!from.is_null()).then_some(GitId(from)),
                GitId(to),
                message,
            ))
        };
        bytes
            .split(|&byte| byte == b'\n')
            .filter_map(parse)
            .collect()
    }
}
