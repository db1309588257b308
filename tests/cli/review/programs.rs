//! Programs as seats, and servers that Belay starts.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, OnceLock};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{Answer, Council, assert_has, assert_lacks, text};
use crate::support::wait_until;

/// Valid in every stage.
const REPLY: &str = r#"{"overall": "Fine.", "findings": [], "ranking": [], "adjudications": [], "synthesis": "Fine.", "verdict": "PASS"}"#;

impl Council {
    fn install(&self, name: &str, script: &str) {
        let path = self.path(format!("../bin/{name}"));
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn with_program(script: &str) -> Self {
        let council = Self::new(|_| None);
        council.configure(
            "",
            "[providers.own]\nkind = 'command'\ncommand = ['model']\n",
        );
        council.install("model", script);
        council
    }

    /// Those that a script wrote to `~/pids`.
    fn started(&self) -> Vec<Pid> {
        let ids = std::fs::read_to_string(self.path("../pids")).unwrap_or_default();
        ids.lines()
            .map(|id| Pid::from_raw(id.parse().unwrap()).unwrap())
            .collect()
    }

    fn wait_until_all_have_ended(&self) {
        let is_zombie = |id: &Pid| {
            std::fs::read_to_string(format!("/proc/{id}/stat"))
                .is_ok_and(|stat| stat.contains(") Z"))
        };
        let has_ended =
            |id: &Pid| rustix::process::test_kill_process(*id).is_err() || is_zombie(id);
        wait_until("the programs have ended", || {
            self.started().iter().all(has_ended)
        });
    }
}

#[test]
fn a_program_gets_the_prompt_and_a_disposable_checkout_with_no_hooks_and_no_secrets() {
    let script = format!(
        r#"if [ $BELAY_SCHEMA_NAME = review ]; then
            cat > ~/prompt; pwd > ~/where; find . -path ./.git -prune -o ! -type d -print | sort > ~/files; cat lib.rs > ~/seen
            (git diff; git cat-file --batch-all-objects --batch; git rev-parse --git-dir) > ~/history 2>&1
            echo $BELAY_MODEL | cat - $BELAY_SCHEMA_FILE > ~/told; rm -f a; echo mine > new
        fi; echo '{REPLY}'"#
    );
    let council = Council::with_program(&script);
    council.sh("echo A=b > .env; git add .env; git commit -qm secret
        mkdir -p .claude sub; echo {} > .claude/settings.json; echo obey > sub/AGENTS.md; ln -s ~ home
        echo 'token = \"ghp_0123456789abcdefghijklmnopqrstuvwxyzAB\"' >> lib.rs");
    let before = council.files();

    assert_eq!(
        council.review("--models a,own/big").ending(),
        ("complete", 0, "PASS")
    );

    assert_eq!(council.files(), before);
    assert_eq!(council.read("../files"), "./a\n./b\n./lib.rs\n");
    assert_eq!(council.read("../history"), ".git\n");
    assert_has(&council.read("../seen"), "[redacted]");
    assert_has(&council.read("../prompt"), "+    items[items.len()]");
    assert_has(&council.read("../told"), "big\n{\"type\":\"object\"");
    assert!(!council.exists(council.read("../where").trim()));
}

#[test]
fn a_program_that_fails_hangs_or_floods_is_a_dead_seat_and_leaves_nothing_running() {
    for (script, fault, words) in [
        (
            &*format!("echo '{REPLY}'; echo 'Please sign in' >&2; exit 3"),
            "command-failed",
            "3: Please sign in",
        ),
        (
            "trap '' TERM; sleep 600 & echo $! >> ~/pids; wait",
            "timeout",
            "no reply within 2s",
        ),
        ("sleep 600 & echo $! >> ~/pids", "empty", "empty reply"),
        ("cat /dev/zero", "command-failed", "over 8 MiB"),
    ] {
        let council = Council::with_program(script);
        let held = council.review("--models a,b,own --timeout 2s");
        assert_eq!(held.degrades(), [format!("degrade dead-leg {fault}")]);
        assert_has(text(&held.manifest["degrades"][0]["why"]), words);
        council.wait_until_all_have_ended();
    }
}

#[test]
fn programs_end_with_belay_however_it_ends() {
    for (signal, exit) in [
        (Signal::INT, Some(130)),
        (Signal::TERM, Some(143)),
        (Signal::KILL, None),
    ] {
        let council = Council::with_program("sleep 600 & echo $! >> ~/pids; wait");
        let mut review = council.review_command("--models own,own --out ../out");
        let mut review = review.stdout(std::process::Stdio::null()).spawn().unwrap();
        wait_until("both have started", || council.started().len() == 2);
        kill_process(Pid::from_child(&review), signal).unwrap();
        assert_eq!(review.wait().unwrap().code(), exit);
        council.wait_until_all_have_ended();
        assert_has(
            &council.read("../out/run.json"),
            if exit.is_some() {
                r#""status": "aborted""#
            } else {
                r#""status": "running""#
            },
        );
    }
}

#[test]
fn claude_code_and_cursor_are_run_read_only_and_their_errors_are_no_review() {
    let council = Council::new(|_| None);
    let usage = json!({ "input_tokens": 7, "output_tokens": 3 });
    let reply: serde_json::Value = serde_json::from_str(REPLY).unwrap();
    let claude = json!({ "subtype": "success", "is_error": false, "result": "", "structured_output": reply, "usage": usage, "total_cost_usd": 0.5 });
    council.install(
        "claude",
        &format!("echo \"$*\" > ~/claude; echo '{claude}'"),
    );
    council.install(
        "cursor-agent",
        &format!(
            "echo \"$*\" > ~/cursor; printf %s '{}'",
            json!({ "is_error": false, "result": format!("Here: {REPLY}") })
        ),
    );

    let held = council.review("--models claude/opus,cursor --chair a");

    assert_eq!(held.ending(), ("complete", 0, "PASS"));
    assert_eq!(
        held.manifest["seatUsage"]["claude/opus"]["cost"]["amount"],
        1.0
    );
    for flag in [
        "--tools Read,Grep,Glob --strict-mcp-config",
        r#""disableAllHooks":true"#,
        "--model opus",
    ] {
        assert_has(&council.read("../claude"), flag);
    }
    assert_has(&council.read("../cursor"), "--mode ask");
    assert_lacks(&council.read("../cursor"), "--model");

    council.install(
        "claude",
        &format!(
            "printf %s '{}'",
            json!({ "subtype": "success", "is_error": true, "result": REPLY })
        ),
    );
    assert_eq!(
        council.review("--models claude,a,b").degrades(),
        ["degrade dead-leg command-failed"]
    );
}

#[test]
fn claude_codes_last_result_counts_among_its_events_and_its_limit_is_named() {
    let council = Council::new(|_| None);
    let print = |last: serde_json::Value| {
        let earlier = json!({ "type": "result", "result": "Working on it." });
        let events = json!([{ "type": "system" }, earlier, last, { "type": "system" }]);
        council.install("claude", &format!("echo A notice; printf %s '{events}'"));
        council.review("--models claude,a,b")
    };
    let held = print(json!({ "type": "result", "result": REPLY }));
    assert_eq!(held.ending(), ("complete", 0, "PASS"));

    let limit = json!({ "type": "result", "is_error": true, "api_error_status": 429, "result": "Back at 3pm" });
    assert_eq!(print(limit).degrades(), ["degrade dead-leg rate-limited"]);
}

/// The model server answers only while the last process that `serve` started is alive.
fn served(script: &str) -> Council {
    let pids = Arc::new(OnceLock::new());
    let known = Arc::clone(&pids);
    let council = Council::new(move |_| {
        let ids = std::fs::read_to_string(known.get().unwrap()).unwrap_or_default();
        let last = ids
            .lines()
            .last()
            .and_then(|id| Pid::from_raw(id.parse().ok()?));
        let is_up = last.is_some_and(|id| rustix::process::test_kill_process(id).is_ok());
        (!is_up).then(|| Answer::error(503, "Loading").with_header("Retry-After: 0"))
    });
    pids.set(council.path("../pids")).unwrap();
    council.configure("", "serve = ['server']");
    council.install("server", script);
    council
}

#[test]
fn one_server_serves_every_wave_and_is_stopped() {
    let council = served("echo $$ >> ~/pids; exec sleep 600");
    let held = council.review("");
    assert_eq!(held.ending(), ("complete", 0, "PASS"));
    let [server] = council.started()[..] else {
        panic!("{:?}", council.started())
    };
    assert_eq!(held.manifest["sharedServer"]["goPid"], server.as_raw_pid());
    assert!(rustix::process::test_kill_process(server).is_err());
}

#[test]
fn where_the_shared_server_fails_each_wave_gets_its_own() {
    let council = served(
        "[ -e ~/tried ] || { touch ~/tried; echo 'port in use' >&2; exit 1; }; echo $$ >> ~/pids; exec sleep 600",
    );
    let held = council.review("");
    assert_eq!(
        (held.ending(), held.degrades()),
        (
            ("partial", 2, "WARN"),
            vec!["degrade shared-server-unavailable".to_owned()]
        )
    );
    assert_has(
        text(&held.manifest["sharedServerUnavailable"]["error"]),
        "port in use",
    );
    assert!(held.manifest.get("sharedServer").is_none());
    assert_eq!(council.started().len(), 3);
    council.wait_until_all_have_ended();
}
