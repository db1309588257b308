//! Starting a check, ending it, and keeping its output.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{assert_has, assert_state, declaring, red, text};
use crate::support::{Sandbox, wait_until};

/// Leaves a grandchild that ignores SIGTERM, and notes its id.
const STUBBORN: &str = r#"sh -c 'trap "" TERM; echo $$ > ~/id; mv ~/id ~/pid; exec sleep 600' &
    until test -e ~/pid; do sleep 0.05; done"#;

fn wait_for_grandchild_to_end(repo: &Sandbox) {
    let pid = repo.read("../pid");
    wait_until("the grandchild ends", || {
        // In a container, nothing may reap it.
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
        stat.is_ok_and(|stat| stat.contains(") Z "))
            || repo.sh(&format!("kill -0 {} || echo gone", pid.trim())) == "gone"
    });
}

#[test]
fn an_ad_hoc_command_runs_where_it_was_given_and_without_a_shell() {
    let repo = Sandbox::repo();
    repo.write("sub/$x y", "found");
    let receipt = &repo.at("sub").json("check -- cat '$x y'")[0];
    assert_eq!(receipt["route"]["kind"], "evaluate-test");
    assert_eq!(receipt["capture"]["state"], "complete");
    assert_eq!(
        repo.json(&format!("show {}", text(&receipt["runId"])))["output"],
        "found"
    );
}

#[test]
fn every_prepare_runs_in_its_folder_before_any_input_is_fingerprinted() {
    let more = "cwd = 'sub'\nprepare = 'echo tidy > x'\n[checks.first]\nrun = 'true'";
    let repo = declaring("grep -q tidy x", more);
    repo.write("sub/x", "messy");
    assert_eq!(repo.json("check").as_array().unwrap().len(), 2);
    assert_state(&repo, "passed", "passed");
    assert_eq!(repo.sh("belay show 1:sub/x"), "messy");
}

#[test]
fn what_cannot_start_is_refused() {
    for (run, more, arguments) in [
        ("no-such-program", "", ""),
        ("./a", "", ""),
        ("true", "cwd = 'nowhere'", ""),
        ("true", "prepare = 'false'", ""),
        ("true", "", "-- no-such-program"),
    ] {
        let repo = declaring(run, more);
        assert_eq!(
            red(&repo, arguments)["capture"]["state"],
            "refused",
            "{run} {more}"
        );
        assert_ne!(repo.json("status")["checks"][0]["state"], "passed");
    }
}

#[test]
fn a_failure_hidden_by_a_later_command_is_never_green() {
    for run in [
        "false | cat",
        "false; echo all tests pass",
        "false\ntrue",
        "kill -9 $$",
    ] {
        let repo = declaring(run, "");
        red(&repo, "");
        assert_eq!(repo.json("status")["checks"][0]["state"], "failed", "{run}");
    }
}

#[test]
fn a_failing_pipeline_is_not_green_where_there_is_no_bash() {
    let repo = declaring("false | true", "[checks.plain]\nrun = 'false || true'");
    repo.sh("ln -s \"$(command -v sh)\" ~/bin/sh");
    assert_eq!(
        repo.sh("PATH=~/bin; belay check plain >&2; belay check test >&2 || echo $?"),
        "1"
    );
}

#[test]
fn a_timeout_ends_the_whole_group_and_is_a_failure() {
    let repo = declaring(
        &format!("trap 'exit 0' TERM; {STUBBORN}; wait"),
        "timeout = '2s'",
    );
    red(&repo, "");
    wait_for_grandchild_to_end(&repo);
    assert_state(&repo, "failed", "timed out");
}

#[test]
fn an_interrupt_ends_the_whole_group_and_is_recorded() {
    let later = "[checks.z]\nrun = 'touch ~/later'";
    let repo = declaring(&format!("{STUBBORN}; wait"), later);
    let mut belay = repo
        .belay_command("--json check")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("it runs", || repo.exists("../pid"));
    repo.sh(&format!("kill -INT {}", belay.id()));
    assert_eq!(belay.wait().unwrap().code(), Some(1));
    wait_for_grandchild_to_end(&repo);
    assert_state(&repo, "failed", "was interrupted");
    assert!(!repo.exists("../later"));
}

#[test]
fn what_a_check_leaves_running_ends_with_it() {
    let repo = declaring(STUBBORN, "");
    repo.belay("check");
    wait_for_grandchild_to_end(&repo);
}

#[test]
fn output_is_live() {
    let repo = declaring(
        "echo early; until test -e ~/seen; do sleep 0.05; done",
        "timeout = '60s'",
    );
    let mut command = repo.belay_command("check");
    let mut belay = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(belay.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "early");
    repo.write("../seen", "");
    assert!(belay.wait().unwrap().success());
}

#[test]
fn output_over_the_cap_loses_its_middle_says_so_and_stays_fresh() {
    let repo = declaring(
        "echo first; dd if=/dev/zero bs=1048576 count=33 2>/dev/null; echo last",
        "",
    );
    repo.sh("belay check > /dev/null");
    let checkpoint = repo.json("checkpoint");
    let kept = repo
        .at(".git/belay")
        .read(text(&checkpoint["fingerprint"]["testRef"]));
    assert!(kept.starts_with("first\n") && kept.ends_with("last\n"));
    assert!(kept.contains("[belay: 1048587 bytes were cut here]"));
    assert_eq!(
        repo.json("check --if-stale")[0]["capture"]["state"],
        "partial"
    );
    assert_state(&repo, "passed", "passed");
}

#[test]
fn a_closed_stdout_never_turns_red_into_success() {
    let repo = declaring("echo output; false", "");
    for arguments in [
        "check",
        "--json check",
        "check --if-stale",
        "--json check unknown",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = repo
            .belay_command(arguments)
            .stdout(writer)
            .output()
            .unwrap();
        assert!(
            matches!(output.status.code(), Some(1 | 64)),
            "{arguments}: {output:?}"
        );
    }
    assert_eq!(repo.json("show test")["output"], "output\n");
}

#[test]
fn test_ref_has_the_raw_output_and_show_keeps_it_harmless() {
    let repo = declaring(r"printf '\033]0;title\007\033[2Jout\n'; echo err >&2", "");
    repo.belay("check");
    let checkpoint = repo.json("checkpoint");
    let raw = repo
        .at(".git/belay")
        .read(text(&checkpoint["fingerprint"]["testRef"]));
    assert_eq!(raw, "\x1b]0;title\x07\x1b[2Jout\nerr\n");
    let shown = repo.belay("show test");
    assert_has(&shown, "\\u{1b}]0;title\\u{7}out\nerr\n");
    assert!(!shown.contains('\x1b'));
}

#[test]
fn a_recorded_program_gets_an_agent_receipt() {
    let repo = Sandbox::repo();
    let recording = repo.json("run -- sh -c 'echo 1 > a'");
    let receipt = &repo.json(&format!("show {}", text(&recording["receipt"])))["receipt"];
    assert_eq!(receipt["route"]["kind"], "agent");
    assert_eq!(
        receipt["links"]["tree"],
        repo.sh("git rev-parse HEAD^{tree}")
    );
}

#[test]
fn a_check_with_a_colon_in_its_name_can_be_shown() {
    let repo = declaring("true", "[checks.'run:unit']\nrun = 'echo unit'");
    repo.belay("check");
    assert_eq!(repo.json("show run:unit")["output"], "unit\n");
}

#[test]
#[ignore = "needs strace"]
fn three_checks_examine_each_file_four_times() {
    let repo = declaring(
        "true",
        "[checks.lint]\nrun = 'true'\n[checks.types]\nrun = 'true'",
    );
    // Old enough for git's index to vouch for it, so that it is not read.
    repo.sh("echo 1 > still; touch -t 202001010000 still; sleep 0.1; git add .; git commit -qm still; belay check");
    repo.sh("strace -f -o ../trace -e trace=%stat,%lstat,%fstat belay check");
    assert_eq!(repo.read("../trace").matches("still\"").count(), 4);
}
