//! Turns: the log, undo, replies and cost.

mod history;
mod quiet;
mod replies;
mod tokens;
mod undo;

use serde_json::Value;

use crate::hooks::{Agent, Chat, Event};
use crate::support::Sandbox;

impl Sandbox {
    pub fn turns(&self) -> Vec<Value> {
        self.json("log --turns").as_array().unwrap().clone()
    }
}

impl Chat {
    /// A whole turn that writes one file.
    pub fn turn(&self, prompt: &str, path: &str, content: &str) {
        self.prompt(prompt);
        self.edit(path, content);
        self.answer("Done.");
    }

    /// Ends the turn with these words.
    pub fn answer(&self, text: &str) {
        let mut payload = self.payload(Event::Stop { is_retry: false });
        let field = match self.agent {
            Agent::ClaudeCode | Agent::Codex => "last_assistant_message",
            Agent::Gemini => "prompt_response",
            Agent::OpenCode => "answer",
            Agent::Cursor => {
                payload["hook_event_name"] = "afterAgentResponse".into();
                "text"
            }
        };
        payload[field] = text.into();
        assert_eq!(self.through(self.hook(), &payload).warning(), None);
    }
}

/// Thirty numbered lines, with some replaced.
fn lines(replaced: &[(usize, &str)]) -> String {
    let line = |number| match replaced.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("line {number}\n"),
    };
    (1..=30).map(line).collect()
}

/// A conversation in a repository whose file `long` has [`lines`].
fn chat(agent: Agent) -> Chat {
    let repo = Sandbox::repo();
    repo.write("long", lines(&[]));
    repo.sh("git add .; git commit -qm long");
    let chat = repo.hooked().chat(agent);
    chat.send(Event::Start);
    chat
}

#[track_caller]
pub fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "no `{part}` in:\n{whole}");
}
