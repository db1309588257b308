//! Prints diagnostics about documents, as text or as GitHub Actions annotations.

use std::io::{self, Write};

use belay_documents::diagnostic::{Diagnostic, Severity};
use belay_records::Digest;
use belay_records::internal::text::{one_line, printable};

use super::{Paint, Tone};

/// Whether this runs under GitHub Actions, where diagnostics are printed as annotations.
pub fn is_annotating() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// Writes lines of untrusted text, with GitHub's workflow commands turned off around them.
pub fn write_inert(out: &mut dyn Write, lines: &str) -> io::Result<()> {
    if lines.is_empty() || !is_annotating() {
        return out.write_all(lines.as_bytes());
    }
    // The text cannot contain its own digest, so it cannot turn the commands back on.
    let token = Digest::of(lines.as_bytes());
    write!(out, "::stop-commands::{token}\n{lines}::{token}::\n")
}

pub fn write_diagnostic(
    out: &mut dyn Write,
    paint: Paint,
    diagnostic: &Diagnostic,
) -> io::Result<()> {
    if is_annotating() {
        return write_annotation(out, diagnostic);
    }
    let tone = match diagnostic.severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Warn,
    };
    let place = paint.tone(Tone::Strong, one_line(&diagnostic.place(), 4096));
    let severity = paint.tone(tone, diagnostic.severity);
    writeln!(
        out,
        "{place}: {severity}: {}",
        paint.plain(one_line(&diagnostic.statement(), 1000))
    )?;
    writeln!(
        out,
        "  {} {}",
        paint.tone(Tone::Accent, "hint:"),
        paint.prose(&diagnostic.hint)
    )
}

/// Writes a GitHub Actions annotation. The log shows only its message, so the message repeats the
/// location. It is one line, since the runner could take untrusted text on another for a command.
fn write_annotation(out: &mut dyn Write, diagnostic: &Diagnostic) -> io::Result<()> {
    let escape = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
    let file = escape(diagnostic.file.trim_start_matches("./"))
        .replace(':', "%3A")
        .replace(',', "%2C");
    let position = diagnostic
        .line
        .zip(diagnostic.column)
        .map(|(line, column)| format!(",line={line},col={column}"));
    let message = escape(&format!("{diagnostic}\n{}", diagnostic.hint));
    writeln!(
        out,
        "::{} file={file}{}::{message}",
        diagnostic.severity,
        position.unwrap_or_default()
    )
}
