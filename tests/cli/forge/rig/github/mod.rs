//! A stand-in for GitHub's API, over real git repositories. With BELAY_TEST_OPENAPI set, every
//! exchange with its REST API is checked against GitHub's description of that.

mod git;
mod issues;
mod pulls;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use self::git::Repositories;
use super::description::DESCRIPTION;
use super::{Backend, Kind, Request, Response, wire};

const REPO: &str = "maintainer/app";
const ROOT: &str = "/api/v3";
const ACTIONS: &str = "github-actions[bot]";
const ACCOUNTS: [&str; 4] = ["maintainer", "robot", "outsider", ACTIONS];

pub struct StandIn {
    state: Mutex<State>,
    departures: Mutex<BTreeSet<String>>,
}

struct State {
    git: Repositories,
    /// By their numbers, from 1.
    items: Vec<Item>,
    /// Each list by its commit, oldest first.
    statuses: BTreeMap<String, Vec<Value>>,
    check_runs: BTreeMap<String, Vec<Value>>,
    workflow_runs: Vec<Value>,
    last_id: u64,
}

#[derive(Default)]
struct Item {
    issue: Value,
    /// What a pull request has beside an issue's fields.
    pull: Value,
    comments: Vec<Value>,
    events: Vec<Value>,
    reviews: Vec<Value>,
    remarks: Vec<Value>,
    threads: Vec<Value>,
}

/// A request to the repository's part of the API.
struct Call<'a> {
    request: &'a Request,
    account: &'a str,
    body: Value,
    /// For whatever it creates.
    id: u64,
    now: String,
}

pub fn start() -> (Backend, Arc<StandIn>) {
    let state = State {
        git: Repositories::new(),
        items: Vec::new(),
        statuses: BTreeMap::new(),
        check_runs: BTreeMap::new(),
        workflow_runs: Vec::new(),
        last_id: 0,
    };
    let stand_in = Arc::new(StandIn {
        state: Mutex::new(state),
        departures: Mutex::default(),
    });
    let served = Arc::clone(&stand_in);
    let address = wire::serve(move |request| Some(served.answer(request)));
    let tokens = BTreeMap::from(ACCOUNTS.map(|account| (account, token_of(account))));
    (
        Backend {
            kind: Kind::Github,
            address,
            repo: REPO.to_owned(),
            tokens,
        },
        stand_in,
    )
}

fn token_of(account: &str) -> String {
    format!("the-token-of-{}", account.replace(['[', ']'], ""))
}

fn can_write(account: &str) -> bool {
    ACCOUNTS.contains(&account) && account != "outsider"
}

fn not_found() -> Response {
    Response::error(404, "Not Found")
}

impl StandIn {
    pub fn departures(&self) -> Vec<String> {
        self.departures.lock().unwrap().iter().cloned().collect()
    }

    fn answer(&self, request: &Request) -> Response {
        let mut state = self.state.lock().unwrap();
        if request.path().contains(".git/") {
            let response = state.git.serve(request);
            state.follow_branches();
            return response;
        }
        let is_shown = |account: &&str| {
            request.header("authorization") == format!("Bearer {}", token_of(account))
        };
        let Some(account) = ACCOUNTS.into_iter().find(is_shown) else {
            return Response::error(401, "Bad credentials");
        };
        let Some(path) = request.path().strip_prefix(ROOT) else {
            return state.graphql(&request.json());
        };
        // No call of GitHub's API makes a workflow run at once, so tests have one of their own.
        if path == "/arrange/runs" {
            let (mut run, id) = (request.json(), state.workflow_runs.len() + 1);
            (run["id"], run["check_suite_id"]) = (id.into(), (id + 100).into());
            return created(&mut state.workflow_runs, run);
        }
        let mut response = state.route(request, account, path);
        if let Some(description) = &*DESCRIPTION {
            let departures = description.check(path, request, &mut response);
            self.departures.lock().unwrap().extend(departures);
        }
        if request.method != "GET" || response.status != 200 {
            return response;
        }
        let mut hasher = DefaultHasher::new();
        response.body.hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        match request.header("if-none-match") == etag {
            true => Response::of(304, &Value::Null),
            false => response.with("etag", etag),
        }
    }
}

impl State {
    fn route(&mut self, request: &Request, account: &str, path: &str) -> Response {
        self.last_id += 1;
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let call = Call {
            request,
            account,
            body: request.json(),
            id: self.last_id,
            now,
        };
        let Some(rest) = path.strip_prefix(&format!("/repos/{REPO}/")) else {
            return match (path, account) {
                ("/user", ACTIONS) => {
                    Response::error(403, "Resource not accessible by integration")
                }
                ("/user", _) => Response::of(200, &call.user()),
                _ => not_found(),
            };
        };
        let decoded = Vec::from_iter(
            rest.split('/')
                .map(|part| percent_decode_str(part).decode_utf8_lossy()),
        );
        let parts = Vec::from_iter(decoded.iter().map(|part| &**part));
        let of_commit = |lists: &BTreeMap<String, Vec<Value>>, commit: &str| {
            lists.get(commit).cloned().unwrap_or_default()
        };
        match (request.method.as_str(), &parts[..]) {
            (method, ["issues", rest @ ..]) => self.issues(&call, method, rest),
            (method, ["pulls", rest @ ..]) => self.pulls(&call, method, rest),
            ("POST", ["forks"]) => {
                self.git.create(account);
                Response::of(202, &json!({ "name": "app" }))
            }
            ("GET", ["git", "matching-refs", start]) => {
                let heads = self.git.heads_like(start.trim_start_matches("heads/"));
                let listed = heads.map(|(name, sha)| json!({ "ref": format!("refs/heads/{name}"), "object": { "sha": sha } }));
                Response::of(200, &listed.collect())
            }
            ("GET", ["collaborators", login, "permission"]) => {
                let permission = if can_write(login) && *login != ACTIONS {
                    "write"
                } else {
                    "read"
                };
                Response::of(200, &json!({ "permission": permission }))
            }
            ("POST", ["statuses", commit]) => {
                let status = json!({ "id": call.id, "state": call.body["state"], "context": call.body["context"], "description": call.body["description"] });
                created(
                    self.statuses.entry((*commit).to_owned()).or_default(),
                    status,
                )
            }
            ("POST", ["check-runs"]) => {
                let run = json!({ "id": call.id, "name": call.body["name"], "status": call.body["status"], "conclusion": call.body["conclusion"], "check_suite": { "id": call.text("external_id").parse().unwrap_or(0) } });
                created(
                    self.check_runs
                        .entry(call.text("head_sha").to_owned())
                        .or_default(),
                    run,
                )
            }
            ("GET", ["commits", commit, "statuses"]) => {
                call.page(&of_commit(&self.statuses, commit))
            }
            ("GET", ["commits", commit, "status"]) => {
                let latest = BTreeMap::from_iter(
                    of_commit(&self.statuses, commit)
                        .into_iter()
                        .map(|status| (status["context"].to_string(), status)),
                );
                call.page_within("statuses", &Vec::from_iter(latest.into_values()))
            }
            ("GET", ["commits", commit, "check-runs"]) => {
                call.page_within("check_runs", &of_commit(&self.check_runs, commit))
            }
            ("GET", ["actions", "runs"]) => {
                let mut runs = self.workflow_runs.clone();
                runs.retain(|run| run["head_sha"] == request.query()["head_sha"]);
                runs.reverse();
                call.page_within("workflow_runs", &runs)
            }
            ("GET", ["actions", "runs", id, "jobs"]) => {
                let suite = &self.workflow_runs[id.parse::<usize>().unwrap() - 1]["check_suite_id"];
                let runs = self.check_runs.values().flatten();
                let jobs = runs.filter(|run| run["check_suite"]["id"] == *suite).map(|run| {
                    json!({ "id": run["id"], "name": run["name"], "status": run["status"], "conclusion": run["conclusion"] })
                });
                call.page_within("jobs", &Vec::from_iter(jobs))
            }
            _ => not_found(),
        }
    }

    fn item(&mut self, number: &str) -> Option<&mut Item> {
        self.items
            .get_mut(number.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

fn created(list: &mut Vec<Value>, new: Value) -> Response {
    list.push(new.clone());
    Response::of(201, &new)
}

impl Call<'_> {
    fn user(&self) -> Value {
        json!({ "login": self.account })
    }

    fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    fn page(&self, all: &[Value]) -> Response {
        let query = self.request.query();
        let number = |name, usual| query.get(name).map_or(usual, |text| text.parse().unwrap());
        let (size, page): (usize, usize) = (number("per_page", 30).min(100), number("page", 1));
        let response = Response::of(
            200,
            &json!(all.chunks(size).nth(page - 1).unwrap_or_default()),
        );
        if all.len() <= page * size {
            return response;
        }
        let others = String::from_iter(
            query
                .iter()
                .filter(|(name, _)| **name != "page")
                .map(|(name, value)| format!("{name}={value}&")),
        );
        let (host, path) = (self.request.header("host"), self.request.path());
        response.with(
            "link",
            format!(
                "<http://{host}{path}?{others}page={}>; rel=\"next\"",
                page + 1
            ),
        )
    }

    fn page_within(&self, field: &str, all: &[Value]) -> Response {
        let page = self.page(all);
        let body = json!({ "total_count": all.len(), field: page.json() });
        Response {
            body: body.to_string().into_bytes(),
            ..page
        }
    }
}
