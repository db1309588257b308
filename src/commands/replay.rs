//! `belay replay`: decides stored controller passes again, and prints the differences.

use std::io::Write;
use std::path::PathBuf;

use belay_control::{Difference, NewerRule, replay};
use belay_documents::document::Document;
use belay_records::internal::text::count;
use serde_json::{Value, json};

use super::App;
use crate::failure::Outcome;
use crate::ui::{Table, Tone};

/// Decide stored passes again, and show what comes out otherwise
///
/// It exits with 1 if one does.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay next --record pass.json && belay replay pass.json
  belay export passes | belay replay -")]
pub struct Args {
    /// One pass, a list of them, or one on each line; - is standard input
    file: PathBuf,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let mut passes = Vec::new();
        let repo = || app.open_without_creating();
        let mut take = |document: Result<Document<'_>, _>| {
            replay(document, &repo).map(|pass| passes.push(pass))
        };
        for source in app.sources(&[self.file])? {
            match source {
                Ok(source) => source.read(None, &mut take)?,
                Err(diagnostic) => take(Err(diagnostic))?,
            }
        }
        let decisions = passes.iter().map(|pass| pass.decisions).sum();
        let differing: usize = passes.iter().map(|pass| pass.differences.len()).sum();
        app.print_with_status(
            differing == 0,
            &json!({ "ok": differing == 0, "passes": passes }),
            |out, paint| {
                for (pass, difference) in passes.iter().flat_map(|pass| {
                    pass.differences
                        .iter()
                        .map(move |difference| (pass, difference))
                }) {
                    writeln!(
                        out,
                        "{} in {}",
                        paint.tone(Tone::Strong, &difference.recorded.item),
                        pass.pass
                    )?;
                    let mut table = Table::default();
                    for (key, [was, is]) in differing_fields(difference) {
                        table.row([
                            paint.tone(Tone::Faint, key),
                            paint.plain(format!("was {was}, is now {is}")),
                        ]);
                    }
                    if let Some(NewerRule::FailedStatusGoesToAuthor) = difference.newer_rule {
                        table.row([
                            paint.tone(Tone::Faint, "newer rule"),
                            paint.plain(
                                "since this pass was stored, a failed status goes to the author",
                            ),
                        ]);
                    }
                    table.write(out, 2)?;
                }
                let verdict = match differing {
                    0 => paint.tone(Tone::Good, "identical"),
                    1 => paint.tone(Tone::Bad, "1 differs"),
                    _ => paint.tone(Tone::Bad, format!("{differing} differ")),
                };
                let noun = if passes.len() == 1 { "pass" } else { "passes" };
                writeln!(
                    out,
                    "{} in {} {noun}: {verdict}",
                    count(decisions, "Decision"),
                    passes.len()
                )
            },
        )
    }
}

fn differing_fields(
    Difference {
        recorded, replayed, ..
    }: &Difference,
) -> Vec<(String, [Value; 2])> {
    let sides = [json!(recorded), json!(replayed)];
    let keys = sides
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.keys());
    let keys = std::collections::BTreeSet::from_iter(keys).into_iter();
    let fields = keys.map(|key| (key.clone(), sides.each_ref().map(|side| side[key].clone())));
    fields.filter(|(_, [was, is])| was != is).collect()
}
