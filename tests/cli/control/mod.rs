//! `next`, `answer`, `drive`, `replay` and `eval`, with scripts as Roles and a scripted council.

mod agent_authors;
mod answers;
mod base;
mod commits;
mod crashes;
mod driving;
mod eval;
mod feed;
mod hazards;
mod landing;
mod owners;
mod replay;
mod results;
mod revising;
mod roles;
mod settings;
mod unattended;

use std::ops::Deref;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub use crate::review::{
    Answer, Call, Council, assert_has, assert_lacks, column, finding, finds, items, text,
};
use crate::support::{Sandbox, wait_until};

/// It passes once `answer` has 42 in it.
pub const CHECK: &str =
    "[checks.test]\nrun = 'echo the answer is $(cat answer); grep -q 42 answer'\n";
pub const SOLVE: &str = "echo 42 > answer";
/// Where the task "go" is done.
pub const TASK_DIR: &str = "../work.tasks/go";

/// A repository whose check fails, with the author `script` and the council of `a`, `b` and `c`.
pub struct Factory(Council);

pub struct Driven {
    pub exit: i32,
    pub feed: Value,
}

impl Factory {
    /// With the task "go" converged.
    pub fn converged(author: &str) -> Self {
        let factory = Self::new(author);
        assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
        factory
    }

    /// The council objects to any change that adds the word `bug`.
    pub fn new(author: &str) -> Self {
        Self::with_council(author, objects_to_bugs)
    }

    pub fn with_council(
        author: &str,
        script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static,
    ) -> Self {
        let factory = Self(Council::new(script));
        factory.configure("", "[drive]\nauthor = 'script'\n[roles.script]\ncommand = ['sh', '-c', 'exec sh -e $HOME/author']\n");
        factory.set_author(author);
        factory.sh("rm lib.rs; echo 0 > answer");
        factory.commit_settings("");
        factory
    }

    /// Each job first adds its Intent to `intents` and its prompt to `prompts`, in HOME.
    pub fn set_author(&self, script: &str) {
        self.write(
            "../author",
            format!("cat >> $HOME/prompts; echo $BELAY_INTENT >> $HOME/intents\n{script}\n"),
        );
    }

    pub fn commit_settings(&self, more: &str) {
        self.write("belay.toml", format!("{CHECK}{more}"));
        self.sh("git add -A; git commit -qm settings --allow-empty");
    }

    /// Declares a reviewing Role of this kind, which runs `script` with `result EFFECTS` to hand.
    pub fn add_lens(&self, kind: &str, effects: &[&str], lens: Value, script: &str) {
        let intent = json!({ "name": "review-change", "tier": "standard", "permitted_effects": effects, "budget_class": kind, "evals": self.exists("roles/evals").then_some("evals") });
        self.write(
            "roles/lens.json",
            json!({ "name": "lens", "kind": kind, "lens": lens, "intents": [intent] }).to_string(),
        );
        self.write(
            "roles/lens.sh",
            format!("echo x >> $HOME/lens-runs\n{RESULT}\n{script}\n"),
        );
        self.commit_settings(
            "[roles.lens]\ncommand = ['sh', 'roles/lens.sh']\nmanifest = 'roles/lens.json'\n",
        );
    }

    pub fn drive_command(&self, arguments: &str) -> Command {
        let mut command = self.belay_command(&format!("--json drive {arguments}"));
        command.env("LOCAL", crate::review::KEY);
        command
    }

    #[track_caller]
    pub fn drive(&self, arguments: &str) -> Driven {
        Driven::of(self.start(arguments))
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.drive_command(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Returns once a script has made the file `name` in HOME.
    pub fn start_until(&self, arguments: &str, name: &str) -> Child {
        let child = self.start(arguments);
        wait_until(name, || self.exists(format!("../{name}")));
        child
    }

    /// Commits what `script` does to the default branch.
    pub fn move_main(&self, script: &str) {
        self.sh(&format!("{script}; git add -A; git commit -qm meanwhile"));
    }

    /// Installs a git hook, which every worktree has.
    pub fn set_hook(&self, name: &str, script: &str) {
        self.write(
            format!(".git/hooks/{name}"),
            format!("#!/bin/sh\n{script}\n"),
        );
        self.sh(&format!("chmod +x .git/hooks/{name}"));
    }

    /// The exit status of `land --yes`, and its document.
    #[track_caller]
    pub fn land(&self, arguments: &str) -> (i32, Value) {
        let output = self
            .belay_command(&format!("--json --yes land {arguments}"))
            .output()
            .unwrap();
        let document =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        (output.status.code().unwrap(), document)
    }

    pub fn task(&self) -> Sandbox {
        self.at(TASK_DIR)
    }

    pub fn lines_of(&self, name: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.path("..").join(name)).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    pub fn intents(&self) -> String {
        self.lines_of("intents").join(" ")
    }

    #[track_caller]
    pub fn row(&self, slug: &str) -> Value {
        self.json(&format!("--run {slug} next"))["items"][0].take()
    }

    /// Each job of the item's present allowance, as `belay show` has it.
    pub fn runs(&self, slug: &str) -> Vec<Value> {
        let sources = self.row(slug)["sources"].take();
        items(&sources)
            .map(|id| self.json(&format!("show {}", text(id))))
            .collect()
    }

    /// Each job's fault, or `success`.
    pub fn endings(&self, slug: &str) -> String {
        let ending = |run: &Value| {
            let record = &run["record"];
            [&record["reason"], &record["outcome"], &record["status"]]
                .into_iter()
                .find_map(Value::as_str)
                .unwrap()
                .to_owned()
        };
        Vec::from_iter(self.runs(slug).iter().map(ending)).join(" ")
    }
}

/// A shell function that writes a Result with the effects given.
pub const RESULT: &str = r#"result() { printf '{"schema":"result/1","run":"%s","release":"script/1","effects":[%s]%s}' $BELAY_RUN "$1" "${2-}" > $BELAY_RESULT; }"#;

pub fn objects_to_bugs(call: &Call) -> Option<Answer> {
    let sees_one =
        call.stage() == "review" && call.model() == "a" && call.fenced("change")?.contains("bug");
    finds(&[finding("major", "answer", 1, "It has a bug.")]).filter(|_| sees_one)
}

impl Deref for Factory {
    type Target = Council;

    fn deref(&self) -> &Council {
        &self.0
    }
}

impl Driven {
    #[track_caller]
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let feed: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(
            belay_records::validate(belay_records::DocumentKind::ViewItems, &feed),
            [],
            "{feed}"
        );
        Self {
            exit: output.status.code().unwrap(),
            feed,
        }
    }

    /// The exit status, and the reason of the first row.
    pub fn ending(&self) -> (i32, &str) {
        (self.exit, text(&self.feed["items"][0]["reason"]))
    }

    pub fn question(&self) -> &str {
        text(&self.feed["items"][0]["decision_required"]["question"])
    }
}

pub fn signal(child: &Child, name: &str) {
    let sent = Command::new("sh")
        .args(["-c", &format!("kill -s {name} {}", child.id())])
        .status();
    assert!(sent.unwrap().success());
}
