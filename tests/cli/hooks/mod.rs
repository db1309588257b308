//! `belay hook`, fed as each agent feeds it.

mod chat;
mod dialect;

mod approval;
mod attribution;
mod brief;
mod conversations;
mod direct_checks;
mod failures;
mod generic;
mod named_files;
mod payloads;
mod places;
mod prompts;
mod runs;
mod spool;
mod stop_gate;

use serde_json::Value;

pub use self::chat::Chat;
#[cfg(target_os = "linux")]
pub use self::dialect::Call;
pub use self::dialect::{Agent, Answer, Event};
use crate::checks::{declaring, text};
use crate::support::Sandbox;

impl Sandbox {
    /// Turns hooks on as `init` does, and installs nothing.
    pub fn hooked(self) -> Self {
        self.sh(
            r#"store=$(git rev-parse --git-common-dir 2> /dev/null || true)
            store=${store:+$store/belay}; store=${store:-.belay}
            mkdir -p -m 700 $store; touch $store/hooks-enabled"#,
        );
        self.without_agents()
    }

    pub fn chat(&self, agent: Agent) -> Chat {
        Chat::new(self, agent, "one")
    }

    pub fn step_count(&self) -> usize {
        self.json("log").as_array().unwrap().len()
    }

    /// Each step that changed files, as `who: files`.
    pub fn edits(&self) -> Vec<String> {
        let steps = (1..=self.step_count()).map(|number| self.json(&format!("show {number}")));
        steps.filter_map(|step| describe(&step)).collect()
    }

    fn run_names(&self) -> Vec<String> {
        let runs = self.json("list");
        let runs = runs.as_array().unwrap().iter();
        runs.map(|run| text(&run["run"]).to_owned()).collect()
    }

    /// What `status` says of the first check.
    pub fn check_state(&self) -> String {
        text(&self.json("status")["checks"][0]["state"]).to_owned()
    }

    /// The last failure of each agent's hooks.
    pub fn gaps(&self) -> Vec<String> {
        let status = self.json("status");
        let agents = status["agents"].as_array().unwrap().iter();
        let messages = agents.filter_map(|agent| agent["lastFailure"]["message"].as_str());
        messages.map(str::to_owned).collect()
    }
}

fn describe(step: &Value) -> Option<String> {
    let files = crate::support::files::paths(&step["changed"]).join(" ");
    let who = match (step["mixed"] == true, step["byAgent"] == true) {
        (true, _) => "mixed",
        (false, true) => text(&step["agent"]),
        (false, false) => "person",
    };
    (!files.is_empty()).then(|| format!("{who}: {files}"))
}

pub fn hooked_repo() -> Sandbox {
    Sandbox::repo().hooked()
}

/// Its check `test` is `sh test.sh`, which exits with 3 once `a` says "bad".
fn checked_repo() -> Sandbox {
    let repo = declaring("sh test.sh", "").hooked();
    repo.write("test.sh", "echo testing; if grep -q bad a; then exit 3; fi");
    repo.sh("git add .; git commit -qm test");
    repo
}

#[track_caller]
pub fn assert_lacks(whole: &str, part: &str) {
    assert!(!whole.contains(part), "`{part}` in:\n{whole}");
}
