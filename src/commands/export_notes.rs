//! `belay export git-ai`: writes who wrote each commit's lines as git notes.

use std::io::Write;

use belay_history::repo::Repo;
use belay_records::internal::text::{count, one_line};
use belay_runs::why::git_ai::{self, REFERENCE};

use super::App;
use crate::failure::Outcome;
use crate::ui::{Table, Tone};

/// The most commits that the plan lists.
const LISTED: usize = 20;

pub(super) fn run(app: &mut App, repo: &Repo) -> Outcome {
    let plan = git_ai::plan(repo)?;
    if !plan.written.is_empty() {
        app.confirm("Write them?", |out, paint| {
            writeln!(
                out,
                "Notes for {}, in {REFERENCE}:",
                count(plan.written.len(), "commit")
            )?;
            let mut table = Table::default();
            for note in plan.written.iter().rev().take(LISTED) {
                table.row([
                    paint.tone(Tone::Faint, format!("{:.8}", note.commit)),
                    paint.plain(count(note.lines as usize, "line")),
                    paint.plain(one_line(&note.subject, 60)),
                ]);
            }
            table.write(out, 2)?;
            writeln!(
                out,
                "They name agents, models and conversation ids, and hold no prompt or reply."
            )
        })?;
        git_ai::write(repo, &plan)?;
    }
    app.print(&plan, |out, paint| {
        match (plan.written.len(), plan.kept.len()) {
            (0, 0) => return writeln!(out, "No note to write: Belay saw none of the lines of this branch's commits written."),
            (written, 0) => writeln!(out, "Wrote {}.", count(written, "note"))?,
            (written, kept) => writeln!(out, "Wrote {}, and kept {kept} that git had.", count(written, "note"))?,
        }
        writeln!(out, "{}", paint.prose(format!("`git push origin {REFERENCE}` shares them, and `git fetch origin {REFERENCE}:{REFERENCE}` gets them.")))
    })
}
