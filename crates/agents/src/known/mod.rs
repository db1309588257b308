//! The agents that Belay knows, one in each file.

mod claude_code;
mod codex;
mod cursor;
mod gemini;
mod opencode;

use belay_records::internal::Agent;

use crate::headless::Headless;
use crate::hooks::{Hooks, Payload};
use crate::past::Past;
use crate::profile::Profile;
use crate::setup::Setup;
use crate::usage::Transcripts;

/// All that is known of one agent.
pub trait Definition: Hooks + Setup + Headless + Transcripts + Past {}

impl<T: Hooks + Setup + Headless + Transcripts + Past> Definition for T {}

/// The implementation of hooks, setup, headless runs and transcripts for `agent`.
pub fn definition(agent: Agent) -> &'static dyn Definition {
    match agent {
        Agent::ClaudeCode => &claude_code::ClaudeCode,
        Agent::Codex => &codex::Codex,
        Agent::Gemini => &gemini::Gemini,
        Agent::Cursor => &cursor::Cursor,
        Agent::Opencode => &opencode::OpenCode,
    }
}

pub fn profile(agent: Agent) -> &'static Profile {
    definition(agent).profile()
}

pub fn profiles() -> impl Iterator<Item = &'static Profile> {
    Agent::ALL.into_iter().map(profile)
}

/// The agent that sent `payload` to a hook that was installed for `hook_of`.
pub fn sender_of(payload: &Payload<'_>, hook_of: Agent) -> Agent {
    if cursor::has_sent(payload, hook_of) {
        Agent::Cursor
    } else {
        hook_of
    }
}

/// The agents that have a settings folder, or a program on PATH. None of them is run.
pub fn detect() -> Vec<Agent> {
    let is_installed = |profile: &&Profile| {
        let mut programs = profile.editor_program.into_iter().chain([profile.program]);
        definition(profile.agent)
            .user_dir()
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
        for profile in profiles() {
            assert!(!profile.protected_paths.is_empty(), "{}", profile.title);
            for pattern in profile.protected_paths {
                let top = pattern.split('/').find(|name| !name.is_empty()).unwrap();
                assert!(profile.loads(top), "{pattern}");
            }
        }
    }

    #[test]
    fn fuzz_payloads() {
        let call = json!({ "command": "*** Add File: a\ncd b && cargo test | tail", "file_path": "a", "filePath": "a", "workdir": "b" });
        let response = json!({ "stdout": "ok", "llmContent": "Output: no\nExit Code: 3\nPGID: 2" });
        let of_event = |(event, tool): (&str, &str)| {
            json!({
                "hook_event_name": event, "session_id": "s", "conversation_id": "s", "cwd": "/", "workspace_roots": ["/"],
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
                let reads = |adapter: &&dyn Definition| {
                    assert!(
                        adapter
                            .answer(&payload, Reply::Context("A brief".into()))
                            .is_object()
                    );
                    adapter.read(&payload).is_ok()
                };
                Agent::ALL.map(definition).into_iter().filter(reads).count() == Agent::ALL.len()
            })
        });
    }

    #[test]
    fn fuzz_output() {
        for (agent, sample) in [
            (
                Agent::ClaudeCode,
                r#"{"type":"result","result":"Done","total_cost_usd":0.1,"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":3}}"#,
            ),
            (
                Agent::Gemini,
                r#"{"response":"Done","stats":{"models":{"m":{"tokens":{"prompt":1,"candidates":2,"thoughts":3,"cached":1}}}}}"#,
            ),
            (
                Agent::Codex,
                "{\"type\":\"item.completed\",\"item\":{\"type\":\"agent_message\",\"text\":\"Done\"}}\n{\"type\":\"turn.completed\",\"usage\":{\"input_tokens\":1,\"output_tokens\":2}}",
            ),
            (
                Agent::Opencode,
                "{\"type\":\"text\",\"part\":{\"text\":\"Done\"}}\n{\"type\":\"step_finish\",\"part\":{\"cost\":0.1,\"tokens\":{\"input\":1,\"output\":2,\"reasoning\":3}}}",
            ),
        ] {
            belay_fuzz::fuzz_text(1500, &[sample], |text| {
                read_output(definition(agent), text, "")
                    .reply
                    .is_ok_and(|text| text == "Done")
            });
        }
    }
}
