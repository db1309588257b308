//! Checks in a sandbox that, like Codex's, can write to the worktree but not to `.git`
//! or the signing key.

use super::dialect::Event;
use super::{Agent, Chat, assert_lacks, checked_repo};
use crate::checks::{assert_has, text};

const SANDBOX: &str = "for dir in ~/work/.git ~/.config; do
        mount --bind $dir $dir; mount -o remount,bind,ro $dir
    done; set +e";

fn codex() -> Chat {
    let chat = checked_repo().chat(Agent::Codex).asked("Test it");
    chat.place.sh("mkdir ~/tmp ~/.config");
    chat.edit("a", "good");
    chat
}

/// Runs a script in the sandbox, without hooks.
fn inside(chat: &Chat, script: &str) -> (i32, String) {
    chat.place
        .write("../script", format!("{SANDBOX}\n{script}"));
    chat.execute("unshare -rm sh -e ~/script")
}

fn between_hooks(chat: &Chat, command: &str) -> (i32, String) {
    let call = chat.shell_call(command);
    let rewrite = chat.send(Event::Before(&call)).rewrite();
    let result = inside(chat, rewrite.as_deref().unwrap_or(command));
    chat.finish(&call);
    result
}

#[test]
#[ignore = "needs a mount namespace"]
fn the_next_hook_takes_in_a_plain_or_wrapped_check() {
    for (command, failure) in [("belay check", 1), ("sh test.sh", 3)] {
        let chat = codex();
        let repo = &chat.place;
        let (exit, output) = between_hooks(&chat, command);
        assert_eq!(exit, 0, "{output}");
        assert_eq!(repo.check_state(), "passed");
        assert_eq!(repo.json("show last-green")["step"], 2);
        assert_has(&repo.belay("show test"), "testing");
        repo.belay("verify --require bytes,inputs,proof");
        assert_eq!(chat.stop(), None);

        chat.edit("a", "bad");
        assert_eq!(between_hooks(&chat, command).0, failure);
        assert_has(&chat.stop().unwrap(), "- test: failed");
        assert_eq!(repo.gaps(), [""; 0]);
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn an_edit_after_the_check_makes_it_stale_and_is_named() {
    for script in [
        "belay check; echo bad > a",
        "echo 1 > a; belay check; echo bad > a",
    ] {
        let chat = codex();
        between_hooks(&chat, script);
        assert_has(
            &chat.stop().unwrap(),
            "stale: passed at step 2, then a changed",
        );
        assert_ne!(chat.execute("belay show last-green:a").1, "bad\n");
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_result_taken_in_twice_is_one_receipt() {
    let chat = codex();
    inside(&chat, "belay check");
    // As if the first taker had died before it removed the result.
    chat.place.sh("cp -a ~/belay-*/check-* ~/tmp");
    chat.shell("true");
    chat.shell("mv ~/tmp/check-* ~/belay-*/");
    assert_eq!(chat.place.json("status")["checks"][0]["passes"], 1);
    assert_eq!(chat.place.sh("ls ~/belay-*"), "");
}

#[test]
#[ignore = "needs a mount namespace"]
fn without_a_hook_the_result_waits_in_sight_for_the_next_check() {
    let chat = codex();
    inside(&chat, "belay check");
    assert_eq!(chat.place.check_state(), "never_run");
    assert_has(&chat.place.belay("status"), "1 result from a sandbox");
    assert_has(&chat.place.belay("check --if-stale"), "not run again");
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_damaged_result_is_a_gap_and_costs_neither_the_prompt_nor_the_other_results() {
    let chat = codex();
    inside(
        &chat,
        "belay check; echo '{' > $(echo ~/belay-*/check-*)/evidence.json; belay check",
    );
    chat.prompt("Next request");
    let status = chat.place.json("status");
    assert_eq!(status["lastAsked"], "Next request");
    assert_eq!(status["checks"][0]["passes"], 1);
    assert_has(&chat.place.gaps()[0], "not taken in");
}

#[test]
#[ignore = "needs a mount namespace"]
fn inside_the_sandbox_reading_works_and_writing_names_the_mcp_tool() {
    let chat = codex();
    for command in ["status", "resume", "log", "show 2"] {
        let (exit, output) = between_hooks(&chat, &format!("echo $$ > b; belay {command}"));
        assert_eq!(exit, 0, "{output}");
        assert_has(&output, "Test it");
    }
    for command in ["checkpoint", "note text"] {
        let (exit, output) = between_hooks(&chat, &format!("belay {command}"));
        assert_eq!(exit, 1);
        assert_has(&output, "MCP tool");
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_hook_that_finds_the_store_read_only_is_shown_in_status() {
    let chat = codex();
    let (exit, output) = inside(&chat, &chat.sending(Event::Prompt("More")));
    assert_eq!(exit, 0);
    assert_has(&output, "systemMessage");
    assert_has(&chat.place.gaps()[0], "read-only");
}

/// A run whose committed work has passed in the sandbox alone, where `SANDBOXED` is set.
fn passed_inside(test: &str) -> Chat {
    let chat = codex();
    chat.edit("test.sh", test);
    chat.shell("git commit -qam work");
    assert_eq!(between_hooks(&chat, "SANDBOXED=1 belay check").0, 0);
    assert_eq!(chat.place.check_state(), "passed");
    chat
}

#[test]
#[ignore = "needs a mount namespace"]
fn close_runs_the_check_again_and_signs_only_its_own_result() {
    let repo = passed_inside("true").place;
    let spooled = repo.json("show test");
    assert!(spooled["envelope"].is_null(), "{spooled:#}");
    let bundle = repo.json("close --yes")["bundle"].to_string();
    assert_lacks(&bundle, text(&spooled["receipt"]["runId"]));
    assert_has(&bundle, text(&repo.json("show test")["receipt"]["runId"]));
    repo.belay("verify");
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_pass_that_holds_only_in_the_sandbox_closes_nothing_and_is_never_carried() {
    for otherwise in ["exit 1", "exit 127"] {
        let repo = passed_inside(&format!("test -n \"$SANDBOXED\" || {otherwise}")).place;
        let spooled = repo.json("show test");
        repo.error("close --yes", "checks_not_passing");
        let bundle = repo.json("close --yes --force")["bundle"].to_string();
        assert_lacks(&bundle, text(&spooled["receipt"]["runId"]));
    }
}
