//! Belay's folders in the system's temporary folder.

use std::process::{Child, Stdio};

use crate::support::{Sandbox, wait_until};

/// Each one's permissions, as `ls` shows them.
fn folders(repo: &Sandbox) -> Vec<String> {
    let listing = repo.sh("find ~ -mindepth 1 -maxdepth 1 -name 'belay-*' -exec ls -ld {} +");
    listing.lines().map(|line| line[..10].to_owned()).collect()
}

/// A repository, and a bisect in it that waits for `~/go`.
fn bisecting() -> (Sandbox, Child) {
    let repo = Sandbox::repo();
    let run = ": > ~/started; until test -e ~/go; do sleep 0.05; done; grep a a";
    repo.write("belay.toml", format!("[checks.test]\nrun = '{run}'"));
    repo.belay("start work");
    repo.step_after("echo z > a");
    let mut bisect = repo.command("sh");
    bisect.args(["-c", "umask 022; exec belay bisect test"]);
    let bisect = bisect.stdout(Stdio::null()).stderr(Stdio::null());
    let bisect = bisect.spawn().unwrap();
    wait_until("the check starts", || repo.exists("../started"));
    (repo, bisect)
}

#[test]
fn what_a_kill_leaves_is_private_and_goes_with_gc_or_the_next_folder() {
    for next in ["gc", "bisect test"] {
        let (repo, mut bisect) = bisecting();
        bisect.kill().unwrap();
        bisect.wait().unwrap();
        repo.belay("gc --dry-run");
        let left = folders(&repo);
        assert!(!left.is_empty() && left.iter().all(|mode| mode == "drwx------"));
        repo.write("../go", "");
        repo.belay(next);
        assert_eq!(folders(&repo), [""; 0], "{next}");
    }
}

#[test]
fn a_folder_in_use_stays() {
    let (repo, mut bisect) = bisecting();
    repo.belay("gc");
    repo.write("../go", "");
    assert!(bisect.wait().unwrap().success());
}

#[test]
#[ignore = "needs root"]
fn the_folder_of_another_user_stays() {
    let (repo, mut bisect) = bisecting();
    bisect.kill().unwrap();
    bisect.wait().unwrap();
    repo.sh("chown -R 12345 ~/belay-scratch-*");
    repo.belay("gc");
    assert_eq!(folders(&repo).len(), 1);
}

#[test]
fn a_kept_demo_is_private_and_outlives_gc() {
    let repo = Sandbox::repo();
    repo.sh("umask 022; belay demo --keep; belay gc");
    assert_eq!(folders(&repo), ["drwx------"]);
}
