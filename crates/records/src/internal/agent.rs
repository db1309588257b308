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
        Copilot = "copilot",
        Qwen = "qwen",
        Pi = "pi",
        /// Any other agent, through Belay's own protocol.
        Generic = "generic",
    }
}

impl Agent {
    pub const ALL: [Self; 9] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::Gemini,
        Self::Cursor,
        Self::Opencode,
        Self::Copilot,
        Self::Qwen,
        Self::Pi,
        Self::Generic,
    ];
}
