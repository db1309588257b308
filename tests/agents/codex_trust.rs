//! Codex runs a hook only once the person has approved its hash. Other tests skip that by a flag.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Agent, Conversation, Project, done, in_order, write};

agent_tests! {
    approval_is_needed_and_outlasts_another_init: codex;
}

fn approval_is_needed_and_outlasts_another_init(agent: Agent) {
    let repo = Project::new().initialised();
    let create = |path| {
        let command = agent.command(&repo, "Add a greeting");
        Conversation::start(command, in_order(&[write(path, "hello"), done()])).finish()
    };

    create("unapproved");
    assert!(repo.exists("unapproved"));
    assert_eq!(repo.json("status")["run"], Value::Null);

    approve_hooks(&repo);
    repo.belay("init --yes");
    let turns = create("approved");
    assert_eq!(turns[0].injected().len(), 1);
    assert_eq!(repo.step_of("approved")["agent"], agent.name());
}

/// Stores the hash of each hook as trusted.
pub fn approve_hooks(repo: &Project) {
    let path = Agent::Codex.settings_path();
    let mut settings = repo.read(path);
    for hook in list_hooks(repo).as_array().unwrap() {
        let (key, hash) = (&hook["key"], &hook["currentHash"]);
        settings += &format!("\n[hooks.state.{key}]\ntrusted_hash = {hash}\n");
    }
    repo.write(path, settings);
}

fn list_hooks(repo: &Project) -> Value {
    let mut command = repo.command("codex");
    command
        .arg("app-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let client = json!({ "clientInfo": { "name": "test", "version": "1" } });
    for message in [
        json!({ "id": 1, "method": "initialize", "params": client }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": {} }),
    ] {
        writeln!(input, "{message}").unwrap();
    }
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let answer = messages.find(|message| message["id"] == 2).unwrap();
    drop(input);
    server.wait().unwrap();
    answer["result"]["data"][0]["hooks"].clone()
}
