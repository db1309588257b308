//! From a labelled issue or pull request to its merge.

use serde_json::json;

use super::*;

on_each_forge!(
    a_labelled_issue_is_reviewed_fixed_and_on_an_answer_merged_with_its_bundle,
    a_persons_pull_request_is_judged_and_never_edited_without_the_label,
    a_protected_change_reaches_no_branch_until_it_is_approved,
);

pub fn a_labelled_issue_is_reviewed_fixed_and_on_an_answer_merged_with_its_bundle(kind: Kind) {
    let served = Served::with_issue(kind, TWO_TRIES);
    let rig = &served.rig;
    rig.open_issue("maintainer", "Something else", "");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.intents(), "implement fix-findings");
    assert_has_all(
        &served.read("../prompts"),
        &["Find the answer", "It is 42.", "It has a bug."],
    );

    let (pull, head) = (rig.get("pulls/3"), served.head("belay/issue-1"));
    assert_eq!(pull["title"], "Find the answer");
    assert_eq!(served.verdicts(3), ["FAIL", "PASS"]);
    let first = &rig.list("pulls/3/reviews")[0];
    let remark = rig.get(&format!("pulls/3/reviews/{}/comments", first["id"]))[0].take();
    let line = if kind == Kind::Github {
        "line"
    } else {
        "position"
    };
    assert_eq!(
        (&remark["path"], &remark[line]),
        (&json!("answer"), &json!(1))
    );
    assert_has(text(&remark["body"]), "**major**: It has a bug.");
    assert_eq!(
        rig.statuses(text(&first["commit_id"])),
        ["pending", "failure"]
    );
    assert_eq!(rig.statuses(&head).last().unwrap(), "success");
    assert_eq!(rig.labels(3), [NEEDS_YOU]);
    assert_has(&served.told(1), "the work goes on in #3");
    assert_has_all(
        &served.told(3),
        &["have passed", &format!("/belay merge {head}")],
    );
    assert_eq!(rig.comments(2), [""; 0]);
    let resolved = rig
        .writes()
        .into_iter()
        .filter(|write| write.ends_with("graphql"));
    assert_eq!(resolved.count(), usize::from(kind == Kind::Github));

    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(rig.writes(), [""; 0], "its own comments are no activity");
    assert_has(
        &served.belay("next"),
        &format!("belay answer 3 merge --seen {head:.12}"),
    );
    served.belay(&format!("answer 3 merge --seen {head:.12}"));
    assert!(!rig.is_merged(3));
    assert_eq!(served.drive("").exit, 0);
    assert!(rig.is_merged(3));
    assert_eq!(rig.labels(3), [""; 0]);

    let person = served.at("../person");
    assert_eq!(person.sh("git pull -q; cat answer"), "42");
    let path = "runs/archive/belay-issue-1.json";
    let bundle: Value = serde_json::from_str(&person.read(path)).unwrap();
    assert_eq!(bundle["review_history"][0]["rounds"], 2);
    person.belay(&format!("verify {path} --replay --yes"));
    wait_until("the issue is closed", || {
        rig.get("issues/1")["state"] == "closed"
    });
    assert_eq!(
        column(&served.drive("").feed["items"], "reason"),
        ["not_ready"]
    );
}

fn a_persons_pull_request_is_judged_and_never_edited_without_the_label(kind: Kind) {
    let served = Served::new(kind, SOLVE);
    let (number, first) = served.propose("maintainer", "mine", "echo 42 bug > answer");
    assert_eq!(served.drive("").ending(), (0, "not_served"));
    assert_eq!(served.rig.writes(), [""; 0]);

    served.publish_settings("[forge]\npull_requests = 'all'\n");
    assert_eq!(served.drive("").ending(), (0, "findings_open"));
    assert_eq!(served.rig.statuses(&first).last().unwrap(), "failure");
    let second = served.push("maintainer", "mine", SOLVE);
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.verdicts(number), ["FAIL", "PASS"]);
    assert_eq!(
        (served.head("mine"), served.intents()),
        (second, String::new())
    );

    let broken = served.push("maintainer", "mine", "echo 41 > answer");
    assert_eq!(served.drive("").ending(), (0, "check_failed"));
    assert_eq!(served.rig.labels(number), [""; 0]);
    served.rig.label(number);
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.intents(), "fix-checks");
    served.at("../person").sh(&format!(
        "git fetch -q origin mine; git merge-base --is-ancestor {broken} FETCH_HEAD"
    ));
}

fn a_protected_change_reaches_no_branch_until_it_is_approved(kind: Kind) {
    let author =
        format!("{SOLVE}; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml");
    let served = Served::with_issue(kind, &author);
    assert_eq!(served.drive("").ending(), (0, "protected_path"));
    let parked = served.head("refs/belay/parked/1");
    assert_eq!((served.head("belay/issue-1").len(), parked.len()), (0, 40));
    assert_has_all(
        &served.told(1),
        &[
            ".github/workflows/ci.yml",
            &format!("/belay approve {parked}"),
        ],
    );

    served.start_afresh();
    served
        .rig
        .comment("outsider", 1, &format!("/belay approve {parked}"));
    served.rig.comment(
        "maintainer",
        1,
        &format!("/belay approve {}", "0".repeat(40)),
    );
    assert_eq!(served.drive("").ending(), (0, "protected_path"));
    served
        .rig
        .comment("maintainer", 1, &format!("/belay approve {parked}"));
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.intents(), "implement");
    assert_eq!(served.rig.labels(1), ["belay"]);
}

#[test]
fn an_author_that_changes_nothing_opens_no_pull_request() {
    let served = Served::with_issue(Kind::Github, "true");
    assert_eq!(served.drive("").ending(), (0, "empty_diff"));
    assert_eq!(
        (
            served.rig.list("pulls").len(),
            served.head("belay/issue-1").len()
        ),
        (0, 0)
    );
    assert_eq!(served.rig.labels(1), ["belay", NEEDS_YOU]);
    served.set_author(SOLVE);
    served.belay("answer 1 renew_allowance");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
}

#[test]
fn a_hold_and_a_removed_label_stop_the_work() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.belay("answer 1 hold");
    assert_eq!(served.rig.comments(1), ["/belay hold"]);
    assert_eq!(served.drive("").ending(), (0, "human_hold"));
    served
        .rig
        .comment("maintainer", 1, "`/belay end_hold`\r\n\r\nGo on.");
    served.belay("answer 1 close");
    assert_eq!(served.drive("").ending(), (0, "not_ready"));
    assert_eq!(served.intents(), "");
    served.belay("answer 1 admit");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
}

#[test]
fn nothing_is_pushed_for_an_issue_that_was_closed_while_its_author_worked() {
    let served = Served::with_issue(
        Kind::Github,
        &format!("touch $HOME/began; until [ -e $HOME/go ]; do sleep 0.05; done; {SOLVE}"),
    );
    let driver = served.start_until("", "began");
    served
        .rig
        .call("maintainer", "PATCH issues/1", json!({ "state": "closed" }));
    served.rig.requests();
    served.write("../go", "");
    assert_eq!(Driven::of(driver).feed["items"], json!([]));
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn a_closed_pull_request_is_not_opened_again() {
    let served = Served::converged(Kind::Github);
    served
        .rig
        .call("maintainer", "PATCH issues/2", json!({ "state": "closed" }));
    assert_eq!(served.drive("").ending(), (0, "closed"));
    served.start_afresh();
    assert_eq!(served.drive("").ending(), (0, "closed"));
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn findings_go_into_the_body_where_the_forge_refuses_their_lines() {
    let served = Served::with_issue(Kind::Github, TWO_TRIES);
    let has_remarks = |request: &Request| request.json()["comments"].get(0).is_some();
    served.rig.spoil(
        has_remarks,
        Response::error(422, "Line could not be resolved"),
    );
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_has_all(
        &served.rig.texts("pulls/2/reviews", "body")[0],
        &["answer, line 1", "It has a bug."],
    );
}

#[test]
fn two_drivers_of_one_clone_write_each_thing_once() {
    let served = Served::with_issue(Kind::Github, TWO_TRIES);
    for driver in [served.start(""), served.start("")] {
        assert_eq!(Driven::of(driver).exit, 0);
    }
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.intents(), "implement fix-findings");
    assert_eq!(served.verdicts(2), ["FAIL", "PASS"]);
    assert_has(&served.told(2), "4 jobs");
}

#[test]
fn every_pass_over_a_forge_replays_and_holds_no_title() {
    let served = Served::with_issue(Kind::Github, TWO_TRIES);
    served.drive("");
    let passes = served.belay("export passes");
    assert_has(&passes, "awaiting_merge");
    assert_has_none(&passes, &["Find the answer", "It is 42"]);
    served.write("../passes.jsonl", passes);
    served.belay("replay ../passes.jsonl");
}

#[test]
#[ignore = "needs Gitea and Git LFS"]
fn large_files_are_pushed_with_their_commit() {
    let served = Served::with_issue(Kind::Gitea, &format!("{SOLVE}; echo large > new.bin"));
    served
        .with_outer_path()
        .sh("ln -s $(command -v git-lfs) ../bin; git lfs install; git lfs track '*.bin'");
    served.publish_settings("");
    served.drive("--once");
    let person = served.at("../person");
    assert_eq!(
        person.sh("git fetch -q; git checkout -q belay/issue-1; cat new.bin"),
        "large"
    );
}
