//! `init` from start to finish.

use serde_json::json;

use super::{
    ALL, CLAUDE, CLAUDE_SERVERS, CODEX_CONFIG, PLUGIN, assert_untouched, problem, repo, settings,
    start_session, wired,
};
use crate::checks::{assert_has, text};
use crate::support::{Sandbox, Terminal};

#[test]
fn every_agents_hook_is_proved_and_the_proof_leaves_no_run() {
    let repo = repo();
    let report = repo.json(&format!("init --yes {ALL}"));
    for agent in report["agents"].as_array().unwrap() {
        assert!(agent["problem"].is_null(), "{agent}");
        assert_has(text(&agent["approve"]), "Restart");
    }
    assert_eq!(report["edits"].as_array().unwrap().len(), 9);
    assert_eq!(repo.json("list"), json!([]));
    assert_eq!(repo.sh("git status --short"), "?? belay.toml");
}

#[test]
fn without_a_terminal_it_shows_its_edits_and_changes_nothing() {
    let repo = repo();
    repo.write(CLAUDE, "{}");
    let init = || repo.belay_command("init").output().unwrap();
    let output = assert_untouched(&repo, |_| true, init);
    assert_eq!(output.status.code(), Some(64));
    let shown = String::from_utf8(output.stderr).unwrap();
    for words in [
        "create belay.toml",
        "change ~/.claude/settings.json",
        "hook claude-code",
        "--yes",
    ] {
        assert_has(&shown, words);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_change_made_while_the_question_is_open_survives() {
    let repo = Sandbox::repo();
    let tmux = repo.sh("command -v tmux");
    let repo = repo.without_agents();
    repo.sh(&format!("ln -s '{tmux}' ../bin/"));
    let terminal = Terminal::open(&repo);
    terminal.enter("belay init --agent claude-code; echo status $?");
    terminal.wait_for("[y/N]");
    repo.write(CLAUDE, r#"{"model": "mine"}"#);
    terminal.enter("y");
    terminal.wait_for("status 0");
    let settings = settings(&repo, CLAUDE);
    assert!(settings["model"] == "mine" && settings["hooks"].is_object());
}

#[test]
fn a_second_init_changes_nothing_and_asks_nothing() {
    let repo = repo();
    for flag in ["", "--shared"] {
        repo.belay(&format!("init --yes {flag} {ALL}"));
        let again = || repo.belay(&format!("init {flag} {ALL}"));
        let is_outside_store = |path: &std::path::Path| !path.iter().any(|name| name == "belay");
        assert_has(
            &assert_untouched(&repo, is_outside_store, again),
            "No file needed",
        );
    }
}

#[test]
fn hooks_do_nothing_in_a_repository_that_is_not_enabled() {
    let repo = wired("claude-code");
    repo.sh("git init -q ../other");
    assert_eq!(start_session(&repo.at("../other"), CLAUDE), "{}");
    assert!(!repo.exists("../other/.git/belay"));
}

#[test]
fn a_path_with_spaces_and_quotes_reaches_each_agent_whole() {
    let (repo, folder) = (repo(), r#"it's "my" $bin \ `é`"#);
    let (link, path) = (repo.path("../bin/belay"), repo.dir.with_file_name(folder));
    std::fs::create_dir(&path).unwrap();
    std::fs::rename(link, path.join("belay")).unwrap();
    let run = |arguments: &str| {
        let mut belay = repo.belay_command(arguments);
        let search = std::env::join_paths([&path, &repo.path("../bin")]).unwrap();
        let output = belay.env("PATH", search).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    run(&format!("init --yes {ALL}"));
    let program = json!(path.join("belay"));
    assert_eq!(
        settings(&repo, CLAUDE_SERVERS)["mcpServers"]["belay"]["command"],
        program
    );
    let config: toml_edit::DocumentMut = repo.read(CODEX_CONFIG).parse().unwrap();
    assert_eq!(
        config["mcp_servers"]["belay"]["command"].as_str(),
        program.as_str()
    );
    assert_has(&repo.read(PLUGIN), &format!("= {program};"));
    run("uninstall --yes");
    assert!(!repo.exists(CLAUDE) && !repo.exists(CODEX_CONFIG));
}

#[test]
fn a_moved_binary_warns_the_agent_and_is_mended_in_place() {
    let repo = repo();
    repo.sh(&format!(
        "mkdir ~/old; cp -P ~/bin/belay* ~/old; PATH=~/old:$PATH belay init --yes {ALL}; rm ~/old/*"
    ));
    let files = [CLAUDE, CLAUDE_SERVERS, CODEX_CONFIG, PLUGIN];
    let mended = files.map(|path| repo.read(path).replace("/old/belay", "/bin/belay"));
    assert_has(&start_session(&repo, CLAUDE), "Belay did not run");
    problem(&repo, "names a belay elsewhere");
    repo.belay("init --yes");
    assert_eq!(files.map(|path| repo.read(path)), mended);
}
