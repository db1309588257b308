//! The names of the coding agents that Belay supports.

use crate::codes;

codes! {
    /// A coding agent that Belay can record through hooks.
    pub enum Agent: "agent" {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini",
        Cursor = "cursor",
        Opencode = "opencode",
    }
}

impl Agent {
    pub const ALL: [Self; 5] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Gemini,
        Self::Cursor,
        Self::Opencode,
    ];
}
