//! Where a hook records, and where it leaves no trace.

use serde_json::json;

use super::chat::{answer_of, feed};
use super::dialect::Event;
use super::{Agent, Chat, hooked_repo};
use crate::checks::declaring;
use crate::support::Sandbox;

/// Every file and folder of the sandbox, with its size and time.
fn everything(place: &Sandbox) -> String {
    let paths = place.sh("find ~ | sort");
    let describe = |path: &str| {
        let meta = std::fs::symlink_metadata(path).unwrap();
        format!("{path} {} {:?}\n", meta.len(), meta.modified())
    };
    paths.lines().map(describe).collect()
}

#[track_caller]
fn assert_no_trace(place: &Sandbox) {
    let before = everything(place);
    for agent in Agent::ALL {
        let chat = place.chat(agent).asked("Do it");
        assert_eq!(chat.send(Event::Start).context(), None);
        chat.shell("true");
        chat.stop();
        let garbled = answer_of(feed(chat.hook(), b"{"), agent, &json!({}));
        assert_eq!(garbled.0, json!({}));
    }
    assert_eq!(everything(place), before);
}

#[test]
fn nothing_is_written_where_hooks_are_not_enabled() {
    assert_no_trace(&Sandbox::plain());
    let repo = declaring("true", "");
    assert_no_trace(&repo);
    repo.step();
    assert_no_trace(&repo);
}

#[test]
fn a_committed_store_enables_nothing() {
    let repo = Sandbox::repo();
    repo.sh(
        "umask 022; mkdir -p .belay sub/.belay; touch .belay/hooks-enabled sub/.belay/hooks-enabled
        git add .; git commit -qm store; git clone -q . ../clone",
    );
    assert_no_trace(&repo.at("../clone"));
    assert_no_trace(&repo.at("../clone/sub"));
}

#[test]
fn a_committed_store_does_not_hide_its_folder() {
    let repo = hooked_repo();
    repo.sh("mkdir -m 755 sub sub/.belay; touch sub/.belay/x; git add .; git commit -qm store");
    let chat = repo.at("sub").chat(Agent::Codex).asked("Do it");
    chat.edit("c", "1");
    assert_eq!(repo.at("sub").edits(), ["codex: sub/c"]);
}

#[test]
fn nothing_is_written_for_a_tool_that_only_reads() {
    let repo = hooked_repo();
    let chats = Agent::ALL.map(|agent| repo.chat(agent).asked("Look around"));
    repo.write("a", "unrecorded");
    let before = everything(&repo);
    let readers = [
        "Grep",
        "multi_agent_v1wait_agent",
        "read_file",
        "Read",
        "belay_status",
    ];
    for (chat, tool) in chats.iter().zip(readers) {
        let call = chat.call((tool, json!({ "file_path": "a" })));
        chat.send(Event::Before(&call));
        chat.finish(&call);
    }
    assert_eq!(everything(&repo), before);
}

#[test]
fn a_shared_hook_enables_only_a_repository_with_a_configuration() {
    for (repo, is_enabled) in [(Sandbox::repo(), false), (declaring("true", ""), true)] {
        let chat = repo.chat(Agent::Codex);
        let hook = repo.belay_command("hook codex --shared");
        let answer = chat.through(hook, &chat.payload(Event::Start));
        assert_eq!(answer.context().is_some(), is_enabled);
        assert_eq!(repo.exists(".git/belay"), is_enabled);
        assert_eq!(repo.json("status")["hooksEnabled"], is_enabled);
    }
}

#[test]
fn a_subfolder_and_a_folder_without_git_are_recorded_from_their_root() {
    for root in [hooked_repo(), Sandbox::plain().hooked()] {
        root.sh("mkdir -p deep/er");
        let chat = root.at("deep/er").chat(Agent::Gemini).asked("Do it");
        chat.edit("c", "1");
        assert_eq!(root.edits(), ["gemini: deep/er/c"]);
        assert_eq!(root.json("show last")["tool"]["input"], "deep/er/c");
    }
}

#[test]
fn an_agent_that_deletes_its_own_folder_is_still_recorded() {
    let repo = hooked_repo();
    repo.sh("mkdir sub; echo c > sub/c; git add .; git commit -qm sub");
    let chat = repo.at("sub").chat(Agent::ClaudeCode).asked("Tidy up");
    let payload = chat.payload(Event::After(&chat.begin("rm -r ../sub"), 0));
    chat.through(
        chat.process("rm -r ../sub; belay hook claude-code"),
        &payload,
    );
    assert_eq!(repo.edits(), ["claude-code: sub/c"]);
}

fn linked(repo: &Sandbox) -> Sandbox {
    repo.sh("git worktree add -qb side ../side");
    let dir = repo.path("../side").canonicalize().unwrap();
    repo.at(dir.to_str().unwrap())
}

#[test]
fn an_edit_in_a_linked_worktree_goes_to_its_run_with_the_present_prompt() {
    let repo = hooked_repo();
    let (side, chat) = (linked(&repo), repo.chat(Agent::ClaudeCode).asked("Look"));
    for prompt in ["Edit the side", "Edit it again"] {
        chat.prompt(prompt);
        chat.edit(side.path("a").to_str().unwrap(), prompt);
        chat.stop();
        assert_eq!(side.json("show last")["prompt"], prompt);
    }
    assert_eq!(side.edits(), ["claude-code: a"; 2]);
    assert_eq!(repo.run_names(), ["side"]);
}

#[test]
fn a_command_that_takes_the_agent_to_another_worktree_is_not_left_open() {
    let repo = hooked_repo();
    let (side, chat) = (linked(&repo), repo.chat(Agent::ClaudeCode).asked("Go"));
    let call = chat.begin("cd ../side");
    Chat::new(&side, Agent::ClaudeCode, "one").finish(&call);
    assert_eq!(repo.json("status")["commands"], json!([]));
    repo.step_after("echo mine > a");
    assert_eq!(repo.edits(), ["person: a"]);
}
