//! Prints what the controller does, as it goes. `drive` and `land` share it.

use std::io::{self, IsTerminal, Write};

use belay_control::{Event, Row};
use belay_history::clock::now;
use belay_records::internal::text::one_line;

use super::App;
use crate::ui::feed::{self, reason};
use crate::ui::time::clock;
use crate::ui::{Cell, Paint, Table, Tone};

/// Describes the job or the act that the row's decision starts, if any.
pub fn work_to_start(row: &Row) -> Option<String> {
    let of_role = row.decision.admit.as_ref().map(|admit| {
        format!(
            "{} is {}",
            admit.role,
            reason::describe_intent(admit.intent)
        )
    });
    of_role.or(row
        .decision
        .act
        .map(|act| reason::describe_act(act).to_owned()))
}

pub fn print_event(app: &mut App, event: Event<'_>) {
    match event {
        Event::Began(row) => print_progress(app, &row.name, |paint| {
            paint.tone(Tone::Faint, work_to_start(row).unwrap_or_default())
        }),
        Event::Ran(slug, report) => {
            print_progress(app, slug, |paint| feed::job::summary(paint, report))
        }
        Event::Acted(slug, message) => {
            print_progress(app, slug, |paint| paint.plain(one_line(message, 400)))
        }
        Event::Acting(slug, act) => print_progress(app, slug, |paint| {
            paint.tone(Tone::Faint, reason::describe_act(act))
        }),
        Event::NeedsPerson(row, bounds) => {
            let command = feed::command(row, &app.here());
            print_progress(app, &row.name, |paint| {
                let why = paint.tone(feed::tone(row), reason::describe(row, bounds));
                Cell::join(
                    [why]
                        .into_iter()
                        .chain(command.map(|command| paint.tone(Tone::Accent, command))),
                    "\n",
                )
            })
        }
        Event::CutOff(error) => print_progress(app, &"team", |paint| {
            paint.tone(Tone::Warn, format!("{error}; trying again"))
        }),
        Event::Waiting(row, bounds) => print_progress(app, &row.name, |paint| {
            paint.tone(Tone::Faint, reason::describe(row, bounds))
        }),
    }
}

/// Prints a timed line of progress. Write errors are ignored: a closed pipe must not stop the work.
pub fn print_progress(
    app: &mut App,
    slug: &impl std::fmt::Display,
    message: impl FnOnce(Paint) -> Cell,
) {
    let mut stderr = io::stderr();
    let mut table = Table::default();
    let (out, paint): (&mut dyn Write, _) = match app.json {
        false => (&mut app.out, app.paint),
        true if stderr.is_terminal() => (&mut stderr, Paint::for_stderr()),
        true => return,
    };
    table.row([
        paint.tone(Tone::Faint, clock(now())),
        paint.tone(Tone::Strong, slug),
        message(paint),
    ]);
    let _ = table.write(out, 0).and_then(|()| out.flush());
}
