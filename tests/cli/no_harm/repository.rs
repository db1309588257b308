//! Git's own files are only read.

use std::process::Stdio;

use crate::support::Sandbox;
use crate::support::files::Files;

#[test]
fn recording_and_rewinding_write_nothing_of_gits_and_run_no_hook() {
    for hooks in [".git/hooks", "../hooks"] {
        let repo = Sandbox::repo();
        repo.sh(&format!(
            "mkdir -p {hooks}; git config core.hooksPath {hooks}
            git config core.fsmonitor {hooks}/pre-commit
            for hook in pre-commit post-checkout post-index-change reference-transaction; do
                printf '#!/bin/sh\\ntouch ~/work/.git/ran' > {hooks}/$hook; chmod +x {hooks}/$hook
            done; touch a b"
        ));
        let before = Files::of(&repo.path(".git"));
        repo.sh(
            "belay run -- sh -c 'echo edit > a; echo new > c'; belay status; belay resume
            belay diff; belay rewind 1 --yes; belay undo last --yes",
        );
        assert_eq!(Files::of(&repo.path(".git")), before);
        assert_eq!(repo.sh("git status --porcelain --ignored"), " M a\n?? c");
    }
}

#[test]
fn commits_beside_checkpoints_never_meet_a_lock() {
    let repo = Sandbox::repo();
    let script = "for n in $(seq 40); do echo $n > a; git commit -qam $n; done";
    let mut command = repo.command("sh");
    let mut commits = command
        .args(["-ec", script])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while commits.try_wait().unwrap().is_none() {
        repo.step();
    }
    assert!(commits.wait().unwrap().success());
    repo.assert_rewinds("rm a");
}

#[test]
fn nothing_recorded_reaches_a_mirror() {
    let repo = Sandbox::repo();
    repo.sh(
        "echo hunter2 > .env; belay run -- echo hunter2; belay note hunter2
        git init -q --bare ../mirror; git push -q --mirror ../mirror",
    );
    let objects = repo.sh("git -C ../mirror cat-file --batch-all-objects --batch | tr -cd ' -~'");
    assert!(objects.contains("base") && !objects.contains("hunter2"));
}
