//! The repository that the agents work in, and what Belay recorded there.

use std::ops::Deref;

use serde_json::Value;

use super::{Agent, Sandbox};

/// The command of the declared check.
pub const CHECK: &str = "sh check.sh";

/// It fails once there is a file `broken`, and counts its executions in an ignored file.
/// It sleeps before it exits, because Qwen Code stops reading at the exit and can miss the last line.
pub const CHECK_SCRIPT: &str = "trap 'sleep 0.1' EXIT\necho >> executions\nif [ -e broken ]; then\n  \
    echo 'something is broken'\n  exit 3\nfi\necho 'all is well'\n";

pub struct Project(Sandbox);

impl Project {
    /// A repository with no declared check, whose user has set up the agents but not Belay.
    pub fn new() -> Self {
        let repo = Sandbox::repo();
        // As for a user. It ends with the test's namespace.
        repo.set_variable("BELAY_WATCH", "on");
        super::model::set_working_folder(&repo.dir);
        repo.write("check.sh", CHECK_SCRIPT);
        repo.write(".gitignore", "executions\n");
        for agent in Agent::ALL {
            agent.configure(&repo);
        }
        Self(repo).committed()
    }

    pub fn with_check(self) -> Self {
        self.write("belay.toml", format!("[checks.test]\nrun = \"{CHECK}\"\n"));
        self.committed()
    }

    pub fn initialised(self) -> Self {
        self.belay("init --yes");
        self.committed()
    }

    pub fn committed(self) -> Self {
        self.sh("git add .; git commit -q --allow-empty -m setup");
        self
    }

    pub fn at_worktree(&self, dir: &str) -> Self {
        Self(self.at(dir))
    }

    pub fn times_checked(&self) -> usize {
        std::fs::read(self.path("executions")).map_or(0, |lines| lines.len())
    }

    #[track_caller]
    pub fn check_state(&self) -> Value {
        self.json("status")["checks"][0]["state"].clone()
    }

    /// Every step, as `belay show` has it.
    #[track_caller]
    pub fn steps(&self) -> Vec<Value> {
        let last = self.json("show last")["step"].as_u64().unwrap();
        (1..=last)
            .map(|n| self.json(&format!("show {n}")))
            .collect()
    }

    /// The first step in which a file changed.
    #[track_caller]
    pub fn step_of(&self, path: &str) -> Value {
        let has_path = |step: &Value| {
            let changed = step["changed"].as_array().unwrap();
            changed.iter().any(|change| change["path"] == path)
        };
        let step = self.steps().into_iter().find(has_path);
        step.unwrap_or_else(|| panic!("no step has {path}:\n{}", self.belay("log")))
    }
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}
