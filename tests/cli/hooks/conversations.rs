//! Whole conversations that were captured from Claude Code, replayed with a person beside them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Agent, assert_lacks, hooked_repo};
use crate::support::files::paths;

const SAMPLES: [&str; 5] = [
    "compaction",
    "interactive-async-subagent-blocked-stop",
    "interactive-denied",
    "interactive-plan-auto",
    "print-subagent-background",
];

#[test]
#[ignore = "needs the samples in ../shared"]
fn the_agent_gets_its_edits_and_the_person_theirs() {
    for name in SAMPLES {
        let repo = hooked_repo();
        let chat = repo.chat(Agent::ClaudeCode);
        let file = crate::schemas::shared()
            .join(format!("samples/conversations/claude-code/{name}.jsonl"));
        let text = std::fs::read_to_string(file).unwrap();
        let text = text.replace("/home/dev/app", repo.dir.to_str().unwrap());
        let events: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        let (mut agents, mut persons) = (BTreeSet::new(), BTreeSet::new());

        for (number, event) in events.iter().enumerate() {
            let edited = event["tool_input"]["file_path"].as_str();
            let edited = edited.filter(|_| event["tool_name"] != "Read");
            let kind = event["hook_event_name"].as_str().unwrap();
            if let Some(path) = edited.filter(|_| kind == "PostToolUse") {
                repo.write(path, number.to_string());
                agents.extend(
                    path.strip_prefix(&format!("{}/", repo.dir.display()))
                        .map(str::to_owned),
                );
            }
            assert_eq!(
                chat.through(chat.hook(), event).warning(),
                None,
                "{name}: {event}"
            );
            // The person writes during each edit, after each turn, and after refusing a command.
            let next = events.get(number + 1).map(|next| &next["hook_event_name"]);
            let is_refused =
                kind == "PermissionRequest" && next.is_some_and(|next| next == "UserPromptSubmit");
            if is_refused || kind == "Stop" || kind == "PreToolUse" && edited.is_some() {
                let path = format!("mine-{number}");
                repo.write(&path, "mine");
                persons.insert(path);
            }
        }
        repo.step();

        let steps: Vec<_> = (1..=repo.step_count())
            .map(|number| repo.json(&format!("show {number}")))
            .collect();
        let changed_by = |is_agent: bool| -> BTreeSet<String> {
            let own = steps.iter().filter(|step| step["byAgent"] == is_agent);
            own.flat_map(|step| paths(&step["changed"]))
                .map(|path| path.to_string())
                .collect()
        };
        assert_eq!(
            (changed_by(true), changed_by(false)),
            (agents, persons),
            "{name}"
        );
        assert_eq!(repo.json("status")["commands"], json!([]), "{name}");
        assert_lacks(&repo.belay("log"), "task-notification");
        assert_lacks(&chat.brief(), "interrupted");
    }
}
