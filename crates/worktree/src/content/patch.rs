//! Changes as unified diffs that `git apply` reads.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::read::{TEXT_LIMIT, is_binary};
use crate::Renames;
use crate::git::filters::Filters;
use crate::snapshot::entry::Mode;
use crate::{Change, Entry, Objects, RepoPath, Result, SkipReason, Snapshot};

/// After this long the diff of one file is made coarser instead of slower.
pub(super) const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// The diff of one path.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patch {
    /// The lines, each with its prefix and its line ending.
    pub lines: Vec<(Line, Vec<u8>)>,
    /// One side was captured, but its content is no longer available.
    pub lacks_content: bool,
}

/// The kind of a line in a [`Patch`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Header,
    Hunk,
    Context,
    Added,
    Removed,
    /// Says why there are no lines to show, or that a line has no ending.
    Remark,
}

impl Objects<'_> {
    /// The diff of each of `changes`, computed as it is asked for.
    pub fn patches<'a>(
        &'a self,
        before: &Snapshot,
        after: &Snapshot,
        changes: &'a [Change],
        renames: &'a Renames,
        context: usize,
    ) -> Result<impl Iterator<Item = Result<Patch>> + 'a> {
        let paths = || changes.iter().map(|change| &change.path);
        let mut old = Filters::of_snapshot(self, before, paths().chain(renames.values()))?;
        let mut new = Filters::of_snapshot(self, after, paths())?;
        Ok(changes.iter().map(
            move |Change {
                      path,
                      before,
                      after,
                  }| {
                let old_path = renames.get(path).unwrap_or(path);
                let old = self.side(&mut old, old_path, before)?;
                let new = self.side(&mut new, path, after)?;
                let mut patch = Patch::default();
                let is_link =
                    |entry: &Entry| matches!(entry, Entry::File(f) if f.mode == Mode::Link);
                if old.mode.is_some() && new.mode.is_some() && is_link(before) != is_link(after) {
                    // Git writes a change of type as a deletion and an addition.
                    patch.add_file([path, path], &old, &Side::absent(), context);
                    patch.add_file([path, path], &Side::absent(), &new, context);
                } else {
                    patch.add_file([old_path, path], &old, &new, context);
                }
                Ok(patch)
            },
        ))
    }

    fn side(&self, filters: &mut Filters, path: &RepoPath, entry: &Entry) -> Result<Side> {
        let (mode, text) = match entry {
            Entry::Absent => return Ok(Side::absent()),
            Entry::Skipped(reason) => ("100644", Err(NoText::Skipped(*reason))),
            Entry::Repository { .. } => {
                ("160000", Err(NoText::Skipped(SkipReason::NestedRepository)))
            }
            Entry::Submodule { commit, dirty, .. } => {
                let suffix = if *dirty { "-dirty" } else { "" };
                (
                    "160000",
                    Ok(format!("Subproject commit {commit}{suffix}\n").into_bytes()),
                )
            }
            Entry::File(file) => {
                let text = match self.content_up_to(TEXT_LIMIT, filters, path, file) {
                    Ok(Some(bytes)) if is_binary(&bytes) => Err(NoText::Binary),
                    Ok(Some(bytes)) => Ok(bytes),
                    Ok(None) => Err(NoText::TooLarge),
                    Err(crate::Error::ContentMissing(_)) => Err(NoText::Missing),
                    Err(error) => return Err(error),
                };
                (file.mode.as_str(), text)
            }
        };
        let mode = Some(mode);
        Ok(Side {
            mode,
            text,
            identity: entry.identity(),
        })
    }
}

struct Side {
    mode: Option<&'static str>,
    identity: String,
    text: std::result::Result<Vec<u8>, NoText>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NoText {
    Binary,
    TooLarge,
    Skipped(SkipReason),
    Missing,
}

impl NoText {
    fn remark(self) -> String {
        match self {
            Self::Binary => "Binary files differ".to_owned(),
            Self::TooLarge => format!("Not compared: one is over {} MiB", TEXT_LIMIT >> 20),
            Self::Skipped(reason) => format!("Not captured: {}", reason.explanation()),
            Self::Missing => "Neither git nor the store has this content".to_owned(),
        }
    }
}

impl Side {
    fn absent() -> Self {
        let mode = None;
        let text = Ok(Vec::new());
        Self {
            mode,
            text,
            identity: Entry::Absent.identity(),
        }
    }
}

impl Patch {
    /// The unchanged lines that git shows around a change.
    pub const USUAL_CONTEXT: usize = 3;

    /// The diff of two texts. It is empty if they are the same.
    pub fn of_text(name: &str, before: &str, after: &str) -> Self {
        let mut patch = Self::default();
        if before != after {
            let name = name.replace('\n', "\\n");
            patch.push_line(Line::Header, format!("--- {name}"));
            patch.push_line(Line::Header, format!("+++ {name}"));
            patch.add_hunks(before.as_bytes(), after.as_bytes(), Self::USUAL_CONTEXT);
        }
        patch
    }

    pub fn to_text(&self) -> String {
        self.lines
            .iter()
            .map(|(_, bytes)| String::from_utf8_lossy(bytes))
            .collect()
    }

    /// Why the patch shows no lines although the content differs, if that is so.
    pub fn unshown(&self) -> Option<String> {
        let mut remarks = self.lines.iter().filter(|(kind, _)| *kind == Line::Remark);
        let (_, why) = remarks.find(|(_, text)| !text.starts_with(b"\\"))?;
        Some(String::from_utf8_lossy(why).trim_end().to_owned())
    }

    pub fn count(&self, kind: Line) -> usize {
        self.lines.iter().filter(|(line, _)| *line == kind).count()
    }

    fn push_line(&mut self, kind: Line, text: String) {
        self.lines.push((kind, (text + "\n").into_bytes()));
    }

    fn add_file(
        &mut self,
        [old_path, path]: [&RepoPath; 2],
        old: &Side,
        new: &Side,
        context: usize,
    ) {
        let a = old_path.quoted_after("a/");
        let b = path.quoted_after("b/");
        self.push_line(Line::Header, format!("diff --git {a} {b}"));
        match (old.mode, new.mode) {
            (None, Some(mode)) => self.push_line(Line::Header, format!("new file mode {mode}")),
            (Some(mode), None) => self.push_line(Line::Header, format!("deleted file mode {mode}")),
            (Some(old), Some(new)) if old != new => {
                self.push_line(Line::Header, format!("old mode {old}"));
                self.push_line(Line::Header, format!("new mode {new}"));
            }
            _ => {}
        }
        if old_path != path {
            self.push_line(
                Line::Header,
                format!("rename from {}", old_path.quoted_after("")),
            );
            self.push_line(Line::Header, format!("rename to {}", path.quoted_after("")));
        }
        match (&old.text, &new.text) {
            _ if old_path != path && old.identity == new.identity => {}
            (Err(why @ NoText::Missing), _) | (_, Err(why)) | (Err(why), _) => {
                self.lacks_content |= *why == NoText::Missing;
                // Without such a line, `git apply` would make an empty file of a new one.
                if *why != NoText::Binary {
                    self.push_line(Line::Header, format!("Files {a} and {b} differ"));
                }
                self.push_line(Line::Remark, why.remark());
            }
            (Ok(before), Ok(after)) if before != after => {
                let name = |side: &Side, name| side.mode.map_or("/dev/null".to_owned(), |_| name);
                self.push_line(Line::Header, format!("--- {}", name(old, a)));
                self.push_line(Line::Header, format!("+++ {}", name(new, b)));
                self.add_hunks(before, after, context);
            }
            _ => {}
        }
    }

    fn add_hunks(&mut self, before: &[u8], after: &[u8], context: usize) {
        let before = lines(before);
        let after = lines(after);
        let diff = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_slices(&before, &after);
        for hunk in diff.unified_diff().context_radius(context).iter_hunks() {
            self.push_line(Line::Hunk, hunk.header().to_string());
            for change in hunk.iter_changes() {
                let (kind, prefix) = match change.tag() {
                    ChangeTag::Equal => (Line::Context, b" "),
                    ChangeTag::Insert => (Line::Added, b"+"),
                    ChangeTag::Delete => (Line::Removed, b"-"),
                };
                let line: &[u8] = change.value();
                let ending: &[u8] = if line.ends_with(b"\n") { b"" } else { b"\n" };
                self.lines.push((kind, [prefix, line, ending].concat()));
                if !ending.is_empty() {
                    self.push_line(Line::Remark, "\\ No newline at end of file".to_owned());
                }
            }
        }
    }
}

/// Splits text into lines. As in git, only a line feed ends one.
pub(crate) fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}
