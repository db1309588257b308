//! `init --shared`.

use std::path::Path;

use super::{ALL, CLAUDE, assert_untouched, repo, settings, start_session};
use crate::checks::{assert_has, text};
use crate::support::Sandbox;

const HOOKS: &str = ".claude/settings.json";

fn is_personal(path: &Path) -> bool {
    !path.iter().any(|name| name == "work")
}

fn shared() -> Sandbox {
    let repo = repo();
    assert_untouched(&repo, is_personal, || {
        repo.belay(&format!("init --yes --shared {ALL}"))
    });
    repo
}

#[test]
fn the_projects_files_hold_no_local_path() {
    let repo = shared();
    assert_eq!(repo.files().paths().count(), 2 + 9);
    assert_eq!(
        repo.sh("git grep --untracked -lE 'belay-test-|target/' || true"),
        ""
    );
}

#[test]
fn the_hooks_are_silent_for_a_teammate_without_belay() {
    let repo = shared();
    repo.sh("rm ../bin/belay");
    for path in [
        HOOKS,
        ".codex/hooks.json",
        ".gemini/settings.json",
        ".cursor/hooks.json",
    ] {
        for list in settings(&repo, path)["hooks"].as_object().unwrap().values() {
            let handler = list[0].pointer("/hooks/0").unwrap_or(&list[0]);
            assert_eq!(
                repo.sh(&format!("exec 2>&1; {}", text(&handler["command"]))),
                ""
            );
        }
    }
}

#[test]
fn a_teammate_with_belay_is_recorded_without_init() {
    let repo = shared();
    repo.sh("git add .; git commit -qm shared; git clone -q . ../clone");
    let clone = repo.at("../clone");
    start_session(&clone, HOOKS);
    assert_has(
        &super::answer(&clone, "doctor").0.to_string(),
        "last heard from",
    );
}

#[test]
fn hooks_that_cannot_find_belay_are_not_called_proved() {
    let repo = repo();
    repo.sh("rm ../bin/belay");
    let (report, is_proved) = super::answer(&repo, "init --yes --shared --agent gemini");
    assert!(!is_proved);
    assert_has(text(&report["agents"][0]["problem"]), "on PATH");
}

#[test]
fn no_personal_file_is_reached_through_the_project() {
    let repo = super::wired("claude-code");
    repo.sh("ln -s ../.claude .claude; ln -s ../.claude.json .mcp.json; git init -q ..");
    assert_untouched(
        &repo,
        |path| !path.iter().any(|name| name == ".git" || name == ".local"),
        || {
            for project in [&repo, &repo.at("..")] {
                let message = project.error("init --yes --shared", "invalid_config");
                assert_has(&message, "cannot be shared");
                project.belay("uninstall --yes --here");
            }
        },
    );
    assert!(repo.exists(CLAUDE));
}
