//! Transcripts that an agent wrote without Belay are imported, and `why` finds their prompts.

use serde_json::json;

use crate::support::{Agent, Project, Reply, call, say, shell, write};

agent_tests! {
    why_finds_the_prompts_of_past_conversations: claude, codex, gemini, opencode, copilot, qwen, pi;
    what_hooks_recorded_is_not_imported: claude, codex, gemini, opencode, copilot, qwen, pi;
}

/// Replaces `old` with `new` in the file `code`, by the agent's own tool for that.
fn edit(agent: Agent, repo: &Project, old: &str, new: &str) -> Vec<Reply> {
    let replace = json!({ "file_path": "code", "old_string": old, "new_string": new });
    match agent {
        Agent::Claude => vec![
            call("Read", json!({ "file_path": "code" })),
            call("Edit", replace),
        ],
        Agent::Codex => vec![shell(&format!(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: code\n@@\n-{old}\n+{new}\n*** End Patch\nEOF"
        ))],
        Agent::Gemini => {
            let mut replace = replace;
            replace["instruction"] = "Replace it".into();
            vec![call("replace", replace)]
        }
        Agent::Copilot => vec![call(
            "edit",
            json!({ "path": repo.path("code"), "old_str": old, "new_str": new }),
        )],
        Agent::Qwen => vec![
            call("read_file", json!({ "file_path": repo.path("code") })),
            call(
                "edit",
                json!({ "file_path": repo.path("code"), "old_string": old, "new_string": new }),
            ),
        ],
        Agent::Pi => vec![call(
            "edit",
            json!({ "path": "code", "edits": [{ "oldText": old, "newText": new }] }),
        )],
        Agent::OpenCode => vec![
            call("read", json!({ "filePath": "code" })),
            call(
                "edit",
                json!({ "filePath": "code", "oldString": old, "newString": new }),
            ),
        ],
    }
}

fn why_finds_the_prompts_of_past_conversations(agent: Agent) {
    let repo = Project::new();
    repo.write(
        "code",
        "let first = one();\nlet second = two();\nlet third = three();\n",
    );
    let repo = repo.committed();
    let greeting = [
        write("greeting", "print('hello, world')"),
        say("I added it."),
    ];
    agent.run(&repo, "Add a greeting", &greeting);
    let mut script = edit(
        agent,
        &repo,
        "let second = two();",
        "let second = one() + one();",
    );
    script.push(say("I simplified it."));
    agent.go_on(&repo, "Simplify the second line", &script);
    repo.sh("git add .; git commit -qm work");

    let import = repo.json("import --conversations --yes");
    assert_eq!(
        [&import["turns"], &import["steps"], &import["problems"]],
        [&json!(2), &json!(2), &json!([])]
    );
    for (place, prompt, reply) in [
        ("greeting:1", "Add a greeting", "I added it."),
        ("code:2", "Simplify the second line", "I simplified it."),
    ] {
        let why = repo.json(&format!("why {place}"));
        let turn = &why["turns"][0];
        assert_eq!(
            [&why["lines"][0]["agent"], &turn["prompt"], &turn["reply"]],
            [agent.name(), prompt, reply]
        );
        assert!(why["lines"][0]["model"].is_string(), "{why:#}");
    }
    assert_eq!(repo.json("why code:1")["lines"][0]["by"], "unknown");

    let run = import["runs"][0].as_str().unwrap();
    let turns = repo.json(&format!("--run {run} log --turns"));
    assert_eq!(turns[1]["usage"]["input"], 100 * script.len());
    assert_eq!(repo.json("import --conversations")["runs"], json!([]));
}

fn what_hooks_recorded_is_not_imported(agent: Agent) {
    let repo = Project::new().initialised();
    agent.run(
        &repo,
        "Add a greeting",
        &[write("greeting", "hello"), say("I added it.")],
    );
    let import = repo.json("import --conversations");
    assert_eq!([&import["runs"], &import["known"]], [&json!([]), &json!(1)]);
    assert_eq!(
        repo.json("why greeting")["turns"][0]["prompt"],
        "Add a greeting"
    );
}
