//! Input past each limit of `docs/commands.md` is refused, in little memory.

use std::io::{Read, Write};

use super::*;
use crate::control::Factory;

/// In KiB of data. The large files here have 4 GiB, or no end.
const CAP: u32 = 500 << 10;

#[track_caller]
pub fn assert_refuses(repo: &Sandbox, script: &str, words: &str) {
    let script = format!("ulimit -d {CAP}; {{ {script}; }} 2>&1 || test $? -le 64");
    assert_has(&repo.sh(&script), words);
}

/// It takes no room.
fn make_huge(repo: &Sandbox, path: &str) {
    repo.write(path, "");
    let file = std::fs::File::options().write(true).open(repo.path(path));
    file.unwrap().set_len(4 << 30).unwrap();
}

#[test]
fn what_is_typed() {
    let repo = repo();
    repo.step();
    for (command, length, words) in [
        ("start", 101, "100"),
        ("checkpoint --phase", 101, "100 bytes"),
        ("checkpoint --id", 201, "200"),
        ("checkpoint --next x --goal", 65_536, "64 KiB"),
        ("note", 65_537, "64 KiB"),
        ("search", 1001, "1,000"),
        ("attach a --type plan --ref", 2001, "2000 bytes"),
    ] {
        assert_refuses(
            &repo,
            &format!("belay {command} {}", "x".repeat(length)),
            words,
        );
    }
    assert_eq!(repo.step(), 2);
}

#[test]
fn files_of_settings() {
    for (path, command, words) in [
        ("belay.toml", "checkpoint", "over 1 MiB"),
        ("../.config/belay/config.toml", "note x", "over 1 MiB"),
        ("../signers", "verify --signers ../signers", "over 1 MiB"),
        (
            "../.gemini/settings.json",
            "init --agent gemini --yes",
            "over 64 MiB",
        ),
    ] {
        let repo = repo();
        repo.belay("check");
        make_huge(&repo, path);
        assert_refuses(&repo, &format!("belay {command}"), words);
    }
}

#[test]
fn documents() {
    let repo = repo();
    make_huge(&repo, "../huge.json");
    for command in ["validate", "repair", "import", "verify", "replay"] {
        assert_refuses(
            &repo,
            &format!("belay {command} ../huge.json"),
            "over 64 MiB",
        );
    }
    repo.write(
        "../deep.json",
        ["{\"a\":".repeat(100_000), "1".into(), "}".repeat(100_000)].concat(),
    );
    assert_refuses(&repo, "belay validate ../deep.json", "nested");
    repo.write("belay.toml", format!("a = {}", "[".repeat(100_000)));
    assert_refuses(&repo, "belay checkpoint", "belay.toml, line 1");
}

#[test]
fn what_agents_and_checks_write() {
    let repo = crate::hooks::hooked_repo();
    assert_refuses(&repo, "belay hook codex < /dev/zero", "over 128 MiB");
    make_huge(&repo, "huge");
    assert_refuses(&repo, "belay checkpoint", "limits.untracked_file_mib");
    assert_refuses(&repo, "belay attach huge --type plan", "at most 1 GiB");
    repo.sh("mv huge ..");
    repo.write(
        "belay.toml",
        "[checks.test]\nrun = 'mv ../huge report.xml'\njunit = 'report.xml'\n",
    );
    assert_refuses(&repo, "belay check", "at most 32 MiB");
}

#[test]
fn what_is_reviewed_or_pulled() {
    let council = crate::review::Council::new(|_| None);
    council.set_variable("LOCAL", crate::review::KEY);
    assert_refuses(&council, "belay review --diff - < /dev/zero", "over 4 MiB");
    assert_refuses(
        &council,
        &format!("belay review --models {}", ["a"; 13].join(",")),
        "12",
    );
    assert!(council.models.calls().is_empty());

    council.sh("mkdir ../remote; belay start go; belay push --remote ../remote; git clone -q . ../other/work");
    for (folder, words) in [("objects", "over 64 MiB"), ("runs", "over 32 MiB")] {
        make_huge(
            &council,
            &council.sh(&format!("find ../remote/*/{folder} -type f")),
        );
        assert_refuses(
            &council,
            "belay -C ../other/work pull go --remote $HOME/remote",
            words,
        );
    }
}

#[test]
fn a_report_of_too_many_tests_and_output_without_measure() {
    let repo = declaring("cp ../report r.xml", "junit = 'r.xml'");
    let cases = "<testcase name='t'/>".repeat(200_001);
    repo.write("../report", format!("<testsuite>{cases}</testsuite>"));
    assert_refuses(&repo, "belay check", "over 200000 tests");
    // A lower cap, so that the output need not be longer.
    let script =
        "ulimit -d 120000; belay check -- dd if=/dev/zero bs=1000000 count=130 > /dev/null";
    repo.with_outer_path().sh(script);
    let kept = repo.sh("cat .git/belay/output/* | grep -a 'were cut here'");
    assert_has(&kept, "[belay: 96445");
}

#[test]
fn a_tracked_file_too_large_to_compare() {
    let repo = repo();
    repo.step();
    repo.write("a", "line\n".repeat(3_400_000));
    assert_refuses(&repo, "belay diff", "over 16 MiB");
}

#[test]
fn what_a_model_or_a_role_returns() {
    let factory = Factory::new("echo 42 > answer; mv ~/huge $BELAY_RESULT");
    make_huge(&factory, "../huge");
    factory.set_variable("LOCAL", crate::review::KEY);
    assert_refuses(&factory, "belay drive --task go --once", "at most 1 MiB");
    factory.configure(
        "",
        "[providers.own]\nkind = 'command'\ncommand = ['cat', '/dev/zero']\n",
    );
    assert_refuses(
        &factory,
        "echo 1 > answer; belay review --models a,b,own",
        "over 8 MiB",
    );
}

#[test]
fn a_forge_whose_reply_has_no_end() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            std::thread::spawn(move || {
                let _ = stream.read(&mut [0; 4096]);
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
                while stream.write_all(&[b' '; 1 << 16]).is_ok() {}
            });
        }
    });
    let repo = repo();
    let entry =
        format!("[forges.test]\nkind = 'gitea'\nurl = '{url}'\ntoken_env = 'FORGE_TOKEN'\n");
    repo.write("../.config/belay/config.toml", entry);
    repo.set_variable("FORGE_TOKEN", "token");
    repo.sh(&format!("git remote add origin {url}/acme/app.git"));
    assert_refuses(&repo, "belay next", "over 32 MiB");
}
