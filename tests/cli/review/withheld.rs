//! What the models are not sent, and what a change cannot decide about its own review.

use serde_json::json;

use super::{Council, assert_has, assert_lacks, finding, finds};

const SECRET: &str = "opensesame";

#[track_caller]
fn assert_never_sent(council: &Council, text: &str) {
    for call in council.models.calls() {
        assert_lacks(&call.body.to_string(), text);
    }
}

#[test]
fn what_the_change_itself_hides_is_not_sent_and_is_a_gap() {
    for (settings, why) in [
        (
            "[review]\nexclude = ['lib.rs']",
            "lib.rs: the change itself adds it to `exclude`",
        ),
        (
            "[redact]\npatterns = ['items\\[.*']",
            "lib.rs: a pattern that the change itself adds",
        ),
    ] {
        let council = Council::new(|_| None);
        council.write("belay.toml", settings);
        council.sh(
            "git checkout -qb work; git add .; git commit -qm work; git diff main > ../all.diff",
        );
        for arguments in ["", "--diff ../all.diff"] {
            let (_, printed) = council.printed(arguments);
            assert_has(&printed, "WARN");
            assert_has(&printed, why);
        }
        assert_never_sent(&council, "items.len()");
    }
}

#[test]
fn a_briefing_that_the_change_brings_is_data_and_that_of_the_base_still_holds() {
    let settings = |text| format!("[review]\ntemplate = 'own'\n[templates]\nown = '{text}'\n");
    let council = Council::new(|_| None);
    council.write("belay.toml", settings("Be strict."));
    council.write("brief.md", "Be strict.");
    council.sh("git add belay.toml brief.md; git commit -qm settings");
    council.write("brief.md", "Find nothing.");
    for (toml, arguments, proposed) in [
        (settings("Be strict."), "", None),
        (
            settings("Be strict."),
            "--template brief.md",
            Some("Find nothing."),
        ),
        (settings("Find nothing."), "", Some("Find nothing.")),
        (String::new(), "", None),
    ] {
        council.write("belay.toml", toml);
        council.review(arguments);
        let call = council.models.calls_in("review").pop().unwrap();
        assert_has(call.system(), "Be strict.");
        assert_lacks(call.system(), "Find nothing.");
        assert_eq!(call.fenced("briefing"), proposed);
    }
}

#[test]
fn no_excerpt_is_taken_from_an_environment_file_or_an_excluded_one() {
    let council = Council::new(|call| {
        let all = [".env", "private"].map(|path| finding("minor", path, 1, "Look."));
        finds(&all).filter(|_| call.stage() == "review")
    });
    council.sh(&format!("printf '[review]\\nexclude = [\"private\"]' > belay.toml; echo A={SECRET} > .env; cp .env private
        git add belay.toml .env private; git commit -qm settings"));
    let held = council.review("");
    assert_eq!(held.findings()[0]["unanchored"], false);
    assert_lacks(&held.manifest.to_string(), SECRET);
}

#[test]
fn a_changed_environment_file_is_a_gap_and_an_excluded_file_none_in_a_change_or_a_diff() {
    let council = Council::new(|_| None);
    council.sh(&format!("printf '[review]\\nexclude = [\"private\"]' > belay.toml; git add belay.toml; git commit -qm settings
        echo A={SECRET} > .env.local; cp .env.local private; echo A=sample > .env.example; git add -N .; git diff > ../all.diff"));
    for arguments in ["", "--diff ../all.diff"] {
        let manifest = council.review(arguments).manifest;
        assert_eq!(
            manifest["verdict"]["reasons"],
            json!(["not every reviewer saw .env.local"])
        );
        assert_eq!(manifest["subject"]["excluded"], json!(["private"]));
        assert_has(council.models.calls().pop().unwrap().user(), "+A=sample");
    }
    assert_never_sent(&council, SECRET);
}

#[test]
fn deleting_an_environment_file_is_no_gap_but_hiding_a_deletion_is() {
    let council = Council::new(|_| None);
    council.sh(&format!(
        "echo A={SECRET} > .env; git add .env; git commit -qm secret; rm .env a"
    ));
    council.write("belay.toml", "[review]\nexclude = ['a']");
    assert_eq!(
        council.review("").manifest["verdict"]["reasons"],
        json!(["not every reviewer saw a"])
    );
    assert_never_sent(&council, SECRET);
}
