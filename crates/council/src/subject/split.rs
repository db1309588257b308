//! Splitting a change that is too large for a model: by file, and a large file by line.

use std::fmt::Write;
use std::ops::Range;

use super::{Dossier, File, Line};
use crate::Raised;

/// The tokens allowed for a line's number, and for a file's heading.
const LINE_TOKENS: usize = 3;
const HEADING_TOKENS: usize = 40;

/// Estimates tokens on the high side: code takes three to four bytes each, other scripts fewer.
pub(crate) fn tokens(text: &str) -> usize {
    let others = text.bytes().filter(|byte| !byte.is_ascii()).count();
    (text.len() + others).div_ceil(3)
}

/// The part of the change that one call is shown.
#[derive(Debug, Clone)]
pub(crate) struct Part<'a> {
    /// Empty for the whole change, else `1`, `2`…; the halves of `2` are `2.1` and `2.2`.
    pub name: String,
    /// True for the first part, which also gets the findings that are in no changed file.
    pub is_first: bool,
    dossier: &'a Dossier,
    /// Pairs of a file's index in the dossier and a range of its lines.
    slices: Vec<(usize, Range<usize>)>,
}

fn weight(lines: &[Line]) -> usize {
    lines
        .iter()
        .map(|line| tokens(&line.text) + LINE_TOKENS)
        .sum()
}

impl<'a> Part<'a> {
    pub fn whole(dossier: &'a Dossier) -> Self {
        let files = dossier.files.iter().enumerate();
        Self {
            name: String::new(),
            is_first: true,
            dossier,
            slices: files
                .map(|(index, file)| (index, 0..file.lines.len()))
                .collect(),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.name.is_empty()
    }

    fn pieces(&self) -> impl Iterator<Item = (&'a File, &'a [Line])> {
        let files = &self.dossier.files;
        let slices = self.slices.iter();
        slices.map(move |(index, range)| (&files[*index], &files[*index].lines[range.clone()]))
    }

    pub fn weight(&self) -> usize {
        self.pieces()
            .map(|(_, lines)| weight(lines) + HEADING_TOKENS)
            .sum()
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.pieces().map(|(file, _)| file.path.as_str())
    }

    /// Splits this into parts of at most `room` tokens, unless a single line is longer. No line is
    /// lost.
    pub fn split(&self, room: usize) -> Vec<Self> {
        let (mut groups, mut used): (Vec<Vec<_>>, usize) = (Vec::new(), 0);
        for (index, range) in &self.slices {
            let lines = &self.dossier.files[*index].lines;
            for chunk in chunks(lines, range.clone(), room.saturating_sub(HEADING_TOKENS)) {
                let size = weight(&lines[chunk.clone()]) + HEADING_TOKENS;
                match groups.last_mut().filter(|_| used + size <= room) {
                    Some(group) => group.push((*index, chunk)),
                    None => {
                        groups.push(vec![(*index, chunk)]);
                        used = 0;
                    }
                }
                used += size;
            }
        }
        if groups.len() <= 1 {
            return vec![self.clone()];
        }
        let part = |(slices, number): (Vec<_>, usize)| Self {
            name: format!("{}.{number}", self.name)
                .trim_start_matches('.')
                .to_owned(),
            is_first: self.is_first && number == 1,
            dossier: self.dossier,
            slices,
        };
        groups.into_iter().zip(1..).map(part).collect()
    }

    /// Whether `finding` is to be judged on this part. Exactly one part of a split says yes.
    pub fn holds(&self, finding: &Raised) -> bool {
        if self.is_whole() {
            return true;
        }
        let mut files = self.dossier.files.iter().enumerate();
        let Some((index, file)) = files.find(|(_, file)| Some(&file.path) == finding.path.as_ref())
        else {
            return self.is_first;
        };
        let distance = |line: &Line| {
            line.number
                .zip(finding.line)
                .map_or(u32::MAX, |(a, b)| a.abs_diff(b))
        };
        let nearest = (0..file.lines.len()).min_by_key(|at| distance(&file.lines[*at]));
        let has_it = |range: &Range<usize>| nearest.is_none_or(|at| range.contains(&at));
        self.slices
            .iter()
            .any(|(other, range)| *other == index && has_it(range))
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        for (file, lines) in self.pieces() {
            let share = if lines.len() < file.lines.len() {
                " (part of it)"
            } else {
                ""
            };
            let _ = writeln!(text, "=== {}{share}", file.path.escape_debug());
            for line in lines {
                let number = line
                    .number
                    .map(|number| number.to_string())
                    .unwrap_or_default();
                let _ = match line.mark {
                    Some(mark) => writeln!(text, "{number:>5} {mark}{}", line.text),
                    None => writeln!(text, "{}", line.text),
                };
            }
        }
        text
    }
}

/// Splits `range` into chunks of at most `room` tokens. There is always at least one.
fn chunks(lines: &[Line], range: Range<usize>, room: usize) -> Vec<Range<usize>> {
    let mut chunks = Vec::new();
    let mut start = range.start;
    let mut used = 0;
    for at in range.clone() {
        let size = weight(&lines[at..=at]);
        if used + size > room && at > start {
            chunks.push(start..at);
            (start, used) = (at, 0);
        }
        used += size;
    }
    chunks.push(start..range.end);
    chunks
}
