//! What each page takes for granted. Stand-ins play the agents and `gh`.

use super::run_examples;
use crate::checks::text;
use crate::control::{Factory, SOLVE};
use crate::hooks::Agent;
use crate::review::KEY;

/// The run `add-retry`, in which step 9 of 10 breaks the check, with models and an author to hand.
fn scene() -> Factory {
    let repo = Factory::new(SOLVE);
    repo.set_variable("LOCAL", KEY);
    for (program, script) in [
        ("claude", ":"),
        ("aider", "echo tuned >> src/retry.rs"),
        ("gh", "grep -q add-retry"),
        ("cargo", "grep -q 42 answer"),
    ] {
        repo.write(
            format!("../bin/{program}"),
            format!("#!/bin/sh\n{script}\n"),
        );
        repo.sh(&format!("chmod +x ../bin/{program}"));
    }
    repo.write("docs/plan.md", "Retry after a timeout.\n");
    repo.write("src/retry.rs", "");
    repo.sh("git add .; git commit -qm plan; git switch -qc add-retry; belay start add-retry --goal 'Retry after a timeout'
        echo 42 > answer; belay check");
    repo
}

fn with_a_broken_step() -> Factory {
    let repo = scene();
    repo.sh("for n in 3 4 5 6 7 8; do echo $n > b; belay checkpoint; done; echo 41 > answer; belay checkpoint; echo 10 > b; belay checkpoint");
    repo
}

#[test]
fn getting_started() {
    let repo = with_a_broken_step();
    run_examples("start.md", &repo, &[]);
    repo.belay("verify runs/archive/add-retry.json");
}

#[test]
fn recording_and_recovery() {
    let repo = scene();
    for page in ["agents.md", "recording.md", "recovery.md"] {
        run_examples(page, &repo, &[]);
    }
    assert_eq!(repo.read("src/retry.rs"), "tuned\n");
}

#[test]
fn the_spare_copy() {
    let repo = crate::support::Sandbox::repo();
    repo.sh("echo .env > .gitignore; echo KEY=1 > .env");
    run_examples("spare.md", &repo, &[]);
    assert_eq!(repo.read(".env"), "KEY=1\n");
}

#[test]
fn checks() {
    let repo = with_a_broken_step();
    run_examples("checks.md", &repo, &[]);
    assert_eq!(repo.sh("cat answer b"), "42\n10");
}

#[test]
fn control() {
    let repo = scene();
    repo.sh("git checkout -q answer; git switch -q main");
    run_examples("control.md", &repo, &[]);
}

#[test]
fn looking_and_formats() {
    let repo = scene();
    repo.sh("touch .git/belay/hooks-enabled");
    repo.chat(Agent::Codex).prompt("Retry on a timeout");
    repo.sh("git commit -qam answer; belay close --yes");
    run_examples("looking.md", &repo, &[("--port 4410", "--port 0")]);
    run_examples("formats.md", &repo, &[]);
    assert!(repo.exists("../report.html") && repo.exists("checkpoints.jsonl"));
}

#[test]
fn review() {
    let repo = scene();
    repo.configure("max_output = 1000", "");
    repo.sh("git diff > fix.patch; cp docs/plan.md PLAN.md");
    let id = repo.review("").id().to_owned();
    run_examples(
        "review.md",
        &repo,
        &[
            ("claude,codex,gemini", "a,b,c"),
            (" ID ", &format!(" {id} ")),
        ],
    );
}

#[test]
fn verification() {
    let repo = scene();
    repo.sh("git commit -qam answer; belay close --yes; echo 'record.json\nDIR\nallowed_signers' > .git/info/exclude; belay export receipts --blobs DIR > record.json");
    let receipt = repo.json("status")["checks"][0]["receipt"].take();
    run_examples(
        "verification.md",
        &repo,
        &[("run:1a2b3c4d", text(&receipt))],
    );
}

#[test]
fn why() {
    let chat = crate::hooks::hooked_repo().chat(Agent::Codex).asked("Edit");
    chat.edit("a", "edited\n");
    chat.place.sh("git commit -qam edit");
    run_examples("why.md", &chat.place, &[]);
    assert!(
        chat.place
            .read("../traces.jsonl")
            .contains(r#""type":"ai""#)
    );
}
