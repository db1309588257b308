//! Reading the logs of GitHub Actions and Gitea Actions.

use serde::Deserialize;

use super::Client;
use crate::api::{Paging, Purpose, segment};
use crate::{JobLog, Result, Since};

/// How many logs are read. The jobs of a matrix mostly fail alike.
const LOGS_READ: usize = 4;
/// How GitHub marks a step's failure. What follows the last mark is the job's clearing up.
const ERROR_MARK: &str = "##[error]";

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

pub fn of_failed(
    client: &Client,
    commit: &str,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<JobLog>> {
    let rest = format!("actions/runs?head_sha={}", segment(commit));
    let paging = Paging::Within("workflow_runs");
    let mut runs = client
        .list::<WorkflowRun>(&rest, "workflow runs of Actions", paging, Since::NOW)?
        .value;
    runs.sort_by_key(|run| std::cmp::Reverse(run.id));
    let mut logs: Vec<JobLog> = Vec::new();
    for run in runs {
        let rest = format!("actions/runs/{}/jobs", run.id);
        for job in client
            .list::<Job>(&rest, "jobs of Actions", Paging::Within("jobs"), Since::NOW)?
            .value
        {
            let has_failed = matches!(job.conclusion.as_deref(), Some("failure" | "timed_out"));
            let is_new = logs.iter().all(|log| log.name != job.name);
            if has_failed && is_new && logs.len() < LOGS_READ && is_wanted(&job.name) {
                let path = client.path(&format!("actions/jobs/{}/logs", job.id));
                let end = client
                    .api
                    .end_of_text(&path, Purpose::read("log of a job"))?;
                logs.push(JobLog {
                    name: job.name,
                    end: up_to_failure(&end),
                });
            }
        }
    }
    Ok(logs)
}

/// The lines of `log` up to its last error, without the time that each begins with.
fn up_to_failure(log: &str) -> String {
    let lines = Vec::from_iter(log.lines().map(|line| match line.split_once(' ') {
        Some((time, text)) if time.parse::<jiff::Timestamp>().is_ok() => text,
        _ => line,
    }));
    let last = lines.iter().rposition(|line| line.starts_with(ERROR_MARK));
    lines[..last.map_or(lines.len(), |last| last + 1)].join("\n")
}
