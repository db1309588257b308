//! Finding the token's account, and which accounts can push.

use std::collections::BTreeMap;

use belay_records::internal::control::ForgeKind;
use serde::Deserialize;

use super::{Client, wire};
use crate::api::{Purpose, segment};
use crate::{Error, Result, Since};

#[derive(Deserialize)]
struct Access {
    permission: String,
}

#[derive(Deserialize)]
struct Team {
    units_map: Option<BTreeMap<String, String>>,
}

pub fn own(client: &Client, since: Since) -> Result<Option<String>> {
    let endpoint = client.api.endpoint();
    if endpoint.token.is_none() {
        return Ok(None);
    }
    let is_app = |status, message: &str| status == 403 && message.contains("by integration");
    let user = client
        .api
        .probe("/user", since, Purpose::read("account"), is_app)?;
    let login = wire::login(user.value);
    Ok(Some(login).filter(|login| !login.is_empty() && login != endpoint.ci_account()))
}

pub fn can_write(client: &Client, login: &str, since: Since) -> Result<bool> {
    if login.is_empty() {
        return Ok(false);
    }
    if client.kind == ForgeKind::Github {
        return Ok(permission(client, login, since, |status, _| status == 404)?.unwrap_or(false));
    }
    // Gitea shows the permissions of other accounts only to an administrator.
    if let Some(can_write) = permission(client, login, since, |status, _| {
        matches!(status, 403 | 404)
    })? {
        return Ok(can_write);
    }
    if !is_assignable(client, login, since)? {
        return Ok(false);
    }
    if every_team_can_write(client, since)? {
        return Ok(true);
    }
    let asked_again = permission(client, login, Since::NOW, |status, _| status == 404)?;
    Ok(asked_again.unwrap_or(false))
}

fn permission(
    client: &Client,
    login: &str,
    since: Since,
    means_none: fn(u16, &str) -> bool,
) -> Result<Option<bool>> {
    let path = client.path(&format!("collaborators/{}/permission", segment(login)));
    let purpose = Purpose::read("permissions of other accounts");
    let access = client
        .api
        .probe::<Access>(&path, since, purpose, means_none)?;
    Ok(access.value.map(|access| allows_push(&access.permission)))
}

/// Whether `login` can be an assignee. All who can push can, but so can a read-only team.
fn is_assignable(client: &Client, login: &str, since: Since) -> Result<bool> {
    let purpose = Purpose::read("list of assignees");
    let users = client
        .api
        .get::<Vec<wire::User>>(&client.path("assignees"), since, purpose)?;
    let mut logins = users.value.into_iter().map(|user| wire::login(Some(user)));
    Ok(logins.any(|other| other == login.to_lowercase()))
}

fn every_team_can_write(client: &Client, since: Since) -> Result<bool> {
    let has_no_organization = |status, _: &str| status == 405;
    let path = client.path("teams");
    let purpose = Purpose::read("list of teams");
    let teams = match client
        .api
        .probe::<Vec<Team>>(&path, since, purpose, has_no_organization)
    {
        Err(Error::Forbidden { .. } | Error::NotFound(_)) => return Ok(false),
        teams => teams?.value.unwrap_or_default(),
    };
    Ok(teams.iter().all(|team| {
        let code = team
            .units_map
            .as_ref()
            .and_then(|units| units.get("repo.code"));
        code.is_some_and(|access| allows_push(access))
    }))
}

fn allows_push(access: &str) -> bool {
    matches!(access, "write" | "admin" | "owner")
}
