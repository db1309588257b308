//! What `doctor` finds in the agents' settings, and that its advice mends it.

use serde_json::json;

use super::{
    CLAUDE, CODEX, CODEX_CONFIG, GEMINI, PLUGIN, answer, assert_untouched, follow, problem, repo,
    rewrite, start_session, wired,
};
use crate::checks::{assert_has, text};

#[test]
fn it_creates_nothing_in_an_untouched_repository() {
    let repo = repo();
    repo.sh("mkdir ../.gemini; echo 2 > a");
    let report = assert_untouched(&repo, |_| true, || repo.belay("doctor"));
    assert_has(&report, "belay init --agent gemini");
}

#[test]
fn it_says_whether_an_agent_was_heard_from() {
    let repo = wired("gemini");
    assert_has(&repo.belay("doctor"), "has not been heard from");
    start_session(&repo, GEMINI);
    assert_has(&repo.belay("doctor"), "last heard from");
}

#[test]
fn a_repository_that_is_not_enabled() {
    let repo = wired("gemini");
    repo.sh("git init -q ../other");
    let other = repo.at("../other");
    follow(
        &other,
        &assert_untouched(&repo, |_| true, || problem(&other, "not enabled")),
    );
}

#[test]
fn hooks_that_vanished_after_they_recorded() {
    let repo = wired("gemini");
    start_session(&repo, GEMINI);
    repo.write(GEMINI, "{}");
    follow(&repo, &problem(&repo, "no hooks"));
}

#[test]
fn hooks_that_are_outdated() {
    let repo = wired("gemini --agent opencode");
    repo.belay("init --yes --shared --agent gemini");
    for path in [GEMINI, ".gemini/settings.json"] {
        rewrite(&repo, path, |settings| {
            settings["hooks"]["AfterTool"] = json!([])
        });
        follow(&repo, &problem(&repo, "settings.json lacks"));
    }
    repo.write(PLUGIN, "// Written by `belay init`, long ago");
    follow(&repo, &problem(&repo, "belay.ts lacks"));
}

#[test]
fn hooks_that_a_setting_turns_off() {
    let off = "\u{feff}{\"disableAllHooks\": true}";
    for (agent, path, setting) in [
        ("claude-code", CLAUDE, off),
        ("claude-code", ".claude/settings.local.json", off),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
        ),
        (
            "gemini",
            GEMINI,
            r#"{"hooksConfig": {"disabled": ["belay"]}}"#,
        ),
        ("codex", CODEX_CONFIG, "[features]\nhooks = false"),
    ] {
        let (repo, name) = (repo(), path.trim_start_matches("../"));
        repo.write(path, setting);
        let (report, is_proved) = answer(&repo, &format!("init --yes --agent {agent}"));
        assert!(!is_proved, "{setting}");
        assert_has(text(&report["agents"][0]["problem"]), name);
        problem(&repo, name);
    }
}

#[test]
fn a_project_can_turn_hooks_on_again() {
    let repo = wired("claude-code");
    rewrite(&repo, CLAUDE, |settings| {
        settings["disableAllHooks"] = true.into()
    });
    problem(&repo, "disableAllHooks");
    repo.write(".claude/settings.json", r#"{"disableAllHooks": false}"#);
    repo.belay("doctor");
}

#[test]
fn hooks_that_codex_has_not_approved() {
    let repo = wired("codex");
    let config = repo.read(CODEX_CONFIG);
    let approve = |group: u8| {
        let events = "session_start user_prompt_submit pre_tool_use permission_request post_tool_use \
            stop interrupt session_end";
        let file = repo.dir.with_file_name(".codex/hooks.json");
        let state = |event| {
            format!(
                "[hooks.state.'{}:{event}:{group}:0']\ntrusted_hash = 'h'\n",
                file.display()
            )
        };
        repo.write(
            CODEX_CONFIG,
            config.clone() + &events.split(' ').map(state).collect::<String>(),
        );
    };
    assert_has(&problem(&repo, "not approved"), "/hooks");
    approve(1);
    problem(&repo, "not approved");
    approve(0);
    assert_has(&repo.belay("doctor"), "not been heard from");
    start_session(&repo, CODEX);
    assert_has(&repo.belay("doctor"), "last heard from");
    repo.sh("touch -t 200001010000 .git/belay/heard/codex");
    assert_has(&repo.belay("doctor"), "approved again");
}

#[test]
fn broken_settings_and_configuration() {
    let repo = wired("gemini");
    for path in [GEMINI, "belay.toml", "../.config/belay/config.toml"] {
        let before = std::fs::read(repo.path(path)).unwrap_or_default();
        repo.write(path, "[belay");
        problem(&repo, path.trim_start_matches("../"));
        repo.write(path, before);
        repo.belay("doctor");
    }
}

#[test]
fn old_failures_are_cleared_only_when_all_is_well() {
    let repo = wired("gemini");
    repo.sh(
        "belay checkpoint; echo broken | belay hook gemini; mv belay.toml ..; echo [ > belay.toml",
    );
    problem(&repo, "belay.toml");
    repo.sh("mv ../belay.toml .");
    assert_has(&repo.belay("status"), "1 hook of gemini failed");
    assert_has(&repo.belay("doctor"), "1 hook failed");
    assert!(!repo.belay("status").contains("failed"));
}

#[test]
fn an_agent_that_was_taken_out_on_purpose_is_no_problem() {
    let repo = wired("gemini");
    start_session(&repo, GEMINI);
    repo.belay("uninstall --agent gemini --yes");
    assert_eq!(repo.json("doctor")["ok"], true);
}
