//! The team page: who acts next on every run that the team has pushed.

use belay_control::{TeamFeed, TeamRow};
use belay_records::internal::text::count;
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::feed::{reason, team};
use crate::web::address::TEAM;
use crate::web::layout::Page;
use crate::web::parts::{capitalize, class, command, empty, list_pager, notice, prose, tone_icon};
use crate::web::request::PageRequest;

const PAGE_SIZE: usize = 100;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let no_team = || {
        belay_history::Error::usage(
            "this page is not served",
            "Start it with `belay ui --team`.",
        )
    };
    let feed = TeamFeed::read(request.state.team.as_ref().ok_or_else(no_team)?, None)?;
    let skip = request.skip()?;
    let rows = feed.rows.get(skip..).unwrap_or_default();
    let body = html! {
        div.heading { div { h1 { "Team" } p.lead { (count(feed.rows.len(), "open run")) " of every repository and machine, each as it was last pushed" } } }
        @if let Some(message) = team::unread(&feed) { (notice(Tone::Warn, message)) }
        @if feed.rows.is_empty() { (empty("No run is open", "A run shows here once someone has pushed it.", &["belay push"])) }
        @for group in rows[..rows.len().min(PAGE_SIZE)].chunk_by(|a, b| a.row.view.next_actor == b.row.view.next_actor) {
            section {
                @let actor = group[0].row.view.next_actor;
                h2 { (team::heading(actor)) " " span.count { (feed.rows.iter().filter(|team_row| team_row.row.view.next_actor == actor).count()) } }
                @for team_row in group { (item(team_row)) }
            }
        }
        (list_pager(TEAM, skip, PAGE_SIZE, rows.len() > PAGE_SIZE))
    };
    Ok(Page::new(TEAM, "Team", body).live())
}

fn item(team_row: &TeamRow) -> Markup {
    let (row, (tone, why)) = (&team_row.row, team::why(team_row));
    html! {
        article.card.item.(class(if tone == Tone::Plain { Tone::Accent } else { tone })) {
            header {
                h3 { (row.name) }
                span.faint { (team_row.repository) " · " (team::about(team_row)) }
            }
            @if let Some(title) = &row.view.untrusted.title { p.title { (title) } }
            p.why { span class=(class(tone)) { (tone_icon(tone)) } span { (prose(why)) } }
            @if let Some(detail) = reason::detail(row) { blockquote { (capitalize(&detail)) } }
            div.actions { (command(format!("belay pull {}", row.name))) }
        }
    }
}
