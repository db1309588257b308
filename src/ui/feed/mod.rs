//! Prints the feed: who acts next on each item, why, and the command that moves it on.

mod command;
pub mod job;
pub mod reason;
pub mod team;

use std::io::{self, Write};
use std::path::Path;

use belay_control::{Bounds, ItemName, Row, Survey};
use belay_records::internal::control::{Actor, Attention, ForgeFacts, Reason};
use belay_records::internal::text::{count, list_within, one_line};

pub use self::command::{CHOICES, command, is_recorded, path_from, quoted};
use super::time::ago;
use super::{Cell, Paint, Table, Tone};

const TITLE_SHOWN: usize = 72;

pub fn actor_name(actor: Actor) -> &'static str {
    match actor {
        Actor::Maintainer => "you",
        Actor::Factory => "belay",
        Actor::Author => "agent",
        Actor::Lens => "reviewers",
        Actor::Platform => "the forge",
        Actor::Nobody => "nobody",
    }
}

/// The heading of the items on which `actor` acts next.
pub fn heading(actor: Actor) -> &'static str {
    match actor {
        Actor::Maintainer => "Waiting for you",
        Actor::Factory => "With Belay",
        Actor::Author => "With an author",
        Actor::Lens => "With reviewers",
        Actor::Platform => "With the forge",
        Actor::Nobody => "At rest",
    }
}

pub fn tone(row: &Row) -> Tone {
    match row.view.attention {
        Attention::NeedsYou => Tone::Warn,
        Attention::Failed => Tone::Bad,
        Attention::Ready => Tone::Good,
        Attention::None => Tone::Faint,
        Attention::Review | Attention::Working | Attention::Stale => Tone::Plain,
    }
}

/// Writes the feed, grouped by who acts next. `here` is the folder that commands will be typed in.
pub fn write(out: &mut dyn Write, paint: Paint, survey: &Survey, here: &Path) -> io::Result<()> {
    let listed = || survey.rows.iter().filter(|row| !is_unlisted(row));
    let mut actors: Vec<_> = listed().map(|row| row.view.next_actor).collect();
    actors.sort();
    actors.dedup();
    for (position, actor) in actors.into_iter().enumerate() {
        let gap = if position == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{}", paint.tone(Tone::Strong, heading(actor)))?;
        let mut table = Table::default();
        for row in listed().filter(|row| row.view.next_actor == actor) {
            let lines = lines(paint, row, &survey.bounds, here);
            table.row([paint.tone(Tone::Strong, &row.name), Cell::join(lines, "\n")]);
        }
        table.write(out, 2)?;
    }
    write_forge_notes(out, paint, survey)?;
    if survey.meta.paused != Some(false) {
        writeln!(
            out,
            "\n{}",
            paint.prose("Everything is paused; `belay answer all end_pause` ends that.")
        )?;
    }
    Ok(())
}

/// Whether the row is only counted in a note, and not listed: an unlabelled issue, or an unserved
/// pull request that could not be read. There can be hundreds of these.
pub fn is_unlisted(row: &Row) -> bool {
    let is_unknown = |forge: &ForgeFacts| {
        !forge.is_served && !forge.reads.is_empty() && forge.first_gap().is_some()
    };
    matches!(row.name, ItemName::Number(_))
        && (row.view.reason == Reason::NotReady || row.facts.forge.as_ref().is_some_and(is_unknown))
}

/// The notes under the feed: the unlabelled issues, and what could not be read from the forge.
pub fn forge_notes(survey: &Survey) -> Vec<(Tone, String)> {
    let (unready, unknown): (Vec<_>, Vec<_>) = survey
        .rows
        .iter()
        .filter(|row| is_unlisted(row))
        .partition(|row| row.view.reason == Reason::NotReady);
    let gap = match (&survey.problem, unknown.first()) {
        (Some(problem), _) => Some(format!(
            "Pull requests and issues are missing here: {}",
            problem.in_full()
        )),
        (None, Some(row)) => Some(format!(
            "{} could not be read: {}",
            count(unknown.len(), "pull request"),
            row.detail
        )),
        (None, None) => None,
    };
    let unready = (!unready.is_empty()).then(|| {
        format!(
            "Issues not labelled for Belay: {}. `belay answer NUMBER admit` hands one over.",
            list_within(&Vec::from_iter(unready.iter().map(|row| &row.name)), 5, 20)
        )
    });
    unready
        .map(|note| (Tone::Faint, note))
        .into_iter()
        .chain(gap.map(|note| (Tone::Warn, note)))
        .collect()
}

pub fn write_forge_notes(out: &mut dyn Write, paint: Paint, survey: &Survey) -> io::Result<()> {
    let mut gap = if survey.rows.iter().all(is_unlisted) {
        ""
    } else {
        "\n"
    };
    for (tone, note) in forge_notes(survey) {
        writeln!(
            out,
            "{}{}",
            std::mem::take(&mut gap),
            paint.tone(tone, note)
        )?;
    }
    Ok(())
}

/// An item's age, jobs and cost: `2 hours ago · 3 jobs · $0.40`.
pub fn about(row: &Row) -> String {
    let mut about = vec![ago(row.facts.updated_at.into())];
    about.extend((row.view.runs > 0).then(|| count(row.view.runs as usize, "job")));
    about.extend(row.view.cost_usd.map(dollars));
    about.join(" · ")
}

fn lines(paint: Paint, row: &Row, bounds: &Bounds, here: &Path) -> Vec<Cell> {
    let view = &row.view;
    let about = paint.tone(Tone::Faint, about(row));
    let why = paint.tone(tone(row), reason::describe(row, bounds));
    let command = command(row, here);
    let command = command.map(|command| {
        let others =
            command::other_choices(row, &command).map(|others| paint.tone(Tone::Faint, others));
        Cell::join(
            [paint.tone(Tone::Accent, command)]
                .into_iter()
                .chain(others),
            "  ",
        )
    });
    // Items that are set aside get one line: there can be many, and none is pressing.
    if view.reason == Reason::SetAside {
        return vec![Cell::join([why, about].into_iter().chain(command), " · ")];
    }
    let title = view
        .untrusted
        .title
        .as_ref()
        .map(|title| paint.plain(one_line(title, TITLE_SHOWN)));
    if row
        .facts
        .forge
        .as_ref()
        .is_some_and(|forge| !forge.is_served)
        && matches!(row.name, ItemName::Number(_))
    {
        return vec![
            Cell::join(title.into_iter().chain([about]), " · "),
            Cell::join([why].into_iter().chain(command), " · "),
        ];
    }
    let url = view.url.as_ref().map(|url| paint.tone(Tone::Faint, url));
    let detail = reason::detail(row).map(|detail| paint.tone(Tone::Faint, detail));
    [Cell::join(title.into_iter().chain([about]), " · "), why]
        .into_iter()
        .chain(detail)
        .chain(url)
        .chain(command)
        .collect()
}

pub fn dollars(amount: f64) -> String {
    belay_council::Usd::try_from(amount)
        .map(|amount| amount.to_string())
        .unwrap_or_default()
}
