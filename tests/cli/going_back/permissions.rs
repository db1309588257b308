//! Modes and hard links.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::hooks::{Agent, hooked_repo};
use crate::support::Sandbox;

const PATHS: [&str; 7] = [
    "a",
    "b",
    "run",
    "private",
    "private/deep",
    "private/deep/key",
    "private/notes",
];

fn modes(repo: &Sandbox) -> [String; 7] {
    PATHS.map(|path| {
        format!(
            "{path} {:o}",
            repo.path(path).metadata().unwrap().mode() & 0o777
        )
    })
}

/// All but `private/notes` is committed and unchanged.
fn with_private_files() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh(
        "mkdir -p private/deep; echo x | tee run private/deep/key; chmod 750 run; git add .
        git commit -qm private; echo x > private/notes; chmod 600 a private/notes
        chmod 664 b; chmod 400 private/deep/key; chmod 700 private; chmod 710 private/deep",
    );
    repo.step();
    repo
}

#[test]
fn deleted_files_and_folders_come_back_with_their_modes() {
    for command in ["rewind 1", "undo 2"] {
        let repo = with_private_files();
        let then = modes(&repo);
        repo.step_after("rm -rf ./*");
        repo.belay(&format!("{command} --yes"));
        assert_eq!(modes(&repo), then, "{command}");
    }
}

#[test]
fn a_fork_is_as_private_as_its_step() {
    let repo = with_private_files();
    let step = repo.step_after("chmod 700 .");
    repo.belay(&format!("fork {step} ../fork"));
    assert_eq!(modes(&repo.at("../fork")), modes(&repo));
    assert_eq!(
        repo.path("../fork").metadata().unwrap().mode() & 0o777,
        0o700
    );
}

#[test]
fn what_was_opened_since_is_closed_again() {
    for command in ["rewind 1", "undo 2"] {
        let repo = with_private_files();
        let then = modes(&repo);
        repo.step_after("chmod go+r a; chmod -R go+rX private");
        let said = repo.belay(&format!("{command} --yes"));
        assert_eq!(modes(&repo), then, "{command}");
        assert!(
            said.contains("5 files changed") && said.contains("chmod"),
            "{said}"
        );
    }
}

#[test]
fn what_the_person_made_private_since_stays_so() {
    let repo = hooked_repo();
    repo.write("c", "1\n2\n3\n4\n5\n");
    let chat = repo.chat(Agent::ClaudeCode).asked("Tidy up the files");
    // No step is taken for this alone.
    repo.sh("chmod 600 a");
    chat.shell("rm a; echo edit | tee b >> c");
    repo.sh("chmod 600 b c; belay undo last --yes");
    for path in ["a", "b", "c"] {
        assert_eq!(
            repo.path(path).metadata().unwrap().mode() & 0o777,
            0o600,
            "{path}"
        );
    }
}

#[test]
fn a_folder_that_is_emptied_and_filled_again_keeps_its_mode() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir d; echo x > d/old");
    repo.step_after("mv d/old d/new");
    repo.sh("chmod 700 d; belay undo 2 --yes; test -e d/old");
    assert_eq!(repo.path("d").metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn hard_links_that_all_go_back_stay_one_file() {
    let repo = Sandbox::repo();
    repo.step_after("ln a twin");
    repo.step_after("echo edit >> a");
    assert_eq!(repo.json("undo 2 --yes")["unlinked"], json!([]));
    assert_eq!(repo.sh("echo more >> a; cat twin"), "a\nmore");
}

#[test]
fn a_hard_link_that_is_cut_is_named() {
    let repo = Sandbox::repo();
    repo.step_after("ln a ../outside");
    repo.step_after("echo edit >> a");
    let said = repo.belay("undo 2 --yes");
    assert!(said.contains("a (its other hard links"), "{said}");
    assert_eq!(repo.sh("cat a ../outside"), "a\na\nedit");
}
