//! JUnit reports, good and bad.

use super::{assert_has, assert_state, declaring, red, tests, text};
use crate::support::Sandbox;

fn reporting(report: impl AsRef<[u8]>, then: &str) -> Sandbox {
    let repo = declaring(&format!("cp ~/report out.xml; {then}"), "junit = 'out.xml'");
    repo.write("../report", report);
    repo
}

#[test]
fn a_report_gives_each_outcome_and_is_no_input() {
    let repo = reporting(
        "<testsuite><testcase name='x'/><testcase name='y'><skipped/></testcase></testsuite>",
        "",
    );
    repo.sh("belay check; rm out.xml");
    assert_eq!(tests(&repo), ["x passed", "y skipped"]);
    assert_state(&repo, "passed", "2 tests");
}

#[test]
fn a_failure_in_the_report_outweighs_exit_status_zero() {
    for body in [
        "<testcase name='x'><failure/></testcase>",
        "<testcase name='x'><skipped/><error/></testcase>",
        "<testcase name='x'><failure/><skipped/></testcase>",
        "<testcase name='x' status='fail'/>",
        "<error message='cannot be loaded'/>",
    ] {
        let repo = reporting(format!("<testsuite name='x'>{body}</testsuite>"), "");
        red(&repo, "");
        assert_eq!(tests(&repo), ["x failed"], "{body}");
    }
}

#[test]
fn a_report_left_by_an_earlier_execution_is_not_read() {
    let repo = declaring("true", "junit = 'out.xml'");
    assert_has(&repo.belay("check"), "out.xml was not written");
    repo.write("out.xml", "<testsuite><testcase name='old'/></testsuite>");
    assert_has(
        &repo.belay("check"),
        "out.xml is left from an earlier execution",
    );
    assert!(tests(&repo).is_empty());
}

#[test]
fn a_bad_report_is_named_and_the_exit_status_stands() {
    for (report, why) in [
        (
            b"<testsuite>\n<testcase name='x'/>".to_vec(),
            "out.xml is malformed at line 2",
        ),
        (Vec::new(), "out.xml is malformed"),
        (b"<testsuites/>".to_vec(), "out.xml has no tests"),
        (
            vec![b' '; 33 << 20],
            "out.xml is not a file of at most 32 MiB",
        ),
    ] {
        let repo = reporting(report, "grep -q a a");
        repo.sh("echo out.xml > .gitignore");
        assert_has(text(&repo.json("check")[0]["note"]), why);
        repo.write("a", "x");
        assert_has(text(&red(&repo, "")["note"]), why);
    }
}

#[test]
fn skipping_every_test_is_no_pass_and_does_not_make_a_later_one_flaky() {
    let repo = declaring("cp ../report r.xml", "junit = 'r.xml'");
    let skipped = "<testcase name='x'><skipped/></testcase>";
    repo.write("../report", format!("<testsuite>{skipped}</testsuite>"));
    assert_has(&repo.sh("! belay check"), "skipped every test");
    assert_eq!(
        repo.belay_command("verify").output().unwrap().status.code(),
        Some(1)
    );
    repo.error("close --yes", "checks_not_passing");
    repo.write(
        "../report",
        format!("<testsuite>{skipped}<testcase name='y'/></testsuite>"),
    );
    assert_has(&repo.belay("check"), "2 tests, 1 skipped");
    assert_eq!(repo.json("status")["checks"][0]["state"], "passed");
}

#[test]
fn bisect_does_not_blame_a_step_that_only_skipped_the_tests() {
    let repo = declaring("cp a r.xml", "junit = 'r.xml'");
    for inside in ["", "<skipped/>", "<failure/>"] {
        repo.write(
            "a",
            format!("<testsuite><testcase name='x'>{inside}</testcase></testsuite>"),
        );
        repo.step();
    }
    assert_has(
        &repo.sh("! belay bisect test"),
        "skipped every test on step 2",
    );
}
