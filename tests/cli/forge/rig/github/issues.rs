//! The stand-in's issues, comments and labels, which pull requests have too.

use serde_json::{Value, json};

use super::{Call, Item, REPO, Response, State, can_write, created, not_found};

impl State {
    pub(super) fn issues(&mut self, call: &Call<'_>, method: &str, parts: &[&str]) -> Response {
        match (method, parts) {
            ("GET", []) => call.page(&Vec::from_iter(self.listed(call).map(Item::as_issue))),
            ("POST", []) => Response::of(201, &self.open(call).as_issue()),
            ("PATCH", ["comments", id]) => {
                let mut comments = self.items.iter_mut().flat_map(|item| &mut item.comments);
                comments
                    .find(|comment| comment["id"].as_u64() == id.parse().ok())
                    .map_or_else(not_found, |comment| {
                        comment["body"] = call.body["body"].clone();
                        Response::of(200, comment)
                    })
            }
            (_, [number, rest @ ..]) => self
                .item(number)
                .map_or_else(not_found, |item| item.answer(call, method, rest)),
            _ => not_found(),
        }
    }

    pub(super) fn listed(&self, call: &Call<'_>) -> impl Iterator<Item = &Item> {
        let are_all_wanted = call.request.query().get("state") == Some(&"all");
        self.items
            .iter()
            .filter(move |item| are_all_wanted || item.is_open())
    }

    pub(super) fn open(&mut self, call: &Call<'_>) -> &mut Item {
        let number = self.items.len() + 1;
        let issue = json!({
            "id": call.id, "number": number, "state": "open", "title": call.body["title"], "body": call.body["body"],
            "user": call.user(), "labels": [], "updated_at": call.now,
            "html_url": format!("https://github.invalid/{REPO}/issues/{number}"),
        });
        self.items.push(Item {
            issue,
            ..Item::default()
        });
        &mut self.items[number - 1]
    }
}

impl Item {
    pub(super) fn is_open(&self) -> bool {
        self.issue["state"] == "open"
    }

    fn as_issue(&self) -> Value {
        let mut issue = self.issue.clone();
        if !self.pull.is_null() {
            issue["pull_request"] = json!({ "merged_at": self.pull["merged_at"] });
        }
        issue
    }

    fn answer(&mut self, call: &Call<'_>, method: &str, parts: &[&str]) -> Response {
        if method != "GET" {
            self.issue["updated_at"] = call.now.clone().into();
        }
        let labels = self.issue["labels"].as_array_mut().unwrap();
        match (method, parts) {
            ("GET", []) => Response::of(200, &self.as_issue()),
            ("PATCH", []) => {
                self.issue
                    .as_object_mut()
                    .unwrap()
                    .extend(call.body.as_object().unwrap().clone());
                Response::of(200, &self.as_issue())
            }
            ("GET", ["comments"]) => call.page(&self.comments),
            ("POST", ["comments"]) if call.text("body").chars().count() > 65_536 => {
                Response::error(422, "Body is too long")
            }
            ("POST", ["comments"]) => created(
                &mut self.comments,
                json!({ "id": call.id, "user": call.user(), "body": call.body["body"], "created_at": call.now }),
            ),
            ("GET", ["events"]) => call.page(&self.events),
            ("GET", ["labels"]) => call.page(labels),
            (_, ["labels", ..]) if !can_write(call.account) => not_found(),
            ("POST", ["labels"]) => {
                let name = &call.body["labels"][0];
                if !labels.iter().any(|label| label["name"] == *name) {
                    labels.push(json!({ "id": call.id, "name": name }));
                    self.events.push(json!({ "id": call.id, "event": "labeled", "actor": call.user(), "label": { "name": name }, "created_at": call.now }));
                }
                Response::of(200, &self.issue["labels"])
            }
            ("DELETE", ["labels", name]) => {
                labels.retain(|label| label["name"] != *name);
                Response::of(200, &self.issue["labels"])
            }
            _ => not_found(),
        }
    }
}
