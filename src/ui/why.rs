//! What `belay why` prints: a whole file as `git blame` lays it out, or each writer of some lines.

use std::collections::HashSet;
use std::io::{self, Write};

use belay_records::internal::text::one_line;
use belay_runs::why::shares::AuthorShare;
use belay_runs::why::turn::TurnSummary;
use belay_runs::why::{By, Line, Why, Writer};
use belay_worktree::GitId;

use super::time::{ago, short_clock};
use super::{Cell, Output, Paint, Table, Tone};

/// The most lines of code that are shown of one writer, and the most commits.
const CODE_SHOWN: usize = 12;
const COMMITS_SHOWN: usize = 3;
/// The most bytes that are shown of a prompt or a reply.
const TEXT_SHOWN: usize = 600;

/// How much is said of each writer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only the start of the prompt.
    Brief,
    Full,
    WithCode,
}

/// A writer in one word.
pub fn name(writer: &Writer) -> &str {
    writer.agent.as_deref().unwrap_or(writer.by.as_str())
}

pub fn tone(writer: &Writer) -> Tone {
    match writer.by {
        By::Agent => Tone::Accent,
        By::Person => Tone::Good,
        By::Unknown => Tone::Faint,
    }
}

/// The lines, by writer and in the order of each writer's first. One turn's steps are one writer.
pub fn by_writer(lines: &[Line]) -> Vec<Vec<&Line>> {
    let mut groups = Vec::<Vec<&Line>>::new();
    let mut places = std::collections::HashMap::new();
    for line in lines {
        let Writer {
            by,
            agent,
            run,
            turn,
            ..
        } = &line.writer;
        let place = *places.entry((by, agent, run, turn)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(line);
    }
    groups
}

/// Numbers in order, as in `3-5, 9`.
pub fn ranges(numbers: impl Iterator<Item = u32>) -> String {
    let numbers = Vec::from_iter(numbers);
    let ranges = numbers
        .chunk_by(|a, b| a + 1 == *b)
        .map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
    Vec::from_iter(ranges).join(", ")
}

/// What is known of the lines of one writer, as pairs of label and text.
pub fn facts(why: &Why, lines: &[&Line]) -> Vec<(&'static str, String)> {
    let writer = &lines[0].writer;
    let mut facts = Vec::new();
    let turn = writer.turn_name().and_then(|name| why.turn(&name));
    let steps =
        std::collections::BTreeSet::from_iter(lines.iter().filter_map(|line| line.writer.step));
    let steps = match steps.len() {
        0 => "not yet in a step".to_owned(),
        1 => format!("step {}", ranges(steps.into_iter())),
        _ => format!("steps {}", ranges(steps.into_iter())),
    };
    match (&writer.run, turn) {
        (Some(run), Some(turn)) => {
            facts.push((
                "turn",
                format!("{} of {run}, {steps}, {}", turn.name.turn, ago(turn.at)),
            ));
            facts.push(("prompt", one_line(&turn.prompt, TEXT_SHOWN)));
            facts.extend(
                turn.reply
                    .as_ref()
                    .map(|reply| ("reply", one_line(reply, TEXT_SHOWN))),
            );
            facts.push(("checks", checks(turn)));
            facts.push(("review", review(turn)));
        }
        (Some(run), None) => facts.push(("run", format!("{run}, {steps}"))),
        (None, _) if writer.by == By::Unknown => {}
        (None, _) => facts.push(("source", "the commit's git-ai note".to_owned())),
    }
    let mut seen = HashSet::new();
    let commits = Vec::from_iter(
        lines
            .iter()
            .map(|line| line.commit)
            .filter(|commit| seen.insert(*commit)),
    );
    facts.extend(
        commits
            .iter()
            .take(COMMITS_SHOWN)
            .map(|id| ("commit", commit(why, *id))),
    );
    if commits.len() > COMMITS_SHOWN {
        facts.push((
            "commit",
            format!("and {} more", commits.len() - COMMITS_SHOWN),
        ));
    }
    let earlier = HashSet::<_>::from_iter(lines.iter().flat_map(|line| &line.earlier));
    for turn in why
        .turns
        .iter()
        .rev()
        .filter(|turn| earlier.contains(&turn.name))
    {
        let prompt = one_line(&turn.prompt, 100);
        facts.push((
            "earlier",
            format!(
                "{} of {}, {}: {prompt}",
                turn.name.turn, turn.name.run, turn.agent
            ),
        ));
    }
    facts
}

fn commit(why: &Why, id: Option<GitId>) -> String {
    match id.map(|id| (id, why.commits.get(&id))) {
        None => "none yet".to_owned(),
        Some((id, None)) => format!("{id:.8}"),
        Some((id, Some(info))) => {
            format!(
                "{id:.8} {} ({}, {})",
                one_line(&info.subject, 72),
                one_line(&info.author, 40),
                ago(info.at)
            )
        }
    }
}

/// Says that a result is about a later step than the turn's last, if it is.
fn when(turn: &TurnSummary, step: u32) -> String {
    if Some(step) == turn.last_step {
        String::new()
    } else {
        format!(" later, at step {step}")
    }
}

fn checks(turn: &TurnSummary) -> String {
    let results = Vec::from_iter(
        turn.checks
            .iter()
            .map(|check| format!("{} {}", check.name, check.outcome.words())),
    );
    match turn.checks.first() {
        Some(first) => results.join(", ") + &when(turn, first.step),
        None => "none recorded".to_owned(),
    }
}

fn review(turn: &TurnSummary) -> String {
    match &turn.review {
        Some(review) => format!(
            "{} in round {}{}",
            review.verdict,
            review.round,
            when(turn, review.step)
        ),
        None => "none recorded".to_owned(),
    }
}

/// A writer with the model, or with what its kind means.
pub fn title(writer: &Writer) -> String {
    match (writer.by, &writer.model) {
        (By::Unknown, _) => "unknown: Belay did not see it written".to_owned(),
        (By::Person, _) => "a person".to_owned(),
        (By::Agent, Some(model)) => format!("{} ({model})", name(writer)),
        (By::Agent, None) => name(writer).to_owned(),
    }
}

/// Writes a paragraph for each writer of the lines.
pub fn write_writers(out: &mut Output, paint: Paint, why: &Why, detail: Detail) -> io::Result<()> {
    for (place, lines) in by_writer(&why.lines).iter().enumerate() {
        if place > 0 {
            writeln!(out)?;
        }
        let writer = &lines[0].writer;
        let numbers = ranges(lines.iter().map(|line| line.line));
        let heading = [
            paint.tone(Tone::Strong, format!("{}:{numbers}", why.path)),
            paint.tone(tone(writer), title(writer)),
        ];
        writeln!(out, "{}", Cell::join(heading, " · "))?;
        let mut table = Table::default();
        if detail == Detail::WithCode {
            for line in lines.iter().take(CODE_SHOWN) {
                table.row([
                    paint.tone(Tone::Faint, format!("{:>6}", line.line)),
                    paint.plain(&line.text),
                ]);
            }
            if lines.len() > CODE_SHOWN {
                table.row([paint.tone(Tone::Faint, format!("{:>6}", "…"))]);
            }
        }
        let width = out.columns().saturating_sub(12).max(40);
        for (label, text) in facts(why, lines) {
            match detail {
                Detail::Brief if !["turn", "prompt"].contains(&label) => {}
                Detail::Brief => table.row([paint.plain(label), paint.plain(one_line(&text, 120))]),
                Detail::Full | Detail::WithCode => table.row([
                    paint.tone(Tone::Faint, label),
                    paint.plain(textwrap::fill(&text, width)),
                ]),
            }
        }
        table.write(out, 2)?;
    }
    write_problems(out, paint, why)
}

/// Writes every line after its commit, writer and turn, and then each turn's prompt.
pub fn write_file(out: &mut Output, paint: Paint, why: &Why) -> io::Result<()> {
    let turn = |writer: &Writer| {
        writer
            .turn_name()
            .map(|name| format!("{} {}", name.run, name.turn))
            .unwrap_or_default()
    };
    let widest = |width: &dyn Fn(&Line) -> usize| why.lines.iter().map(width).max().unwrap_or(0);
    let name_width = widest(&|line| name(&line.writer).len());
    let turn_width = widest(&|line| turn(&line.writer).len());
    let number_width = why.lines.len().to_string().len();
    for line in &why.lines {
        let commit = line.commit.map_or("0".repeat(8), |id| format!("{id:.8}"));
        let writer = format!(
            "{:name_width$} {:turn_width$}",
            name(&line.writer),
            turn(&line.writer)
        );
        writeln!(
            out,
            "{} ({} {:>number_width$}) {}",
            paint.tone(Tone::Faint, commit),
            paint.tone(
                tone(&line.writer),
                if turn_width == 0 {
                    &writer[..writer.len() - 1]
                } else {
                    &writer
                }
            ),
            line.line,
            paint.plain(&line.text)
        )?;
    }
    if why.lines.is_empty() {
        writeln!(out, "{} is empty.", paint.plain(&why.path))?;
    }
    if !why.turns.is_empty() {
        writeln!(out)?;
        let mut table = Table::default();
        for turn in &why.turns {
            table.row([
                paint.tone(
                    Tone::Accent,
                    format!("{} {}", turn.name.run, turn.name.turn),
                ),
                paint.tone(Tone::Faint, short_clock(turn.at)),
                paint.plain(one_line(
                    &turn.prompt,
                    out.columns().saturating_sub(turn_width + 22).max(40),
                )),
            ]);
        }
        table.write(out, 0)?;
    }
    write_problems(out, paint, why)
}

fn write_problems(out: &mut Output, paint: Paint, why: &Why) -> io::Result<()> {
    for problem in &why.problems {
        writeln!(
            out,
            "{} {}",
            paint.tone(Tone::Warn, "warning:"),
            paint.plain(one_line(problem, 300))
        )?;
    }
    Ok(())
}

/// The shares of a change in one line, as in `claude-code 80% (40 lines), a person 20% (10)`.
pub fn shares(shares: &[AuthorShare]) -> String {
    let share = |share: &AuthorShare| {
        let name = match share.by {
            By::Person => "a person",
            by => share.agent.as_deref().unwrap_or(by.as_str()),
        };
        let lines = belay_records::internal::text::count(share.lines as usize, "line");
        format!("{name} {:.0}% ({lines})", share.share * 100.0)
    };
    Vec::from_iter(shares.iter().map(share)).join(", ")
}
