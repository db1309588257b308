//! What the agent answered.

use serde_json::Value;

use super::{assert_has, chat};
use crate::hooks::{Agent, assert_lacks};

#[test]
fn a_reply_is_kept_redacted_and_found_whatever_its_accents() {
    for agent in Agent::ALL {
        let chat = chat(agent);
        let repo = &chat.place;
        repo.write(".env", "TOKEN=k8Jd72hQp0zXw4Lm\n");
        chat.prompt("Name it");
        chat.edit("a", "named\n");
        for _ in 0..2 {
            chat.answer("It is the café \u{1b}[2J with k8Jd72hQp0zXw4Lm.");
        }
        chat.prompt("Interrupted");

        let turns = repo.turns();
        assert_eq!(
            turns[0]["reply"], "It is the café \u{1b}[2J with [redacted].",
            "{agent:?}"
        );
        assert_eq!(turns[1]["reply"], Value::Null);
        assert_eq!(repo.json("search CAFE")["hits"][0]["kind"], "reply");
        for shown in [repo.belay("log"), repo.belay("show t1")] {
            assert_has(&shown, "It is the café");
            assert_lacks(&shown, "\u{1b}");
        }
    }
}

#[test]
fn what_is_said_after_a_held_stop_is_added_once() {
    let chat = chat(Agent::Gemini);
    chat.prompt("Do it");
    chat.answer("It is done.");
    chat.answer("It is done.\nThe tests pass.");
    assert_eq!(
        chat.place.turns()[0]["reply"],
        "It is done.\n\nThe tests pass."
    );
    chat.answer("It is done.\nThe tests pass.All of them.");
    assert_eq!(
        chat.place.turns()[0]["reply"],
        "It is done.\n\nThe tests pass.\n\nAll of them."
    );

    let chat = super::chat(Agent::Codex);
    chat.prompt("Is it done?");
    chat.answer("No");
    chat.answer("Now it is");
    assert_eq!(chat.place.turns()[0]["reply"], "No\n\nNow it is");
    assert_has(&chat.place.belay("log"), "\"No … Now it is\"");
}

#[test]
fn a_reply_goes_where_a_prompt_does_and_no_further() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    chat.prompt("Do it");
    chat.edit("a", "done\n");
    chat.answer("The private answer");
    let run = repo.turns()[0]["run"].as_str().unwrap().to_owned();
    repo.sh(
        "git commit -qam done; belay close --yes --force; mkdir ../remote; git clone -q . ../clone",
    );
    assert_lacks(
        &repo.sh(&format!(
            "git log -p; belay --run {run} report --format markdown"
        )),
        "private answer",
    );
    repo.belay(&format!("--run {run} push --remote ../remote"));
    let clone = repo.at("../clone");
    clone.belay("pull --remote ../remote");
    assert_eq!(
        clone.json("log --all --turns")[0]["reply"],
        "The private answer"
    );
}
