//! `show` for a receipt.

use std::io::Write;
use std::process::ExitCode;

use belay_evidence::freshness;
use belay_evidence::receipt::{self, StoredReceipt};
use belay_history::repo::Repo;
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::ui::checks::{add_caveats, add_test_changes, result, state, title};
use crate::ui::time::clock;
use crate::ui::{Cell, Table, TerminalFilter, Tone};

/// Prints a receipt, its failed tests and its output.
pub fn show(app: &mut App, repo: &Repo, stored: &StoredReceipt) -> Outcome {
    let receipt = &stored.receipt;
    let summary = &stored.summary;
    let document = receipt::result_of(repo, stored)?;
    if app.json {
        let mut output = Vec::new();
        receipt::write_output(repo, receipt, &mut output)?;
        let output = String::from_utf8_lossy(&output);
        let all = json!({ "receipt": receipt, "envelope": stored.envelope, "result": document, "output": output });
        return app.print(&all, |_, _| Ok(()));
    }

    let out = &mut app.out;
    let paint = app.paint;
    out.page_if_long();
    let heading = [
        paint.tone(Tone::Strong, title(stored)),
        result(paint, stored),
    ];
    writeln!(out, "{}", Cell::join(heading, " · "))?;
    let tree = receipt
        .links
        .get("tree")
        .and_then(|tree| tree.as_str())
        .unwrap_or_default();
    let facts = [
        ("id", receipt.run_id.to_string()),
        ("command", summary.command.clone()),
        ("time", clock(summary.at)),
        (
            "content",
            format!("step {} of {}, tree {tree:.12}", summary.step, summary.run),
        ),
    ];
    let mut table = Table::default();
    for (label, text) in facts {
        table.row([paint.tone(Tone::Faint, label), paint.plain(text)]);
    }
    // A pass from an hour ago must not read as the state of the check.
    let now = summary
        .check
        .as_ref()
        .and_then(|name| freshness::freshness_of(repo, name.as_str()).ok()?);
    if let Some(now) = &now {
        table.row([paint.tone(Tone::Faint, "now"), state(paint, now)]);
    }
    let changes = freshness::changes_of_receipt(repo, stored, now.as_ref());
    add_test_changes(&mut table, paint, stored, document.as_ref(), &changes);
    add_caveats(&mut table, paint, stored);
    table.write(out, 2)?;
    writeln!(out)?;

    let mut filter = TerminalFilter::new(out, paint);
    receipt::write_output(repo, receipt, &mut filter)?;
    filter.finish()?;
    Ok(ExitCode::SUCCESS)
}
