//! Tokens and cost, from transcripts in each agent's format.

use std::fs::File;
use std::io::Write;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{assert_has, chat};
use crate::hooks::{Agent, Chat, Event};

const TRANSCRIPT: &str = "../transcripts/one.jsonl";

/// A conversation whose hooks name a transcript.
struct Metered {
    chat: Chat,
    path: String,
}

impl Metered {
    fn new(agent: Agent) -> Self {
        Self {
            chat: chat(agent),
            path: TRANSCRIPT.to_owned(),
        }
    }

    fn send(&self, event: Event<'_>) {
        let mut payload = self.chat.payload(event);
        payload["transcript_path"] = json!(self.chat.place.path(&self.path));
        assert_eq!(
            self.chat.through(self.chat.hook(), &payload).warning(),
            None
        );
    }

    fn append_to(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.chat.place.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        file.write_all(text.as_ref()).unwrap();
    }

    fn append(&self, text: impl AsRef<[u8]>) {
        self.append_to(&self.path, text);
    }

    fn stop(&self) {
        self.send(Event::Stop { is_retry: false });
    }

    /// One field of each turn.
    fn each(&self, pointer: &str) -> Value {
        self.chat
            .place
            .turns()
            .iter()
            .map(|turn| turn.pointer(pointer).cloned().unwrap_or_default())
            .collect()
    }
}

fn claude_call(id: &str, model: &str, output: u64) -> String {
    let usage = json!({ "input_tokens": 1000, "output_tokens": output, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 0 });
    let message = json!({ "id": id, "model": model, "usage": usage });
    format!(
        "{}\n",
        json!({ "type": "assistant", "timestamp": Timestamp::now(), "message": message })
    )
}

fn sonnet(id: &str, output: u64) -> String {
    claude_call(id, "claude-sonnet-4-5-20250929", output)
}

fn claude_cost(total: f64) -> String {
    format!(
        "{}\n",
        json!({ "type": "cost-state", "totalCostUSD": total })
    )
}

#[test]
fn a_call_counts_once_in_the_turn_that_made_it() {
    let agent = Metered::new(Agent::ClaudeCode);
    agent.append(sonnet("before Belay", 9999) + &claude_cost(5.0));
    agent.send(Event::Prompt("One"));
    agent.append(sonnet("a", 1) + &sonnet("a", 100));
    agent.append_to(
        "../transcripts/one/subagents/agent-x.jsonl",
        sonnet("a", 5000) + &sonnet("sub", 200),
    );
    agent.stop();
    let late = sonnet("a", 100) + &sonnet("late", 400);
    agent.send(Event::Prompt("Two"));
    agent.append(late + &sonnet("b", 700) + &sonnet("c", 0) + &sonnet("d", 0));
    agent.stop();

    assert_eq!(
        agent.each("/usage")[0],
        json!({ "input": 3000, "output": 700, "cacheRead": 30_000, "cacheWrite": 0 })
    );
    assert_eq!(agent.each("/costUsd"), json!([0.0285, 0.0285]));
    assert_eq!(agent.each("/model")[1], "claude-sonnet-4-5-20250929");
    assert_has(&agent.chat.place.belay("log"), "2 turns · ~$0.06");

    // Claude Code writes its own figure when it exits, which is after its last hook.
    agent.send(Event::End);
    agent.append(claude_cost(5.5) + &claude_cost(5.5));
    assert_eq!(agent.each("/costUsd"), json!([0.25, 0.25]));
    assert_has(&agent.chat.place.belay("log"), "2 turns · $0.50");
    assert_eq!(agent.chat.place.json("status")["costUsd"], 0.5);
}

#[test]
fn a_bad_transcript_loses_no_step_and_is_read_once_it_is_whole() {
    let agent = Metered::new(Agent::ClaudeCode);
    let repo = &agent.chat.place;
    agent.send(Event::Prompt("Missing"));
    let first = sonnet("a", 10);
    agent.chat.edit("a", "edited\n");
    agent.stop();
    assert_eq!(agent.each("/usage"), json!([null]));

    agent.append(format!("\u{feff}{}", &first[..40]));
    agent.send(Event::Prompt("Unknown"));
    assert_eq!(agent.each("/usage"), json!([null, null]));
    agent.append(first[40..].replace('\n', "\r\n\n"));
    agent.append(b"\xff\x00\n{\"type\":\"assistant\",\"message\":{\"id\":\"b\",\"usage\":{\"tokens_v9\":5}}}\n");
    agent.stop();
    assert_eq!(agent.each("/usage/output"), json!([10, null]));
    assert_eq!(agent.each("/changed/0/path"), json!(["a", null]));
    assert_has(
        &repo.belay("log"),
        "not counting 1 turn with no token count",
    );

    repo.sh(&format!("rm {TRANSCRIPT}; mkfifo {TRANSCRIPT}"));
    agent.stop();
    assert_eq!(agent.each("/usage/output"), json!([10, null]));
}

#[test]
fn a_model_without_a_price_shows_tokens_until_it_is_given_one() {
    let agent = Metered::new(Agent::ClaudeCode);
    let repo = &agent.chat.place;
    agent.send(Event::Prompt("One"));
    agent.append(claude_call("a", "home-made", 1000));
    agent.stop();
    assert_eq!(agent.each("/costUsd"), json!([null]));
    assert_has(&repo.belay("log"), "12.0k tokens");
    repo.write(
        "../.config/belay/config.toml",
        "[prices.Home-Made]\ninput = 1\noutput = 9\ncache_read = 0.5\n",
    );
    assert_eq!(agent.each("/costUsd"), json!([0.015]));
    repo.write(
        "../.config/belay/config.toml",
        "[prices.x]\ninput = -1\noutput = 9\n",
    );
    assert_has(
        &repo.error("log --turns", "invalid_config"),
        "million tokens",
    );
}

#[test]
fn codex_counts_no_total_twice_and_nothing_that_a_subagent_copied() {
    let mut agent = Metered::new(Agent::Codex);
    let folder = format!("../sessions/{}", Timestamp::now().strftime("%Y/%m/%d"));
    agent.path = format!("{folder}/rollout-one.jsonl");
    let row = |kind: &str, payload: Value| {
        format!(
            "{}\n",
            json!({ "timestamp": Timestamp::now(), "type": kind, "payload": payload })
        )
    };
    let turn = |id: &str| row("turn_context", json!({ "turn_id": id, "model": "gpt-5" }));
    let count = |calls: u64| {
        let usage = |calls: u64| json!({ "input_tokens": 300 * calls, "cached_input_tokens": 200 * calls, "output_tokens": 10 * calls });
        let info = json!({ "total_token_usage": usage(calls), "last_token_usage": usage(1) });
        row("event_msg", json!({ "type": "token_count", "info": info }))
    };
    let subagent = |id: &str, parent: &str| {
        let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": parent } } });
        row("session_meta", json!({ "id": id, "source": source }))
    };
    agent.append(row("session_meta", json!({ "id": "one" })) + &turn("1") + &count(1));
    agent.send(Event::Prompt("One"));
    agent.append(turn("2") + &count(1) + &count(2) + &count(2));
    let copied = turn("1") + &count(1) + &turn("2") + &count(2);
    agent.append_to(
        &format!("{folder}/rollout-3.jsonl"),
        subagent("3", "one") + &copied + &turn("4") + &count(3),
    );
    agent.append_to(
        &format!("{folder}/rollout-5.jsonl"),
        subagent("5", "other") + &turn("6") + &count(1),
    );
    agent.stop();
    assert_eq!(
        agent.each("/usage"),
        json!([{ "input": 200, "output": 20, "cacheRead": 400, "cacheWrite": 0 }])
    );
}

#[test]
fn a_conversation_that_moves_between_repositories_counts_each_call_once() {
    let here = Metered::new(Agent::ClaudeCode);
    let repo = &here.chat.place;
    repo.sh("git clone -q . ../other; cd ../other; belay init --yes");
    let there = Metered {
        chat: repo.at("../other").chat(Agent::ClaudeCode),
        path: TRANSCRIPT.to_owned(),
    };
    for (agent, output) in [(&here, 1), (&there, 20), (&here, 300)] {
        agent.send(Event::Prompt(&format!("Use {output}")));
        agent.append(sonnet(&output.to_string(), output));
        agent.stop();
    }
    assert_eq!(here.each("/usage/output"), json!([1, 300]));
    let all = repo.at_home().json("log --everywhere --since 1d");
    let outputs: Value = all
        .as_array()
        .unwrap()
        .iter()
        .map(|turn| turn["usage"]["output"].clone())
        .collect();
    assert_eq!(outputs, json!([1, 20, 300]));
    assert!(all[1]["repository"].as_str().unwrap().ends_with("/other"));
    assert_has(&repo.at_home().belay("log --everywhere"), "3 turns  ~$0.02");
}

#[test]
fn the_agents_figure_covers_neither_earlier_work_nor_later_calls() {
    let agent = Metered::new(Agent::ClaudeCode);
    agent.append(sonnet("before Belay", 2_000_000));
    agent.send(Event::Prompt("One"));
    agent.append(sonnet("a", 0) + &claude_cost(30.006));
    agent.send(Event::Prompt("Two"));
    agent.append(sonnet("a", 0) + &sonnet("b", 0) + &claude_cost(31.006) + &sonnet("c", 0));
    agent.stop();
    assert_eq!(agent.each("/usage/input"), json!([1000, 2000]));
    assert_eq!(agent.each("/costUsd"), json!([0.006, 1.006]));
}

#[test]
fn a_transcript_that_is_written_anew_is_read_anew() {
    let agent = Metered::new(Agent::ClaudeCode);
    agent.send(Event::Prompt("One"));
    let first = sonnet("a", 1);
    agent.append(first.clone() + &sonnet("b", 20));
    agent.stop();
    agent.send(Event::Prompt("Two"));
    agent
        .chat
        .place
        .write(TRANSCRIPT, sonnet("c", 300) + &sonnet("d", 4000) + &first);
    agent.stop();
    assert_eq!(agent.each("/usage/output"), json!([21, 4300]));
}
