//! `belay review` against a scripted model server.

mod bench;
mod carried;
mod cost;
mod faults;
mod hazards;
mod large;
mod output;
mod pipeline;
mod preflight;
mod programs;
mod providers;
mod resume;
mod rounds;
mod unread;
mod withheld;

use std::ops::Deref;
use std::process::Command;

use serde_json::{Value, json};

pub use crate::checks::{assert_has, text};
pub use crate::hooks::assert_lacks;
use crate::support::Sandbox;
pub use crate::support::models::{Answer, Call, Models};

pub const KEY: &str = "the.key.of.the.provider";
pub const CODE: &str = "fn last(items: &[u8]) -> u8 {\n    items[items.len()]\n}\n";

/// A repository with a change, and the models `a`, `b` and `c`, with `z` to chair.
pub struct Council {
    repo: Sandbox,
    pub models: Models,
}

pub struct Held {
    pub exit: i32,
    pub manifest: Value,
}

impl Council {
    pub fn new(script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let repo = Sandbox::repo().without_agents();
        repo.write("lib.rs", CODE);
        let council = Self {
            repo,
            models: Models::start(script),
        };
        council.configure("", "");
        council
    }

    /// `model` goes into each model's table, and `more` after them.
    pub fn configure(&self, model: &str, more: &str) {
        let models = ["a", "b", "c", "z"].map(|name| {
            format!("[models.{name}]\nprovider = 'local'\nid = '{name}'\ninput_price = 1\noutput_price = 10\n{model}\n")
        });
        let provider = format!(
            "[providers.local]\nkind = 'openai'\nbase_url = '{}'\napi_key_env = 'LOCAL'\n",
            self.models.url
        );
        let defaults = "[review]\nmodels = ['a', 'b', 'c']\n";
        self.set_user_config(&format!("{}{defaults}{provider}{more}", models.concat()));
    }

    pub fn set_user_config(&self, text: &str) {
        self.write("../.config/belay/config.toml", text);
    }

    pub fn review_command(&self, arguments: &str) -> Command {
        let mut command = self.belay_command(&format!("review {arguments}"));
        command.env("LOCAL", KEY);
        command
    }

    /// The exit status, and what it printed.
    pub fn printed(&self, arguments: &str) -> (i32, String) {
        let output = self.review_command(arguments).output().unwrap();
        let printed = [output.stdout, output.stderr].concat();
        (
            output.status.code().unwrap(),
            String::from_utf8(printed).unwrap(),
        )
    }

    #[track_caller]
    pub fn review(&self, arguments: &str) -> Held {
        Held::of(self.review_command(&format!("--json {arguments}")))
    }

    /// Checks that no model is called, and returns the message and the hint.
    #[track_caller]
    pub fn refusal(&self, arguments: &str, code: &str) -> String {
        let before = self.models.calls().len();
        let output = self
            .review_command(&format!("--json {arguments}"))
            .output()
            .unwrap();
        let error = serde_json::from_slice::<Value>(&output.stdout).unwrap()["error"].take();
        assert_eq!(error["code"], code, "{arguments}: {error}");
        assert_eq!(self.models.calls().len(), before);
        format!("{} {}", text(&error["message"]), text(&error["hint"]))
    }
}

impl Deref for Council {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.repo
    }
}

impl Held {
    #[track_caller]
    pub fn of(mut command: Command) -> Self {
        let output = command.output().unwrap();
        let manifest: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(manifest["type"], "council-run", "{manifest}");
        Self {
            exit: output.status.code().unwrap(),
            manifest,
        }
    }

    pub fn id(&self) -> &str {
        text(&self.manifest["runId"])
    }

    /// The status, the exit status and the verdict.
    pub fn ending(&self) -> (&str, i32, &str) {
        let verdict = self.manifest["verdict"]["verdict"].as_str();
        (
            text(&self.manifest["status"]),
            self.exit,
            verdict.unwrap_or("none"),
        )
    }

    /// Each as `degrade dead-leg timeout`.
    pub fn degrades(&self) -> Vec<String> {
        let words = |entry: &Value| {
            let words = [&entry["kind"], &entry["channel"], &entry["data"]["reason"]];
            words
                .into_iter()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(" ")
        };
        items(&self.manifest["degrades"]).map(words).collect()
    }

    pub fn findings(&self) -> &[Value] {
        self.manifest["tally"]["findings"].as_array().unwrap()
    }
}

#[track_caller]
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[track_caller]
pub fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).map(|item| text(&item[field])).collect()
}

pub fn finding(severity: &str, path: &str, line: u32, claim: &str) -> Value {
    json!({ "severity": severity, "category": "correctness", "path": path, "line": line, "claim": claim, "rationale": "It panics." })
}

pub fn finds(findings: &[Value]) -> Option<Answer> {
    Some(Answer::text(
        json!({ "overall": "There is a defect.", "findings": findings }),
    ))
}

/// A review that finds nothing, and mentions no earlier finding.
pub fn says_nothing(call: &Call) -> Option<Answer> {
    let review = json!({ "overall": "It looks sound.", "findings": [] });
    (call.stage() == "review").then(|| Answer::text(review))
}

/// The same vote on every finding.
pub fn votes(call: &Call, vote: &str) -> Option<Answer> {
    let each = call
        .findings()
        .into_iter()
        .map(|finding| json!({ "id": finding["id"], "verdict": vote, "reason": "I looked." }));
    let each: Vec<_> = each.collect();
    Some(Answer::text(
        json!({ "ranking": [], "adjudications": each, "revotes": each }),
    ))
}

/// `a` finds the defect in [`CODE`] for as long as it is there, and the others agree.
pub fn a_finds_it(call: &Call) -> Option<Answer> {
    let sees_it = call.stage() == "review"
        && call.model() == "a"
        && call.user().contains("+    items[items.len()]");
    let is_known = call.fenced("earlier").is_some();
    finds(&[finding("major", "lib.rs", 2, "It reads past the end.")])
        .filter(|_| sees_it && !is_known)
}

/// As [`a_finds_it`], but `b` disputes it until the debate.
pub fn b_objects(call: &Call) -> Option<Answer> {
    match (call.stage(), call.model()) {
        ("judge", "b") => votes(call, "dispute"),
        _ => a_finds_it(call),
    }
}
