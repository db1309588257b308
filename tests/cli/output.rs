//! What every command's output has in common.

use crate::support::Sandbox;

#[test]
fn every_command_has_an_example_and_prints_one_json_document() {
    let repo = Sandbox::repo().without_agents();
    repo.sh("mkdir ../remote");
    // The output of `hook` and `mcp` belongs to an agent.
    let mut tried = vec![
        "demo", "help", "bisect", "hook", "mcp", "eval", "ui", "watch",
    ];
    for command in [
        "status",
        "list",
        "start x",
        "run -- sh -c :",
        "checkpoint",
        "note hi",
        "attach a --type plan",
        "log",
        "show 1",
        "diff",
        "search hi",
        "why a",
        "help log",
        "report",
        "resume",
        "next --record ../pass.json",
        "replay ../pass.json",
        "drive",
        "answer x hold",
        "land",
        "rewind 1",
        "undo 2",
        "fork 1 ../fork",
        "recover",
        "approve",
        "close",
        "check -- sh -c :",
        "key",
        "review --stats",
        "verify runs/archive/x.json",
        "completions bash",
        "validate runs",
        "repair runs",
        "import runs",
        "export checkpoints",
        "schema checkpoint",
        "init --agent gemini",
        "doctor",
        "gc",
        "push --remote ../remote",
        "pull --remote ../remote",
        "uninstall",
    ] {
        let (name, rest) = command.split_once(' ').unwrap_or((command, ""));
        let printed = repo.belay(&format!("{name} --json --yes {rest}"));
        if name != "help" {
            serde_json::from_str::<serde_json::Value>(&printed).expect(command);
        }
        tried.push(name);
    }
    for name in tried.iter().filter(|name| !["demo", "help"].contains(name)) {
        let help = repo.belay(&format!("{name} --help"));
        assert!(help.split_once("Example").unwrap().1.contains(name));
    }
    let help = repo.belay("help --all");
    let listed = help.lines().take_while(|line| *line != "Options:");
    let names =
        Vec::from_iter(listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()));
    assert_eq!(
        names[..6],
        ["status", "log", "diff", "show", "undo", "rewind"]
    );
    assert!(names.iter().all(|name| tried.contains(name)), "{names:?}");
}

#[test]
fn control_sequences_stay_text() {
    let (repo, evil) = (Sandbox::repo(), "x\x1b]0;t\x07\u{9b}\u{202e}");
    repo.step();
    repo.write(evil, evil);
    for command in [
        "checkpoint --goal @ --next @ --risk @ --phase @",
        "note @",
        "attach @ --type plan",
        "show",
        "run -- @",
        "status",
        "resume",
        "log",
        "log -- @",
        "search x",
        "search @",
        "report",
        "report --format markdown",
        "report @",
        "list",
        "diff",
        "rewind 1",
        "close",
        "show @",
        "start @",
        "status -- @",
        "-C @ status",
        "fork 1 ../@",
    ] {
        for flag in ["", "--json"] {
            let mut belay = repo.belay_command(&format!("{flag} {}", command.replace('@', evil)));
            // Without colour, a library would strip what reaches a real terminal.
            let output = belay.env("CLICOLOR_FORCE", "1").output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            let is_raw =
                printed.contains("\x1b]") || printed.contains(['\x07', '\u{9b}', '\u{202e}']);
            assert!(!printed.is_empty() && !is_raw, "{command}: {printed:?}");
        }
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_turns_no_failure_into_success() {
    let repo = Sandbox::repo();
    repo.sh("yes | head -100000 > a; git commit -qam a; belay checkpoint; echo 1 > a");
    let closed_pipe = || std::io::pipe().unwrap().1;
    for (command, status) in [
        ("diff", 0),
        ("show 1:a", 0),
        ("--json log", 0),
        ("--json show 9", 1),
        ("--json run -- false", 1),
    ] {
        let output = repo
            .belay_command(command)
            .stdout(closed_pipe())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), output.stderr),
            (Some(status), vec![]),
            "{command}"
        );
    }
    let unasked = repo
        .belay_command("rewind 1")
        .stderr(closed_pipe())
        .status();
    assert!(!unasked.unwrap().success());
}

#[test]
fn wrong_usage_exits_64() {
    let folder = Sandbox::plain();
    for command in [
        "",
        "nonsense",
        "run",
        "status --nope",
        "checkpoint --goal g",
        "attach a --type x",
    ] {
        folder.error(command, "usage");
        let output = folder.belay_command(command).output().unwrap();
        assert_eq!((output.status.code(), output.stdout), (Some(64), vec![]));
    }
}

#[test]
fn after_a_plain_edit_the_next_step_is_the_stale_check() {
    let repo = crate::checks::declaring("true", "");
    repo.sh("belay check; echo 2 > a");
    assert!(repo.belay("status").ends_with("run `belay check`\n"));
}

#[test]
fn a_patch_makes_no_empty_file_of_one_that_was_skipped() {
    let repo = Sandbox::repo();
    repo.step();
    repo.write("large", vec![0; 11 << 20]);
    repo.sh("git clone -q . ../other; echo new > new; belay diff > ../patch");
    repo.sh("cd ../other; fails git apply ../patch 2> /dev/null; test ! -e large; git apply --exclude=large ../patch; test -s new");
}
