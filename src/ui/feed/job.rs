//! Prints a job, as a summary or in full.

use std::io::{self, Write};

use belay_control::JobReport;
use belay_records::Verdict;
use belay_records::internal::control::{
    AppliedEffect, Effect, EffectState, EffectType, Fault, JobStatus, NewFinding, Refusal, Severity,
};
use belay_records::internal::text::{count, list_within, one_line};

use super::dollars;
use crate::ui::time::clock;
use crate::ui::{Cell, Paint, Table, Tone};

fn describe_fault(fault: Fault) -> &'static str {
    match fault {
        Fault::ResultInvalid => "returned an invalid Result",
        Fault::EffectRefused => "asked for an effect that it may not have",
        Fault::RoleFailed => "failed",
        Fault::NoChange => "changed nothing",
        Fault::TimedOut => "timed out",
        Fault::RateLimited => "was told to wait",
        Fault::NotStarted => "could not start",
        Fault::SetupFailed => "did not start, since a `setup` failed",
        Fault::NoVerdict => "reached no verdict",
        Fault::ControllerFailed => "could not be run",
        Fault::Interrupted => "was interrupted",
        Fault::ItemChanged => "was overtaken: the item changed meanwhile",
    }
}

fn review(report: &JobReport) -> Option<(Verdict, &[NewFinding], &str)> {
    report
        .result
        .iter()
        .flat_map(|result| &result.effects)
        .find_map(|effect| match effect {
            Effect::SubmitReview {
                verdict,
                findings,
                body,
                ..
            } => Some((*verdict, &findings[..], &body[..])),
            _ => None,
        })
}

fn describe_effect(effect: &AppliedEffect) -> Option<String> {
    match (effect.kind, &effect.key, effect.reason) {
        (EffectType::Commit, Some(commit), _) => Some(format!("committed {commit:.7}")),
        (EffectType::Commit, None, Some(Refusal::GitRefused)) => {
            Some("the commit was refused".to_owned())
        }
        (EffectType::Comment, Some(_), _) => Some("left a note".to_owned()),
        _ => None,
    }
}

/// A job's summary: `codex finished · committed 1a2b3c4 · $0.12`. A second line explains a failure.
pub fn summary(paint: Paint, report: &JobReport) -> Cell {
    let record = &report.record;
    let effects = || report.applied.iter().flat_map(|applied| &applied.effects);
    let (tone, how) = match (record.status, record.reason, review(report)) {
        (JobStatus::Running, ..) => (Tone::Plain, "is at work".to_owned()),
        (JobStatus::Interrupted, ..) => (Tone::Warn, "was interrupted".to_owned()),
        (JobStatus::Unapplied, ..) => (
            Tone::Warn,
            "finished; its Result is yet to be applied".to_owned(),
        ),
        (_, Some(fault), _) => (Tone::Bad, describe_fault(fault).to_owned()),
        (.., Some((Verdict::Pass, [], _))) => (Tone::Good, "gave PASS".to_owned()),
        (.., Some((verdict, findings, _))) => {
            let tone = [Tone::Good, Tone::Warn, Tone::Bad][verdict as usize];
            (
                tone,
                format!("gave {verdict}, with {}", count(findings.len(), "finding")),
            )
        }
        _ => (Tone::Good, "finished".to_owned()),
    };
    let mut parts = vec![paint.tone(tone, format!("{} {how}", record.role))];
    parts.extend(
        effects()
            .filter_map(describe_effect)
            .map(|message| paint.plain(message)),
    );
    parts.extend(record.cost_usd.map(|cost| paint.plain(dollars(cost))));
    parts.push(paint.tone(Tone::Faint, format!("{:.8}", record.run)));
    let has_failed =
        record.reason.is_some() || effects().any(|effect| effect.state == EffectState::Failed);
    let why = (has_failed && !report.detail.is_empty())
        .then(|| paint.tone(Tone::Faint, one_line(&report.detail, 400)));
    let outside = (!report.edited_outside.is_empty()).then(|| {
let files = list_within(&report.edited_outside, 5, 60);
paint.tone(Tone::Warn, format!("changed in the main worktree meanwhile: {files}. Unless that was you, {} has edited outside its own", record.role))
});
    Cell::join(
        [Cell::join(parts, " · ")]
            .into_iter()
            .chain(why)
            .chain(outside),
        "\n",
    )
}

/// Writes a job in full, with its effects and findings.
pub fn write(out: &mut dyn Write, paint: Paint, report: &JobReport) -> io::Result<()> {
    let record = &report.record;
    writeln!(
        out,
        "{} · {} · {} · {}",
        paint.tone(Tone::Strong, &record.run),
        record.item,
        record.intent,
        clock(record.started_at.into())
    )?;
    let mut table = Table::default();
    let mut row = |label: &str, cell| table.row([paint.tone(Tone::Faint, label), cell]);
    row(
        "outcome",
        summary(
            paint,
            &JobReport {
                detail: String::new(),
                ..report.clone()
            },
        ),
    );
    if !report.detail.is_empty() {
        row("said", paint.plain(&report.detail));
    }
    for effect in report.applied.iter().flat_map(|applied| &applied.effects) {
        let more = effect
            .reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        row(
            "effect",
            paint.plain(format!("{} {}{more}", effect.kind, effect.state)),
        );
    }
    if let Some((_, findings, body)) = review(report) {
        if !body.is_empty() {
            row("summary", paint.plain(body));
        }
        for finding in findings {
            let tone = if finding.severity <= Severity::Major {
                Tone::Bad
            } else {
                Tone::Warn
            };
            let place = finding
                .location
                .as_ref()
                .map(|at| format!("{}:{} ", at.path, at.start_line))
                .unwrap_or_default();
            let text = format!("{place}{}\n{}", finding.claim, finding.rationale);
            table.row([
                paint.tone(tone, finding.severity),
                paint.plain(text.trim_end()),
            ]);
        }
    }
    table.write(out, 2)
}
