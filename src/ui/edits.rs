//! Prints the edits to agents' settings files.

use std::io::{self, Write};
use std::path::Path;

use belay_agents::setup::Edit;

use super::{Paint, Tone};

/// Writes each edit's file and lines. `sign` is `+` for added lines, and `-` for removed ones.
pub fn write_edits(
    out: &mut dyn Write,
    paint: Paint,
    edits: &[Edit],
    root: Option<&Path>,
    sign: char,
) -> io::Result<()> {
    let tone = if sign == '+' { Tone::Good } else { Tone::Bad };
    for edit in edits {
        writeln!(
            out,
            "{} {}",
            edit.action,
            paint.tone(Tone::Strong, edit.short_path(root))
        )?;
        for line in &edit.lines {
            writeln!(out, "  {}", paint.tone(tone, format!("{sign} {line}")))?;
        }
    }
    Ok(())
}
