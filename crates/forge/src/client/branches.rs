//! Reading the commit that a branch is at.

use belay_records::internal::control::ForgeKind;
use serde::Deserialize;

use super::Client;
use super::wire::Sha;
use crate::api::{Purpose, segment};
use crate::{Dated, Result, Since};

/// One of GitHub's references, or one of Gitea's branches.
#[derive(Deserialize)]
struct Named {
    #[serde(alias = "ref")]
    name: String,
    #[serde(alias = "object")]
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    #[serde(alias = "id")]
    sha: Sha,
}

pub fn head(client: &Client, branch: &str, since: Since) -> Result<Dated<Option<String>>> {
    let purpose = Purpose::read("branch");
    let (name, found): (_, Dated<Vec<Named>>) = match client.kind {
        // List matching refs: an empty list has an ETag, but each 404 counts against the quota.
        ForgeKind::Github => {
            let path = client.path(&format!(
                "git/matching-refs/{}",
                segment(&format!("heads/{branch}"))
            ));
            (
                format!("refs/heads/{branch}"),
                client.api.get(&path, since, purpose)?,
            )
        }
        ForgeKind::Gitea => {
            let path = client.path(&format!("branches/{}", segment(branch)));
            let found = client
                .api
                .probe::<Named>(&path, since, purpose, |status, _| status == 404)?;
            (branch.to_owned(), found.map(Vec::from_iter))
        }
    };
    // GitHub lists every ref with this prefix, and Gitea follows a rename, so match the name.
    Ok(found.map(|found| {
        Some(
            found
                .into_iter()
                .find(|other| other.name == name)?
                .commit
                .sha
                .0,
        )
    }))
}
