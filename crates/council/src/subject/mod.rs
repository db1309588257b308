//! The subject of a review: its files and the context that the models are sent.

mod anchor;
mod diff;
mod endings;
mod incomplete;
pub(crate) mod split;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::names::SubjectKind;
use crate::{Finding, HostError, Name, Objection};

/// The subject of a round with its context. Everything in it is redacted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dossier {
    pub kind: SubjectKind,
    /// The name of the run, or of the file.
    pub name: String,
    pub stage: Name,
    pub round: u32,
    pub goal: Option<String>,
    /// What each fresh receipt says.
    pub checks: Vec<String>,
    pub files: Vec<File>,
    /// Changed files that the repository keeps from review.
    pub excluded: Vec<String>,
    #[serde(default)]
    pub screened: Screened,
    pub earlier: Vec<Earlier>,
    /// The strictest objection of the earlier rounds on this content.
    #[serde(default)]
    pub objection: Option<Objection>,
}

/// What the privacy screen found in the subject. The user is told, and no model is.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Screened {
    /// The private files that were not sent and are not a gap in the review, grouped by reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kept_home: BTreeMap<String, Vec<String>>,
    /// The places where the subject adds what looks like a secret, as `path:line`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
}

impl Screened {
    /// Notes a private file that is not sent, and whose absence is not a gap in the review.
    pub fn note_private(&mut self, why: &str, path: String) {
        self.kept_home.entry(why.to_owned()).or_default().push(path);
    }
}

/// A finding that the last round left open.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Earlier {
    pub finding: Finding,
    /// The round that left it open.
    pub round: u32,
    /// Whether anything has changed since, so that it can be reported fixed.
    pub has_changed: bool,
}

/// One file of the subject: the lines of its diff, or of a document.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    lines: Vec<Line>,
    /// Why its content, or some of it, cannot be shown.
    pub unshown: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Line {
    /// The line number in the new file.
    number: Option<u32>,
    /// `+`, `-` or a space; `None` for a header.
    mark: Option<char>,
    text: String,
}

/// The manifest's summary of the subject.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct About {
    pub kind: SubjectKind,
    pub name: String,
    pub stage: Name,
    pub round: u32,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    pub excluded: Vec<String>,
    /// The files that no reviewer can see in full, grouped by reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unshown: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    pub screened: Screened,
}

impl Dossier {
    pub(crate) fn about(&self) -> About {
        let lines = || self.files.iter().flat_map(|file| &file.lines);
        let marked = |mark| lines().filter(|line| line.mark == Some(mark)).count();
        let mut unshown: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in &self.files {
            if let Some(why) = &file.unshown {
                unshown
                    .entry(why.clone())
                    .or_default()
                    .push(file.path.clone());
            }
        }
        About {
            unshown,
            kind: self.kind,
            name: self.name.clone(),
            stage: self.stage.clone(),
            round: self.round,
            files: self.files.len(),
            added: marked('+'),
            removed: marked('-'),
            excluded: self.excluded.clone(),
            screened: self.screened.clone(),
        }
    }
}

impl File {
    /// Makes a file that shows all of `text`.
    pub fn document(path: String, text: &str) -> Self {
        let line = |(text, number): (&str, u32)| Line {
            number: Some(number),
            mark: Some(' '),
            text: text.to_owned(),
        };
        let lines = text.lines().zip(1..).map(line).collect();
        Self {
            path,
            lines,
            unshown: None,
        }
    }

    /// Whether the diff shows this line of the new file.
    pub fn shows_line(&self, number: u32) -> bool {
        self.lines.iter().any(|line| line.number == Some(number))
    }

    /// Whether a model would learn anything from this file.
    pub fn is_readable(&self) -> bool {
        self.unshown.is_none() || self.has_content()
    }

    /// Makes a file that shows only its name and `why`. It counts as a gap in the review.
    pub fn withheld(path: String, why: &str) -> Self {
        Self {
            unshown: Some(why.to_owned()),
            ..Self::withheld_deletion(path, why)
        }
    }

    /// Like [`Self::withheld`], for a deleted file, which is not a gap in the review.
    pub fn withheld_deletion(path: String, why: &str) -> Self {
        Self {
            path,
            lines: vec![Line::header(format!("Not shown: {why}"))],
            unshown: None,
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.header("deleted file").is_some()
    }

    /// The path that it was renamed or copied from.
    pub fn former_path(&self) -> Option<&str> {
        let path = self.header("rename from ").or(self.header("copy from "));
        path.map(|path| path.trim_matches('"'))
    }

    /// The added lines, each with its number in the new file.
    pub fn added_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        let added = self.lines.iter().filter(|line| line.mark == Some('+'));
        added.filter_map(|line| Some((line.number?, line.text.as_str())))
    }

    /// The text of the new file, as far as the diff shows it.
    pub fn new_text(&self) -> String {
        let shown = self.lines.iter().filter(|line| line.number.is_some());
        shown.flat_map(|line| [&line.text, "\n"]).collect()
    }

    fn has_content(&self) -> bool {
        self.lines.iter().any(|line| line.mark.is_some())
    }

    /// The rest of the header that begins with `start`.
    fn header(&self, start: &str) -> Option<&str> {
        let mut headers = self.lines.iter().filter(|line| line.mark.is_none());
        headers.find_map(|line| line.text.strip_prefix(start))
    }

    /// Redacts the lines with `clean`, which must keep their number, and hides key material.
    pub fn redact(&mut self, clean: impl Fn(&str) -> String) {
        let texts: Vec<_> = self.lines.iter().map(|line| line.text.as_str()).collect();
        let cleaned = clean(&texts.join("\n"));
        let mut texts = cleaned.split('\n');
        for line in &mut self.lines {
            line.text = match texts.next().unwrap_or_default() {
                text if is_key_material(text) => "[redacted]",
                text => text,
            }
            .to_owned();
        }
    }
}

impl Line {
    fn header(text: String) -> Self {
        let number = None;
        let mark = None;
        Self { number, mark, text }
    }
}

/// Whether `line` looks like the body of a private key, which a hunk can show without its header.
fn is_key_material(line: &str) -> bool {
    let line = line.trim();
    matches!(line.len(), 64 | 70 | 76)
        && line
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"+/=".contains(&b))
        && line.contains(char::is_uppercase)
        && line.contains(char::is_lowercase)
}

/// The files under review.
pub trait Subject {
    /// The redacted text of a file, if the snapshot has it.
    fn file(&self, path: &str) -> Result<Option<String>, HostError>;
    /// Creates a disposable copy of the files for agents to read. It lasts as long as `self`.
    fn checkout(&self) -> Result<PathBuf, HostError>;
    /// Removes secrets, including the providers' keys, and keeps the number of lines.
    fn redact(&self, text: &str) -> String;
}
