//! A run whose agent is killed in the middle of a command goes on in another agent.

use crate::support::{Agent, Project, done, shell, wait_until, write};

const PROMPT: &str = "Translate the greetings";
const COMMAND: &str = "echo hola > spanish.txt; sleep 600";

agent_tests! {
    to_the_next_agent_from: claude, codex, gemini, opencode, copilot, qwen, pi;
}

fn to_the_next_agent_from(first: Agent) {
    let second = match first {
        Agent::Claude => Agent::Codex,
        Agent::Codex => Agent::Gemini,
        Agent::Gemini => Agent::OpenCode,
        Agent::OpenCode | Agent::Pi => Agent::Claude,
        Agent::Copilot => Agent::Qwen,
        Agent::Qwen => Agent::Pi,
    };
    let repo = Project::new().initialised();
    let conversation = first.start(
        &repo,
        PROMPT,
        &[write("french.txt", "salut"), shell(COMMAND)],
    );
    wait_until("the command runs", || repo.exists("spanish.txt"));
    conversation.kill();

    let turns = second.run(&repo, "Carry on", &[write("italian.txt", "ciao"), done()]);
    // Gemini escapes angle brackets in what hooks inject.
    let brief = turns[0].injected().concat().replace("&gt;", ">");
    assert_has!(brief, PROMPT);
    assert_has!(brief, COMMAND);
    assert_has!(brief, "interrupted");
    let files = brief.replace(COMMAND, "");
    assert_has!(files, "french.txt");
    assert_has!(files, "spanish.txt");

    assert_eq!(repo.step_of("french.txt")["agent"], first.name());
    let step = repo.step_of("italian.txt");
    assert_eq!(step["agent"], second.name());
    assert_eq!(step["mixed"], false);
}
