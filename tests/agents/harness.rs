//! The agents without Belay: what the other tests take for granted.

use crate::support::{Agent, CHECK, Project, done, shell, wait_until, write};

agent_tests! {
    plays_the_script: claude, codex, gemini, opencode;
    is_killed_with_its_command: claude, codex, gemini, opencode;
}

fn plays_the_script(agent: Agent) {
    let repo = Project::new();
    let script = [write("c", "hello"), shell("cat c"), shell(CHECK), done()];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(turns.len(), script.len());
    assert_has!(turns[0].text(), "Add a greeting");
    assert_has!(turns[2].result(), "hello");
    assert_eq!(repo.times_checked(), 1);
}

fn is_killed_with_its_command(agent: Agent) {
    let repo = Project::new();
    let conversation = agent.start(&repo, "Wait", &[shell("touch started; sleep 600")]);
    wait_until("the command runs", || repo.exists("started"));
    conversation.kill();

    assert_lacks!(repo.sh("ps -eo comm"), "sleep");
}
