//! A person at the agent's terminal, who refuses or approves a command and edits meanwhile.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::{
    Agent, Project, Reply, Terminal, call, in_order, play, running, shell, wait_until, write,
};

agent_tests! {
    a_refused_command_did_nothing: claude, codex, gemini, opencode, copilot, qwen;
    a_command_that_is_stopped_keeps_its_changes: claude, codex, gemini, opencode;
    an_edit_during_the_wait_is_the_persons: claude, codex, opencode, copilot, qwen;
    an_edit_to_the_same_file_is_the_persons: claude;
    a_command_dies_with_its_terminal: claude;
}

fn a_refused_command_did_nothing(agent: Agent) {
    let (repo, terminal) = awaiting_approval(agent, "touch refused");
    repo.write("while-asked", "mine\n");
    terminal.press("Escape");
    wait_until("the question is gone", || {
        !terminal.screen().contains(question(agent))
    });
    repo.write("afterwards", "mine\n");
    ask(&repo, &terminal, "What does this do");

    assert!(!repo.exists("refused"));
    for path in ["while-asked", "afterwards"] {
        assert_eq!(repo.step_of(path)["byAgent"], false, "{path}");
    }
    assert_eq!(repo.json("status")["commands"], json!([]));
    assert_lacks!(repo.belay("resume"), "interrupted");
}

fn a_command_that_is_stopped_keeps_its_changes(agent: Agent) {
    let (repo, terminal) = awaiting_approval(agent, "touch begun; sleep 600");
    approve(&terminal);
    terminal.press("Escape");
    if agent == Agent::OpenCode {
        terminal.wait_for("again to interrupt");
        terminal.press("Escape");
    }
    wait_until("the step is taken", || {
        repo.belay("log").contains("A begun")
    });

    assert_eq!(repo.step_of("begun")["byAgent"], true);
    if matches!(agent, Agent::Claude | Agent::Codex) {
        wait_until("it is reported", || {
            repo.belay("resume").contains("did not see it end")
        });
    }
}

/// Gemini does not tell how long a command ran.
fn an_edit_during_the_wait_is_the_persons(agent: Agent) {
    let (repo, terminal) = awaiting_approval(agent, "touch made");
    repo.write("b", "mine\n");
    // A write in the last second before a command counts as the command's.
    sleep(Duration::from_millis(1500));
    terminal.press("Enter");
    terminal.wait_for("Done.");
    repo.belay("undo last --yes");

    assert!(!repo.exists("made"));
    assert_eq!(repo.read("b"), "mine\n");
}

fn an_edit_to_the_same_file_is_the_persons(agent: Agent) {
    let repo = Project::new();
    repo.write("a", "one\r\ntwo\r\nthree\r\n");
    let repo = repo.initialised();
    let edit = json!({ "file_path": "a", "old_string": "one", "new_string": "first" });
    let script = [
        call("Read", json!({ "file_path": "a" })),
        call("Edit", edit),
    ];
    let terminal = until_asked(agent, &repo, &script);
    repo.write("a", "one\r\ntwo\r\nthree\r\nmine\r\n");
    terminal.press("Enter");
    terminal.wait_for("Done.");
    assert_has!(repo.read("a"), "first");
    repo.belay("undo last --yes");

    assert_eq!(repo.read("a"), "one\r\ntwo\r\nthree\r\nmine\r\n");
}

fn a_command_dies_with_its_terminal(agent: Agent) {
    let (repo, terminal) = awaiting_approval(agent, "touch begun; sleep 600");
    approve(&terminal);
    drop(terminal);
    wait_until("it is reported", || {
        repo.belay("resume").contains("did not see it end")
    });
    repo.belay("checkpoint");

    assert_eq!(repo.step_of("begun")["byAgent"], true);
}

/// The agent has written `c`, and asks whether it may run `command`.
fn awaiting_approval(agent: Agent, command: &str) -> (Project, Terminal) {
    let repo = Project::new().initialised();
    let script = [write("c", "hello"), needing_approval(agent, command)];
    let terminal = until_asked(agent, &repo, &script);
    (repo, terminal)
}

/// Plays `script` in a terminal, up to the agent's question about its last tool.
fn until_asked(agent: Agent, repo: &Project, script: &[Reply]) -> Terminal {
    let (arguments, ready) = match agent {
        Agent::Claude => (
            "--permission-mode manual --allowedTools Write",
            "manual mode",
        ),
        Agent::Codex => ("--dangerously-bypass-hook-trust", "mock-model"),
        Agent::Gemini => ("--approval-mode auto_edit", "Type your message"),
        Agent::OpenCode => ("", "Ask anything"),
        Agent::Copilot => ("--allow-tool write", "mock-model"),
        Agent::Qwen => ("--approval-mode auto-edit", "Type your message"),
        Agent::Pi => panic!("it asks for no approval"),
    };
    agent.trust_and_ask(repo);
    play(in_order(script));
    for (name, value) in agent.variables() {
        repo.set_variable(name, &value);
    }
    let terminal = Terminal::open(repo);
    terminal.enter(&format!("exec {} {arguments}", agent.program()));
    terminal.wait_for(ready);
    ask(repo, &terminal, "Tidy up the project");
    terminal.wait_for(question(agent));
    // Its hooks run beside the question, and it ignores keys that come with the question.
    wait_until("Belay has heard the question", || {
        repo.json("status")["commands"] == json!([])
    });
    sleep(Duration::from_secs(1));
    terminal
}

fn needing_approval(agent: Agent, command: &str) -> Reply {
    match agent {
        Agent::Codex => call(
            "exec_command",
            json!({ "cmd": command, "sandbox_permissions": "require_escalated", "justification": "Tidy" }),
        ),
        _ => shell(command),
    }
}

fn question(agent: Agent) -> &'static str {
    match agent {
        Agent::Claude | Agent::Copilot => "Do you want to",
        Agent::Codex => "Would you like to run",
        Agent::Gemini | Agent::OpenCode => "Allow once",
        Agent::Qwen | Agent::Pi => "allow once",
    }
}

/// Approves a command that ends in `sleep 600`, and waits until it has come that far.
fn approve(terminal: &Terminal) {
    terminal.press("Enter");
    wait_until("the command runs", || {
        running().iter().any(|words| words.starts_with("sleep 600"))
    });
}

/// Types a prompt, and waits until Belay has it.
fn ask(repo: &Project, terminal: &Terminal, prompt: &str) {
    terminal.type_text(prompt);
    terminal.wait_for(prompt);
    // An Enter that comes with the text is taken for part of a paste.
    sleep(Duration::from_millis(500));
    terminal.press("Enter");
    wait_until("the prompt is recorded", || {
        repo.json("status")["lastAsked"]
            .to_string()
            .contains(prompt)
    });
}
