//! `belay search`: finds text in the recorded runs.

use std::io::{self, Write};

use belay_runs::search::since::Since;
use belay_runs::search::{self, Search, SearchResults};
use belay_sync::settings::TeamSettings;
use belay_sync::team_search;

use super::App;
use crate::failure::Outcome;
use crate::ui::search::{Excerpts, nothing_found, unread};
use crate::ui::time::ago;
use crate::ui::{Cell, Output, Paint, Table, Tone};

/// Find text in prompts, replies, notes, commands and paths
///
/// It covers goals and the findings of reviews too. Every word must occur, in any case, with or
/// without accents, and within any word. No character has a special meaning.
/// The newest come first. It exits with 1 if there are none.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay search retry timeout
  belay search src/retry.rs --since 2d --agent codex
  belay --run add-retry search -- --force")]
pub struct Args {
    /// Words that must all occur
    #[arg(required = true)]
    text: Vec<String>,
    /// Only from this time on: 3h, 2d, 1w, today, yesterday or 2026-01-31
    #[arg(long, value_name = "TIME")]
    since: Option<Since>,
    /// Only what this agent or recorded program was asked, or did
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// In every run that the team has pushed
    #[arg(long)]
    team: bool,
    /// Show at most this many
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let search = Search {
            text: self.text.join(" "),
            since: self.since,
            agent: self.agent,
            skip: 0,
            count: self.limit,
        };
        let found = if self.team {
            team_search::search(
                &search,
                &TeamSettings::require()?.database()?,
                app.location.run.as_ref(),
            )?
        } else {
            search::search(&app.open_without_creating()?, &search)?
        };
        app.print_with_status(!found.hits.is_empty(), &found, |out, paint| {
            write(out, paint, &search, &found)
        })
    }
}

fn write(out: &mut Output, paint: Paint, search: &Search, found: &SearchResults) -> io::Result<()> {
    out.page_if_long();
    let excerpts = Excerpts::of(search);
    let width = out.columns().clamp(40, 160) - 2;
    for hit in &found.hits {
        let mut place = vec![paint.tone(Tone::Strong, &hit.run)];
        place.extend(
            hit.step
                .map(|step| paint.tone(Tone::Accent, format!("step {step}"))),
        );
        let about = [
            Some(hit.kind.to_string()),
            hit.agent.clone(),
            hit.whose
                .as_ref()
                .map(|whose| format!("{} on {}", whose.repository, whose.machine)),
            Some(ago(hit.at)),
            hit.id.as_ref().map(|id| format!("{id:.16}")),
        ];
        place.extend(
            about
                .into_iter()
                .flatten()
                .map(|part| paint.tone(Tone::Faint, part)),
        );
        writeln!(out, "{}", Cell::join(place, " · "))?;
        let pieces = excerpts.pieces(hit, width).into_iter();
        let pieces = pieces.map(|(text, is_match)| {
            paint.tone(if is_match { Tone::Warn } else { Tone::Plain }, text)
        });
        writeln!(out, "  {}", Cell::join(pieces, ""))?;
    }
    let none = found.hits.is_empty().then(|| nothing_found(search));
    let more = found
        .more
        .then(|| "There are older ones; `--limit` shows more.".to_owned());
    let mut remarks = Table::default();
    for remark in [none, more, unread(found.unread)].into_iter().flatten() {
        remarks.row([paint.prose(remark)]);
    }
    remarks.write(out, 0)
}
