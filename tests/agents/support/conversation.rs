//! One run of an agent against a script.

use std::path::Path;
use std::process::{Child, Command};

use tempfile::{NamedTempFile, TempDir};

use super::script::{Model, in_order};
use super::wire::Request;
use super::{Agent, Reply, Sandbox, model, process, wait_until};

pub struct Conversation {
    child: Child,
    output: NamedTempFile,
    _temporary: TempDir,
}

impl Agent {
    /// Runs the agent with its hooks and tools approved, and returns its request for each turn.
    #[track_caller]
    pub fn run(self, repo: &Sandbox, prompt: &str, script: &[Reply]) -> Vec<Request> {
        self.start(repo, prompt, script).finish()
    }

    pub fn start(self, repo: &Sandbox, prompt: &str, script: &[Reply]) -> Conversation {
        self.start_with(repo, prompt, in_order(script))
    }

    /// For replies that depend on what the agent sends.
    pub fn start_with(self, repo: &Sandbox, prompt: &str, model: Model) -> Conversation {
        Conversation::start(self.approving(repo, prompt), model)
    }

    /// Like [`Self::run`], in the latest conversation.
    #[track_caller]
    pub fn go_on(self, repo: &Sandbox, prompt: &str, script: &[Reply]) -> Vec<Request> {
        let mut command = self.approving(repo, prompt);
        if self == Self::Codex {
            command = repo.command(self.program());
            command.args([
                "exec",
                "--trust",
                "--sandbox",
                "workspace-write",
                "--dangerously-bypass-hook-trust",
            ]);
            command
                .args(["resume", "--last", prompt])
                .envs(self.variables());
        } else {
            command.arg(if self == Self::Gemini {
                "--resume=latest"
            } else {
                "--continue"
            });
        }
        Conversation::start(command, in_order(script)).finish()
    }

    fn approving(self, repo: &Sandbox, prompt: &str) -> Command {
        let mut command = self.command(repo, prompt);
        command.args(match self {
            Self::Claude => Some("--permission-mode=bypassPermissions"),
            Self::Codex => Some("--dangerously-bypass-hook-trust"),
            Self::Gemini | Self::Qwen => Some("--approval-mode=yolo"),
            Self::Copilot => Some("--allow-all"),
            Self::OpenCode | Self::Pi => None,
        });
        command
    }
}

impl Conversation {
    pub fn start(mut agent: Command, model: Model) -> Self {
        model::play(model);
        agent.get_current_dir().map(model::set_working_folder);
        let output = NamedTempFile::new().unwrap();
        // The sandbox's TMPDIR is HOME, which Codex would then let commands write.
        let temporary = TempDir::new().unwrap();
        let child = agent
            .env("TMPDIR", temporary.path())
            .stdout(output.as_file().try_clone().unwrap())
            .stderr(output.as_file().try_clone().unwrap())
            .spawn()
            .unwrap();
        Self {
            child,
            output,
            _temporary: temporary,
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> Vec<Request> {
        wait_until("the agent ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        let status = self.child.wait().unwrap();
        assert!(status.success(), "the agent failed: {status}");
        model::take_turns()
    }

    /// Kills the agent, with its commands and servers.
    pub fn kill(mut self) -> Vec<Request> {
        let tree = process::kill_tree(self.child.id());
        self.child.wait().unwrap();
        let is_gone = |id| !Path::new(&format!("/proc/{id}")).exists();
        wait_until("its processes are gone", || tree.iter().all(is_gone));
        model::take_turns()
    }
}

impl Drop for Conversation {
    /// Shows what the agent printed, if the test fails.
    fn drop(&mut self) {
        let output = std::fs::read(self.output.path()).unwrap_or_default();
        println!("{}", String::from_utf8_lossy(&output));
    }
}
