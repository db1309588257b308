//! Checking that a finding points at something, and keeping the lines around it.

use super::Dossier;
use crate::names::SubjectKind;
use crate::{HostError, Raised, SourceLine, Subject};

const LINES_AROUND: u32 = 2;
const LINE_LIMIT: usize = 240;

impl Dossier {
    /// Sets the finding's `unanchored` and `source`, and spells its path as the snapshot does.
    pub(crate) fn anchor(
        &self,
        subject: &dyn Subject,
        finding: &mut Raised,
    ) -> Result<(), HostError> {
        let old_source = std::mem::take(&mut finding.source);
        finding.unanchored = true;
        let Some((path, lines)) = self.find(subject, finding.path.as_deref())? else {
            return Ok(());
        };
        finding.path = Some(path);
        let Some(mut line) = finding.line else {
            finding.unanchored = false;
            return Ok(());
        };
        // The line of an earlier round's finding may have moved.
        if let Some(old) = old_source.iter().find(|old| old.line == line) {
            let same = lines.iter().filter(|new| shorten(&new.text) == old.text);
            line = same
                .map(|new| new.line)
                .min_by_key(|new| new.abs_diff(line))
                .unwrap_or(line);
            finding.line = Some(line);
        }
        // A file that was deleted or emptied has no line left to point at.
        finding.unanchored = !lines.is_empty() && lines.iter().all(|other| other.line != line);
        if !finding.unanchored {
            let around = lines
                .into_iter()
                .filter(|other| other.line.abs_diff(line) <= LINES_AROUND);
            finding.source = around
                .map(|other| SourceLine {
                    text: shorten(&other.text),
                    ..other
                })
                .collect();
        }
        Ok(())
    }

    fn find(
        &self,
        subject: &dyn Subject,
        path: Option<&str>,
    ) -> Result<Option<(String, Vec<SourceLine>)>, HostError> {
        let given = match (path, self.kind) {
            (None, SubjectKind::Document) => &self.name,
            (path, _) => path.unwrap_or_default(),
        };
        let bare = ["./", "a/", "b/"]
            .iter()
            .filter_map(|prefix| given.strip_prefix(prefix));
        // An agent may give the full path of its checkout.
        let changed = self.files.iter().map(|file| file.path.as_str());
        let inside =
            changed.filter(|path| given.starts_with('/') && given.ends_with(&format!("/{path}")));
        for path in [given]
            .into_iter()
            .chain(bare)
            .chain(inside.max_by_key(|path| path.len()))
        {
            let shown: Vec<_> = self.files.iter().filter(|file| file.path == path).collect();
            let is_in_snapshot = match self.kind {
                SubjectKind::Change => !self.excluded.iter().any(|excluded| excluded == path),
                SubjectKind::Document => shown.is_empty(),
                SubjectKind::Diff => false,
            };
            let text = is_in_snapshot
                .then(|| subject.file(path))
                .transpose()?
                .flatten();
            let whole = text.map(|text| {
                let mut file = super::File::document(path.to_owned(), &text);
                file.redact(str::to_owned);
                file
            });
            let files = whole.as_ref().map_or(shown, |file| vec![file]);
            if !files.is_empty() || self.excluded.iter().any(|excluded| excluded == path) {
                let lines = files.iter().flat_map(|file| &file.lines);
                let lines = lines.filter_map(|line| {
                    Some(SourceLine {
                        line: line.number?,
                        text: line.text.clone(),
                    })
                });
                return Ok(Some((path.to_owned(), lines.collect())));
            }
        }
        Ok(None)
    }
}

fn shorten(line: &str) -> String {
    if line.len() > LINE_LIMIT {
        format!("{}…", &line[..line.floor_char_boundary(LINE_LIMIT)])
    } else {
        line.to_owned()
    }
}
