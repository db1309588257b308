//! What `init` refuses, before it has written anything.

use super::{ALL, CODEX_CONFIG, GEMINI, PLUGIN, assert_untouched, repo};
use crate::checks::assert_has;
use crate::support::Sandbox;

#[track_caller]
fn refusal(repo: &Sandbox) -> String {
    assert_untouched(
        repo,
        |_| true,
        || repo.error(&format!("init --yes {ALL}"), "invalid_config"),
    )
}

#[test]
fn settings_that_cannot_be_edited_are_named_with_the_cause() {
    let deep = "[".repeat(100_000);
    let (deep_json, deep_toml) = (format!("{{\"a\":{deep}"), format!("a = {deep}"));
    let cases: &[(_, &[u8], _)] = &[
        (GEMINI, b"{\n\"a\": 1\n\"b\": 2}", "line 2"),
        (GEMINI, b"{\n<<<<<<< HEAD\n}", "line 2"),
        (GEMINI, b"{}\n{}", "line 2"),
        (GEMINI, b"{'a': 1}", "line 1"),
        (GEMINI, deep_json.as_bytes(), "line 1"),
        (GEMINI, b"[]", "not a JSON object"),
        (GEMINI, b"// only this", "not a JSON object"),
        (GEMINI, br#"{"hooks": []}"#, "`hooks` is not an object"),
        (
            GEMINI,
            br#"{"hooks": {"AfterTool": {}}}"#,
            "`hooks.AfterTool` is not a list",
        ),
        (
            GEMINI,
            br#"{"mcpServers": null}"#,
            "`mcpServers` is not an object",
        ),
        (GEMINI, b"\xff\xfe{\0}\0", "not UTF-8"),
        (CODEX_CONFIG, b"a = 1\na = 2", "line 2"),
        (CODEX_CONFIG, deep_toml.as_bytes(), "line 1"),
        (CODEX_CONFIG, b"[[mcp_servers]]", "not a table"),
        (PLUGIN, b"// mine", "not written by Belay"),
        ("belay.toml", b"\n[cheks.test]", "2"),
    ];
    for (path, bytes, cause) in cases {
        let repo = repo();
        repo.write(path, bytes);
        let message = refusal(&repo);
        assert_has(&message, path.trim_start_matches("../"));
        assert_has(&message, cause);
    }
}

#[test]
fn what_is_no_plain_file_is_not_read() {
    for (make, cause) in [
        ("mkdir", "not a file"),
        ("mkfifo", "not a file"),
        ("ln -s nowhere", "link to a file that is missing"),
    ] {
        let repo = repo();
        repo.sh(&format!("mkdir ../.gemini; {make} {GEMINI}"));
        assert_has(&refusal(&repo), cause);
        repo.belay("uninstall --yes");
    }
}

#[test]
fn a_huge_file_is_not_read() {
    let repo = repo();
    repo.write(GEMINI, "");
    let file = std::fs::File::create(repo.path(GEMINI)).unwrap();
    file.set_len(1 << 30).unwrap();
    assert_has(&repo.error("init --yes", "invalid_config"), "over 64 MiB");
    assert!(!repo.exists("belay.toml"));
}

#[test]
fn the_home_folder_is_no_project() {
    let repo = repo();
    assert_untouched(
        &repo,
        |_| true,
        || repo.at("..").error("init --yes", "usage"),
    );
}
