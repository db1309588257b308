//! `belay report`.

use crate::checks::{assert_has, declaring, red};
use crate::hooks::assert_lacks;
use crate::review::{Answer, Call, Council};
use crate::web::scene::{OUTPUT, SECRET_PROMPT, scene};

#[test]
fn it_tells_the_run_in_one_file_without_prompts_or_output_unless_asked() {
    let repo = scene();
    for format in ["html", "markdown"] {
        let report = repo.belay(&format!("report mend --format {format}"));
        for said in [
            "Return the last item",
            "Verified",
            "FAIL",
            "PASS",
            "lib.rs",
            "Slices may be empty.",
            "Fixed since the last round",
        ] {
            assert_has(&report, said);
        }
        for unsaid in [
            SECRET_PROMPT,
            OUTPUT,
            repo.dir.to_str().unwrap(),
            "\u{202e}",
        ] {
            assert_lacks(&report, unsaid);
        }
        let full = repo.belay(&format!(
            "report mend --format {format} --prompts --check-output"
        ));
        assert_has(&full, SECRET_PROMPT);
        assert_has(&full, OUTPUT);
        assert_lacks(&full, "\x1b");
    }
    let html = repo.belay("report mend --prompts --check-output");
    for outside in ["<script", "<img", "http://", "https://", "url(", "@import"] {
        assert_lacks(&html, outside);
    }
    let markdown = repo.belay("report mend --format markdown");
    let (before, notes) = markdown.split_once("## Notes\n\n````text\n").unwrap();
    assert_eq!(
        before.matches("<img").count(),
        before.matches("\\<img").count()
    );
    assert_has(notes, "\n````\n\n## Evidence");

    repo.sh("git clone -qb main . ../clone; cp runs/archive/mend.json ../copy.json");
    for name in ["mend", "runs/archive/mend.json", "../copy.json"] {
        let report = repo
            .at("../clone")
            .belay(&format!("report {name} --format markdown"));
        assert_has(&report, "| check test | **passed** |");
        assert_has(&report, "FAIL → PASS");
    }
    assert!(!repo.exists("../clone/.git/belay"));
}

#[test]
fn a_result_on_other_content_is_not_a_pass() {
    let repo = declaring("grep -q a a", "");
    let state = || {
        repo.belay("report x --format markdown")
            .split("**")
            .nth(1)
            .unwrap()
            .to_owned()
    };
    repo.belay("start x");
    assert_eq!(state(), "unproven");
    repo.belay("check");
    assert_eq!(state(), "passed");
    repo.write("a", "1");
    assert_eq!(state(), "unproven");
    red(&repo, "");
    assert_eq!(state(), "failed");
    repo.sh("git commit -qam one; belay close --force --yes");
    let forced = repo.belay("report x --format markdown");
    assert_has(&forced, "--force");
    assert_lacks(&forced, "**passed**");
}

#[test]
fn work_since_the_close_is_not_reported_as_verified() {
    let repo = declaring("true", "");
    repo.sh("git switch -qc x; echo 1 > a; git commit -qam one; belay check; belay close --yes");
    assert_lacks(
        &repo.belay("report x --format markdown"),
        "since it was closed",
    );
    repo.sh("echo 2 > a; git commit -qam two");
    assert_has(
        &repo.belay("report x --format markdown"),
        "since it was closed",
    );
}

#[test]
fn it_replaces_a_report_and_no_other_file() {
    let repo = declaring("true", "");
    repo.error("report", "no_run");
    repo.belay("start x");
    repo.error("report y", "unknown_run");
    repo.error("report belay.toml", "invalid_document");
    for (name, start) in [
        ("../x.html", "<!DOCTYPE html>"),
        ("../x.md", "<!-- belay report -->\n# x"),
    ] {
        repo.belay(&format!("report --out {name}"));
        let written = repo.json(&format!("report --out {name}"))["path"].take();
        assert_eq!(
            written.as_str(),
            repo.path(name).canonicalize().unwrap().to_str()
        );
        assert!(repo.read(name).starts_with(start));
    }
    assert_has(&repo.error("report --out a", "usage"), "is not a report");
    assert_eq!(repo.read("a"), "a\n");
    repo.error("report --out ../no/such/folder.html", "io");
}

#[test]
fn a_run_that_is_not_checked_out_is_judged_by_its_own_checks() {
    let repo = declaring("true", "");
    repo.sh("git switch -qc x; printf '[checks.lint]\\nrun = \"false\"' >> belay.toml; git commit -qam lint; belay check || true");
    repo.sh("echo 2 > a; git commit -qam later; git switch -q main");
    let report = repo.belay("report x --format markdown");
    for said in [
        "| check lint | **failed** |",
        "| false |",
        "edits belay.toml",
        "Its branch has changed",
    ] {
        assert_has(&report, said);
    }
}

#[test]
fn a_bundle_is_verified_where_a_squash_brought_it_and_says_nothing_of_later_work() {
    let repo = declaring("true", "");
    repo.sh("git switch -qc x; echo 1 > a; git commit -qam one; belay check; belay close --yes");
    repo.sh("git switch -q main; git merge -q --squash x; git commit -qm squashed; echo 2 > b; git commit -qam later");
    repo.sh("git clone -q --no-local --single-branch . ../clone");
    let report = repo.at("../clone").belay("report x --format markdown");
    for said in ["**Verified", "is not in this clone", "since it was closed"] {
        assert_has(&report, said);
    }
}

#[test]
fn what_a_failing_model_said_is_output() {
    let says = |call: &Call| {
        (call.model() == "c").then(|| Answer::Http {
            status: 400,
            headers: Vec::new(),
            body: "private words".to_owned(),
        })
    };
    let council = Council::new(says);
    council.review("");
    let report = council.belay("report");
    assert_has(&report, "c gave no review");
    assert_lacks(&report, "private words");
    assert_has(&council.belay("report --check-output"), "private words");
}
