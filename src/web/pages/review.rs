//! The page of one round of review.

use std::path::Path;

use belay_council::{DegradeKind, Finding, Manifest, Raised, RoundId, SeatId, Tier, Vote};
use belay_history::{current, open};
use belay_records::internal::text::{count, list};
use belay_review::round::{manifest, run_of_review};
use belay_review::state;
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::review::{
    self, discussion, finding_status, findings, headline, reasons, severity_tone, summary_parts,
};
use crate::web::address::RUNS;
use crate::web::highlight::Highlighter;
use crate::web::layout::Page;
use crate::web::parts::{
    ago, badge, capitalize, chip, command, notice, prose, run_breadcrumbs, scrolling,
};
use crate::web::request::PageRequest;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let here = request.repo()?;
    let id = request.required::<RoundId>("id")?;
    let slug = run_of_review(&here, &id)?;
    let manifest = manifest(&here, &id)?;
    let repo = open::at_run(&here, &slug)?;
    let caveat = if current::checked_out_run(&repo)?.run.as_ref() == Some(&slug) {
        state::review_caveat(&repo, &id).map_or_else(
            |error| {
                Some(format!(
                    "Whether this round is still fresh is unknown: {error}"
                ))
            },
            |caveat| caveat.map(|caveat| format!("The run's review is now: {caveat}")),
        )
    } else {
        Some("Its run is not checked out, so this is not compared with any files.".to_owned())
    };
    let (tone, verdict) = headline(&manifest);
    let title = format!("Review, round {}", manifest.subject.round);
    let body = html! {
        (run_breadcrumbs(&slug))
        div.heading {
            div {
                h1 { (title) " " (badge(tone, verdict)) }
                p.lead { (summary_parts(&manifest).join(" · ")) " · " (ago(manifest.created_at)) }
            }
        }
        @if let Some(caveat) = caveat { (notice(Tone::Warn, prose(caveat))) }
        @if !manifest.is_final() {
            div.card { p { "Unless it is still running, this finishes it, and repeats no finished call:" } (command(format!("belay review --resume {id}"))) }
        }
        (round(&manifest))
    };
    Ok(Page::new(RUNS, title, body).live_if(!manifest.is_final()))
}

/// Renders a round without its heading, for this page and for reports.
pub fn round(manifest: &Manifest) -> Markup {
    let (stand, set_aside) = findings(manifest);
    let fixed = manifest
        .tally
        .as_ref()
        .map_or(&[][..], |tally| &tally.fixed);
    html! {
        (summary(manifest))
        @for entry in &manifest.degrades {
            @let is_heal = entry.kind == DegradeKind::Heal;
            (notice(if is_heal { Tone::Faint } else { Tone::Warn }, html! {
                p { b { @if is_heal { "Healed: " } @else { "Degraded: " } (entry.what) } }
                p { (prose(&entry.why)) }
                @if !is_heal { p { "So " (entry.effect) ". " (prose(&entry.remedy)) } }
            }))
        }
        @if manifest.tally.is_some() {
            section {
                h2 { "Findings " span.count { (stand.len()) } }
                @if stand.is_empty() { p.faint { "None stands." } }
                @for one in &stand { (finding(one)) }
            }
        }
        @if !set_aside.is_empty() {
            section { h2 { "Set aside " span.count { (set_aside.len()) } } @for one in &set_aside { (finding(one)) } }
        }
        @if !fixed.is_empty() {
            section.card {
                h2 { "Fixed since the last round" }
                @for fixed in fixed {
                    p { (badge(Tone::Good, "fixed")) " " code { (fixed.raised.place()) } " " (prose(&fixed.raised.claim)) }
                    p.faint { @if fixed.by.is_empty() { "Its file changed, and nobody raised it again." } @else { "By the word of " (list(&fixed.by)) "." } }
                }
            }
        }
        (matrix(manifest))
        (ranking(manifest))
    }
}

fn summary(manifest: &Manifest) -> Markup {
    let chair = manifest
        .verdict
        .as_ref()
        .and_then(|ruling| ruling.chair.as_ref());
    let reasons = reasons(manifest);
    html! {
        @if chair.is_some() || !reasons.is_empty() || !manifest.reviews.is_empty() {
            section.card {
                @if let Some(chair) = chair {
                    h2 { "The chair's summary " (chip(&chair.model)) }
                    p.text { (prose(&chair.synthesis)) }
                    @for question in &chair.questions { p { b { "Question: " } (prose(question)) } }
                }
                @if !reasons.is_empty() { h2 { "Grounds" } ul.reasons { @for reason in &reasons { li { (prose(reason)) } } } }
                @if !manifest.reviews.is_empty() {
                    h2 { "What each reviewer concluded" }
                    dl.facts { @for (seat, overall) in &manifest.reviews { dt { (seat) } dd { (prose(overall)) } } }
                }
            }
        }
    }
}

fn finding(finding: &Finding) -> Markup {
    let raised = &finding.raised;
    let comments = discussion(finding);
    let claim = html! { div.claim { p { b { (prose(&raised.claim)) } } p.text { (prose(&raised.rationale)) } } };
    html! {
        article.card.file #{ "finding-" (raised.id) } {
            header {
                h3 { (badge(severity_tone(raised.severity), raised.severity)) " " (raised.id) " " code { (raised.place()) } }
                @if raised.unanchored { (badge(Tone::Warn, "there is no such place")) }
                span.faint { (raised.category) }
            }
            (source(raised, claim))
            footer {
                p { b { (capitalize(finding_status(finding))) } span.faint { " · " (review::votes(finding).join(" · ")) } }
                @if !comments.is_empty() { ol.debate { @for (who, message) in comments { li { b { (who) ": " } (prose(message)) } } } }
            }
        }
    }
}

/// Renders a finding's source lines, with `claim` under the line that it is about.
fn source(raised: &Raised, claim: Markup) -> Markup {
    let mut highlighter =
        Highlighter::for_file(Path::new(raised.path.as_deref().unwrap_or_default()));
    let after = raised
        .source
        .iter()
        .position(|source| Some(source.line) == raised.line)
        .map_or(raised.source.len(), |at| at + 1);
    let mut lines = |lines: &[belay_council::SourceLine]| {
        html! {
            @if !lines.is_empty() {
                table.code {
                    @for source in lines {
                        @let is_it = Some(source.line) == raised.line;
                        tr.flagged[is_it] { td.number { (source.line) } td.mark { @if is_it { "›" } } td { (highlighter.line(source.text.trim_end_matches('\r'), 0..0)) } }
                    }
                }
            }
        }
    };
    html! { (lines(&raised.source[..after])) (claim) (lines(&raised.source[after..])) }
}

fn vote(finding: &Finding, seat: &SeatId) -> Markup {
    let has_raised = [&finding.raised]
        .into_iter()
        .chain(&finding.duplicates)
        .any(|raised| raised.seat == *seat);
    match finding.votes.get(seat).map(|cast| cast.vote) {
        _ if has_raised => chip("raised it"),
        Some(Vote::Agree) => badge(Tone::Good, "agrees"),
        Some(Vote::Dispute) => badge(Tone::Bad, "disputes"),
        Some(Vote::Neutral) => badge(Tone::Faint, "neutral"),
        None => html! { span.faint { "no vote" } },
    }
}

/// Renders the table of each seat's vote on each finding.
fn matrix(manifest: &Manifest) -> Markup {
    let findings = manifest
        .tally
        .as_ref()
        .map_or(&[][..], |tally| &tally.findings);
    let table = html! {
        table.list {
            thead { tr { th { "Finding" } @for seat in &manifest.seats { th { (seat.id) } } th { "Outcome" } } }
            tbody {
                @for finding in findings {
                    @let raised = &finding.raised;
                    tr {
                        th scope="row" { a href={ "#finding-" (raised.id) } { (raised.id) } " " span.faint { (raised.severity) } }
                        @for seat in &manifest.seats { td { (vote(finding, &seat.id)) } }
                        td { @if finding.tier == Tier::Confirmed && finding.stands() { b { (finding_status(finding)) } } @else { (finding_status(finding)) } }
                    }
                }
            }
        }
    };
    let debate = manifest
        .debate
        .held
        .as_ref()
        .map(|held| match held.outcome {
            belay_council::DebateOutcome::Ran => format!(
                "In the debate, {} defended, {} amended and {} withdrawn; the revote moved {}.",
                held.defended,
                held.amended,
                held.withdrawn,
                count(held.verdict_changes, "finding")
            ),
            belay_council::DebateOutcome::NothingToDebate => {
                "There was nothing to debate.".to_owned()
            }
            belay_council::DebateOutcome::SkippedCostCeiling => {
                "The debate was skipped, to keep within the cost ceiling.".to_owned()
            }
        });
    html! {
        @if !findings.is_empty() {
            section { h2 { "Votes" } div.card.flush { (scrolling("Votes", table)) } @if let Some(debate) = debate { p.faint { (debate) } } }
        }
    }
}

fn ranking(manifest: &Manifest) -> Markup {
    let standings = manifest
        .tally
        .as_ref()
        .map_or(&[][..], |tally| &tally.seats);
    let standing = |seat: &SeatId| standings.iter().find(|standing| standing.seat == *seat);
    let rank = |seat: &SeatId| standing(seat).and_then(|standing| standing.mean_rank_by_peers);
    let mut seats = Vec::from_iter(&manifest.seats);
    seats.sort_by(|a, b| {
        rank(&a.id)
            .unwrap_or(f64::MAX)
            .total_cmp(&rank(&b.id).unwrap_or(f64::MAX))
    });
    let chair = manifest
        .verdict
        .as_ref()
        .and_then(|ruling| ruling.chair.as_ref())
        .map_or(&manifest.chair, |chair| &chair.model);
    let table = html! {
        table.list {
            thead { tr { th { "Model" } th { "Role" } @for name in ["Rank by peers", "Findings", "Confirmed", "Cost"] { th.figure { (name) } } } }
            tbody {
                @for seat in seats {
                    tr {
                        th scope="row" { (seat.id) }
                        td { (seat.role) @if !manifest.reviews.contains_key(&seat.id) { " " (badge(Tone::Warn, "no review")) } }
                        td.figure { (rank(&seat.id).map_or("–".to_owned(), |rank| format!("{rank:.1}"))) }
                        @for figure in [standing(&seat.id).map(|it| it.raised), standing(&seat.id).map(|it| it.confirmed)] {
                            td.figure { @if let Some(figure) = figure { (figure) } @else { "–" } }
                        }
                        td.figure { @if let Some(usage) = manifest.seat_usage.get(&seat.id) { (review::cost(&usage.cost)) } }
                    }
                }
                @if let Some(usage) = &manifest.chair_usage { tr { th scope="row" { (chair) } td colspan="4" { "chair" } td.figure { (review::cost(&usage.cost)) } } }
            }
            tfoot { tr { th scope="row" colspan="5" { "In all" } td.figure { b { (review::cost(&manifest.usage.cost)) } } } }
        }
    };
    html! { section { h2 { "Ranking and cost" } div.card.flush { (scrolling("Ranking and cost", table)) } } }
}
