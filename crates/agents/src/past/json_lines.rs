//! Reading a transcript that is a file of JSON lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use super::{Content, Fault, Record, Records};
use crate::hooks::Payload;

/// A longer line is passed over, so that memory stays bounded.
pub(super) const LINE_LIMIT: u64 = 16 << 20;
/// How many rows from the start may say whose a transcript is.
const HEAD_ROWS: usize = 200;

/// The lines of a file, with their numbers.
struct Lines {
    reader: BufReader<Box<dyn Read>>,
    number: u64,
    bytes_read: u64,
    has_failed: bool,
}

impl Lines {
    fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is no plain file"));
        }
        let file = File::open(path)?;
        let source: Box<dyn Read> = if path.extension().is_some_and(|it| it == "zst") {
            Box::new(zstd::Decoder::new(file)?)
        } else {
            Box::new(file)
        };
        Ok(Self {
            reader: BufReader::new(source),
            number: 0,
            bytes_read: 0,
            has_failed: false,
        })
    }

    fn read_line(&mut self) -> io::Result<Option<Result<String, Fault>>> {
        let mut line = Vec::new();
        let length = (&mut self.reader)
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut line)? as u64;
        self.number += 1;
        self.bytes_read += length;
        if length == LINE_LIMIT && !line.ends_with(b"\n") {
            self.bytes_read += self.reader.skip_until(b'\n')? as u64;
            return Ok(Some(Err(Fault::TooLong)));
        }
        Ok((length > 0).then(|| {
            Ok(encoding_rs::UTF_8
                .decode_with_bom_removal(&line)
                .0
                .into_owned())
        }))
    }
}

impl Iterator for Lines {
    type Item = Result<String, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.read_line().unwrap_or_else(|error| {
            self.has_failed = true;
            Some(Err(Fault::Unreadable(error.to_string())))
        })
    }
}

/// The records of the file at `path`. `parse` gets each row as text and as an object.
pub(crate) fn read_json_lines(
    path: &Path,
    mut parse: impl FnMut(&str, &Payload<'_>) -> Vec<Content> + 'static,
) -> Records {
    let mut lines = match Lines::open(path) {
        Ok(lines) => lines,
        Err(error) => return Fault::unreadable(error),
    };
    let rows = std::iter::from_fn(move || {
        let (at, contents) = match lines.next()? {
            Ok(text) if text.trim().is_empty() => (None, Vec::new()),
            Ok(text) => match Payload::parse(&text) {
                Ok(row) => (row.get("timestamp"), parse(&text, &row)),
                Err(_) => (None, vec![Content::Fault(Fault::Torn)]),
            },
            Err(fault) => (None, vec![Content::Fault(fault)]),
        };
        let (line, bytes_read) = (Some(lines.number), lines.bytes_read);
        Some(contents.into_iter().map(move |content| Record {
            at,
            line,
            bytes_read,
            content,
        }))
    });
    Box::new(rows.flatten())
}

/// What `read` makes of the first of the file's opening rows that it makes anything of.
pub(crate) fn first_row<T>(path: &Path, read: impl Fn(&Payload<'_>) -> Option<T>) -> Option<T> {
    let mut rows = Lines::open(path).ok()?.take(HEAD_ROWS).flatten();
    rows.find_map(|text| read(&Payload::parse(&text).ok()?))
}

/// The last `bytes` of a transcript, which may begin inside a row.
pub(crate) fn tail(path: &Path, bytes: u64) -> Option<String> {
    let size = path.metadata().ok().filter(|meta| meta.is_file())?.len();
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(size.saturating_sub(bytes)))
        .ok()?;
    let mut tail = Vec::new();
    file.take(bytes).read_to_end(&mut tail).ok()?;
    Some(String::from_utf8_lossy(&tail).into_owned())
}
