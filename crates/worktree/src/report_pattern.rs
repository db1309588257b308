//! Patterns for the paths of test reports, which do not count as part of the tree.

use std::ops::Deref;

use crate::{RepoPath, glob_matches};

const EXTENSION: &[u8] = b".xml";

/// The `.xml` files that a path, a folder or a glob names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReportPattern {
    /// The leading folders that have no wildcard. It is empty or ends in a slash.
    folder: String,
    /// The rest of the pattern.
    glob: String,
}

impl ReportPattern {
    /// Parses `pattern` relative to the folder `base`, whose name is taken literally.
    pub fn new(base: Option<&str>, pattern: &str) -> Self {
        let wildcard = pattern.find(['*', '?', '[']).unwrap_or(pattern.len());
        let start = pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
        let base = base.map(|base| format!("{base}/")).unwrap_or_default();
        Self {
            folder: base + &pattern[..start],
            glob: pattern[start..].to_owned(),
        }
    }

    /// Whether the pattern names exactly one file.
    pub fn is_file(&self) -> bool {
        !self.has_wildcard() && self.glob.as_bytes().ends_with(EXTENSION)
    }

    fn has_wildcard(&self) -> bool {
        self.glob.contains(['*', '?', '['])
    }

    /// The path at or below which every match lies. Empty for the root.
    pub fn top(&self) -> String {
        if self.has_wildcard() {
            self.folder.clone()
        } else {
            self.to_string()
        }
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        let Some(rest) = path.strip_prefix(self.folder.as_bytes()) else {
            return false;
        };
        let slashes = (0..rest.len()).filter(|&index| rest[index] == b'/');
        let mut itself_and_folders = slashes.map(|end| &rest[..end]).chain([rest]);
        rest.ends_with(EXTENSION)
            && itself_and_folders
                .any(|name| name == self.glob.as_bytes() || glob_matches(&self.glob, name))
    }

    /// Whether a match could lie below `folder`, which is empty or ends in a slash.
    pub(crate) fn may_match_below(&self, folder: &[u8]) -> bool {
        let top = self.top();
        top.as_bytes().starts_with(folder) || folder.starts_with(top.as_bytes())
    }
}

impl std::fmt::Display for ReportPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.folder, self.glob)
    }
}

/// The report patterns of several checks.
#[derive(Debug, Clone, Default)]
pub struct ReportPatterns(pub Vec<ReportPattern>);

impl ReportPatterns {
    pub fn contains(&self, path: &RepoPath) -> bool {
        self.iter().any(|pattern| pattern.matches(path.as_bytes()))
    }
}

impl Deref for ReportPatterns {
    type Target = [ReportPattern];

    fn deref(&self) -> &[ReportPattern] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_folders_and_globs_match_only_xml_files() {
        for (base, pattern, path, expected) in [
            (None, "r.xml", "r.xml", true),
            (None, "r.xml", "sub/r.xml", false),
            (None, "r[1].xml", "r[1].xml", true),
            (Some("[id]"), "out/*.xml", "[id]/out/a.xml", true),
            (None, "out/*.xml", "out/deep/a.xml", false),
            (None, "out", "out/deep/a.xml", true),
            (None, "out", "out/a.rs", false),
            (None, "out", "outer/a.xml", false),
            (None, "**/reports", "a/b/reports/x.xml", true),
            (None, "**/reports", "reports/x.xml", true),
        ] {
            let found = ReportPattern::new(base, pattern).matches(path.as_bytes());
            assert_eq!(found, expected, "{pattern} on {path}");
        }
    }
}
