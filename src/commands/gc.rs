//! `belay gc`: frees disk space by deleting the file content of old steps.

use std::io::{self, Write};

use belay_history::gc::{self, Collected};
use belay_records::internal::text::count;
use indicatif::HumanBytes;

use super::App;
use crate::failure::Outcome;
use crate::ui::{Paint, Table, Tone};

/// Free disk space by thinning the files of old steps
///
/// It thins the steps older than `keep_days`, and then the oldest until the store is under 80% of
/// `store_mib`; both are under [limits] in belay.toml. Steps with a goal stay whole, as do the
/// first, latest and last green steps of a run that is not closed. The log, notes, receipts and
/// reviews all stay. It also deletes the temporary folders that killed commands left. It exits
/// with 1 if the store is still over its budget.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay gc --dry-run
  belay gc")]
pub struct Args {
    /// Show what it would thin, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        app.refuse_run_with("gc, which is for the whole store")?;
        let collected = gc::gc(&app.open_without_creating()?, self.dry_run)?;
        let is_within = collected.bytes_after <= collected.budget_bytes;
        app.print_with_status(is_within, &collected, |out, paint| {
            write(out, paint, &collected)?;
            if is_within {
                Ok(())
            } else {
                write_overrun(out, paint, &collected)
            }
        })
    }
}

fn write(out: &mut dyn Write, paint: Paint, collected: &Collected) -> io::Result<()> {
    let before = collected.bytes_before;
    let after = collected.bytes_after;
    let size = format!(
        "{} of its {}",
        HumanBytes(after),
        HumanBytes(collected.budget_bytes)
    );
    let versions = count(collected.versions, "old version");
    let freed = HumanBytes(before.saturating_sub(after));
    match (collected.versions, collected.dry_run) {
        (0, _) => {
            let days = count(collected.keep_days as usize, "day");
            writeln!(
                out,
                "Nothing to thin. The store takes {size}; steps are kept for {days}."
            )?
        }
        (_, true) => writeln!(
            out,
            "This would delete {versions} of files, about {freed}. The store would take {size}."
        )?,
        (_, false) => writeln!(
            out,
            "Deleted {versions} of files, {freed}. The store takes {size}."
        )?,
    }
    let mut table = Table::default();
    for thinned in &collected.thinned {
        let what = paint.plain(format!("thinned up to step {}", thinned.up_to));
        table.row([paint.tone(Tone::Strong, &thinned.run), what]);
    }
    table.write(out, 2)
}

fn write_overrun(out: &mut dyn Write, paint: Paint, collected: &Collected) -> io::Result<()> {
    let message = format!(
        "Thinning cannot reach it: the log, attachments, kept steps and the output of checks ({}) all stay. Close finished runs, or raise `store_mib` under [limits] in belay.toml.",
        HumanBytes(collected.check_output_bytes)
    );
    writeln!(
        out,
        "{} {}",
        paint.tone(Tone::Warn, "Over budget."),
        paint.prose(message)
    )
}
