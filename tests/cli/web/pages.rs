//! What each page says.

use super::scene::{OUTPUT, scene};
use super::*;

fn strip(ui: &Ui, run: &str) -> String {
    let page = ui.page(&format!("run?run={run}"));
    between(
        between(&page, "class=\"strip", "</div>")[0],
        "class=\"band ",
        "\"",
    )
    .join(" ")
}

#[test]
fn the_strip_is_green_only_on_content_that_passed() {
    let repo = declaring("! grep -q bad a", "");
    repo.sh("belay start x; echo 1 > a; belay check; echo 2 > a; belay checkpoint; echo bad > a");
    red(&repo, "");
    repo.sh("belay checkpoint; belay rewind 2 --yes");
    assert_eq!(
        strip(&repo.ui(), "x"),
        "unchecked green stale red red red green"
    );
}

#[test]
fn a_pass_of_one_check_among_two_or_of_any_command_is_not_green() {
    let repo = declaring("true", "[checks.lint]\nrun = 'true'");
    repo.sh("belay start x; echo 1 > a; belay check test; echo 2 > a; belay check -- true; echo 3 > a; belay check");
    assert_eq!(strip(&repo.ui(), "x"), "unchecked stale stale green");
}

#[test]
fn a_check_that_fails_on_the_content_it_passed_on_is_not_green() {
    let repo = declaring("test ! -e ../flake", "");
    repo.sh("belay start x; belay check; touch ../flake; belay check || true; rm ../flake; belay check || true");
    assert_eq!(strip(&repo.ui(), "x"), "red");

    let repo = declaring("test ! -e ../flake", "");
    repo.sh("belay start x; belay check; belay checkpoint; touch ../flake; belay check || true; belay start y");
    assert_eq!(strip(&repo.ui(), "x"), "red red");
    repo.error("--run x show last-green", "unknown_step");
}

#[test]
fn a_run_its_receipts_and_its_reviews() {
    let repo = scene();
    let ui = repo.ui();
    let run = ui.page("run?run=mend");
    for said in [
        "Prompt to codex",
        "Slices may be empty.",
        "Check test failed",
        "FAIL in round 1",
        "PASS in round 2",
        "+4 −1",
        "not checked out now",
    ] {
        assert_has(&words(&run), said);
    }
    assert_eq!(strip(&ui, "mend"), "green stale stale red green green");
    assert_has(&ui.page("rewind?run=mend&step=1"), "holds other work");
    let receipts = between(&run, "href=\"receipt?", "\"");
    let failed = ui.page(&format!("receipt?{}", receipts[1]));
    assert_eq!(
        between(&failed, "<li class=\"card\"><b>", "<"),
        ["Bytes", "Inputs", "Replay", "Proof", "Producer"]
    );
    assert_has(&words(&failed), "Inputsmismatch");
    assert!(failed.find("z &lt;img").unwrap() < failed.find("a_passes").unwrap());
    assert_has(
        &failed,
        &format!(
            "<span class=\"fg1\">red</span> <span class=\"fg2 bold\">green</span> \\u{{1b}}]0;title\\u{{7}}{OUTPUT}"
        ),
    );

    let reviews = between(&run, "href=\"review?", "\"");
    let first = words(&ui.page(&format!("review?{}", reviews[1])));
    for said in [
        "items[items.len()]It reads past the end.",
        "b disputed it at first: I looked.a defends: An index starts at 0.",
        "1 majorraised itagreesno vote",
        "Degraded: ",
        "Ranking and cost",
        "$0.0",
    ] {
        assert_has(&first, said);
    }
    assert_has(
        &ui.page(&format!("review?{}", reviews[0])),
        "Fixed since the last round",
    );
}

#[test]
fn a_diff_is_highlighted_and_a_rewind_is_only_previewed() {
    let repo = Sandbox::repo();
    repo.sh("echo 'let n = 1;' > x.rs; belay start x; echo 'let n = 22;' > x.rs; belay checkpoint; echo new > c; belay checkpoint");
    let ui = repo.ui();
    let diff = ui.page("diff?run=x&from=1&to=2");
    assert_has(
        &diff,
        "<span class=\"k\">let</span> n = <mark><span class=\"n\">22</span></mark>;",
    );
    assert_lacks(&diff, ">new<");

    let preview = ui.page("rewind?run=x&step=1");
    assert_has(&words(&preview), "deletecrevertx.rs");
    assert_eq!(
        (
            repo.read("c").as_str(),
            repo.json("list")[0]["step"].as_u64()
        ),
        ("new\n", Some(3))
    );
    let command = between(&preview, "<div class=\"command\"><code>", "<")[0];
    repo.at("..").sh(&format!("{command} --yes"));
    assert_eq!(
        (repo.read("x.rs").as_str(), repo.exists("c")),
        ("let n = 1;\n", false)
    );
}

#[test]
fn the_archive_is_there_in_a_clone_with_no_store_and_a_forged_bundle_fails() {
    let repo = scene();
    repo.sh("git clone -qb main . ../clone; echo '{' > ../clone/runs/archive/broken.json");
    let clone = repo.at("../clone");
    let ui = clone.ui();
    let archive = words(&ui.page("archive"));
    for said in [
        "Median rounds to PASS2",
        "FAIL → PASS",
        "1 of 1 passed",
        "known for 1 run",
        "broken invalid",
    ] {
        assert_has(&archive, said);
    }
    assert_has(
        &ui.page("bundle?run=mend"),
        "Verified: consistent, not authenticated.",
    );
    clone.sh("rewrite 's/Slices may/Slices must/' runs/archive/mend.json");
    let forged = words(&ui.page("bundle?run=mend"));
    assert_has(&forged, "Failed: corrupt.");
    assert_has(&forged, "unproven");
    for (page, advice) in [
        ("", "belay init"),
        ("runs", "belay init"),
        ("search?q=slices", "Nothing found"),
    ] {
        assert_has(&ui.page(page), advice);
    }
    assert!(!clone.exists(".git/belay"));
}

#[test]
fn a_pass_for_an_earlier_change_is_not_convergence() {
    let council = crate::review::Council::new(|_| None);
    council.review("");
    council.sh("echo later >> lib.rs; git add .; git commit -qm later; belay close --yes");
    let archive = words(&council.ui().page("archive"));
    assert_has(&archive, "stale after 1 round");
    assert_has(&archive, "0 of 1 reviewed got there");
}

#[test]
fn a_gap_in_the_record_is_named() {
    let repo = Sandbox::repo();
    std::fs::File::create(repo.path("huge"))
        .unwrap()
        .set_len(11 << 20)
        .unwrap();
    repo.belay("start x");
    let ui = repo.ui();
    for page in ["run?run=x", "step?run=x&step=1", "diff?run=x"] {
        assert_has(&words(&ui.page(page)), "Not captured:huge");
    }
    repo.write("belay.toml", "[checks");
    let run = words(&ui.page("run?run=x"));
    assert_has(&run, "Unknown: ");
    assert_has(&run, "Steps 1 to 1");
}

#[test]
fn a_timeline_says_which_steps_gc_has_thinned() {
    let repo = declaring("true", "[limits]\nkeep_days = 0");
    repo.sh("belay start x; for n in 1 2 3; do echo $n > a; belay checkpoint; done");
    let page = || words(&repo.ui().page("run?run=x"));
    assert_lacks(&page(), "thinned");
    repo.belay("gc");
    assert_has(&page(), "has thinned the steps up to 3");
}
