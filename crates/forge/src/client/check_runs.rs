//! GitHub's check runs. As for `gh pr checks`, the newest for each name, workflow and event counts.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Client;
use crate::api::{Paging, segment};
use crate::{Dated, Error, Result, Since};

/// Or a job of a workflow run, which is one too.
#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    check_suite: Option<Suite>,
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Suite {
    id: u64,
}

/// Each has a check suite of its own.
#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    event: String,
    check_suite_id: Option<u64>,
}

/// A check run replaces an earlier one of its name only if both come from the same source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Workflow {
        id: u64,
        event: String,
    },
    /// Another app's, or that of a workflow that the token may not read.
    Suite(Option<Suite>),
}

impl WorkflowRun {
    fn source(&self) -> Source {
        Source::Workflow {
            id: self.workflow_id,
            event: self.event.clone(),
        }
    }
}

/// Those that no later one has replaced.
pub fn newest(client: &Client, commit: &str, since: Since) -> Result<Dated<Vec<CheckRun>>> {
    let rest = format!("commits/{}/check-runs", segment(commit));
    let paging = Paging::Within("check_runs");
    let all = match client.list(&rest, "list of check runs", paging, since) {
        Ok(runs) => with_sources(client, commit, runs, since),
        // A fine-grained token has no permission for checks that it could be given.
        Err(Error::Forbidden {
            is_fine_grained: true,
            ..
        }) => jobs(client, commit, since),
        Err(error) => Err(error),
    }?;
    Ok(all.map(|mut runs| {
        runs.sort_by_key(|(run, _)| run.id);
        let mut newest = BTreeMap::new();
        for (run, source) in runs {
            newest.insert((run.name.clone(), source), run);
        }
        newest.into_values().collect()
    }))
}

/// Workflows are asked for only where a name is in several suites, since that takes a request.
fn with_sources(
    client: &Client,
    commit: &str,
    runs: Dated<Vec<CheckRun>>,
    since: Since,
) -> Result<Dated<Vec<(CheckRun, Source)>>> {
    let names = BTreeSet::from_iter(runs.value.iter().map(|run| &run.name));
    let pairs = BTreeSet::from_iter(runs.value.iter().map(|run| (&run.name, run.check_suite)));
    let mut workflows = Vec::new();
    if pairs.len() > names.len() {
        match workflow_runs(client, commit, since) {
            Ok(listed) => workflows = listed.value,
            // Then every suite counts, so that no failure is hidden.
            Err(Error::Forbidden { .. } | Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let with_source = |run: CheckRun| {
        let workflow = run.check_suite.and_then(|suite| {
            let mut workflows = workflows.iter();
            workflows.find(|workflow| workflow.check_suite_id == Some(suite.id))
        });
        let source = workflow.map_or(Source::Suite(run.check_suite), WorkflowRun::source);
        (run, source)
    };
    Ok(runs.map(|runs| runs.into_iter().map(with_source).collect()))
}

/// The check runs of GitHub Actions, through its own API.
fn jobs(client: &Client, commit: &str, since: Since) -> Result<Dated<Vec<(CheckRun, Source)>>> {
    let Dated { value, mut at } = workflow_runs(client, commit, since)?;
    let mut all = Vec::new();
    for run in value {
        let rest = format!("actions/runs/{}/jobs", run.id);
        let jobs = client.list(&rest, "jobs of Actions", Paging::Within("jobs"), since)?;
        at = at.min(jobs.at);
        all.extend(jobs.value.into_iter().map(|job| (job, run.source())));
    }
    Ok(Dated { value: all, at })
}

fn workflow_runs(client: &Client, commit: &str, since: Since) -> Result<Dated<Vec<WorkflowRun>>> {
    let rest = format!("actions/runs?head_sha={}", segment(commit));
    let paging = Paging::Within("workflow_runs");
    client.list(&rest, "workflow runs of Actions", paging, since)
}
