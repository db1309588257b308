//! `start --ticket` and `review --pr`.

use super::*;

on_each_forge!(
    a_ticket_gives_the_goal,
    a_pull_request_is_reviewed_without_being_checked_out
);

fn a_ticket_gives_the_goal(kind: Kind) {
    let served = Served::with_issue(kind, SOLVE);
    let repo = &served.rig.repo;
    served.belay(&format!("start first --ticket {repo}#1"));
    assert_has_all(&served.belay("resume"), &["Find the answer", "It is 42."]);
    served.belay(&format!(
        "start second --ticket {repo}#1 --goal 'My own words'"
    ));
    assert_lacks(&served.belay("resume"), "Find the answer");
    let output = served
        .belay_command(&format!("start third --ticket {repo}#9"))
        .output()
        .unwrap();
    assert!(output.status.success());
    assert_has_all(
        &String::from_utf8_lossy(&output.stderr),
        &["The ticket gave no goal", "issue #9"],
    );
}

fn a_pull_request_is_reviewed_without_being_checked_out(kind: Kind) {
    let served = Served::new(kind, SOLVE);
    let (number, _) = served.propose("outsider", "gift", "echo 42 bug > answer");
    assert_eq!(served.review(&format!("--pr {number}")).ending().2, "FAIL");
    assert_eq!(
        (served.read("answer").as_str(), served.rig.writes().len()),
        ("0\n", 0)
    );
    for said in [
        "Submitted to the pull request",
        "has this verdict from you already",
    ] {
        assert_has(&served.printed(&format!("--pr {number} --post")).1, said);
    }
    assert_eq!(served.verdicts(number), ["FAIL"]);
    assert_has(&served.refusal("--pr 9", "forge"), "pull request #9");
    served.declare(false);
    assert_has(
        &served.refusal(&format!("--pr {number} --post"), "forge"),
        "write = [",
    );
}

#[test]
fn with_no_forge_known_the_error_says_how_to_declare_one() {
    let served = Served::new(Kind::Github, SOLVE);
    served.sh("git remote set-url origin https://elsewhere.invalid/team/app.git");
    assert_has(&served.refusal("--pr 1", "forge"), "[forges]");
}

#[test]
fn the_examples_of_the_manual_work() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    let (number, _) = served.propose("outsider", "gift", "echo 42 > answer");
    served.set_variable("LOCAL", crate::review::KEY);
    let (ticket, pull) = (format!("{}#1", served.rig.repo), format!("--pr {number}"));
    crate::manual::run_examples(
        "forges.md",
        &served,
        &[("team/app#7", &ticket), ("--pr 12", &pull)],
    );
    assert_eq!(served.verdicts(number), ["PASS"]);
}
