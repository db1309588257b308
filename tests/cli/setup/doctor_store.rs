//! What `doctor` finds in the store and the repository, and that its advice mends it.

use super::{follow, problem, wired};
use crate::checks::assert_has;
use crate::support::Sandbox;

/// It has a blob in the database and one in a file.
fn recorded() -> Sandbox {
    let repo = wired("gemini");
    let mut rng = fastrand::Rng::with_seed(1);
    repo.write(
        "large",
        (0..2 << 20).map(|_| rng.u8(..)).collect::<Vec<_>>(),
    );
    repo.step_after("echo changed > a");
    assert_has(&repo.belay("doctor"), "intact");
    repo
}

#[track_caller]
fn assert_salvaged(repo: &Sandbox, words: &str) {
    follow(repo, &problem(repo, words));
    repo.assert_rewinds("rm large");
    repo.belay("doctor");
}

#[test]
fn a_damaged_or_missing_blob_file() {
    for damage in ["cp b {} ';'", "rm {} +"] {
        let repo = recorded();
        repo.sh(&format!(
            "find .git/belay -type f -size +1000k ! -name 'journal*' -exec {damage}"
        ));
        assert_salvaged(&repo, "damaged");
    }
}

#[test]
fn a_damaged_or_missing_database() {
    for damage in [
        "rm journal.sqlite-*; cp ../../large journal.sqlite",
        "rm journal.sqlite",
    ] {
        let repo = recorded();
        repo.sh(&format!("cd .git/belay; {damage}"));
        assert_salvaged(&repo, "damaged");
    }
}

#[test]
#[ignore = "needs extended attributes"]
fn a_deleted_log_whether_it_held_every_step_or_the_last() {
    for is_folded in [false, true] {
        let repo = recorded();
        // The last step is remembered in an extended attribute.
        rustix::fs::getxattr(&repo.dir, "user.belay", &mut [0_u8; 0]).unwrap();
        if is_folded {
            repo.database()
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .unwrap();
        }
        repo.step_after("echo again > a");
        repo.sh("rm .git/belay/journal.sqlite-wal");
        assert_salvaged(&repo, "journal.sqlite-wal");
    }
}

#[test]
fn a_corrupt_index() {
    let repo = recorded();
    repo.write(
        ".git/index",
        "DIRC and then nonsense, long enough to have a checksum",
    );
    let before = repo.files();
    assert_has(&problem(&repo, "index"), "git reset");
    repo.sh("rm $(git rev-parse --git-path index); git reset");
    repo.belay("doctor");
    assert_eq!(repo.files(), before);
}
