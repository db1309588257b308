//! `belay check`, and what the other commands say about its results.

mod approval;
mod builds;
mod execution;
mod freshness;
mod reports;
mod rewrites;
mod surroundings;

use serde_json::Value;

use crate::support::Sandbox;

/// A repository with the committed check `test`. `more` is the rest of its table.
pub fn declaring(run: &str, more: &str) -> Sandbox {
    let repo = Sandbox::repo();
    repo.write(
        "belay.toml",
        format!("[checks.test]\nrun = '''{run}'''\n{more}\n"),
    );
    repo.sh("git add .; git commit -qm checks");
    repo
}

/// A repository with hooks on, and the committed files that `script` writes.
fn hooked(script: &str) -> Sandbox {
    let repo = crate::hooks::hooked_repo();
    repo.sh(&format!("{script}\ngit add .; git commit -qm checks"));
    repo
}

/// The state of the first check.
#[track_caller]
fn state(repo: &Sandbox) -> String {
    text(&repo.json("status")["checks"][0]["state"]).to_owned()
}

/// Runs `belay check`, which must exit with 1, and returns its first receipt.
#[track_caller]
pub fn red(repo: &Sandbox, arguments: &str) -> Value {
    let mut command = repo.belay_command(&format!("--json check {arguments}"));
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let receipts: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(receipts.is_array(), "{receipts}");
    receipts[0].clone()
}

/// Each test of the check `test`, as `name status`.
pub fn tests(repo: &Sandbox) -> Vec<String> {
    let shown = repo.json("show test");
    let tests = shown["result"]["tests"].as_array().unwrap().iter();
    tests
        .map(|test| format!("{} {}", text(&test["name"]), text(&test["status"])))
        .collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
pub fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "no `{part}` in:\n{whole}");
}

/// Checks the state of the first check, and that `status`, `log` and the brief all say `words`.
#[track_caller]
fn assert_state(repo: &Sandbox, state: &str, words: &str) {
    let check = &repo.json("status")["checks"][0];
    assert_eq!(check["state"], state, "{check:#}");
    for command in ["status", "log", "resume"] {
        assert_has(&repo.belay(command), words);
    }
}
