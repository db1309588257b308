//! Belay's commands inside Codex's sandbox, where `.git` and HOME are read-only.

use crate::support::{Agent, Project, done, shell, write};

agent_tests! {
    check_yields_a_receipt: codex;
    the_run_can_be_read: codex;
    checkpoint_names_the_mcp_tool: codex;
}

fn check_yields_a_receipt(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let script = [
        shell("touch .git/probe"),
        write("c", "hello"),
        shell("belay check"),
        done(),
    ];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_has!(turns[1].result(), "Read-only file system");
    assert_has!(turns[3].result(), "exited with code 0");
    assert_eq!(repo.check_state(), "passed");
    assert_eq!(
        turns.len(),
        script.len(),
        "the stop gate has nothing to say"
    );
    repo.belay("verify");
    assert_eq!(repo.sh("git status --porcelain"), "?? c");
}

fn the_run_can_be_read(agent: Agent) {
    let repo = Project::new().initialised();
    let script = [
        write("greeting.txt", "hello"),
        shell("belay status"),
        shell("belay resume"),
        shell("belay log"),
        shell("belay diff"),
        done(),
    ];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(turns.len(), script.len());
    for turn in &turns[2..] {
        assert_has!(turn.result(), "exited with code 0");
        assert_has!(turn.result(), "greeting.txt");
    }
}

fn checkpoint_names_the_mcp_tool(agent: Agent) {
    let repo = Project::new().initialised();
    let script = [write("c", "hello"), shell("belay checkpoint"), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_has!(turns[2].result(), "exited with code 1");
    assert_has!(turns[2].result(), "MCP");
}
