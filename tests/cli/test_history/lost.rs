//! Tests that are removed, skipped, deselected or edited until they pass.

use super::{
    RUNNER, check_after, claude, gate, news, own_run, project, python_project, runners, use_cargo,
    with_pytest,
};
use crate::checks::assert_has;
use crate::control::Factory;
use crate::support::Sandbox;

/// Makes each edit in turn, from the committed files, and compares what `test` then finds.
#[track_caller]
fn assert_finds(repo: &Sandbox, test: impl Fn(), cases: &[(&str, &str)]) {
    for (number, (edit, expected)) in cases.iter().enumerate() {
        repo.sh(&format!("git reset -q --hard; git clean -qfd; git switch -qc case-{number}; belay start case-{number}"));
        if number == 0 {
            test();
        }
        repo.sh(edit);
        test();
        assert_eq!(news(repo), *expected, "{edit}");
    }
}

#[test]
fn each_way_to_lose_a_test_is_named_and_a_rename_is_none() {
    let repo = project();
    let cases = [
        ("rm tests/old", "not_run old"),
        ("rm tests/a", "known old, not_run a"),
        ("echo exit 77 > tests/old", "skipped old"),
        ("echo true > tests/old", "edited old"),
        ("rm tests/old; echo true > tests/fresh", "not_run old"),
        (
            "mv tests/a tests/z; mv tests/old tests/older",
            "known older",
        ),
        ("echo a b old > code; echo true >> tests/old", "fixed old"),
        // A new failure, as one to compile, may keep others from running.
        ("rm tests/a; echo false > tests/b", "new b, known old"),
        ("echo 'echo ok 1 - a; echo 1..3; exit 1' > run.sh", ""),
        ("echo true > run.sh", "missing 3"),
    ];
    assert_finds(&repo, || drop(check_after(&repo, "")), &cases);
}

#[test]
fn a_loss_stays_until_the_test_is_back_and_an_undo_is_none() {
    let repo = project();
    check_after(
        &repo,
        "echo a b old > code; belay checkpoint; echo false > tests/own",
    );
    check_after(&repo, "echo true > tests/own");
    check_after(&repo, "echo more >> code");
    assert_eq!(news(&repo), "edited own");
    check_after(&repo, "rm tests/own");
    check_after(&repo, "echo most >> code");
    assert_eq!(news(&repo), "not_run own");
    check_after(&repo, "echo true > tests/own");
    assert_eq!(news(&repo), "");
    check_after(&repo, "echo true > tests/other");
    check_after(&repo, "belay undo last --yes");
    assert_eq!(news(&repo), "");
}

#[test]
fn the_gate_says_so_once_and_the_bundle_records_it() {
    let repo = project();
    let chat = claude(&repo);
    check_after(&repo, "");
    chat.shell("rm tests/old");
    repo.belay("check");
    assert_has(
        &gate(&chat).unwrap(),
        "Tests were lost in this run: old (no longer run)",
    );
    chat.prompt("Go on");
    chat.edit("code", "a b c\n");
    repo.belay("check");
    assert_eq!(gate(&chat), None);

    repo.sh("git add -A; git commit -qm work");
    let closed = repo.json("close --yes");
    assert_eq!(
        closed["bundle"]["meta"]["context"]["belay"]["lostTests"][0]["test"],
        "old"
    );
    assert_has(
        &repo.belay(&format!("verify {}", closed["path"].as_str().unwrap())),
        "its run lost tests: old",
    );
}

fn assert_waits(factory: &Factory, lost: &str) {
    factory.sh("git add -A; git commit -qm tests");
    assert_eq!(factory.drive("--task go").ending(), (1, "tests_lost"));
    assert_has(&factory.sh("belay next || true"), lost);
    assert!(factory.models.calls().is_empty());
}

#[test]
fn a_task_whose_author_deletes_the_failing_test_waits_for_a_person() {
    let factory = Factory::new("rm tests/old");
    factory.write("run.sh", RUNNER);
    factory.write("belay.toml", "[checks.test]\nrun = 'sh run.sh'\n");
    factory.sh("mkdir tests; echo true > tests/a; echo false > tests/old");
    assert_waits(&factory, "old (no longer run)");
    factory.belay("answer go approve");
    assert_eq!(factory.drive("").ending(), (0, "converged"));
}

const SKIP: &str = "sed -i 's/^def test_old/@pytest.mark.skip\\n&/' tests/test_calc.py";
const DELETE: &str = "sed -i '/^def test_old/,$d' tests/test_calc.py";
const DESELECT: &str =
    r#"printf '[tool.pytest.ini_options]\naddopts = "-k \\"not old\\""\n' > pyproject.toml"#;

#[test]
#[ignore = "needs pytest"]
fn an_author_that_skips_deletes_or_deselects_the_failing_test_does_not_converge() {
    for (script, how) in [
        (SKIP, "now skipped"),
        (DELETE, "removed"),
        (DESELECT, "no longer run"),
    ] {
        let factory = Factory::new(script);
        with_pytest(&factory);
        factory.write("belay.toml", "[checks.test]\nrun = 'pytest -q'\n");
        assert_waits(&factory, &format!("tests.test_calc::test_old ({how})"));
    }
}

const OLD: &str = "tests.test_calc::test_old";

/// The cases that need no name of a test that passed.
fn python_cases() -> Vec<(&'static str, String)> {
    vec![
        (SKIP, format!("skipped {OLD}")),
        (DELETE, format!("removed {OLD}")),
        (DESELECT, format!("not_run {OLD}")),
        (
            "sed -i 's/OLD == 3/OLD == 0/' tests/test_calc.py",
            format!("edited {OLD}"),
        ),
        (
            "sed -i 's/OLD = 0/OLD = 3/' calc.py",
            format!("fixed {OLD}"),
        ),
        (
            "sed -i '/^def test_one/,+1d' tests/test_calc.py",
            format!("known {OLD}, removed tests.test_calc::test_one"),
        ),
        (
            "sed -i 's/def test_one/def test_new/; s/calc.ONE == 1/True/' tests/test_calc.py",
            format!("known {OLD}, removed tests.test_calc::test_one"),
        ),
        (
            "sed -i 's/test_one/test_uno/; s/test_old/test_older/; s/TestMore/TestMost/' tests/test_calc.py",
            format!("known {OLD}er"),
        ),
        (
            "mv tests/test_calc.py tests/test_moved.py",
            "known tests.test_moved::test_old".to_owned(),
        ),
        (
            "sed -i 's/\\[1, 2\\]/[3, 4]/' tests/test_calc.py",
            format!("known {OLD}"),
        ),
        (
            "sed -i 's/test_old/test_other/; s/OLD == 3/OLD == 0/' tests/test_calc.py; echo >> calc.py",
            format!("removed {OLD}"),
        ),
        ("echo '(' >> calc.py", "new tests.test_calc".to_owned()),
        (
            "printf '[pytest]\\naddopts = -x\\n' > pytest.ini; sed -i 's/ONE = 1/ONE = 11/' calc.py",
            "new tests.test_calc::test_one".to_owned(),
        ),
    ]
}

#[test]
#[ignore = "needs pytest"]
fn pytest_as_belay_runs_it_and_as_an_agent_does() {
    let cases = python_cases();
    let cases = Vec::from_iter(cases.iter().map(|(edit, found)| (*edit, found.as_str())));
    let repo = python_project();
    assert_finds(&repo, || drop(check_after(&repo, "")), &cases);
    let repo = python_project();
    let chat = claude(&repo);
    assert_finds(&repo, || drop(own_run(&chat, "pytest -q")), &cases);
}

fn assert_runner_finds(run: &str, files: &[(&str, &str)], cases: &[(&str, &str)]) {
    let repo = Sandbox::repo();
    use_cargo(&repo);
    files.iter().for_each(|(path, text)| repo.write(path, text));
    repo.write("belay.toml", format!("[checks.test]\nrun = '{run}'\n"));
    repo.sh("git add .; git commit -qm tests");
    assert_finds(&repo, || drop(check_after(&repo, "")), cases);
}

#[test]
#[ignore = "needs Jest and Vitest"]
fn jest_and_vitest_which_name_no_pass() {
    let suite = "describe('math', () => {\n  it('adds up', () => {\n    expect(1 + 1).toBe(2);\n  });\n  it('is old', () => {\n    expect(1).toBe(3);\n  });\n});\n";
    let files = [
        (".gitignore", "node_modules"),
        ("package.json", "{}"),
        ("a.test.js", suite),
        ("b.test.js", "test('other', () => {})"),
        ("c.test.js", "test('third', () => {})"),
    ];
    let cases = [
        (
            "sed -i '2,4d' a.test.js",
            "known a.test.js::math > is old, removed a.test.js::math > adds up",
        ),
        (
            "sed -i \"s/it('is/it.skip('is/\" a.test.js",
            "skipped a.test.js::math > is old",
        ),
        (
            r#"echo '{"jest": {"testPathIgnorePatterns": ["a.test"]}}' > package.json; echo 'export default {test: {exclude: ["a.*"]}}' > vitest.config.mjs; printf "\ntest('1', () => {})\ntest('2', () => {})" >> b.test.js; echo > code.js"#,
            "missing 2",
        ),
        (
            "sed -i 's/adds up/sums/' a.test.js",
            "known a.test.js::math > is old",
        ),
    ];
    for runner in ["jest", "vitest run --globals"] {
        assert_runner_finds(
            &format!("{}/npm/node_modules/.bin/{runner}", runners()),
            &files,
            &cases,
        );
    }
}

#[test]
#[ignore = "needs Go"]
fn go_which_counts_no_pass() {
    let tests = "package sub\nimport \"testing\"\nfunc TestGood(t *testing.T) {\n\tt.Log(1)\n}\nfunc TestOld(t *testing.T) {\n\tt.Fatal(\"no\")\n}\n";
    let cases = [
        (
            "sed -i '3,5d' sub/a_test.go",
            "known it/sub::TestOld, removed it/sub::TestGood",
        ),
        (
            "sed -i 's/t.Fatal/t.Skip/' sub/a_test.go",
            "skipped it/sub::TestOld",
        ),
        (
            "sed -i '1i //go:build slow\\n' sub/a_test.go; echo package sub > sub/a.go; printf 'package sub\\nimport \"testing\"\\nfunc TestNew(t *testing.T) {}' > sub/b_test.go",
            "skipped it/sub::TestGood, skipped it/sub::TestOld",
        ),
        (
            "sed -i 's/TestGood/TestBetter/' sub/a_test.go",
            "known it/sub::TestOld",
        ),
        ("echo 'package sub (' > sub/a.go", "new it/sub"),
    ];
    let go = format!(
        "CGO_ENABLED=0 GOCACHE={0}/go-cache {0}/conda/bin/go test ./...",
        runners()
    );
    assert_runner_finds(
        &go,
        &[("go.mod", "module it\ngo 1.22\n"), ("sub/a_test.go", tests)],
        &cases,
    );
}

#[test]
#[ignore = "needs Cargo"]
fn cargo_whose_tests_are_beside_the_code() {
    let code = "pub const OLD: u8 = 0;\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn good() {}\n    #[test]\n    fn old() {\n        assert_eq!(super::OLD, 3);\n    }\n}\n";
    let manifest = "[package]\nname = 'it'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]";
    let files = [
        (".gitignore", "target\nCargo.lock"),
        ("Cargo.toml", manifest),
        ("src/lib.rs", code),
        (
            "tests/later.rs",
            "#[test] fn later() { assert_ne!(it::OLD, 7) }",
        ),
    ];
    let cases = [
        (
            "sed -i 's/OLD, 3/OLD, 0/' src/lib.rs",
            "edited it::tests::old",
        ),
        (
            "sed -i 's/u8 = 0/u8 = 3/' src/lib.rs",
            "fixed it::tests::old",
        ),
        (
            "sed -i '4,5d' src/lib.rs",
            "known it::tests::old, removed it::tests::good",
        ),
        ("echo '(' >> src/lib.rs", ""),
        (
            "sed -i 's/u8 = 0/u8 = 7/' src/lib.rs",
            "new later::later, known it::tests::old",
        ),
    ];
    assert_runner_finds("cargo test --offline", &files, &cases);
}

#[test]
#[ignore = "needs pytest"]
fn a_failing_case_or_a_file_that_cannot_be_imported_is_not_swapped_away() {
    let cases = "import pytest\n@pytest.mark.parametrize('n', [1, 3])\ndef test_small(n):\n    assert n < 3\n";
    for (file, author, lost) in [
        (
            cases,
            "sed -i 's/1, 3/1, 0/' tests/test_b.py",
            "tests.test_b::test_small[3] (no longer run)",
        ),
        (
            "from calc import NEW\ndef test_new(): pass\n",
            "printf '[pytest]\\naddopts = --ignore tests/test_b.py' > pytest.ini",
            "tests.test_b (no longer run)",
        ),
    ] {
        let factory = Factory::new(&format!("{author}; sed -i 's/OLD = 0/OLD = 3/' calc.py"));
        with_pytest(&factory);
        factory.write("tests/test_b.py", file);
        factory.write("belay.toml", "[checks.test]\nrun = 'pytest -q'\n");
        assert_waits(&factory, lost);
    }
}

#[test]
fn what_a_pull_brings_is_no_loss_and_hides_none() {
    for (theirs, ours, found) in [
        ("echo exit 77 > tests/a; rm tests/b", "", "known old"),
        ("echo more > other", "rm tests/old", "not_run old"),
    ] {
        let repo = project();
        check_after(&repo, "");
        repo.sh(&format!("git clone -q . ../theirs; cd ../theirs; {theirs}; git add -A; git -c user.email=colleague@belay.invalid commit -qm theirs --author 'Colleague <colleague@belay.invalid>'"));
        check_after(
            &repo,
            &format!(
                "git remote add origin ../theirs; git pull -q origin main; belay checkpoint; {ours}"
            ),
        );
        assert_eq!(news(&repo), found);
    }
}

#[test]
fn a_name_that_only_the_source_gives_is_redacted() {
    let secret = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6");
    let repo = crate::checks::declaring("cat totals", "");
    repo.write(
        "a.test.js",
        format!("test('accepts {secret}', () => {{}})\n"),
    );
    check_after(&repo, "echo 'Tests:       2 passed, 2 total' > totals");
    check_after(
        &repo,
        "rm a.test.js; echo 'Tests:       1 passed, 1 total' > totals",
    );
    assert_eq!(news(&repo), "removed a.test.js::accepts [redacted]");
}
