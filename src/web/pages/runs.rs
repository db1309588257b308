//! The page that lists the recorded runs.

use belay_history::lifecycle::State;
use belay_records::internal::text::one_line;
use belay_runs::status;
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::ui::Tone;
use crate::web::address::{self, RUNS};
use crate::web::layout::Page;
use crate::web::parts::{ago, badge, empty, list_pager};
use crate::web::request::PageRequest;

const PAGE_SIZE: usize = 50;

/// The badge for a run's state. Closed is not green, since a run can be closed by force.
pub fn state(state: State) -> Markup {
    badge(
        if state == State::Open {
            Tone::Accent
        } else {
            Tone::Faint
        },
        state,
    )
}

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let skip = request.skip()?;
    let runs = status::recorded_runs(&request.repo()?, skip..skip + PAGE_SIZE + 1)?;
    let body = html! {
        div.heading { div { h1 { "Runs" } p.lead { "All that was recorded in this repository's worktrees, the latest first" } } }
        @if runs.is_empty() {
            (empty("Nothing is recorded here", "Runs that were closed elsewhere are in the archive. To have your own agents recorded:", &["belay init"]))
        } @else {
            div.card.flush {
                table.list {
                    thead { tr { th { "Run" } th { "State" } th.wide { "Branch" } th.figure.wide { "Steps" } th.figure { "Last step" } } }
                    tbody {
                        @for run in runs.iter().take(PAGE_SIZE) {
                            tr {
                                td {
                                    a.name href=(address::run(&run.run)) { (run.run) }
                                    @if let Some(title) = run.title() { div.faint { (one_line(title, 140)) } }
                                }
                                td { (state(run.state)) }
                                td.wide { @if let Some(branch) = &run.branch { code { (branch) } } }
                                td.figure.wide { (run.step) }
                                td.figure { (ago(run.updated_at)) }
                            }
                        }
                    }
                }
            }
        }
        (list_pager(RUNS, skip, PAGE_SIZE, runs.len() > PAGE_SIZE))
    };
    Ok(Page::new(RUNS, "Runs", body))
}
