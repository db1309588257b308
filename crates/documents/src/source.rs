//! The files that a command line names.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use crate::diagnostic::{Diagnostic, ReadingCode};

const LINES_EXTENSIONS: [&str; 2] = ["jsonl", "ndjson"];

/// A file, standard input, or text that has been read already.
#[derive(Debug, Clone)]
pub struct Source {
    /// The name for messages, as the person would type it.
    pub name: String,
    pub path: Option<PathBuf>,
    text: Option<String>,
}

impl Source {
    /// The file at `path`, which is relative to `dir`.
    pub fn file(dir: &Path, path: &Path) -> Self {
        Self {
            name: path.display().to_string(),
            path: Some(dir.join(path)),
            text: None,
        }
    }

    pub fn of_text(name: String, text: String) -> Self {
        Self {
            name,
            path: None,
            text: Some(text),
        }
    }

    /// The sources that one command-line argument names. `-` is standard input, and a folder stands
    /// for the JSON files below it, in name order.
    pub fn named(dir: &Path, path: &Path) -> Vec<Result<Self, Diagnostic>> {
        if path.as_os_str() == "-" {
            return vec![Ok(Self {
                name: "stdin".to_owned(),
                path: None,
                text: None,
            })];
        }
        let full = dir.join(path);
        if !full.is_dir() {
            return vec![Ok(Self::file(dir, path))];
        }
        let given = |found: &Path| path.join(found.strip_prefix(&full).unwrap_or(found));
        let is_searched = |entry: &DirEntry| entry.depth() == 0 || entry.file_name() != ".git";
        let entries = WalkDir::new(&full)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_searched);
        let found = entries.filter_map(|entry| match entry {
            // Opening a pipe would wait for ever.
            Ok(entry)
                if entry.file_type().is_file()
                    || entry.path().is_file()
                    || !entry.path().exists() =>
            {
                let source = Self::file(dir, &given(entry.path()));
                (source.has_extension("json") || source.is_named_as_lines()).then_some(Ok(source))
            }
            Ok(_) => None,
            Err(error) => {
                let name = given(error.path().unwrap_or(&full));
                Some(Err(Diagnostic::unreadable(
                    &name.display().to_string(),
                    &error.into(),
                )))
            }
        });
        let mut found: Vec<_> = found.collect();
        if found.is_empty() {
            let message = "this folder has no .json, .jsonl or .ndjson file";
            let hint = "Name other files one by one.";
            found.push(Err(Diagnostic::of_file(
                &path.display().to_string(),
                ReadingCode::Empty,
                message,
                hint,
            )));
        }
        found
    }

    pub fn is_stdin(&self) -> bool {
        self.path.is_none() && self.text.is_none()
    }

    fn has_extension(&self, wanted: &str) -> bool {
        Path::new(&self.name)
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
    }

    pub(super) fn is_named_as_lines(&self) -> bool {
        LINES_EXTENSIONS
            .iter()
            .any(|extension| self.has_extension(extension))
    }

    pub(super) fn open_bytes(&self) -> io::Result<Box<dyn Read>> {
        Ok(match (&self.path, &self.text) {
            (Some(path), _) => Box::new(File::open(path)?),
            (None, Some(text)) => Box::new(io::Cursor::new(text.clone())),
            (None, None) => Box::new(io::stdin()),
        })
    }

    /// Opens the source as UTF-8 without a byte order mark. UTF-16 that has a mark is converted.
    pub(super) fn open(&self) -> io::Result<impl BufRead + use<>> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        Ok(BufReader::new(
            decoder
                .utf8_passthru(true)
                .strip_bom(true)
                .build(self.open_bytes()?),
        ))
    }
}
