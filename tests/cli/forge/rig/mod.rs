//! A forge on loopback with one repository, behind a proxy that notes and can spoil Belay's requests.
//!
//! `maintainer` owns the repository, `robot` can write to it, and `outsider` can only read.

pub mod description;
mod gitea;
mod github;
pub mod wire;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub use self::wire::{Request, Response};

/// Its second argument passes the request on. With `None`, the connection is dropped.
type Interceptor = dyn Fn(&Request, &dyn Fn() -> Response) -> Option<Response> + Send + Sync;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Github,
    Gitea,
}

/// The forge itself, as its people reach it.
#[derive(Clone)]
pub struct Backend {
    pub kind: Kind,
    address: String,
    /// As `OWNER/NAME`.
    pub repo: String,
    tokens: BTreeMap<&'static str, String>,
}

pub struct Rig {
    backend: Backend,
    /// Of the proxy.
    pub url: String,
    proxy: Arc<Proxy>,
    stand_in: Option<Arc<github::StandIn>>,
}

#[derive(Default)]
struct Proxy {
    /// Those that reached the forge, each with the status of its reply.
    log: Mutex<Vec<(Request, u16)>>,
    interceptor: Mutex<Option<Arc<Interceptor>>>,
}

impl Rig {
    pub fn new(kind: Kind) -> Self {
        let (backend, stand_in) = match kind {
            Kind::Github => {
                let (backend, stand_in) = github::start();
                (backend, Some(stand_in))
            }
            Kind::Gitea => (gitea::new_repository(), None),
        };
        let proxy = Arc::new(Proxy::default());
        let (shared, upstream) = (Arc::clone(&proxy), backend.address.clone());
        let address = wire::serve(move |request| {
            let forward = || {
                let response = wire::send(&upstream, request).unwrap();
                shared
                    .log
                    .lock()
                    .unwrap()
                    .push((request.clone(), response.status));
                response
            };
            let interceptor = shared.interceptor.lock().unwrap().clone();
            interceptor.map_or_else(
                || Some(forward()),
                |interceptor| interceptor(request, &forward),
            )
        });
        Self {
            backend,
            url: format!("http://{address}"),
            proxy,
            stand_in,
        }
    }

    pub fn intercept(
        &self,
        interceptor: impl Fn(&Request, &dyn Fn() -> Response) -> Option<Response>
        + Send
        + Sync
        + 'static,
    ) {
        *self.proxy.interceptor.lock().unwrap() = Some(Arc::new(interceptor));
    }

    /// Answers the requests that are `wanted` in the forge's place.
    pub fn spoil(
        &self,
        wanted: impl Fn(&Request) -> bool + Send + Sync + 'static,
        response: Response,
    ) {
        self.intercept(move |request, forward| {
            Some(if wanted(request) {
                response.clone()
            } else {
                forward()
            })
        });
    }

    pub fn mend(&self) {
        self.proxy.interceptor.lock().unwrap().take();
    }

    /// Since the last call.
    pub fn requests(&self) -> Vec<(Request, u16)> {
        std::mem::take(&mut self.proxy.log.lock().unwrap())
    }

    /// Since the last call, as `POST /…`.
    pub fn writes(&self) -> Vec<String> {
        let writes = self
            .requests()
            .into_iter()
            .filter(|(request, _)| request.is_write());
        writes
            .map(|(request, _)| format!("{} {}", request.method, request.path()))
            .collect()
    }

    /// The user's configuration for it, with the token in FORGE_TOKEN.
    pub fn entry(&self, may_write: bool) -> String {
        let (kind, url) = (format!("{:?}", self.kind).to_lowercase(), &self.url);
        let write = if may_write {
            format!("write = ['{}']\n", self.repo)
        } else {
            String::new()
        };
        format!("[forges.test]\nkind = '{kind}'\nurl = '{url}'\ntoken_env = 'FORGE_TOKEN'\n{write}")
    }
}

impl std::ops::Deref for Rig {
    type Target = Backend;

    fn deref(&self) -> &Backend {
        &self.backend
    }
}

#[allow(
    clippy::print_stderr,
    reason = "a test that fails shows its last requests"
)]
impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let requests = self.requests();
            let last = requests.iter().skip(requests.len().saturating_sub(12));
            last.for_each(|(request, status)| {
                eprintln!("{status} {} {}", request.method, request.target)
            });
        } else if let Some(stand_in) = &self.stand_in {
            assert_eq!(stand_in.departures(), [""; 0], "from GitHub's description");
        }
    }
}

impl Backend {
    pub fn token(&self, account: &str) -> &str {
        &self.tokens[account]
    }

    pub fn git_url(&self, account: &str) -> String {
        let repo = match account {
            "outsider" => self.repo.replace("maintainer", account),
            _ => self.repo.clone(),
        };
        format!(
            "http://{account}:{}@{}/{repo}.git",
            self.token(account),
            self.address
        )
    }

    /// `call` is a method and a path, which is below the repository unless it begins with a slash.
    #[track_caller]
    pub fn call(&self, account: &str, call: &str, body: Value) -> Value {
        let (method, path) = call.split_once(' ').unwrap();
        let root = if self.kind == Kind::Github {
            "/api/v3"
        } else {
            "/api/v1"
        };
        let target = match path.starts_with('/') {
            true => format!("{root}{path}"),
            false => format!("{root}/repos/{}/{path}", self.repo),
        };
        let Response {
            mut headers, body, ..
        } = Response::of(0, &body);
        headers.insert(
            "authorization".into(),
            format!("Bearer {}", self.token(account)),
        );
        headers.insert("host".into(), self.address.clone());
        let response = wire::send(
            &self.address,
            &Request {
                method: method.to_owned(),
                target,
                headers,
                body,
            },
        )
        .unwrap();
        assert!(
            response.status < 300,
            "{call}: {} {}",
            response.status,
            response.json()
        );
        response.json()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("maintainer", &format!("GET {path}"), Value::Null)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).as_array().cloned().unwrap_or_default()
    }

    pub fn open_issue(&self, account: &str, title: &str, body: &str) -> u64 {
        self.call(
            account,
            "POST issues",
            json!({ "title": title, "body": body }),
        )["number"]
            .as_u64()
            .unwrap()
    }

    /// An outsider's is from their fork.
    pub fn open_pull(&self, account: &str, branch: &str) -> u64 {
        let head = if account == "outsider" {
            format!("{account}:{branch}")
        } else {
            branch.to_owned()
        };
        let pull = json!({ "title": format!("Work on {branch}"), "head": head, "base": "main" });
        self.call(account, "POST pulls", pull)["number"]
            .as_u64()
            .unwrap()
    }

    pub fn label(&self, number: u64) {
        self.call(
            "maintainer",
            &format!("POST issues/{number}/labels"),
            json!({ "labels": ["belay"] }),
        );
    }

    pub fn comment(&self, account: &str, number: u64, body: &str) {
        self.call(
            account,
            &format!("POST issues/{number}/comments"),
            json!({ "body": body }),
        );
    }

    pub fn set_status(&self, commit: &str, name: &str, state: &str) {
        self.call(
            "maintainer",
            &format!("POST statuses/{commit}"),
            json!({ "context": name, "state": state }),
        );
    }

    /// The `field` of each item in a list.
    #[track_caller]
    pub fn texts(&self, path: &str, field: &str) -> Vec<String> {
        self.list(path)
            .iter()
            .map(|item| item[field].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn comments(&self, number: u64) -> Vec<String> {
        self.texts(&format!("issues/{number}/comments"), "body")
    }

    pub fn labels(&self, number: u64) -> Vec<String> {
        self.texts(&format!("issues/{number}/labels"), "name")
    }

    /// All that Belay has set on it, oldest first.
    pub fn statuses(&self, commit: &str) -> Vec<String> {
        let mut all = self.list(&format!("commits/{commit}/statuses"));
        all.retain(|status| status["context"] == "belay");
        all.sort_by_key(|status| status["id"].as_u64());
        let field = if self.kind == Kind::Github {
            "state"
        } else {
            "status"
        };
        all.iter()
            .map(|status| status[field].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn is_merged(&self, number: u64) -> bool {
        self.get(&format!("pulls/{number}"))["merged"] == true
    }
}
