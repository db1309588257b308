//! Who acts next on every run that the team has pushed.

use belay_control::{TeamFeed, TeamRow};
use belay_records::internal::text::count;
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::feed::{reason, team};
use crate::web::address::TEAM;
use crate::web::layout::Page;
use crate::web::parts::{class, command, empty, list_pager, notice, prose, sentence, sign};
use crate::web::request::PageRequest;

const LISTED: usize = 100;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let no_team = || {
        belay_history::Error::usage(
            "this page is not served",
            "Start it with `belay ui --team`.",
        )
    };
    let feed = TeamFeed::read(request.site.team.as_ref().ok_or_else(no_team)?, None)?;
    let skip = request.skip()?;
    let rows = feed.rows.get(skip..).unwrap_or_default();
    let body = html! {
        div.heading { div { h1 { "Team" } p.lead { (count(feed.rows.len(), "open run")) " of every repository and machine, each as it was last pushed" } } }
        @if let Some(words) = team::unread(&feed) { (notice(Tone::Warn, words)) }
        @if feed.rows.is_empty() { (empty("No run is open", "A run shows here once someone has pushed it.", &["belay push"])) }
        @for group in rows[..rows.len().min(LISTED)].chunk_by(|a, b| a.row.view.next_actor == b.row.view.next_actor) {
            section {
                @let actor = group[0].row.view.next_actor;
                h2 { (team::heading(actor)) " " span.count { (feed.rows.iter().filter(|shared| shared.row.view.next_actor == actor).count()) } }
                @for shared in group { (item(shared)) }
            }
        }
        (list_pager(TEAM, skip, LISTED, rows.len() > LISTED))
    };
    Ok(Page::new(TEAM, "Team", body).live(true))
}

fn item(shared: &TeamRow) -> Markup {
    let (row, (tone, why)) = (&shared.row, team::why(shared));
    html! {
        article.card.item.(class(if tone == Tone::Plain { Tone::Accent } else { tone })) {
            header {
                h3 { (row.name) }
                span.faint { (shared.repository) " · " (team::about(shared)) }
            }
            @if let Some(title) = &row.view.untrusted.title { p.title { (title) } }
            p.why { span class=(class(tone)) { (sign(tone)) } span { (prose(why)) } }
            @if let Some(detail) = reason::detail(row) { blockquote { (sentence(&detail)) } }
            div.actions { (command(format!("belay pull {}", row.name))) }
        }
    }
}
