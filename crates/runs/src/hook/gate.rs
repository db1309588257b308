//! The stop gate: what keeps an agent from finishing its turn, and what it is told about its tests.

use std::collections::BTreeSet;

use belay_evidence::check::auto::breakage::Breakage;
use belay_evidence::freshness::{CheckState, Freshness};
use belay_evidence::receipt::documents::{Incomplete, Outcome};
use belay_evidence::receipt::result_of;
use belay_history::approved_rules;
use belay_history::repo::Repo;
use belay_history::state_file::StateFile;
use belay_platform::Durability;
use belay_records::Digest;
use belay_records::internal::text::{list_within, one_line};
use belay_store::Run;
use belay_worktree::RepoPath;
use serde::{Deserialize, Serialize};

use super::messages::{OBJECTION, mark_as_belay_text};
use crate::Result;

const CHECKS_NAMED: usize = 8;
const TESTS_NAMED: usize = 10;

/// What agents have been told in one run, so that they hear it once.
#[derive(Default, Serialize, Deserialize)]
struct Told {
    run: String,
    facts: BTreeSet<Digest>,
}

/// Those of `facts` that no agent was told in `run`. From now on they count as told.
fn untold(repo: &Repo, run: &Run, mut facts: Vec<String>) -> Result<Vec<String>> {
    if facts.is_empty() {
        return Ok(facts);
    }
    let file = StateFile::of_worktree(&repo.worktree, "told")?;
    let told = file.read().filter(|told: &Told| told.run == run.uid);
    let mut told = told.unwrap_or_else(|| Told {
        run: run.uid.clone(),
        ..Told::default()
    });
    facts.retain(|fact| told.facts.insert(Digest::of(fact.as_bytes())));
    file.write(&told, Durability::Unsynced)?;
    Ok(facts)
}

/// Whether the check has a new failure, or has not run on the present code.
fn is_unmet(check: &Freshness) -> bool {
    match check.state {
        CheckState::Passed => false,
        CheckState::Failed => !check.tests.only_known,
        CheckState::Flaky | CheckState::NeverRun => true,
        CheckState::Stale => {
            let was_met = check.stored.iter().any(|stored| {
                stored.summary.unpinned.is_empty()
                    && (stored.summary.outcome == Outcome::Passed || check.tests.only_known)
            });
            !was_met || check.changed.is_empty() || !check.changed.iter().all(RepoPath::is_prose)
        }
    }
}

/// A line for each new failure of `check`, with its place and message.
fn new_failures(repo: &Repo, check: &Freshness) -> Result<String> {
    let new = &check.tests.new;
    let stored = check
        .stored
        .as_deref()
        .filter(|_| check.state == CheckState::Failed && !new.is_empty());
    let Some(result) = stored
        .map(|stored| result_of(repo, stored))
        .transpose()?
        .flatten()
    else {
        return Ok(String::new());
    };
    let message = |id| result.messages.get(id).map_or("", String::as_str);
    Ok(list_failures(
        new.iter().map(|id| (id.as_str(), message(id))),
    ))
}

/// A line for each of the first of `tests`, which come with their messages.
fn list_failures<'a>(tests: impl ExactSizeIterator<Item = (&'a str, &'a str)>) -> String {
    let more = (tests.len() > TESTS_NAMED)
        .then(|| format!("  - and {} more\n", tests.len() - TESTS_NAMED));
    let line = |(id, message): (&str, &str)| match message {
        "" => format!("  - {}\n", one_line(id, 200)),
        _ => format!("  - {}: {}\n", one_line(id, 200), one_line(message, 160)),
    };
    tests.take(TESTS_NAMED).map(line).chain(more).collect()
}

/// What to tell an agent of the failures that the watcher has found. `None` if there are none.
pub(super) fn about_breakages(breakages: &[Breakage]) -> Option<String> {
    let describe = |Breakage {
                        check,
                        found_at,
                        broken_by,
                        tests,
                        ..
                    }: &Breakage| {
        let cause = match broken_by {
            Some((step, what)) => format!("Step {step} broke it ({})", one_line(what, 200)),
            None => "It did not fail so before".to_owned(),
        };
        let tests = list_failures(
            tests
                .iter()
                .map(|(id, message)| (id.as_str(), message.as_str())),
        );
        format!(
            "The check {check} ran in the background, and fails on the files of step {found_at}. {cause}.\n{tests}"
        )
    };
    let text = String::from_iter(breakages.iter().take(CHECKS_NAMED).map(describe));
    (!text.is_empty()).then(|| {
        mark_as_belay_text(
            &(text + "Mend that, unless you are still in the middle of that change."),
        )
        .trim_end()
        .to_owned()
    })
}

/// The stop gate's message about `checks`. `None` if the agent may finish.
pub(super) fn objection(
    repo: &Repo,
    run: &Run,
    checks: &[Freshness],
    belay: &str,
) -> Result<Option<String>> {
    let unmet = Vec::from_iter(checks.iter().filter(|check| is_unmet(check)));
    let mut text = String::new();
    if !unmet.is_empty() {
        text += "You changed files in this turn, and not every check has passed on them:\n";
        for check in unmet.iter().take(CHECKS_NAMED) {
            text += &format!(
                "- {}: {}\n{}",
                check.name,
                one_line(&check.summary, 400),
                new_failures(repo, check)?
            );
        }
        text += &remedy(&unmet, belay);
    }
    let losses = untold(
        repo,
        run,
        checks
            .iter()
            .flat_map(|check| check.tests.describe_losses())
            .collect(),
    )?;
    if !losses.is_empty() {
        let losses = list_within(&losses, TESTS_NAMED, 250);
        text += &format!(
            "Tests were lost in this run: {losses}. If that is meant, say so in your answer; otherwise bring them back.\n"
        );
    }
    let changes = untold(
        repo,
        run,
        approved_rules::unapproved_changes(repo)
            .iter()
            .map(ToString::to_string)
            .collect(),
    )?;
    if !changes.is_empty() {
        let changes = list_within(&changes, CHECKS_NAMED, 80);
        text += &format!(
            "In belay.toml, an agent {changes}. That counts only once the person approves it: take it back, or tell them why it is needed.\n"
        );
    }
    Ok((!text.is_empty()).then(|| {
        mark_as_belay_text(&(text + OBJECTION))
            .trim_end()
            .to_owned()
    }))
}

fn remedy(unmet: &[&Freshness], belay: &str) -> String {
    let failed = || {
        unmet
            .iter()
            .filter(|check| matches!(check.state, CheckState::Failed | CheckState::Flaky))
    };
    let verb = match failed().next() {
        Some(_) if failed().any(|check| !check.tests.known.is_empty()) => {
            "Mend what is new and run"
        }
        Some(_) => "Mend what fails and run",
        None if unmet.iter().all(|check| check.is_running) => {
            "That has yet to finish. To wait for its result, run"
        }
        None => "Run",
    };
    let names = Vec::from_iter(unmet.iter().map(|check| check.name.as_str())).join(" ");
    let mut text = format!(
        "{verb} `{belay} check {names}` before you finish, or tell the person plainly what is failing or untested.\n"
    );
    if failed().any(|check| {
        check.tests.new.is_empty() && check.tests.incomplete == Some(Incomplete::StoppedEarly)
    }) {
        text += "An old failure kept other tests from running. Run them all, as without `-x` or with `--no-fail-fast`.\n";
    }
    if failed().any(|check| check.tests.needs_baseline) {
        text += &format!(
            "`{belay} check --baseline` tells which of them failed before you began, with no need for `git stash`.\n"
        );
    }
    text
}

/// What to tell an agent whose own run gave `check` its state. Its output does not say which
/// failures were there before.
pub(super) fn about_own_run(repo: &Repo, run: &Run, check: &Freshness) -> Result<Option<String>> {
    let tests = &check.tests;
    if tests.known.is_empty()
        || untold(
            repo,
            run,
            vec![format!("{} {:?}", check.name, [&tests.new, &tests.known])],
        )?
        .is_empty()
    {
        return Ok(None);
    }
    let new = match &tests.new[..] {
        [] if tests.only_known => "No failure is new.".to_owned(),
        [] => "No named failure is new, but that may not be all.".to_owned(),
        new => format!("New failures: {}.", list_within(new, TESTS_NAMED, 200)),
    };
    let known = list_within(&tests.known, TESTS_NAMED, 200);
    Ok(Some(
        mark_as_belay_text(&format!(
            "{new} These also failed {}: {known}.",
            tests.when_known()
        ))
        .trim_end()
        .to_owned(),
    ))
}
