//! An edit tool owns the files that it names, and no others.

use serde_json::json;

use super::dialect::{Call, Event};
use super::{Agent, Chat, checked_repo, hooked_repo};

/// Runs `script` between the hooks of `call`.
fn around(chat: &Chat, call: &Call, script: &str) {
    chat.send(Event::Before(call));
    chat.place.sh(script);
    chat.finish(call);
}

#[test]
fn undoing_an_edit_keeps_what_the_person_wrote_meanwhile() {
    for agent in Agent::ALL {
        let repo = hooked_repo();
        let chat = repo.chat(agent).asked("Edit a");
        chat.edit("a", "first");
        around(
            &chat,
            &chat.edit_call("a"),
            "echo mine > b; echo mine > aa; echo second > a",
        );
        let own = format!("{}: a", agent.name());
        assert_eq!(repo.edits(), [&own, "person: aa b", &own]);
        assert_eq!(repo.json("status")["unrecorded"], json!([]));
        repo.belay("undo last --yes");
        assert_eq!(
            ["a", "aa", "b"].map(|path| repo.read(path)),
            ["first", "mine\n", "mine\n"]
        );
    }
}

#[test]
fn an_edit_that_changes_none_of_the_worktree_takes_nothing_and_meets_no_gate() {
    for path in ["a", "../outside"] {
        let repo = checked_repo();
        let chat = repo.chat(Agent::ClaudeCode).asked("Edit");
        around(&chat, &chat.edit_call(path), "echo mine > b");
        assert_eq!(chat.stop(), None);
        assert_eq!(repo.edits(), ["person: b"]);
    }
}

#[test]
fn a_failed_edit_does_not_take_the_persons_version_of_its_file() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Edit a");
    let call = chat.edit_call("a");
    chat.send(Event::Before(&call));
    repo.write("a", "mine");
    chat.send(Event::After(&call, 1));
    chat.stop();
    assert_eq!(repo.edits(), ["person: a"]);
}

#[test]
fn a_patch_owns_all_that_it_adds_moves_and_deletes() {
    let patch = "*** Begin Patch\r\n*** Update File: a\r\n*** Move to: new/a b\r\n@@\r\n  *** Delete File: ./b \r\n*** End Patch";
    for (agent, field) in [(Agent::Codex, "command"), (Agent::OpenCode, "patchText")] {
        let repo = hooked_repo();
        let chat = repo.chat(agent).asked("Move it");
        let call = chat.call(("apply_patch", json!({ field: patch })));
        around(
            &chat,
            &call,
            "mkdir new; mv a 'new/a b'; rm b; echo mine > new/a",
        );
        assert_eq!(
            repo.edits(),
            ["person: new/a", &format!("{}: a b new/a b", agent.name())]
        );
    }
}

#[test]
fn a_patch_through_codexs_shell_may_start_from_another_folder() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Go");
    let outer = chat.begin("cd sub && apply_patch <<EOF");
    let patch = chat.call((
        "apply_patch",
        json!({ "command": "*** Add File: c\n*** Update File: ../a" }),
    ));
    let mut inner = chat.payload(Event::Before(&patch));
    inner["parent_tool_use_id"] = outer.id.into();
    chat.through(chat.hook(), &inner);
    repo.sh("mkdir sub; echo 1 > sub/c; echo 1 > a; echo mine > b");
    chat.finish(&patch);
    assert_eq!(repo.edits(), ["person: b", "codex: a sub/c"]);
}

#[test]
fn an_edit_through_a_link_owns_the_file_behind_it() {
    let repo = hooked_repo();
    repo.sh("ln -s a link; ln -s work ../alias; git add .; git commit -qm link");
    let chat = repo.chat(Agent::ClaudeCode).asked("Edit");
    around(
        &chat,
        &chat.edit_call("../alias/link"),
        "echo 1 > a; echo mine > b",
    );
    assert_eq!(repo.edits(), ["person: b", "claude-code: a"]);
}

#[test]
fn a_tool_that_is_no_known_editor_owns_more_than_the_path_it_names() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Rename");
    let call = chat.call(("mcp__ide__rename_symbol", json!({ "path": "a" })));
    around(&chat, &call, "echo 1 > a; echo 1 > b");
    assert_eq!(repo.edits(), ["claude-code: a b"]);
}

#[test]
fn the_persons_commit_and_checkpoint_during_an_edit_stay_theirs() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Edit a");
    chat.edit("a", "first");
    let meanwhile = "echo mine > c; belay checkpoint; echo mine > b; git commit -qam mine";
    around(
        &chat,
        &chat.edit_call("a"),
        &format!("{meanwhile}; echo second > a"),
    );
    assert_eq!(
        repo.edits(),
        ["claude-code: a", "person: c", "person: b", "claude-code: a"]
    );
    repo.belay("undo last --yes");
    assert_eq!(repo.sh("git status --porcelain"), "?? c");
}

#[test]
fn parallel_edits_that_end_in_any_order_are_all_the_agents() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::OpenCode).asked("Edit three");
    let calls = ["a", "b", "c"].map(|path| chat.edit_call(path));
    calls
        .iter()
        .for_each(|call| _ = chat.send(Event::Before(call)));
    repo.sh("echo 1 > a; echo 1 > b; echo 1 > c; echo mine > d");
    calls.iter().rev().for_each(|call| _ = chat.finish(call));
    assert_eq!(repo.edits(), ["person: d", "opencode: a b", "opencode: c"]);
}

#[test]
fn the_persons_lines_in_the_very_file_that_claude_code_edits_stay_theirs() {
    for (mark, ending) in [("", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n")] {
        // Claude Code says the same of a change that a step already has.
        for is_during_wait in [true, false] {
            let repo = hooked_repo();
            let saved = |text: &str| format!("{mark}{}", text.replace('\n', ending));
            let chat = repo.chat(Agent::ClaudeCode).asked("Edit a");
            let call = chat.call(("Edit", json!({ "file_path": repo.path("a") })));
            repo.write("a", saved(if is_during_wait { "a\n" } else { "a\nmine\n" }));
            chat.send(Event::Before(&call));
            let steps = repo.step_count();
            repo.write("a", saved("edited\nmine\n"));
            let mut end = chat.payload(Event::After(&call, 0));
            end["tool_response"] = json!({
                "originalFile": "a\nmine\n", "oldString": "a", "newString": "edited", "staleRecovered": true,
            });
            chat.through(chat.hook(), &end);

            assert_eq!(repo.step_count(), steps + 1 + usize::from(is_during_wait));
            assert_eq!(repo.json("status")["unrecorded"], json!([]));
            repo.belay("undo last --yes");
            assert_eq!(repo.read("a"), saved("a\nmine\n"));
        }
    }
}
