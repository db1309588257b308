//! Computes the hash by which GitHub's code scanning recognises a line after it has moved.

use belay_council::RoundId;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_worktree::RepoPath;

use crate::{Result, round};

/// How many UTF-16 units, from the start of a line, its hash covers.
const WINDOW: usize = 100;
const MULTIPLIER: u64 = 37;
const END_OF_FILE: u16 = u16::MAX;

/// The `primaryLocationLineHash` of a line, counted from 1, of a file as the round saw it. `None`
/// if there is no such line.
pub fn reviewed_line_hash(
    repo: &Repo,
    round: &RoundId,
    path: &str,
    line: u32,
) -> Result<Option<String>> {
    let Some(path) = RepoPath::new(path) else {
        return Ok(None);
    };
    let (run, round) = round::round(repo, round)?;
    let snapshot = steps::snapshot_of(repo, &run, &steps::numbered(repo, &run, round.step)?)?;
    let bytes = repo.objects().text_at(&snapshot, &path)?;
    Ok(bytes.and_then(|bytes| line_hash(&String::from_utf8_lossy(&bytes), line as usize)))
}

/// Hashes a line as GitHub's `upload-sarif` action does: a hash of what follows the line's start,
/// without spaces and tabs, and then how many lines up to this one have that hash.
fn line_hash(text: &str, line: usize) -> Option<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = text.replace([' ', '\t'], "");
    let units = Vec::from_iter(text.encode_utf16().chain([END_OF_FILE]));
    let hash_from = |start: usize| {
        let window = (start..start + WINDOW).map(|at| units.get(at).copied().unwrap_or(0));
        window.fold(0u64, |hash, unit| {
            hash.wrapping_mul(MULTIPLIER).wrapping_add(unit.into())
        })
    };
    let starts = (0..units.len()).filter(|&at| at == 0 || units[at - 1] == u16::from(b'\n'));
    let hashes = Vec::from_iter(starts.take(line).map(hash_from));
    let hash = hashes.get(line.checked_sub(1)?)?;
    let count = hashes.iter().filter(|earlier| *earlier == hash).count();
    Some(format!("{hash:x}:{count}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_githubs_and_tells_equal_lines_apart() {
        assert_eq!(line_hash("", 1).unwrap(), "c129715d7a2bc9a3:1");
        assert_eq!(line_hash("a\r\nb\rc\nd", 2).unwrap(), "54703d4cd895b18:1");
        assert!(line_hash(&"same\n".repeat(50), 3).unwrap().ends_with(":3"));
        assert_eq!([line_hash("a", 0), line_hash("a", 2)], [None, None]);
    }
}
