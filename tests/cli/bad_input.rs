//! Each failure has a cause and a hint, and loses nothing.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::support::Sandbox;

const DATABASE: &str = ".git/belay/journal.sqlite";

/// Step 1 holds an edit, and there is a later one.
fn recorded() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh("echo kept > a; belay checkpoint; echo later > a");
    repo
}

#[track_caller]
fn assert_nothing_lost(repo: &Sandbox) {
    assert_eq!(repo.step(), 2);
    assert_eq!(repo.sh("belay show 1:a; belay show 2:a"), "kept\nlater");
}

#[test]
fn unknown_names_are_refused() {
    let repo = recorded();
    for command in [
        "show 0",
        "show 9:a",
        "diff 1 zz",
        "rewind 99999999999 -y",
        "undo 1..9 -y",
        "rewind before-rewind -y",
        "fork 9 ../f",
    ] {
        repo.error(command, "unknown_step");
    }
    for command in [
        "start Bad",
        "start ../x",
        "start ''",
        "run --name A -- true",
        "note ' '",
    ] {
        repo.error(command, "usage");
    }
    repo.error("--run other checkpoint", "unknown_run");
    repo.error("show 1:../x", "unknown_path");
    assert!(
        repo.error("-C nowhere checkpoint", "io")
            .contains("nowhere")
    );
    assert!(
        repo.error("attach nothing --type plan", "io")
            .contains("nothing")
    );
    assert_nothing_lost(&repo);
}

#[test]
fn a_corrupt_index_is_an_error_and_never_clean() {
    let repo = recorded();
    let index = fs::read(repo.path(".git/index")).unwrap();
    let mut flipped = index.clone();
    // In the first entry's object id, where only the checksum can tell.
    flipped[55] ^= 1;
    for bytes in [&[b'x'; 200][..], &index[..index.len() / 2], b"", &flipped] {
        repo.write(".git/index", bytes);
        for command in ["resume", "status", "checkpoint", "rewind 1 -y"] {
            repo.error(command, "corrupt_index");
        }
    }
    repo.sh("rm .git/index; git reset -q");
    assert_nothing_lost(&repo);
}

#[test]
fn a_locked_store_can_be_read_but_not_written() {
    let repo = recorded();
    let db = repo.database();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(repo.json("resume")["drift"], "diverged");
    repo.error("rewind 1 --yes", "store_locked");
    drop(db);
    assert_nothing_lost(&repo);
}

#[test]
fn a_read_only_store_can_be_read_but_not_written() {
    let repo = recorded();
    let is_root = rustix::process::geteuid().is_root();
    repo.sh("cp ~/bin/belay ~/belay; chmod -R a-w .git/belay");
    if is_root {
        repo.sh("chown -hR 65534 ~");
    }
    let output_of = |arguments: &str| {
        let mut command = repo.command(repo.path("../belay"));
        if is_root {
            command.uid(65534).gid(65534);
        }
        let output = command.arg("--json").args(arguments.split(' ')).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    for command in ["checkpoint", "note x", "rewind 1 -y", "run -- rm a"] {
        let output = output_of(command);
        assert!(output.contains("store_read_only"), "{command}: {output}");
    }
    let resume = output_of("resume");
    assert!(resume.contains("files_changed"), "{resume}");
    repo.sh("chown -hR $(id -u) ~; chmod -R u+w .git/belay");
    assert_nothing_lost(&repo);
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let repo = recorded();
    repo.database()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = fs::read(repo.path(DATABASE)).unwrap();
    for command in ["checkpoint", "status", "list", "rewind 1 -y"] {
        assert!(repo.error(command, "store_newer").contains("99"));
    }
    assert!(fs::read(repo.path(DATABASE)).unwrap() == before);
}

#[test]
fn a_damaged_store_is_never_taken_for_an_empty_one() {
    for damage in [
        "echo 'not a database' > journal.sqlite; rm -f *-wal",
        ": > journal.sqlite",
        "rm journal.sqlite",
    ] {
        let repo = recorded();
        repo.at(".git/belay").sh(damage);
        let state = || repo.sh("cksum a $(find .git/belay -name '*-wal' -size +0)");
        let before = state();
        for command in ["status", "checkpoint", "rewind 1 -y"] {
            repo.error(command, "store_damaged");
        }
        assert_eq!(state(), before);
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_full_disk_fails_the_step_and_keeps_the_earlier_ones() {
    let folder = Sandbox::plain();
    folder.write(
        "../script",
        "mount -t tmpfs -o size=8m none ~/work; cd ~/work; git init -q
        echo kept > a; belay checkpoint > /dev/null
        for size in 500000 2000000; do
            head -c $size /dev/urandom > a; cksum a > ~/sum
            cat /dev/zero > .git/filler 2> /dev/null || true
            belay --json checkpoint || belay --json rewind 1 --yes || true
            cksum a | cmp - ~/sum; rm .git/filler
        done
        belay checkpoint; belay show 2:a | cmp - a; belay show 1:a",
    );
    let output = folder.sh("unshare -rm sh -e ../script");
    assert_eq!(output.matches("\"disk_full\"").count(), 4, "{output}");
    assert!(output.ends_with("kept"));
}

#[test]
fn a_misspelt_key_is_named_and_can_be_rewound() {
    let repo = recorded();
    repo.write("belay.toml", "[limits]\nuntracked_mib = 1\n");
    for command in ["checkpoint", "resume", "run -- true", "close -y"] {
        let message = repo.error(command, "invalid_config");
        assert!(message.contains("line 2: unknown field `untracked_mib`"));
    }
    repo.belay("rewind 1 --yes");
    assert_eq!(repo.json("resume")["drift"], "clean");
}

#[test]
fn many_writers_on_first_use_each_get_a_step() {
    for sandbox in [Sandbox::repo(), Sandbox::plain()] {
        let start = |n| {
            let mut command = sandbox.belay_command(&format!("checkpoint --id id{}", n / 2));
            command.stdout(Stdio::null()).spawn().unwrap()
        };
        for mut writer in (0..24).map(start).collect::<Vec<_>>() {
            assert!(writer.wait().unwrap().success());
        }
        assert_eq!(sandbox.step(), 13);
    }
}

#[test]
fn an_index_that_was_verified_is_verified_again_once_it_changes() {
    let repo = recorded();
    repo.sh("sleep 0.1; belay checkpoint; test -s .git/belay/verified/*");
    let mut index = fs::read(repo.path(".git/index")).unwrap();
    index[55] ^= 1;
    repo.write(".git/index", index);
    repo.error("checkpoint", "corrupt_index");
}
