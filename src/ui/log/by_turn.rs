//! The log with an entry for each turn, and for what happened outside the turns.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use belay_evidence::receipt::Source;
use belay_evidence::receipt::StoredReceipt;
use belay_history::step::{Cause, Step};
use belay_history::turns::Turn;
use belay_history::usage::Total;
use belay_records::RouteKind;
use belay_records::internal::text::{count, one_line};
use belay_runs::turn_log::{RunLog, TurnFiles};
use belay_worktree::ChangeKind;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::ui::changes::{inline, size};
use crate::ui::checks::{self, add_states};
use crate::ui::review::round_row;
use crate::ui::steps::steps_of;
use crate::ui::time::short_clock;
use crate::ui::{Cell, Output, Paint, Table, Tone, cost};

/// The most files that an entry names.
const FILES_NAMED: usize = 3;

/// One entry of the log: a first line, and lines of detail below it.
struct Entry {
    at: Timestamp,
    turn: Cell,
    who: Cell,
    lines: Vec<Cell>,
}

/// Prints one run. `files` is in the order of its turns.
pub fn write(
    out: &mut Output,
    paint: Paint,
    name: &str,
    run: &RunLog,
    files: &[TurnFiles],
) -> io::Result<()> {
    let total = total_of(&run.turns);
    let conversations = HashSet::<_>::from_iter(
        run.turns
            .iter()
            .map(|turn| turn.prompt.conversation.to_string()),
    );
    let latest = if run.is_cut { "the latest " } else { "" };
    let mut turns = format!("{latest}{}", count(run.turns.len(), "turn"));
    if conversations.len() > 1 {
        turns += &format!(" in {}", count(conversations.len(), "conversation"));
    }
    let heading = [paint.tone(Tone::Strong, name), paint.plain(turns)].into_iter();
    writeln!(
        out,
        "{}",
        Cell::join(
            heading.chain(cost::of_total(&total).map(|cost| paint.plain(cost))),
            " · "
        )
    )?;
    let mut states = Table::default();
    add_states(&mut states, paint, &run.log.checks);
    states.write(out, 2)?;
    writeln!(out)?;

    let room = out.columns().clamp(60, 160) - 30;
    let mut entries = other_entries(paint, run, room);
    let agents = agent_names(&run.turns);
    for ((turn, files), agent) in run.turns.iter().zip(files).zip(agents) {
        let receipts = run
            .log
            .receipts
            .iter()
            .filter(|stored| is_during(turn, stored));
        entries.push(Entry {
            at: turn.prompt.at,
            turn: paint.tone(Tone::Accent, turn.number),
            who: paint.plain(agent),
            lines: turn_lines(paint, turn, files, receipts, room),
        });
    }
    entries.sort_by_key(|entry| entry.at);
    let mut table = Table::default();
    for Entry {
        at,
        turn,
        who,
        lines,
    } in entries.into_iter().rev()
    {
        table.row([
            turn,
            paint.tone(Tone::Faint, short_clock(at)),
            who,
            Cell::join(lines, "\n"),
        ]);
    }
    table.write(out, 0)
}

/// Prints the totals of each day if the log has several days or runs, and what `~` means.
pub fn write_totals(out: &mut Output, paint: Paint, runs: &[&RunLog]) -> io::Result<()> {
    let mut days = BTreeMap::<_, Vec<_>>::new();
    for turn in runs.iter().flat_map(|run| &run.turns) {
        let day = turn.prompt.at.to_zoned_datetime(TimeZone::system()).date();
        days.entry(day).or_default().push(turn);
    }
    if days.len() > 1 || runs.len() > 1 && !days.is_empty() {
        writeln!(out, "\n{}", paint.tone(Tone::Strong, "By day"))?;
        let mut table = Table::default();
        for (day, turns) in days.iter().rev() {
            let cost = cost::of_total(&total_of(turns.iter().copied())).unwrap_or_default();
            table.row([
                paint.plain(day),
                paint.plain(count(turns.len(), "turn")),
                paint.plain(cost),
            ]);
        }
        table.write(out, 2)?;
    }
    if total_of(days.into_values().flatten())
        .cost
        .is_some_and(|cost| cost.is_estimate)
    {
        writeln!(
            out,
            "\n{}",
            paint.tone(Tone::Faint, cost::about_estimates())
        )?;
    }
    Ok(())
}

fn total_of<'a>(turns: impl IntoIterator<Item = &'a Turn>) -> Total {
    Total::of(turns.into_iter().map(|turn| turn.spend.as_ref()))
}

/// Each turn's agent. An agent with several conversations gets a number for each.
fn agent_names(turns: &[Turn]) -> Vec<String> {
    let mut conversations = HashMap::<_, Vec<_>>::new();
    for turn in turns {
        let known = conversations.entry(turn.prompt.agent.as_str()).or_default();
        if !known.contains(&&turn.prompt.conversation) {
            known.push(&turn.prompt.conversation);
        }
    }
    let name = |turn: &Turn| {
        let agent = turn.prompt.agent.as_str();
        let known = conversations.get(agent).filter(|known| known.len() > 1);
        match known.and_then(|known| known.iter().position(|id| **id == turn.prompt.conversation)) {
            Some(position) => format!("{agent} #{}", position + 1),
            None => agent.to_owned(),
        }
    };
    turns.iter().map(name).collect()
}

/// Whether `stored` is the result of a check that ran while the agent worked on `turn`.
fn is_during(turn: &Turn, stored: &StoredReceipt) -> bool {
    stored.is_of_check() && (turn.prompt.at..=turn.ended_at()).contains(&stored.summary.at)
}

fn turn_lines<'a>(
    paint: Paint,
    turn: &Turn,
    files: &TurnFiles,
    receipts: impl Iterator<Item = &'a StoredReceipt>,
    room: usize,
) -> Vec<Cell> {
    let mut lines = vec![paint.tone(Tone::Strong, one_line(&turn.prompt.text, room))];
    if !turn.replies.is_empty() {
        let replies = Vec::from_iter(turn.replies.iter().map(|reply| reply.text.as_str()));
        lines.push(paint.plain(format!("\"{}\"", one_line(&replies.join(" … "), room))));
    }

    let mut facts = Vec::from_iter(turn.is_undone.then(|| paint.tone(Tone::Warn, "undone")));
    let ignored = turn.steps.iter().map(|step| step.ignored).sum();
    match files.changes.len() {
        0 if ignored > 0 => {}
        0 => facts.push(paint.tone(Tone::Faint, "no file changed")),
        total => facts.push(inline(
            paint,
            &files.changes[..total.min(FILES_NAMED)],
            total,
        )),
    }
    facts.extend(files.size.map(|lines| size(paint, lines)));
    facts.extend((ignored > 0).then(|| {
        paint.tone(
            Tone::Warn,
            format!("{} overwritten or deleted", count(ignored, "ignored file")),
        )
    }));
    facts.extend(
        turn.spend
            .as_ref()
            .map(|spend| paint.plain(cost::of_turn(spend))),
    );
    facts.extend(steps_of(turn).map(|steps| paint.tone(Tone::Faint, steps)));
    lines.push(Cell::join(facts, " · "));

    let latest = BTreeMap::from_iter(receipts.map(|stored| (checks::title(stored), stored)));
    for (title, stored) in latest {
        lines.push(Cell::join(
            [
                paint.plain(format!("check {title}")),
                checks::ending(paint, stored),
            ],
            " ",
        ));
    }
    lines
}

/// The entries for what belongs to no turn: other edits, going back, goals, notes, checks and reviews.
fn other_entries(paint: Paint, run: &RunLog, room: usize) -> Vec<Entry> {
    let log = &run.log;
    let entry = |at, who: &str, line| Entry {
        at,
        turn: Cell::default(),
        who: paint.tone(Tone::Faint, who),
        lines: vec![line],
    };
    let mut entries = Vec::new();

    let is_listed =
        |step: &&Step| step.prompt().is_none() && (step.changed > 0 || step.is_upstream());
    let loose = Vec::from_iter(log.steps.iter().filter(is_listed));
    for steps in loose.chunk_by(|a, b| a.number + 1 == b.number && origin(a) == origin(b)) {
        let Some(last) = steps.last() else { continue };
        let sample = BTreeMap::from_iter(
            steps
                .iter()
                .rev()
                .flat_map(|step| &step.sample)
                .map(|(kind, path)| (path, *kind)),
        );
        let unnamed: usize = steps
            .iter()
            .map(|step| step.changed - step.sample.len().min(step.changed))
            .sum();
        let total = sample.len() + unnamed;
        let named: Vec<(ChangeKind, String)> = sample
            .into_iter()
            .take(FILES_NAMED)
            .map(|(path, kind)| (kind, path.clone()))
            .collect();
        let (who, what) = origin(last);
        let line = Cell::join([paint.plain(what), inline(paint, &named, total)], ": ");
        entries.push(entry(last.at(), &who, line));
    }
    for step in &log.steps {
        let goal = step
            .checkpoint
            .soft
            .as_ref()
            .map(|soft| paint.plain(one_line(&soft.goal, room)));
        entries.extend(goal.map(|goal| entry(step.at(), "goal", goal)));
        if step.cause == Cause::Recover && !is_listed(&step) {
            let line = paint.plain("recovered the project from its spare copy");
            entries.push(entry(step.at(), "you", line));
        }
    }
    for note in &log.notes {
        entries.push(entry(
            note.at,
            "note",
            paint.plain(one_line(&note.text, room)),
        ));
    }
    for stored in &log.receipts {
        let summary = &stored.summary;
        let (who, line) = match stored.receipt.route.kind {
            RouteKind::Agent | RouteKind::Ask => continue,
            _ if run.turns.iter().any(|turn| is_during(turn, stored)) => continue,
            _ if summary.source == Source::Baseline => (
                "check",
                Cell::join(
                    [
                        paint.plain(format!("before this run, {}", checks::title(stored))),
                        checks::ending(paint, stored),
                    ],
                    " ",
                ),
            ),
            RouteKind::Impact => (
                "bisect",
                paint.plain(one_line(&summary.remarks.join("; "), room)),
            ),
            _ => (
                "check",
                Cell::join(
                    [
                        paint.plain(checks::title(stored)),
                        checks::ending(paint, stored),
                    ],
                    " ",
                ),
            ),
        };
        entries.push(entry(summary.at, who, line));
    }
    for round in &log.rounds {
        let [_, outcome] = round_row(paint, round);
        entries.push(entry(round.at, "review", outcome));
    }
    entries
}

/// Who made the changes of a step that belongs to no turn, and how.
fn origin(step: &Step) -> (String, String) {
    let (who, what) = match (&step.cause, step.maker()) {
        (Cause::Undo { .. } | Cause::Rewind { .. } | Cause::Recover, _) => {
            ("you", step.cause.to_string())
        }
        _ if step.is_upstream() => ("git", "commits from elsewhere".to_owned()),
        (Cause::AfterCheck, _) => ("check", "wrote".to_owned()),
        (_, Some(maker)) => (maker, "edited".to_owned()),
        _ if step.number == 1 => ("you", "changed before recording began".to_owned()),
        _ => ("you", "edited outside an agent".to_owned()),
    };
    (who.to_owned(), what)
}
