//! Reading what is new in an agent's transcript, which is a file of JSON lines that only grows.
//!
//! The formats are the agents' own business, so a line that is not understood is skipped.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use belay_records::Digest;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{ModelCall, Usage};

/// How much of a transcript that was there before is read, for the totals that it has reached.
const LEAD_IN: u64 = 128 << 10;
/// A longer line is skipped. No line with a usage comes near it.
const LINE_LIMIT: u64 = 16 << 20;
/// How much of one file is read at a time. The rest is read the next time.
const READ_LIMIT: u64 = 256 << 20;
/// How many bytes the digest of a file's tail covers.
const TAIL: u64 = 1024;

/// The format of one agent's transcripts.
pub trait Transcripts {
    /// Parses one line, if it tells of a call or a cost.
    fn read_row(&self, line: &str, state: &mut FileState) -> Option<Row>;

    /// The transcripts of a conversation's subagents. Those from before `since` may be left out.
    fn subagent_transcripts(
        &self,
        main: &Path,
        conversation: &str,
        since: Timestamp,
    ) -> Vec<PathBuf>;
}

/// What one line of a transcript says.
#[derive(Debug, Clone)]
pub enum Row {
    Call(ModelCall),
    /// The agent's own figure for the whole conversation so far, and how much of it is new.
    Cost {
        total_usd: f64,
        added_usd: Option<f64>,
    },
}

/// How far one file has been read, and what its earlier lines mean for the later ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileState {
    offset: u64,
    /// The digest of the bytes just before `offset`, which tells whether the file was written anew.
    tail: Option<Digest>,
    /// True if calls were passed over, so that a total which was not seen is not zero.
    pub(crate) lacks_start: bool,
    pub(crate) model: Option<String>,
    /// The latest of the agent's running totals.
    pub(crate) total_usage: Option<Usage>,
    pub(crate) total_usd: Option<f64>,
    /// The id of the file's own conversation or subagent.
    pub(crate) thread: Option<String>,
    /// Lines up to this time repeat those of the conversation that this one was forked from.
    pub(crate) repeats_until: Option<Timestamp>,
}

/// How far a conversation's transcript has been read, with those of its subagents.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TranscriptCursor {
    pub path: PathBuf,
    main: FileState,
    subagents: BTreeMap<PathBuf, FileState>,
    read_at: Timestamp,
}

impl TranscriptCursor {
    /// A cursor that reads all of a conversation which began after `since`.
    pub fn at_start(path: PathBuf, since: Timestamp) -> Self {
        Self {
            path,
            main: FileState::default(),
            subagents: BTreeMap::new(),
            read_at: since,
        }
    }

    /// A cursor that reads only what is added from `now` on.
    pub fn at_end(format: &dyn Transcripts, path: PathBuf, now: Timestamp) -> Self {
        let mut cursor = Self::at_start(path, now);
        cursor.main.offset = size_of(&cursor.path).saturating_sub(LEAD_IN);
        cursor.main.lacks_start = cursor.main.offset > 0;
        let mut ends_with_call = false;
        let _ = read_file(format, &cursor.path, &mut cursor.main, &mut |row| {
            ends_with_call = matches!(row, Row::Call(_))
        });
        // The agent's next figure may cover these calls too, so it cannot be told what is new in it.
        if ends_with_call {
            (cursor.main.lacks_start, cursor.main.total_usd) = (true, None);
        }
        cursor
    }

    /// Whether a file that is known to belong to the conversation has more to read.
    pub fn has_grown(&self) -> bool {
        let mut files = self.subagents.iter().chain([(&self.path, &self.main)]);
        files.any(|(path, state)| size_of(path) > state.offset)
    }

    /// Reads the new lines. A file that cannot be read has none yet. The subagents' calls come first,
    /// since a cost covers those too.
    pub fn read_new(
        &mut self,
        format: &dyn Transcripts,
        conversation: &str,
        now: Timestamp,
    ) -> Vec<Row> {
        let mut rows = Vec::new();
        for path in format.subagent_transcripts(&self.path, conversation, self.read_at) {
            self.subagents.entry(path).or_default();
        }
        for (path, state) in &mut self.subagents {
            let _ = read_file(format, path, state, &mut |row| {
                if let Row::Call(call) = row {
                    rows.push(Row::Call(ModelCall {
                        is_subagent: true,
                        ..call
                    }));
                }
            });
        }
        self.read_at = now;
        let _ = read_file(format, &self.path, &mut self.main, &mut |row| {
            rows.push(row)
        });
        rows
    }
}

/// The size of a plain file, and 0 for anything else. Opening a pipe would wait for ever.
fn size_of(path: &Path) -> u64 {
    let meta = path.metadata().ok().filter(fs::Metadata::is_file);
    meta.map_or(0, |meta| meta.len())
}

/// Reads the whole lines after `state`. A last line that is not yet JSON is still being written.
fn read_file(
    format: &dyn Transcripts,
    path: &Path,
    state: &mut FileState,
    visit: &mut dyn FnMut(Row),
) -> io::Result<()> {
    if size_of(path) == 0 {
        return Ok(());
    }
    let mut file = File::open(path)?;
    if state.tail.is_some() && state.tail != tail_of(&mut file, state.offset).ok() {
        // The ids and times of its calls keep them from counting twice.
        *state = FileState::default();
    }
    file.seek(SeekFrom::Start(state.offset))?;
    let mut reader = BufReader::new((&file).take(READ_LIMIT));
    let mut line = Vec::new();
    loop {
        line.clear();
        let length = (&mut reader)
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut line)? as u64;
        if line.ends_with(b"\n") || serde_json::from_slice::<IgnoredAny>(&line).is_ok() {
            let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&line);
            format.read_row(&text, state).map(&mut *visit);
        } else if length < LINE_LIMIT {
            break;
        }
        state.offset += length;
    }
    state.tail = Some(tail_of(&mut file, state.offset)?);
    Ok(())
}

fn tail_of(file: &mut File, offset: u64) -> io::Result<Digest> {
    let mut tail = vec![0; TAIL.min(offset) as usize];
    file.seek(SeekFrom::Start(offset - tail.len() as u64))?;
    file.read_exact(&mut tail)?;
    Ok(Digest::of(&tail))
}

/// The `.jsonl` files in `folder` and up to `depth` levels below it, compressed ones too.
pub(crate) fn json_lines_in(folder: &Path, depth: u8) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if [".jsonl", ".jsonl.zst"].iter().any(|ending| {
            path.as_os_str()
                .as_encoded_bytes()
                .ends_with(ending.as_bytes())
        }) {
            files.push(path);
        } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(json_lines_in(&path, depth - 1));
        }
    }
    files
}
