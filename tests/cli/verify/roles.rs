//! `close` and `verify` hold the review of every binding role.

use serde_json::json;

use super::*;
use crate::control::{Factory, SOLVE, assert_has, column};

const BUNDLE: &str = "runs/archive/go.json";

/// A script that gives `verdict`, with one finding of this category and severity.
fn giving(verdict: &str, category: &str, severity: &str) -> String {
    let finding = json!({ "schema": "finding/1", "category": category, "severity": severity, "claim": "It is not kind." });
    let review =
        json!({ "id": "a", "type": "submit_review", "verdict": verdict, "findings": [finding] });
    format!("cat >> $HOME/lens-prompts; result '{review}'")
}

/// The task `go`, driven as far as it goes past the role `lens`.
fn driven(kind: &str, lens: Value, script: &str) -> (Factory, Sandbox) {
    let factory = Factory::new(SOLVE);
    factory.add_lens(kind, &["submit_review"], lens, script);
    factory.drive("--task go");
    let task = factory.task();
    (factory, task)
}

#[test]
fn a_binding_roles_objection_neither_closes_nor_verifies() {
    for (verdict, severity, why) in [
        ("FAIL", "minor", "gave FAIL"),
        ("PASS", "major", "1 grave finding"),
    ] {
        let (_factory, task) = driven("owner", json!({}), &giving(verdict, "security", severity));
        assert_has(&task.error("close -y", "review_not_passing"), why);
        assert_has(&task.belay("close -y --force"), why);
        let history = read_json(&task, BUNDLE)["review_history"].take();
        assert_eq!(column(&history, "stage"), ["code", "role-lens"]);
        assert_eq!(history[1]["final_verdict"], verdict);
        assert!(!task.read(BUNDLE).contains("not kind"));
        let report = assert_verdict(&task, BUNDLE, "review_not_passing");
        assert_has(&report["findings"].to_string(), why);
        assert_has(
            &task.belay("report --format markdown"),
            "Failed: the review did not pass",
        );
    }
}

#[test]
fn a_roles_pass_holds_for_its_content_alone() {
    let (factory, task) = driven("reviewer", json!({}), &giving("PASS", "tests", "nit"));
    task.sh("echo 2 > a; git commit -qam more; belay check");
    assert_has(
        &task.error("close -y", "review_not_passing"),
        "other content",
    );
    task.sh("git rm -q belay.toml; git commit -qm loosen");
    task.belay_command("close -y").output().unwrap();
    assert!(!task.exists(BUNDLE));

    task.sh("git reset -q --hard HEAD~1");
    factory.drive("");
    task.belay("close -y");
    let report = assert_verdict(&task, &format!("{BUNDLE} --policy main"), "ok");
    assert_eq!(report["reviews"][1]["role"], "lens");
}

#[test]
fn a_roles_warning_closes_once_a_person_has_approved_it() {
    let (factory, task) = driven("reviewer", json!({}), &giving("WARN", "human", "major"));
    assert_has(&task.error("close -y", "review_not_passing"), "approval");
    factory.belay("answer go approve");
    task.belay("close -y");
    assert_has(
        &task.belay(&format!("verify {BUNDLE}")),
        "WARN, approved by a person",
    );
}

#[test]
fn an_advisor_and_a_role_for_other_paths_stop_nothing() {
    let fails = giving("FAIL", "security", "blocker");
    let (_factory, task) = driven("advisor", json!({}), &fails);
    assert_has(&task.belay("close -y"), "the lens review has an open FAIL");
    assert_has(
        &task.belay(&format!("verify {BUNDLE}")),
        "the lens review has an open FAIL",
    );

    let (_factory, task) = driven(
        "owner",
        json!({ "scope": { "paths": ["infra/**"] } }),
        &fails,
    );
    task.belay("close -y");
    assert_verdict(&task, BUNDLE, "ok");
}

#[test]
fn a_role_binds_once_it_is_on_the_default_branch() {
    let repo = declaring("true");
    repo.sh(
        "echo '[roles.second]' >> belay.toml; git commit -qam role; belay check; belay close -y",
    );
    assert_verdict(&repo, super::BUNDLE, "ok");

    let repo = closed();
    repo.sh("git switch -q main; echo '[roles.second]' >> belay.toml; git commit -qam role; git switch -q feature");
    let against_main = format!("{} --policy main", super::BUNDLE);
    assert_verdict(&repo, &against_main, "review_not_passing");
}

#[test]
fn removing_a_role_on_the_default_branch_does_not_answer_its_objection() {
    let factory = Factory::new(SOLVE);
    let fails = giving("FAIL", "security", "major");
    factory.add_lens("owner", &["submit_review"], json!({}), &fails);
    factory.sh("belay start go; echo 42 > answer; git commit -qam work");
    assert_eq!(factory.drive("").ending().1, "findings_open");
    factory.commit_settings("");
    factory.belay("check");
    assert_has(
        &factory.error("close -y", "review_not_passing"),
        "the review of lens",
    );
}

#[test]
fn a_role_that_is_a_council_is_named_with_its_bench() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[packs.pair]\nmodels = ['b', 'z']\n[roles.pair]\npack = 'pair'\n");
    factory.drive("--task go");
    factory.task().belay("close -y");
    assert_has(
        &factory.task().belay(&format!("verify {BUNDLE}")),
        "PASS by b, z",
    );
}

#[test]
fn a_program_is_asked_about_what_its_last_review_left_open() {
    let factory = Factory::new("echo 42 >> answer");
    factory.add_lens(
        "owner",
        &["submit_review"],
        json!({}),
        &giving("FAIL", "security", "major"),
    );
    factory.drive("--task go");
    assert_has(&factory.read("../lens-prompts"), "It is not kind.");
}

#[test]
#[ignore = "needs ../shared"]
fn a_bundle_with_a_roles_review_satisfies_the_published_schema() {
    let (_factory, task) = driven("owner", json!({}), &giving("FAIL", "security", "major"));
    let bundle = task.json("close -y --force")["bundle"].take();
    assert_eq!(bundle["review_history"][1]["stage"], "role-lens");
    crate::schemas::assert_valid("run-bundle", &[bundle]);
}

#[test]
fn a_bundle_of_the_first_release_still_verifies_where_a_bench_and_a_role_are_required() {
    let repo = Sandbox::plain();
    let archive = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/cli/released/0.1.0.tar.gz"
    );
    repo.sh(&format!("tar -xzof '{archive}' -C .."));
    let more = "[review]\nrequire = 'PASS'\nmodels = ['x', 'y']\n[roles.second]\n";
    repo.write("belay.toml", repo.read("belay.toml") + more);
    let report = assert_verdict(&repo, "runs/archive/done.json --at done", "ok");
    assert_has(
        &report["remarks"].to_string(),
        "recorded neither who reviewed",
    );
}
