//! When each agent was last heard from, and what its hooks could not record.

use std::path::Path;

use belay_history::worktree_hooks::{AgentReport, WorktreeHooks};
use belay_records::internal::text::{count, one_line};
use serde::Serialize;

use super::spare::Protection;
use super::time::ago;
use super::{Paint, Table, Tone};

/// The state of the hooks and of the spare copy in one worktree, as `belay status` reports it.
#[derive(Debug, Default, Serialize)]
pub struct Hooks {
    #[serde(rename = "hooksEnabled")]
    pub enabled: bool,
    agents: Vec<AgentReport>,
    pub spare: Protection,
}

impl Hooks {
    /// Reads the state for the worktree that contains `dir`.
    pub fn around(dir: &Path) -> Self {
        let hooks = |worktree: WorktreeHooks| Self {
            enabled: worktree.is_enabled(),
            agents: worktree.reports(),
            ..Self::default()
        };
        Self {
            spare: Protection::around(dir),
            ..WorktreeHooks::around(dir).map(hooks).unwrap_or_default()
        }
    }

    /// Adds rows on when each agent last called a hook, and on failed hooks.
    pub fn add_to(&self, table: &mut Table, paint: Paint) {
        let heard = self
            .agents
            .iter()
            .map(|report| format!("{} {}", report.agent, ago(report.heard_at)));
        let heard = heard.collect::<Vec<_>>().join(", ");
        match (self.enabled, heard.is_empty()) {
            (true, true) => table.row([
                paint.tone(Tone::Warn, "agents"),
                paint.prose("none has reported yet; `belay doctor` says what each needs"),
            ]),
            (true, false) => {
                table.row([paint.tone(Tone::Faint, "last active"), paint.plain(heard)])
            }
            (false, false) => table.row([
                paint.tone(Tone::Warn, "hooks"),
                paint.prose("off here; `belay init` turns them on"),
            ]),
            (false, true) => {}
        }
        self.add_gaps_to(table, paint);
        self.spare.add_to(table, paint);
    }

    pub fn add_gaps_to(&self, table: &mut Table, paint: Paint) {
        for gap in self.gaps() {
            table.row([paint.tone(Tone::Bad, "gap"), paint.prose(gap)]);
        }
    }

    /// A message for each agent whose hooks have failed, which leaves a gap in the record.
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        self.agents.iter().filter_map(|report| {
            let last = report.last_failure.as_ref()?;
            let failed = count(report.failures, "hook");
            let cause = one_line(last.message.trim_end_matches('.'), 300);
            Some(format!(
                "{failed} of {} failed, the last {}: {cause}. See `belay doctor`",
                report.agent,
                ago(last.at)
            ))
        })
    }
}
