//! The brief reaches the model at the start, and again after compaction.

use crate::support::{Agent, Project, Request, SUMMARY, done, shell, write};

const GOAL: &str = "Translate the greetings";

agent_tests! {
    opens_a_conversation: claude, codex, gemini, opencode, copilot, qwen, pi;
    follows_compaction: claude, codex, opencode;
    follows_compaction_between_turns: gemini;
}

fn with_goal(repo: Project) -> Project {
    repo.write("a", "begun\n");
    repo.belay(&format!("checkpoint --goal '{GOAL}' --next 'Do French'"));
    repo
}

fn opens_a_conversation(agent: Agent) {
    let repo = with_goal(Project::new().initialised());
    let turns = agent.run(&repo, "Carry on", &[write("french.txt", "salut"), done()]);

    for turn in &turns {
        let [brief] = &turn.injected()[..] else {
            panic!("not one brief: {:#?}", turn.injected());
        };
        assert_has!(brief, GOAL);
        assert_has!(brief, "Do French");
    }
    assert_eq!(repo.step_of("french.txt")["prompt"], "Carry on");
    assert_lacks!(repo.belay("log"), "[belay]");
}

fn follows_compaction(agent: Agent) {
    let repo = with_goal(Project::new().initialised());
    let script = [
        write("french.txt", "salut").filling_context(),
        shell("echo hola > spanish.txt"),
        done(),
    ];
    let turns = agent.run(&repo, "Carry on", &script);

    assert_briefed_again(&turns[1]);
    assert_eq!(repo.step_of("spanish.txt")["prompt"], "Carry on");
}

/// Gemini compacts only where a message of the user's begins, as the stop gate's does.
fn follows_compaction_between_turns(agent: Agent) {
    let repo = with_goal(Project::new().with_check().initialised());
    let script = [
        write("french.txt", "salut"),
        done().filling_context(),
        shell("echo hola > spanish.txt"),
        shell("echo ciao > italian.txt"),
        done(),
    ];
    let turns = agent.run(&repo, "Carry on", &script);

    assert_briefed_again(&turns[3]);
    assert_eq!(turns[4].injected(), turns[3].injected());
    assert_eq!(repo.step_of("spanish.txt")["prompt"], "Carry on");
}

/// Only a new brief can name the file that was written during the conversation.
#[track_caller]
fn assert_briefed_again(turn: &Request) {
    assert_has!(turn.text(), SUMMARY);
    let injected = turn.injected();
    let is_new = |brief: &String| brief.contains(GOAL) && brief.contains("french.txt");
    assert!(injected.iter().any(is_new), "{injected:#?}");
}
