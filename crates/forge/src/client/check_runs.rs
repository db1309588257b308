//! Reading GitHub's check runs.
//!
//! As in `gh pr checks`, the newest for each name, workflow and event counts.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Client;
use crate::api::{Paging, segment};
use crate::{Dated, Error, Result, Since};

/// A check run, or a job of a workflow run, which has the same fields.
#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    check_suite: Option<Suite>,
    output: Option<Output>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

impl CheckRun {
    /// What the app that ran it has reported.
    pub fn description(&self) -> String {
        let parts = self
            .output
            .iter()
            .flat_map(|output| [&output.title, &output.summary, &output.text]);
        Vec::from_iter(parts.flatten().map(String::as_str)).join("\n")
    }
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Suite {
    id: u64,
}

/// A run of a GitHub Actions workflow. Each has a check suite of its own.
#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    event: String,
    check_suite_id: Option<u64>,
}

/// Where a check run comes from. It replaces an earlier one only of the same name and source.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Workflow {
        id: u64,
        event: String,
    },
    /// The suite of another app, or of a workflow that the token may not read.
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

/// The check runs of `commit` that no later one has replaced.
pub fn newest(client: &Client, commit: &str, since: Since) -> Result<Dated<Vec<CheckRun>>> {
    let rest = format!("commits/{}/check-runs", segment(commit));
    let paging = Paging::Within("check_runs");
    let all = match client.list(&rest, "list of check runs", paging, since) {
        Ok(runs) => with_sources(client, commit, runs, since),
        // A fine-grained token cannot be given the permission to read checks.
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

/// Pairs each check run with its source. Reading the workflows takes a request, so that is done
/// only if a name occurs in several suites.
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
            // Without the workflows every suite counts, so that no failure is hidden.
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

/// Reads the check runs of GitHub Actions through the Actions API.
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
