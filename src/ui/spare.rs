//! What `status` says of the spare copy: nothing, unless something is lost or not protected.

use std::path::Path;

use belay_history::spare_copy::{self, Part, ProblemKind};
use belay_history::worktree_hooks::WorktreeHooks;
use jiff::Timestamp;
use serde::Serialize;

use super::time::ago;
use super::{Paint, Table, Tone};

/// The state of the spare copy of one project.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Protection {
    pub unprotected: Vec<Unprotected>,
    /// When the copy was last updated that `belay recover` would bring back, if the project is lost.
    pub lost_at: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct Unprotected {
    part: Part,
    kind: ProblemKind,
    cause: String,
}

impl Protection {
    /// Reads the state for the project that contains `dir`.
    pub fn around(dir: &Path) -> Self {
        let worktree = WorktreeHooks::around(dir);
        let unprotected = [Part::Repository, Part::IgnoredFiles]
            .into_iter()
            .filter_map(|part| {
                let problem = spare_copy::problem(worktree.as_ref()?.store_dir(), part)?;
                Some(Unprotected {
                    part,
                    kind: problem.kind,
                    cause: problem.cause,
                })
            });
        let lost = spare_copy::lost_around(&std::path::absolute(dir).unwrap_or_default());
        Self {
            unprotected: unprotected.collect(),
            lost_at: lost.iter().find_map(|spare| spare.updated_at()),
        }
    }

    /// A sentence on each thing that is wrong, and one on what to do about it.
    pub fn problems(&self) -> Vec<(String, &'static str)> {
        let lost = self.lost_at.map(|at| {
            (
                format!("an earlier .git of this project, last seen {}", ago(at)),
                "`belay recover` brings it back, and `belay recover --discard` lets it go",
            )
        });
        let unprotected = self
            .unprotected
            .iter()
            .map(|Unprotected { part, kind, cause }| {
                let what = match part {
                    Part::Repository => "steps and unpushed commits",
                    Part::IgnoredFiles => "ignored files",
                };
                match kind {
                    ProblemKind::ProjectDamaged => {
                        (cause.clone(), "`belay recover` brings it back")
                    }
                    ProblemKind::Unfinished => (
                        format!("{what} are still being copied"),
                        "`belay gc` finishes that",
                    ),
                    ProblemKind::Failed => (
                        format!("{what} have no spare copy: {cause}"),
                        "Belay tries again with each step",
                    ),
                }
            });
        lost.into_iter().chain(unprotected).collect()
    }

    pub fn add_to(&self, table: &mut Table, paint: Paint) {
        for (position, (problem, remedy)) in self.problems().into_iter().enumerate() {
            let label = if position == 0 && self.lost_at.is_some() {
                "lost"
            } else {
                "unprotected"
            };
            table.row([
                paint.tone(Tone::Warn, label),
                paint.prose(format!("{problem}; {remedy}")),
            ]);
        }
    }
}
