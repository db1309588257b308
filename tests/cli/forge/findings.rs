//! What a review leaves open on a forge, and what the sealed bundle says of its reviews.

use serde_json::json;

use super::*;

#[test]
fn a_job_with_an_empty_store_asks_the_council_about_the_open_findings() {
    let served = Served::new(Kind::Github, SOLVE);
    let (number, _) = served.propose("maintainer", "mine", "echo 42 bug > answer");
    served.rig.label(number);
    served.set_author("true");
    served.drive("");
    assert_eq!(served.verdicts(number), ["FAIL"]);

    served.start_afresh();
    served.push("maintainer", "mine", "echo 42 > answer");
    served.drive("");
    let reviews = served.models.calls_in("review");
    let earlier = reviews.last().unwrap().fenced("earlier");
    assert_has(earlier.unwrap_or_default(), "It has a bug.");
    assert_eq!(served.verdicts(number), ["FAIL", "PASS"]);
}

#[test]
fn a_roles_warning_that_was_approved_on_the_forge_is_sealed_as_approved() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    let warns = json!({ "id": "a", "type": "submit_review", "verdict": "WARN", "findings": [] });
    served.add_lens(
        "owner",
        &["submit_review"],
        json!({}),
        &format!("result '{warns}'"),
    );
    served.push_main();
    assert_eq!(served.drive("").ending().1, "review_warns");

    served.belay("answer 2 approve");
    assert_has(&served.belay("answer 2 approve"), "already");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    let person = served.at("../person");
    person.sh("git fetch -q origin belay/issue-1; git checkout -q FETCH_HEAD");
    let verified = person.sh("belay verify runs/archive/*.json --policy origin/main");
    assert_has(&verified, "WARN, approved by a person");
}
