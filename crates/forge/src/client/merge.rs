//! Merging a pull request at a given head, and finding out why a merge failed.

use std::time::{Duration, Instant};

use belay_records::internal::control::{ForgeKind, MergeMethod};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Client, wire};
use crate::api::{Purpose, malformed};
use crate::{Error, Forge, Result, Since};

/// How long a merge is retried. Gitea says to try later while it looks for conflicts, but also once
/// it has found one.
const GITEA_RETRY_TIMEOUT: Duration = Duration::from_secs(4);
const GITEA_INTERVAL: Duration = Duration::from_millis(500);

pub fn at_head(client: &Client, number: u64, head: &str, method: MergeMethod) -> Result<()> {
    // Given an empty head, a forge would merge whatever is there.
    if !wire::is_commit(head) {
        return Err(Error::HeadMoved);
    }
    let path = client.path(&format!("pulls/{number}/merge"));
    let noun = format!("pull request #{number}");
    let purpose = Purpose::to("merge", &noun);
    let outcome = match client.kind {
        ForgeKind::Github => on_github(
            client,
            &path,
            &json!({"sha": head, "merge_method": method}),
            purpose,
        ),
        ForgeKind::Gitea => on_gitea(
            client,
            &path,
            &json!({"head_commit_id": head, "Do": method}),
            purpose,
        ),
    };
    let Err(Error::Refused(why)) = &outcome else {
        return outcome;
    };
    if why.starts_with("User not allowed to merge") {
        return Err(Error::Forbidden {
            action: format!("merge {noun}"),
            is_fine_grained: false,
        });
    }
    let says_moved = why.starts_with("Head branch was modified") || why == "head out of date";
    // A forge names only the first obstacle, which may be one that the new head brought.
    if says_moved
        || client
            .pull(number, Since::NOW)
            .is_ok_and(|pull| pull.value.head != head)
    {
        return Err(Error::HeadMoved);
    }
    outcome
}

fn on_github(client: &Client, path: &str, body: &Value, purpose: Purpose) -> Result<()> {
    let reply: Value = client.api.write(Method::PUT, path, Some(body), purpose)?;
    match reply["merged"].as_bool() {
        Some(true) => Ok(()),
        _ => Err(malformed(purpose)),
    }
}

fn on_gitea(client: &Client, path: &str, body: &Value, purpose: Purpose) -> Result<()> {
    let start = Instant::now();
    loop {
        match client
            .api
            .write::<IgnoredAny>(Method::POST, path, Some(body), purpose)
        {
            Err(Error::Refused(why)) if why.contains("try again later") => {
                if start.elapsed() >= GITEA_RETRY_TIMEOUT {
                    return Err(Error::Refused(
                        "it has a conflict, or is still being checked for one".to_owned(),
                    ));
                }
                std::thread::sleep(GITEA_INTERVAL);
            }
            outcome => return outcome.map(drop),
        }
    }
}
