//! The steps that the watcher takes for hooks, and what happens when it cannot.

use rustix::process::Signal;

use super::*;

/// Has the watcher, and not the hook, take the step of `command`. A busy machine may take some tries.
#[track_caller]
fn served(chat: &Chat, command: &str) {
    wait_until("the watcher serves a hook", || {
        let before = chat.place.events_served();
        chat.shell("true");
        chat.place.events_served() == before + 2
    });
    chat.shell(command);
}

/// Lets git vouch for every file, so that only an event or a full scan shows a change.
fn settle(repo: &Sandbox) {
    repo.sh("sleep 0.05; git update-index -q --refresh || true");
}

#[test]
fn it_records_tools_for_their_hooks() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    served(&chat, "echo 1 > a; mkdir -p new/deep; echo 1 > new/deep/c");
    repo.write("b", "mine");
    chat.edit("a", "2");
    assert_eq!(
        repo.edits(),
        ["claude-code: a new/deep/c", "person: b", "claude-code: a"]
    );
    assert_eq!(repo.gaps(), [""; 0]);
}

#[test]
fn the_hooks_own_secrets_are_redacted() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    served(&chat, "true");
    let watcher = repo.watcher();
    repo.set_variable("LATER_TOKEN", "plainwordsonlyhere");
    served(&chat, "echo plainwordsonlyhere > a");
    assert_eq!(repo.watcher(), watcher);
    assert_has(&repo.belay("log --steps"), "echo ");
    assert_lacks(&repo.belay("log --json"), "plainwordsonlyhere");
}

#[test]
fn settings_that_change_count_at_once() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    served(
        &chat,
        "echo '*.tmp' > ~/ignore; git config core.excludesFile ~/ignore; echo 1 > c.tmp; echo 1 > a",
    );
    served(&chat, "git config --unset core.excludesFile");
    assert_eq!(repo.edits(), ["claude-code: a", "claude-code: c.tmp"]);
}

#[test]
fn a_write_through_a_known_link_is_seen_at_once() {
    let repo = watched_repo();
    repo.sh("ln a ~/link");
    settle(&repo);
    served(&watched_chat(&repo), "echo 1 > ~/link");
    assert_eq!(repo.edits(), ["claude-code: a"]);
}

#[test]
fn a_change_with_no_event_is_found_when_the_turn_ends_and_doctor_says_so() {
    let repo = watched_repo();
    settle(&repo);
    let chat = watched_chat(&repo);
    served(&chat, "ln a ~/link; echo 1 > ~/link");
    chat.stop();
    assert_eq!(repo.belay("show last:a"), "1\n");
    wait_until("doctor reports it", || {
        repo.watcher_findings().contains("made no event: a")
    });
    assert_lacks(&repo.watcher_findings(), "no event");
}

#[test]
fn a_dead_or_suspended_watcher_costs_no_step_and_is_replaced() {
    for fate in [Signal::KILL, Signal::STOP] {
        let repo = watched_repo();
        let chat = watched_chat(&repo);
        served(&chat, "true");
        let (watcher, call) = (repo.watcher(), chat.begin("edit"));
        signal(watcher, fate);
        repo.write("a", "1");
        chat.finish(&call);
        assert_eq!(repo.edits(), ["claude-code: a"]);
        wait_for_end(watcher);
        chat.shell("true");
        assert_ne!(repo.watcher(), watcher);
    }
}

#[test]
fn another_version_of_belay_does_not_use_it() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    served(&chat, "true");
    let served_before = repo.events_served();
    repo.sh("cp $(command -v belay) ~/other");
    let call = chat.shell_call("edit");
    for event in [Event::Before(&call), Event::After(&call, 0)] {
        let mut hook = repo.command(repo.at_home().path("other"));
        hook.args(["hook", "claude-code"]);
        assert_eq!(chat.through(hook, &chat.payload(event)).warning(), None);
        repo.write("a", "1");
    }
    assert_eq!(
        (repo.edits(), repo.events_served()),
        (vec!["claude-code: a".to_owned()], served_before)
    );
}

#[test]
fn only_its_user_can_reach_it_and_nonsense_does_it_no_harm() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    let watcher = repo.watcher();
    assert_eq!(
        repo.sh("find ~/.local/state/belay/watchers ! -type f -perm /077"),
        ""
    );
    let socket = repo.sh("find ~/.local/state/belay/watchers -type s");
    for nonsense in ["", "{\"Run\":\"touch ran\"}\n", "\u{0}\n"] {
        let mut client = std::os::unix::net::UnixStream::connect(&socket).unwrap();
        std::io::Write::write_all(&mut client, nonsense.as_bytes()).unwrap();
    }
    served(&chat, "echo 1 > a");
    assert_eq!(
        (repo.watcher(), repo.edits()),
        (watcher, vec!["claude-code: a".to_owned()])
    );
}

/// Runs a turn with two commands in a mount and user namespace, after `first`. Returns what `doctor`
/// said of the watcher, and the steps.
fn turn_in_a_namespace(repo: &Sandbox, flags: &str, first: &str) -> String {
    let script = format!(
        r#"{first}
        hook() {{ echo "{{\"session_id\": \"s\", \"cwd\": \"$PWD\", \"hook_event_name\": \"$1\", $2}}" | belay hook claude-code > /dev/null; }}
        tool='"tool_name": "Bash", "tool_use_id": "c", "tool_input": {{"command": "edit"}}'
        hook UserPromptSubmit '"prompt": "go"'
        until belay doctor | grep 'each hook scans'; do sleep 0.1; done
        for folder in one two; do hook PreToolUse "$tool"; mkdir -p $folder; echo 1 > $folder/c; hook PostToolUse "$tool"; done
        belay uninstall --here --yes > /dev/null"#
    );
    repo.write("../script", script);
    repo.sh(&format!("unshare {flags} sh -e ../script"))
}

#[test]
#[ignore = "needs user namespaces"]
fn without_enough_watches_each_hook_scans() {
    let repo = watched_repo();
    repo.sh("for n in 1 2 3 4 5 6; do mkdir d$n; echo $n > d$n/f; done; git add -A; git commit -qm folders");
    let said = turn_in_a_namespace(&repo, "-Ur", "echo 5 > /proc/sys/user/max_inotify_watches");
    assert_has(&said, "run out of inotify watches");
    assert_eq!(repo.edits(), ["claude-code: one/c", "claude-code: two/c"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn without_ordered_events_each_hook_scans() {
    let repo = watched_repo();
    let said = turn_in_a_namespace(
        &repo,
        "-Ur",
        "echo 0 > /proc/sys/user/max_inotify_instances",
    );
    assert_has(&said, "no events that come in order");
    assert_eq!(repo.edits(), ["claude-code: one/c", "claude-code: two/c"]);
}

#[test]
#[ignore = "needs root, FUSE and bindfs"]
fn with_a_shared_file_system_inside_each_hook_scans() {
    let repo = watched_repo();
    let mount = format!(
        "mkdir one ~/far; {} ~/far one; trap '{} -l ~/work/one' EXIT",
        repo.with_outer_path().sh("command -v bindfs"),
        repo.with_outer_path().sh("command -v umount")
    );
    assert_has(&turn_in_a_namespace(&repo, "-m", &mount), "another machine");
    assert_eq!(repo.edits(), ["claude-code: one/c", "claude-code: two/c"]);
}
