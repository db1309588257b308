//! `belay why`, past conversations, and other tools' formats for who wrote what.

mod answers;
mod formats;
mod import;
mod lines;
mod simulation;

use serde_json::Value;

use crate::hooks::{Agent, Chat, Event};
use crate::support::Sandbox;

/// A function of three lines and a blank one, which no other is like.
fn function(name: &str) -> String {
    format!("fn {name}(input: Input) {{\n    compute_the_{name}_of(input, DEFAULT_OPTIONS)\n}}\n\n")
}

fn functions(names: &str) -> String {
    names.split(' ').map(function).collect()
}

/// A conversation on the branch `work`, whose file `code` has the functions `base` and `last`.
fn chat() -> Chat {
    let repo = Sandbox::repo();
    repo.write("code", functions("base last"));
    repo.sh("git add .; git commit -qm code; git switch -qc work");
    let chat = repo.hooked().chat(Agent::ClaudeCode);
    chat.send(Event::Start);
    chat
}

/// Like [`chat`], after turn 1 has put the function `one` between the two.
fn chat_with_one() -> Chat {
    let chat = chat();
    chat.turn("Add one", "code", &functions("base one last"));
    chat
}

impl Sandbox {
    /// A letter for each line: the turn's number, `a` for an agent without one, `p` for the person
    /// and `-` for unknown.
    #[track_caller]
    fn writers(&self, place: &str) -> String {
        let letter = |line: &Value| match (line["by"].as_str().unwrap(), line["turn"].as_u64()) {
            ("agent", Some(turn)) => turn.to_string(),
            ("unknown", None) => "-".to_owned(),
            (by, _) => by[..1].to_owned(),
        };
        self.json(&format!("why {place}"))["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(letter)
            .collect()
    }
}
