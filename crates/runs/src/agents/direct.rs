//! An agent running a declared check's command itself.

use std::path::{Path, PathBuf};

use belay_store::{EntryKind, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Agent, Reply, Shell};
use crate::workspace::now;
use crate::{CheckName, Repo, Result};

/// How a rewritten command runs the check.
pub(super) const STAND_IN: &str = " check --stand-in ";
const RECENT: u32 = 16;

/// An execution that Belay only heard of. It is never evidence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObservedCheck {
    pub check: CheckName,
    pub agent: Agent,
    pub at: Timestamp,
    pub step: u32,
    /// As the agent reported it.
    pub exit: Option<i32>,
}

impl ObservedCheck {
    /// Whether this says all that `other` does.
    fn covers(&self, other: &Self) -> bool {
        (&self.check, self.agent, self.step) == (&other.check, other.agent, other.step)
            && (other.exit.is_none() || other.exit == self.exit)
    }

    pub fn describe(&self) -> String {
        let exit = self.exit.map(|exit| format!(", reporting exit {exit}"));
        format!(
            "observed, not evidence: {} ran it at step {}{}",
            self.agent,
            self.step,
            exit.unwrap_or_default()
        )
    }
}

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
        let (command, run) = (command.trim(), run.trim());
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

    /// The command stays in a branch that is never taken, so that every rule the agent has
    /// against it still applies.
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
    let [dir] = <[String; 1]>::try_from(shlex::split(dir).filter(|_| is_literal)?).ok()?;
    Some((
        &command[..command.len() - rest.trim_start().len()],
        dir.into(),
    ))
}

impl Repo {
    /// Calls `with` for the declared check that `shell` runs in that check's own folder.
    fn with_direct_check<T>(
        &self,
        shell: &Shell,
        with: impl FnOnce(&crate::check::Check, &Parts<'_>) -> Option<T>,
    ) -> Option<T> {
        let checks = self.config.declared();
        let (check, parts) = checks.iter().find_map(|check| {
            let parts = Parts::of(&shell.command, &check.definition.run)?;
            self.is_folder_of(check, &shell.dir.join(&parts.dir))
                .then_some((check, parts))
        })?;
        with(check, &parts)
    }

    pub(crate) fn is_folder_of(&self, check: &crate::check::Check, dir: &Path) -> bool {
        let cwd = check.definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
        let folders = dir
            .canonicalize()
            .ok()
            .zip(self.root().join(cwd).canonicalize().ok());
        folders.is_some_and(|(given, wanted)| given == wanted)
    }

    /// A check with `prepare` is never wrapped: that would run what the agent did not ask for.
    pub(super) fn wrap(&self, shell: &Shell) -> Option<Reply> {
        let belay = shell.wrapper.as_ref()?;
        self.with_direct_check(shell, |check, parts| {
            let is_allowed = check.definition.prepare.is_none() && self.settings().wrap_checks;
            let check = check.name.clone().filter(|_| is_allowed)?;
            let command = parts.wrapped(&check, belay)?;
            Some(Reply::Wrap { check, command })
        })
    }

    /// `may_be_echo` if no call was open, as when another hook has reported its end already.
    /// Call inside a transaction.
    pub(super) fn note_observed(
        &self,
        (run, step): (&Run, u32),
        agent: Agent,
        (shell, exit): (&Shell, Option<i32>),
        may_be_echo: bool,
    ) -> Result<()> {
        let observed = self.with_direct_check(shell, |check, parts| {
            // The status of a pipeline is that of its last command.
            let exit = exit.filter(|_| matches!(parts.after, "" | " 2>&1"));
            Some(ObservedCheck {
                check: check.name.clone()?,
                agent,
                at: now(),
                step,
                exit,
            })
        });
        let Some(new) = observed else {
            return Ok(());
        };
        let last = self.last_observed(run, &new.check)?;
        if !(may_be_echo && last.is_some_and(|last| last.covers(&new))) {
            self.store().append(run.id, EntryKind::Observed, &new)?;
        }
        Ok(())
    }

    /// Oldest first. An agent may report an end without its status, and then again with it.
    pub(crate) fn all_observed(&self, run: &Run) -> Result<Vec<ObservedCheck>> {
        let mut all: Vec<ObservedCheck> = self.store().entries(run.id, EntryKind::Observed)?;
        all.reverse();
        all.dedup_by(|earlier, later| later.covers(earlier));
        all.reverse();
        Ok(all)
    }

    pub(crate) fn last_observed(
        &self,
        run: &Run,
        check: &CheckName,
    ) -> Result<Option<ObservedCheck>> {
        let recent: Vec<ObservedCheck> =
            self.store()
                .last_entries(run.id, EntryKind::Observed, RECENT)?;
        Ok(recent
            .into_iter()
            .rfind(|observed| observed.check == *check))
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
