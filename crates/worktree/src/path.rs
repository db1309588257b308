//! Paths inside a worktree.

use std::borrow::Borrow;
use std::fmt;
use std::fmt::Write;
use std::path::Path;

use bstr::{BStr, ByteSlice};

/// A path from the worktree's root, as bytes. It never leaves the worktree or enters `.git`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Option<Self> {
        Self::checked(bytes.into()).ok()
    }

    /// Like [`Self::new`], but returns the bytes if they are no valid path.
    pub(crate) fn checked(bytes: Vec<u8>) -> Result<Self, Vec<u8>> {
        let is_name = |part: &[u8]| !matches!(part, b"" | b"." | b".." | b".git");
        let is_valid = !bytes.contains(&0) && bytes.split(|&b| b == b'/').all(is_name);
        if is_valid {
            Ok(Self(bytes))
        } else {
            Err(bytes)
        }
    }

    /// Whether some file system would take a part of it for `.git`, as macOS does `.GIT`.
    pub fn may_enter_git(&self) -> bool {
        use gix::validate::path::component;
        let options = component::Options {
            protect_windows: false,
            protect_hfs: true,
            protect_ntfs: true,
        };
        self.0.split(|&b| b == b'/').any(|part| {
            matches!(
                component(part.as_bstr(), None, options),
                Err(component::Error::DotGitDir)
            )
        })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        os_path(&self.0)
    }

    pub(crate) fn as_bstr(&self) -> &BStr {
        self.0.as_bstr()
    }

    pub fn file_name(&self) -> &[u8] {
        self.0.rsplit(|&b| b == b'/').next().unwrap_or_default()
    }

    /// The folders above this path, outermost first, without the root.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = Self> + '_ {
        let slashes = self.0.iter().enumerate().filter(|&(_, &b)| b == b'/');
        slashes.map(|(end, _)| Self(self.0[..end].to_vec()))
    }

    /// The path of `inner` below this folder.
    pub fn join(&self, inner: &Self) -> Self {
        Self([&self.0, &b"/"[..], &inner.0].concat())
    }

    /// This path from `folder`, if it lies below that.
    pub(crate) fn below(&self, folder: &Self) -> Option<Self> {
        Self::new(self.0.strip_prefix(folder.as_bytes())?.strip_prefix(b"/")?)
    }

    /// Whether this is `other` or lies below it.
    pub fn is_within(&self, other: &Self) -> bool {
        let rest = self.0.strip_prefix(other.as_bytes());
        rest.is_some_and(|rest| rest.first().is_none_or(|&b| b == b'/'))
    }

    /// Whether the file is documentation. A `.txt` file is not: it may list dependencies, or be a
    /// build script.
    pub fn is_prose(&self) -> bool {
        let extension = self.as_path().extension().unwrap_or_default();
        ["md", "rst", "adoc"]
            .iter()
            .any(|prose| extension.eq_ignore_ascii_case(prose))
    }

    /// Whether this is a closed run's bundle, which is no part of any run's work.
    pub fn is_bundle(&self) -> bool {
        let rest = self
            .0
            .strip_prefix(belay_records::Bundle::FOLDER.as_bytes());
        let name = rest.and_then(|rest| rest.strip_prefix(b"/"));
        name.is_some_and(|name| name.ends_with(b".json") && !name.contains(&b'/'))
    }

    /// The path after `prefix`, in double quotes with C escapes if it is not plain text.
    pub fn quoted_after(&self, prefix: &str) -> String {
        let is_plain = |c: char| !c.is_control() && !matches!(c, '"' | '\\');
        if let Ok(text) = self.0.to_str()
            && text.chars().all(is_plain)
            && text.trim() == text
        {
            return format!("{prefix}{text}");
        }
        let mut quoted = format!("\"{prefix}");
        for (start, end, c) in self.0.char_indices() {
            if is_plain(c) && c != char::REPLACEMENT_CHARACTER {
                quoted.push(c);
                continue;
            }
            for &byte in &self.0[start..end] {
                let _ = match byte {
                    b'"' | b'\\' | b'\n' | b'\t' | b'\r' => {
                        write!(quoted, "{}", byte.escape_ascii())
                    }
                    _ => write!(quoted, "\\{byte:03o}"),
                };
            }
        }
        quoted + "\""
    }
}

impl Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.quoted_after(""))
    }
}

/// In JSON a path is its text, or its quoted form if it is not UTF-8.
impl serde::Serialize for RepoPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.collect_str(self),
        }
    }
}

/// Whether a path names a folder, which affects how patterns match it and how git sorts it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PathKind {
    File,
    Folder,
}

impl PathKind {
    pub fn folder_if(is_folder: bool) -> Self {
        if is_folder { Self::Folder } else { Self::File }
    }

    pub fn is_folder(self) -> bool {
        self == Self::Folder
    }
}

pub(crate) fn os_path(bytes: &[u8]) -> &Path {
    belay_platform::path_from_bytes(bytes)
}

/// The paths a command was asked to act on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Selection {
    #[default]
    Everything,
    /// Only these files and folders.
    Only(Vec<RepoPath>),
}

impl Selection {
    pub fn includes(&self, path: &RepoPath) -> bool {
        match self {
            Self::Everything => true,
            Self::Only(roots) => roots.iter().any(|root| path.is_within(root)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(bytes: &[u8]) -> RepoPath {
        RepoPath::new(bytes).unwrap()
    }

    #[test]
    fn a_path_cannot_escape_or_enter_git() {
        for bad in ["", "/a", "a/", "a//b", "../a", "a/./b", "a/.git/x", "a\0"] {
            assert_eq!(RepoPath::new(bad), None, "{bad:?}");
        }
    }

    #[test]
    fn odd_names_are_quoted_as_git_reads_them() {
        assert_eq!(path("目录/a b".as_bytes()).to_string(), "目录/a b");
        assert_eq!(path(b" a").to_string(), "\" a\"");
        assert_eq!(path(b"\x1b[1m\n\xff").to_string(), r#""\033[1m\n\377""#);
    }

    #[test]
    fn a_folder_selects_its_content_and_not_its_namesakes() {
        let selection = Selection::Only(vec![path(b"src")]);
        assert!(selection.includes(&path(b"src/a")));
        assert!(!selection.includes(&path(b"src2")));
    }
}
