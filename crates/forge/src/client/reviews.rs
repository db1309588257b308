//! Reading reviews, and publishing one.

use belay_records::internal::control::ForgeKind;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Client, accounts, wire};
use crate::api::{Paging, Purpose};
use crate::{Dated, Error, InlineComment, NewReview, Remark, Result, Review, Since, Stance};

#[derive(Deserialize)]
struct ListedReview {
    id: u64,
    user: Option<wire::User>,
    state: String,
    body: Option<String>,
    commit_id: Option<String>,
    submitted_at: Option<Timestamp>,
    author_association: Option<String>,
    #[serde(default)]
    official: bool,
    #[serde(default)]
    dismissed: bool,
}

#[derive(Deserialize)]
struct DraftComment {
    body: String,
}

#[derive(Deserialize)]
struct ListedComment {
    id: u64,
    user: Option<wire::User>,
    path: String,
    #[serde(default)]
    diff_hunk: String,
    body: String,
    /// Who has marked it as resolved. Only Gitea says so here.
    resolver: Option<IgnoredAny>,
}

pub fn submitted(client: &Client, number: u64, since: Since) -> Result<Dated<Vec<Review>>> {
    let mut reviews = list(client, number, since)?;
    reviews
        .value
        .sort_by_key(|review| (review.submitted_at, review.id));
    Ok(reviews.map(|reviews| {
        reviews
            .into_iter()
            .filter_map(ListedReview::if_submitted)
            .collect()
    }))
}

pub fn inline_comments(
    client: &Client,
    number: u64,
    review: u64,
    since: Since,
) -> Result<Dated<Vec<InlineComment>>> {
    let rest = format!("pulls/{number}/reviews/{review}/comments");
    let noun = format!("list of inline comments on #{number}");
    let listed: Dated<Vec<ListedComment>> = match client.kind {
        ForgeKind::Github => client.list(&rest, &noun, Paging::Plain, since)?,
        // Gitea sends this list whole, whichever page is asked for.
        ForgeKind::Gitea => client
            .api
            .get(&client.path(&rest), since, Purpose::read(&noun))?,
    };
    let open = |comment: ListedComment| {
        comment.resolver.is_none().then(|| InlineComment {
            id: comment.id,
            author: wire::login(comment.user),
            path: comment.path,
            hunk: comment.diff_hunk,
            body: comment.body,
        })
    };
    Ok(listed.map(|comments| comments.into_iter().filter_map(open).collect()))
}

pub fn submit(client: &Client, number: u64, review: &NewReview) -> Result<()> {
    if client.kind == ForgeKind::Github {
        return post(client, number, review);
    }
    // Gitea adds the remarks to the account's pending review one by one, and then publishes all
    // that is in it. A request that breaks off leaves some behind.
    discard_leftover(client, number, review)?;
    post(client, number, review).inspect_err(|_| drop(discard_leftover(client, number, review)))
}

fn post(client: &Client, number: u64, review: &NewReview) -> Result<()> {
    let placed = |Remark { path, line, body }: &Remark| match client.kind {
        ForgeKind::Github => json!({"path": path, "line": line, "side": "RIGHT", "body": body}),
        ForgeKind::Gitea => json!({"path": path, "new_position": line, "body": body}),
    };
    let remarks: Vec<_> = review.remarks.iter().map(placed).collect();
    let body = json!({"event": "COMMENT", "commit_id": review.commit, "body": review.body, "comments": remarks});
    let path = client.path(&format!("pulls/{number}/reviews"));
    let noun = format!("pull request #{number}");
    let purpose = Purpose::to("review", &noun);
    client
        .api
        .write::<IgnoredAny>(Method::POST, &path, Some(&body), purpose)
        .map(drop)
}

/// Deletes a pending review that an earlier attempt to submit `review` left. One with other content
/// may be a person's draft, which must be neither lost nor published, so that is an error.
fn discard_leftover(client: &Client, number: u64, review: &NewReview) -> Result<()> {
    let reviews = list(client, number, Since::NOW)?.value.into_iter();
    for pending in reviews.filter(|listed| listed.state == "PENDING") {
        // An administrator sees everyone's pending reviews.
        let own = accounts::own(client, Since(Timestamp::MIN))?;
        if wire::login(pending.user) != own.as_deref().unwrap_or(client.api.endpoint().ci_account())
        {
            continue;
        }
        let path = client.path(&format!("pulls/{number}/reviews/{}", pending.id));
        let drafts = client.api.get::<Vec<DraftComment>>(
            &format!("{path}/comments"),
            Since::NOW,
            Purpose::read("pending review"),
        )?;
        let is_ours = |draft: &DraftComment| {
            review
                .remarks
                .iter()
                .any(|remark| remark.body == draft.body)
        };
        if pending.body.is_some_and(|body| !body.is_empty()) || !drafts.value.iter().all(is_ours) {
            return Err(Error::Refused(format!(
                "the token's account has a pending review of #{number}"
            )));
        }
        client.api.write::<IgnoredAny>(
            Method::DELETE,
            &path,
            None,
            Purpose::to("discard the", "pending review"),
        )?;
    }
    Ok(())
}

fn list(client: &Client, number: u64, since: Since) -> Result<Dated<Vec<ListedReview>>> {
    let noun = format!("list of reviews of #{number}");
    client.list(
        &format!("pulls/{number}/reviews"),
        &noun,
        Paging::Overcounted,
        since,
    )
}

impl ListedReview {
    fn if_submitted(self) -> Option<Review> {
        let stance = match self.state.as_str() {
            "PENDING" | "REQUEST_REVIEW" => return None,
            _ if self.dismissed => Stance::Dismissed,
            "DISMISSED" => Stance::Dismissed,
            "APPROVED" => Stance::Approves,
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Stance::RequestsChanges,
            _ => Stance::Comments,
        };
        let association = self.author_association.as_deref();
        Some(Review {
            id: self.id,
            author: wire::login(self.user),
            stance,
            is_official: self.official
                || matches!(association, Some("OWNER" | "MEMBER" | "COLLABORATOR")),
            commit: self
                .commit_id
                .filter(|commit| wire::is_commit(commit))
                .unwrap_or_default(),
            body: self.body.unwrap_or_default(),
        })
    }
}
