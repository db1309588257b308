//! `belay status --line`: one line for a status line or a shell prompt.

use std::io::Write;
use std::process::ExitCode;

use belay_history::worktree_hooks::WorktreeHooks;
use belay_records::internal::text::list_within;
use belay_runs::status_line::{StatusLine, status_line};

use super::App;
use crate::failure::Outcome;
use crate::ui::{Cell, Tone};

/// Prints the line. Where nothing is recorded it prints nothing, since it runs in every folder.
pub fn print(app: &mut App) -> Outcome {
    let hooks = WorktreeHooks::around(&app.location.dir);
    let line = status_line(&app.location)?;
    let has_gap = hooks.is_some_and(|hooks| !hooks.failures_here().is_empty());
    if line.is_none() && !has_gap && !app.json {
        return Ok(ExitCode::SUCCESS);
    }
    app.print(&line, |out, paint| {
        let mut parts = Vec::new();
        if let Some(line) = &line {
            parts.push(paint.plain(&line.run));
            parts.extend(line.turn.map(|turn| paint.plain(turn)));
            parts.extend(checks(line).map(|(tone, text)| paint.tone(tone, text)));
        }
        parts.extend(has_gap.then(|| paint.tone(Tone::Bad, "a hook failed")));
        writeln!(out, "belay {}", Cell::join(parts, " · "))
    })
}

/// How the checks stand. A pass names its step, since the files may have changed after that.
fn checks(line: &StatusLine) -> Option<(Tone, String)> {
    if let Some(step) = line.failed_at {
        return Some((
            Tone::Bad,
            format!("{} failed at step {step}", list_within(&line.failed, 2, 20)),
        ));
    }
    Some(match line.last_green? {
        green if green == line.step => (Tone::Good, format!("checks passed at step {green}")),
        green => (Tone::Warn, format!("unchecked since step {green}")),
    })
}
