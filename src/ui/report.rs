//! A report as Markdown, for a pull request.

use std::io::{self, Write};

use belay_records::internal::text::count;
use belay_runs::markdown::{new_tests, paragraphs};
use belay_runs::report::file::REPORT_MARK;
use belay_runs::report::{CheckReport, Report, StageReport};

use super::checks::conclusion;
use super::markdown::{block, bullets, escape, prose};
use super::{Tone, review};

pub const TESTS_LISTED: usize = 50;

/// The facts under a report's title: `closed · on add-retry · 14 steps · $0.12`, and the time.
pub fn summary_parts(report: &Report) -> Vec<String> {
    let mut parts = vec![report.state.to_string()];
    parts.extend(report.branch.as_ref().map(|branch| format!("on {branch}")));
    parts.extend(
        report
            .commit
            .as_ref()
            .map(|commit| format!("at commit {commit:.10}")),
    );
    parts.extend(report.steps.map(|steps| count(steps as usize, "step")));
    parts.extend(report.cost_usd.map(|cost| cost.to_string()));
    parts.push(format!(
        "as of {}",
        report.updated_at.strftime("%Y-%m-%d %H:%M UTC")
    ));
    parts
}

pub fn check_state(check: &CheckReport) -> (Tone, &'static str) {
    match check.passed {
        Some(true) => (Tone::Good, "passed"),
        Some(false) => (Tone::Bad, "failed"),
        None => (Tone::Warn, "unproven"),
    }
}

/// A warning if the stage's last verdict may be about other content.
pub fn stage_caveat(stage: &StageReport) -> Option<&'static str> {
    (!stage.fresh).then_some("not known to be about this content")
}

/// A warning if the round that the report shows may be about other content.
pub fn round_caveat(report: &Report) -> Option<&'static str> {
    let round = report.round.as_ref()?;
    let stage = report
        .reviews
        .iter()
        .find(|stage| stage.stage == round.subject.stage.as_str());
    stage.map_or(Some("not known to be about this content"), stage_caveat)
}

/// The verdict of `belay verify`, with its findings, remarks and fresh reviews.
pub fn verification(report: &Report) -> Option<(Tone, String, Vec<String>)> {
    let verification = report.verification.as_ref()?;
    let (tone, verdict) = conclusion(verification);
    let findings = verification
        .findings
        .iter()
        .map(|finding| finding.message.clone());
    let reviews = verification.reviews.iter().filter(|review| review.fresh);
    let reviews = reviews.map(|review| format!("{} review: {review}", review.reviewer()));
    let remarks = findings.chain(verification.remarks.clone()).chain(reviews);
    Some((tone, verdict, remarks.collect()))
}

pub fn write_markdown(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    writeln!(out, "{REPORT_MARK}\n# {}\n", report.run)?;
    if let Some(goal) = &report.goal {
        writeln!(out, "{}\n", prose(goal))?;
    }
    if let Some(summary) = &report.summary {
        writeln!(out, "{}\n", paragraphs(summary))?;
    }
    writeln!(out, "{}\n", escape(&summary_parts(report).join(" · ")))?;
    if let Some((_, verdict, remarks)) = verification(report) {
        writeln!(out, "**{verdict}**\n")?;
        bullets(out, None, remarks.into_iter())?;
    }
    bullets(out, None, report.caveats.iter().cloned())?;
    if let Some(notes) = &report.notes {
        writeln!(out, "## Notes\n\n{}", block(notes))?;
    }
    write_evidence(out, report)?;
    if !report.new_tests.is_empty() {
        writeln!(out, "{}", new_tests(&report.new_tests).trim_start())?;
    }
    if let Some(round) = &report.round {
        review::write_markdown(out, round, round_caveat(report))?;
        writeln!(out)?;
    }
    write_files(out, report)?;
    if !report.authors.is_empty() {
        writeln!(
            out,
            "The added lines were written by {}.\n",
            prose(&super::why::shares(&report.authors))
        )?;
    }

    if !report.prompts.is_empty() {
        writeln!(out, "## Prompts\n")?;
        for (prompt, reply) in report.prompts.iter().zip(&report.replies) {
            writeln!(out, "{}", block(prompt))?;
            if let Some(reply) = reply {
                writeln!(out, "The agent answered:\n\n{}", block(reply))?;
            }
        }
    }
    Ok(())
}

fn write_evidence(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    writeln!(out, "## Evidence\n")?;
    if report.checks.is_empty() && report.reviews.is_empty() {
        return writeln!(out, "None: it has no declared check and no review.\n");
    }
    writeln!(out, "| | Result | | Command |\n|---|---|---|---|")?;
    for check in &report.checks {
        writeln!(
            out,
            "| check {} | **{}** | {} | {} |",
            escape(&check.name),
            check_state(check).1,
            escape(&check.summary),
            escape(&check.command)
        )?;
    }
    for stage in &report.reviews {
        let rounds =
            Vec::from_iter(stage.rounds.iter().map(|verdict| verdict.as_str())).join(" → ");
        writeln!(
            out,
            "| review of {} | **{rounds}** | {} | |",
            escape(&stage.stage),
            stage_caveat(stage).unwrap_or_default()
        )?;
    }
    writeln!(out)?;
    for check in &report.checks {
        let name = escape(&check.name);
        let failed = &check.failed_tests;
        let more = failed
            .len()
            .checked_sub(TESTS_LISTED + 1)
            .map(|more| format!("and {} more", more + 1));
        bullets(
            out,
            Some(&format!("Failed in {name}")),
            failed.iter().take(TESTS_LISTED).cloned().chain(more),
        )?;
        if let Some(output) = &check.output {
            writeln!(
                out,
                "### Output of {name}\n\n{}",
                block(&anstream::adapter::strip_str(output).to_string())
            )?;
        }
    }
    Ok(())
}

fn write_files(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    if report.files.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "## {} changed\n\n| File | Change | Lines |\n|---|---|---|",
        count(report.files_changed, "file")
    )?;
    for file in &report.files {
        writeln!(
            out,
            "| {} | {} | +{} −{} |",
            escape(&file.path),
            file.change,
            file.added,
            file.removed
        )?;
    }
    if let more @ 1.. = report.files_changed - report.files.len() {
        writeln!(out, "| and {more} more | | |")?;
    }
    writeln!(out)
}
