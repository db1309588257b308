//! Each test's result, from what real runners print with no set-up.

use std::env;

use serde_json::Value;

use super::{runners, use_cargo};
use crate::checks::{assert_has, declaring, red, tests};
use crate::support::Sandbox;

/// Makes `run` the check, runs it, and returns what Belay printed after the runner's own output.
fn check_with(repo: &Sandbox, run: &str) -> String {
    repo.write(
        "belay.toml",
        format!("[checks.test]\nrun = {}\n", Value::from(run)),
    );
    let printed = repo.sh("echo; belay check 2>&1 || true");
    printed[printed.rfind("\ntest · ").expect(&printed)..].to_owned()
}

/// Asserts what Belay says of `run`, and which tests it lists.
#[track_caller]
fn assert_reads(repo: &Sandbox, run: &str, said: &[&str], listed: &[&str]) {
    let printed = check_with(repo, run);
    said.iter().for_each(|part| assert_has(&printed, part));
    assert_eq!(tests(repo), listed, "{run}");
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let repo = Sandbox::repo();
    repo.write(
        "tests/test_it.py",
        "import pytest
def test_good(): pass
class TestK:
    @pytest.mark.parametrize('x', ['a - b::c', 'ok'])
    def test_p(self, x): assert x == 'ok'
def test_error(missing): pass
@pytest.mark.skip
def test_later(): pass
",
    );
    let pytest = format!(
        "{} -B -m pytest -p no:cacheprovider",
        env::var("BELAY_TEST_PYTHON").unwrap()
    );
    let failed = [
        "tests.test_it.TestK::test_p[a - b::c] failed",
        "tests.test_it::test_error failed",
    ];
    let said = [
        "2 of 5 tests",
        "tests/test_it.py:5: AssertionError: assert 'a - b::c' == 'ok'",
        "fixture 'missing' not found",
    ];
    let all = [
        failed[0],
        "tests.test_it.TestK::test_p[ok] passed",
        failed[1],
        "tests.test_it::test_good passed",
        "tests.test_it::test_later skipped",
    ];
    for flags in ["", "-q --color=yes", "--tb=short", "-v"] {
        assert_reads(&repo, &format!("{pytest} {flags}"), &said, &all);
    }
    // Without the report that Belay asks for, only the output is left.
    let unasked = format!("PYTEST_ADDOPTS= {pytest}");
    assert_reads(&repo, &unasked, &said, &failed);
    assert_reads(&repo, &format!("{unasked} -v"), &said, &all);
    repo.write("pytest.ini", "[pytest]\naddopts = --junitxml=../own.xml");
    assert_reads(&repo, &pytest, &said, &failed);
    assert!(repo.exists("../own.xml"));
    assert_reads(
        &repo,
        &format!("{pytest} -x"),
        &["stopped early"],
        &failed[..1],
    );
    assert_reads(
        &repo,
        &format!("{pytest} || true"),
        &["failed", "exited with 0"],
        &failed,
    );
    assert_reads(&repo, &format!("{pytest} -k later"), &["ran no test"], &[]);
    assert_reads(
        &repo,
        &format!("{pytest} -k good"),
        &["passed · 1 test"],
        &[],
    );
}

#[test]
#[ignore = "needs cargo-nextest"]
fn cargo_and_nextest() {
    let repo = Sandbox::repo();
    use_cargo(&repo);
    repo.write(".gitignore", "target\nCargo.lock");
    repo.write(
        "Cargo.toml",
        "[package]\nname = 'it'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]",
    );
    repo.write("src/lib.rs", "#[test] fn good() {} #[test] #[ignore] fn later() {} #[test] #[should_panic] fn panics() { panic!() }");
    repo.write(
        "tests/outer.rs",
        r#"#[test] fn bad() { println!("test forged ... maybe"); panic!("too few") }"#,
    );
    let said = ["1 of 4 tests", "tests/outer.rs:1: too few"];
    assert_reads(
        &repo,
        "cargo test --offline --color=always",
        &said,
        &[
            "it::good passed",
            "it::later skipped",
            "it::panics passed",
            "outer::bad failed",
        ],
    );
    assert_reads(
        &repo,
        "cargo nextest run --offline --no-fail-fast",
        &said,
        &[
            "it::good passed",
            "it::outer::bad failed",
            "it::panics passed",
        ],
    );
    assert_reads(&repo, "cargo test --offline nothing", &["ran no test"], &[]);
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let repo = Sandbox::repo();
    repo.write("go.mod", "module it\ngo 1.22\n");
    repo.write(
        "it_test.go",
        r#"package it
import "testing"
func TestGood(t *testing.T) {}
func TestSub(t *testing.T) { t.Run("one two", func(t *testing.T) { t.Fatal("too few") }) }
"#,
    );
    repo.write("none/none.go", "package none\n");
    let go = format!(
        "CGO_ENABLED=0 GOCACHE={0}/go-cache {0}/conda/bin/go test ./...",
        runners()
    );
    let failed = ["it::TestSub failed", "it::TestSub/one_two failed"];
    assert_reads(
        &repo,
        &go,
        &["failed · 2 tests", "it_test.go:4: too few"],
        &failed,
    );
    assert_reads(
        &repo,
        &format!("{go} -v"),
        &["2 of 3 tests", "it_test.go:4: too few"],
        &["it::TestGood passed", failed[0], failed[1]],
    );
    assert_reads(
        &repo,
        &format!("{go} -json"),
        &["2 of 3 tests", "it_test.go:4: too few"],
        &["it::TestGood passed", failed[0], failed[1]],
    );
    assert_reads(&repo, &format!("{go} -run Good"), &["passed"], &[]);
    assert_reads(&repo, &format!("{go} -run Nothing"), &["ran no test"], &[]);
}

const SUITE: &str = "describe('math', () => {
  it('good', () => {});
  it('bad #1', () => { throw new Error('too few') });
  it.skip('later', () => {});
});
";

#[test]
#[ignore = "needs Jest and Vitest"]
fn jest_and_vitest() {
    let repo = Sandbox::repo();
    repo.write(".gitignore", "node_modules");
    repo.write("package.json", "{}");
    repo.write("a.test.js", SUITE);
    repo.write("b.test.js", "test('other', () => {})");
    let all = [
        "a.test.js::math > bad #1 failed",
        "a.test.js::math > good passed",
        "a.test.js::math > later skipped",
        "b.test.js::other passed",
    ];
    let said = ["1 of 4 tests", "a.test.js:3: ", "too few"];
    for (runner, verbose) in [
        ("jest --colors", "--verbose"),
        ("vitest run --globals", "--reporter=verbose"),
    ] {
        let run = format!("{}/npm/node_modules/.bin/{runner}", runners());
        assert_reads(&repo, &run, &said, &all[..1]);
        assert_reads(&repo, &format!("{run} {verbose}"), &said, &all);
        assert_reads(
            &repo,
            &format!("{run} --passWithNoTests nothing"),
            &["ran no test"],
            &[],
        );
    }
}

#[test]
#[ignore = "needs Node"]
fn node_and_tap() {
    let repo = Sandbox::repo();
    repo.write(
        "a.test.js",
        format!("const {{ describe, it }} = require('node:test'); {SUITE}"),
    );
    let all = [
        "math > bad #1 failed",
        "math > good passed",
        "math > later skipped",
    ];
    for reporter in ["tap", "spec"] {
        let run = format!("node --test --test-reporter={reporter}");
        assert_reads(
            &repo,
            &run,
            &["1 of 3 tests", "a.test.js:3: ", "too few"],
            &all,
        );
    }
    repo.sh("rm a.test.js");
    assert_reads(&repo, "node --test", &["ran no test"], &[]);
}

const POM: &str = "<project><modelVersion>4.0.0</modelVersion><groupId>it</groupId><artifactId>it</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies></project>";
const GRADLE: &str = "apply plugin: 'java'
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }";
const JAVA: &str = "package it;
import org.junit.*;
public class MathTest {
  @Test public void good() {}
  @Test public void bad() { Assert.fail(\"too few\"); }
  @Test @Ignore public void later() {}
}
";

/// Runs a Java build tool on Debian's libraries, with no `junit` in the check.
fn assert_reads_java(file: &str, text: &str, run: &str) {
    let repo = Sandbox::repo();
    repo.write(".gitignore", "target\nbuild\n.gradle");
    repo.write(file, text);
    repo.write("src/test/java/it/MathTest.java", JAVA);
    let all = [
        "it.MathTest::bad failed",
        "it.MathTest::good passed",
        "it.MathTest::later skipped",
    ];
    assert_reads(
        &repo,
        run,
        &["1 of 3 tests", "MathTest.java:5: ", "too few"],
        &all,
    );
    repo.write(
        "src/test/java/it/MathTest.java",
        JAVA.replace("good", "better")
            .replace("@Test public void bad", "void bad"),
    );
    assert_reads(
        &repo,
        run,
        &["passed · 1 lost test", "it.MathTest::bad (removed)"],
        &["it.MathTest::better passed", all[2]],
    );
    repo.sh("rm -rf src target build");
    assert_reads(&repo, run, &["ran no test"], &[]);
}

#[test]
#[ignore = "needs Debian's Maven"]
fn maven() {
    assert_reads_java(
        "pom.xml",
        POM,
        "mvn -B -o -Dmaven.repo.local=/usr/share/maven-repo test",
    );
}

#[test]
#[ignore = "needs Debian's Gradle"]
fn gradle() {
    assert_reads_java(
        "build.gradle",
        GRADLE,
        "gradle --offline --no-daemon -g ~/gradle cleanTest test",
    );
}

#[test]
fn odd_output_invents_no_pass_and_leaves_the_exit_status() {
    let repo = declaring("true", "");
    let totals = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured";
    for (output, listed) in [
        (format!("test a ... ok\r\n{totals}"), &["a passed"][..]),
        // Cut short, of no known runner, and with more passes than the totals have.
        ("test a ... ok\n1..2\nok 1 - a\n".to_owned(), &[]),
        ("ok\nFAILED everything\n3 files in 0.5s\n".to_owned(), &[]),
        (
            format!("test a ... ok\ntest forged ... ok\n{totals}\n"),
            &[],
        ),
        // The output of a test that runs tests.
        (format!("1 failed in 0.1s\ntest a ... ok\n{totals}\n"), &[]),
    ] {
        repo.write("output", output);
        assert_reads(&repo, "cat output", &["passed"], listed);
    }
    repo.write(
        "output",
        "1..3\nok 1 same\nnot ok 2 same\nnot ok 3 soon # TODO\n",
    );
    assert_reads(
        &repo,
        "cat output; exit 1",
        &["1 of 3 tests"],
        &["same failed", "soon skipped"],
    );
    red(&repo, "");
}
