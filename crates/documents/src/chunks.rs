//! Splitting a stream into chunks to parse: one for each line of JSON Lines, or else one in all.

use std::io::{self, BufRead, Read};

use serde::de::IgnoredAny;

use crate::diagnostic::{Diagnostic, ReadingCode};
use crate::position::TextPosition;
use crate::source::Source;

pub(crate) const SIZE_LIMIT: usize = 64 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct Chunk {
    pub text: String,
    pub start: TextPosition,
}

pub(crate) struct Chunks<'a, R> {
    reader: R,
    source: &'a Source,
    /// Where the next line of the reader begins.
    next: TextPosition,
    /// A line that was read ahead to detect JSON Lines, and is yet to be returned.
    ahead: Option<(Vec<u8>, TextPosition)>,
    is_lines: bool,
    is_done: bool,
}

impl<'a, R: BufRead> Chunks<'a, R> {
    pub fn new(reader: R, source: &'a Source) -> Self {
        Self {
            reader,
            source,
            next: TextPosition::START,
            ahead: None,
            is_lines: false,
            is_done: false,
        }
    }

    /// Appends the next line that is not blank, and returns where that line begins. Blank ones are
    /// appended too once `bytes` has anything.
    fn read_line(&mut self, bytes: &mut Vec<u8>) -> io::Result<Option<TextPosition>> {
        loop {
            let before = bytes.len();
            let mut start = self.next;
            let room = (SIZE_LIMIT + 1).saturating_sub(before) as u64;
            let length = (&mut self.reader).take(room).read_until(b'\n', bytes)?;
            self.next = TextPosition {
                offset: start.offset + length,
                line: start.line + 1,
                column: 1,
            };
            // Concatenated files may each start with a byte order mark.
            if before == 0 && bytes.starts_with(BOM) {
                bytes.drain(..BOM.len());
                start.offset += BOM.len();
            }
            if length == 0 {
                return Ok(None);
            } else if !bytes[before..].trim_ascii().is_empty() || bytes.len() > SIZE_LIMIT {
                return Ok(Some(start));
            } else if before == 0 {
                bytes.clear();
            }
        }
    }

    fn read_chunk(&mut self) -> io::Result<Option<(Vec<u8>, TextPosition)>> {
        if let Some(line) = self.ahead.take() {
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        let Some(start) = self.read_line(&mut bytes)? else {
            return Ok(None);
        };
        if self.is_a_line(&bytes) {
            self.is_lines = true;
            if bytes.len() > SIZE_LIMIT && !bytes.ends_with(b"\n") {
                self.next.offset += self.reader.skip_until(b'\n')?;
            }
            return Ok(Some((bytes, start)));
        }
        let second = self.read_line(&mut bytes)?;
        if bytes.len() <= SIZE_LIMIT
            && let Some(second) = second
            && let (first, rest) = bytes.split_at(second.offset - start.offset)
            && self.is_a_damaged_line(first.trim_ascii(), rest)
        {
            self.is_lines = true;
            self.ahead = Some((bytes.split_off(first.len()), second));
        } else {
            let room = (SIZE_LIMIT + 1).saturating_sub(bytes.len()) as u64;
            (&mut self.reader).take(room).read_to_end(&mut bytes)?;
            self.is_done = true;
        }
        Ok(Some((bytes, start)))
    }

    /// Whether `line` is a record of JSON Lines, as far as can be told without the next line.
    fn is_a_line(&self, line: &[u8]) -> bool {
        let text = line.trim_ascii();
        if self.is_lines {
            // A lone `{` starts a pretty-printed document that was appended to the file.
            return text != b"{";
        }
        let may_go_on = matches!(text, [b'{' | b'[', ..]) && line.len() <= SIZE_LIMIT;
        is_whole(text) || self.source.is_named_as_lines() && !may_go_on
    }

    /// Whether `line` is a damaged record of JSON Lines, rather than the start of a longer
    /// document. Only the damaged line may be lost, even if it is the first.
    fn is_a_damaged_line(&self, line: &[u8], next: &[u8]) -> bool {
        if self.is_lines || self.source.is_named_as_lines() {
            return line != b"[" && !next.trim_ascii_start().starts_with(b"\"");
        }
        !line.starts_with(b"[") && next.starts_with(b"{") && is_whole(next)
    }
}

fn is_whole(line: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(line).is_ok()
}

pub(crate) fn too_large(file: &str) -> Diagnostic {
    let hint = "Put one document on each line, as JSON Lines; then the limit is for each line.";
    Diagnostic::of_file(
        file,
        ReadingCode::TooLarge,
        format!("it is over {} MiB", SIZE_LIMIT >> 20),
        hint,
    )
}

pub(crate) fn not_text(file: &str) -> Diagnostic {
    Diagnostic::of_file(
        file,
        ReadingCode::Encoding,
        "it is neither UTF-8, nor UTF-16 with a byte order mark",
        "Save it as UTF-8.",
    )
}

impl<R: BufRead> Iterator for Chunks<'_, R> {
    type Item = Result<Chunk, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let file = &self.source.name;
        Some(match self.read_chunk().transpose()? {
            Err(error) => {
                self.is_done = true;
                Err(Diagnostic::unreadable(file, &error))
            }
            Ok((bytes, start)) if bytes.len() > SIZE_LIMIT => Err(too_large(file).at(start)),
            Ok((bytes, start)) => decode(bytes, start).map_err(|place| not_text(file).at(place)),
        })
    }
}

/// Decodes a chunk as UTF-8. The error is the position of the first byte that is not text.
fn decode(mut bytes: Vec<u8>, start: TextPosition) -> Result<Chunk, TextPosition> {
    let kept = bytes
        .iter()
        .rposition(|byte| !byte.is_ascii_whitespace())
        .map_or(0, |last| last + 1);
    bytes.truncate(kept);
    // A cut line can end in half a character. Zeros at the start are UTF-16 without its mark.
    let valid = match std::str::from_utf8(&bytes) {
        Err(error) if error.error_len().is_some() => Err(error.valid_up_to()),
        _ => bytes
            .iter()
            .take(4)
            .position(|byte| *byte == 0)
            .map_or(Ok(()), Err),
    };
    match valid {
        Ok(()) => {
            let text = String::from_utf8(bytes)
                .unwrap_or_else(|cut| String::from_utf8_lossy(cut.as_bytes()).into_owned());
            Ok(Chunk { text, start })
        }
        Err(offset) => Err(start.after(&String::from_utf8_lossy(&bytes[..offset]))),
    }
}
