//! Standard output, through a pager once it would fill the terminal.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::process::{Child, Command, Stdio};

use belay_records::internal::text;
use serde::Serialize;

/// Where a command prints: standard output, a pager, or memory.
pub struct Output {
    sink: Sink,
    pub is_terminal: bool,
    is_closed: bool,
}

enum Sink {
    Direct(BufWriter<Stdout>),
    /// Output is buffered until it is known whether it fits in `rows` more lines.
    Undecided {
        held: Vec<u8>,
        rows: usize,
    },
    Pager(Child),
    /// A buffer that closes, as a pipe would, once it has `limit` bytes.
    Memory {
        bytes: Vec<u8>,
        limit: usize,
    },
}

impl Output {
    pub fn new() -> Self {
        Self {
            sink: Sink::Direct(BufWriter::new(io::stdout())),
            is_terminal: io::stdout().is_terminal(),
            is_closed: false,
        }
    }

    /// An output that keeps up to `limit` bytes for [`Self::take_memory`].
    pub fn into_memory(limit: usize) -> Self {
        Self {
            sink: Sink::Memory {
                bytes: Vec::new(),
                limit,
            },
            is_terminal: false,
            is_closed: false,
        }
    }

    pub fn take_memory(&mut self) -> Vec<u8> {
        match &mut self.sink {
            Sink::Memory { bytes, .. } => std::mem::take(bytes),
            _ => Vec::new(),
        }
    }

    /// Whether the reader has left, as `head` or a pager does once it has seen enough.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Uses a pager if the output turns out to fill the terminal. Call it before the first write.
    pub fn page_if_long(&mut self) {
        if self.is_terminal
            && let Some((_, rows)) = terminal_size::terminal_size_of(io::stdout())
        {
            let held = Vec::new();
            let rows = usize::from(rows.0);
            self.sink = Sink::Undecided { held, rows };
        }
    }

    pub fn columns(&self) -> usize {
        let size = terminal_size::terminal_size_of(io::stdout());
        size.map_or(100, |(columns, _)| usize::from(columns.0))
    }

    /// Prints what was held back, or waits for the person to leave the pager.
    pub fn finish(&mut self) -> io::Result<()> {
        match std::mem::replace(&mut self.sink, Self::new().sink) {
            Sink::Direct(mut out) => out.flush(),
            Sink::Memory { .. } => Ok(()),
            Sink::Undecided { held, .. } => io::stdout()
                .write_all(&held)
                .and_then(|()| io::stdout().flush()),
            Sink::Pager(mut pager) => {
                // Ctrl-C belongs to the pager, which would be left holding the terminal.
                belay_platform::signals::outlive_interrupts()?;
                pager.wait().map(drop)
            }
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match &mut self.sink {
            Sink::Direct(out) => out.write(bytes),
            Sink::Memory { bytes: kept, limit } => match *limit - kept.len() {
                0 => Err(io::ErrorKind::BrokenPipe.into()),
                room => kept.write(&bytes[..room.min(bytes.len())]),
            },
            Sink::Pager(pager) => pager.stdin.as_mut().map_or(Ok(0), |pipe| pipe.write(bytes)),
            Sink::Undecided { held, rows } => {
                held.extend(bytes);
                *rows = rows.saturating_sub(bytes.iter().filter(|&&byte| byte == b'\n').count());
                if *rows == 0 {
                    let held = std::mem::take(held);
                    self.sink = start_pager().map_or_else(|| Self::new().sink, Sink::Pager);
                    self.write_all(&held)?;
                }
                Ok(bytes.len())
            }
        };
        written.inspect_err(|error| self.is_closed |= error.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::Direct(out) => out.flush(),
            Sink::Undecided { .. } | Sink::Pager(_) | Sink::Memory { .. } => Ok(()),
        }
    }
}

/// Starts the user's pager. Returns `None` if paging is turned off or the pager is not installed.
fn start_pager() -> Option<Child> {
    let chosen = ["BELAY_PAGER", "PAGER"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    let words = shlex::split(chosen.as_deref().unwrap_or("less"))?;
    let (program, arguments) = words.split_first()?;
    let mut pager = Command::new(program);
    if std::env::var_os("LESS").is_none() {
        pager.env("LESS", "FRX");
    }
    pager.args(arguments).stdin(Stdio::piped()).spawn().ok()
}

pub fn write_json(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    write_json_text(out, &serde_json::to_string_pretty(document)?)?;
    writeln!(out)
}

/// Writes JSON text, escaping the characters that a terminal acts on and JSON leaves as they are.
pub fn write_json_text(out: &mut dyn Write, json: &str) -> io::Result<()> {
    let is_unsafe = |c: char| !matches!(c, '\n' | '\t') && text::is_unsafe(c);
    for piece in json.split_inclusive(is_unsafe) {
        match piece.chars().next_back().filter(|&last| is_unsafe(last)) {
            Some(last) => write!(
                out,
                "{}\\u{:04x}",
                piece.trim_end_matches(last),
                last as u32
            )?,
            None => out.write_all(piece.as_bytes())?,
        }
    }
    Ok(())
}
