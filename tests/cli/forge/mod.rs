//! Pull requests and issues, on a stand-in for GitHub and on a real Gitea.

/// A test on each forge, of each function named.
macro_rules! on_each_forge {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn github() {
                super::$name(super::Kind::Github);
            }

            #[test]
            #[ignore = "needs Gitea"]
            fn gitea() {
                super::$name(super::Kind::Gitea);
            }
        }
    )+};
}

mod admission;
mod base;
mod ci;
mod crashes;
mod described;
mod direct;
mod feed;
mod findings;
mod following;
mod gaps;
mod lifecycle;
mod merging;
mod people;
pub mod rig;
mod scheduled;
mod task_pulls;
mod tokens;
mod workers;

use std::ops::Deref;

use serde_json::Value;

use self::rig::{Kind, Request, Response, Rig};
use crate::control::{Driven, Factory, SOLVE, assert_has, assert_lacks, column, items, text};
use crate::support::wait_until;

/// Its first try passes the check and fails the review.
const TWO_TRIES: &str =
    "case $BELAY_INTENT in implement) echo 42 bug > answer;; *) echo 42 > answer;; esac";
const NEEDS_YOU: &str = "belay:needs-you";

/// A clone in which Belay may write to the forge, as `robot`.
struct Served {
    factory: Factory,
    rig: Rig,
}

impl Served {
    fn new(kind: Kind, author: &str) -> Self {
        let served = Self {
            factory: Factory::new(author),
            rig: Rig::new(kind),
        };
        let own = served.read("../.config/belay/config.toml");
        served.write("../without-forge.toml", own);
        served.declare(true);
        served.act_as("robot");
        let rig = &served.rig;
        served.sh(&format!(
            "git remote add origin {}/{}.git",
            rig.url, rig.repo
        ));
        served.push_main();
        wait_until("Gitea has the push", || {
            kind != Kind::Gitea || rig.get(&format!("/repos/{}", rig.repo))["empty"] == false
        });
        served.sh(&format!(
            "git clone -q {} ../person",
            rig.git_url("maintainer")
        ));
        served
    }

    /// With a labelled issue, #1.
    fn with_issue(kind: Kind, author: &str) -> Self {
        let served = Self::new(kind, author);
        served.rig.label(
            served
                .rig
                .open_issue("maintainer", "Find the answer", "It is 42."),
        );
        served
    }

    /// With #1 driven to its pull request, #2, which waits to be merged.
    fn converged(kind: Kind) -> Self {
        let served = Self::with_issue(kind, SOLVE);
        assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
        served.rig.requests();
        served
    }

    fn declare(&self, may_write: bool) {
        self.set_user_config(&(self.read("../without-forge.toml") + &self.rig.entry(may_write)));
    }

    fn act_as(&self, account: &str) {
        self.set_variable("FORGE_TOKEN", self.rig.token(account));
    }

    fn publish_settings(&self, more: &str) {
        self.commit_settings(more);
        self.push_main();
    }

    fn push_main(&self) {
        let url = self.rig.git_url("maintainer");
        self.sh(&format!(
            "git push -q {url} main; git update-ref refs/remotes/origin/main main"
        ));
    }

    /// Commits what `script` does, on `branch` or else a new one, and returns the commit.
    fn push(&self, account: &str, branch: &str, script: &str) -> String {
        let url = self.rig.git_url(account);
        let commit = self.at("../person").sh(&format!(
            "git fetch -q {url} {branch} || git fetch -q origin main; git checkout -q --detach FETCH_HEAD
            {script}; git add -A; git commit -qm work; git push -q {url} HEAD:refs/heads/{branch}; git rev-parse HEAD"
        ));
        // Gitea learns of a push a moment later.
        wait_until("the pull requests have the push", || {
            let pulls = self.rig.list("pulls");
            pulls
                .iter()
                .all(|pull| pull["head"]["ref"] != branch || pull["head"]["sha"] == *commit)
        });
        commit
    }

    /// A pull request that does what `script` does. Returns its number and its head.
    fn propose(&self, account: &str, branch: &str, script: &str) -> (u64, String) {
        if account == "outsider" {
            self.rig.call(account, "POST forks", serde_json::json!({}));
        }
        let head = self.push(account, branch, script);
        (self.rig.open_pull(account, branch), head)
    }

    /// What the forge has at `reference`, or nothing.
    fn head(&self, reference: &str) -> String {
        let listed = self
            .at("../person")
            .sh(&format!("git ls-remote origin {reference}"));
        listed.split('\t').next().unwrap().to_owned()
    }

    /// As at the start of a scheduled job.
    fn start_afresh(&self) {
        let (origin, url) = (
            self.sh("git remote get-url origin"),
            self.rig.git_url("maintainer"),
        );
        self.at("..").sh(&format!(
            "rm -rf work work.tasks .cache .local; git clone -q {url} work; git -C work remote set-url origin {origin}"
        ));
    }

    #[track_caller]
    fn item(&self, number: u64) -> Value {
        let feed = self.json("next");
        let found = items(&feed["items"]).find(|row| row["item"]["number"] == number);
        found
            .unwrap_or_else(|| panic!("#{number} is not in {feed:#}"))
            .clone()
    }

    #[track_caller]
    fn reason(&self, number: u64) -> String {
        text(&self.item(number)["reason"]).to_owned()
    }

    /// What people see of Belay's own comment, of which there must be one.
    #[track_caller]
    fn told(&self, number: u64) -> String {
        let mut own = self.rig.comments(number);
        own.retain(|body| body.starts_with("<!-- belay:ledger/"));
        assert_eq!(own.len(), 1, "{own:#?}");
        own[0].split_once(" -->\n").unwrap().1.to_owned()
    }

    /// Of Belay's reviews, oldest first.
    fn verdicts(&self, number: u64) -> Vec<String> {
        let bodies = self.rig.texts(&format!("pulls/{number}/reviews"), "body");
        bodies
            .iter()
            .filter_map(|body| Some(body.split("**").nth(1)?.to_owned()))
            .collect()
    }
}

impl Deref for Served {
    type Target = Factory;

    fn deref(&self) -> &Factory {
        &self.factory
    }
}

fn ends_with(method: &'static str, end: &'static str) -> impl Fn(&Request) -> bool {
    move |request| request.method == method && request.path().ends_with(end)
}

#[track_caller]
fn assert_has_all(whole: &str, parts: &[&str]) {
    for part in parts {
        assert_has(whole, part);
    }
}

#[track_caller]
fn assert_has_none(whole: &str, parts: &[&str]) {
    for part in parts {
        assert_lacks(whole, part);
    }
}
