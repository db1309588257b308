//! Too many new files, or too large ones, block no small edit.

use serde_json::json;

use crate::checks::{assert_has, declaring};
use crate::hooks::Event;
use crate::support::Sandbox;

fn sparse_file(repo: &Sandbox, path: &str, size: u64) {
    repo.write(path, path);
    let file = std::fs::File::options().write(true).open(repo.path(path));
    file.unwrap().set_len(size).unwrap();
}

#[test]
fn the_edit_is_recorded_the_gate_holds_and_the_bulk_is_named_once() {
    for (count, size, line) in [
        (21_000, 0, "/data"),
        (3000, 9 << 20, "/data"),
        (1, 40 << 30, "/data/0.bin"),
    ] {
        let repo = declaring("true", "").hooked();
        let chat = repo.at_work();
        (0..count).for_each(|number| sparse_file(&repo, &format!("data/{number}.bin"), size));
        assert_has(
            &chat.wreck("echo work > a; echo new > c"),
            &format!(".gitignore: {line}"),
        );
        assert_eq!(repo.sh("belay show last:a; belay show last:c"), "work\nnew");
        assert!(chat.stop().is_some());
        assert_has(&repo.belay("status"), &format!("add {line} to .gitignore"));
        repo.belay("check");
        assert_eq!(repo.json("status")["checks"][0]["state"], "passed");
        repo.write("data/0.bin", "changed");
        assert_eq!(repo.json("status")["checks"][0]["state"], "stale");
        repo.sh(&format!("echo {line} > .gitignore"));
        assert_eq!(chat.warning_of(Event::Start), "");
        assert_eq!(repo.json("status")["skipped"], json!([]));
    }
}

#[test]
fn going_back_leaves_the_bulk_and_returns_what_was_recorded_in_its_folder() {
    let repo = declaring("true", "[limits]\nnew_files = 5").hooked();
    repo.write("data/notes", "mine");
    let chat = repo.at_work();
    chat.wreck("for n in 1 2 3 4 5 6 7; do echo $n > data/$n; done");
    chat.shell("rm data/notes");
    repo.belay("undo last --yes");
    chat.stop();
    chat.prompt("Go on");
    chat.edit("data/3", "broken");
    assert!(chat.stop().is_some());
    repo.belay("undo last --yes");
    assert_eq!(repo.sh("cat data/notes data/3"), "mine3");
    assert_eq!(
        repo.json("rewind 1 --yes")["left"],
        json!([{"path": "data", "reason": "skipped_now"}])
    );
    chat.shell("git add -A; git commit -qm all");
    assert_eq!(repo.json("status")["skipped"], json!([]));
    repo.assert_rewinds("rm -r data");
}

#[test]
fn a_huge_tracked_file_is_skipped_once_it_changes() {
    let repo = Sandbox::repo().hooked();
    let chat = repo.at_work();
    sparse_file(&repo, "b", 40 << 30);
    assert_has(&chat.wreck("echo work > a"), "skipped: b");
    assert_eq!(repo.belay("show last:a"), "work\n");
}

#[test]
fn a_home_folder_is_not_copied_unasked() {
    let home = Sandbox::plain().at_home();
    for command in ["run -- true", "checkpoint", "start x"] {
        home.error(command, "confirmation_required");
    }
    assert!(!home.exists(".belay"));
    home.belay("--yes run -- true");
    home.belay("checkpoint");
}
