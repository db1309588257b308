//! `show` and `log` for what was not recorded here: bundles, and imported checkpoints.

use std::io::Write;

use belay_history::imported::ImportedRun;
use belay_history::step_ref::StepRef;
use belay_records::internal::text::{count, one_line};
use belay_runs::imports::bundles::FoundBundle;
use serde_json::{Value, json};

use super::App;
use crate::failure::Outcome;
use crate::ui::diagnostics::write_diagnostic;
use crate::ui::time::clock;
use crate::ui::{Cell, Table, Tone};

/// Formats a value as one line: a string without its quotes, null as nothing, and the rest as JSON.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => one_line(text, 300),
        other => one_line(&other.to_string(), 300),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn show_bundle(app: &mut App, found: &FoundBundle) -> Outcome {
    let bundle = &found.bundle;
    let meta = &found.bundle["meta"];
    app.print_with_status(found.problems.is_empty(), found, |out, paint| {
        out.page_if_long();
        let heading = [
            paint.tone(Tone::Strong, &found.run),
            paint.plain(plain(&meta["state"])),
            paint.plain(found.path.as_deref().unwrap_or("imported")),
        ];
        writeln!(
            out,
            "{}",
            Cell::join(heading.into_iter().filter(|cell| cell.width > 0), " · ")
        )?;
        let mut table = Table::default();
        let mut row = |label, text: String| {
            if !text.is_empty() {
                table.row([paint.tone(Tone::Faint, label), paint.plain(text)]);
            }
        };
        for (label, key) in [
            ("branch", "branch"),
            ("created", "created_at"),
            ("closed", "closed_at"),
            ("commit", "close_commit_sha"),
        ] {
            row(label, plain(&meta[key]));
        }
        if let ticket @ Value::Object(_) = &meta["ticket"] {
            row(
                "ticket",
                format!(
                    "{}/{}#{}",
                    plain(&ticket["owner"]),
                    plain(&ticket["repo"]),
                    plain(&ticket["number"])
                ),
            );
        }
        row("epic", plain(&meta["parent_epic"]["number"]));
        let evidence = &meta["context"]["belay"];
        for carried in items(&evidence["receipts"]) {
            let name = plain(&carried["receipt"]["route"]["check"]);
            let status = plain(&carried["result"]["status"]);
            row("check", format!("{name}: {status}, by its own account"));
        }
        if evidence["forced"] == true {
            row("check", "it was closed with --force".to_owned());
        }
        for review in items(&bundle["review_history"]) {
            let rounds = count(
                review["rounds"].as_f64().unwrap_or_default() as usize,
                "round",
            );
            row(
                "review",
                format!(
                    "{}: {} after {rounds}",
                    plain(&review["stage"]),
                    plain(&review["final_verdict"])
                ),
            );
        }
        for artifact in items(&bundle["index"]["artifacts"]) {
            let kind = artifact
                .get("type")
                .map(|kind| format!(" ({})", plain(kind)));
            row(
                "artifact",
                plain(&artifact["path"]) + &kind.unwrap_or_default(),
            );
        }
        row(
            "notes",
            bundle["working_notes"]
                .as_str()
                .unwrap_or_default()
                .trim()
                .replace("\r\n", "\n"),
        );
        if evidence.is_object()
            && let Some(path) = &found.path
        {
            table.row([
                paint.tone(Tone::Faint, "next"),
                paint.prose(format!("`belay verify {path}` checks that account")),
            ]);
        }
        table.write(out, 2)?;
        found
            .problems
            .iter()
            .try_for_each(|diagnostic| write_diagnostic(out, paint, diagnostic))
    })
}

/// Prints an imported document as JSON even without `--json`, since Belay interprets little of it.
pub fn show_document(app: &mut App, document: &Value) -> Outcome {
    app.print(document, |out, _| {
        out.page_if_long();
        crate::ui::write_json(out, document)
    })
}

pub fn show_checkpoint(app: &mut App, run: &ImportedRun, step: &StepRef) -> Outcome {
    let (number, checkpoint) = run.checkpoint(step)?;
    app.print(
        &json!({ "step": number, "checkpoint": checkpoint }),
        |out, paint| {
            writeln!(
                out,
                "{} · step {number} · imported, so it holds no files",
                paint.tone(Tone::Strong, &run.slug)
            )?;
            crate::ui::write_json(out, checkpoint)
        },
    )
}

pub fn log(app: &mut App, run: &ImportedRun) -> Outcome {
    app.print(&run.checkpoints, |out, paint| {
        out.page_if_long();
        writeln!(
            out,
            "{} · {} · imported",
            paint.tone(Tone::Strong, &run.slug),
            count(run.checkpoints.len(), "step")
        )?;
        let mut table = Table::default();
        for (position, checkpoint) in run.checkpoints.iter().enumerate().rev() {
            let git = &checkpoint["fingerprint"]["git"];
            let state = if git["dirty"] == true {
                "with uncommitted changes"
            } else {
                "clean"
            };
            table.row([
                paint.tone(Tone::Accent, position + 1),
                paint.tone(Tone::Faint, clock(ImportedRun::time_of(checkpoint))),
                paint.plain(plain(&checkpoint["trigger"])),
                paint.plain(format!(
                    "{} · HEAD {:.7}, {state}",
                    plain(&checkpoint["phase"]),
                    plain(&git["head"])
                )),
            ]);
            for (label, key) in [("  goal", "goal"), ("  next", "nextStep")] {
                if let Some(text) = checkpoint["soft"].get(key) {
                    table.row([
                        Cell::default(),
                        Cell::default(),
                        paint.tone(Tone::Faint, label),
                        paint.plain(plain(text)),
                    ]);
                }
            }
        }
        table.write(out, 2)
    })
}
