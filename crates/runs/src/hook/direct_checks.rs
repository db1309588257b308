//! A declared check's command that an agent runs itself: wrapping it, or recording how it ended.

use std::path::{Path, PathBuf};

use belay_agents::event::Shell;
use belay_evidence::check;
use belay_evidence::check::agent_run::{AgentRun, Recorded, Report};
use belay_evidence::observed::{self, ObservedCheck};
use belay_evidence::receipt::StoredReceipt;
use belay_history::config::checks::{Check, CheckName};
use belay_history::config::{HookSettings, UserConfig};
use belay_history::conversation::{STAND_IN, ToolCall};
use belay_history::record::CurrentStep;
use belay_history::repo::Repo;
use belay_records::internal::Agent;
use belay_store::Transaction;
use jiff::Timestamp;

use crate::Result;

/// A shell command, cut around the check in it.
#[derive(Debug, PartialEq, Eq)]
struct Parts<'a> {
    /// `cd DIR && `, or nothing.
    before: &'a str,
    dir: PathBuf,
    run: &'a str,
    /// A redirection, a pipe or further commands.
    after: &'a str,
}

impl<'a> Parts<'a> {
    fn of(command: &'a str, run: &'a str) -> Option<Self> {
        let command = command.trim();
        let run = run.trim();
        let (before, dir) = change_of_folder(command)
            .filter(|_| !command.starts_with(run))
            .unwrap_or_default();
        let after = command[before.len()..].strip_prefix(run)?;
        let further = after
            .strip_prefix(" 2>&1")
            .unwrap_or(after)
            .trim_start_matches(' ');
        let is_whole = further.is_empty()
            || ["|", "&&", ";"]
                .iter()
                .any(|start| further.starts_with(start));
        is_whole.then_some(Self {
            before,
            dir,
            run,
            after,
        })
    }

    /// The command line rewritten to run the check through Belay. The original stays in a branch
    /// that is never taken, so that the agent's permission rules for it still apply.
    fn wrapped(&self, check: &CheckName, belay: &str) -> Option<String> {
        let Self {
            before, run, after, ..
        } = self;
        let is_plain = !run
            .replace("&&", "")
            .contains([';', '|', '&', '#', '\n', '\\']);
        // What a command does to its own shell would be lost to those after it.
        let is_contained = !run.contains("&&") || after.is_empty();
        (is_plain && is_contained)
            .then(|| format!("{before}false && {run} || {belay}{STAND_IN}{check}{after}"))
    }
}

/// A leading `cd DIR && ` whose folder needs no expansion.
fn change_of_folder(command: &str) -> Option<(&str, PathBuf)> {
    let (dir, rest) = command.strip_prefix("cd ")?.split_once("&&")?;
    let is_literal = !dir.contains(['$', '`', '~', '*', '?', ';', '|', '\n']);
    if !is_literal {
        return None;
    }
    let [dir] = <[String; 1]>::try_from(shlex::split(dir)?).ok()?;
    Some((
        &command[..command.len() - rest.trim_start().len()],
        dir.into(),
    ))
}

/// Calls `with` for the declared check that `shell` runs in that check's own folder.
fn with_direct_check<T>(
    repo: &Repo,
    shell: &Shell,
    with: impl FnOnce(&Check, &Parts<'_>) -> Option<T>,
) -> Option<T> {
    let checks = repo.config.declared();
    let (check, parts) = checks.iter().find_map(|check| {
        let parts = Parts::of(&shell.command, &check.definition.run)?;
        check::is_folder_of(repo, check, &shell.dir.join(&parts.dir)).then_some((check, parts))
    })?;
    with(check, &parts)
}

/// If `shell` runs a declared check, returns its name and the command that runs it through Belay. A
/// check with `prepare` is never wrapped: that would run what the agent did not ask for.
pub(super) fn wrap(repo: &Repo, shell: &Shell) -> Option<(CheckName, String)> {
    let belay = shell.wrapper.as_ref()?;
    with_direct_check(repo, shell, |check, parts| {
        let is_allowed = check.definition.prepare.is_none() && hook_settings(repo).wrap_checks;
        if !is_allowed {
            return None;
        }
        let check = check.name.clone()?;
        let command = parts.wrapped(&check, belay)?;
        Some((check, command))
    })
}

/// The tests that `shell` runs, if its exit status is theirs.
pub(super) fn agent_run(repo: &Repo, shell: &Shell) -> Option<AgentRun> {
    let line = shell.command.trim();
    let (before, dir) = change_of_folder(line).unwrap_or_default();
    let recognise = |line: &str, dir: &Path| {
        AgentRun::recognise(repo, line.trim_end_matches("2>&1").trim_end(), dir)
    };
    recognise(&line[before.len()..], &shell.dir.join(dir))
        .or_else(|| (!before.is_empty()).then(|| recognise(line, &shell.dir))?)
}

/// Makes a receipt of `call`, which has ended, if it ran tests and the agent reports how it ended.
pub(super) fn record(
    repo: &Repo,
    current: &mut CurrentStep,
    call: &ToolCall,
    shell: &Shell,
    running_since: Option<Timestamp>,
    exit: Option<i32>,
) -> Result<Recorded> {
    let first_step = call
        .step
        .filter(|_| call.run == current.run.uid && repo.require_config().is_ok());
    let (Some(first_step), Some(exit), Some(output)) = (first_step, exit, &shell.output) else {
        return Ok(Recorded::Nothing);
    };
    let report = Report {
        first_step,
        started_at: call.started_at,
        running_since: running_since.unwrap_or(call.started_at),
        exit,
        output,
    };
    match agent_run(repo, shell) {
        Some(run) => Ok(run.record(repo, current, &report)?),
        None => Ok(Recorded::Nothing),
    }
}

/// Records that the agent ran a declared check's command, if `shell` is one. `may_be_duplicate`
/// means that no call was open, as when another hook has already reported its end.
pub(super) fn note_observed(
    tx: &Transaction<'_>,
    repo: &Repo,
    current: &CurrentStep,
    agent: Agent,
    shell: &Shell,
    exit: Option<i32>,
    may_be_duplicate: bool,
) -> Result<()> {
    let observed = with_direct_check(repo, shell, |check, parts| {
        // The status of a pipeline is that of its last command.
        let exit = exit.filter(|_| matches!(parts.after, "" | " 2>&1"));
        Some(ObservedCheck {
            check: check.name.clone()?,
            agent,
            at: repo.now(),
            step: current.number,
            exit,
        })
    });
    let Some(new) = observed else {
        return Ok(());
    };
    let last = observed::last_observed(repo, &current.run, &new.check)?;
    let receipts: Vec<StoredReceipt> =
        repo.store()
            .receipts_of_check(current.run.id, new.check.as_str(), 1)?;
    let is_known = last.is_some_and(|last| last.covers(&new))
        || receipts
            .iter()
            .any(|stored| stored.summary.step == new.step);
    if !(may_be_duplicate && is_known) {
        tx.append(current.run.id, &new)?;
    }
    Ok(())
}

/// The hook settings in effect. Either `belay.toml` or the user's file can turn a feature off.
pub(super) fn hook_settings(repo: &Repo) -> HookSettings {
    let ours = repo.config.hooks;
    let users = UserConfig::load().unwrap_or_default().hooks;
    HookSettings {
        stop_gate: ours.stop_gate && users.stop_gate,
        wrap_checks: ours.wrap_checks && users.wrap_checks,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(command: &str, run: &str) -> Option<String> {
        Parts::of(command, run)?.wrapped(&"t".parse().unwrap(), "belay")
    }

    #[test]
    fn only_the_whole_command_is_wrapped_and_its_surroundings_stay() {
        assert_eq!(
            wrapped("cd 'a b' && make t 2>&1 | tail -5", "make t").unwrap(),
            "cd 'a b' && false && make t || belay check --stand-in t 2>&1 | tail -5"
        );
        for other in [
            "make test",
            "make t x",
            "make t &",
            "echo make t",
            "cd $X && make t",
            "make t 2>&12",
        ] {
            assert_eq!(wrapped(other, "make t"), None, "{other}");
        }
        assert_eq!(wrapped("a; b", "a; b"), None);
        assert_eq!(wrapped("cd x && a; ls", "cd x && a"), None);
    }
}
