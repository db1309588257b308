//! Reading and setting a commit's statuses. The combined state is not used: it hides skipped jobs.

use std::collections::BTreeMap;

use belay_records::internal::control::{Evidence, ForgeKind, StatusState};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Client, check_runs};
use crate::api::{Paging, Purpose, segment};
use crate::{Dated, Result, Since, Status};

/// GitHub refuses a longer description.
const DESCRIPTION_LIMIT: usize = 140;

#[derive(Deserialize)]
struct CommitStatus {
    id: u64,
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
}

pub fn latest(client: &Client, commit: &str, since: Since) -> Result<Dated<Vec<Status>>> {
    let list = |what: &str| format!("commits/{}/{what}", segment(commit));
    let (rest, paging) = match client.kind {
        ForgeKind::Github => (list("status"), Paging::Within("statuses")),
        // The default order is by time in seconds, which is not stable from page to page.
        ForgeKind::Gitea => (list("statuses?sort=highestindex"), Paging::Plain),
    };
    let Dated {
        value: mut statuses,
        mut at,
    } = client.list::<CommitStatus>(&rest, "list of statuses", paging, since)?;
    statuses.sort_by_key(|status| status.id);
    let newest = statuses.into_iter().map(|status| {
        (
            status.context,
            (
                evidence(&status.state),
                status.description.unwrap_or_default(),
            ),
        )
    });
    let mut reports = Vec::from_iter(BTreeMap::from_iter(newest));
    if client.kind == ForgeKind::Github {
        let runs = check_runs::newest(client, commit, since)?;
        at = at.min(runs.at);
        for run in runs.value {
            let state = match run.status.as_str() {
                "completed" => evidence(run.conclusion.as_deref().unwrap_or_default()),
                "queued" | "in_progress" | "waiting" | "requested" | "pending" => Evidence::Missing,
                _ => Evidence::Unreadable,
            };
            let description = run.description();
            reports.push((run.name, (state, description)));
        }
    }
    // Two workflows may each have a job of one name.

    reports.sort_by_key(|(_, (state, _))| severity(state));
    let worst = BTreeMap::from_iter(reports).into_iter();
    let value = worst.map(|(name, (state, description))| Status {
        name,
        state,
        description,
    });
    Ok(Dated {
        value: value.collect(),
        at,
    })
}

pub fn set(
    client: &Client,
    commit: &str,
    name: &str,
    state: StatusState,
    description: &str,
) -> Result<()> {
    // GitHub also refuses characters of four bytes.
    let fit = description.chars().filter(|c| c.len_utf8() < 4);
    let description: String = fit.take(DESCRIPTION_LIMIT).collect();
    let body = json!({"state": state, "context": name, "description": description});
    let path = client.path(&format!("statuses/{}", segment(commit)));
    let purpose = Purpose::to("set a status on the", "commit");
    client
        .api
        .write::<IgnoredAny>(Method::POST, &path, Some(&body), purpose)
        .map(drop)
}

fn evidence(state: &str) -> Evidence {
    match state {
        "success" => Evidence::Passed,
        "pending" => Evidence::Missing,
        "failure" | "error" | "warning" | "timed_out" | "action_required" | "startup_failure" => {
            Evidence::Failed
        }
        "skipped" | "neutral" => Evidence::Skipped,
        "cancelled" | "stale" => Evidence::Cancelled,
        _ => Evidence::Unreadable,
    }
}

fn severity(state: &Evidence) -> u8 {
    match state {
        Evidence::Passed => 0,
        Evidence::Skipped => 1,
        Evidence::Missing => 2,
        Evidence::Cancelled => 3,
        Evidence::Unreadable => 4,
        Evidence::Flaky | Evidence::Failed => 5,
    }
}
