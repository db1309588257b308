//! Repairing the documents in a file, and leaving the rest of it as it is.

use std::convert::Infallible;
use std::io::Read;

use belay_records::{Remark, Repair};
use belay_worktree::{Line, Patch};
use serde::Serialize;

use crate::chunks::{SIZE_LIMIT, not_text, too_large};
use crate::diagnostic::{Diagnostic, ReadingCode};
use crate::document::{self, Document, report};
use crate::encoding::Encoding;
use crate::layout::{self, Layout};
use crate::source::Source;

/// The most lines that are diffed. A diff takes far more memory per line than a short line does.
const DIFF_LINE_LIMIT: usize = 1_000_000;

/// What repairing one file does.
#[derive(Debug, Default, Serialize)]
pub struct FileRepair {
    pub file: String,
    pub changes: Vec<LocatedRemark>,
    pub obstacles: Vec<LocatedRemark>,
    /// The errors that remain. A document that has any is left as it is.
    pub problems: Vec<Diagnostic>,
    #[serde(rename = "written")]
    pub is_written: bool,
    #[serde(skip)]
    pub patch: Patch,
}

/// A remark on one of a file's documents.
#[derive(Debug, Serialize)]
pub struct LocatedRemark {
    /// The line on which the document begins.
    pub line: usize,
    #[serde(flatten)]
    pub remark: Remark,
}

impl FileRepair {
    /// Works out the repair of `source`. With `writes`, it also replaces the file, atomically and
    /// in the encoding that it had.
    pub fn of(source: &Source, writes: bool) -> Self {
        let mut file_repair = Self {
            file: source.name.clone(),
            ..Self::default()
        };
        if let Err(diagnostic) = file_repair.attempt(source, writes) {
            file_repair.problems.push(diagnostic);
        }
        file_repair
    }

    /// The result for a file that could not be read.
    pub fn of_diagnostic(diagnostic: Diagnostic) -> Self {
        Self {
            file: diagnostic.file.clone(),
            problems: vec![diagnostic],
            ..Self::default()
        }
    }

    fn attempt(&mut self, source: &Source, writes: bool) -> Result<(), Diagnostic> {
        let file = &source.name;
        let mut bytes = Vec::new();
        let read = source
            .open_bytes()
            .and_then(|reader| reader.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes));
        let oversized = |message: &str| Diagnostic {
            message: format!("{message} over {} MiB", SIZE_LIMIT >> 20),
            hint: "Split it into smaller files.".to_owned(),
            ..too_large(file)
        };
        if read.map_err(|error| Diagnostic::unreadable(file, &error))? > SIZE_LIMIT {
            return Err(oversized("it is"));
        }
        let (before, encoding) = Encoding::decode(&bytes).ok_or_else(|| not_text(file))?;
        let after = self.repair_all(source, &before);
        if after.len() > SIZE_LIMIT {
            self.changes.clear();
            return Err(oversized("it would be"));
        }
        self.patch = patch(file, &before, &after);
        if writes
            && before != after
            && let Some(path) = source.path.as_deref()
        {
            belay_platform::edit_file(
                path,
                Some(&bytes),
                &encoding.encode(&after),
                belay_platform::Readers::Owner,
            )
            .map_err(|error| Diagnostic {
                message: format!("it cannot be replaced: {error}"),
                hint: "Check that you may write to its folder, and try again.".to_owned(),
                ..Diagnostic::unreadable(file, &error)
            })?;
            self.is_written = true;
        }
        Ok(())
    }

    fn repair_all(&mut self, source: &Source, before: &str) -> String {
        let mut after = String::new();
        let mut copied = 0;
        let Ok(()) =
            document::read::<Infallible>(source, before.as_bytes(), None, &mut |document| {
                match document {
                    // The whole file is refused, so there is no use in going on.
                    Ok(_) if after.len() > SIZE_LIMIT => {}
                    Ok(document) => {
                        if let Some(text) = self.repair(&document, before) {
                            after.extend([&before[copied..document.start.offset], &text]);
                            copied = document.start.offset + document.text.len();
                        }
                    }
                    Err(diagnostic) => report(&mut self.problems, [diagnostic]),
                }
                Ok(())
            });
        after + &before[copied..]
    }

    /// The document's new text, if it has changed and is valid.
    fn repair(&mut self, document: &Document<'_>, whole: &str) -> Option<String> {
        let Repair {
            document: repaired,
            changes,
            obstacles,
            ..
        } = belay_records::repair(document.kind, &document.value);
        let mut errors = belay_records::validate(document.kind, &repaired);
        errors.retain(|problem| !problem.code.is_warning());
        let line = document.start.line;
        let located = |remark| LocatedRemark { line, remark };
        report(&mut self.obstacles, obstacles.into_iter().map(located));
        if !errors.is_empty() || changes.is_empty() {
            report(&mut self.problems, document.locate(errors, false));
            return None;
        }
        let before = &whole[..document.start.offset];
        let margin = &before[before.trim_end_matches([' ', '\t']).len()..];
        let text = Layout::rewrite(&document.value, document.text, margin, &repaired);
        if let Some(what) = layout::lost(document.text, &text) {
            let message = format!("it has {what}, which would not be written back exactly");
            let hint = "Move or mend that value by hand first.";
            let diagnostic =
                Diagnostic::of_file(&self.file, ReadingCode::NotRewritable, message, hint);
            report(&mut self.problems, [diagnostic.at(document.start)]);
            return None;
        }
        report(&mut self.changes, changes.into_iter().map(located));
        Some(text)
    }
}

fn patch(file: &str, before: &str, after: &str) -> Patch {
    let is_long = |text: &str| text.lines().nth(DIFF_LINE_LIMIT).is_some();
    if before == after || !is_long(before) && !is_long(after) {
        return Patch::of_text(file, before, after);
    }
    let remark = format!("{file} changes, and has too many lines for a diff.\n");
    Patch {
        lines: vec![(Line::Remark, remark.into_bytes())],
        ..Patch::default()
    }
}
