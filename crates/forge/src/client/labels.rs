//! Adding and removing labels, and who added one.

use belay_records::internal::control::ForgeKind;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Client, wire};
use crate::api::{Paging, Purpose, segment};
use crate::model::is_same_label;
use crate::{Dated, Error, Result, Since};

/// The colour that GitHub gives a label that it creates by itself.
const COLOUR: &str = "#ededed";

/// One of GitHub's issue events, or an entry of Gitea's timeline.
#[derive(Deserialize)]
struct Event {
    #[serde(alias = "type")]
    event: String,
    #[serde(alias = "user")]
    actor: Option<wire::User>,
    label: Option<Named>,
    /// On Gitea, `1` if the label was added.
    body: Option<String>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

pub fn last_added(
    client: &Client,
    number: u64,
    label: &str,
    since: Since,
) -> Result<Dated<Option<(String, Timestamp)>>> {
    let noun = format!("history of #{number}");
    let events: Dated<Vec<Event>> = match client.kind {
        ForgeKind::Github => client.list(
            &format!("issues/{number}/events"),
            &noun,
            Paging::Plain,
            since,
        )?,
        // Without paging, Gitea returns everything. Its pages would not show which is the last.
        ForgeKind::Gitea => {
            let path = client.path(&format!("issues/{number}/timeline"));
            let events = client
                .api
                .probe(&path, since, Purpose::read(&noun), |_, _| false)?;
            events.map(Option::unwrap_or_default)
        }
    };
    let adds_label = |event: &Event| {
        let adds = matches!(
            (event.event.as_str(), event.body.as_deref()),
            ("labeled", _) | ("label", Some("1"))
        );
        adds && event
            .label
            .as_ref()
            .is_some_and(|added| is_same_label(&added.name, label))
    };
    Ok(events.map(|events| {
        let last = events
            .into_iter()
            .filter(adds_label)
            .max_by_key(|event| event.created_at)?;
        Some((wire::login(last.actor), last.created_at))
    }))
}

pub fn add(client: &Client, number: u64, label: &str) -> Result<()> {
    // GitHub creates an unknown label. Gitea silently ignores it.
    if attach(client, number, label)? {
        return Ok(());
    }
    if client.kind == ForgeKind::Gitea {
        let body = json!({"name": label, "color": COLOUR});
        let purpose = Purpose::to("add to the", "list of labels");
        client.api.write::<IgnoredAny>(
            Method::POST,
            &client.path("labels"),
            Some(&body),
            purpose,
        )?;
        if attach(client, number, label)? {
            return Ok(());
        }
    }
    Err(Error::Refused("it did not add the label".to_owned()))
}

pub fn remove(client: &Client, number: u64, label: &str) -> Result<()> {
    let path = client.path(&format!("issues/{number}"));
    let noun = format!("item #{number}");
    let issue = client
        .api
        .get::<wire::Issue>(&path, Since::NOW, Purpose::read(&noun))?;
    let labels = issue.value.labels.into_iter().flatten();
    for present in labels.filter(|present| is_same_label(&present.name, label)) {
        let path = match client.kind {
            ForgeKind::Github => format!("{path}/labels/{}", segment(&present.name)),
            ForgeKind::Gitea => format!("{path}/labels/{}", present.id),
        };
        client
            .api
            .write::<IgnoredAny>(Method::DELETE, &path, None, Purpose::to("label", &noun))?;
    }
    Ok(())
}

/// Asks the forge to add a label, and returns whether the item has it afterwards.
fn attach(client: &Client, number: u64, label: &str) -> Result<bool> {
    let path = client.path(&format!("issues/{number}/labels"));
    let noun = format!("item #{number}");
    let body = json!({"labels": [label]});
    let purpose = Purpose::to("label", &noun);
    let labels: Option<Vec<Named>> = client
        .api
        .write(Method::POST, &path, Some(&body), purpose)?;
    Ok(labels
        .iter()
        .flatten()
        .any(|present| is_same_label(&present.name, label)))
}
