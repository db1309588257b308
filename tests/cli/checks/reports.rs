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
fn a_report_that_is_missing_or_left_by_an_earlier_execution_is_no_pass() {
    let repo = declaring("true", "junit = 'out.xml'");
    assert_has(text(&red(&repo, "")["note"]), "out.xml was not written");
    repo.write("out.xml", "<testsuite><testcase name='old'/></testsuite>");
    let note = "out.xml is left from an earlier execution";
    assert_has(text(&red(&repo, "")["note"]), note);
    assert!(tests(&repo).is_empty());
    assert_state(&repo, "failed", "left no usable report");
    repo.error("close --yes", "checks_not_passing");
}

#[test]
fn a_bad_report_is_no_pass_and_does_not_make_a_later_one_flaky() {
    let repo = reporting("", "");
    for (report, why) in [
        (
            b"<testsuite>\n<testcase name='x'/>".to_vec(),
            "out.xml is malformed at line 2",
        ),
        (Vec::new(), "out.xml is malformed"),
        (b"<html/>".to_vec(), "out.xml starts with <html>"),
        (b"<testsuite tests='3'/>".to_vec(), "out.xml has no tests"),
        (
            vec![b' '; 33 << 20],
            "out.xml is not a file of at most 32 MiB",
        ),
    ] {
        repo.write("../report", report);
        assert_has(text(&red(&repo, "")["note"]), why);
    }
    repo.write("../report", suite(GOOD));
    repo.belay("check");
    assert_state(&repo, "passed", "1 test");
}

const GOOD: &str = "<testcase classname='c' name='t'/>";
const BAD: &str = "<testcase classname='c' name='t'><failure/></testcase>";

fn suite(cases: &str) -> String {
    format!("<testsuite name='s'>{cases}</testsuite>")
}

#[test]
fn failures_that_only_the_totals_show_fail_the_check() {
    for report in [
        format!("<testsuite name='s' tests='3' failures='2'>{GOOD}</testsuite>"),
        format!("<testsuite name='s' errors='1'>{GOOD}</testsuite>"),
        format!(
            "<testsuites name='s' failures='1'>{}</testsuites>",
            suite(GOOD)
        ),
    ] {
        let repo = reporting(&report, "");
        red(&repo, "");
        assert_eq!(tests(&repo), ["c::t passed", "s failed"], "{report}");
    }
}

#[test]
fn a_test_that_passed_on_a_retry_passes_and_is_named() {
    let marked = "<testcase classname='c' name='t'><flakyFailure/><flakyError/></testcase>";
    for report in [
        // Gradle and gotestsum.
        format!("<testsuite failures='2'>{BAD}{BAD}{GOOD}</testsuite>"),
        suite(&format!("{BAD}{GOOD}{GOOD}")),
        // Surefire and nextest. Some releases of Surefire count each attempt.
        format!("<testsuite failures='1' errors='1'>{marked}</testsuite>"),
        format!("<testsuite name='pytest'>{GOOD}{GOOD}</testsuite>"),
    ] {
        let repo = reporting(&report, "");
        assert_has(&repo.belay("check"), "flaky, passed only on a retry: c::t");
        assert_eq!(tests(&repo), ["c::t passed"], "{report}");
        assert_state(&repo, "passed", "1 test, 1 flaky");
    }
}

#[test]
fn a_failure_is_not_made_good_by_a_namesake_or_an_earlier_pass() {
    let with = |case: &str, attribute| case.replace("name='t'", &format!("name='t' {attribute}"));
    let skipped = "<testcase classname='c' name='t'><skipped/></testcase>";
    for report in [
        suite(&format!("{GOOD}{BAD}")),
        format!("<testsuite failures='2'>{BAD}{GOOD}</testsuite>"),
        suite(&format!("{BAD}{GOOD}{BAD}")),
        suite(&format!("{BAD}{skipped}")),
        format!("<testsuite name='pytest'>{GOOD}{GOOD}{BAD}</testsuite>"),
        format!("<testsuites>{}{}</testsuites>", suite(BAD), suite(GOOD)),
        suite(&(with(BAD, "file='a'") + &with(GOOD, "file='b'"))),
        suite(&(with(BAD, "line='1'") + &with(GOOD, "line='9'"))),
        suite(&(with(BAD, "failure='as Node says it'") + GOOD)),
        suite(&format!("{BAD}{GOOD}").replace("classname='c'", "")),
        format!(
            "<testsuites name='jest tests'>{}</testsuites>",
            suite(&format!("{BAD}{GOOD}"))
        ),
        suite("<testcase classname='c' name='t'><failure/><rerunFailure/></testcase>"),
    ] {
        let repo = reporting(&report, "");
        red(&repo, "");
        assert!(
            tests(&repo).iter().any(|test| test.ends_with("t failed")),
            "{report}"
        );
    }
    let repo = reporting(suite(&format!("{BAD}{GOOD}")), "false");
    red(&repo, "");
    assert_eq!(tests(&repo), ["c::t failed", "c::t passed"]);
}

#[test]
fn globs_folders_and_lists_give_every_new_report() {
    for junit in [
        "'out/*/TEST-*.xml'",
        "'out'",
        "'**/TEST-*.xml'",
        "['out/a/TEST-1.xml', 'out/b/', 'out/*/*.xml']",
    ] {
        let repo = declaring("cp -R ~/reports/. out", &format!("junit = {junit}"));
        repo.write("out/b/TEST-gone.xml", suite(BAD));
        repo.write("../reports/a/TEST-1.xml", suite(BAD));
        repo.write("../reports/b/TEST-2.xml", suite(GOOD));
        assert_has(text(&red(&repo, "")["note"]), "not read: 1 report");
        assert_eq!(tests(&repo), ["c::t failed", "c::t passed"], "{junit}");

        repo.write("a", "mended");
        repo.write("../reports/a/TEST-1.xml", suite(GOOD));
        repo.sh("belay check; git add .; git commit -qm work; belay close --yes; belay verify");
    }
}

#[test]
fn each_entry_and_each_file_must_be_a_good_report() {
    let repo = declaring(
        "cp -R ~/reports/. out",
        "junit = ['out/unit', 'out/e2e.xml']",
    );
    repo.write(".gitignore", "out");
    repo.write("../reports/unit/a.xml", suite(GOOD));
    repo.write("../reports/unit/summary.xml", "<failsafe-summary/>");
    assert_has(text(&red(&repo, "")["note"]), "out/e2e.xml was not written");
    repo.write("../reports/e2e.xml", suite(GOOD));
    repo.write("../reports/unit/b.xml", "<testsuite><testc");
    assert_has(text(&red(&repo, "")["note"]), "out/unit/b.xml is malformed");
    repo.write("../reports/unit/b.xml", "<testsuite tests='0'/>");
    assert_has(&repo.belay("check"), "2 tests");
}

#[test]
fn junit_cannot_take_source_files_out_of_the_tree() {
    for junit in ["'.'", "'**/*.xml'", "'src/main.rs'", "[]"] {
        let repo = declaring("true", &format!("junit = {junit}"));
        assert_has(&repo.error("check", "invalid_config"), "junit");
    }
    let repo = declaring("cp ~/report app/out.xml", "junit = 'app'");
    repo.write("../report", suite(GOOD));
    repo.write("app/pom.xml", "<project/>");
    let missing = &red(&repo, "")["capture"]["missing"][0];
    assert_has(text(missing), "app/pom.xml: `junit` matches it");
}

#[test]
fn skipping_every_test_is_no_pass_and_does_not_make_a_later_one_flaky() {
    let repo = declaring("cp ../report r.xml", "junit = 'r.xml'");
    let skipped = "<testcase name='x'><skipped/></testcase>";
    repo.write("../report", format!("<testsuite>{skipped}</testsuite>"));
    assert_has(&repo.sh("! belay check"), "ran no test");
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
        "one of the steps 2 to 3 broke it",
    );
}

#[test]
fn bisect_does_not_blame_a_step_that_only_left_no_report() {
    let repo = declaring("cp a r.xml", "junit = 'r.xml'");
    let failed = "<testcase name='x'><failure/></testcase>";
    for report in [suite(GOOD), String::new(), suite(failed)] {
        repo.write("a", report);
        repo.step();
    }
    assert_has(
        &repo.sh("! belay bisect test"),
        "one of the steps 2 to 3 broke it",
    );
}
