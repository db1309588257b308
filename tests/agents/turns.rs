//! A day in turns: replies, undo, and the tokens that were used.

use serde_json::{Value, json};

use crate::support::{Agent, Project, assert_tokens, say, shell, write};

agent_tests! {
    the_last_prompt_is_undone_and_the_model_is_told: claude, codex, gemini, opencode, copilot, qwen, pi;
}

fn the_last_prompt_is_undone_and_the_model_is_told(agent: Agent) {
    let repo = Project::new().initialised();
    let mut calls = agent
        .run(
            &repo,
            "Add a greeting",
            &[write("c", "hello"), say("I added it.")],
        )
        .len();
    calls += agent
        .go_on(
            &repo,
            "Extend a",
            &[shell("echo more >> a"), say("I extended it.")],
        )
        .len();
    repo.write("b", "by hand\n");
    let script = [
        shell("echo broken > a"),
        write("d", "extra"),
        say("I simplified it."),
    ];
    calls += agent.go_on(&repo, "Simplify it", &script).len();

    repo.belay("undo --yes");
    assert_eq!(
        repo.sh("cat a b c; ls d 2> /dev/null || true"),
        "a\nmore\nby hand\nhello"
    );
    let requests = agent.go_on(&repo, "What now?", &[shell("true"), say("Nothing.")]);
    for request in &requests {
        let told = request
            .text()
            .matches("\"Simplify it\" was undone (undo t3). That changed: a, d (deleted)")
            .count();
        assert_eq!(told, 1, "{}", request.text());
    }

    let turns = repo.json("log --turns");
    let replies: Value = turns
        .as_array()
        .unwrap()
        .iter()
        .map(|turn| turn["reply"].clone())
        .collect();
    assert_eq!(
        replies,
        json!([
            "I added it.",
            "I extended it.",
            "I simplified it.",
            "Nothing."
        ])
    );
    assert_has!(repo.belay("log"), "I simplified it.");
    assert_eq!(turns[2]["usage"]["input"], 300);
    let total = assert_tokens(agent, &repo, calls + requests.len());

    let report: Value = repo
        .sh(&format!(
            "ccusage {} daily --json --offline",
            agent.program()
        ))
        .parse()
        .unwrap();
    // It counts what Qwen Code read from the cache twice.
    if agent != Agent::Qwen {
        assert_eq!(report["totals"]["totalTokens"], total);
    }
    if agent == Agent::Claude {
        let costs = repo
            .sh(r#"grep -ho '"totalCostUSD":[0-9.]*' ~/.claude/projects/*/*.jsonl | tail -n 1"#);
        let named: f64 = costs.split_once(':').unwrap().1.parse().unwrap();
        let summed = repo.json("status")["costUsd"].as_f64().unwrap();
        assert!((named - summed).abs() < 1e-6, "{named} {summed}");
        assert_lacks!(repo.belay("log"), "~");
    }
}
