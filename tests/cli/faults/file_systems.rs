//! A power cut, a file system that other machines share, and a repository of another user.

use super::*;
use crate::support::files::Files;

#[test]
#[ignore = "needs root, FUSE and bindfs"]
fn a_store_on_a_shared_file_system_uses_no_shared_memory_and_takes_many_writers() {
    let repo = Sandbox::repo();
    repo.step();
    let script = r#"mkdir ~/shared; bindfs ~/work ~/shared; trap 'cd; umount -l ~/shared' EXIT; cd ~/shared
        belay status > /dev/null
        for n in 1 2 3 4 5 6; do (echo $n > f$n; belay checkpoint > /dev/null) & done; wait
        belay check -- true > /dev/null; belay rewind 1 --yes > /dev/null; belay gc > /dev/null
        belay doctor"#;
    repo.write("../script", script);
    assert_has(&repo.sh("unshare -m sh -e ../script"), "intact");

    let store = Files::of(&repo.path(".git/belay"));
    assert!(
        !store
            .paths()
            .any(|path| path.ends_with("journal.sqlite-shm"))
    );
    assert_eq!(repo.belay("show 7:f6"), "6\n");
    assert!(!repo.exists("f6"));
}

#[test]
#[ignore = "needs root"]
fn another_users_repository_opens_exactly_when_git_trusts_it() {
    let repo = Sandbox::repo();
    repo.sh("chown -R 4242 .");
    assert_has(
        &repo.error("checkpoint", "repository"),
        "not owned by the current user",
    );
    repo.sh(
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=$PWD belay checkpoint
        git -c safe.directory='*' -c alias.step='!belay checkpoint' step",
    );
    repo.error("checkpoint", "repository");
}
