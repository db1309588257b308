//! `belay recover`: brings a project back from its spare copy.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belay_records::internal::text::{count, list};
use belay_runs::recover::{self, Action, InTheWay, Rebuild, RecoverPlan, Recovered, Repair};
use belay_spare::Spare;
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::ui::changes::add_left;
use crate::ui::time::ago;
use crate::ui::{Paint, Table, Tone};

/// Bring back a project, or its .git, that was deleted or replaced
///
/// It restores the files, the ignored files, the branches, the unpushed commits and the steps from
/// the spare copy. Work that was done since stays, and its runs join the old ones. In a project that
/// is whole, it brings back deleted branches and pruned commits. It exits with 1 if the copy lacked something.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay recover
  belay recover ~/code/uploader --to ~/code/uploader-again")]
pub struct Args {
    /// Where the project was, if not here
    #[arg(id = "project", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Put it into this new or empty folder instead
    #[arg(long, value_name = "NEW")]
    to: Option<PathBuf>,
    /// Delete the copy of the lost project instead, as after cloning it again on purpose
    #[arg(long, conflicts_with = "to")]
    discard: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        app.refuse_run_with("recover, which is for the whole project")?;
        // A shell still knows the name of a folder that was deleted under it.
        let started_in = std::env::current_dir()
            .or_else(|error| belay_platform::path_variable("PWD").ok_or(error));
        let absolute = |path: &Path| -> io::Result<PathBuf> {
            let path = app.location.dir.join(path);
            match &started_in {
                Ok(dir) => Ok(dir.join(path)),
                Err(_) => std::path::absolute(path),
            }
        };
        let dir = absolute(&self.dir.unwrap_or_default())?;
        let to = self.to.as_deref().map(absolute).transpose()?;
        // Git cannot be read from a deleted folder.
        let is_shell_stranded = std::env::current_dir().is_err();
        if is_shell_stranded {
            std::env::set_current_dir("/")?;
        }
        if self.discard {
            return discard(app, &dir);
        }
        let plan = recover::plan(&dir, to.as_deref())?;
        if !plan.is_empty() {
            app.confirm("Go ahead?", |out, paint| write_plan(out, paint, &plan))?;
        }
        let recovered = recover::recover(&plan, &app.progress())?;
        app.print_with_status(recovered.damage.is_empty(), &recovered, |out, paint| {
            if plan.is_empty() {
                return writeln!(out, "{}", paint.prose("Nothing to recover: the repository and its steps are whole. `belay undo` and `belay rewind` bring files back."));
            }
            write_outcome(out, paint, &recovered)?;
            if is_shell_stranded {
                let word = belay_runs::executable::as_word(&plan.root).unwrap_or_default();
                writeln!(out, "{}", paint.prose(format!("Your shell is still in the deleted folder: `cd {word}`.")))?;
            }
            Ok(())
        })
    }
}

fn discard(app: &mut App, dir: &Path) -> Outcome {
    let lost = recover::lost_copies(dir)?;
    if !lost.is_empty() {
        app.confirm("Delete it?", |out, paint| {
            lost.iter().try_for_each(|spare| {
                let when = ago(spare.updated_at().unwrap_or_default());
                writeln!(
                    out,
                    "This is the only copy of {} as it was {when}.",
                    paint.plain(spare.manifest.root.display())
                )
            })
        })?;
    }
    lost.iter()
        .try_for_each(Spare::delete)
        .map_err(belay_history::Error::from)?;
    app.print(&json!({ "discarded": lost.len() }), |out, _| {
        writeln!(
            out,
            "{}",
            if lost.is_empty() {
                "Nothing was lost here."
            } else {
                "Deleted."
            }
        )
    })
}

fn write_plan(out: &mut dyn Write, paint: Paint, plan: &RecoverPlan) -> io::Result<()> {
    let root = paint.tone(Tone::Strong, plan.root.display());
    let mut table = Table::default();
    match &plan.action {
        Action::Rebuild(rebuild) => {
            let when = rebuild
                .copied_at
                .map(|at| format!(", as it was {}", ago(at)));
            writeln!(out, "This brings back {root}{}:", when.unwrap_or_default())?;
            add_rebuild(&mut table, paint, rebuild);
        }
        Action::Worktree(_) => writeln!(
            out,
            "This brings back the linked worktree {root}, with the files of its last step."
        )?,
        Action::Repair(repair) => {
            writeln!(out, "This gives {root} what it has lost:")?;
            add_repair(&mut table, paint, &plan.root, repair);
        }
    }
    table.write(out, 2)
}

fn add_rebuild(table: &mut Table, paint: Paint, rebuild: &Rebuild) {
    let mut row = |tone, label, text: &str| table.row([paint.tone(tone, label), paint.prose(text)]);
    match rebuild.branches.as_deref() {
        Some([]) => row(Tone::Good, "restore", ".git, with its steps"),
        Some(branches) => row(
            Tone::Good,
            "restore",
            &format!(".git, with its steps and its branches: {}", list(branches)),
        ),
        None => row(Tone::Good, "restore", "its steps"),
    }
    let files = if rebuild.in_the_way == InTheWay::Nothing {
        "the files of the last step"
    } else {
        "those files of the last step that are missing"
    };
    row(Tone::Good, "restore", files);
    if !rebuild.ignored.is_empty() {
        row(
            Tone::Good,
            "restore",
            &format!(
                "{}: {}",
                count(rebuild.ignored.len(), "ignored file"),
                list(&rebuild.ignored)
            ),
        );
    }
    if rebuild.needs_fetch {
        row(
            Tone::Warn,
            "fetch",
            "the commits that were pushed, from its remotes",
        );
    }
    if rebuild.in_the_way == InTheWay::Repository {
        row(
            Tone::Warn,
            "move",
            "the .git that is there now aside; its new commits stay on a branch",
        );
        row(
            Tone::Warn,
            "revert",
            "files that are only checked out from that .git, after a step",
        );
    }
    if rebuild.in_the_way != InTheWay::Nothing {
        row(
            Tone::Faint,
            "keep",
            "every other file that is there now, and any runs recorded since",
        );
    }
}

fn add_repair(table: &mut Table, paint: Paint, root: &Path, repair: &Repair) {
    let branches = repair
        .branches
        .iter()
        .map(|(name, commit)| format!("the deleted branch {name}, at {commit:.7}"));
    let paths = repair
        .repositories
        .iter()
        .map(|folder| folder.join(".git"))
        .chain(repair.files.iter().cloned());
    let paths = paths.map(|path| {
        path.strip_prefix(root)
            .unwrap_or(&path)
            .display()
            .to_string()
    });
    let pruned = repair.pruned.iter().map(|tip| {
        let inner = tip
            .git_dir
            .strip_prefix(root)
            .ok()
            .filter(|path| *path != ".git");
        let place = inner
            .map(|path| format!(" in {}", path.display()))
            .unwrap_or_default();
        format!(
            "a pruned commit of {}{place}, as the branch {}",
            tip.name,
            tip.branch()
        )
    });
    let jj = repair.lacks_jj_folder.then(|| ".jj".to_owned());
    for what in branches.chain(pruned).chain(paths).chain(jj) {
        table.row([paint.tone(Tone::Good, "restore"), paint.plain(what)]);
    }
}

fn write_outcome(out: &mut dyn Write, paint: Paint, recovered: &Recovered) -> io::Result<()> {
    let done = if recovered.damage.is_empty() {
        "Recovered"
    } else {
        "Partly recovered"
    };
    let step = recovered
        .run
        .as_ref()
        .zip(recovered.step)
        .map(|(run, step)| format!(" at step {step} of {run}"));
    writeln!(
        out,
        "{} {}{}: {} written.",
        paint.tone(Tone::Strong, done),
        paint.plain(&recovered.dir),
        step.unwrap_or_default(),
        count(recovered.files + recovered.ignored.len(), "file")
    )?;
    let mut table = Table::default();
    let lists = [
        ("branches", list(&recovered.branches), ""),
        ("ignored", list(&recovered.ignored), ""),
        ("inner", list(&recovered.repositories), ""),
        (
            "later",
            list(&recovered.new_branches),
            " (commits made since)",
        ),
        (
            "later",
            list(&recovered.new_runs),
            " (recorded since; see `belay list`)",
        ),
        (
            "moved",
            recovered.replaced.clone().unwrap_or_default(),
            " (the .git that was there)",
        ),
    ];
    for (label, names, remark) in lists.into_iter().filter(|(_, names, _)| !names.is_empty()) {
        table.row([paint.tone(Tone::Faint, label), paint.prose(names + remark)]);
    }
    add_left(&mut table, paint, &recovered.left);
    if recovered.has_older_copy {
        table.row([
            paint.tone(Tone::Warn, "next"),
            paint
                .prose("an earlier .git was lost here too; `belay recover` again brings that back"),
        ]);
    }
    for damage in &recovered.damage {
        table.row([paint.tone(Tone::Bad, "damaged"), paint.prose(damage)]);
    }
    table.write(out, 2)
}
