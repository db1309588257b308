//! Whose step a change becomes.

use serde_json::json;

use super::dialect::Event;
use super::{Agent, Chat, assert_lacks, checked_repo, hooked_repo};
use crate::checks::assert_has;
use crate::support::Sandbox;

#[test]
fn a_persons_edits_between_tools_are_their_own_steps() {
    for agent in Agent::ALL {
        let repo = hooked_repo();
        let chat = repo.chat(agent).asked("Edit");
        chat.edit("a", "1");
        repo.write("b", "mine");
        chat.edit("a", "2");
        repo.write("c", "mine");
        chat.stop();
        repo.write("d", "mine");
        chat.prompt("Go on");
        let own = format!("{}: a", agent.name());
        assert_eq!(
            repo.edits(),
            [&own, "person: b", &own, "person: c", "person: d"]
        );
        assert_eq!(
            repo.json("show 3")["checkpoint"]["trigger"],
            "pre-risky-action"
        );
        repo.belay("undo 4 --yes");
        assert_eq!([repo.read("a"), repo.read("b")], ["1", "mine"]);
    }
}

#[test]
fn bisect_blames_a_prompt_only_for_what_the_agent_did() {
    let repo = checked_repo();
    let chat = repo.chat(Agent::Codex).asked("Simplify the backoff");
    repo.belay("check");
    chat.edit("b", "1");
    repo.write("a", "bad");
    chat.edit("b", "2");
    chat.shell("belay check");
    let verdict = repo.belay("bisect test");
    assert_has(&verdict, "a person");
    assert_lacks(&verdict, "Simplify");
    chat.edit("a", "good");
    repo.belay("check");
    chat.edit("a", "bad again");
    chat.shell("belay check");
    assert_has(&repo.belay("bisect test"), "to codex: Simplify the backoff");
}

#[test]
#[cfg(target_os = "linux")]
fn bisect_advises_only_a_person_to_undo() {
    let repo = checked_repo();
    repo.sh("belay check; echo bad > a; belay check || true");
    assert_has(&repo.belay("bisect test"), "belay undo");
    let chat = repo.chat(Agent::Codex);
    let before = chat.sending(Event::Before(&chat.shell_call("belay bisect test")));
    let told = chat
        .process(&format!("{before}; belay bisect test"))
        .output();
    let told = String::from_utf8(told.unwrap().stdout).unwrap();
    assert_has(&told, "belay show");
    assert_lacks(&told, "belay undo");
}

#[test]
fn no_step_is_stored_when_nothing_changed() {
    let repo = hooked_repo();
    for agent in Agent::ALL {
        let chat = repo.chat(agent).asked("Look");
        chat.shell("ls; touch a");
        chat.edit("b", "b\n");
        chat.stop();
        chat.send(Event::End);
    }
    assert_eq!(repo.step_count(), 1);
}

#[test]
fn a_refused_edit_does_not_take_the_persons_work() {
    for next in [Event::Prompt("I did it myself"), Event::End] {
        let repo = hooked_repo();
        let chat = repo.chat(Agent::ClaudeCode).asked("Edit a");
        chat.send(Event::Before(&chat.edit_call("a")));
        repo.write("a", "mine");
        chat.send(next);
        assert_eq!(repo.edits(), ["person: a"]);
        assert_eq!(repo.json("status")["commands"], json!([]));
    }
}

#[test]
fn an_edit_that_failed_is_over_when_the_agent_moves_on() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Edit a");
    chat.send(Event::Before(&chat.edit_call("a")));
    chat.shell("cat a");
    assert_eq!(repo.json("status")["commands"], json!([]));
    chat.send(Event::Before(&chat.edit_call("a")));
    repo.write("b", "mine");
    chat.stop();
    assert_eq!(repo.edits(), ["person: b"]);
}

#[test]
fn edits_that_overlap_in_time_stay_the_agents() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::OpenCode).asked("Edit three");
    let [a, b, c] = ["a", "b", "c"].map(|path| chat.edit_call(path));
    chat.send(Event::Before(&a));
    repo.write("a", "1");
    chat.send(Event::Before(&b));
    chat.send(Event::Before(&c));
    for (call, path) in [(&a, "a"), (&c, "c"), (&b, "b")] {
        repo.write(path, "1");
        chat.finish(call);
    }
    assert_eq!(repo.edits(), ["opencode: a", "opencode: c", "opencode: b"]);
    assert_eq!(repo.json("status")["commands"], json!([]));
}

#[test]
fn a_command_whose_end_is_never_reported_keeps_its_edits_and_ends_with_the_turn() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Gemini).asked("Edit a");
    chat.begin("generate");
    repo.write("a", "generated");
    chat.stop();
    assert_eq!(repo.edits(), ["gemini: a"]);
    assert_eq!(repo.json("status")["commands"], json!([]));
}

#[test]
fn a_step_is_mixed_only_while_another_agents_tool_runs() {
    let repo = hooked_repo();
    let [codex, gemini] = [Agent::Codex, Agent::Gemini].map(|agent| repo.chat(agent).asked("Go"));
    let slow = codex.begin("generate");
    repo.write("early", "1");
    gemini.edit("a", "1");
    repo.write("late", "1");
    codex.finish(&slow);
    gemini.edit("b", "1");
    let expected = ["codex: early", "mixed: a", "codex: late", "gemini: b"];
    assert_eq!(repo.edits(), expected);
}

#[test]
fn an_agents_parallel_tools_are_not_mixed_but_its_subagents_are() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Go");
    let slow = chat.begin("sleep 100");
    chat.edit("a", "1");
    chat.finish(&slow);
    let mut helpers = chat.payload(Event::Before(&chat.shell_call("generate")));
    helpers["agent_id"] = "helper".into();
    chat.through(chat.hook(), &helpers);
    chat.edit("b", "1");
    assert_eq!(repo.edits(), ["claude-code: a", "mixed: b"]);
}

#[test]
fn a_patch_that_codex_sends_through_its_shell_is_one_call() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Go");
    let (outer, patch) = (chat.begin("apply_patch <<EOF"), chat.edit_call("a"));
    let mut inner = chat.payload(Event::Before(&patch));
    inner["parent_tool_use_id"] = outer.id.into();
    chat.through(chat.hook(), &inner);
    repo.write("a", "patched");
    chat.finish(&patch);
    repo.write("b", "mine");
    chat.stop();
    assert_eq!(repo.edits(), ["codex: a", "person: b"]);
}

const ROUNDS: usize = 4;

/// Has each place's agent write its own files, all at the same time.
fn race(places: &[Sandbox]) {
    let start = |(number, place)| {
        let chat = Chat::new(place, Agent::ALL[number % 5], &format!("chat-{number}"));
        let opening = [Event::Start, Event::Prompt("Write files")];
        let mut script = opening.map(|event| chat.sending(event)).to_vec();
        for round in 0..ROUNDS {
            let command = format!("echo {round} > file-{number}-{round}");
            let call = chat.shell_call(&command);
            let [before, after] = [Event::Before(&call), Event::After(&call, 0)];
            script.extend([chat.sending(before), command, chat.sending(after)]);
        }
        chat.process(&format!("exec > /dev/null; {}", script.join("; ")))
    };
    let mut commands: Vec<_> = places.iter().enumerate().map(start).collect();
    let agents: Vec<_> = commands.iter_mut().map(|c| c.spawn().unwrap()).collect();
    for mut agent in agents {
        assert!(agent.wait().unwrap().success());
    }
}

#[test]
fn two_agents_in_one_worktree_lose_no_step() {
    let repo = hooked_repo();
    race(&[repo.clone(), repo.clone()]);
    let edits = repo.edits();
    for (number, round) in (0..2).flat_map(|number| (0..ROUNDS).map(move |round| (number, round))) {
        let file = format!("file-{number}-{round}");
        let step = edits.iter().find(|step| step.contains(&file)).unwrap();
        let (who, _) = step.split_once(':').unwrap();
        assert!(
            [Agent::ALL[number].name(), "mixed"].contains(&who),
            "{edits:?}"
        );
    }
    assert_eq!(repo.json("status")["unrecorded"], json!([]));
    assert_eq!(repo.gaps(), [""; 0]);
}

#[test]
fn eight_worktrees_at_once_lose_no_step() {
    let repo = hooked_repo();
    repo.sh("for n in 0 1 2 3 4 5 6 7; do git worktree add -q --detach ../w$n; done");
    let places: Vec<_> = (0..8).map(|n| repo.at(&format!("../w{n}"))).collect();
    race(&places);
    for (number, place) in places.iter().enumerate() {
        let step = |round| format!("{}: file-{number}-{round}", Agent::ALL[number % 5].name());
        assert_eq!(place.edits(), Vec::from_iter((0..ROUNDS).map(step)));
    }
    assert_eq!((repo.run_names().len(), repo.gaps().len()), (8, 0));
}
