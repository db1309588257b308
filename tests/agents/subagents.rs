//! Work that an agent hands to a subagent.

use serde_json::{Value, json};

use crate::support::assert_tokens;
use crate::support::{Agent, Model, Project, call, done, in_order, shell, write};

const PROMPT: &str = "Add a greeting";
const TASK: &str = "Put hello in a new file";

agent_tests! {
    edits_belong_to_the_persons_prompt: claude, codex, gemini, opencode, copilot, qwen;
}

fn edits_belong_to_the_persons_prompt(agent: Agent) {
    let repo = Project::new().initialised();
    let model = match agent {
        Agent::Claude => in_order(&[
            call(
                "Agent",
                json!({ "subagent_type": "general-purpose", "description": "Greet", "prompt": TASK, "run_in_background": false }),
            ),
            write("c", "hello"),
            done(),
            shell("echo more >> a"),
        ]),
        Agent::Codex => codex_model(),
        Agent::Copilot => in_order(&[
            call(
                "task",
                json!({ "agent_type": "general-purpose", "name": "greet", "description": "Greet", "prompt": TASK }),
            ),
            write("c", "hello"),
            done(),
            shell("echo more >> a"),
        ]),
        Agent::Qwen => in_order(&[
            call(
                "agent",
                json!({ "subagent_type": "general-purpose", "description": "Greet", "prompt": TASK, "run_in_background": false }),
            ),
            write("c", "hello"),
            done(),
            shell("echo more >> a"),
        ]),
        Agent::Pi => panic!("it has no subagents"),
        Agent::Gemini => in_order(&[
            call(
                "invoke_agent",
                json!({ "agent_name": "generalist", "prompt": TASK }),
            ),
            write("c", "hello"),
            call(
                "complete_task",
                json!({ "result": { "response": "Done." } }),
            ),
            shell("echo more >> a"),
        ]),
        Agent::OpenCode => in_order(&[
            call(
                "task",
                json!({ "subagent_type": "general", "description": "Greet", "prompt": TASK }),
            ),
            write("c", "hello"),
            done(),
            shell("echo more >> a"),
        ]),
    };
    let requests = agent.start_with(&repo, PROMPT, model).finish();
    assert_tokens(agent, &repo, requests.len());

    let [delegated, own] = [repo.step_of("c"), repo.step_of("a")];
    for step in [&delegated, &own] {
        assert_eq!(step["agent"], agent.name());
        assert_eq!(step["prompt"], PROMPT);
        assert_eq!(step["mixed"], false);
    }
    assert_eq!(delegated["conversation"], own["conversation"]);
    assert_lacks!(repo.belay("resume"), TASK);
}

/// Codex's subagent runs beside its parent, so their turns come in no fixed order.
fn codex_model() -> Model {
    let mut subagent = in_order(&[write("c", "hello")]);
    let mut turn = 0;
    Box::new(move |request| {
        if request.text().lines().any(|line| line == TASK) {
            return subagent(request);
        }
        turn += 1;
        match turn {
            1 => call("multi_agent_v1.spawn_agent", json!({ "message": TASK })),
            2 => {
                let spawned: Value = serde_json::from_str(&request.result()).unwrap();
                call(
                    "multi_agent_v1.wait_agent",
                    json!({ "targets": [spawned["agent_id"]] }),
                )
            }
            3 => shell("echo more >> a"),
            _ => done(),
        }
    })
}
