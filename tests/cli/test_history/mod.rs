//! Each test's history: reading runners, the baseline, lost tests, the agent's own runs and bisect.

mod baseline;
mod bisect;
mod lost;
mod own_runs;
mod printed;

use std::env;

use serde_json::{Value, json};

use crate::checks::text;
use crate::hooks::{Agent, Answer, Chat, Event, hooked_repo};
use crate::support::Sandbox;

/// A runner that prints TAP. Each script in `tests` is a test, and skips itself with status 77.
const RUNNER: &str = r#"echo x >> ~/executions; n=0; exit=0
for test in tests/*; do
  n=$((n + 1)); sh $test; case $? in
    0) echo "ok $n - ${test#*/}";;
    77) echo "ok $n - ${test#*/} # SKIP";;
    *) echo "not ok $n - ${test#*/}"; echo "  message: ${test#*/} is unhappy"; exit=1;;
  esac
done
echo 1..$n; exit $exit
"#;

/// A project whose tests `a`, `b` and `old` each want their name in `code`. `old` fails.
fn project() -> Sandbox {
    let repo = hooked_repo();
    repo.write("run.sh", RUNNER);
    repo.write("belay.toml", "[checks.test]\nrun = 'sh run.sh'\n");
    repo.sh("mkdir tests; for t in a b old; do echo grep -qw $t code > tests/$t; done; echo a b > code; git add .; git commit -qm tests");
    repo
}

/// A project that pytest tests, in which `test_old` fails.
fn python_project() -> Sandbox {
    let repo = hooked_repo();
    with_pytest(&repo);
    repo.write("belay.toml", "[checks.test]\nrun = 'pytest'\n");
    repo.sh("git add .; git commit -qm tests");
    repo
}

fn with_pytest(repo: &Sandbox) {
    let python = env::var("BELAY_TEST_PYTHON").expect("BELAY_TEST_PYTHON is set");
    let path = repo.sh("echo $PATH");
    repo.set_variable(
        "PATH",
        &format!("{}:{}", python.trim_end_matches("/python"), path.trim()),
    );
    repo.write(".gitignore", "__pycache__\n");
    repo.write(
        "conftest.py",
        "open(__import__('os').path.expanduser('~/executions'), 'a').write('x\\n')\n",
    );
    repo.write("calc.py", "ONE = 1\nTWO = 2\nOLD = 0\n");
    repo.write(
        "tests/test_calc.py",
        "import pytest
import calc

def test_one():
    assert calc.ONE == 1

class TestMore:
    @pytest.mark.parametrize('factor', [1, 2])
    def test_two(self, factor):
        assert calc.TWO * factor == 2 * factor

def test_old():
    assert calc.OLD == 3, 'it never was'
",
    );
}

/// A folder with Go, Jest and Vitest; `.ci/run` installs them.
fn runners() -> String {
    env::var("BELAY_TEST_RUNNERS").expect("BELAY_TEST_RUNNERS is set")
}

fn use_cargo(repo: &Sandbox) {
    let default = format!("{}/.rustup", env::var("HOME").unwrap());
    repo.set_variable("RUSTUP_HOME", &env::var("RUSTUP_HOME").unwrap_or(default));
    if let Ok(toolchain) = env::var("RUSTUP_TOOLCHAIN") {
        repo.set_variable("RUSTUP_TOOLCHAIN", &toolchain);
    }
}

fn executions(repo: &Sandbox) -> usize {
    repo.sh("cat ~/executions 2>/dev/null || true")
        .lines()
        .count()
}

/// Runs `belay check` after `script`, and returns what it printed.
fn check_after(repo: &Sandbox, script: &str) -> String {
    repo.sh(&format!("{script}\nbelay check 2>&1 || true"))
}

fn first_check(repo: &Sandbox) -> Value {
    repo.json("status")["checks"][0].take()
}

/// What `status` says is notable about the tests, as in `new a, known old`.
fn news(repo: &Sandbox) -> String {
    let tests = &first_check(repo)["tests"];
    let mut parts = Vec::new();
    for list in ["new", "known", "fixed", "flaky", "lost"] {
        for id in tests[list].as_array().unwrap().iter().map(text) {
            let kind = tests["losses"][id]["kind"]
                .as_str()
                .filter(|_| list == "lost");
            parts.push(format!("{} {id}", kind.unwrap_or(list)));
        }
    }
    parts.extend((tests["missing"] != 0).then(|| format!("missing {}", tests["missing"])));
    parts.join(", ")
}

/// Runs a command as Claude Code does in its default mode, where nothing is rewritten.
#[track_caller]
fn own_run(chat: &Chat, command: &str) -> Answer {
    own_run_with(chat, command, |_| {})
}

/// Like [`own_run`]. `alter` may change the payload of its end.
#[track_caller]
fn own_run_with(chat: &Chat, command: &str, alter: impl FnOnce(&mut Value)) -> Answer {
    let call = chat.shell_call(command);
    let in_default_mode = |event| {
        let mut payload = chat.payload(event);
        payload["permission_mode"] = "default".into();
        payload
    };
    assert_eq!(
        chat.through(chat.hook(), &in_default_mode(Event::Before(&call)))
            .rewrite(),
        None
    );
    let (exit, output) = chat.execute(command);
    let mut payload = in_default_mode(Event::After(&call, exit));
    if exit == 0 {
        payload["tool_response"] = json!({ "stdout": output, "stderr": "", "interrupted": false });
    } else {
        payload["error"] = format!("Exit code {exit}\n{output}").into();
    }
    alter(&mut payload);
    let answer = chat.through(chat.hook(), &payload);
    assert_eq!(answer.warning(), None);
    answer
}

fn claude(repo: &Sandbox) -> Chat {
    repo.chat(Agent::ClaudeCode).asked("Work")
}

/// What the stop gate says to Claude Code, which takes that as context.
fn gate(chat: &Chat) -> Option<String> {
    let answer = chat.send(Event::Stop { is_retry: false });
    answer.objection().or(answer.context())
}

#[test]
fn a_mended_test_that_breaks_again_is_new_unless_its_mending_was_undone() {
    for (undoes_the_mending, kind) in [(false, "new"), (true, "known")] {
        let repo = Sandbox::repo();
        let runner = "echo 'TAP version 13'; echo 1..1; grep -q good a || printf 'not '; echo 'ok 1 - it'; grep -q good a";
        repo.write("test.sh", runner);
        repo.write("belay.toml", "[checks.test]\nrun = 'sh test.sh'\n");
        repo.sh("git add .; git commit -qm tests; belay check || true");
        let mending = repo.step_after("echo good > a");
        repo.belay("check");
        let other = repo.step_after("echo 1 > b");
        let undone = if undoes_the_mending { mending } else { other };
        repo.sh(&format!(
            "belay undo {undone} --yes; echo bad > a; belay check || true"
        ));

        assert_eq!(repo.json("status")["checks"][0]["tests"][kind][0], "it");
    }
}
