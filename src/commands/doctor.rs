use std::io::Write;

use serde_json::json;

use super::App;
use crate::doctor::{self, Health};
use crate::failure::Outcome;
use crate::ui::{Cell, Table, Tone};

/// Check the installation and the store, and say how to mend each problem
///
/// It reads the whole store, and has each installed hook record a made-up edit in a temporary
/// folder. It exits with 1 if it finds a problem. If it finds none, `belay status` stops showing
/// earlier failures of hooks.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay doctor")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let findings = doctor::examine(&app.location, app.progress());
        let ok = findings
            .iter()
            .all(|finding| finding.state != Health::Problem);
        app.answer(
            ok,
            &json!({ "ok": ok, "findings": findings }),
            |out, paint| {
                let mut table = Table::default();
                for finding in &findings {
                    let tone = match finding.state {
                        Health::Ok => Tone::Good,
                        Health::Warning => Tone::Warn,
                        Health::Problem => Tone::Bad,
                    };
                    let subject = finding
                        .agent
                        .map_or(finding.subject.as_str(), |agent| agent.as_str());
                    table.row([
                        paint.tone(tone, finding.state),
                        paint.tone(Tone::Strong, subject),
                        paint.prose(&finding.message),
                    ]);
                    if let Some(hint) = &finding.hint {
                        table.row([Cell::default(), Cell::default(), paint.prose(hint)]);
                    }
                }
                table.write(out, 0)?;
                writeln!(
                    out,
                    "{}",
                    if ok {
                        "No problem found."
                    } else {
                        "Mend the problems, then run this again."
                    }
                )
            },
        )
    }
}
