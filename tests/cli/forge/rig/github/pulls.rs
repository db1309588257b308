//! The stand-in's pull requests, with their reviews, threads and merges.

use serde_json::{Value, json};

use super::{Call, Item, Response, State, can_write, not_found};

impl State {
    pub(super) fn pulls(&mut self, call: &Call<'_>, method: &str, parts: &[&str]) -> Response {
        match (method, parts) {
            ("GET", []) => call.page(&Vec::from_iter(
                self.listed(call)
                    .filter(|item| !item.pull.is_null())
                    .map(Item::as_pull),
            )),
            ("POST", []) => self.open_pull(call),
            ("PUT", [number, "merge"]) => self.merge(call, number),
            (_, [number, rest @ ..]) => match self.item(number) {
                Some(item) if !item.pull.is_null() => item.answer_as_pull(call, method, rest),
                _ => not_found(),
            },
            _ => not_found(),
        }
    }

    fn open_pull(&mut self, call: &Call<'_>) -> Response {
        let (owner, branch) = call
            .text("head")
            .split_once(':')
            .unwrap_or(("maintainer", call.text("head")));
        let label = format!("{owner}:{branch}");
        let is_known = self
            .items
            .iter()
            .any(|item| item.is_open() && item.pull["head"]["label"] == label);
        if is_known || self.git.head(owner, branch).is_none() {
            return Response::error(422, "Validation Failed");
        }
        let repo = |owner| json!({ "id": if owner == "maintainer" { 1 } else { 2 } });
        self.open(call).pull = json!({
            "draft": call.body["draft"] == true, "merged_at": null,
            "head": { "label": label, "ref": branch, "repo": repo(owner) },
            "base": { "ref": call.body["base"], "repo": repo("maintainer") },
        });
        self.follow_branches();
        Response::of(201, &self.items.last().unwrap().as_pull())
    }

    pub(super) fn follow_branches(&mut self) {
        for item in self
            .items
            .iter_mut()
            .filter(|item| item.is_open() && !item.pull.is_null())
        {
            let (owner, branch) = item.pull["head"]["label"]
                .as_str()
                .unwrap()
                .split_once(':')
                .unwrap();
            if let Some(sha) = self
                .git
                .head(owner, branch)
                .filter(|sha| item.pull["head"]["sha"] != *sha)
            {
                let fetch = format!(
                    "fetch -q --no-auto-gc ../../{owner}/app.git +{branch}:refs/pull/{}/head",
                    item.issue["number"]
                );
                self.git.run("maintainer", &fetch).unwrap();
                item.pull["head"]["sha"] = sha.into();
            }
        }
    }

    /// Like GitHub, it merges whatever has no conflict.
    fn merge(&mut self, call: &Call<'_>, number: &str) -> Response {
        let base = self.git.head("maintainer", "main").unwrap();
        let Some(item) = self.item(number).filter(|_| can_write(call.account)) else {
            return not_found();
        };
        let (head, is_open) = (
            item.pull["head"]["sha"].as_str().unwrap().to_owned(),
            item.is_open(),
        );
        if call.body["sha"]
            .as_str()
            .is_some_and(|expected| expected != head)
        {
            return Response::error(
                409,
                "Head branch was modified. Review and try the merge again.",
            );
        }
        let git = |arguments: String| self.git.run("maintainer", &arguments);
        let Some(tree) = git(format!("merge-tree --write-tree {base} {head}")).filter(|_| is_open)
        else {
            return Response::error(405, "Pull Request is not mergeable");
        };
        let sha = git(format!("commit-tree -m Merge -p {base} -p {head} {tree}")).unwrap();
        git(format!("update-ref refs/heads/main {sha}")).unwrap();
        self.git.read_heads("maintainer");
        let item = self.item(number).unwrap();
        (item.issue["state"], item.pull["merged_at"]) = ("closed".into(), call.now.clone().into());
        let body = item.issue["body"].as_str().unwrap_or_default().to_owned();
        let closed = body
            .strip_prefix("Closes #")
            .and_then(|rest| self.item(rest.lines().next()?));
        if let Some(closed) = closed {
            closed.issue["state"] = "closed".into();
        }
        Response::of(200, &json!({ "sha": sha, "merged": true }))
    }

    /// The two operations on review threads.
    pub(super) fn graphql(&mut self, request: &Value) -> Response {
        let variables = &request["variables"];
        let data = match self.item(&variables["number"].to_string()) {
            Some(item) => {
                let threads = json!({ "pageInfo": { "hasNextPage": false, "endCursor": null }, "nodes": item.threads });
                json!({ "repository": { "pullRequest": { "reviewThreads": threads } } })
            }
            None => {
                let mut threads = self.items.iter_mut().flat_map(|item| &mut item.threads);
                threads
                    .find(|thread| thread["id"] == variables["id"])
                    .unwrap()["isResolved"] = true.into();
                json!({ "resolveReviewThread": { "thread": { "isResolved": true } } })
            }
        };
        Response::of(200, &json!({ "data": data }))
    }
}

impl Item {
    fn as_pull(&self) -> Value {
        let fields = [&self.issue, &self.pull]
            .into_iter()
            .flat_map(|part| part.as_object().unwrap().clone());
        Value::Object(fields.collect())
    }

    fn answer_as_pull(&mut self, call: &Call<'_>, method: &str, parts: &[&str]) -> Response {
        match (method, parts) {
            ("GET", []) => {
                let mut pull = self.as_pull();
                pull["merged"] = self.pull["merged_at"].is_string().into();
                Response::of(200, &pull)
            }
            ("PATCH", []) => {
                self.issue["body"] = call.body["body"].clone();
                Response::of(200, &self.as_pull())
            }
            ("GET", ["reviews"]) => call.page(&self.reviews),
            ("GET", ["reviews", id, "comments"]) => {
                let is_of_it =
                    |remark: &&Value| remark["pull_request_review_id"].as_u64() == id.parse().ok();
                call.page(&Vec::from_iter(
                    self.remarks.iter().filter(is_of_it).cloned(),
                ))
            }
            ("POST", ["reviews"]) => Response::of(200, self.review(call)),
            _ => not_found(),
        }
    }

    fn review(&mut self, call: &Call<'_>) -> &Value {
        for remark in call.body["comments"].as_array().into_iter().flatten() {
            let (id, body) = (
                format!("thread-{}-{}", call.id, self.threads.len()),
                &remark["body"],
            );
            self.threads.push(json!({ "id": id, "isResolved": false, "comments": { "nodes": [{ "body": body }] } }));
            self.remarks.push(json!({ "id": call.id * 1000 + self.remarks.len() as u64, "user": call.user(), "diff_hunk": "+the line", "pull_request_review_id": call.id, "path": remark["path"], "line": remark["line"], "body": body }));
        }
        let state = match call.text("event") {
            "APPROVE" => "APPROVED",
            "REQUEST_CHANGES" => "CHANGES_REQUESTED",
            _ => "COMMENTED",
        };
        self.issue["updated_at"] = call.now.clone().into();
        self.reviews.push(json!({
            "id": call.id, "user": call.user(), "state": state, "body": call.text("body"), "submitted_at": call.now,
            "commit_id": call.body.get("commit_id").unwrap_or(&self.pull["head"]["sha"]),
            "author_association": if can_write(call.account) { "COLLABORATOR" } else { "NONE" },
        }));
        self.reviews.last().unwrap()
    }
}
