//! `belay verify`: verifies receipts and bundles, and prints each indicator.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belay_records::internal::text::{count, one_line};
use belay_records::{Indicator, IndicatorName};
use belay_runs::verify::archive::{self, ArchiveVerification};
use belay_runs::verify::{self, Verification, VerifyRequest};

use super::{App, CheckOutput, one_of};
use crate::failure::Outcome;
use crate::ui::checks::{conclusion, indicator_state, outcome, short_id};
use crate::ui::{Cell, Paint, Table, Tone};

/// Verify a bundle, a receipt or the run's checks, in any clone
///
/// Five things are recomputed for each receipt: its bytes, its inputs, a replay, the proof of its
/// statuses, and its producer's signature. It exits with 1 on any mismatch, on a required one that
/// is not verified, and when a declared check did not pass or has no receipt. A bundle must also
/// have every review that belay.toml requires.
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Examples:
  belay verify
  belay verify runs/archive/add-retry.json --replay
  belay verify runs/archive
  belay verify --since origin/main")]
pub struct Args {
    /// A bundle, a folder of bundles, a file of receipts from any program, or a receipt's id
    #[arg(value_name = "RECEIPT|FILE|DIR")]
    what: Option<PathBuf>,
    /// Replay the bundles that HEAD has added since BASE, by its policy; fail if there is none
    #[arg(long, value_name = "BASE", conflicts_with_all = ["what", "at"])]
    since: Option<String>,
    /// Compare with this commit instead of the worktree or, for a bundle, HEAD
    #[arg(long, value_name = "REV")]
    at: Option<String>,
    /// Take belay.toml and allowed_signers from this commit instead of the worktree
    #[arg(long, value_name = "REV")]
    policy: Option<String>,
    /// Find the receipts' artifacts in this folder, named by their SHA-256
    #[arg(long, value_name = "DIR")]
    blobs: Option<PathBuf>,
    /// Run the declared checks again, in a scratch checkout
    #[arg(long)]
    replay: bool,
    /// Trust the keys in this allowed_signers file instead of the policy's
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// The indicators that must be verified; by default inputs,proof
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of::<IndicatorName>(IndicatorName::NAMES))]
    require: Option<Vec<IndicatorName>>,
}

impl Args {
    /// The default arguments for verifying `what`. For the MCP tool.
    pub fn of(what: Option<PathBuf>) -> Self {
        Self {
            what,
            ..Self::default()
        }
    }

    pub fn run(self, app: &mut App) -> Outcome {
        let request = VerifyRequest {
            what: self.what,
            at: self.at,
            policy: self.policy,
            signers: self.signers,
            blobs: self.blobs,
            replay: self.replay,
            require: self.require,
        };
        // What a replay printed is the only way to learn why it differed.
        let output = if self.replay || self.since.is_some() {
            CheckOutput::Shown
        } else {
            CheckOutput::Hidden
        };
        let mut live = app.live(output)?;
        let repo = app.open_without_creating()?;
        let is_folder = |what: &&Path| repo.location.dir.join(what).is_dir();
        let report = match (&self.since, request.what.as_deref().filter(is_folder)) {
            (Some(base), _) => archive::verify_since(&repo, base, &request, &mut live),
            (None, Some(folder)) => archive::verify_folder(&repo, folder, &request, &mut live),
            (None, None) => {
                let report = verify::verify(&repo, &request, &mut live);
                live.end_output();
                let report = report?;
                return app.print_with_status(report.ok, &report, |out, paint| {
                    write(out, paint, &report)
                });
            }
        };
        live.end_output();
        let report = report?;
        app.print_with_status(report.ok, &report, |out, paint| {
            write_archive(out, paint, &report)
        })
    }
}

fn write_archive(
    out: &mut dyn Write,
    paint: Paint,
    report: &ArchiveVerification,
) -> io::Result<()> {
    for bundle in &report.bundles {
        let (tone, verdict) = conclusion(&bundle.verification);
        let parts = [
            paint.tone(Tone::Strong, one_line(&bundle.path, 200)),
            paint.tone(Tone::Faint, format!("{:.10}", bundle.commit)),
            paint.tone(tone, verdict),
        ];
        writeln!(out, "{}", Cell::join(parts, " · "))?;
        write_messages(out, paint, &bundle.verification)?;
    }
    for finding in &report.findings {
        let verdict = format!("Failed: {}.", finding.code.words());
        writeln!(out, "{}", paint.tone(Tone::Bad, verdict))?;
        writeln!(out, "  {}", paint.plain(one_line(&finding.message, 400)))?;
    }
    let failed = report.bundles.iter().filter(|it| !it.verification.ok);
    let all = count(report.bundles.len(), "bundle");
    match failed.count() {
        _ if report.bundles.len() < 2 => Ok(()),
        0 => writeln!(out, "{}", paint.plain(format!("All {all} are verified."))),
        failed => writeln!(
            out,
            "{}",
            paint.tone(Tone::Bad, format!("{failed} of {all} failed."))
        ),
    }
}

fn write_messages(out: &mut dyn Write, paint: Paint, report: &Verification) -> io::Result<()> {
    let findings = report.findings.iter().map(|finding| &finding.message);
    for message in findings.chain(&report.remarks) {
        writeln!(out, "  {}", paint.plain(one_line(message, 400)))?;
    }
    Ok(())
}

fn row(paint: Paint, name: impl std::fmt::Display, indicator: &Indicator) -> [Cell; 3] {
    let (tone, state) = indicator_state(indicator.state);
    [
        paint.tone(Tone::Faint, name),
        paint.tone(tone, state),
        paint.plain(one_line(&indicator.note, 300)),
    ]
}

fn write(out: &mut dyn Write, paint: Paint, report: &Verification) -> io::Result<()> {
    if let Some(signature) = &report.signature {
        writeln!(out, "{}", paint.tone(Tone::Strong, "bundle"))?;
        let mut table = Table::default();
        table.row(row(paint, "producer", signature));
        table.write(out, 2)?;
    }
    for (receipt, result) in report.receipts.iter().zip(&report.outcomes) {
        let mut names = ["check", "command"]
            .into_iter()
            .filter_map(|key| receipt.route.more.get(key)?.as_str());
        let mut parts = vec![paint.tone(
            Tone::Strong,
            one_line(names.next().unwrap_or("receipt"), 64),
        )];
        parts.extend(result.map(|result| outcome(paint, result)));
        parts.push(short_id(paint, &receipt.run_id));
        writeln!(out, "{}", Cell::join(parts, " · "))?;
        let mut table = Table::default();
        for (name, indicator) in receipt.checks.each() {
            table.row(row(paint, name, indicator));
        }
        table.write(out, 2)?;
    }
    if !report.reviews.is_empty() {
        writeln!(out, "{}", paint.tone(Tone::Strong, "reviews"))?;
        let mut table = Table::default();
        for review in &report.reviews {
            let tone = crate::ui::review::tone(review.fresh.then_some(review.verdict));
            table.row([
                paint.tone(Tone::Faint, one_line(review.reviewer(), 64)),
                paint.tone(tone, one_line(&review.to_string(), 300)),
            ]);
        }
        table.write(out, 2)?;
    }

    let (tone, verdict) = conclusion(report);
    writeln!(out, "{}", paint.tone(tone, verdict))?;
    write_messages(out, paint, report)?;
    if report.ok && !report.authenticated && !report.receipts.is_empty() {
        let advice = "Anyone could have written this evidence. `--replay` or a key in `allowed_signers` settles that.";
        writeln!(out, "  {}", paint.prose(advice))?;
    }
    Ok(())
}
