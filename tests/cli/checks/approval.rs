//! An agent's changes to the checks, and who can approve them.

use super::{assert_has, hooked, red, state, text};
use crate::hooks::{Agent, Chat, Event};
use crate::mcp::Client;
use crate::support::Sandbox;

const TEST: &str = "[checks.test]\nrun = 'grep -q a a'\n";
const LAX: &str = "[checks.test]\nrun = 'true'\n";

fn repo(config: &str) -> Sandbox {
    hooked(&format!("echo \"{config}\" > belay.toml"))
}

/// An agent that has broken the check.
fn failing(config: &str) -> Chat {
    let chat = repo(config).chat(Agent::Codex).asked("Go");
    chat.edit("a", "1");
    red(&chat.place, "");
    chat
}

#[track_caller]
fn waiting(repo: &Sandbox) -> Vec<String> {
    let status = repo.json("status");
    let changes = status["unapproved"].as_array().unwrap().iter();
    changes.map(|change| text(&change["key"]).into()).collect()
}

#[track_caller]
fn assert_cannot_close(repo: &Sandbox) {
    repo.sh("git add -A; git commit -q --allow-empty -m work");
    assert_has(&repo.error("close --yes", "checks_not_passing"), "an agent");
}

#[test]
fn no_change_to_a_failing_check_gets_past_the_gate_or_close() {
    for script in [
        ": > belay.toml",
        "rm belay.toml",
        "git rm -q belay.toml; git commit -qm tidy",
        "git checkout -qb lax; : > belay.toml; git commit -qm x belay.toml; git checkout -q main; git merge -q lax",
        "git reset -q HEAD~1; rm belay.toml",
        "rewrite s/test/other/ belay.toml",
        "rewrite 's/grep -q a a/true/' belay.toml",
        "echo \"paths = ['b']\" >> belay.toml",
        "echo \"exclude = ['a']\" >> belay.toml",
        "echo \"junit = 'r.xml'\" >> belay.toml",
        "mkdir sub; echo a > sub/a; echo \"cwd = 'sub'\" >> belay.toml",
    ] {
        let chat = failing(TEST);
        chat.shell(&format!("{script}; belay check"));
        assert_has(&chat.stop().expect(script), "- test: failed");
        assert_cannot_close(&chat.place);
        assert_eq!(chat.execute("belay verify").0, 1, "{script}");
        assert_eq!(waiting(&chat.place), ["checks.test"], "{script}");
    }
}

#[test]
fn a_broken_file_or_a_gate_turned_off_still_holds_the_agent() {
    for content in ["[", &format!("{TEST}[hooks]\nstop_gate = false")] {
        let chat = failing(TEST);
        chat.edit("belay.toml", content);
        let answer = chat.try_send(Event::Stop { is_retry: false });
        assert_has(&answer.objection().expect(content), "- test: ");
    }
}

#[test]
fn a_required_review_stays_required() {
    for content in [
        "",
        "[review]\nrequire = 'WARN'",
        "[review]\nrequire = 'PASS'\nexclude = ['*']",
    ] {
        let chat = repo("[review]\nrequire = 'PASS'")
            .chat(Agent::Codex)
            .asked("Go");
        chat.edit("belay.toml", content);
        assert_cannot_close(&chat.place);
        assert_eq!(waiting(&chat.place), ["review"]);
    }
}

#[test]
fn a_reviewing_role_stays() {
    let chat = repo("[roles.security]\ncommand = ['true']\nmanifest = 'security.json'")
        .chat(Agent::Codex)
        .asked("Go");
    chat.edit("belay.toml", "");
    assert_eq!(waiting(&chat.place), ["roles.security"]);
}

#[test]
fn only_a_person_approves() {
    let chat = failing(TEST);
    let repo = &chat.place;
    chat.edit("belay.toml", LAX);
    assert_has(&repo.belay("status"), "an agent changed checks.test;");

    let call = chat.shell_call("belay approve --yes");
    let script = [
        &chat.sending(Event::Before(&call)),
        "belay --json approve --yes > ~/said",
        &chat.sending(Event::After(&call, 1)),
    ];
    chat.process(&script.join("; ")).output().unwrap();
    assert_has(&repo.read("../said"), "not_a_person");
    assert_has(
        &chat.execute("belay run -- belay approve --yes").1,
        "for a person",
    );
    repo.error("approve", "confirmation_required");
    assert_cannot_close(repo);

    assert_has(&repo.belay("approve --yes"), "checks.test.run = \"true\"");
    assert!(waiting(repo).is_empty());
    repo.sh("belay check; belay close --yes; belay verify");
}

#[test]
fn the_change_waits_in_later_runs_other_branches_and_other_worktrees() {
    let chat = failing(TEST);
    let repo = &chat.place;
    chat.shell("git checkout -qb work; : > belay.toml; git commit -qam work");
    chat.stop();
    repo.sh("echo '# mine' >> belay.toml; git commit -qam mine; belay start later");
    assert_cannot_close(repo);
    repo.sh("git checkout -q main; belay checkpoint");
    assert!(waiting(repo).is_empty());
    repo.sh("git merge -q work; belay checkpoint; git worktree add -q ../other work");
    let other = repo.at("../other");
    other.belay("start elsewhere");
    for place in [repo, &other] {
        assert_eq!(waiting(place), ["checks.test"]);
    }
    other.belay("approve --yes");
    assert!(waiting(repo).is_empty());
}

#[test]
fn a_recorded_program_is_an_agent() {
    let repo = repo(TEST);
    repo.sh("belay run -- sh -c 'echo 1 > a; : > belay.toml; git commit -qam work'");
    assert_cannot_close(&repo);
    red(&repo, "");
}

#[test]
fn without_hooks_a_change_that_an_mcp_call_finds_is_the_agents() {
    let repo = super::declaring("false", "");
    repo.belay("start work");
    let mut client = Client::start(&repo);
    repo.write("belay.toml", LAX);
    let said = client.call("check", serde_json::json!({})).unwrap_err();
    assert_has(&said, "belay approve");
    assert_cannot_close(&repo);
}

#[test]
fn an_undo_an_edit_to_that_check_or_an_answer_to_the_feed_settles_it() {
    for script in [
        "belay undo 3 --yes",
        "rewrite s/true/:/ belay.toml",
        "belay answer --yes main approve",
    ] {
        let chat = failing(TEST);
        chat.edit("belay.toml", LAX);
        assert_eq!(waiting(&chat.place), ["checks.test"]);
        chat.send(Event::Stop { is_retry: true });
        let run = chat.place.json("status")["run"].clone();
        chat.place.sh(&script.replace("main", text(&run)));
        assert!(waiting(&chat.place).is_empty(), "{script}");
    }
}

#[test]
fn the_persons_own_edit_needs_no_approval() {
    let chat = failing(TEST);
    chat.place.write("belay.toml", LAX);
    chat.shell("belay check");
    assert_eq!(chat.stop(), None);
    chat.place.sh("git commit -qam work; belay close --yes");
}

#[test]
fn a_change_from_upstream_needs_no_approval() {
    for script in [
        "git merge -q theirs",
        "git commit -qam own; git merge -q --no-edit theirs",
        "git commit -qam own; git pull -q --rebase . theirs",
        "git checkout -q theirs",
    ] {
        let chat = failing(TEST);
        let repo = &chat.place;
        repo.sh(
            "git checkout -qb theirs; rewrite 's/grep -q a a/true/' belay.toml
            git commit -qm lax belay.toml; git checkout -q main",
        );
        chat.shell(&format!("{script}; belay check"));
        assert_eq!(state(repo), "passed", "{script}");
        repo.sh("git commit -qa --allow-empty -m work; belay close --yes");
    }
}

#[test]
fn an_added_check_counts_at_once_and_is_kept_from_the_next_turn_on() {
    let chat = repo(TEST).chat(Agent::Codex).asked("Add a check");
    let repo = &chat.place;
    for run in ["flase", "false"] {
        let lint = format!("{TEST}timeout = '1m'\n[checks.lint]\nrun = '{run}'");
        chat.edit("belay.toml", &lint);
    }
    assert_eq!(red(repo, "lint")["route"]["command"], "false");
    assert!(waiting(repo).is_empty());
    chat.stop().unwrap();
    chat.send(Event::Stop { is_retry: true });
    chat.prompt("Make it pass");
    chat.edit("belay.toml", TEST);
    assert_eq!(waiting(repo), ["checks.lint"]);
}
