//! Finding secrets in text, and taking them out.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use belay_documents::encoding::decode_lossy;
use belay_records::Redactor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::earlier_values::EarlierValues;
use super::env_files;
use super::private_content::{self, PrivateContent, is_between_words};
use crate::repo::Repo;
use crate::{Result, redaction};

const MARK: &str = "[redacted]";
/// A stream is searched in pieces of this size.
const PIECE: usize = 4 << 20;
/// How much of a line that is longer than a piece is searched again with the next.
const OVERLAP: usize = 16 << 10;

/// Removes what the [`Redactor`] does, and also the random values of the project's private files.
/// Creating one walks the worktree.
pub struct TextScreen {
    redactor: Redactor,
    values: HashSet<String>,
    earlier: EarlierValues,
}

/// Texts that look like secrets, each with the number of the first line that has it.
pub type Suspects = HashMap<String, usize>;

/// Redacts text for the journal, which a push sends as it is. Only text with a random word can have
/// a value of a private file, so only such text costs a walk of the worktree.
pub(super) fn redact_for_journal(repo: &Repo, text: &str) -> Result<String> {
    let clean = redaction::redact(repo, text)?;
    if private_content::random_words(&clean).next().is_none() {
        return Ok(clean);
    }
    Ok(TextScreen::new(repo)?.redact(&clean))
}

impl TextScreen {
    pub fn new(repo: &Repo) -> Result<Self> {
        let files = private_content::list(&repo.worktree)?;
        let sources = PrivateContent::on_disk(repo, &files, UNIX_EPOCH, |_| false)?;
        Self::with_values(repo, sources.values)
    }

    /// A screen for `values` and the `.env` files, for a caller that has read the private files.
    pub fn with_values(repo: &Repo, values: HashSet<String>) -> Result<Self> {
        let variables = env_files::all_variables(repo)?;
        Ok(Self {
            earlier: EarlierValues::with(repo, &variables)?,
            redactor: redaction::redactor(repo)?
                .clone()
                .with_private_variables(variables),
            values,
        })
    }

    /// A screen that knows only the `.env` files, and so costs no walk of the whole worktree.
    pub(crate) fn of_env_files(repo: &Repo) -> Result<Self> {
        Self::with_values(repo, HashSet::new())
    }

    /// Whether the screen has any value of a private file to search for.
    pub fn knows_values(&self) -> bool {
        !self.values.is_empty() || !self.earlier.is_empty()
    }

    fn is_value(&self, word: &str) -> bool {
        self.values.contains(word) || self.earlier.includes(word)
    }

    /// Replaces the secrets in `text`. Every line keeps its number.
    pub fn redact(&self, text: &str) -> String {
        let text = self.redactor.lines(text);
        if !self.has_value(&text) {
            return text;
        }
        let mut clean = String::with_capacity(text.len());
        for piece in text.split_inclusive(is_between_words) {
            let word = piece.trim_end_matches(is_between_words);
            clean += if self.is_value(word) { MARK } else { word };
            clean += &piece[word.len()..];
        }
        clean
    }

    fn has_value(&self, text: &str) -> bool {
        let mut words = text.split(is_between_words);
        self.knows_values() && words.any(|word| self.is_value(word))
    }

    /// Redacts every string in `document`.
    pub fn redact_document<T: Serialize + DeserializeOwned>(&self, document: &T) -> Result<T> {
        let mut value = serde_json::to_value(document)?;
        self.redact_json(&mut value);
        Ok(serde_json::from_value(value)?)
    }

    fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    self.redact_json(value);
                    // A password may be recognisable only by its key.
                    if let Value::String(text) = value
                        && !text.contains(MARK)
                        && !text.contains(char::is_whitespace)
                        && self.has_secret(&format!("\"{key}\": \"{text}\""))
                    {
                        MARK.clone_into(text);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn has_secret(&self, text: &str) -> bool {
        self.redact(text) != text
    }

    /// Whether what `write` writes has a value of a private file. It is for text that was redacted
    /// when it was stored.
    pub fn finds_value_in(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<bool> {
        let mut is_found = false;
        if self.knows_values() {
            each_piece(write, |_, text| is_found |= self.has_value(text))?;
        }
        Ok(is_found)
    }

    /// Adds the possible secrets in `text` to `suspects`. `first_line` is the text's first line
    /// number.
    pub fn add_suspects(&self, first_line: usize, text: &str, suspects: &mut Suspects) {
        let redacted = self.redact(text);
        let clean_lines = redacted.lines().chain(std::iter::repeat(""));
        for (number, (line, clean)) in (first_line..).zip(text.lines().zip(clean_lines)) {
            let removed = difference(line, clean).trim();
            if !removed.is_empty() {
                suspects.entry(removed.to_owned()).or_insert(number);
            }
        }
    }
}

/// `line` without the start and the end that it shares with `other`.
fn difference<'a>(line: &'a str, other: &str) -> &'a str {
    fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        let same = one.zip(other).take_while(|(a, b)| a == b);
        same.map(|(c, _)| c.len_utf8()).sum()
    }
    let start = shared(line.chars(), other.chars());
    let line = &line[start..];
    let other = &other[start..];
    &line[..line.len() - shared(line.chars().rev(), other.chars().rev())]
}

/// Hands what `write` writes to `visit` in pieces, each with the number of its first line.
pub fn each_piece(
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
    visit: impl FnMut(usize, &str),
) -> Result<()> {
    let mut pieces = Pieces {
        held: Vec::new(),
        line: 1,
        visit,
    };
    write(&mut pieces)?;
    (pieces.visit)(pieces.line, &decode_lossy(&pieces.held));
    Ok(())
}

struct Pieces<F> {
    held: Vec<u8>,
    line: usize,
    visit: F,
}

impl<F: FnMut(usize, &str)> Write for Pieces<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(PIECE - self.held.len())];
        self.held.extend(bytes);
        if self.held.len() == PIECE {
            let tail = PIECE - OVERLAP;
            let line_end = self.held[tail..].iter().rposition(|&byte| byte == b'\n');
            let (searched, done) = line_end.map_or((PIECE, tail), |at| (tail + at, tail + at));
            (self.visit)(self.line, &decode_lossy(&self.held[..searched]));
            self.line += self.held.drain(..done).filter(|&b| b == b'\n').count();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_across_the_end_of_a_piece_is_whole_in_one_and_has_its_line() {
        for filler in ["\n", " "] {
            let text = filler.repeat(PIECE - 3) + "needle\n";
            let mut lines = Vec::new();
            let write = |out: &mut dyn Write| {
                out.write_all(text.as_bytes()).unwrap();
                Ok(())
            };
            each_piece(write, |first, piece| {
                let before = piece.split_once("needle").map(|(before, _)| before);
                lines.extend(before.map(|before| first + before.matches('\n').count()));
            })
            .unwrap();
            assert_eq!(lines, [text.matches('\n').count()]);
        }
    }
}
