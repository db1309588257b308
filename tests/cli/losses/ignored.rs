//! Ignored files that cannot be made again.

use serde_json::json;

use super::project;
use crate::checks::assert_has;
use crate::faults::noise;
use crate::hooks::assert_lacks;
use crate::support::files::paths;

#[test]
fn undo_returns_what_a_tool_overwrote_or_deleted_with_its_permissions() {
    let repo = project();
    repo.sh("mkdir -p notes/old node_modules/dep; echo plan > notes/old/plan; ln -s old notes/link; echo x > node_modules/dep/x");
    let chat = repo.at_work();
    let before = repo.files().only(|path| !path.starts_with("node_modules"));
    chat.edit(".env", "REGION=\n");
    assert_has(&repo.belay("log"), "1 ignored file");
    assert_eq!(repo.json("show last")["ignored"], json!([".env"]));
    repo.belay("undo last --yes");
    chat.shell("git clean -fdxq");
    let undone = repo.json("undo last --yes");
    assert_eq!(
        undone["left"],
        json!([{"path": "node_modules", "reason": "not_kept"}])
    );
    assert_eq!(repo.files(), before);
    assert_eq!(repo.sh("find .env -perm 600"), ".env");
}

#[test]
fn rewind_returns_one_only_by_name_and_can_be_taken_back() {
    let repo = project();
    let chat = repo.at_work();
    chat.shell("echo REGION=south > .env; echo new > a");
    assert_eq!(
        repo.json("rewind 1 --yes")["left"],
        json!([{"path": ".env", "reason": "ignored"}])
    );
    assert_eq!(repo.read(".env"), "REGION=south\n");
    assert_eq!(
        paths(&repo.json("rewind 1 --yes -- .env")["changed"]),
        [".env"]
    );
    assert_eq!(repo.read(".env"), "REGION=north\n");
    repo.belay("rewind before-rewind --yes");
    assert_eq!(repo.read(".env"), "REGION=south\n");
}

#[test]
fn undo_keeps_what_the_person_wrote_before_and_after() {
    let repo = project();
    let chat = repo.at_work();
    repo.write(".env", "A=1\nB=2\nC=3\nD=4\n");
    chat.edit(".env", "A=\nB=2\nC=3\nD=4\n");
    repo.write(".env", "A=\nB=2\nC=3\nD=5\n");
    repo.belay("undo 2 --yes");
    assert_eq!(repo.read(".env"), "A=1\nB=2\nC=3\nD=5\n");
    repo.write(".env", "A=9\n");
    assert_eq!(
        repo.json("undo 2 --yes")["left"],
        json!([{"path": ".env", "reason": "changed_since"}])
    );
    assert_eq!(repo.read(".env"), "A=9\n");
}

#[test]
fn a_server_that_writes_its_log_and_its_database_makes_no_step() {
    let repo = project();
    repo.sh("mkdir notes; echo one > notes/server.log; echo 1 > dev.db");
    let chat = repo.at_work();
    repo.write("dev.db", "2");
    chat.shell("echo 1 > notes/junit.xml");
    chat.shell("echo 2 > notes/junit.xml");
    chat.shell("(cd notes; for f in *; do echo two >> $f; done); echo made > new.db");
    assert_eq!(repo.json("show last")["step"], 1);
    let call = chat.edit_call("a");
    chat.send(crate::hooks::Event::Before(&call));
    repo.sh("echo edit > a; echo 3 > dev.db");
    chat.finish(&call);
    assert_eq!(paths(&repo.json("undo last --yes")["changed"]), ["a"]);
}

#[test]
fn a_large_file_or_a_dependency_is_kept_if_a_tool_names_it_and_else_its_loss_is_named() {
    let large = noise(&mut fastrand::Rng::with_seed(1), 1_200_000);
    for command in [
        "rm big.db",
        "rm -f *.db",
        ": > big.db",
        "cd notes && rm ../big.db",
    ] {
        let repo = project();
        repo.write("big.db", &large);
        repo.write("notes/x", "");
        assert_eq!(repo.at_work().wreck(command), "");
        repo.belay("undo last --yes");
        assert!(
            std::fs::read(repo.path("big.db")).unwrap() == large,
            "{command}"
        );
    }
    let repo = project();
    repo.write("big.db", &large);
    repo.write("node_modules/dep/index.js", "patched");
    let chat = repo.at_work();
    chat.edit("node_modules/dep/index.js", "broken");
    repo.belay("undo last --yes");
    assert_eq!(repo.read("node_modules/dep/index.js"), "patched");
    assert_has(&chat.wreck("git clean -fdxq"), "to have been kept: big.db");
    let left = &repo.json("undo last --yes")["left"];
    assert_eq!(left[0], json!({"path": "big.db", "reason": "not_kept"}));
}

#[test]
fn the_settings_say_what_else_is_kept_and_what_is_not() {
    let repo = project();
    repo.write("belay.toml", "\u{feff}[limits]\r\nignored_file_mib = 2\r\n[ignored]\r\nkeep = ['./node_modules/own/']\r\nskip = ['.env']\r\n");
    repo.write("big.db", vec![1; 1_500_000]);
    repo.write("node_modules/own/x", "mine");
    repo.at_work().shell("git clean -fdxq -e belay.toml");
    let changed = &repo.json("undo last --yes")["changed"];
    assert_eq!(paths(changed), ["wip", "big.db", "node_modules/own/x"]);
    repo.write("belay.toml", "[ignored]\nkeep = ['../notes']\n");
    assert_has(&repo.error("status", "invalid_config"), "line 2");
}

#[test]
fn their_content_is_in_no_copy_of_git_and_in_no_diff() {
    let repo = project();
    repo.write("notes/diary", "an-unusual-word");
    repo.at_work().shell("rm -r notes");
    repo.belay("undo last --yes");
    assert_lacks(&repo.sh("belay diff; belay diff 1 2; belay show 2; belay report --out ../report.html; cat ../report.html"), "an-unusual-word");
    let digest = belay_records::Digest::of(b"an-unusual-word");
    let sql = "SELECT count(*) FROM blobs WHERE digest = ?";
    assert_eq!(
        repo.database()
            .query_row(sql, [digest.as_bytes()], |row| row.get(0)),
        Ok(0)
    );
    repo.sh("fails grep -rq an-unusual-word .git");
    assert_eq!(
        repo.sh(&format!("find {} -prune -perm 700", repo.spare_dir())),
        repo.spare_dir()
    );
}

#[test]
fn a_recorded_program_and_a_checkpoint_keep_them_too() {
    let repo = project();
    repo.belay("run -- rm .env");
    repo.belay("undo 2..last --yes");
    assert_eq!(repo.read(".env"), "REGION=north\n");
    repo.step_after("echo > .env");
    repo.belay("undo last --yes");
    assert_eq!(repo.read(".env"), "REGION=north\n");
}
