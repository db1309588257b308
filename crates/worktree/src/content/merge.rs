//! Three-way merges of one path.

use belay_records::Digest;
use similar::{MergeResolution, TextMerge};

use super::read::{TEXT_LIMIT, is_binary};
use crate::git::filters::Filters;
use crate::snapshot::entry::{Content, File, Mode, Raw};
use crate::{Change, Entry, Error, Objects, RepoPath, Result, Snapshot, disk};

impl Objects<'_> {
    /// `ours` with the change from `base` to `theirs` applied, or `None` on a conflict.
    pub(crate) fn merge(
        &self,
        filters: &mut Filters,
        path: &RepoPath,
        [base, ours, theirs]: [Entry; 3],
    ) -> Result<Option<Entry>> {
        if let Some(entry) = pick([base, ours, theirs], Entry::is_same) {
            return Ok(Some(entry));
        }
        let [Entry::File(base), Entry::File(ours), Entry::File(theirs)] = [base, ours, theirs]
        else {
            return Ok(None);
        };
        let files = [base, ours, theirs];
        let modes = files.map(|file| file.mode);
        if modes.contains(&Mode::Link) {
            return Ok(None);
        }
        let Some(mode) = pick(modes, Mode::eq) else {
            return Ok(None);
        };
        let content = match pick(files.map(|file| file.content), Content::same_bytes) {
            Some(content) => Some(content),
            None => self.merge_text(filters, path, files)?,
        };
        Ok(content.map(|content| Entry::File(File { mode, content })))
    }

    fn merge_text(
        &self,
        filters: &mut Filters,
        path: &RepoPath,
        files: [File; 3],
    ) -> Result<Option<Content>> {
        let Some([base, ours, theirs]) = self.texts(filters, path, files)? else {
            return Ok(None);
        };
        let Some(merged) = merge_lines(&base, &ours, &theirs) else {
            return Ok(None);
        };
        if merged == ours {
            return Ok(Some(files[1].content));
        }
        self.store_text(path, files[1], &merged).map(Some)
    }

    /// Stores `text` as the content of a file that replaces `like`, with its permissions.
    pub(crate) fn store_text(
        &self,
        path: &RepoPath,
        like: File,
        mut text: &[u8],
    ) -> Result<Content> {
        let (digest, size): (Digest, u64) = self.blobs.put(&mut text, None)?;
        let permissions = Entry::File(like).raw().map(|raw| raw.permissions);
        let permissions = permissions.or_else(|| disk::permissions(self.worktree, path));
        Ok(Content::Raw(Raw {
            digest,
            size,
            permissions: permissions.unwrap_or(0o644),
            git_id: None,
            round_trips: false,
            committed: false,
        }))
    }

    /// The contents of several versions of a file. `None` if one is binary or too large.
    pub(crate) fn texts<const N: usize>(
        &self,
        filters: &mut Filters,
        path: &RepoPath,
        files: [File; N],
    ) -> Result<Option<[Vec<u8>; N]>> {
        let mut texts = [const { Vec::new() }; N];
        for (text, file) in texts.iter_mut().zip(&files) {
            match self.content_up_to(TEXT_LIMIT, filters, path, file)? {
                Some(bytes) if !is_binary(&bytes) => *text = bytes,
                _ => return Ok(None),
            }
        }
        Ok(Some(texts))
    }
}

/// Whether a version of a file has a certain change in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Presence {
    Missing,
    /// Something else has changed in the same place.
    Unclear,
    Present,
}

/// Finds the [`Presence`] of a change by testing whether merging it in would alter anything.
pub(crate) struct PresenceTest<'a> {
    objects: &'a Objects<'a>,
    filters: Option<Filters>,
}

impl<'a> PresenceTest<'a> {
    pub fn new(objects: &'a Objects<'a>) -> Self {
        let filters = None;
        Self { objects, filters }
    }

    pub fn in_version(&mut self, version: Entry, change: &Change) -> Result<Presence> {
        if version.is_same_to_git(&change.after) {
            return Ok(Presence::Present);
        }
        if version.is_same_to_git(&change.before) {
            return Ok(Presence::Missing);
        }
        let files = match [change.before, version, change.after] {
            [Entry::File(base), Entry::File(ours), Entry::File(theirs)]
                if !base.content.same_bytes(&theirs.content) =>
            {
                [base, ours, theirs]
            }
            _ => return Ok(Presence::Unclear),
        };
        let filters = match &mut self.filters {
            Some(filters) => filters,
            none => none.insert(Filters::on_disk(self.objects.worktree)?),
        };
        let [base, ours, theirs] = match self.objects.texts(filters, &change.path, files) {
            Ok(Some(texts)) => texts,
            Ok(None) | Err(Error::ContentMissing(_)) => return Ok(Presence::Unclear),
            Err(error) => return Err(error),
        };
        Ok(match merge_lines(&base, &ours, &theirs) {
            Some(merged) if merged == ours => Presence::Present,
            Some(_) => Presence::Missing,
            None => Presence::Unclear,
        })
    }

    pub fn in_snapshot(&mut self, snapshot: &Snapshot, change: &Change) -> Result<Presence> {
        self.in_version(self.objects.entry(snapshot, &change.path)?, change)
    }

    pub fn has_all(&mut self, snapshot: &Snapshot, changes: &[Change]) -> Result<bool> {
        for change in changes {
            if self.in_snapshot(snapshot, change)? != Presence::Present {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The side that changed, if at most one did or both agree.
fn pick<T: Copy>([base, ours, theirs]: [T; 3], same: impl Fn(&T, &T) -> bool) -> Option<T> {
    if same(&base, &theirs) || same(&ours, &theirs) {
        Some(ours)
    } else {
        same(&base, &ours).then_some(theirs)
    }
}

fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let merge = TextMerge::from_lines(base, ours, theirs);
    let mut merged = Vec::new();
    for region in merge.regions() {
        let lines: Vec<_> = match region.resolution() {
            MergeResolution::Conflict => return None,
            MergeResolution::Theirs => region
                .theirs_range()
                .map(|n| merge.theirs_line(n))
                .collect(),
            _ => region.ours_range().map(|n| merge.ours_line(n)).collect(),
        };
        for line in lines {
            // Two sides that meet at an unended last line would be run together.
            if merged.last().is_some_and(|end| !b"\r\n".contains(end)) {
                return None;
            }
            merged.extend_from_slice(line?);
        }
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::merge_lines;

    #[test]
    fn changes_to_different_lines_are_both_kept_with_their_endings() {
        let merged = merge_lines(b"a\r\nb\r\nc\xff", b"A\r\nb\r\nc\xff", b"a\r\nb\r\nC");
        assert_eq!(merged.unwrap(), b"A\r\nb\r\nC");
    }

    #[test]
    fn changes_to_one_line_conflict() {
        assert_eq!(merge_lines(b"a\n", b"b\n", b"c\n"), None);
    }

    #[test]
    fn a_line_is_never_joined_to_an_unended_one() {
        assert_eq!(merge_lines(b"a\nb\n", b"a\nB", b"a\nb\nc\n"), None);
    }
}
