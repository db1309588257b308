//! `belay import --conversations`: stores what the agents did here before Belay recorded them.

use std::io::{self, Write};

use belay_history::past_conversations::{self, Found, Imported};
use belay_records::internal::Agent;
use belay_records::internal::text::count;

use super::App;
use crate::failure::Outcome;
use crate::ui::time::short_clock;
use crate::ui::{Paint, Table, Tone};

pub(super) fn run(app: &mut App) -> Outcome {
    app.refuse_run_with("--conversations, which makes a run of each")?;
    // No store is made unless there is something to put into it.
    let mut repo = app.open_without_creating()?;
    let found = past_conversations::find(&repo)?;
    if !found.new.is_empty() {
        app.confirm("Import them?", |out, paint| write_found(out, paint, &found))?;
        repo = app.create()?;
    }
    let imported = past_conversations::import(&repo, found)?;
    app.print(&imported, |out, paint| {
        write_imported(out, paint, &imported)
    })
}

fn write_found(out: &mut dyn Write, paint: Paint, found: &Found) -> io::Result<()> {
    writeln!(out, "Past conversations in this repository:")?;
    let mut table = Table::default();
    for agent in Agent::ALL {
        let own = Vec::from_iter(
            found
                .new
                .iter()
                .filter(|new| new.conversation.agent == agent),
        );
        let Some(first) = own.first() else {
            continue;
        };
        let bytes: u64 = own.iter().map(|new| new.conversation.bytes()).sum();
        table.row([
            paint.tone(Tone::Strong, belay_agents::profile(agent).title),
            paint.plain(count(own.len(), "conversation")),
            paint.plain(format!("{:.1} MB", (bytes as f64 / 1e6).max(0.1))),
            paint.plain(format!("since {}", short_clock(first.began))),
        ]);
    }
    table.write(out, 2)?;
    writeln!(
        out,
        "Their prompts and replies are redacted, and are never pushed."
    )
}

fn write_imported(out: &mut dyn Write, paint: Paint, imported: &Imported) -> io::Result<()> {
    for problem in &imported.problems {
        let line = problem
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        let more = if problem.count > 1 {
            format!(", and {} more like it", problem.count - 1)
        } else {
            String::new()
        };
        let text = format!("{}{line}: {}{more}", problem.file, problem.message);
        writeln!(
            out,
            "{} {}",
            paint.tone(Tone::Warn, "passed over:"),
            paint.plain(text)
        )?;
    }
    let known = format!("{} already here", count(imported.known, "conversation"));
    if imported.runs.is_empty() {
        return match imported.known {
            0 => writeln!(
                out,
                "Nothing to import: no agent has kept a new conversation that began in this repository."
            ),
            _ => writeln!(out, "Nothing new to import: {known}."),
        };
    }
    writeln!(
        out,
        "Imported {}, with {} and {}{}.",
        count(imported.runs.len(), "conversation"),
        count(imported.turns, "turn"),
        count(imported.steps, "edit"),
        if imported.known > 0 {
            format!("; {known}")
        } else {
            String::new()
        }
    )?;
    writeln!(
        out,
        "{}",
        paint.prose("`belay why FILE`, `belay search` and `belay log --all` now cover them.")
    )
}
