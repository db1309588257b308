//! Finding the step that broke a test, while another was red all along.

use serde_json::json;

use super::{claude, project, python_project};
use crate::checks::assert_has;

#[test]
fn it_follows_the_new_failures_a_test_or_a_command_and_names_the_turn() {
    let repo = project();
    let chat = claude(&repo);
    chat.edit("code", "a b c\n");
    assert_has(
        &repo.sh("belay bisect || true"),
        "no failure is new: old failed at step 1 too",
    );
    chat.prompt("Drop b");
    chat.edit("code", "a c\n");
    chat.prompt("Drop a");
    chat.edit("code", "c\n");
    chat.edit("other", "x\n");
    let found = repo.json("bisect test");
    assert_eq!(
        [&found["step"], &found["turn"], &found["tests"]],
        [&json!(3), &json!(2), &json!(["b"])]
    );
    assert_has(&repo.belay("bisect"), "a broke after it");
    assert_eq!(repo.json("bisect --test a")["step"], 4);
    assert_eq!(repo.json("bisect -- test ! -e other")["step"], 5);
    assert_has(
        &repo.sh("belay bisect --test c || true"),
        "no test called c fails",
    );
}

#[test]
#[ignore = "needs pytest"]
fn it_runs_only_the_tests_it_needs_and_blames_no_step_that_cannot_be_tried() {
    let repo = python_project();
    repo.sh(r#"printf 'def test_slow():\n    open(__import__("os").path.expanduser("~/slow"), "a").write("x")\n' > tests/test_slow.py"#);
    repo.step_after("");
    repo.step_after("echo '(' >> calc.py");
    repo.step_after("git checkout -q calc.py");
    let bad = repo.step_after("sed -i 's/TWO = 2/TWO = 22/' calc.py");
    repo.step_after("echo '# more' >> calc.py");
    assert_eq!(repo.json("bisect --test test_two")["step"], bad);
    assert_eq!(repo.read("../slow"), "xx");

    let first = repo.step_after("git checkout -q calc.py; echo '(' >> calc.py");
    repo.step_after("git checkout -q calc.py; sed -i 's/ONE = 1/ONE = 11/' calc.py");
    assert_has(
        &repo.sh("belay bisect || true"),
        &format!("one of the steps {first} to {} broke it", first + 1),
    );
}
