//! Which run a conversation goes to, and what that run is called.

use super::dialect::Event;
use super::{Agent, Chat, assert_lacks, hooked_repo};
use crate::checks::assert_has;
use crate::lifecycle::age_steps;
use crate::support::Sandbox;

/// A conversation that has edited `a` and ended its turn.
fn worked(repo: &Sandbox, prompt: &str) -> Chat {
    let chat = Chat::new(repo, Agent::ClaudeCode, prompt).asked(prompt);
    chat.edit("a", prompt);
    chat.stop();
    chat
}

#[test]
fn a_run_is_out_of_the_list_and_the_brief_until_its_first_edit() {
    let repo = hooked_repo();
    repo.write("b", "uncommitted before");
    let chat = repo.chat(Agent::Codex).asked("Explain the parser here");
    chat.shell("ls");
    assert_eq!(repo.run_names(), [""; 0]);
    assert_lacks(&repo.chat(Agent::Gemini).brief(), "Explain");
    chat.edit("a", "1");
    assert_eq!(repo.run_names().len(), 1);
    assert_has(&repo.chat(Agent::Cursor).brief(), "asked: Explain");
}

#[test]
fn a_run_is_named_from_its_feature_branch_or_the_date() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Add retries to the client");
    chat.edit("a", "1");
    let name = repo.run_names().remove(0);
    chat.prompt("Now something else entirely");
    assert_eq!(repo.run_names(), [name.as_str()]);
    assert!(name[..10].parse::<jiff::civil::Date>().is_ok(), "{name}");
    assert_eq!(repo.json("log")[0]["featureCode"], name);

    let repo = hooked_repo();
    repo.sh("git switch -qc fix/Timeout");
    worked(&repo, "Add retries to the client");
    assert_eq!(repo.run_names(), ["fix-timeout"]);
}

#[test]
fn a_parked_or_closed_run_is_not_injected_but_resume_shows_it() {
    let endings: [fn(&Sandbox); 3] = [
        |repo| age_steps(repo, 8 * 24),
        |repo| _ = repo.sh("belay checkpoint; git branch -f main"),
        |repo| _ = repo.belay("close --yes"),
    ];
    for end in endings {
        let repo = hooked_repo();
        repo.sh("git switch -qc feature");
        worked(&repo, "Old work").shell("git commit -qam work");
        end(&repo);
        assert_lacks(&repo.chat(Agent::Codex).brief(), "Old work");
        assert_has(&repo.belay("resume"), "Old work");
    }
}

#[test]
fn hours_later_on_a_clean_default_branch_a_new_conversation_opens_a_new_run() {
    for (hours, script, runs) in [
        (5, "git commit -qam work", 2),
        (1, "git commit -qam work", 1),
        (5, "true", 1),
        (5, "git switch -qc feature; git commit -qam work", 1),
    ] {
        let repo = hooked_repo();
        worked(&repo, "The first job").shell(script);
        age_steps(&repo, hours);
        worked(&repo, "The second job");
        assert_eq!(repo.run_names().len(), runs, "{hours} h after `{script}`");
    }
}

#[test]
fn a_branch_that_the_agent_creates_takes_the_run_along_and_names_it() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Add retries to the client");
    chat.shell("git switch -qc retry");
    chat.edit("a", "1");
    assert_eq!(repo.run_names(), ["retry"]);
    assert_eq!(
        repo.json("show last")["prompt"],
        "Add retries to the client"
    );
}

#[test]
fn a_turn_that_switches_branch_takes_its_prompt_along_once() {
    let repo = hooked_repo();
    repo.sh("git branch other; belay start here; belay checkpoint");
    repo.sh("git switch -q other; belay start there --goal Older; git switch -q main");
    let chat = repo.chat(Agent::Codex).asked("Port the fix");
    for branch in ["other", "main", "other"] {
        chat.shell(&format!("git switch -q {branch}"));
    }
    chat.edit("a", "ported");
    assert_eq!(repo.json("show last")["prompt"], "Port the fix");
    assert_has(
        &chat.brief_after_compaction(),
        "there · step 2 · implement\nasked: Port",
    );
    for run in ["here", "there"] {
        let log = repo.belay(&format!("--run {run} log"));
        assert_eq!(log.matches("Port the fix").count(), 1, "{log}");
    }
}

#[test]
fn a_prompt_stays_behind_when_the_person_switches_branch() {
    let repo = hooked_repo();
    repo.sh("git branch other; git switch -q other; belay start there --goal Theirs; git switch -q main");
    let chat = worked(&repo, "Work on main");
    repo.sh("git commit -qam work; git switch -q other");
    chat.send(Event::End);
    chat.brief();
    let brief = repo.belay("resume");
    assert_has(&brief, "Theirs");
    assert_lacks(&brief, "Work on main");
}

#[test]
fn an_agent_closes_its_run_and_the_next_request_opens_the_next_one() {
    let repo = hooked_repo();
    let chat = worked(&repo, "The first job");
    chat.prompt("Commit it and close it");
    chat.shell("git commit -qam work; belay close --yes");
    chat.stop();
    assert_eq!(repo.json("status")["state"], "closed");
    chat.prompt("Now write the manual");
    chat.edit("manual", "1");
    assert_eq!(repo.run_names().len(), 2);
    assert_eq!(repo.json("show last")["prompt"], "Now write the manual");
    assert_eq!(repo.edits(), ["claude-code: manual"]);
}

#[test]
fn on_its_feature_branch_only_an_edit_reopens_a_closed_run() {
    let repo = hooked_repo();
    repo.sh("git switch -qc feature");
    let chat = worked(&repo, "The job");
    chat.shell("git commit -qam work; belay close --yes");
    chat.shell("git status");
    chat.prompt("Thanks");
    assert_eq!(repo.json("status")["state"], "closed");
    chat.edit("a", "more");
    assert_eq!(repo.json("status")["state"], "open");
}

#[test]
fn before_the_first_edit_nobody_is_told_to_install_again() {
    let repo = hooked_repo();
    repo.chat(Agent::Codex).prompt("Explain the client");
    assert!(
        repo.error("resume", "no_run")
            .contains("no file has been edited")
    );
    assert!(repo.belay("list").contains("first edit"));
}
