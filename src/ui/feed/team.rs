//! The feed of every run that the team has pushed.

use std::io::{self, Write};

use belay_control::{TeamFeed, TeamRow};
use belay_records::internal::control::{Actor, Reason, ViewItem};
use belay_records::internal::text::{count, list, one_line};
use jiff::Timestamp;
use serde::Serialize;

use super::{TITLE_SHOWN, dollars, reason, tone};
use crate::ui::time::ago;
use crate::ui::{Cell, Paint, Table, Tone};

/// The JSON output of `belay next --team`.
#[derive(Serialize)]
pub struct Document<'a> {
    runs: Vec<Entry<'a>>,
    unread: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    repository: &'a str,
    run: String,
    machine: &'a str,
    pushed_at: Timestamp,
    leased_to: Option<&'a str>,
    view: &'a ViewItem,
}

pub fn document(feed: &TeamFeed) -> Document<'_> {
    let runs = feed.rows.iter().map(|team_row| Entry {
        repository: &team_row.repository,
        run: team_row.row.name.word(),
        machine: &team_row.machine,
        pushed_at: team_row.pushed_at,
        leased_to: team_row.leased_to.as_deref(),
        view: &team_row.row.view,
    });
    Document {
        runs: runs.collect(),
        unread: &feed.unread,
    }
}

/// Like [`super::heading`], but it does not address the reader as the one who must act.
pub fn heading(actor: Actor) -> &'static str {
    match actor {
        Actor::Maintainer => "Waiting for a person",
        other => super::heading(other),
    }
}

/// A run's last push, jobs and cost: `pushed 2 hours ago from laptop · 3 jobs · $0.40`.
pub fn about(
    TeamRow {
        row,
        machine,
        pushed_at,
        ..
    }: &TeamRow,
) -> String {
    let mut about = vec![format!("pushed {} from {machine}", ago(*pushed_at))];
    about.extend((row.view.runs > 0).then(|| count(row.view.runs as usize, "job")));
    about.extend(row.view.cost_usd.map(dollars));
    about.join(" · ")
}

/// Describes the run's state as of its last push. A shared run that was active and has no lease is
/// reported as abandoned by its worker.
pub fn why(team_row: &TeamRow) -> (Tone, String) {
    let row = &team_row.row;
    let message = reason::describe(&team_row.row, &team_row.bounds);
    match &team_row.leased_to {
        Some(machine) => (tone(row), format!("{message}, on {machine}")),
        None if team_row.is_shared && row.view.reason == Reason::RunActive => (
            Tone::Warn,
            "its worker has gone; `belay drive --team` goes on with it".to_owned(),
        ),
        None => (tone(row), message),
    }
}

/// A warning that names the runs that a newer Belay pushed, if there are any.
pub fn unread(feed: &TeamFeed) -> Option<String> {
    (!feed.unread.is_empty()).then(|| {
        format!(
            "Not shown, since a later belay pushed them: {}.",
            list(&feed.unread)
        )
    })
}

pub fn write(out: &mut dyn Write, paint: Paint, feed: &TeamFeed) -> io::Result<()> {
    for group in feed
        .rows
        .chunk_by(|a, b| a.row.view.next_actor == b.row.view.next_actor)
    {
        writeln!(
            out,
            "{}",
            paint.tone(Tone::Strong, heading(group[0].row.view.next_actor))
        )?;
        let mut table = Table::default();
        for team_row in group {
            let title = team_row
                .row
                .view
                .untrusted
                .title
                .as_ref()
                .map(|title| paint.plain(one_line(title, TITLE_SHOWN)));
            let (tone, message) = why(team_row);
            let place = paint.tone(
                Tone::Faint,
                format!("{} · {}", team_row.repository, about(team_row)),
            );
            let lines = title.into_iter().chain([paint.tone(tone, message), place]);
            table.row([
                paint.tone(Tone::Strong, &team_row.row.name),
                Cell::join(lines, "\n"),
            ]);
        }
        table.write(out, 2)?;
        writeln!(out)?;
    }
    if let Some(message) = unread(feed) {
        writeln!(out, "{}", paint.tone(Tone::Warn, message))?;
    }
    let advice = if feed.rows.is_empty() {
        "No such run is open in the team. `belay push` adds one."
    } else {
        "Each is as it was last pushed. `belay pull RUN` in a clone of its repository brings it."
    };
    writeln!(out, "{}", paint.prose(advice))
}
