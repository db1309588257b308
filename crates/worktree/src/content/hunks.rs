//! Taking a change to a text file apart, so that a person can choose among its hunks.

use std::ops::Range;

use similar::{DiffTag, TextDiff};

use super::patch::{DIFF_TIMEOUT, lines};
use crate::git::filters::Filters;
use crate::{Change, Entry, File, Line, Objects, Patch, RepoPath, Result, Snapshot};

/// The edits by which a restore would turn one text into another. An edit is a run of changed
/// lines, and a hunk is a range of edits that are shown together.
pub struct Hunks {
    path: RepoPath,
    /// The file as it is now, and as the restore would leave it.
    files: [File; 2],
    texts: [Vec<u8>; 2],
    /// Each edit's lines in both texts.
    edits: Vec<[Range<usize>; 2]>,
}

impl Objects<'_> {
    /// The edits of `change`. `None` unless it alters the lines of a text file.
    pub fn hunks(&self, attributes: &Snapshot, change: &Change) -> Result<Option<Hunks>> {
        let files = match (change.before, change.after) {
            (Entry::File(now), Entry::File(restored)) if !now.is_link() && !restored.is_link() => {
                [now, restored]
            }
            _ => return Ok(None),
        };
        let mut filters = Filters::of_snapshot(self, attributes, [&change.path])?;
        let Some(texts) = self.texts(&mut filters, &change.path, files)? else {
            return Ok(None);
        };
        let [now, restored] = texts.each_ref().map(|text| lines(text));
        let diff = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_slices(&now, &restored);
        let differing = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        let edits = Vec::from_iter(differing.map(|op| [op.old_range(), op.new_range()]));
        let path = change.path.clone();
        Ok((!edits.is_empty()).then_some(Hunks {
            path,
            files,
            texts,
            edits,
        }))
    }

    /// Stores the file with only the edits in `chosen` made, which is sorted.
    pub fn with_edits(&self, hunks: &Hunks, chosen: &[usize]) -> Result<Entry> {
        let [file, restored_file] = hunks.files;
        if chosen.len() == hunks.edits.len() {
            return Ok(Entry::File(restored_file));
        }
        let [now, restored] = hunks.texts.each_ref().map(|text| lines(text));
        let mut text = Vec::new();
        let mut done = 0;
        for [old, new] in chosen.iter().filter_map(|edit| hunks.edits.get(*edit)) {
            text.extend(now[done..old.start].concat());
            text.extend(restored[new.clone()].concat());
            done = old.end;
        }
        text.extend(now[done..].concat());
        let content = self.store_text(&hunks.path, file, &text)?;
        Ok(Entry::File(File { content, ..file }))
    }
}

impl Hunks {
    /// The hunks as git groups them: edits whose context would touch are one.
    pub fn grouped(&self) -> Vec<Range<usize>> {
        let groups = self
            .edits
            .chunk_by(|[a, _], [b, _]| b.start - a.end <= 2 * Patch::USUAL_CONTEXT);
        let mut start = 0;
        let range = |group: &[_]| {
            start += group.len();
            start - group.len()..start
        };
        groups.map(range).collect()
    }

    /// One hunk, as the change that the restore takes back: what would go is shown as added.
    pub fn show(&self, hunk: Range<usize>) -> Patch {
        let [now, restored] = self.texts.each_ref().map(|text| lines(text));
        let edit = |index: Option<usize>| {
            index
                .and_then(|index| self.edits.get(index))
                .map(|[old, _]| old)
        };
        let mut patch = Patch::default();
        let mut push = |kind, prefix: &[u8], lines: &[&[u8]]| {
            let whole =
                |line: &&[u8]| [prefix, line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat();
            patch
                .lines
                .extend(lines.iter().map(|line| (kind, whole(line))));
        };
        let start = edit(Some(hunk.start)).map_or(0, |first| first.start);
        let heading = format!("{}, line {}", self.path, start + 1);
        push(Line::Hunk, b"@@ ", &[heading.as_bytes()]);
        let earliest = edit(hunk.start.checked_sub(1)).map_or(0, |earlier| earlier.end);
        let mut done = start.saturating_sub(Patch::USUAL_CONTEXT).max(earliest);
        for [old, new] in self.edits.get(hunk.clone()).unwrap_or_default() {
            push(Line::Context, b" ", &now[done..old.start]);
            push(Line::Removed, b"-", &restored[new.clone()]);
            push(Line::Added, b"+", &now[old.clone()]);
            done = old.end;
        }
        let latest = edit(Some(hunk.end)).map_or(now.len(), |later| later.start);
        push(
            Line::Context,
            b" ",
            &now[done..latest.min(done + Patch::USUAL_CONTEXT)],
        );
        patch
    }
}
