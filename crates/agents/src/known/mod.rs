//! The agents that Belay knows, one in each file.

mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod generic;
mod opencode;
mod pi;
mod qwen;

use belay_records::codes;
use belay_records::internal::Agent;

use crate::headless::Headless;
use crate::hooks::{Hooks, Payload};
use crate::past::Past;
use crate::profile::Profile;
use crate::setup::Setup;
use crate::usage::Transcripts;

codes! {
    /// An agent that Belay can also start as a reviewer or an author, and keep to its folder.
    pub enum HeadlessAgent: "agent" {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini",
        Cursor = "cursor",
        Opencode = "opencode",
    }
}

impl HeadlessAgent {
    pub const ALL: [Self; 5] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Gemini,
        Self::Cursor,
        Self::Opencode,
    ];

    pub fn headless(self) -> &'static dyn Headless {
        match self {
            Self::ClaudeCode => &claude_code::ClaudeCode,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::Gemini,
            Self::Cursor => &cursor::Cursor,
            Self::Opencode => &opencode::OpenCode,
        }
    }

    pub fn profile(self) -> &'static Profile {
        self.headless().profile()
    }
}

/// The value that stands for an agent, as whichever trait is wanted. The traits are asked for one by one, so that
/// `belay-hook` links only the hooks.
macro_rules! implementation {
    ($agent:expr) => {
        match $agent {
            Agent::ClaudeCode => &claude_code::ClaudeCode,
            Agent::Codex => &codex::Codex,
            Agent::Gemini => &gemini::Gemini,
            Agent::Cursor => &cursor::Cursor,
            Agent::Opencode => &opencode::OpenCode,
            Agent::Copilot => &copilot::Copilot,
            Agent::Qwen => &qwen::Qwen,
            Agent::Pi => &pi::Pi,
            Agent::Generic => &generic::Generic,
        }
    };
}

pub fn hooks_of(agent: Agent) -> &'static dyn Hooks {
    implementation!(agent)
}

pub fn transcripts_of(agent: Agent) -> &'static dyn Transcripts {
    implementation!(agent)
}

pub fn past_of(agent: Agent) -> &'static dyn Past {
    implementation!(agent)
}

/// `None` for an agent that its user connects to Belay.
pub fn setup_of(agent: Agent) -> Option<&'static dyn Setup> {
    Some(match agent {
        Agent::ClaudeCode => &claude_code::ClaudeCode,
        Agent::Codex => &codex::Codex,
        Agent::Gemini => &gemini::Gemini,
        Agent::Cursor => &cursor::Cursor,
        Agent::Opencode => &opencode::OpenCode,
        Agent::Copilot => &copilot::Copilot,
        Agent::Qwen => &qwen::Qwen,
        Agent::Pi => &pi::Pi,
        Agent::Generic => return None,
    })
}

/// The agents that `init` can set up.
pub fn installable() -> impl Iterator<Item = Agent> {
    Agent::ALL
        .into_iter()
        .filter(|agent| setup_of(*agent).is_some())
}

pub fn profile(agent: Agent) -> &'static Profile {
    hooks_of(agent).profile()
}

pub fn profiles() -> impl Iterator<Item = &'static Profile> {
    installable().map(profile)
}

/// The agent that sent `payload` to a hook that was installed for `hook_of`.
pub fn sender_of(payload: &Payload<'_>, hook_of: Agent) -> Agent {
    if cursor::has_sent(payload, hook_of) {
        Agent::Cursor
    } else if copilot::has_sent(payload, hook_of) {
        Agent::Copilot
    } else {
        hook_of
    }
}

/// The agents that have a settings folder, or a program on PATH. None of them is run.
pub fn detect() -> Vec<Agent> {
    let is_installed = |profile: &&Profile| {
        let mut programs = profile.editor_program.into_iter().chain([profile.program]);
        setup_of(profile.agent)
            .and_then(Setup::user_dir)
            .is_some_and(|dir| dir.is_dir())
            || programs.any(|name| belay_platform::find_program(name).is_some())
    };
    profiles()
        .filter(is_installed)
        .map(|profile| profile.agent)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::event::Reply;
    use crate::headless::read_output;

    #[test]
    fn what_runs_programs_for_an_agent_is_also_kept_from_its_reviews() {
        for agent in HeadlessAgent::ALL {
            let profile = agent.profile();
            assert!(!profile.protected_paths.is_empty(), "{}", profile.title);
            for pattern in profile.protected_paths {
                let top = pattern.split('/').find(|name| !name.is_empty()).unwrap();
                assert!(agent.headless().loads(top), "{pattern}");
            }
        }
    }

    #[test]
    fn fuzz_payloads() {
        let call = json!({ "command": "*** Add File: a\ncd b && cargo test | tail", "file_path": "a", "filePath": "a", "workdir": "b" });
        let response = json!({ "stdout": "ok", "llmContent": "Output: no\nExit Code: 3\nPGID: 2" });
        let of_event = |(event, tool): (&str, &str)| {
            json!({
                "hook_event_name": event, "event": "after_tool", "conversation": "s", "tool": { "name": tool, "command": "ls", "exit": 3 }, "session_id": "s", "conversation_id": "s", "cwd": "/", "workspace_roots": ["/"],
                "prompt": "Go on", "tool_name": tool, "tool_use_id": "c", "tool_input": call, "tool_response": response,
                "error": "Exit code 3", "tool_output": "{\"exitCode\":3}", "loop_count": 0,
                "llm_request": { "messages": [{ "content": "<state_snapshot>" }] },
                "input": { "sessionID": "s", "tool": tool, "callID": "c", "args": call },
                "output": { "args": call, "metadata": { "exit": 3 }, "parts": [{ "type": "text", "text": "Go on" }] },
            })
            .to_string()
        };
        let events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop BeforeModel BeforeTool AfterTool preToolUse postToolUse stop";
        let tools = [
            "Bash",
            "apply_patch",
            "Write",
            "run_shell_command",
            "Shell",
            "bash",
        ];
        let samples = Vec::from_iter(
            events
                .split(' ')
                .flat_map(|event| tools.map(|tool| of_event((event, tool)))),
        );
        belay_fuzz::fuzz(2000, &samples, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            Payload::parse(&text).is_ok_and(|payload| {
                let reads = |adapter: &&dyn Hooks| {
                    assert!(
                        adapter
                            .answer(&payload, Reply::Context("A brief".into()))
                            .is_object()
                    );
                    adapter.read(&payload).is_ok()
                };
                Agent::ALL.map(hooks_of).into_iter().filter(reads).count() == Agent::ALL.len()
            })
        });
    }

    #[test]
    fn fuzz_output() {
        for (agent, sample) in [
            (
                HeadlessAgent::ClaudeCode,
                r#"{"type":"result","result":"Done","total_cost_usd":0.1,"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":3}}"#,
            ),
            (
                HeadlessAgent::Gemini,
                r#"{"response":"Done","stats":{"models":{"m":{"tokens":{"prompt":1,"candidates":2,"thoughts":3,"cached":1}}}}}"#,
            ),
            (
                HeadlessAgent::Codex,
                "{\"type\":\"item.completed\",\"item\":{\"type\":\"agent_message\",\"text\":\"Done\"}}\n{\"type\":\"turn.completed\",\"usage\":{\"input_tokens\":1,\"output_tokens\":2}}",
            ),
            (
                HeadlessAgent::Opencode,
                "{\"type\":\"text\",\"part\":{\"text\":\"Done\"}}\n{\"type\":\"step_finish\",\"part\":{\"cost\":0.1,\"tokens\":{\"input\":1,\"output\":2,\"reasoning\":3}}}",
            ),
        ] {
            belay_fuzz::fuzz_text(1500, &[sample], |text| {
                read_output(agent.headless(), text, "")
                    .reply
                    .is_ok_and(|text| text == "Done")
            });
        }
    }
}
