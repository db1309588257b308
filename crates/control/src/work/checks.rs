//! Running an item's checks.

use belay_evidence::check::process::Listener;
use belay_evidence::check::{self, CheckSelection};
use belay_evidence::receipt::Source;
use belay_evidence::{baseline, freshness};
use belay_history::repo::Repo;
use belay_store::Run;

use crate::{Result, run_evidence};

/// Runs the checks that have no result for the present files, and describes them all. Work that
/// `is_handed_over` needs results that Belay got itself, and baselines that show what tests it lost.
pub(super) fn run(
    repo: &Repo,
    run: &Run,
    is_handed_over: bool,
    listener: &mut dyn Listener,
) -> Result<String> {
    let stale = CheckSelection::Declared {
        names: Vec::new(),
        if_stale: true,
    };
    let checked = check::run(repo, &stale, listener, None)?;
    let mut states = Vec::from_iter(checked.into_iter().filter_map(|check| check.freshness));
    if is_handed_over {
        let by_agent = states.iter().filter(|state| {
            state
                .stored
                .iter()
                .any(|stored| stored.summary.source == Source::Agent)
        });
        let names = Vec::from_iter(by_agent.map(|state| state.name.clone()));
        if !names.is_empty() {
            check::run(
                repo,
                &CheckSelection::Declared {
                    names,
                    if_stale: false,
                },
                listener,
                None,
            )?;
            states = freshness::states_in_run(repo, run)?;
        }
        let mut names = Vec::new();
        for state in &states {
            names.extend(
                run_evidence::needs_baseline(repo, run, state)?.then(|| state.name.clone()),
            );
        }
        if !names.is_empty() {
            baseline::take(repo, &names, listener)?;
            states = freshness::states_in_run(repo, run)?;
        }
    }
    Ok(Vec::from_iter(
        states
            .iter()
            .map(|state| format!("{}: {}", state.name, state.summary)),
    )
    .join("; "))
}
