//! The stop gate. OpenCode has no way to hold an agent that wants to finish.

use crate::support::{Agent, CHECK, Project, done, shell, write};

agent_tests! {
    adds_exactly_one_turn: claude, codex, gemini, copilot, qwen, pi;
    does_not_loop_on_further_edits: claude, codex, gemini, copilot, qwen, pi;
    lets_a_turn_without_edits_end: claude, codex, gemini, copilot, qwen, pi;
}

fn adds_exactly_one_turn(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let turns = agent.run(&repo, "Add a greeting", &[write("c", "hello"), done()]);

    assert_eq!(turns.len(), 3);
    let mentions = |turn: usize| turns[turn].text().matches("belay check").count();
    assert!(mentions(2) > mentions(1), "{}", turns[2].text());
    assert_lacks!(repo.belay("log"), "[belay]");
    assert_eq!(
        turns[2]
            .text()
            .matches("You changed files in this turn")
            .count(),
        1
    );
    assert_lacks!(turns[2].text(), "Belay did not run");
}

fn does_not_loop_on_further_edits(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    let script = [
        write("broken", "yes"),
        shell(CHECK),
        done(),
        write("c", "hello"),
        done(),
    ];
    let turns = agent.run(&repo, "Add a greeting", &script);

    assert_eq!(turns.len(), script.len());
    assert_has!(turns[3].injected().pop().unwrap(), "failed");
    assert_eq!(repo.step_of("c")["prompt"], "Add a greeting");
}

fn lets_a_turn_without_edits_end(agent: Agent) {
    let repo = Project::new().with_check().initialised();
    repo.write("a", "the person's own edit\n");
    repo.belay("checkpoint");
    let turns = agent.run(&repo, "Explain this", &[shell("cat a"), done()]);

    assert_eq!(turns.len(), 2);
    assert_eq!(repo.check_state(), "never_run");
}
