//! GitHub's review threads, which only its GraphQL API can resolve.

use serde::Deserialize;
use serde_json::json;

use super::Client;
use crate::api::{Purpose, malformed};
use crate::{Error, Result, Thread};

const PAGE_LIMIT: usize = 100;
const LIST: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved comments(first: 1) { nodes { body } } }
      }
    }
  }
}";
const RESOLVE: &str = "mutation($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { thread { isResolved } }
}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    page_info: PageInfo,
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: String,
    is_resolved: bool,
    comments: Comments,
}

#[derive(Deserialize)]
struct Comments {
    nodes: Vec<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    body: String,
}

pub fn unresolved(client: &Client, number: u64) -> Result<Vec<Thread>> {
    let noun = format!("list of threads of #{number}");
    let repo = &client.repo;
    let purpose = Purpose::read(&noun);
    let mut threads = Vec::new();
    let mut after = None;
    for _ in 0..PAGE_LIMIT {
        let variables =
            json!({"owner": repo.owner, "name": repo.name, "number": number, "after": after});
        let data = client.api.graphql(LIST, variables, purpose)?;
        let page = Page::deserialize(&data["repository"]["pullRequest"]["reviewThreads"])
            .map_err(|_| malformed(purpose))?;
        for node in page.nodes.into_iter().filter(|node| !node.is_resolved) {
            let first = node.comments.nodes.into_iter().next();
            threads.push(Thread {
                id: node.id,
                body: first.map(|comment| comment.body).unwrap_or_default(),
            });
        }
        if !page.page_info.has_next_page {
            return Ok(threads);
        }
        after = Some(
            page.page_info
                .end_cursor
                .ok_or_else(|| malformed(purpose))?,
        );
    }
    Err(Error::Incomplete(format!(
        "the {noun} has over {PAGE_LIMIT} pages"
    )))
}

pub fn resolve(client: &Client, thread: &Thread) -> Result<()> {
    let purpose = Purpose::to("resolve the", "thread");
    let data = client
        .api
        .graphql(RESOLVE, json!({"id": thread.id}), purpose)?;
    match data["resolveReviewThread"]["thread"]["isResolved"].as_bool() {
        Some(true) => Ok(()),
        _ => Err(malformed(purpose)),
    }
}
