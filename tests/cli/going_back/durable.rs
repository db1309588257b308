//! What a restore acknowledges is on the disk, and what it says of a failure is true.

use crate::support::Sandbox;

/// The syncs and renames of `command`, in order, with the paths that they were for.
fn traced(repo: &Sandbox, command: &str) -> Vec<String> {
    repo.sh(&format!(
        "strace -f -y -o ../trace -e trace=fsync,syncfs,renameat,renameat2 belay {command} --yes"
    ));
    repo.read("../trace").lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs strace"]
fn files_are_synced_before_they_get_their_names_and_folders_after() {
    for (files, call) in [(2, "fsync("), (300, "syncfs(")] {
        let repo = Sandbox::repo();
        (0..files).for_each(|number| repo.write(format!("d/{number}"), "x"));
        repo.step();
        repo.sh("rm -r d");
        let calls = traced(&repo, "rewind 1");
        let is_rename = |line: &String| line.contains("renameat") && line.contains("/work/d>");
        let first = calls.iter().position(is_rename).unwrap();
        let last = calls.iter().rposition(is_rename).unwrap();
        let syncs_file = |line: &&String| line.contains(call) && line.contains("/0>");
        assert_eq!(
            calls[..first].iter().filter(syncs_file).count(),
            1,
            "{calls:#?}"
        );
        for folder in ["/work>", "/work/d>"] {
            let syncs = |line: &String| line.contains("fsync(") && line.contains(folder);
            assert!(calls[last..].iter().any(syncs), "{folder}: {calls:#?}");
        }
        assert!(calls.iter().filter(|line| line.contains("sync")).count() < 30);

        let syncs_fork = |line: &String| line.contains("syncfs(") && line.contains("/fork>");
        assert!(traced(&repo, "fork 1 ../fork").iter().any(syncs_fork));
    }
}

#[test]
fn a_rewind_that_changed_nothing_is_not_called_partly_done() {
    let repo = Sandbox::repo();
    repo.sh("echo 'b filter=meddle' > .git/info/attributes; belay checkpoint; echo edit > a; rm b");
    // Once the rewind has stored `a`, and is preparing `b`, the filter writes to `a`.
    repo.sh(
        "git config filter.meddle.smudge 'ls -A .git/belay/tmp | grep -q . && echo more >> a; cat'",
    );
    let message = repo.error("rewind 1 --yes", "worktree_changed");
    assert!(message.starts_with("a changed while"), "{message}");
    assert!(repo.read("a").starts_with("edit\nmore") && !repo.exists("b"));
}
