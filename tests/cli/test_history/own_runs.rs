//! When an agent's own run of a check counts.

use serde_json::{Value, json};

use super::{
    check_after, claude, executions, first_check, gate, news, own_run, own_run_with, project,
    python_project,
};
use crate::checks::assert_has;

#[test]
fn it_satisfies_status_and_the_gate_and_close_runs_the_check_itself() {
    let repo = project();
    let chat = claude(&repo);
    chat.edit("code", "a b old\n");
    own_run(&chat, "cd . && sh run.sh 2>&1");
    assert_eq!(first_check(&repo)["state"], "passed");
    assert_eq!(gate(&chat), None);
    let shown = repo.json("show test");
    assert_eq!(
        (&shown["receipt"]["capture"]["state"], &shown["envelope"]),
        (&json!("partial"), &Value::Null)
    );
    assert_eq!(executions(&repo), 1);

    repo.sh("git commit -qam work");
    let closed = repo.json("close --yes");
    assert_eq!(executions(&repo), 2);
    assert_eq!(
        closed["bundle"]["meta"]["context"]["belay"]["receipts"][0]["receipt"]["capture"]["state"],
        "complete"
    );
}

#[test]
fn a_pass_that_was_only_reported_closes_nothing() {
    let repo = project();
    let chat = claude(&repo);
    chat.edit("code", "a\n");
    own_run_with(&chat, "sh run.sh", |payload| {
        payload["hook_event_name"] = "PostToolUse".into();
        payload.as_object_mut().unwrap().remove("error");
        payload["tool_response"] = json!({ "stdout": "fine" });
    });
    assert_eq!(first_check(&repo)["state"], "passed");
    repo.sh("git commit -qam work; ! belay close --yes");
    assert_eq!(first_check(&repo)["state"], "failed");
}

#[test]
fn it_does_not_count_where_the_status_is_hidden_or_the_content_changed() {
    let repo = project();
    let chat = claude(&repo);
    chat.edit("code", "a b old\n");
    for command in [
        "sh run.sh | tail -5",
        "sh run.sh; true",
        "sh run.sh || true",
        "cd tests && sh run.sh",
        "sh run.sh &\nwait",
    ] {
        own_run(&chat, command);
    }
    for (field, value) in [
        ("interrupted", json!(true)),
        ("backgroundTaskId", json!("b1")),
    ] {
        own_run_with(&chat, "sh run.sh", |payload| {
            payload["tool_response"][field] = value
        });
    }
    own_run_with(&chat, "sh run.sh", |_| repo.write("code", "broken\n"));
    assert_eq!(first_check(&repo)["state"], "never_run");

    // Claude Code takes exit status 1 of this program for success.
    repo.write("belay.toml", "[checks.test]\nrun = 'grep -q broken code'\n");
    own_run(&chat, "grep -q broken code");
    assert_eq!(first_check(&repo)["state"], "never_run");
}

#[test]
fn belays_own_result_outweighs_it_and_is_no_flakiness() {
    let repo = project();
    let chat = claude(&repo);
    chat.edit("code", "a b old\n");
    chat.edit("tests/c", "test ! -e ~/elsewhere\n");
    repo.write("../elsewhere", "");
    own_run(&chat, "sh run.sh");
    assert_eq!(first_check(&repo)["state"], "failed");
    check_after(&repo, "rm ~/elsewhere");
    assert_eq!(first_check(&repo)["state"], "passed");
}

#[test]
fn the_agent_hears_once_which_of_its_failures_are_new() {
    let repo = project();
    let chat = claude(&repo);
    check_after(&repo, "");
    chat.edit("code", "a\n");
    assert_has(
        &own_run(&chat, "sh run.sh").context().unwrap(),
        "New failures: b. These also failed before the run began: old.",
    );
    assert_eq!(own_run(&chat, "sh run.sh").context(), None);
}

#[test]
fn output_that_the_agent_cut_loses_no_test() {
    let repo = project();
    let chat = claude(&repo);
    check_after(&repo, "");
    chat.edit("code", "a b c\n");
    own_run_with(&chat, "sh run.sh", |payload| {
        payload["error"] =
            "Exit code 1\n... [9 characters truncated] ...\nnot ok 1 - old\n1..1".into()
    });
    assert_eq!(news(&repo), "known old");
    assert_eq!(first_check(&repo)["tests"]["incomplete"], "output_cut");
}

#[test]
#[ignore = "needs pytest"]
fn another_spelling_counts_and_a_subset_only_adds_to_the_history() {
    let repo = python_project();
    let chat = claude(&repo);
    chat.edit("calc.py", "ONE = 1\nTWO = 2\nOLD = 3\n");
    own_run(&chat, "pytest -v tests/test_calc.py::test_old");
    assert_eq!(first_check(&repo)["state"], "never_run");
    assert_eq!(
        repo.json("show tests/test_calc.py::test_old")["results"][0]["status"],
        "passed"
    );
    own_run(&chat, "python -m pytest -q");
    assert_eq!(first_check(&repo)["state"], "passed");
}

#[test]
#[ignore = "needs pytest"]
fn it_does_not_count_in_a_worktree_whose_python_leads_to_another() {
    let repo = python_project();
    repo.sh("git worktree add -q ../linked");
    repo.set_variable("PYTHONPATH", repo.path("").to_str().unwrap());
    let linked = repo.at("../linked");
    own_run(&claude(&linked), "pytest -q");
    assert_eq!(first_check(&linked)["state"], "never_run");
}
