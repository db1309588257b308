//! What is wrong with files of documents.

use std::io::{self, Write};

use belay_documents::diagnostic::{Diagnostic, Severity};
use belay_records::Digest;
use belay_records::internal::text::{one_line, printable};

use super::{Paint, Tone};

pub fn is_annotating() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// Lines with outside text, in which GitHub's runner must not look for commands.
pub fn write_inert(out: &mut dyn Write, lines: &str) -> io::Result<()> {
    if lines.is_empty() || !is_annotating() {
        return out.write_all(lines.as_bytes());
    }
    // No text can hold its own digest.
    let token = Digest::of(lines.as_bytes());
    write!(out, "::stop-commands::{token}\n{lines}::{token}::\n")
}

pub fn write_flaw(out: &mut dyn Write, paint: Paint, flaw: &Diagnostic) -> io::Result<()> {
    if is_annotating() {
        return write_annotation(out, flaw);
    }
    let tone = match flaw.severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Warn,
    };
    let place = paint.tone(Tone::Strong, one_line(&flaw.place(), 4096));
    let severity = paint.tone(tone, flaw.severity);
    writeln!(
        out,
        "{place}: {severity}: {}",
        paint.plain(one_line(&flaw.statement(), 1000))
    )?;
    writeln!(
        out,
        "  {} {}",
        paint.tone(Tone::Accent, "hint:"),
        paint.prose(&flaw.hint)
    )
}

/// The log shows only the message, so that repeats the place. No other line may carry outside
/// text, which the runner would take for a command.
fn write_annotation(out: &mut dyn Write, flaw: &Diagnostic) -> io::Result<()> {
    let escape = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let file = escape(flaw.file.trim_start_matches("./"))
        .replace(':', "%3A")
        .replace(',', "%2C");
    let position = flaw
        .line
        .zip(flaw.column)
        .map(|(line, column)| format!(",line={line},col={column}"));
    let message = escape(&format!("{flaw}\n{}", flaw.hint));
    writeln!(
        out,
        "::{} file={file}{}::{message}",
        flaw.severity,
        position.unwrap_or_default()
    )
}
