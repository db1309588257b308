//! Hooks outlast the place that a package manager ran `init` from.

use serde_json::Value;

use crate::checks::assert_has;
use crate::support::Sandbox;

/// Puts Belay into `folder`, and nowhere on PATH. Returns the path of `belay`.
fn installed_in(repo: &Sandbox, folder: &str) -> String {
    repo.sh(&format!("mkdir -p ~/{folder}; cp ~/bin/belay ~/bin/belay-hook ~/{folder}; rm ~/bin/belay ~/bin/belay-hook"));
    format!("~/{folder}/belay")
}

/// Runs the hook that `init` has installed, and returns its answer.
fn start_a_conversation(repo: &Sandbox) -> String {
    let settings: Value = repo.read("../.claude/settings.json").parse().unwrap();
    let command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    repo.sh(&format!(
        r#"echo '{{"hook_event_name": "SessionStart", "session_id": "s"}}' | {command}"#
    ))
}

#[test]
fn hooks_work_after_the_package_is_gone() {
    for folder in [
        ".cache/uv/archive-v0/x/bin",
        "env/bin",
        ".npm/_npx/1/node_modules/belay-cli-linux-x64/bin",
    ] {
        let repo = Sandbox::repo().without_agents();
        let belay = installed_in(&repo, folder);
        repo.write("../env/pyvenv.cfg", "");
        repo.sh(&format!(
            "{belay} init --agent claude-code --yes; rm -r ~/{folder}"
        ));

        assert_has(&start_a_conversation(&repo), "additionalContext");
        repo.sh("~/.local/share/belay/bin/belay uninstall --yes");
        assert!(!repo.exists("../.local/share/belay"));
    }
}

#[test]
fn an_agent_is_told_a_command_that_its_shell_has() {
    let repo = Sandbox::repo().without_agents();
    let belay = installed_in(&repo, "env/bin");
    repo.write("../env/pyvenv.cfg", "");
    repo.sh(&format!(
        "{belay} init --agent claude-code --yes --shared; mv .claude ~"
    ));
    assert_has(
        &start_a_conversation(&repo),
        ".local/share/belay/bin/belay checkpoint",
    );

    repo.sh(&format!("ln -s {belay} ~/bin; rm -r .git/belay"));
    assert_has(&start_a_conversation(&repo), "`belay checkpoint");
}

#[test]
fn uninstall_leaves_what_the_person_has_put_in_the_place_of_the_copy() {
    let repo = Sandbox::repo().without_agents();
    let belay = installed_in(&repo, ".local/share/belay/bin");
    let listed = "ls ~/.local/share/belay/bin";
    assert_eq!(
        repo.sh(&format!("{belay} uninstall --yes > /dev/null; {listed}")),
        "belay\nbelay-hook"
    );

    repo.write(
        "../.local/share/belay/bin/version",
        env!("CARGO_PKG_VERSION"),
    );
    repo.write("../.local/share/belay/bin/mine", "");
    assert_eq!(
        repo.sh(&format!("{belay} uninstall --yes > /dev/null; {listed}")),
        "mine"
    );
}

#[test]
fn the_first_command_of_a_later_release_upgrades_their_copy() {
    let repo = Sandbox::repo().without_agents();
    let belay = installed_in(&repo, "lib/node_modules/belay-cli-linux-x64/bin");
    repo.sh(&format!("{belay} init --agent claude-code --yes"));
    for (version, answer) in [("99.0.0", "did not run"), ("0.0.9", "additionalContext")] {
        repo.sh(&format!("cd ~/.local/share/belay/bin; rm -f belay; echo {version} > version; cd ~/work; {belay} list"));
        assert_has(&start_a_conversation(&repo), answer);
    }
}

#[test]
#[ignore = "needs Node"]
fn the_npm_launcher_says_what_is_missing() {
    let repo = Sandbox::plain();
    let launcher = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/npm/launcher.js");
    for (platform, said) in [
        ("win32", "no build for win32"),
        ("linux", "is not installed"),
    ] {
        repo.write(
            "pretend.js",
            format!("Object.defineProperty(process, 'platform', {{ value: '{platform}' }})"),
        );
        assert_has(
            &repo.sh(&format!(
                "! node --require ./pretend.js {launcher} status 2>&1"
            )),
            said,
        );
    }
}
