//! What a watcher and its clients say: one line of JSON each way.
//!
//! The watcher speaks first, with one byte. A hook sends its event only then, so a hook that has given
//! up waiting knows that the watcher will not record the event too.

use std::io::{self, BufRead, BufReader, Read, Write};

use belay_agents::event::{Event, Reply};
use belay_agents::process::LAUNCHER_VARIABLE;
use belay_platform::{FileStamp, processes};
use belay_records::{Digest, Hasher};
use belay_worktree::WatchProblem;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) const READY: u8 = b'\n';
/// The most bytes of a message. A hook handles a larger event itself.
const MESSAGE_LIMIT: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Record this event. The secrets among the hook's `variables` are to be redacted.
    Record {
        setup: Digest,
        event: Box<Event>,
        variables: Vec<(String, String)>,
    },
    /// A hook has recorded an event itself. There is no response.
    Heard {
        setup: Digest,
    },
    Status,
    /// There is no response.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Recorded {
    pub reply: Reply,
    /// What the person must be told.
    pub notices: Vec<String>,
}

/// How a running watcher stands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub process: u32,
    pub folders: usize,
    /// How many events it has recorded for hooks.
    pub events: u64,
    /// Why hooks scan by themselves, if they do.
    pub problem: Option<WatchProblem>,
    /// For each `auto` check that gave no result the last time, its name and the reason.
    pub failing_checks: Vec<(String, String)>,
}

/// A digest of all that makes this process record as it does: its executable, and the variables that
/// lead to settings and programs. A watcher stands in only for hooks with the same.
pub(super) fn setup() -> Option<Digest> {
    let mut hasher = Hasher::default();
    hasher.update(&executable_stamp()?.to_bytes());
    // The two executables can be of different releases.
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    hasher.update(processes::namespace().unwrap_or_default().as_bytes());
    let matters = |name: &[u8]| {
        [
            &b"HOME"[..],
            b"PATH",
            b"TMPDIR",
            b"XDG_CONFIG_HOME",
            b"XDG_STATE_HOME",
        ]
        .contains(&name)
            || name.starts_with(b"GIT_")
            || name.starts_with(b"BELAY_") && name != LAUNCHER_VARIABLE.as_bytes()
    };
    let mut variables =
        Vec::from_iter(std::env::vars_os().filter(|(name, _)| matters(name.as_encoded_bytes())));
    variables.sort();
    for part in variables.iter().flat_map(|(name, value)| [name, value]) {
        hasher.update(part.as_encoded_bytes());
        hasher.update(b"\0");
    }
    Some(hasher.finish())
}

/// The stamp of the file that this process was started from. `None` once that is deleted or replaced.
pub(super) fn executable_stamp() -> Option<FileStamp> {
    let stamp = FileStamp::of(&crate::executable::file().ok()?.metadata().ok()?);
    // A new hard link, as a package manager's cache makes, sets only the ctime.
    Some(FileStamp {
        changed: 0,
        ..stamp
    })
}

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    if line.len() as u64 > MESSAGE_LIMIT {
        Err(io::ErrorKind::InvalidInput.into())
    } else {
        Ok(line)
    }
}

pub(super) fn send(to: &mut dyn Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(&encode(message)?)
}

pub(super) fn receive<T: DeserializeOwned>(from: &mut dyn Read) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(from.take(MESSAGE_LIMIT)).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
