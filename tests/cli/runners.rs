//! The JUnit reports of real test runners.

use std::env;
use std::path::Path;

use crate::checks::{assert_has, declaring, red, tests};

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let python = env::var("BELAY_TEST_PYTHON").unwrap_or("python3".to_owned());
    let run = format!("\"{python}\" -B -m pytest -p no:cacheprovider --junitxml=out.xml");
    let repo = declaring(&run, "junit = 'out.xml'");
    repo.write(
        "test_it.py",
        "import pytest
def test_good(): pass
def test_bad(): assert 1 < 0, '\\x1b<&'
def test_error(missing): pass
@pytest.mark.skip
def test_later(): pass
@pytest.mark.xfail
def test_known(): assert False
",
    );
    assert_eq!(red(&repo, "")["capture"]["state"], "complete");
    let expected = [
        "bad failed",
        "error failed",
        "good passed",
        "known skipped",
        "later skipped",
    ];
    assert_eq!(
        tests(&repo),
        expected.map(|test| format!("test_it::test_{test}"))
    );
}

#[test]
#[ignore = "needs pytest and pytest-rerunfailures"]
fn pytest_retries() {
    let python = env::var("BELAY_TEST_PYTHON").unwrap_or("python3".to_owned());
    let run = format!("\"{python}\" -m pytest --reruns 2 --junitxml=out.xml");
    let repo = declaring(&run, "junit = 'out.xml'");
    repo.write(".gitignore", "__pycache__");
    repo.write(
        "test_it.py",
        "tries = []\ndef test_shaky():\n    tries.append(1)\n    assert len(tries) > 1\n",
    );
    assert_has(&repo.belay("check"), "on a retry: test_it::test_shaky");
    assert_eq!(tests(&repo), ["test_it::test_shaky passed"]);
    repo.write("test_it.py", "def test_shaky(): assert False\n");
    red(&repo, "");
    assert_eq!(tests(&repo), ["test_it::test_shaky failed"]);
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest() {
    let repo = declaring(
        "cargo nextest run --offline --no-fail-fast",
        "junit = 'target/nextest/default/out.xml'",
    );
    repo.write(".gitignore", "target\nCargo.lock");
    repo.write(
        "Cargo.toml",
        "[package]\nname = 'it'\nedition = '2021'\n[workspace]",
    );
    repo.write(
        ".config/nextest.toml",
        "[profile.default.junit]\npath = 'out.xml'",
    );
    repo.write(
        "src/lib.rs",
        "#[test] fn good() {} #[test] fn bad() { panic!() } #[test] #[ignore] fn later() {}",
    );
    let mut belay = repo.belay_command("check");
    let home = env::var_os("HOME").unwrap_or_default();
    belay.env("RUSTUP_HOME", Path::new(&home).join(".rustup"));
    belay.envs(
        env::vars_os().filter(|(name, _)| name == "RUSTUP_HOME" || name == "RUSTUP_TOOLCHAIN"),
    );
    let output = belay.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let mut tests = tests(&repo);
    // Whether an ignored test is reported at all depends on the release.
    tests.retain(|test| test != "it::later skipped");
    assert_eq!(tests, ["it::bad failed", "it::good passed"], "{output:?}");
}

#[test]
#[ignore = "needs node"]
fn node() {
    let run = "node --test --test-reporter=junit --test-reporter-destination=out.xml";
    let repo = declaring(run, "junit = 'out.xml'");
    repo.write(
        "it.test.mjs",
        "import { describe, test } from 'node:test';
describe('group', () => { test('good', () => {}); });
test('bad', () => { throw new Error('<&\"'); });
test('later', { skip: true }, () => {});
test('planned', { todo: true }, () => { throw new Error(); });
",
    );
    assert_eq!(red(&repo, "")["capture"]["state"], "complete");
    let tests = tests(&repo);
    // The class name depends on the release.
    let mut names: Vec<_> = tests
        .iter()
        .filter_map(|test| test.rsplit("::").next())
        .collect();
    names.sort_unstable();
    assert_eq!(
        names,
        [
            "bad failed",
            "good passed",
            "later skipped",
            "planned skipped"
        ]
    );
}
