//! `belay gc`: frees disk space by deleting the file content of old steps.

use std::io::{self, Write};
use std::process::{Command, ExitCode};

use belay_history::gc::{self, Collected};
use belay_history::gc::{Extent, automatic};
use belay_history::repo::Repo;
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
/// reviews all stay. It also thins the spare copy, and deletes the temporary folders that killed
/// commands left. It exits with 1 if the store is still over its budget. Hooks start it by
/// themselves when the store is nearly full.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay gc --dry-run
  belay gc")]
pub struct Args {
    /// Show what it would thin, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Only keep to the budgets, and print nothing; hooks start this
    #[arg(long, hide = true, conflicts_with = "dry_run")]
    auto: bool,
}

/// Starts `belay gc --auto` in the background if a budget calls for it. If it cannot, `status` goes
/// on warning.
pub fn start_if_due(repo: &Repo) {
    if automatic::claim(repo).unwrap_or(false)
        && let Ok(belay) = std::env::current_exe()
    {
        let mut command = Command::new(belay);
        command.args(["gc", "--auto"]).current_dir(repo.root());
        let _ = belay_platform::spawn_detached(command);
    }
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        app.refuse_run_with("gc, which is for the whole store")?;
        if self.auto {
            automatic::run(&app.open()?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let extent = if self.dry_run {
            Extent::DryRun
        } else {
            Extent::Full
        };
        let collected = gc::gc(&app.open_without_creating()?, extent)?;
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
    table.write(out, 2)?;
    if let Some(bytes) = collected.spare_bytes {
        writeln!(out, "Its spare copy takes {}.", HumanBytes(bytes))?;
    }
    for root in &collected.dropped {
        writeln!(
            out,
            "Deleted the spare copy of {}, which has long been gone.",
            paint.plain(root)
        )?;
    }
    Ok(())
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
