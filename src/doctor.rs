//! The checks that `belay doctor` makes of the installation, the store and each agent's hooks.

use std::rc::Rc;

use belay_agents::setup::{Installation, Scope};
use belay_evidence::check::auto::consent;
use belay_history::repo::{Location, Repo};
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::worktree_hooks::{AgentReport, WorktreeHooks};
use belay_history::{Error, health, open};
use belay_records::codes;
use belay_records::internal::Agent;
use belay_records::internal::text::{count, list};
use belay_runs::executable;
use belay_runs::watcher::{self, Status};
use belay_spare::upkeep;
use belay_worktree::{Progress, WatchProblem};
use indicatif::HumanBytes;
use serde::Serialize;

use crate::advice::Advice;
use crate::failure::{Failure, Outcome};
use crate::setup;
use crate::ui::spare::Protection;
use crate::ui::time::ago;

codes! {
    /// How serious a finding is. Only a problem makes `belay doctor` fail.
    pub enum Health: "health" {
        Ok = "ok",
        Warning = "warning",
        Problem = "problem",
    }
}

codes! {
    /// The part of the setup that a finding is about.
    pub enum Subject: "subject" {
        Program = "program",
        Config = "config",
        Store = "store",
        Recording = "recording", Spare = "spare", Watcher = "watcher",
        Agent = "agent",
    }
}

/// The result of one check, with a hint if something is wrong.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: Subject,
    pub agent: Option<Agent>,
    pub state: Health,
    pub message: String,
    pub hint: Option<String>,
}

impl Finding {
    fn ok(subject: Subject, message: impl Into<String>) -> Self {
        Self {
            subject,
            agent: None,
            state: Health::Ok,
            message: message.into(),
            hint: None,
        }
    }

    fn unhealthy(
        state: Health,
        subject: Subject,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            state,
            hint: Some(hint.into()),
            ..Self::ok(subject, message)
        }
    }

    fn failed(subject: Subject, failure: impl Into<Failure>) -> Self {
        let Failure { message, hint, .. } = failure.into();
        Self::unhealthy(Health::Problem, subject, message, hint)
    }
}

/// Runs every check. If none finds a problem, it also clears the record of failed hooks.
pub fn examine(location: &Location, progress: Rc<dyn Progress>) -> Vec<Finding> {
    let worktree = WorktreeHooks::around(&location.dir);
    let mut findings = vec![program()];
    match open::without_creating(location, progress) {
        Ok(repo) => {
            findings.extend([config(&repo), store(&repo), recording(&repo)]);
            findings.extend(spare(&repo));
            findings.extend(watcher(&repo));
        }
        Err(error @ Error::Store(_)) => findings.push(Finding::failed(Subject::Store, error)),
        Err(error) => findings.push(Finding::failed(Subject::Recording, error)),
    }
    let detected = belay_agents::detect();
    let reports = worktree
        .as_ref()
        .map(WorktreeHooks::reports)
        .unwrap_or_default();
    for agent in Agent::ALL {
        let report = reports.iter().find(|report| report.agent == agent);
        let agent_findings = match belay_agents::setup_of(agent) {
            Some(_) => examine_agent(agent, worktree.as_ref(), detected.contains(&agent), report),
            None => {
                Ok(report
                    .map(|_| Finding::ok(Subject::Agent, "it has called `belay hook generic`")))
            }
        };
        let agent_findings =
            agent_findings.unwrap_or_else(|failure| Some(Finding::failed(Subject::Agent, failure)));
        let agent_findings = agent_findings
            .into_iter()
            .chain(report.and_then(past_failures));
        findings.extend(agent_findings.map(|finding| Finding {
            agent: Some(agent),
            ..finding
        }));
    }
    if findings.iter().all(|finding| finding.agent.is_none()) {
        let hint = "Run `belay init --agent AGENT`, or record any program with `belay run -- CMD`.";
        findings.push(Finding::unhealthy(
            Health::Warning,
            Subject::Agent,
            "none was found",
            hint,
        ));
    }
    if findings
        .iter()
        .all(|finding| finding.state != Health::Problem)
        && let Some(Err(error)) = worktree.map(|worktree| worktree.forget_failures())
    {
        findings.push(Finding::failed(Subject::Store, error));
    }
    findings
}

fn program() -> Finding {
    let version = concat!("belay ", env!("CARGO_PKG_VERSION"));
    match executable::command_on_path() {
        Some(path) => Finding::ok(Subject::Program, format!("{version} at {}", path.display())),
        None => Finding::unhealthy(
            Health::Warning,
            Subject::Program,
            format!("this {version} is not the `belay` on PATH"),
            "Put its folder first on PATH: agents look for it there.",
        ),
    }
}

fn config(repo: &Repo) -> Finding {
    match (health::test_config(repo), health::declared_checks(repo)) {
        (Err(error), _) => Finding::failed(Subject::Config, error),
        (_, checks) if checks.is_empty() => Finding::unhealthy(
            Health::Warning,
            Subject::Config,
            Error::NoChecks.to_string(),
            Error::NoChecks.hint(),
        ),
        (_, checks) => Finding::ok(
            Subject::Config,
            format!("{}: {}", count(checks.len(), "check"), list(&checks)),
        ),
    }
}

fn store(repo: &Repo) -> Finding {
    match health::test_store(repo) {
        Ok(0) => Finding::ok(Subject::Store, "nothing is recorded yet"),
        Ok(runs) => Finding::ok(
            Subject::Store,
            format!(
                "{}; the database and every stored file are intact",
                count(runs, "run")
            ),
        ),
        Err(error) => Finding::failed(Subject::Store, error),
    }
}

fn recording(repo: &Repo) -> Finding {
    match health::test_recording(repo) {
        Ok(()) => Finding::ok(
            Subject::Recording,
            "the worktree can be read, and the store written",
        ),
        Err(error) => Finding::failed(Subject::Recording, error),
    }
}

/// The size and the health of the spare copy, which it first brings up to date.
fn spare(repo: &Repo) -> Vec<Finding> {
    let warning = |message: String, hint: &str| {
        Finding::unhealthy(Health::Warning, Subject::Spare, message, hint)
    };
    if !spare_copy::is_enabled() {
        return vec![Finding::ok(
            Subject::Spare,
            "off in your settings; nothing outlives .git",
        )];
    }
    spare_copy::update(repo, &[], TimeLimit::None);
    let problems = Protection::around(repo.root()).problems().into_iter();
    let mut findings =
        Vec::from_iter(problems.map(|(problem, remedy)| warning(problem, &format!("{remedy}."))));
    if let Some(spare) = spare_copy::existing(repo) {
        let dir = spare.dir().display();
        let damage = upkeep::damage(&spare);
        let budget = HumanBytes(spare_copy::project(repo).budget);
        findings.push(if damage.is_empty() {
Finding::ok(Subject::Spare, format!("{} of its {budget}, links aside, in {dir}", HumanBytes(upkeep::size(&spare))))
} else {
Finding::unhealthy(Health::Problem, Subject::Spare, format!("it is damaged: {}", list(&damage)), format!("Delete {dir}. The next step makes a new copy, without the older versions of ignored files."))
});
    }
    findings
}

/// Whether a watcher runs, what it has missed, and what keeps an `auto` check from running.
fn watcher(repo: &Repo) -> Vec<Finding> {
    let warning = |message: String, hint: &str| {
        Finding::unhealthy(Health::Warning, Subject::Watcher, message, hint)
    };
    let is_enabled = watcher::is_enabled(repo);
    let status = watcher::client::status(repo.root());
    let mut findings = vec![match &status {
        None if is_enabled => Finding::ok(Subject::Watcher, "not running; the next hook starts it"),
        None => Finding::ok(Subject::Watcher, "off; each hook scans the worktree"),
        Some(Status {
            process,
            problem: None,
            folders,
            events,
            ..
        }) => Finding::ok(
            Subject::Watcher,
            format!(
                "process {process} watches {}, and has recorded {}",
                count(*folders, "folder"),
                count(*events as usize, "tool event")
            ),
        ),
        Some(Status {
            process,
            problem: Some(problem),
            ..
        }) => {
            let message =
                |why| format!("process {process} runs, but each hook scans the worktree: {why}");
            match problem {
                WatchProblem::TooManyFolders => warning(
                    message("you have run out of inotify watches"),
                    "Raise the sysctl fs.inotify.max_user_watches.",
                ),
                WatchProblem::Network => Finding::ok(
                    Subject::Watcher,
                    message("another machine may change these files"),
                ),
                WatchProblem::Silent => Finding::ok(
                    Subject::Watcher,
                    message("this file system sends no events"),
                ),
                WatchProblem::Unordered => Finding::ok(
                    Subject::Watcher,
                    message("the system gives no events that come in order"),
                ),
            }
        }
    }];
    let missed = watcher::missed::take(repo).unwrap_or_default();
    if !missed.is_empty() {
        findings.push(warning(
            format!("a full scan found changes that made no event: {}", list(&missed)),
            "They are recorded, but perhaps not in the step of the tool that made them. If that happens often, set `enabled = false` under [watch].",
        ));
    }
    for check in repo
        .config
        .declared()
        .iter()
        .filter(|check| check.definition.auto)
    {
        let name = check.title();
        let problem = status
            .iter()
            .flat_map(|status| &status.failing_checks)
            .find(|(check, _)| check == name);
        let (message, hint) = match problem {
            _ if !is_enabled => (
                format!("{name} has `auto`, but the watcher is off"),
                "Turn it on, or remove `auto`.".to_owned(),
            ),
            _ if !consent::is_allowed(repo, check) => (
                format!("{name} does not run by itself yet"),
                format!("Run `belay check {name}` once yourself."),
            ),
            Some((_, why)) => (
                format!("{name} gives no result by itself: {why}"),
                "Give it a `setup` that builds what it needs, or remove `auto`.".to_owned(),
            ),
            None => continue,
        };
        findings.push(warning(message, &hint));
    }
    findings
}

/// Checks that an agent's hooks are installed, current and working. Returns `None` for an agent
/// that is not on this machine.
fn examine_agent(
    agent: Agent,
    worktree: Option<&WorktreeHooks>,
    is_detected: bool,
    report: Option<&AgentReport>,
) -> Outcome<Option<Finding>> {
    let unhealthy = |state, message: &str, hint: &str| {
        Ok(Some(Finding::unhealthy(
            state,
            Subject::Agent,
            message,
            hint,
        )))
    };
    let project = worktree.map(|worktree| Scope::Project(worktree.root().to_owned()));
    let mut installed = Vec::new();
    for scope in [Scope::User].into_iter().chain(project) {
        let installation = setup::installation(agent, scope)?;
        installed.extend(installation.is_installed()?.then_some(installation));
    }
    let Some(first) = installed.first() else {
        // An agent that was recorded here and has lost its hooks leaves a gap in the record.
        let state = if report.is_some() && worktree.is_some_and(WorktreeHooks::is_enabled) {
            Health::Problem
        } else {
            Health::Warning
        };
        return if is_detected || state == Health::Problem {
            unhealthy(
                state,
                "it has no hooks for Belay",
                &format!("Run `belay init --agent {agent}`."),
            )
        } else {
            Ok(None)
        };
    };
    for installation in &installed {
        let init = format!(
            "Run `belay init --agent {agent}{}` again.",
            if installation.is_shared() {
                " --shared"
            } else {
                ""
            }
        );
        if let Some(edit) = installation.install()?.first() {
            let file = edit.short_path(worktree.map(WorktreeHooks::root));
            return unhealthy(
                Health::Problem,
                &format!(
                    "{file} lacks some of Belay's entries, has older ones, or names a belay elsewhere"
                ),
                &init,
            );
        }
        if let Some(obstacle) = installation.obstacle(worktree.map(WorktreeHooks::root)) {
            return unhealthy(
                Health::Problem,
                &obstacle,
                "Change that setting, and restart it.",
            );
        }
        if let Err(cause) = setup::probe(installation) {
            return unhealthy(
                Health::Problem,
                &cause,
                &format!("Remove the cause. {init}"),
            );
        }
    }
    let is_shared = installed.iter().any(Installation::is_shared);
    if !worktree.is_some_and(|worktree| worktree.is_enabled() || is_shared && worktree.has_config())
    {
        return unhealthy(
            Health::Problem,
            "its hooks work, but this repository is not enabled",
            "Run `belay init` here.",
        );
    }
    // Some agents run only hooks that were approved as they now are. One working set is enough.
    let approval = |installation: &Installation| installation.setup.has_approved(installation);
    let heard_at = report.map(|report| report.heard_at);
    let is_in_doubt = |installation: &Installation| {
        approval(installation).is_some() && heard_at < installation.written_at()
    };
    if installed.iter().all(is_in_doubt) {
        let (state, message) = if installed
            .iter()
            .any(|installation| approval(installation) == Some(true))
        {
            (
                Health::Warning,
                "it has not been heard from here since its hooks were written; a changed hook must be approved again",
            )
        } else {
            (Health::Problem, "it has not approved all of Belay's hooks")
        };
        return unhealthy(state, message, first.setup.next_steps(&first.scope));
    }
    match report {
        Some(report) => Ok(Some(Finding::ok(
            Subject::Agent,
            format!("its hooks work; last heard from {}", ago(report.heard_at)),
        ))),
        None => unhealthy(
            Health::Warning,
            "its hooks work, but it has not been heard from here",
            first.setup.next_steps(&first.scope),
        ),
    }
}

fn past_failures(report: &AgentReport) -> Option<Finding> {
    let last = report.last_failure.as_ref()?;
    let message = format!(
        "{} failed, the last {}: {}",
        count(report.failures, "hook"),
        ago(last.at),
        last.message
    );
    let hint = "The next step that succeeded holds what was changed meanwhile; what was changed and changed back is in none.";
    Some(Finding::unhealthy(
        Health::Warning,
        Subject::Agent,
        message,
        hint,
    ))
}
