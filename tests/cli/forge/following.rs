//! No merge happens on a combination that was not checked.

use super::*;

on_each_forge!(
    an_answer_to_merge_outlives_a_base_that_moves_and_the_combination_is_checked,
    three_issues_that_touch_one_file_all_land,
    a_pull_request_that_belay_cannot_push_to_is_checked_with_the_base_all_the_same,
);

const NO_POISON: &str = "[checks.sound]\nrun = '! { grep -q 42 answer && test -e poison; }'\n";

fn an_answer_to_merge_outlives_a_base_that_moves_and_the_combination_is_checked(kind: Kind) {
    let served = Served::converged(kind);
    let calls = served.models.calls().len();
    let short = format!("{:.7}", served.head("belay/issue-1"));
    assert_has(&served.told(2), &format!("at {short}:"));
    served
        .rig
        .comment("maintainer", 2, &format!("/belay merge {short}"));
    served.push("maintainer", "main", "echo other > b");
    served.drive("");
    assert!(served.rig.is_merged(2));
    assert_eq!(served.models.calls().len(), calls);
    served.at("../person").sh(
        "git fetch -q; git checkout -q origin/main; belay verify runs/archive/belay-issue-1.json",
    );
    assert_eq!(served.sh("git branch"), "* main");
}

fn three_issues_that_touch_one_file_all_land(kind: Kind) {
    let author = "case $BELAY_INTENT in
        implement) echo 42 ${PWD##*/} > answer;;
        resolve-conflicts) rewrite '/^[<=>]\\{7\\}/d' answer;;
        *) echo $BELAY_INTENT > ${PWD##*/}.txt;; esac";
    let served = Served::new(kind, author);
    served.publish_settings("[drive]\nrounds = 5\nruns = 15\n");
    for title in ["One", "Two", "Three"] {
        served
            .rig
            .label(served.rig.open_issue("maintainer", title, "Add a line."));
    }
    served.drive("");
    let pulls = served.rig.list("pulls");
    let pull_of = |issue: u64| {
        pulls
            .iter()
            .find(|pull| pull["head"]["ref"] == format!("belay/issue-{issue}"))
            .unwrap()["number"]
            .as_u64()
            .unwrap()
    };
    served
        .rig
        .comment("maintainer", pull_of(2), "/belay revise Add a file too.");
    served
        .rig
        .set_status(&served.head("belay/issue-3"), "ci", "failure");
    for issue in 1..=3 {
        served.drive("");
        served.belay(&format!("answer {} merge", pull_of(issue)));
        served.drive("");
        assert!(served.rig.is_merged(pull_of(issue)), "{issue}");
    }
    let main = served.at("../person").sh("git fetch -q; git checkout -q origin/main; belay verify runs/archive > /dev/null; sort answer; cat *.txt");
    assert_eq!(
        main,
        "42 belay-issue-1\n42 belay-issue-2\n42 belay-issue-3\nrevise\nfix-checks"
    );
}

fn a_pull_request_that_belay_cannot_push_to_is_checked_with_the_base_all_the_same(kind: Kind) {
    let served = Served::new(kind, SOLVE);
    served.publish_settings(&format!("{NO_POISON}[forge]\npull_requests = 'all'\n"));
    let (number, head) = served.propose("maintainer", "mine", SOLVE);
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    served.belay(&format!("answer {number} merge"));

    served.push("maintainer", "main", "echo x > poison");
    assert_eq!(served.drive("").ending(), (0, "check_failed"));
    served.push("maintainer", "main", "rm poison; echo 7 > answer");
    served.start_afresh();
    assert_eq!(served.drive("").ending(), (0, "conflict"));
    assert_has(
        &served.told(number),
        "conflicts with the default branch: answer",
    );
    assert!(!served.rig.is_merged(number));

    served.push("maintainer", "main", "echo 0 > answer; echo x > harmless");
    served.drive("");
    assert!(served.rig.is_merged(number));
    assert_eq!(served.head("mine"), head);
}

#[test]
fn a_base_that_moves_at_the_last_moment_stops_the_merge() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.publish_settings(NO_POISON);
    served.drive("");
    served.belay("answer 2 merge");
    let person = served.at("../person");
    person.sh("git pull -q; echo x > poison; git add -A; git commit -qm poison");
    let push = std::sync::Mutex::new(Some(person.command("git")));
    // Belay answers the comment after it has decided to merge.
    served.rig.intercept(move |request, forward| {
        if ends_with("POST", "/comments")(request)
            && let Some(mut git) = push.lock().unwrap().take()
        {
            assert!(git.args(["push", "-q"]).status().unwrap().success());
        }
        Some(forward())
    });
    assert_eq!(served.drive("").ending(), (0, "attempts_exhausted"));
    assert!(!served.rig.is_merged(2));
}

#[test]
fn an_answer_that_is_carried_over_waits_for_the_statuses_that_its_head_had() {
    let served = Served::converged(Kind::Github);
    served
        .rig
        .set_status(&served.head("belay/issue-1"), "ci", "success");
    served.belay("answer 2 merge");
    served.push("maintainer", "main", "echo other > b");
    served.drive("");
    assert!(!served.rig.is_merged(2));
    served
        .rig
        .set_status(&served.head("belay/issue-1"), "ci", "success");
    served.drive("");
    assert!(served.rig.is_merged(2));
}
