//! Looking through exact bytes before they leave the machine.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};

use belay_records::{Digest, Hasher, Redaction};
use belay_worktree::{RepoPath, Snapshot};
use serde::Serialize;

use crate::review::is_environment_file;
use crate::{Result, Workspace};

/// In a larger file, a secret is found without its line.
const TEXT_LIMIT: usize = 16 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Secret {
    pub path: String,
    /// `None` where any of it may be one, as in a `.env` file.
    pub line: Option<usize>,
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// Hashes what is left after redaction, and keeps the start of the original.
struct Sieve<'a> {
    redaction: Redaction<'a>,
    clean: Hasher,
    start: Vec<u8>,
}

impl Write for Sieve<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut clean = Vec::new();
        self.redaction.push(bytes, &mut clean);
        self.clean.update(&clean);
        self.start
            .extend(&bytes[..bytes.len().min(TEXT_LIMIT - self.start.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Workspace {
    /// What `base` has at the same path is no secret of the run's: the receiver needs that commit anyway.
    pub(super) fn secret_in(
        &self,
        path: &RepoPath,
        blob: Digest,
        base: &Snapshot,
    ) -> Result<Option<Secret>> {
        let mut sieve = Sieve {
            redaction: self.redactor()?.stream(),
            clean: Hasher::default(),
            start: Vec::new(),
        };
        self.store().copy_blob(&blob, &mut sieve)?;
        let (
            Sieve {
                redaction,
                mut clean,
                start,
            },
            mut rest,
        ) = (sieve, Vec::new());
        redaction.finish(&mut rest);
        clean.update(&rest);
        let is_environment = is_environment_file(path.as_path());
        if clean.finish() == blob && !is_environment {
            return Ok(None);
        }
        let secret = |line| Secret {
            path: path.to_string(),
            line,
        };
        if start.len() == TEXT_LIMIT {
            return Ok(Some(secret(None)));
        }
        let known = self
            .objects()
            .text_at(base, path)
            .ok()
            .flatten()
            .unwrap_or_default();
        let (known, text) = (
            String::from_utf8_lossy(&known),
            String::from_utf8_lossy(&start),
        );
        let known: HashSet<_> = known.lines().collect();
        let is_new = |line: &str| !line.trim().is_empty() && !known.contains(line);
        let line = self
            .secret_lines(&text)?
            .into_iter()
            .find(|(_, line)| is_new(line));
        Ok(match line {
            Some((number, _)) => Some(secret(Some(number))),
            None if is_environment => text.lines().any(is_new).then(|| secret(None)),
            // Only its exact bytes show it.
            None => (text.as_bytes() != start).then(|| secret(None)),
        })
    }

    /// Each with its number.
    pub(super) fn secret_lines<'a>(&self, text: &'a str) -> Result<Vec<(usize, &'a str)>> {
        let redacted = self.redactor()?.lines(text);
        let mut clean = redacted.lines();
        Ok((1..)
            .zip(text.lines())
            .filter(|(_, line)| clean.next() != Some(line))
            .collect())
    }
}
