//! Belay's MCP server, as each agent starts and calls it.

use serde_json::json;

use crate::support::{Agent, Project, call, done, write};

agent_tests! {
    tools_are_offered_and_work: codex, gemini, opencode;
    check_needs_approval: codex;
}

fn tools_are_offered_and_work(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    if agent == Agent::Codex {
        let approval = "[mcp_servers.belay.tools.check]\napproval_mode = \"approve\"\n";
        let path = agent.settings_path();
        repo.write(path, repo.read(path) + approval);
    }
    let tool = |name: &str| match agent {
        Agent::Codex => format!("mcp__belay.{name}"),
        Agent::Gemini => format!("mcp_belay_{name}"),
        Agent::OpenCode => format!("belay_{name}"),
    };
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
    let turns = agent.run(&repo, "Add a greeting", &script);

    let offered = turns[1].tools();
    for name in "status next resume checkpoint note check log diff verify review".split(' ') {
        assert!(offered.contains(&tool(name)), "no {name} in {offered:?}");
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

/// The server runs outside Codex's sandbox, so the person must have a say.
fn check_needs_approval(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let script = [call("mcp__belay.check", json!({})), done()];
    let turns = agent.run(&repo, "Run the tests", &script);

    assert_has!(turns[1].result(), "approval");
    assert_eq!(repo.times_checked(), 0);
}
