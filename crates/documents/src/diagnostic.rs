//! What is wrong with a file, and where.

use std::{fmt, io};

use belay_records::internal::text;
use belay_records::{DocumentKind, Problem, ProblemCode, codes};
use serde::Serialize;

use crate::position::TextPosition;

/// The most bytes of a JSON Pointer that are kept. A key can be as long as its file, and every
/// diagnostic below that key would repeat it.
const POINTER_LIMIT: usize = 1000;

/// An error or a warning about a file, with its location and a hint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub file: String,
    /// The line and column count from 1, the column in characters. `None` means the whole file.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub kind: Option<DocumentKind>,
    pub pointer: Option<String>,
    pub severity: Severity,
    pub code: DiagnosticCode,
    pub message: String,
    pub hint: String,
}

codes! {
    /// Whether a diagnostic makes its document invalid.
    pub enum Severity: "severity" {
        Error = "error",
        Warning = "warning",
    }
}

/// The kind of a diagnostic: the text cannot be read as a document, or breaks its format's rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum DiagnosticCode {
    Reading(ReadingCode),
    Content(ProblemCode),
}

codes! {
    /// Why a text cannot be read as a document.
    pub enum ReadingCode: "reading problem" {
        Unreadable = "unreadable",
        Empty = "empty",
        Encoding = "encoding",
        TooLarge = "too_large",
        TooDeep = "too_deep",
        Syntax = "syntax",
        CutShort = "cut_short",
        DuplicateKey = "duplicate_key",
        Comment = "comment",
        TrailingComma = "trailing_comma",
        ConflictMarker = "conflict_marker",
        UnknownKind = "unknown_kind",
        /// Writing the repaired document would alter a value.
        NotRewritable = "not_rewritable",
    }
}

impl Diagnostic {
    /// An error about `file` as a whole.
    pub fn of_file(file: &str, code: ReadingCode, message: impl Into<String>, hint: &str) -> Self {
        Self {
            file: file.to_owned(),
            line: None,
            column: None,
            kind: None,
            pointer: None,
            severity: Severity::Error,
            code: DiagnosticCode::Reading(code),
            message: message.into(),
            hint: hint.to_owned(),
        }
    }

    pub(super) fn unreadable(file: &str, error: &io::Error) -> Self {
        Self::of_file(
            file,
            ReadingCode::Unreadable,
            format!("it cannot be used: {error}"),
            "Check the path and its permissions.",
        )
    }

    pub(super) fn of_problem(
        file: &str,
        kind: DocumentKind,
        problem: Problem,
        is_strict: bool,
    ) -> Self {
        Self {
            kind: Some(kind),
            pointer: Some(
                problem.pointer[..problem.pointer.floor_char_boundary(POINTER_LIMIT)].to_owned(),
            ),
            severity: if problem.code.is_warning() && !is_strict {
                Severity::Warning
            } else {
                Severity::Error
            },
            code: DiagnosticCode::Content(problem.code),
            ..Self::of_file(file, ReadingCode::Syntax, problem.message, &problem.hint)
        }
    }

    pub(super) fn at(self, place: TextPosition) -> Self {
        Self {
            line: place.line.try_into().ok(),
            column: place.column.try_into().ok(),
            ..self
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// `file:line:column`, as editors read it.
    pub fn place(&self) -> String {
        match self.line.zip(self.column) {
            Some((line, column)) => format!("{}:{line}:{column}", self.file),
            None => self.file.clone(),
        }
    }

    /// The message, after the pointer if there is one.
    pub fn statement(&self) -> String {
        match self.pointer.as_deref() {
            Some("") | None => self.message.clone(),
            Some(pointer) => format!("{}: {}", text::end_of(pointer, 200), self.message),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.statement())
    }
}
