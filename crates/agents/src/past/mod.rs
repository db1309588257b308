//! Reading the conversations that an agent had in the past, from the transcripts that it keeps.

mod edit;
mod json_lines;

use std::path::{Path, PathBuf};

use belay_records::internal::Agent;
use jiff::Timestamp;

pub use self::edit::{Edit, FileEdit, FileEditKind, Replacement};
pub(crate) use self::json_lines::{first_row, read_json_lines, tail};
use crate::event::ConversationId;
use crate::usage::Row;

/// Where one agent keeps its conversations, and how they are read.
pub trait Past {
    /// The conversations that began in one of the folders `roots`, or below.
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>>;

    /// What a transcript says, in order. It is read as the records are taken.
    fn records(&self, transcript: &Transcript) -> Records;
}

pub type Records = Box<dyn Iterator<Item = Record>>;

/// A conversation that an agent has kept.
#[derive(Debug, Clone)]
pub struct PastConversation {
    pub agent: Agent,
    pub id: ConversationId,
    /// The folder in which it began.
    pub dir: PathBuf,
    pub transcript: Transcript,
    pub subagents: Vec<Transcript>,
}

/// The record of one conversation, or of one subagent's part in it.
#[derive(Debug, Clone)]
pub struct Transcript {
    pub path: PathBuf,
    /// Which conversation is meant, if the file holds many.
    pub session: Option<String>,
    pub bytes: u64,
}

/// A file of an agent's that could not be read, and why.
#[derive(Debug, Clone)]
pub struct Unreadable {
    pub path: PathBuf,
    pub cause: String,
}

/// One thing that a transcript tells.
#[derive(Debug, Clone)]
pub struct Record {
    pub at: Option<Timestamp>,
    /// Its line in the file, if the file has lines.
    pub line: Option<u64>,
    /// How many bytes of the transcript have been read.
    pub bytes_read: u64,
    pub content: Content,
}

#[derive(Debug, Clone)]
pub enum Content {
    Prompt {
        /// The same in every conversation that has a copy of the prompt.
        id: Option<String>,
        text: String,
        branch: Option<String>,
    },
    /// Something that the agent said. The last in a turn is its reply.
    Reply(String),
    /// An edit that was carried out.
    Edit(Edit),
    Usage(Row),
    Fault(Fault),
}

/// Why a part of a transcript is of no use.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("a record is torn, or is no JSON object")]
    Torn,
    #[error("a record is over {} MiB", json_lines::LINE_LIMIT >> 20)]
    TooLong,
    #[error("a record is of the unknown kind `{0}`")]
    UnknownKind(String),
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

impl Fault {
    pub(crate) fn unknown(kind: &str) -> Content {
        Content::Fault(Self::UnknownKind(belay_records::internal::text::one_line(
            kind, 40,
        )))
    }

    /// The records of a transcript that cannot be opened.
    pub(crate) fn unreadable(cause: impl ToString) -> Records {
        let content = Content::Fault(Self::Unreadable(cause.to_string()));
        Box::new(
            [Record {
                at: None,
                line: None,
                bytes_read: 0,
                content,
            }]
            .into_iter(),
        )
    }
}

impl Transcript {
    /// A transcript that has a file to itself.
    pub(crate) fn of_file(path: PathBuf) -> Self {
        let bytes = path.metadata().map_or(0, |meta| meta.len());
        Self {
            path,
            session: None,
            bytes,
        }
    }
}

impl PastConversation {
    /// The size of all its transcripts.
    pub fn bytes(&self) -> u64 {
        self.transcript.bytes + self.subagents.iter().map(|it| it.bytes).sum::<u64>()
    }
}

/// Whether `dir`, which may be gone or reached through a link, is in one of `roots`.
pub(crate) fn is_within(dir: &Path, roots: &[PathBuf]) -> bool {
    let real = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    roots.iter().any(|root| real.starts_with(root))
}
