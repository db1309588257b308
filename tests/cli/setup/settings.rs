//! What the person had in their settings survives `init`, and comes back whole after `uninstall`.

use serde_json::json;

use super::{CLAUDE, CLAUDE_SERVERS, CODEX_CONFIG, CURSOR, GEMINI, repo, settings};
use crate::checks::assert_has;

/// Returns the file as it was between the two commands.
#[track_caller]
fn round_trip(agent: &str, path: &str, text: &str) -> String {
    let repo = repo();
    repo.write(path, text);
    repo.belay(&format!("init --yes --agent {agent}"));
    let installed = repo.read(path);
    repo.belay("uninstall --yes");
    assert_eq!(repo.read(path), text, "it was:\n{installed}");
    installed
}

#[test]
fn json_comes_back_byte_for_byte() {
    for text in [
        "{}",
        "{\n}\n",
        r#"{"a":1}"#,
        "{\n  \"hooks\": {},\n  \"mcpServers\": { }\n}\n",
        "{\n  \"hooks\": {\n    \"AfterAgent\": [{\"hooks\": [{\"command\": \"mine\"}]}],\n    \"BeforeTool\": []\n  }\n}",
        "// top\n{\n  \"a\": 1, // mine  \n  /* end */\n} // bottom",
        "{ // nothing yet\n}",
        "{\"a\": 1 // mine\n}",
        r#"{"hooks": 1, "hooks": {"BeforeTool": 1, "BeforeTool": []}}"#,
        r#"{"history": "cut in half \ud83d", "big": 1e999, "é": "\u00e9\/"}"#,
    ] {
        assert_has(&round_trip("gemini", GEMINI, text), "hook gemini");
    }
}

#[test]
fn a_blank_json_file_stays_as_an_empty_object() {
    for text in ["", "\n"] {
        let repo = repo();
        repo.write(GEMINI, text);
        repo.sh("belay init --yes; belay uninstall --yes");
        assert_eq!(repo.read(GEMINI), "{}\n");
    }
}

#[test]
fn additions_take_the_files_own_style() {
    let installed = round_trip("gemini", GEMINI, "\u{feff}{\r\n\t\"a\": 1,\r\n}\r\n");
    assert!(installed.starts_with(
        "\u{feff}{\r\n\t\"a\": 1,\r\n\t\"hooks\": {\r\n\t\t\"SessionStart\": [\r\n\t\t\t{"
    ));
    assert!(installed.ends_with("\t},\r\n}\r\n") && !installed.replace("\r\n", "").contains('\n'));

    let installed = round_trip("gemini", GEMINI, "{\n  \"a\": 1\n}");
    let value: serde_json::Value = serde_json::from_str(&installed).unwrap();
    assert_eq!(installed, format!("{value:#}"));
}

#[test]
fn cursors_version_is_added_only_if_it_is_lacking() {
    for text in [
        "{\n  \"version\": 1\n}",
        "{\n  \"other\": 1\n}",
        r#"{"hooks": {}, "version": 1}"#,
        r#"{"hooks": {"stop": [{"command": "mine"}]}, "version": 1}"#,
    ] {
        assert_eq!(
            round_trip("cursor", CURSOR, text)
                .matches("\"version\": 1")
                .count(),
            1
        );
    }
}

#[test]
fn toml_comes_back_byte_for_byte() {
    for text in [
        "",
        "\n",
        "model = 'm'",
        "# only a comment",
        "\u{feff}a = 1\r\nb = '''\nx\r\n'''\n\n\n# end\r\n",
        "a.x = 1\nb = 2\na.y = 3\n[ t . 'u' ]\n",
        "[mcp_servers]\n",
        "[mcp_servers.a]\ncommand = 'a'\n[other]\n[mcp_servers.b]\ncommand = 'b' # mine\n",
        "mcp_servers.a.command = 'a'\n[other]\n",
        "[mcp_servers]\na = { command = 'a' }\n",
        "mcp_servers = {}\n",
        "mcp_servers = { a = { command = 'a' } } # mine\n",
    ] {
        let installed = round_trip("codex", CODEX_CONFIG, text);
        let config: toml_edit::DocumentMut = installed.parse().unwrap();
        assert_eq!(
            config["mcp_servers"]["belay"]["args"][0].as_str(),
            Some("mcp")
        );
    }
}

#[test]
fn the_persons_own_server_called_belay_is_left_alone() {
    for (command, argument, has_key) in [
        ("belay", "mcp", false),
        ("/opt/other", "mcp", false),
        ("/opt/belay", "serve", false),
        ("/opt/belay", "mcp", true),
    ] {
        let mut entry = json!({ "command": command, "args": [argument] });
        let mut toml =
            format!("[mcp_servers.belay]\ncommand = '{command}'\nargs = ['{argument}']\n");
        if has_key {
            entry["env"] = json!({ "KEY": "k" });
            toml += "env.KEY = 'k'\n";
        }
        let json = json!({ "mcpServers": { "belay": entry } }).to_string();
        assert_eq!(round_trip("claude-code", CLAUDE_SERVERS, &json), json);
        assert_eq!(round_trip("codex", CODEX_CONFIG, &toml), toml);
    }
}

#[test]
fn links_and_permissions_stay() {
    let repo = repo();
    repo.write("../dotfiles/claude.json", "{}");
    repo.sh("cd; chmod 640 dotfiles/claude.json; mkdir .claude; ln -s ../dotfiles/claude.json .claude/settings.json");
    for (command, has_hooks) in [("init", true), ("uninstall", false)] {
        repo.belay(&format!("{command} --yes"));
        assert!(repo.path(CLAUDE).is_symlink());
        assert_eq!(settings(&repo, CLAUDE)["hooks"].is_object(), has_hooks);
        assert_eq!(
            repo.sh("cd; find dotfiles -type f -perm 640"),
            "dotfiles/claude.json"
        );
    }
}

#[test]
fn the_file_that_will_hold_an_account_is_private() {
    let repo = super::wired("claude-code");
    assert_eq!(repo.sh("find ../.claude.json -perm 600"), CLAUDE_SERVERS);
}

#[test]
fn two_agents_may_share_a_file() {
    let repo = repo();
    repo.write(CLAUDE, "{}");
    repo.sh("cd; mkdir .gemini; ln -s ../.claude/settings.json .gemini/");
    repo.belay("init --yes");
    assert_has(&repo.read(CLAUDE), "hook claude-code");
    assert_has(&repo.read(CLAUDE), "hook gemini");
    repo.belay("uninstall --yes");
    assert_eq!(repo.read(CLAUDE), "{}");
}

#[test]
fn keys_in_settings_are_never_printed() {
    let repo = repo();
    for (json, toml) in [
        (r#"{"env": {"KEY": "hunter2"}}"#, "key = 'hunter2'"),
        (r#"{"belay": hunter2}"#, "belay = hunter2"),
        (r#"{"belay": "hunter2"#, "belay = \"hunter2"),
    ] {
        repo.write(GEMINI, json);
        repo.write(CODEX_CONFIG, toml);
        let printed = repo.sh("for flag in '' --yes '--yes --json'; do
            for command in 'init --agent gemini' 'init --agent codex' doctor 'uninstall --agent gemini' uninstall; do
                belay $command $flag 2>&1 || true
            done; done");
        assert!(!printed.contains("hunter2"), "{printed}");
    }
}
