//! The project files that `belay init --shared` writes.

use crate::support::{Agent, CHECK, Project, Request, done, shell, write};

agent_tests! {
    record_with_belay: claude, codex, gemini, opencode, copilot, qwen, pi;
    are_harmless_without_belay: claude, codex, gemini, opencode, copilot, qwen, pi;
    beside_the_users_own_act_once: claude, codex, gemini, opencode, copilot, qwen, pi;
}

fn shared() -> Project {
    let repo = Project::new().with_check();
    repo.belay("init --shared --yes");
    repo.committed()
}

/// Claude Code names MCP tools in its instructions, until the model asks for them.
fn offers_belays_tools(turn: &Request) -> bool {
    turn.tools().iter().any(|tool| tool.contains("belay")) || turn.text().contains("mcp__belay")
}

fn record_with_belay(agent: Agent) {
    let repo = shared();
    let script = [write("c", "hello"), shell(CHECK), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(repo.step_of("c")["agent"], agent.name());
    assert_eq!(repo.check_state(), "passed");
    assert!(offers_belays_tools(&turns[1]), "{:?}", turns[1].tools());
}

fn are_harmless_without_belay(agent: Agent) {
    let repo = shared();
    repo.sh("git clone -q . ../teammate; rm ../bin/belay");
    let teammate = repo.at("../teammate");
    let script = [write("c", "hello"), shell(CHECK), done()];
    let turns = agent.run(&teammate, "Add a greeting", &script);

    assert_eq!(turns.len(), script.len());
    assert_eq!(teammate.read("c"), "hello\n");
    assert_has!(turns[2].result(), "all is well");
    assert_lacks!(turns[2].text(), "[belay]");
    assert!(!offers_belays_tools(&turns[2]));
    assert!(!teammate.exists(".git/belay"));
}

fn beside_the_users_own_act_once(agent: Agent) {
    let repo = shared().initialised();
    let script = [shell(CHECK), write("c", "hello"), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(turns[0].injected().len(), 1, "{:#?}", turns[0].injected());
    assert_eq!(repo.times_checked(), 1);
    assert_eq!(repo.check_state(), "stale");
    assert_eq!(repo.step_of("c")["mixed"], false);
    assert_eq!(repo.belay("log").matches("Add a greeting").count(), 1);
    let gate = usize::from(agent != Agent::OpenCode);
    assert_eq!(turns.len(), script.len() + gate);
    assert_eq!(turns.last().unwrap().injected().len(), 1 + gate);
}
