//! Prints lists of changed, skipped and unrestored files, and patches.

use std::io::{self, Write};

use belay_history::restore::Left;
use belay_runs::inspect::Size;
use belay_worktree::{Change, ChangeKind, Line, Patch, RepoPath, Skipped};

use super::{Cell, Output, Paint, Table, Tone};

/// The most files that a list shows. `--json` has them all.
const LISTED: usize = 20;

pub fn tone(kind: ChangeKind) -> Tone {
    match kind {
        ChangeKind::Added => Tone::Good,
        ChangeKind::Modified | ChangeKind::Skipped => Tone::Warn,
        ChangeKind::Deleted => Tone::Bad,
    }
}

/// Lists a sample of `total` changes in one line: `M src/a.rs, A b.rs and 4 more`.
pub fn inline(paint: Paint, sample: &[(ChangeKind, String)], total: usize) -> Cell {
    let file = |(kind, path): &(ChangeKind, String)| {
        let letter = kind.as_str()[..1].to_uppercase();
        Cell::join([paint.tone(tone(*kind), letter), paint.plain(path)], " ")
    };
    let files = Cell::join(sample.iter().map(file), ", ");
    match total.saturating_sub(sample.len()) {
        0 => files,
        more => Cell::join(
            [files, paint.tone(Tone::Faint, format!("and {more} more"))],
            " ",
        ),
    }
}

pub fn inline_changes(paint: Paint, changes: &[Change]) -> Cell {
    let sample = changes
        .iter()
        .take(3)
        .map(|c| (c.kind(), c.path.to_string()));
    inline(paint, &sample.collect::<Vec<_>>(), changes.len())
}

fn add_rows<T>(table: &mut Table, paint: Paint, items: &[T], row: impl Fn(&T) -> [Cell; 2]) {
    items
        .iter()
        .take(LISTED)
        .for_each(|item| table.row(row(item)));
    if let more @ 1.. = items.len().saturating_sub(LISTED) {
        table.row([
            Cell::default(),
            paint.tone(Tone::Faint, format!("and {more} more")),
        ]);
    }
}

fn with_reason(paint: Paint, path: impl std::fmt::Display, reason: &str) -> Cell {
    Cell::join(
        [
            paint.plain(path),
            paint.tone(Tone::Faint, format!("({reason})")),
        ],
        " ",
    )
}

/// The verb for what a restore does to a file with this kind of change.
pub fn restoring(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Added => "restore",
        ChangeKind::Deleted => "delete",
        ChangeKind::Modified | ChangeKind::Skipped => "revert",
    }
}

/// Adds a row for each file that a restore changes. Deletions come first, since a long list is cut.
pub fn add_restored(table: &mut Table, paint: Paint, changes: &[Change]) {
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| change.kind() != ChangeKind::Deleted);
    add_rows(table, paint, &changes, |change| {
        [
            paint.tone(tone(change.kind()), restoring(change.kind())),
            paint.plain(&change.path),
        ]
    });
}

/// Adds a row for each inner repository that gets its git folder back.
pub fn add_repositories(table: &mut Table, paint: Paint, paths: &[RepoPath]) {
    add_rows(table, paint, paths, |path| {
        [
            paint.tone(Tone::Good, "restore"),
            paint.plain(format!("{path}/.git")),
        ]
    });
}

/// Adds a row for each file whose permissions a restore tightens.
pub fn add_narrowed(table: &mut Table, paint: Paint, paths: &[RepoPath]) {
    add_rows(table, paint, paths, |path| {
        let reason = "as private as it was";
        [
            paint.tone(Tone::Warn, "chmod"),
            with_reason(paint, path, reason),
        ]
    });
}

/// Adds a row for each file that a restore separates from its other hard links.
pub fn add_unlinked(table: &mut Table, paint: Paint, paths: &[RepoPath]) {
    add_rows(table, paint, paths, |path| {
        let reason = "its other hard links keep the newer content";
        [
            paint.tone(Tone::Warn, "separate"),
            with_reason(paint, path, reason),
        ]
    });
}

/// Adds a row for each file that differs but is left as it is, with the reason.
pub fn add_left(table: &mut Table, paint: Paint, left: &[Left]) {
    add_rows(table, paint, left, |left| {
        [
            paint.tone(Tone::Warn, "leave"),
            with_reason(paint, &left.path, left.reason.explanation()),
        ]
    });
}

pub fn add_skipped(table: &mut Table, paint: Paint, skipped: &[Skipped]) {
    add_rows(table, paint, skipped, |skip| {
        let remedy = skip
            .ignore_line()
            .map(|line| format!("; to ignore it, add {line} to .gitignore"));
        let reason = skip.reason.explanation().to_owned() + &remedy.unwrap_or_default();
        [
            paint.tone(Tone::Warn, "skipped"),
            with_reason(paint, &skip.path, &reason),
        ]
    });
}

pub fn write_skipped(out: &mut dyn Write, paint: Paint, skipped: &[Skipped]) -> io::Result<()> {
    let mut table = Table::default();
    add_skipped(&mut table, paint, skipped);
    table.write(out, 2)
}

/// Writes a patch. Piped without colour, it keeps its exact bytes so that it applies.
pub fn write_patch(out: &mut Output, paint: Paint, patch: &Patch) -> io::Result<()> {
    if out.is_terminal || paint.has_colour() {
        write_coloured_patch(out, paint, patch)
    } else {
        patch
            .lines
            .iter()
            .try_for_each(|(_, bytes)| out.write_all(bytes))
    }
}

/// Writes a patch for a person to read, with control characters escaped.
pub fn write_coloured_patch(out: &mut dyn Write, paint: Paint, patch: &Patch) -> io::Result<()> {
    for (kind, bytes) in &patch.lines {
        let tone = match kind {
            Line::Header => Tone::Strong,
            Line::Hunk => Tone::Accent,
            Line::Context => Tone::Plain,
            Line::Added => Tone::Good,
            Line::Removed => Tone::Bad,
            Line::Remark => Tone::Faint,
        };
        let line = String::from_utf8_lossy(bytes);
        writeln!(out, "{}", paint.tone(tone, line.trim_end_matches('\n')))?;
    }
    Ok(())
}

/// The lines added and removed: `+9 -31`.
pub fn size(paint: Paint, Size { added, removed }: Size) -> Cell {
    Cell::join(
        [
            paint.tone(Tone::Good, format!("+{added}")),
            paint.tone(Tone::Bad, format!("-{removed}")),
        ],
        " ",
    )
}
