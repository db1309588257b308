//! A receipt's tree is the one that `git add -A` would give.

use fastrand::Rng;
use proptest::proptest;

use crate::checks::declaring;
use crate::model::operations::{change_file, change_git};
use crate::model::{actions, config};
use crate::support::Sandbox;

/// A copy of the index is used, so the next comparison starts from the same state.
#[track_caller]
fn assert_tree_less(repo: &Sandbox, omitted: &str, context: &str) {
    let output = repo.belay_command("--json check -- true").output().unwrap();
    let receipts: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    // Its time is kept, or git would trust the entries that it is right to doubt.
    let expected = repo.sh(&format!(
        "export GIT_INDEX_FILE=~/index; rm -f ~/index; cp -p .git/index ~/index || true
        git add -A; git update-index --force-remove -- {omitted}; git write-tree"
    ));
    assert_eq!(
        receipts[0]["links"]["tree"], expected,
        "{context}\n{receipts:#}"
    );
}

/// Compares after each script.
#[track_caller]
fn assert_trees(repo: &Sandbox, scripts: &[&str]) {
    for script in scripts {
        repo.sh(script);
        assert_tree_less(repo, "", script);
    }
}

const COMMIT: &str = "git add -A; git commit -qm more";

#[test]
fn links_modes_and_files_that_become_folders() {
    assert_trees(
        &Sandbox::repo(),
        &[
            "chmod +x a; ln -s nowhere link; mkdir -p empty d; touch d/x d.e d-e",
            COMMIT,
            "rm -r a d link; mkdir a; touch a/x d link",
            "git config core.fileMode false; chmod +x b d",
            "echo '*.log' > .gitignore; touch x.log y.log; git add -f y.log",
            COMMIT,
            "git rm -q --cached y.log",
        ],
    );
}

#[test]
fn line_endings() {
    assert_trees(
        &Sandbox::repo(),
        &[
            r"printf 'x\r\n' | tee old.txt > old.auto; git add .; git commit -qm crlf",
            r"printf 'y\r\n' | tee new.txt new.auto > plain",
            r"printf '*.txt text\n*.auto text=auto\n' > .gitattributes; printf 'z\r\n' | tee -a old.txt >> old.auto",
            "git config core.autocrlf true",
            "echo 'plain -text' > .git/info/attributes",
            "mkdir -p ~/.config/git; : > .git/info/attributes; echo 'plain text' > ~/.config/git/attributes",
            "echo 'plain -text' > ~/.config/git/attributes",
        ],
    );
}

#[test]
fn a_clean_filter() {
    assert_trees(
        &Sandbox::repo(),
        &[
            "git config filter.low.clean 'tr A-Z a-z'; echo 'x filter=low' > .gitattributes; echo UP > x",
            COMMIT,
            "echo MORE >> x; sleep 0.1",
            "git config filter.low.clean 'tr a-z A-Z'",
        ],
    );
}

#[test]
#[ignore = "needs git-lfs"]
fn git_lfs() {
    let repo = Sandbox::repo();
    repo.write("large.bin", vec![7; 11 << 20]);
    assert_trees(
        &repo,
        &[
            "echo small > x.bin; : > empty.bin",
            "git lfs install --local; git lfs track '*.bin'",
            COMMIT,
            "echo more | tee -a x.bin >> large.bin",
        ],
    );
}

#[test]
fn an_untracked_file_over_the_size_limit() {
    let repo = declaring("true", "[limits]\nuntracked_file_mib = 1");
    repo.write("big", "line\r\n".repeat(200_000));
    assert_trees(
        &repo,
        &[
            "sleep 0.1",
            "echo 'big text' > .gitattributes",
            "chmod +x big",
            "echo more >> big",
        ],
    );
}

#[test]
fn a_nested_repository() {
    assert_trees(
        &Sandbox::repo(),
        &[
            "git clone -q . inner",
            "git -C inner commit -q --allow-empty -m moved",
            COMMIT,
            "git -C inner commit -q --allow-empty -m again",
            "rm -rf inner",
        ],
    );
}

#[test]
fn sha256_objects_from_before_the_first_commit() {
    assert_trees(
        &Sandbox::plain(),
        &[
            "git init -q --object-format=sha256",
            "mkdir d; echo x > d/x",
            COMMIT,
            "echo y > d/y",
        ],
    );
}

#[test]
fn a_sparse_checkout() {
    assert_trees(
        &Sandbox::repo(),
        &[
            "mkdir in out; echo x | tee in/x > out/x; git add .; git commit -qm two; git sparse-checkout set in",
            "echo edit > in/x",
            "git sparse-checkout set --sparse-index in; rm a",
        ],
    );
}

#[test]
fn bundles_and_declared_reports_are_left_out() {
    let repo = declaring("true", "cwd = 'sub'\njunit = 'out.xml'");
    repo.sh("mkdir -p sub runs/archive/deep; touch sub/out.xml out.xml; cd runs/archive; touch x.json x.md deep/y.json");
    for script in [
        "true",
        COMMIT,
        "echo edit | tee sub/out.xml > runs/archive/x.json",
    ] {
        repo.sh(script);
        assert_tree_less(&repo, "sub/out.xml runs/archive/x.json", script);
    }
}

type Change = fn(&Sandbox, &mut Rng) -> String;

proptest! {
    #![proptest_config(config())]

    #[test]
    fn random_work(changes in actions(&[(2, change_file as Change), (1, change_git)], 100)) {
        let (repo, mut done) = (Sandbox::repo(), String::new());
        repo.sh("echo '*.log' > .gitignore");
        for some in changes.chunks(5) {
            for (change, seed) in some {
                done += &(change(&repo, &mut Rng::with_seed(*seed)) + "\n");
            }
            // Git overlooks an edit that keeps size and time within the same second.
            repo.sh("find . -name .git -prune -o -type f -exec touch {} +");
            assert_tree_less(&repo, "", &done);
        }
    }
}

#[test]
fn a_large_text_file_whose_only_crlf_is_at_its_end() {
    let repo = Sandbox::repo();
    repo.write("large.txt", "a line of text\n".repeat(300_000) + "last\r\n");
    assert_trees(&repo, &["echo '* text=auto' > .gitattributes"]);
}

#[test]
fn what_another_run_saw_under_other_attributes_is_not_believed() {
    let repo = crate::checks::declaring("true", "");
    repo.sh(r"git branch other; echo '*.sh text' > .gitattributes; git add .; git commit -qm attributes
        git switch -q other; printf 'true\n' > t.sh; belay check
        git switch -q main; printf 'true\r\n' > t.sh; sleep 0.1; belay checkpoint; git switch -q other");
    assert_eq!(repo.json("status")["checks"][0]["state"], "stale");
}

#[test]
fn a_pass_says_nothing_of_files_that_a_sparse_checkout_left_out() {
    let state = |repo: &Sandbox| repo.json("status")["checks"][0]["state"].clone();
    for index in ["--no-sparse-index", "--sparse-index"] {
        for (paths, expected) in [
            ("", "stale"),
            ("paths = ['*.sh']", "stale"),
            ("paths = ['in/']", "passed"),
        ] {
            let repo = declaring("true", paths);
            repo.sh(&format!(
                "mkdir in out; echo x | tee in/x.sh > out/x.sh; git add .; git commit -qm two
                git sparse-checkout set {index} in; belay check || :; git sparse-checkout disable"
            ));
            assert_eq!(state(&repo), expected, "{index} {paths}");
            repo.sh(&format!("belay check; git sparse-checkout set {index} in"));
            assert_eq!(state(&repo), "passed");
        }
    }
}

#[test]
fn in_a_sparse_checkout_a_failure_counts_and_so_does_a_bare_command() {
    let repo = declaring("test ! -e ../broken", "");
    repo.sh(
        "mkdir in far; echo x | tee in/x > far/x; git add .; git commit -qm two; belay check
        git sparse-checkout set in; touch ../broken; ! belay check",
    );
    assert_eq!(repo.json("status")["checks"][0]["state"], "flaky");
    assert!(repo.belay("check -- true").contains("leaves out far/x"));
}
