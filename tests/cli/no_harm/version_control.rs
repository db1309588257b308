//! Linked worktrees, and the folders of other version-control systems.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::files::paths;

#[test]
fn no_other_systems_folder_is_recorded_or_rolled_back() {
    let files = [
        ".jj/repo/op",
        ".hg/dirstate",
        ".svn/wc.db",
        ".sl/store",
        ".bzr/branch",
        ".pijul/pristine",
        "_darcs/patches",
        ".fslckout",
        "d/CVS/Entries",
        "d/.hg/dirstate",
    ];
    for folder in [Sandbox::plain(), Sandbox::repo()] {
        files.iter().for_each(|file| folder.write(file, "then"));
        folder.step_after("echo then > x");
        files.iter().for_each(|file| folder.write(file, "now"));
        folder.step_after("echo now | tee x .jj/new");
        assert_eq!(paths(&folder.json("show 2")["changed"]), ["x"]);
        assert_eq!(paths(&folder.json("rewind 1 --yes")["changed"]), ["x"]);
        assert!(files.iter().all(|file| folder.read(file) == "now"));
    }
}

#[test]
fn nor_is_one_that_an_older_step_holds() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir .jk; echo then | tee x .jk/op");
    // A step's record names its rows by a digest, so the one that 0.1.0 wrote is built by hand.
    let (old, rows) = (
        repo.json("log")[0]["artifactIds"][1].clone(),
        repo.database(),
    );
    let rename =
        "UPDATE files SET path = CAST('.jj/op' AS BLOB) WHERE path = CAST('.jk/op' AS BLOB)";
    assert_eq!(rows.execute(rename, []).unwrap(), 1);
    let mut hasher = belay_records::Hasher::default();
    let head = repo.sh("git rev-parse HEAD");
    let byte = |at| u8::from_str_radix(&head[at..at + 2], 16).unwrap();
    hasher.update(&Vec::from_iter((0..head.len()).step_by(2).map(byte)));
    let content = belay_records::Digest::of(b"then\n");
    for path in [".jj/op", "x"] {
        hasher.update(&[path.as_bytes(), b"\x00100644", content.as_bytes(), b"\0"].concat());
    }
    let ids = (
        old.as_str().unwrap(),
        format!("snapshot:{}", hasher.finish()),
    );
    rows.execute("UPDATE journal SET body = replace(body, ?, ?)", ids)
        .unwrap();

    repo.sh("mv .jk .jj; echo now | tee x .jj/op");
    assert_eq!(paths(&repo.json("status")["unrecorded"]), ["x"]);
    repo.sh("belay rewind 1 --yes; belay fork 1 ../fork");
    assert_eq!(repo.sh("cat x .jj/op"), "then\nnow");
    assert!(!repo.exists("../fork/.jj"));
}

#[test]
fn a_committed_sample_is_content_and_the_worktrees_own_folder_never() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir -p .hg sample/.hg; echo then | tee .hg/x sample/.hg/x; git add .; git commit -qm all");
    repo.sh("echo now | tee .hg/x sample/.hg/x; belay rewind 1 --yes");
    assert_eq!(repo.sh("cat .hg/x sample/.hg/x"), "now\nthen");
}

#[test]
fn a_linked_worktree_is_no_part_of_the_tree_that_holds_it() {
    let repo = crate::checks::declaring("true", "");
    repo.step();
    repo.sh("git worktree add -q .claude/worktrees/side; echo edit > .claude/worktrees/side/a");
    let status = repo.json("status");
    assert_eq!(
        [&status["skipped"], &status["dirty"]],
        [&json!([]), &json!(false)]
    );
    repo.assert_rewinds("rm a");
    repo.sh("belay check; echo more > .claude/worktrees/side/b; belay close --yes");
}

#[test]
fn nor_is_one_that_git_add_took_for_a_submodule() {
    let repo = Sandbox::repo();
    repo.step_after("git worktree add -q side; git add -A 2> /dev/null; git commit -qm all");
    repo.sh("cd side; echo edit > a; git commit -qam edit; echo more > b");
    assert_eq!(repo.json("status")["dirty"], false);
}

#[test]
fn nothing_is_written_into_a_folder_that_became_a_linked_worktree() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir side; echo x > side/x");
    repo.sh("rm -r side; git worktree add -q side");
    let left = &repo.json("rewind 1 --yes")["left"];
    assert_eq!(
        *left,
        json!([{"path": "side/x", "reason": "linked_worktree"}])
    );
    assert!(!repo.exists("side/x"));
}
