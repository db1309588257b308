//! What `drive` keeps out of git.

use super::*;

/// Its author does `first` as well as the task, and `mend` when it is sent back.
fn factory(first: &str, mend: &str) -> Factory {
    Factory::new(&format!(
        "token={}; if [ $BELAY_INTENT = implement ]; then {SOLVE}; {first}; else {mend}; fi",
        token()
    ))
}

#[test]
fn a_secret_goes_back_to_the_author_and_no_ref_gets_it() {
    let commit = "git add -A; git commit -qm work";
    for (first, place) in [
        ("echo $token > key".to_owned(), "key:1"),
        (format!("echo $token > key; {commit}"), "key:1"),
        (
            format!("echo $token > key; {commit}; echo more > b; {commit}"),
            "key:1",
        ),
        ("printf '\\0%s' $token > key".to_owned(), "key:1"),
        (
            "head -c 11000000 /dev/zero > key; echo $token >> key".to_owned(),
            "key:1",
        ),
        (
            "cp ../../work/.env key".to_owned(),
            "key (it is a copy of a private file)",
        ),
    ] {
        let factory = factory(&first, "rm key");
        factory.sh(&format!(
            "echo .env >> .git/info/exclude; echo A={WORDS} > .env"
        ));
        assert_eq!(
            factory.drive("--task go").ending(),
            (0, "converged"),
            "{first}"
        );
        assert_eq!(factory.intents(), "implement fix-checks");
        assert_has(&factory.read("../prompts"), place);
        let git = all_of_git(&factory);
        assert!(!git.contains(&token()) && !git.contains(WORDS), "{first}");
        assert_eq!(factory.sh("git show go:answer"), "42");
    }
}

#[test]
fn a_linked_worktree_inside_a_task_is_not_committed() {
    let factory = factory("git worktree add -q --detach inner", "true");
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(
        factory.sh("git ls-tree --name-only go answer inner"),
        "answer"
    );
}

#[test]
fn an_authors_own_commit_is_taken_back_for_what_only_history_has() {
    for first in [
        "git commit -qam Fix -m \"call it with $token\"",
        "echo $token > key; git add -A; git commit -qm one; git rm -q key; git commit -qm two",
    ] {
        let factory = factory(
            &format!("echo fine > b; git commit -qm Fine b; {first}"),
            "false",
        );
        assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
        assert_lacks(&all_of_git(&factory), &token());
        assert_eq!(factory.sh("git log --format=%s main..go"), "go\nFine");
    }
}

#[test]
fn a_person_is_told_of_a_secret_that_stays_and_can_allow_it() {
    let factory = factory("mkdir fixtures; echo $token > fixtures/key", "true");
    assert_eq!(
        factory.drive("--task go").ending(),
        (1, "attempts_exhausted")
    );
    assert_lacks(&all_of_git(&factory), &token());
    assert!(factory.models.calls().is_empty());
    let told = factory.belay("next");
    assert_has(&told, "fixtures/key:1");
    assert_has(&told, "[secrets]");

    factory.commit_settings("[secrets]\nallow = ['fixtures/']\n");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.sh("git show go:fixtures/key"), token());
}

#[test]
fn what_git_has_already_or_encrypts_blocks_no_task() {
    let factory = factory(
        "git mv old moved; echo \"again $token\" > b; echo ${token}x > vault/new; echo MORE=1 >> .env
        echo 'password = read_password(prompt)' > code.py",
        "false",
    );
    factory.sh(&format!(
        "{ENCRYPT}; echo {} > old; echo x > vault/x; echo PORT=3000 > .env",
        token()
    ));
    factory.commit_settings("");
    factory.drive("--task go");
    assert_eq!(factory.intents(), "implement");
    assert_eq!(factory.task().sh("git status --porcelain"), "");
}

#[test]
fn a_reviewing_role_gets_nothing_private() {
    let factory = factory("echo more >> vault/x", "false");
    factory.sh(&format!("{ENCRYPT}; echo {WORDS} > vault/x"));
    let review = r#"{"id":"r","type":"submit_review","verdict":"PASS"}"#;
    factory.add_lens(
        "owner",
        &["submit_review"],
        serde_json::json!({}),
        &format!("(cat; grep -r . . --exclude-dir=.git) > ~/read; result '{review}'"),
    );
    factory.drive("--task go");
    assert_has(&factory.read("../read"), "+42");
    assert_lacks(&factory.read("../read"), WORDS);
}
