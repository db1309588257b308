//! The description of a pull request that Belay has opened, for a reader who does not use Belay.

use std::collections::BTreeSet;

use belay_council::Usd;
use belay_evidence::freshness::CheckState;
use belay_evidence::test_history;
use belay_history::redaction::text_screen::TextScreen;
use belay_records::Verdict;
use belay_records::internal::control::{ReviewFact, RoleName};
use belay_records::internal::text::{count, list};
use belay_review::round;
use belay_runs::markdown::{escape, new_tests, paragraphs, prose};

use super::open_item;
use crate::item::OpenItem;
use crate::run_evidence::{self, CheckEvidence};
use crate::{Controller, Result, Row};

const BEGIN: &str = "<!-- belay:description -->";
const END: &str = "<!-- belay:end -->";

/// `body` with Belay's section brought up to date, if it has one and that differs. What people
/// have written around the section stays.
pub(super) fn updated(controller: &Controller, row: &Row, body: &str) -> Result<Option<String>> {
    // A browser saves a description with CRLF.
    let body = body.replace("\r\n", "\n");
    let Some((before, (_, after))) = body
        .split_once(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.split_once(END)?)))
    else {
        return Ok(None);
    };
    let new = format!("{before}{}{after}", section(controller, row)?);
    Ok((new != body).then_some(new))
}

/// Belay's section: what was done and why, the tests, who wrote and reviewed it, and the cost.
pub(super) fn section(controller: &Controller, row: &Row) -> Result<String> {
    let item = open_item(&controller.settings, row)?;
    let history = &row.history;
    let evidence = run_evidence::read(&item.repo, &item.run, None, item.baseline)?;
    let mut text = match &history.public_summary {
        Some(summary) => paragraphs(summary),
        None => format!("It changes {}.", escape(&list(&evidence.paths))),
    };

    text += "\n\n### Tests\n\n";
    if evidence.checks.is_empty() {
        text += "None was run: the project declares no check.\n";
    }
    for check in &evidence.checks {
        text += &format!("- {}\n", prose(&describe_check(&item, check)?));
    }
    text += &new_tests(&test_history::added_tests(&item.repo, &item.run)?);

    let edits = history.jobs.iter().filter(|job| job.start.intent.edits());
    let authors = BTreeSet::from_iter(edits.map(|job| &job.start.role));
    text += &format!(
        "\n### Who\n\n- Written by {}, an automated author\n",
        escape(&list(&Vec::from_iter(authors)))
    );
    let reviews = Vec::from_iter(row.facts.change.iter().flat_map(|change| &change.reviews));
    if reviews.is_empty() {
        text += "- No model has reviewed it\n";
    }
    for review in reviews {
        text += &format!("- {}\n", escape(&describe_review(&item, review)));
    }
    let cost = history
        .jobs
        .iter()
        .filter_map(|job| job.cost_usd)
        .reduce(|sum, cost| sum + cost);
    if let Some(cost) = cost.and_then(|cost| Usd::try_from(cost).ok()) {
        text += &format!("- Models cost {}\n", escape(&cost.to_string()));
    }
    Ok(format!(
        "{BEGIN}\n{}{END}",
        TextScreen::new(&item.repo)?.redact(&text)
    ))
}

/// Says how a check's command ended, and with how many tests.
fn describe_check(item: &OpenItem<'_>, check: &CheckEvidence) -> Result<String> {
    let state = &check.freshness;
    let declared = item.repo.config.select(std::slice::from_ref(&state.name))?;
    let command = declared
        .first()
        .map_or("", |check| check.definition.run.trim());
    let tests = state
        .stored
        .as_ref()
        .map_or(0, |stored| stored.summary.tests);
    let result = match state.state {
        CheckState::Passed if tests > 0 => format!("passed, with {}", count(tests, "test")),
        CheckState::Passed => "passed".to_owned(),
        CheckState::Failed | CheckState::Flaky => "failed".to_owned(),
        CheckState::Stale | CheckState::NeverRun => "has yet to run on this commit".to_owned(),
    };
    let losses = state.tests.describe_losses();
    let lost = if losses.is_empty() {
        String::new()
    } else {
        format!(". Lost tests: {}", list(&losses))
    };
    Ok(format!("`{command}` {result}{lost}"))
}

/// Such as `Reviewed by the models a, b: passed`.
fn describe_review(item: &OpenItem<'_>, review: &ReviewFact) -> String {
    let panel = || {
        Some(
            round::manifest(&item.repo, &review.id.as_ref()?.as_str().parse().ok()?)
                .ok()?
                .panel(),
        )
    };
    let who = match panel() {
        Some(panel) => format!("the models {panel}"),
        None if review.role == RoleName::council() => "models".to_owned(),
        None => review.role.to_string(),
    };
    match review.verdict {
        None => format!("A review by {who} is still to come"),
        Some(Verdict::Pass) => format!("Reviewed by {who}: passed"),
        Some(Verdict::Warn) => format!("Reviewed by {who}: a warning; see the review below"),
        Some(Verdict::Fail) => format!("Reviewed by {who}: failed; see the review below"),
    }
}
