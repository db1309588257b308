//! Detects where a diff says that a file changed, but does not show how.

use super::File;

/// How the id of an empty file begins, in SHA-1 and in SHA-256.
const EMPTY_BLOBS: [&str; 2] = ["e69d", "473a"];

/// The path in a line such as `Only in …`, by which `diff` names a file without comparing it.
pub(super) fn only_named(line: &str) -> Option<String> {
    if let Some(place) = line.strip_prefix("Only in ") {
        let (folder, name) = place.split_once(": ")?;
        return Some(format!("{}/{name}", folder.trim_end_matches('/')));
    }
    let pairs = [
        ("Files ", " and ", " differ"),
        ("Symbolic links ", " and ", " differ"),
        ("Common subdirectories: ", " and ", ""),
        ("File ", " while file ", ""),
    ];
    pairs.into_iter().find_map(|(start, middle, end)| {
        let (_, second) = line
            .strip_prefix(start)?
            .strip_suffix(end)?
            .split_once(middle)?;
        Some(second.split(" is a ").next()?.to_owned())
    })
}

impl File {
    /// Whether hunks are missing. Git rightly writes none for some changes, such as a pure rename.
    pub(super) fn lacks_hunks(&self) -> bool {
        let has = |start| self.header(start).is_some();
        let new_id = self.header("index ").and_then(|ids| ids.split("..").nth(1));
        let is_whole_without = match new_id {
            _ if self.is_deleted() => true,
            _ if has("+++ ") => false,
            Some(id) => has("new file") && EMPTY_BLOBS.iter().any(|empty| id.starts_with(empty)),
            None if has("rename to") || has("copy to") => self
                .header("similarity index ")
                .is_none_or(|share| share == "100%"),
            None => has("new file") || has("new mode"),
        };
        !self.has_content() && !is_whole_without
    }
}
