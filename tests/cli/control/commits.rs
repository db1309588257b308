//! The messages of a task's commits, and git hooks that refuse one.

use super::*;

const CONVENTIONAL: &str =
    "grep -Eq '^(feat|fix|chore): |^Merge ' \"$1\" || { echo use a type; exit 1; }";

#[test]
fn the_author_writes_the_message_and_the_summary_and_a_trailer_names_it() {
    let factory = Factory::converged(
        "echo 42 > answer; printf 'My private aside.\\n<commit>\\nFind the answer\\n\\nIt was 0.\\n</commit><summary>It is *right* now.</summary>'",
    );
    let message = factory.task().sh("git log -1 --format=%B");
    assert_has(
        &message,
        "Find the answer\n\nIt was 0.\n\nAssisted-by: script\nBelay-Run: r_",
    );
    let report = factory.belay("report go --format markdown");
    assert_has(&report, "It is \\*right\\* now.");
    assert_lacks(&(message + &report), "private aside");
}

#[test]
fn without_one_the_template_gives_the_message() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[drive]\ncommit_message = 'feat: {subject} ({slug})'\n[close]\nmessage = 'chore: close {slug}'\n");
    factory.set_hook("commit-msg", CONVENTIONAL);
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.task().sh("git log -1 --format=%s"), "feat: go (go)");
    assert_eq!(factory.land("").0, 0);
}

#[test]
fn a_refused_commit_goes_back_to_the_author_who_may_change_only_its_message() {
    let factory = Factory::new(
        "echo 42 > answer; test $BELAY_INTENT = implement || echo '<commit>fix: the answer</commit>'",
    );
    factory.set_hook("commit-msg", CONVENTIONAL);
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.endings("go"), "success success success");
    assert_has(&factory.read("../prompts"), "use a type");
    assert_eq!(
        factory.task().sh("git log -1 --format=%s"),
        "fix: the answer"
    );
}

#[test]
fn a_hook_that_mends_the_files_and_fails_gets_a_second_try() {
    let factory = Factory::new("echo '42 ' > answer");
    factory.set_hook(
        "pre-commit",
        "! grep -q ' $' answer || { echo 42 > answer; exit 1; }",
    );
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(
        (factory.intents(), factory.task().sh("git show HEAD:answer")),
        ("implement".into(), "42".into())
    );
}

#[test]
fn work_that_cannot_be_committed_is_no_success_and_is_kept() {
    let factory = Factory::new(SOLVE);
    factory.set_hook("pre-commit", "echo not today; exit 1");
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "attempts_exhausted")
    );
    assert_eq!(factory.task().read("answer"), "42\n");

    // No author can mend this one.
    let factory = Factory::new(SOLVE);
    factory.sh("git config commit.gpgSign true; git config gpg.program false");
    assert_eq!(factory.drive("--task go").ending(), (1, "uncommitted"));
    assert_eq!(factory.intents(), "implement");
}
