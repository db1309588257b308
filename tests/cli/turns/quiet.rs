//! Everyday acts that must need no answer.

use super::{assert_has, chat, lines};
use crate::hooks::{Agent, Chat, Event, assert_lacks};
use crate::support::Sandbox;

#[test]
fn a_rebase_that_keeps_the_work_needs_no_sync_and_one_that_drops_it_does() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    repo.sh("git switch -qc feature");
    chat.turn("Edit", "long", &lines(&[(1, "agent")]));
    repo.sh("git commit -qam work; belay checkpoint; git switch -q main");
    repo.write("long", lines(&[(30, "theirs")]));
    repo.sh("git commit -qam theirs; git switch -q feature; git rebase -q main");
    let state = || {
        let status = repo.json("status");
        format!("{} {}", status["drift"], status["action"])
    };
    assert_eq!(state(), r#""diverged" "resume""#);
    assert_lacks(&repo.belay("status"), "belay resume");
    for id in ["two", "three"] {
        assert_lacks(&Chat::new(repo, Agent::Codex, id).brief(), "resume-sync");
    }
    repo.sh("git reset -q --hard main");
    assert_eq!(state(), r#""diverged" "sync""#);
}

#[test]
fn following_the_advice_of_init_leaves_nothing_to_answer() {
    let repo = Sandbox::repo().without_agents();
    repo.write("belay.toml", "[checks.test]\nrun = 'true'\n");
    repo.belay("init --agent claude-code --yes");
    repo.sh("belay check; git add belay.toml; git commit -qm belay");
    let chat = repo.chat(Agent::ClaudeCode).asked("Add CI");
    chat.edit("c", "new\n");
    chat.shell("belay check");
    chat.answer("Done.");
    let status = repo.belay("status");
    for word in ["protected", "belay answer", "actor", "approve"] {
        assert_lacks(&status, word);
    }
    assert_lacks(&repo.belay("next"), "protected");
    chat.turn("Loosen", "belay.toml", "[checks.test]\nrun = ':'\n");
    chat.send(Event::End);
    assert_has(&repo.belay("status"), "belay approve");
    assert_has(&repo.belay("next"), "protected");
}

#[test]
fn a_prompt_does_not_replace_the_persons_goal() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    repo.belay("start retries --goal 'Make uploads reliable'");
    chat.turn("Fix the typo", "a", "fixed\n");
    assert_has(&repo.belay("status"), "Make uploads reliable");
    assert_has(&repo.belay("list"), "Make uploads reliable");
    assert_has(&repo.belay("resume"), "asked    Fix the typo");
}

#[test]
fn the_gate_is_no_error_for_a_claude_code_that_takes_context() {
    let chat = chat(Agent::ClaudeCode);
    chat.place
        .write("belay.toml", "[checks.test]\nrun = 'true'\n");
    chat.prompt("Edit");
    chat.edit("a", "edited\n");
    let mut stop = chat.payload(Event::Stop { is_retry: false });
    stop["prompt_id"] = "1".into();
    let answer = chat.through(chat.hook(), &stop);
    assert_eq!(answer.objection(), None);
    assert_has(&answer.context().unwrap(), "belay check test");
    assert_eq!(chat.through(chat.hook(), &stop).context(), None);
}

#[test]
fn the_status_line_never_calls_a_later_step_green() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    assert_eq!(repo.at_home().belay("status --line"), "");
    repo.write("belay.toml", "[checks.test]\nrun = 'grep good a'\n");
    repo.belay("start work");
    chat.turn("Edit", "a", "good\n");
    repo.belay("check");
    assert_eq!(
        repo.belay("status --line"),
        "belay work · t1 · checks passed at step 2\n"
    );
    chat.turn("Break", "a", "bad\n");
    assert_eq!(
        repo.belay("status --line"),
        "belay work · t2 · unchecked since step 2\n"
    );
    repo.sh("fails belay check");
    chat.turn("Other", "b", "more\n");
    assert_eq!(
        repo.belay("status --line"),
        "belay work · t3 · test failed at step 3\n"
    );
    repo.sh(
        "git worktree add -q ../second; cd ../second; belay start other; git switch -qc further",
    );
    assert_eq!(repo.at("../second").belay("status --line"), "belay other\n");
}

#[test]
fn the_status_line_is_an_extra_that_takes_only_a_free_place() {
    let repo = Sandbox::repo().without_agents();
    let init = |flag: &str| repo.belay(&format!("init --agent claude-code --yes {flag}"));
    let settings = || repo.read("../.claude/settings.json");
    assert_has(&init(""), "belay init --status-line");
    assert_lacks(&settings(), "statusLine");
    assert_lacks(&init("--status-line"), "belay init --status-line");
    assert_has(&settings(), "belay status --line");
    repo.belay("uninstall --yes");
    assert!(!repo.exists("../.claude/settings.json"));

    let own = r#"{"statusLine": {"type": "command", "command": "date; belay status --line"}}"#;
    repo.write("../.claude/settings.json", own);
    assert_lacks(&init("--status-line"), "status line");
    repo.belay("uninstall --yes");
    assert_eq!(settings(), own);
}

#[test]
fn help_fits_a_screen_and_has_a_way_to_the_rest() {
    let folder = Sandbox::plain();
    assert!(folder.belay("--help").lines().count() <= 36);
    assert_eq!(folder.belay("help"), folder.belay("--help"));
    assert_has(&folder.belay("help --all"), "\n  validate ");
    assert_has(&folder.belay("help undo"), "--patch");
    folder.error("help nothing", "usage");
}

#[test]
fn the_gate_lets_a_turn_through_that_changed_only_prose() {
    let chat = chat(Agent::Codex);
    chat.place
        .write("belay.toml", "[checks.test]\nrun = 'true'\n");
    for (path, is_held) in [
        ("README.MD", false),
        ("docs/a.rst", false),
        ("requirements.txt", true),
    ] {
        chat.prompt(path);
        chat.edit(path, "words\n");
        assert_eq!(chat.stop().is_some(), is_held, "{path}");
    }
}
