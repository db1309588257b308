//! Removes secrets from text before it is stored or sent.

mod assignments;
mod names;
mod patterns;
#[cfg(test)]
mod tests;
mod tokens;
mod values;
mod visible;

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::Regex;

use self::visible::Visible;
use crate::InvalidValue;

const MARK: &[u8] = b"[redacted]";
/// A stream holds back this much, so a secret up to this long is found wherever reads end.
const WINDOW: usize = 16 << 10;
/// A stream looks for secrets once it has this much.
const BATCH: usize = 256 << 10;
/// A stream keeps this much of what it has passed on, to tell where a word or a name starts.
const CONTEXT: usize = 128;
/// A shorter value is too likely to be an ordinary word or number.
const SHORTEST_VALUE: usize = 8;

/// A secret, and the text by which it was recognised.
struct Match {
    whole: Range<usize>,
    secret: Range<usize>,
}

impl Match {
    fn all_of(range: Range<usize>) -> Self {
        Self {
            whole: range.clone(),
            secret: range,
        }
    }

    /// A match of all the text, for when a search cannot be built: unsearched text may be unsafe.
    fn unsearchable(bytes: &[u8], start: usize) -> Self {
        Self::all_of(start..bytes.len())
    }
}

/// Removes tokens, private keys, passwords and chosen patterns. A value goes if its shape or its
/// name marks it as a secret, never for randomness alone, so hashes and ids stay.
///
/// ```
/// let redactor = belay_records::Redactor::new(std::env::vars(), &[])?;
/// assert_eq!(redactor.text("psql postgres://app:hunter2@db"), "psql postgres://app:[redacted]@db");
/// # Ok::<(), belay_records::InvalidValue>(())
/// ```
#[derive(Debug, Clone)]
pub struct Redactor {
    /// Values that are secrets wherever they stand.
    known: Vec<String>,
    /// Built for the first long text. Short text is searched for each value, which costs less.
    known_search: OnceLock<Option<AhoCorasick>>,
    patterns: Vec<Regex>,
}

impl Redactor {
    /// Also removes the values of the secret-looking variables in `environment`, and whatever
    /// matches one of the regular expressions in `patterns`.
    ///
    /// # Errors
    /// If a pattern is not a regular expression.
    pub fn new(
        environment: impl IntoIterator<Item = (String, String)>,
        patterns: &[String],
    ) -> Result<Self, InvalidValue> {
        let patterns = patterns
            .iter()
            .map(|pattern| patterns::compile(pattern, true));
        let mut redactor = Self {
            known: Vec::new(),
            known_search: OnceLock::new(),
            patterns: patterns.collect::<Result<_, _>>()?,
        };
        for (name, value) in environment {
            if names::is_secret_variable(&name) {
                redactor.add_known(&value);
            }
        }
        Ok(redactor)
    }

    /// Also removes the values of these variables from a private file such as `.env`, whatever
    /// they are called. Plain settings stay: a word, a number, a path, a host, a region.
    #[must_use]
    pub fn with_private_variables(
        mut self,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        for (name, value) in variables {
            for secret in values::private_parts(&name, &value) {
                self.add_known(secret);
            }
        }
        self.known_search.take();
        self
    }

    /// Adds a known secret. Each line counts alone, since a program may indent or prefix what it
    /// prints.
    fn add_known(&mut self, value: &str) {
        let is_distinctive = |line: &&str| line.len() >= SHORTEST_VALUE && !values::is_common(line);
        let lines = value.lines().map(str::trim).filter(is_distinctive);
        self.known.extend(lines.map(str::to_owned));
    }

    /// `text` without its secrets.
    pub fn text(&self, text: &str) -> String {
        self.stream().whole(text)
    }

    /// Like [`Self::text`], but every line keeps its number.
    pub fn lines(&self, text: &str) -> String {
        let mut stream = self.stream();
        stream.keeps_lines = true;
        stream.whole(text)
    }

    /// Starts redacting a stream of bytes that arrive in pieces.
    pub fn stream(&self) -> Redaction<'_> {
        Redaction {
            redactor: self,
            held: Vec::new(),
            context: 0,
            keeps_lines: false,
        }
    }

    /// Each match from `start` on, in the order of the secrets.
    fn find(&self, bytes: &[u8], start: usize) -> Vec<Match> {
        let mut found = self.find_as_written(bytes, start);
        if let Some(visible) = Visible::of(bytes) {
            let hidden = self.find_as_written(&visible.bytes, 0).into_iter();
            let hidden = hidden.map(|inner| Match {
                whole: visible.original(&inner.whole),
                secret: visible.original(&inner.secret),
            });
            found.extend(hidden.filter(|outer| outer.secret.start >= start));
        }
        found.sort_by_key(|found| found.secret.start);
        found
    }

    fn find_as_written(&self, bytes: &[u8], start: usize) -> Vec<Match> {
        let mut found = Vec::new();
        tokens::find(bytes, start, &mut found);
        assignments::find(bytes, start, &mut found);
        patterns::find_built_in(bytes, start, &mut found);
        for pattern in &self.patterns {
            patterns::find(pattern, bytes, start, &mut found);
        }
        self.find_known(bytes, start, &mut found);
        found
    }

    fn find_known(&self, bytes: &[u8], start: usize, found: &mut Vec<Match>) {
        let is_long = bytes.len() > patterns::SHORT_TEXT;
        let may_be_there = |value: &String| is_long || values::contains(bytes, value.as_bytes());
        if !self.known.iter().any(may_be_there) {
            return;
        }
        let search = self.known_search.get_or_init(|| {
            let mut builder = AhoCorasick::builder();
            // So that one value that starts another does not leave its tail.
            builder
                .match_kind(MatchKind::LeftmostLongest)
                .build(&self.known)
                .ok()
        });
        let Some(search) = search else {
            return found.push(Match::unsearchable(bytes, start));
        };
        let values = search.find_iter(&bytes[start..]);
        found.extend(values.map(|value| Match::all_of(start + value.start()..start + value.end())));
    }
}

/// A [`Redactor`] at work on one stream.
#[derive(Debug)]
pub struct Redaction<'a> {
    redactor: &'a Redactor,
    held: Vec<u8>,
    /// How many bytes of `held` were passed on already.
    context: usize,
    keeps_lines: bool,
}

impl Redaction<'_> {
    /// Takes the next piece, and appends to `clean` whatever is known to be safe.
    pub fn push(&mut self, bytes: &[u8], clean: &mut Vec<u8>) {
        self.held.extend_from_slice(bytes);
        if self.held.len() >= BATCH {
            self.release(self.held.len() - WINDOW, clean);
        }
    }

    /// Appends the rest to `clean`.
    pub fn finish(mut self, clean: &mut Vec<u8>) {
        self.release(self.held.len(), clean);
    }

    fn whole(mut self, text: &str) -> String {
        let mut clean = Vec::new();
        self.push(text.as_bytes(), &mut clean);
        self.finish(&mut clean);
        String::from_utf8_lossy(&clean).into_owned()
    }

    /// Redacts the held bytes up to about `end`, and appends them to `clean`.
    fn release(&mut self, mut end: usize, clean: &mut Vec<u8>) {
        let found = self.redactor.find(&self.held, self.context);
        // A match that lies across the end waits whole for the next round, unless it is huge.
        let wholes = found.iter().map(|found| &found.whole);
        while let Some(whole) = wholes
            .clone()
            .find(|whole| whole.start < end && end < whole.end)
        {
            if whole.start < BATCH / 2 {
                end = whole.end;
                break;
            }
            end = whole.start;
        }
        let mut passed = self.context;
        for Match { secret, .. } in found.iter().filter(|found| found.whole.start < end) {
            if secret.start >= passed {
                clean.extend_from_slice(&self.held[passed..secret.start]);
                clean.extend_from_slice(MARK);
            }
            let removed = self
                .held
                .get(passed.max(secret.start)..secret.end)
                .unwrap_or_default();
            clean.extend(visible::control_sequences(removed).flatten());
            if self.keeps_lines {
                clean.extend(removed.iter().filter(|&&byte| byte == b'\n'));
            }
            passed = passed.max(secret.end);
        }
        let end = end.max(passed);
        clean.extend_from_slice(&self.held[passed..end]);
        self.context = end.min(CONTEXT);
        self.held.drain(..end - self.context);
    }
}
