//! Renders a diff as HTML, one page at a time.

use std::borrow::Cow;
use std::ops::Range;

use belay_history::repo::Repo;
use belay_records::internal::text::count;
use belay_runs::inspect::Size;
use belay_runs::inspect::{self, Comparison, Point};
use belay_worktree::{Change, ChangeKind, Line, Patch};
use maud::{Markup, html};

use super::address::{self, with};
use super::highlight::Highlighter;
use super::parts::{class, pager, size};
use super::request::PageRequest;
use crate::failure::{Failure, Outcome};
use crate::ui::changes::tone;

/// The most files, and the most lines, on one page.
const FILES: usize = 50;
const LINES: usize = 1500;
/// The most bytes that are shown of one line.
const LINE_SHOWN: usize = 2000;

struct Row<'a> {
    kind: Line,
    /// The line's number in the old file, and in the new.
    numbers: [Option<u32>; 2],
    /// The line without its leading `+`, `-` or space, and without its line feed.
    bytes: &'a [u8],
}

enum Stop {
    PageIsFull,
    Failed(Failure),
}

impl From<belay_runs::Error> for Stop {
    fn from(error: belay_runs::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Renders the page that starts at the request's `file` and `line`. `base` is the address without
/// those parameters.
pub fn page_of(
    request: &PageRequest,
    repo: &Repo,
    comparison: Comparison,
    base: &str,
) -> Outcome<Markup> {
    let mut comparison = comparison.join_renames(repo)?;
    let total = comparison.changes.len();
    let first = request
        .optional::<usize>("file")?
        .unwrap_or(0)
        .min(total.saturating_sub(1));
    let first_line = request.optional("line")?.unwrap_or(0);
    comparison.changes = comparison
        .changes
        .into_iter()
        .skip(first)
        .take(FILES)
        .collect();

    let mut files = Vec::new();
    let mut room = LINES;
    let mut next = (first, first_line);
    let walked = inspect::each_patch(repo, &comparison, |change, patch| {
        let rows = rows(&patch);
        let side = |point, path| {
            let step = match point {
                Point::Base => Some(0),
                Point::Step(number) => Some(number),
                Point::Worktree => None,
            };
            address::why(repo.location.run.as_ref(), step, path)
        };
        let old_path = comparison.renames.get(&change.path).unwrap_or(&change.path);
        let writers = [
            side(comparison.from, old_path),
            side(comparison.to, &change.path),
        ];
        let shown = next.1.min(rows.len())..rows.len().min(next.1.saturating_add(room));
        files.push(file(
            next.0,
            name(&comparison, change),
            change,
            &patch,
            &rows,
            shown.clone(),
            &writers,
        ));
        room -= shown.len();
        next = if shown.end < rows.len() {
            (next.0, shown.end)
        } else {
            (next.0 + 1, 0)
        };
        if room == 0 {
            Err(Stop::PageIsFull)
        } else {
            Ok(())
        }
    });
    if let Err(Stop::Failed(failure)) = walked {
        return Err(failure);
    }
    let at = |(file, line): (usize, usize)| with(&with(base, "file", file), "line", line);
    let is_start = (first, first_line) == (0, 0);
    let links = || {
        pager([
            ("← First page", (!is_start).then(|| base.to_owned())),
            ("Next page →", (next.0 < total).then(|| at(next))),
        ])
    };
    let place = |number: usize| {
        if number < first + files.len() {
            format!("#file-{number}")
        } else {
            at((number, 0))
        }
    };
    Ok(html! {
        @if total > 1 {
            details.card.index open[total <= 8] {
                summary { (count(total, "file")) @if comparison.changes.len() < total { "; here from number " (first + 1) } }
                ul { @for (number, change) in (first..).zip(&comparison.changes) { li { span.path { (kind_letter(change.kind())) a href=(place(number)) { (name(&comparison, change)) } } } } }
            }
        }
        @for file in &files { (file) }
        (links())
    })
}

/// A file's path, after the one that it was renamed from.
fn name(comparison: &Comparison, change: &Change) -> String {
    match comparison.renames.get(&change.path) {
        Some(old) => format!("{old} → {}", change.path),
        None => change.path.to_string(),
    }
}

pub fn kind_letter(kind: ChangeKind) -> Markup {
    html! { abbr.kind.(class(tone(kind))) title=(kind) { (kind.as_str()[..1].to_uppercase()) } }
}

fn rows(patch: &Patch) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut next = [0u32; 2];
    for (kind, line) in &patch.lines {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let sides = match kind {
            Line::Context => [true, true],
            Line::Removed => [true, false],
            Line::Added => [false, true],
            Line::Header if !line.starts_with(b"old mode") && !line.starts_with(b"new mode") => {
                continue;
            }
            Line::Header | Line::Hunk | Line::Remark => [false, false],
        };
        if *kind == Line::Hunk {
            // @@ -12,3 +12,4 @@
            let header = String::from_utf8_lossy(line);
            next = ['-', '+'].map(|mark| {
                header
                    .split_once(mark)
                    .and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok())
                    .unwrap_or(0)
            });
        }
        let numbers = [0, 1].map(|side| sides[side].then_some(next[side]));
        next = [0, 1].map(|side| next[side] + u32::from(sides[side]));
        let bytes = if sides.contains(&true) {
            line.get(1..).unwrap_or_default()
        } else {
            line
        };
        rows.push(Row {
            kind: *kind,
            numbers,
            bytes,
        });
    }
    rows
}

impl Row<'_> {
    fn text(&self) -> Cow<'_, str> {
        let line = self.bytes.strip_suffix(b"\r").unwrap_or(self.bytes);
        String::from_utf8_lossy(&line[..line.len().min(LINE_SHOWN)])
    }
}

/// Renders one file's diff. `writers` has the pages that say who wrote its old and its new version.
fn file(
    number: usize,
    name: String,
    change: &Change,
    patch: &Patch,
    all: &[Row<'_>],
    shown: Range<usize>,
    writers: &[String; 2],
) -> Markup {
    let rows = &all[shown.clone()];
    let fresh = Highlighter::for_file(change.path.as_path());
    let mut old = fresh.clone();
    let mut new = fresh.clone();
    let has_return = |row: &Row<'_>| row.bytes.ends_with(b"\r");
    let has_mixed_endings = all
        .iter()
        .any(|row| row.numbers != [None; 2] && !has_return(row));
    let mut code = |row: &Row<'_>, marked| match row.kind {
        Line::Removed => old.line(&row.text(), marked),
        Line::Added => new.line(&row.text(), marked),
        Line::Context => {
            let line = new.line(&row.text(), marked);
            old = new.clone();
            line
        }
        Line::Hunk | Line::Header | Line::Remark => {
            if row.kind == Line::Hunk {
                (old, new) = (fresh.clone(), fresh.clone());
            }
            html! { (row.text()) }
        }
    };
    html! {
        section.card.file #{ "file-" (number) } {
            header {
                h2.path { (kind_letter(change.kind())) code { (name) } }
                @if shown.len() < all.len() { span.faint { "lines " (shown.start + 1) " to " (shown.end) " of the " (all.len()) " in its diff" } }
                @if all.iter().any(|row| row.numbers[1].is_some()) { a href=(writers[1]) { "Who wrote it" span.unseen { ": " (change.path) } } }
                (size(Size::of(patch)))
            }
            @if !rows.is_empty() {
                table.code {
                    @for (row, marked) in rows.iter().zip(differences(rows)) {
                        @let (class, mark) = match row.kind {
                            Line::Added => ("added", "+"),
                            Line::Removed => ("removed", "−"),
                            Line::Context => ("same", ""),
                            Line::Hunk | Line::Header | Line::Remark => ("hunk", ""),
                        };
                        tr class=(class) {
                            @for (number, page) in row.numbers.iter().zip(writers) {
                                td.number { @if let Some(number) = number { a href=(with(page, "line", number)) tabindex="-1" { (number) } } }
                            }
                            td.mark { (mark) }
                            td {
                                (code(row, marked))
                                @if row.bytes.len() > LINE_SHOWN + 1 { span.aside { "… " (row.bytes.len() - LINE_SHOWN) " more bytes" } }
                                @if has_mixed_endings && has_return(row) { span.aside { "CR" } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// For each row, the part in which it differs from the line that it replaces, or is replaced by.
fn differences(rows: &[Row<'_>]) -> Vec<Range<usize>> {
    let mut marked = vec![0..0; rows.len()];
    let blocks: Vec<_> = rows.chunk_by(|a, b| a.kind == b.kind).collect();
    let mut start = 0;
    for pair in blocks.windows(2) {
        let removed = pair[0];
        let added = pair[1];
        if (removed[0].kind, added[0].kind) == (Line::Removed, Line::Added)
            && removed.len() == added.len()
        {
            for (at, (old, new)) in (start..).zip(removed.iter().zip(added)) {
                [marked[at], marked[at + removed.len()]] = middles(&old.text(), &new.text());
            }
        }
        start += removed.len();
    }
    marked
}

/// The part of each line between their common prefix and suffix. Both are empty if the lines have
/// too little in common.
fn middles(old: &str, new: &str) -> [Range<usize>; 2] {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a.len_utf8())
            .sum()
    }
    let start = shared(old.chars().zip(new.chars()));
    let end = shared(old[start..].chars().rev().zip(new[start..].chars().rev()));
    let is_alike = (start + end) * 3 >= old.len().max(new.len());
    [old, new].map(|text| {
        if is_alike {
            start..text.len() - end
        } else {
            0..0
        }
    })
}
