//! A round as Markdown, for a pull request. A model's text cannot add markup, links or mentions.

use std::io::{self, Write};

use belay_council::{DegradeKind, Finding, Manifest};
use belay_records::internal::text::printable;

use super::{discussion, finding_status, findings, headline, reasons, seats, summary_parts, votes};
use crate::ui::markdown::{bullets, escape, prose};

pub fn write_markdown(
    out: &mut dyn Write,
    manifest: &Manifest,
    caveat: Option<&str>,
) -> io::Result<()> {
    let counts = manifest
        .verdict
        .as_ref()
        .map(|ruling| ruling.counts.to_string())
        .filter(|counts| !counts.is_empty());
    let counts = counts
        .map(|counts| format!(" ({counts})"))
        .unwrap_or_default();
    writeln!(out, "## Review: {}{counts}\n", headline(manifest).1)?;
    writeln!(
        out,
        "{} · `{}`\n",
        escape(&summary_parts(manifest).join(" · ")),
        manifest.run_id
    )?;
    let caveat = caveat.map(|caveat| format!("the run's review is now: {caveat}"));
    bullets(out, None, reasons(manifest).into_iter().chain(caveat))?;
    if let Some(chair) = manifest
        .verdict
        .as_ref()
        .and_then(|ruling| ruling.chair.as_ref())
    {
        writeln!(
            out,
            "**The chair, {}:** {}\n",
            escape(chair.model.as_str()),
            prose(&chair.synthesis)
        )?;
        bullets(out, None, chair.questions.iter().cloned())?;
    }

    let (findings, set_aside) = findings(manifest);
    findings
        .iter()
        .try_for_each(|finding| write_finding(out, finding))?;
    let set_aside = set_aside.iter().map(|finding| {
        let raised = &finding.raised;
        format!(
            "{} at {}, {}: {}",
            raised.severity,
            raised.place(),
            finding_status(finding),
            raised.claim
        )
    });
    bullets(out, Some("Set aside"), set_aside)?;
    let fixed = manifest
        .tally
        .iter()
        .flat_map(|tally| &tally.fixed)
        .map(|fixed| &fixed.raised);
    let fixed = fixed.map(|raised| {
        format!(
            "{} at {}: {}",
            raised.severity,
            raised.place(),
            raised.claim
        )
    });
    bullets(out, Some("Fixed since the last round"), fixed)?;
    let reviews = manifest.reviews.iter();
    let reviews = reviews.map(|(seat, overall)| format!("{seat}: {overall}"));
    bullets(out, Some("The reviewers"), reviews)?;
    let degrades = manifest
        .degrades
        .iter()
        .filter(|entry| entry.kind == DegradeKind::Degrade);
    bullets(
        out,
        Some("Degraded"),
        degrades.map(|entry| format!("{}, so {}: {}", entry.what, entry.effect, entry.why)),
    )?;

    writeln!(out, "| Model | Role | Work | Cost |\n|---|---|---|---|")?;
    seats(manifest).iter().try_for_each(|row| {
        writeln!(
            out,
            "| {} |",
            row.each_ref().map(|cell| escape(cell)).join(" | ")
        )
    })
}

fn write_finding(out: &mut dyn Write, finding: &Finding) -> io::Result<()> {
    let raised = &finding.raised;
    let anchor = if raised.unanchored {
        " (unanchored)"
    } else {
        ""
    };
    writeln!(
        out,
        "### {} {}: {}{anchor}\n",
        raised.severity,
        raised.id,
        escape(&raised.place())
    )?;
    writeln!(out, "{}\n", prose(&raised.claim))?;
    if !raised.source.is_empty() {
        // Each line starts with its number, so none can end the fence.
        writeln!(out, "```text")?;
        for source in &raised.source {
            let mark = if Some(source.line) == raised.line {
                '>'
            } else {
                ' '
            };
            writeln!(
                out,
                "{mark}{:>5} | {}",
                source.line,
                printable(&source.text)
            )?;
        }
        writeln!(out, "```\n")?;
    }
    writeln!(out, "{}\n", prose(&raised.rationale))?;
    writeln!(
        out,
        "**{}** · {}\n",
        finding_status(finding),
        escape(&votes(finding).join(" · "))
    )?;
    bullets(
        out,
        None,
        discussion(finding)
            .into_iter()
            .map(|(who, text)| format!("{who}: {text}")),
    )
}
