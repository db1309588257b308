//! The page that says who wrote each line of a file.

use belay_history::current;
use belay_records::Slug;
use belay_runs::why::{self, Line, Version, Why};
use belay_worktree::RepoPath;
use maud::{Markup, html};

use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, Tone};
use crate::web::address::{self, RUNS};
use crate::web::highlight::Highlighter;
use crate::web::layout::Page;
use crate::web::parts::{class, facts, notice, pager, run_breadcrumbs};
use crate::web::request::PageRequest;

/// The most lines on one page, and how many of them come before the line that was asked about.
const LINES: usize = 500;
const LINES_ABOVE: usize = 5;
/// The most bytes that are shown of one line.
const LINE_SHOWN: usize = 2000;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let slug = request.optional::<Slug>("run")?;
    let repo = if slug.is_some() {
        request.run()?.1
    } else {
        request.repo()?
    };
    let path = RepoPath::new(request.required::<String>("path")?).ok_or_else(|| {
        Failure::new(
            ErrorCode::UnknownPath,
            "that is no path in the worktree",
            "Follow a link from a diff.",
        )
    })?;
    let step = request.optional::<u32>("step")?;
    let run = step.map(|_| current::current_run(&repo)).transpose()?;
    let version = || {
        run.as_ref()
            .zip(step)
            .map_or(Version::Worktree, |(run, step)| Version::Step(run, step))
    };
    let line = request.optional::<u32>("line")?.map(|line| line.max(1));
    let asked = line
        .map(|line| why::why(&repo, version(), &path, Some(line..=line)))
        .transpose()?;
    let file = why::why(&repo, version(), &path, None)?;

    let base = address::why(slug.as_ref(), step, &path);
    let first = match (request.optional::<usize>("skip")?, line) {
        (Some(skip), _) => skip,
        (None, Some(line)) => (line as usize - 1).saturating_sub(LINES_ABOVE),
        (None, None) => 0,
    };
    let shown = file.lines.get(first..).unwrap_or_default();
    let shown = &shown[..shown.len().min(LINES)];
    let at = |skip: usize| address::with(&base, "skip", skip);
    let body = html! {
        @if let Some(slug) = &slug { (run_breadcrumbs(slug)) }
        div.heading {
            div {
                h1 { "Who wrote " code { (path) } }
                p.lead {
                    @match step {
                        None => "As the file is now.",
                        Some(0) => "As the run found it.",
                        Some(step) => { "As step " (step) " has it." }
                    }
                }
            }
        }
        @for problem in &file.problems { (notice(Tone::Warn, problem.as_str())) }
        @if let Some(asked) = &asked { (writer_card(asked, step.is_none())) }
        section.card.file { (table(&file, shown, &base, line)) }
        (pager([
            ("← Earlier lines", (first > 0).then(|| at(first.saturating_sub(LINES)))),
            ("Later lines →", (first + shown.len() < file.lines.len()).then(|| at(first + LINES))),
        ]))
    };
    Ok(Page::new(RUNS, format!("Who wrote {path}"), body))
}

/// All that is known of the one line of `why`.
fn writer_card(why: &Why, has_commits: bool) -> Markup {
    html! {
        @for line in &why.lines {
            @let writer = &line.writer;
            section.card {
                header {
                    h2 { "Line " (line.line) ": " (ui::why::title(writer)) }
                    @if let Some((run, step)) = writer.run.as_ref().zip(writer.step) {
                        span {
                            @if let Some(turn) = writer.turn_name().and_then(|name| why.turn(&name)) {
                                a href={ (address::timeline(run, step + 10)) "#" (address::anchor("prompt", turn.at)) } { "Turn " (turn.name.turn) }
                                " · "
                            }
                            a href=(address::step(run, step)) { "Step " (step) }
                        }
                    }
                }
                (facts(ui::why::facts(why, &[line]).into_iter().filter(|(label, _)| has_commits || *label != "commit")))
            }
        }
    }
}

fn table(why: &Why, lines: &[Line], base: &str, asked: Option<u32>) -> Markup {
    let mut highlighter = Highlighter::for_file(why.path.as_path());
    let is_same = |a: &Line, b: &Line| {
        ui::why::name(&a.writer) == ui::why::name(&b.writer)
            && a.writer.turn_name() == b.writer.turn_name()
    };
    html! {
        table.code.why {
            @for stretch in lines.chunk_by(is_same) {
                @for (place, line) in stretch.iter().enumerate() {
                    @let writer = &line.writer;
                    @let link = address::with(base, "line", line.line);
                    tr.first[place == 0].asked[Some(line.line) == asked] {
                        td.writer.(class(ui::why::tone(writer))) {
                            @if place == 0 {
                                @let prompt = writer.turn_name().and_then(|name| why.turn(&name)).map(|turn| belay_records::internal::text::one_line(&turn.prompt, 200));
                                a href=(link) title=[prompt] { (ui::why::name(writer)) @if let Some(turn) = writer.turn { " " (turn) } }
                            }
                        }
                        td.number { a href=(link) tabindex="-1" { (line.line) } }
                        td { (highlighter.line(&line.text[..line.text.floor_char_boundary(LINE_SHOWN)], 0..0)) }
                    }
                }
            }
        }
    }
}
