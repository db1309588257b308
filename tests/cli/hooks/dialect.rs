//! What each agent sends to a hook, and what it accepts back.

use std::path::Path;

use serde_json::{Value, json};

use self::Agent::{ClaudeCode, Codex, Cursor, Gemini, OpenCode};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    OpenCode,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: String,
    pub tool: &'static str,
    pub input: Value,
}

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Start,
    Compacted,
    Prompt(&'a str),
    Before(&'a Call),
    /// The call waits for approval. Cursor does not say so.
    Asked(&'a Call),
    After(&'a Call, i32),
    Stop {
        is_retry: bool,
    },
    End,
}

impl Agent {
    pub const ALL: [Self; 5] = [ClaudeCode, Codex, Gemini, Cursor, OpenCode];
    /// Those that can be sent back to work.
    pub const GATED: [Self; 4] = [ClaudeCode, Codex, Gemini, Cursor];

    pub fn name(self) -> &'static str {
        ["claude-code", "codex", "gemini", "cursor", "opencode"][self as usize]
    }

    pub fn shell(self, command: &str) -> (&'static str, Value) {
        let tool = ["Bash", "Bash", "run_shell_command", "Shell", "bash"][self as usize];
        (tool, json!({ "command": command }))
    }

    pub fn editor(self, path: &Path) -> (&'static str, Value) {
        let patch = format!("*** Begin Patch\n*** Add File: {}\n+x", path.display());
        match self {
            ClaudeCode | Cursor => ("Write", json!({ "file_path": path })),
            Codex => ("apply_patch", json!({ "command": patch })),
            Gemini => ("write_file", json!({ "file_path": path })),
            OpenCode => ("write", json!({ "filePath": path })),
        }
    }

    pub fn payload(self, conversation: &str, dir: &Path, event: Event<'_>) -> Value {
        let mut payload = match self {
            OpenCode => callback(conversation, event),
            Cursor => json!({
                "conversation_id": conversation, "cursor_version": "3", "workspace_roots": [dir],
            }),
            _ => json!({ "session_id": conversation, "permission_mode": "default" }),
        };
        if self != Cursor {
            payload["cwd"] = json!(dir);
        }
        if self != OpenCode {
            payload["hook_event_name"] = self.event_name(event).into();
            self.add_fields(&mut payload, event);
        }
        payload
    }

    fn event_name(self, event: Event<'_>) -> &'static str {
        let [claude, gemini, cursor] = match event {
            Event::Start => ["SessionStart", "SessionStart", "sessionStart"],
            Event::Compacted => ["SessionStart", "BeforeModel", "preCompact"],
            Event::Prompt(_) => ["UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt"],
            Event::Before(_) => ["PreToolUse", "BeforeTool", "preToolUse"],
            Event::Asked(_) => ["PermissionRequest", "Notification", ""],
            Event::After(_, 1..) if self == ClaudeCode => ["PostToolUseFailure"; 3],
            Event::After(..) => ["PostToolUse", "AfterTool", "postToolUse"],
            Event::Stop { .. } => ["Stop", "AfterAgent", "stop"],
            Event::End => ["SessionEnd", "SessionEnd", "sessionEnd"],
        };
        match self {
            Gemini => gemini,
            Cursor => cursor,
            _ => claude,
        }
    }

    fn add_fields(self, payload: &mut Value, event: Event<'_>) {
        if let Event::Before(call) | Event::Asked(call) | Event::After(call, _) = event {
            payload["tool_name"] = call.tool.into();
            payload["tool_input"] = call.input.clone();
            if self != Gemini && !matches!(event, Event::Asked(_)) {
                payload["tool_use_id"] = call.id.as_str().into();
            }
        }
        let summary = json!({ "messages": [{ "content": "<state_snapshot>So far" }] });
        let (key, value) = match (event, self) {
            (Event::Compacted, Gemini) => ("llm_request", summary),
            (Event::Compacted, _) => ("source", json!("compact")),
            (Event::Asked(_), Gemini) => {
                payload["notification_type"] = "ToolPermission".into();
                ("details", json!({ "type": "exec" }))
            }
            (Event::Prompt(text), _) => ("prompt", json!(text)),
            (Event::After(_, 0), ClaudeCode) => ("tool_response", json!({ "stdout": "ok" })),
            (Event::After(_, exit), ClaudeCode) => ("error", json!(format!("Exit code {exit}"))),
            (Event::After(_, exit @ 1..), Gemini) => (
                "tool_response",
                json!({ "llmContent": format!("Output: no\nExit Code: {exit}\nPGID: 2") }),
            ),
            (Event::After(_, exit), Cursor) => {
                ("tool_output", json!(format!("{{\"exitCode\":{exit}}}")))
            }
            (Event::After(..), _) => ("tool_response", json!("ok")),
            (Event::Stop { is_retry }, Cursor) => ("loop_count", json!(u8::from(is_retry))),
            (Event::Stop { is_retry }, _) => ("stop_hook_active", json!(is_retry)),
            (Event::Start | Event::Before(_) | Event::Asked(_) | Event::End, _) => return,
        };
        payload[key] = value;
    }

    /// The answer has only fields that this agent reads, and never denies a tool or a prompt.
    #[track_caller]
    pub fn assert_accepts(self, event: &Value, answer: &Value) {
        let known = match self {
            Cursor => ["additional_context", "followup_message", "continue"].as_slice(),
            OpenCode => &["context", "command", "systemMessage"],
            _ => &["hookSpecificOutput", "decision", "reason", "systemMessage"],
        };
        let mut fields = answer.as_object().unwrap().keys();
        assert!(
            fields.all(|field| known.contains(&field.as_str())),
            "{answer}"
        );
        assert_ne!(answer["continue"], false);
        if let Some(specific) = answer.get("hookSpecificOutput") {
            assert_eq!(specific["hookEventName"], *event);
            let may_allow = self == Codex && specific.get("updatedInput").is_some();
            assert_eq!(specific.get("permissionDecision").is_some(), may_allow);
        }
        if let Some(decision) = answer.get("decision") {
            let (stop, hold) = match self {
                Gemini => ("AfterAgent", "deny"),
                _ => ("Stop", "block"),
            };
            assert_eq!((event, decision), (&json!(stop), &json!(hold)));
        }
    }
}

/// The arguments of one of OpenCode's callbacks.
fn callback(session: &str, event: Event<'_>) -> Value {
    let input = json!({ "sessionID": session });
    let notice = |kind| json!({ "event": { "type": kind, "properties": input } });
    let of = |call: &Call| json!({ "sessionID": session, "tool": call.tool, "callID": call.id });
    match event {
        // The plugin asks for the brief again once the context was compacted.
        Event::Start | Event::Compacted => json!({ "input": input, "output": { "system": [] } }),
        Event::Prompt(text) => {
            json!({ "input": input, "output": { "parts": [{ "type": "text", "text": text }] } })
        }
        Event::Before(call) => json!({ "input": of(call), "output": { "args": call.input } }),
        Event::Asked(call) => json!({ "input": of(call), "output": { "state": "asked" } }),
        Event::After(call, exit) => {
            let mut input = of(call);
            input["args"] = call.input.clone();
            json!({ "input": input, "output": { "metadata": { "exit": exit } } })
        }
        Event::Stop { .. } => notice("session.idle"),
        Event::End => notice("session.deleted"),
    }
}

/// A hook's answer, whichever agent it is for.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer(pub Value);

impl Answer {
    fn first(&self, pointers: &[&str]) -> Option<String> {
        let found = pointers.iter().find_map(|at| self.0.pointer(at));
        found.map(|text| text.as_str().unwrap().to_owned())
    }

    pub fn context(&self) -> Option<String> {
        let nested = "/hookSpecificOutput/additionalContext";
        self.first(&[nested, "/additional_context", "/context"])
    }

    pub fn objection(&self) -> Option<String> {
        self.first(&["/reason", "/followup_message"])
    }

    pub fn rewrite(&self) -> Option<String> {
        self.first(&[
            "/hookSpecificOutput/updatedInput/command",
            "/hookSpecificOutput/tool_input/command",
            "/command",
        ])
    }

    pub fn warning(&self) -> Option<String> {
        self.first(&["/systemMessage"])
    }
}
