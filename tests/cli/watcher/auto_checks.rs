//! Checks that run by themselves.

use super::*;

/// A TAP runner with a test for each of `a` and `b`, which fails once its file says "bad". It leaves
/// a line in HOME for each execution, and counts those of one checkout in an ignored file.
const RUNNER: &str = r#"echo >> runs.cache; echo "$(wc -l < runs.cache) $PWD" >> $HOME/executions
test ! -e $HOME/hold || { touch $HOME/held; while test -e $HOME/hold; do sleep 0.05; done; }
echo 'TAP version 13'; echo 1..2; n=0; status=0
for file in a b; do n=$((n + 1))
  if grep -q bad $file; then status=1; printf 'not ok %s - test_%s\n  ---\n  message: %s is bad\n  ...\n' $n $file $file; else echo "ok $n - test_$file"; fi
done; exit $status
"#;

fn with_auto_check() -> Sandbox {
    let repo = watched_repo();
    repo.write("test.sh", RUNNER);
    repo.write(
        "belay.toml",
        "[checks.test]\nrun = 'sh test.sh'\nauto = true\n",
    );
    repo.sh("echo '*.cache' > .gitignore; git add -A; git commit -qm tests");
    repo
}

/// Allows the check, and leaves no trace of that execution in the worktree or in HOME.
fn allowed() -> Sandbox {
    let repo = with_auto_check();
    assert_has(&repo.belay("check"), "runs by itself");
    assert_lacks(&repo.belay("check"), "runs by itself");
    repo.sh("rm runs.cache ~/executions");
    repo
}

#[track_caller]
fn wait_for_state(repo: &Sandbox, state: &str) {
    wait_until(state, || repo.check_state() == state);
}

/// What the agent hears with one of its next tools.
#[track_caller]
fn news(chat: &Chat) -> String {
    let mut heard = None;
    wait_until("the agent is told", || {
        heard = chat.shell("true").context();
        heard.is_some()
    });
    heard.unwrap()
}

/// Gives the watcher the time to start a check, and asserts that it has not.
#[track_caller]
fn assert_nothing_runs(chat: &Chat) {
    chat.place.sh("rm -f ~/executions");
    chat.edit("a", "untested");
    chat.place.sh("sleep 2; test ! -e ~/executions");
}

#[test]
fn a_new_failure_reaches_the_agent_once_with_its_test_step_and_message() {
    let repo = allowed();
    let chat = watched_chat(&repo);
    chat.shell("echo bad > a");
    let step = repo.step_count();
    let heard = news(&chat);
    for part in [
        "test_a: a is bad",
        &format!("Step {step} broke it"),
        "echo bad > a",
    ] {
        assert_has(&heard, part);
    }
    chat.edit("other", "1");
    wait_for_state(&repo, "failed");
    assert_eq!(chat.shell("true").context(), None);
    assert_has(&chat.stop().unwrap(), "test_a");
}

#[test]
fn a_pass_is_an_ordinary_receipt_and_the_worktree_is_untouched() {
    let repo = allowed();
    let chat = watched_chat(&repo);
    for version in ["1", "2"] {
        chat.edit("a", version);
        wait_for_state(&repo, "passed");
    }
    assert_eq!(chat.stop(), None);
    assert_eq!(repo.sh("git status --short --ignored"), " M a");
    // The baseline and both executions share one checkout, with its cache.
    assert_eq!(repo.sh("sed 's/ .*//' ~/executions"), "1\n2\n3");
    wait_until("the step is green", || {
        repo.sh("belay show last-green:a") == "2"
    });
    repo.sh("git commit -qam work; belay close --yes; belay verify runs/archive/*.json --require bytes,inputs,proof");
    assert_eq!(repo.sh("wc -l < ~/executions"), "3");
}

#[test]
fn newer_work_replaces_a_waiting_run_and_the_step_is_found_among_several() {
    let repo = allowed();
    let chat = watched_chat(&repo);
    repo.sh("touch ~/hold");
    chat.edit("a", "1");
    wait_until("the baseline runs", || repo.exists("../held"));
    chat.edit("a", "2");
    chat.edit("b", "bad");
    let step = repo.step_count();
    chat.edit("a", "3");
    chat.edit("a", "4");
    repo.sh("rm ~/hold");
    assert_has(&news(&chat), &format!("Step {step} broke it"));
    assert_eq!(
        repo.belay("export receipts")
            .matches("\"kind\":\"evaluate")
            .count(),
        4
    );
}

#[test]
fn a_test_that_failed_before_the_run_is_no_news() {
    let repo = allowed();
    repo.sh("echo bad > b; git commit -qam old; belay start later");
    let chat = watched_chat(&repo);
    chat.edit("a", "1");
    wait_for_state(&repo, "failed");
    assert_eq!((chat.shell("true").context(), chat.stop()), (None, None));
    chat.edit("a", "bad");
    let heard = news(&chat);
    assert_has(&heard, "test_a");
    assert_lacks(&heard, "test_b");
}

#[test]
fn only_a_definition_that_a_person_has_run_here_runs_by_itself() {
    let repo = with_auto_check();
    let chat = repo.chat(Agent::ClaudeCode);
    let call = chat.shell_call("check");
    let script = format!(
        "{}; belay check > ~/said; {}",
        chat.sending(Event::Before(&call)),
        chat.sending(Event::After(&call, 0))
    );
    chat.process(&script).output().unwrap();
    assert_lacks(&repo.read("../said"), "by itself");
    let chat = watched_chat(&repo);
    assert_nothing_runs(&chat);
    assert_has(&repo.watcher_findings(), "does not run by itself yet");

    repo.sh("git checkout -q a; belay check; git clone -q . ../clone; rewrite 's/test.sh/test.sh -x/' belay.toml");
    assert_nothing_runs(&chat);
    repo.sh("mkdir -m 700 ../clone/.git/belay; touch ../clone/.git/belay/hooks-enabled");
    assert_nothing_runs(&repo.at("../clone").chat(Agent::Codex).asked("Go on"));
}

#[test]
fn a_check_that_cannot_work_in_a_scratch_checkout_gives_no_result() {
    for (script, why) in [
        ("test -e build/output", "does not work"),
        ("echo formatted > b", "it changes b"),
    ] {
        let repo = with_auto_check();
        repo.write("test.sh", script);
        repo.sh("echo build > .gitignore; mkdir build; touch build/output; git commit -qam other; belay check || true; git checkout -q b");
        watched_chat(&repo).edit("a", "1");
        wait_until("doctor says why", || repo.watcher_findings().contains(why));
        assert_eq!(repo.check_state(), "stale");
    }
}

#[test]
fn a_result_in_the_worktree_outweighs_it_and_is_no_flakiness() {
    let repo = allowed();
    repo.write("test.sh", "! grep -q new a || test -e build/output");
    repo.sh("echo build > .gitignore; mkdir build; touch build/output; git commit -qam other; belay start later");
    watched_chat(&repo).edit("a", "new");
    wait_for_state(&repo, "failed");
    repo.belay("check");
    assert_eq!(repo.check_state(), "passed");
}

#[test]
fn a_running_check_ends_with_the_watcher() {
    let repo = allowed();
    repo.sh("touch ~/hold");
    watched_chat(&repo).edit("a", "1");
    wait_until("the baseline runs", || repo.exists("../held"));
    repo.belay("uninstall --yes");
    assert_eq!(repo.sh("find ~ -maxdepth 1 -name 'belay-scratch*'"), "");
}

/// A repository whose allowed check runs `script`, after `first`.
fn allowed_with(script: &str, first: &str) -> Sandbox {
    let repo = with_auto_check();
    repo.write("test.sh", script);
    repo.sh(&format!(
        "{first}; git add -A; git commit -qm other; belay check"
    ));
    repo
}

#[test]
fn it_sees_what_the_check_would_see_in_the_worktree() {
    for (script, first, breaking) in [
        (
            "! grep -q bad copy.cache",
            "echo \"prepare = 'cp a copy.cache'\" >> belay.toml",
            "echo bad > a",
        ),
        (
            "! grep -q bad settings",
            "echo settings >> .gitignore; echo good > settings",
            "echo bad > settings; echo 2 > b",
        ),
        (
            "! git ls-files | grep -q bad",
            "true",
            "touch bad; git add bad",
        ),
    ] {
        let repo = allowed_with(script, first);
        let chat = watched_chat(&repo);
        chat.edit("b", "1");
        wait_for_state(&repo, "passed");
        chat.shell(breaking);
        wait_for_state(&repo, "failed");
    }
}

#[test]
fn an_agents_command_in_the_background_allows_nothing() {
    let repo = with_auto_check();
    let chat = repo.chat(Agent::ClaudeCode);
    let call = chat.shell_call("check");
    let [before, after] =
        [Event::Before(&call), Event::After(&call, 0)].map(|event| chat.sending(event));
    chat.process(&format!("{before}; {after}; belay check > ~/said; true"))
        .output()
        .unwrap();
    assert_has(&repo.read("../said"), "passed");
    assert_lacks(&repo.read("../said"), "by itself");
}

#[test]
fn it_has_the_environment_of_the_agent_that_was_prompted_last() {
    let repo = allowed_with("test -n \"$SKIP\" || ! grep -q bad a", "true");
    let earlier = repo.chat(Agent::Codex);
    earlier
        .process(&format!(
            "export SKIP=1; {}; true",
            earlier.sending(Event::Prompt("Go on"))
        ))
        .output()
        .unwrap();
    let first = repo.watcher();
    let chat = repo.chat(Agent::ClaudeCode).asked("Go on");
    wait_for_end(first);
    chat.edit("a", "bad");
    wait_for_state(&repo, "failed");
}

#[test]
fn the_agent_hears_of_each_break_of_its_own_that_still_stands() {
    let repo = allowed();
    let chat = watched_chat(&repo);
    chat.edit("a", "good");
    wait_for_state(&repo, "passed");
    chat.edit("a", "bad");
    assert_has(&news(&chat), "test_a");
    chat.edit("a", "good");
    repo.sh("sleep 1");
    chat.edit("a", "bad again");
    assert_has(&news(&chat), "test_a");

    chat.edit("b", "bad");
    wait_until("both fail", || repo.belay("status").contains("test_b"));
    assert_eq!(
        chat.shell("printf good > a; git checkout -q b").context(),
        None
    );
    repo.write("b", "bad, and the person's");
    wait_until("it has run", || repo.belay("status").contains("test_b"));
    assert_eq!(chat.shell("sleep 0.5").context(), None);
}

#[test]
fn it_gives_way_to_any_other_run_of_the_tests() {
    let script = "mkdir ~/port || exit 1; trap 'rm -r ~/port' EXIT; trap exit TERM\ncase $PWD in *scratch*) sleep 600 & wait;; esac";
    for command in ["sh test.sh", "belay check"] {
        let repo = allowed_with(script, "true");
        let chat = watched_chat(&repo);
        chat.edit("a", "1");
        wait_until("it runs", || repo.exists("../port"));
        chat.shell(command);
        assert_eq!(repo.check_state(), "passed");
    }
}
