//! Reading the documents in a file, and locating their problems in its text.

use std::io::BufRead;

use belay_records::{DocumentKind, Problem};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::chunks::{Chunk, Chunks};
use crate::diagnostic::{Diagnostic, ReadingCode};
use crate::encoding::Encoding;
use crate::position::{self, TextPosition};
use crate::source::Source;
use crate::syntax;

/// How many of one document's problems are reported.
const PROBLEMS_LISTED: usize = 100;
/// How many diagnostics, or remarks of one kind, a command lists in all. It still counts the rest.
pub const REPORT_LIMIT: usize = 100_000;

/// Adds to `list` as many of `more` as [`REPORT_LIMIT`] allows.
pub fn report<T>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    let room = REPORT_LIMIT.saturating_sub(list.len());
    list.extend(more.into_iter().take(room));
}

/// A JSON value of a known kind, not yet validated.
pub struct Document<'a> {
    pub kind: DocumentKind,
    pub value: Value,
    /// The document's text as it was written.
    pub text: &'a str,
    file: &'a str,
    pub(crate) start: TextPosition,
}

/// A callback for each document of a file, or for the reason why a part of it is not a document.
pub type Visit<'v, E> = &'v mut dyn FnMut(Result<Document<'_>, Diagnostic>) -> Result<(), E>;

impl Source {
    /// Calls `visit` for each document, holding only one line of JSON Lines in memory. Only `visit`
    /// can fail: a bad file is passed to it as a [`Diagnostic`].
    pub fn read<E>(&self, kind: Option<DocumentKind>, visit: Visit<'_, E>) -> Result<(), E> {
        match self.open() {
            Ok(reader) => read(self, reader, kind, visit),
            Err(error) => visit(Err(Diagnostic::unreadable(&self.name, &error))),
        }
    }

    /// Reads a source that must hold exactly one valid document. The error is the first problem.
    pub fn only<T: DeserializeOwned>(&self, kind: DocumentKind) -> Result<T, Box<Diagnostic>> {
        let mut found = None;
        self.read(Some(kind), &mut |document| {
            let document = document?;
            if let Some(diagnostic) = document
                .diagnostics(false)
                .into_iter()
                .find(Diagnostic::is_error)
            {
                return Err(Box::new(diagnostic));
            }
            let typed = T::deserialize(&document.value)
                .map_err(|error| document.unwanted(error.to_string(), "Correct it."))?;
            match found.replace(typed) {
                Some(_) => Err(document
                    .unwanted(format!("it has more than one {kind}"), "Keep one.")
                    .into()),
                None => Ok(()),
            }
        })?;
        found.ok_or_else(|| {
            Diagnostic::of_file(
                &self.name,
                ReadingCode::Empty,
                "it has no document",
                "Write one.",
            )
            .into()
        })
    }
}

pub(crate) fn read<E>(
    source: &Source,
    reader: impl BufRead,
    kind: Option<DocumentKind>,
    visit: Visit<'_, E>,
) -> Result<(), E> {
    let file = source.name.as_str();
    let mut is_empty = true;
    for chunk in Chunks::new(reader, source) {
        let Chunk { text, start } = match chunk {
            Ok(chunk) => chunk,
            Err(diagnostic) => {
                is_empty = false;
                visit(Err(diagnostic))?;
                continue;
            }
        };
        if let Some(value) = syntax::lone_object(&text) {
            is_empty = false;
            visit(Document::recognise(file, &text, value, start, kind))?;
            continue;
        }
        // Each place is counted from the one before, or a long list would take quadratic time.
        let mut last = start;
        for piece in syntax::pieces(&text) {
            is_empty = false;
            let offset = piece.as_ref().map_or_else(
                |syntax_error| syntax_error.offset,
                |piece| position::offset_in(&text, piece),
            );
            let here = last.after(
                text.get(last.offset - start.offset..offset)
                    .unwrap_or_default(),
            );
            last = here;
            visit(
                piece
                    .map_err(|syntax_error| syntax_error.into_diagnostic(file, here))
                    .and_then(|text| Document::of(file, text, here, kind)),
            )?;
        }
    }
    if is_empty {
        visit(Err(Diagnostic::of_file(
            file,
            ReadingCode::Empty,
            "it has no document",
            "Check that whatever writes it has finished.",
        )))
    } else {
        Ok(())
    }
}

/// Decodes and parses `bytes`. Returns `None` unless they are exactly one JSON value.
pub fn parse_bytes(bytes: &[u8]) -> Option<Value> {
    syntax::parse_within_limit(&Encoding::decode(bytes)?.0).ok()
}

impl<'a> Document<'a> {
    fn of(
        file: &'a str,
        text: &'a str,
        start: TextPosition,
        kind: Option<DocumentKind>,
    ) -> Result<Self, Diagnostic> {
        let value = syntax::parse_within_limit(text).map_err(|syntax_error| {
            let place = start.after(&text[..syntax_error.offset]);
            syntax_error.into_diagnostic(file, place)
        })?;
        Self::recognise(file, text, value, start, kind)
    }

    fn recognise(
        file: &'a str,
        text: &'a str,
        value: Value,
        start: TextPosition,
        kind: Option<DocumentKind>,
    ) -> Result<Self, Diagnostic> {
        let Some(kind) = kind.or_else(|| DocumentKind::of(&value)) else {
            let message = "this is of no kind that Belay knows; `belay help schema` lists them";
            let hint = "Leave it out, or have `belay validate --kind KIND` say what it lacks.";
            return Err(
                Diagnostic::of_file(file, ReadingCode::UnknownKind, message, hint).at(start),
            );
        };
        Ok(Self {
            kind,
            value,
            text,
            file,
            start,
        })
    }

    /// The document's text with its lines joined. Numbers and escapes keep their spelling, and no
    /// string changes, since a JSON string cannot contain a line break.
    pub fn on_one_line(&self) -> String {
        self.text
            .split(['\n', '\r'])
            .map(|line| line.trim_matches([' ', '\t']))
            .collect()
    }

    /// An error at the start of this document, for a command that cannot use it.
    pub fn unwanted(&self, message: impl Into<String>, hint: &str) -> Diagnostic {
        Diagnostic::of_file(self.file, ReadingCode::UnknownKind, message, hint).at(self.start)
    }

    /// Validates the document, and lists its problems in text order. With `is_strict`, warnings are
    /// errors.
    pub fn diagnostics(&self, is_strict: bool) -> Vec<Diagnostic> {
        self.locate(belay_records::validate(self.kind, &self.value), is_strict)
    }

    /// Turns `problems` into diagnostics with a line and a column. A problem whose value is not in
    /// the text is placed at the nearest enclosing value.
    pub fn locate(&self, mut problems: Vec<Problem>, is_strict: bool) -> Vec<Diagnostic> {
        let unlisted = problems.len().saturating_sub(PROBLEMS_LISTED);
        problems.truncate(PROBLEMS_LISTED);
        let mut located: Vec<_> = position::offsets(self.text, &problems)
            .into_iter()
            .zip(problems)
            .collect();
        located.sort_by_key(|(offset, _)| *offset);
        let mut diagnostics = Vec::new();
        let mut last = self.start;
        for (offset, problem) in located {
            last = last.after(&self.text[last.offset - self.start.offset..offset]);
            diagnostics
                .push(Diagnostic::of_problem(self.file, self.kind, problem, is_strict).at(last));
        }
        if unlisted > 0
            && let Some(last) = diagnostics.last_mut()
        {
            last.hint += &format!(" This document has {unlisted} more.");
        }
        diagnostics
    }
}
