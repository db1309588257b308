//! Belay's MCP server, as each agent starts and calls it.

use serde_json::json;

use crate::support::{Agent, Conversation, Project, Reply, call, done, in_order, write};

agent_tests! {
    tools_are_offered_and_work: claude, codex, gemini, opencode, copilot;
    check_needs_approval: claude, codex;
}

fn tools_are_offered_and_work(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    if agent == Agent::Codex {
        let approval = "[mcp_servers.belay.tools.check]\napproval_mode = \"approve\"\n";
        let path = agent.settings_path();
        repo.write(path, repo.read(path) + approval);
    }
    let tool = |name: &str| match agent {
        Agent::Claude | Agent::Qwen | Agent::Pi => format!("mcp__belay__{name}"),
        Agent::Copilot => format!("belay-{name}"),
        Agent::Codex => format!("mcp__belay.{name}"),
        Agent::Gemini => format!("mcp_belay_{name}"),
        Agent::OpenCode => format!("belay_{name}"),
    };
    let names = "status next resume checkpoint note check log diff verify review";
    let tools: Vec<_> = names.split(' ').map(tool).collect();
    let script = [
        write("greeting.txt", "hello"),
        call(
            &tool("checkpoint"),
            json!({ "goal": "Greet everyone", "next": "Do French" }),
        ),
        call(&tool("check"), json!({})),
        call(&tool("status"), json!({})),
        done(),
    ];
    let search = Vec::from_iter(search_for(agent, &tools.join(",")));
    let turns = agent.run(&repo, "Add a greeting", &[&search[..], &script].concat());
    let turns = &turns[search.len()..];

    let offered = turns[1].tools();
    for tool in &tools {
        assert!(offered.contains(tool), "no {tool} in {offered:?}");
    }
    assert_eq!(
        repo.json("status")["goal"],
        "Greet everyone",
        "{}",
        turns[2].result()
    );
    assert_eq!(repo.check_state(), "passed", "{}", turns[3].result());
    assert_has!(turns[4].result(), "greeting.txt");
    assert_eq!(
        turns.len(),
        script.len(),
        "the stop gate has nothing to say"
    );
}

/// The server runs outside the agent's sandbox, so the person must have a say.
fn check_needs_approval(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let (tool, refusal) = match agent {
        Agent::Claude => ("mcp__belay__check", "permission"),
        _ => ("mcp__belay.check", "approval"),
    };
    let mut script = Vec::from_iter(search_for(agent, tool));
    script.push(call(tool, json!({})));
    let command = agent.command(&repo, "Run the tests");
    let turns = Conversation::start(command, in_order(&script)).finish();

    assert_has!(turns[script.len()].result(), refusal);
    assert_eq!(repo.times_checked(), 0);
}

/// Claude Code offers an MCP tool only once the model has searched for it.
fn search_for(agent: Agent, tools: &str) -> Option<Reply> {
    let query = json!({ "query": format!("select:{tools}") });
    (agent == Agent::Claude).then(|| call("ToolSearch", query))
}
