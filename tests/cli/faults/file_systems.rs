//! A power cut, a file system that other machines share, and a repository of another user.

use super::*;
use crate::support::files::Files;

/// Runs `work` in a repository on a disk of its own, copies the disk's bytes as a power cut would
/// leave them, and returns what `afterwards` prints there.
fn after_a_power_cut(work: &str, afterwards: &str) -> String {
    let folder = Sandbox::plain();
    let script = format!(
        r#"truncate -s 32M ~/disk; mkfs.ext4 -q ~/disk; mount -o loop,commit=600 ~/disk ~/work
        mkdir ~/work/p ~/cut; cd ~/work/p; git init -q; echo one > a
        printf "[checks.test]\nrun = 'true'\n" > belay.toml
        belay init --yes --agent claude-code > /dev/null; git add .; git commit -qm base; sync -f .
        hook() {{
            printf '{{"session_id":"s","cwd":"%s","hook_event_name":"%s",%s}}' "$PWD" "$1" "$2" |
                belay hook claude-code
        }}
        ({work}) > /dev/null
        cp ~/disk ~/copy; mount -o loop ~/copy ~/cut; cd ~/cut/p; {afterwards}"#
    );
    folder.write("../script", script);
    folder.sh("PATH=$PATH:/usr/sbin:/sbin unshare -m sh -e ../script")
}

#[test]
#[ignore = "needs root, a loop device and mkfs.ext4"]
fn an_acknowledged_step_and_a_finished_turn_outlive_a_power_cut() {
    let turn = |end: &str| {
        let tool = r#"'"tool_name":"Bash","tool_input":{"command":"x"},"tool_use_id":"1"'"#;
        format!(
            r#"hook UserPromptSubmit '"prompt":"go"'; hook PreToolUse {tool}; echo hours > a
            hook PostToolUse {tool}; hook {end} '"stop_hook_active":true'"#
        )
    };
    for work in [
        "echo hours > a; belay checkpoint",
        "belay start go; echo hours > a; belay checkpoint --goal Keep --next Go",
        "echo hours > a; belay check",
        &turn("Stop"),
        &turn("SessionEnd"),
    ] {
        assert_eq!(
            after_a_power_cut(work, "belay show last:a"),
            "hours",
            "{work}"
        );
    }
    let last_green = after_a_power_cut("echo hours > a; belay check", "belay show last-green:a");
    assert_eq!(last_green, "hours");
}

/// The power goes while the watcher records the second turn. The first was acknowledged.
#[test]
#[ignore = "needs root, a loop device and mkfs.ext4"]
fn a_turn_that_the_watcher_recorded_outlives_a_power_cut() {
    let mut rng = rng();
    for _ in 0..cases(2).end.div_ceil(10).max(2) {
        let work = format!(
            r#"export BELAY_WATCH=on; tool='"tool_name":"Bash","tool_input":{{"command":"x"}},"tool_use_id":"1"'
            edit() {{ hook PreToolUse "$tool"; echo $2 > $1; hook PostToolUse "$tool"; }}
            hook UserPromptSubmit '"prompt":"go"'
            until belay doctor | grep -q 'recorded [1-9]'; do edit b warm; done
            edit a hours; hook Stop '"stop_hook_active":true'; hook UserPromptSubmit '"prompt":"more"'
            for n in $(seq {}); do edit b $n; done; {}"#,
            rng.u8(..20),
            if rng.bool() { "sync b" } else { ":" }
        );
        let afterwards = "belay show t1:a; belay checkpoint > /dev/null; belay doctor | grep -c intact; rm ~/work/p/.git/belay/hooks-enabled";
        assert_eq!(after_a_power_cut(&work, afterwards), "hours\n1");
    }
}

#[test]
#[ignore = "needs root, a loop device and mkfs.ext4"]
fn an_acknowledged_rewind_outlives_a_power_cut() {
    let work = "mkdir new; echo hours > new/b; belay checkpoint; rm -r new; belay rewind 1 --yes";
    assert_eq!(after_a_power_cut(work, "cat new/b"), "hours");
}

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

/// As on macOS, where git sets `core.ignoreCase` and `core.precomposeUnicode`.
#[test]
#[ignore = "needs root, FUSE and a Python with fusepy"]
fn a_file_is_one_file_however_the_disk_spells_it() {
    let folder = Sandbox::plain();
    let python = std::env::var("BELAY_TEST_PYTHON").unwrap();
    let file_system = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/cli/support/folding_file_system.py"
    );
    let [composed, decomposed, upper, lower, new] = [
        "caf\u{e9}",
        "cafe\u{301}",
        "\u{c4}rger",
        "\u{e4}rger",
        "nai\u{308}ve",
    ];
    let script = format!(
        r#"mkdir ~/disk; {python} {file_system} ~/disk ~/work; trap 'umount -l ~/work' EXIT; cd ~/work
        git init -q; git config core.precomposeUnicode true; git config core.ignoreCase
        echo 1 > {composed}; echo 1 > Readme; echo 1 > {upper}; git add .; git commit -qm base
        mv ~/disk/{composed} ~/disk/{decomposed}; mv ~/disk/Readme ~/disk/README; mv ~/disk/{upper} ~/disk/{lower}
        belay checkpoint > /dev/null; belay show 1 --json | grep -c path || true
        for file in *; do echo 2 > $file; done; echo new > {new}; belay checkpoint > /dev/null
        belay show 2 --json | grep '"path"' | tr -d ' ",' | sort -u
        belay rewind 1 --yes > /dev/null; cat *"#
    );
    folder.write("../script", script);
    assert_eq!(
        folder.sh("LC_ALL=C unshare -m sh -e ../script"),
        "true\n0\npath:Readme\npath:caf\u{e9}\npath:na\u{ef}ve\npath:\u{c4}rger\n1\n1\n1"
    );
}
