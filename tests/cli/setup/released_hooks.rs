//! Hooks as release 0.1.0 installed them, and the two ways in which Cursor passes a payload.

use serde_json::{Value, json};

use super::{CLAUDE, CURSOR, follow, problem, repo, rewrite, settings, wired};
use crate::checks::{assert_has, text};

fn command_of(handler: &mut Value) -> &mut Value {
    let place = if handler.get("hooks").is_some() {
        "/hooks/0/command"
    } else {
        "/command"
    };
    handler.pointer_mut(place).unwrap()
}

/// Takes the braces off each command.
fn ungroup(settings: &mut Value) {
    for handlers in settings["hooks"].as_object_mut().unwrap().values_mut() {
        let command = command_of(&mut handlers[0]);
        *command = text(command)
            .trim_start_matches("{ ")
            .trim_end_matches("; }")
            .into();
    }
}

/// Cursor runs Claude Code's hooks too.
#[test]
fn a_payload_that_cursor_appends_as_a_here_document_is_recorded() {
    for (flags, path, event) in [
        ("cursor", CURSOR, "sessionStart"),
        ("cursor --shared", ".cursor/hooks.json", "sessionStart"),
        ("claude-code", CLAUDE, "SessionStart"),
        (
            "claude-code --shared",
            ".claude/settings.json",
            "SessionStart",
        ),
    ] {
        let repo = wired(flags);
        let mut settings = settings(&repo, path);
        let command = text(command_of(&mut settings["hooks"][event][0]));
        let payload = json!({ "hook_event_name": event, "conversation_id": "c", "cursor_version": "3", "workspace_roots": [repo.dir] });
        let answer = repo.sh(&format!("{command} <<'END'\n{payload}\nEND"));
        assert_has(&answer, "additional_context");
        assert_eq!(repo.json("status")["agents"][0]["agent"], "cursor");
    }
}

#[test]
fn doctor_sends_the_owner_of_an_old_hook_to_init_which_replaces_it() {
    for (agent, path) in [("cursor", CURSOR), ("claude-code", CLAUDE)] {
        let repo = wired(agent);
        let current = settings(&repo, path);
        rewrite(&repo, path, ungroup);
        follow(&repo, &problem(&repo, "older"));
        assert_eq!(settings(&repo, path), current);
    }
}

#[test]
fn doctor_misses_the_events_about_approval() {
    let repo = wired("claude-code");
    let current = settings(&repo, CLAUDE);
    rewrite(&repo, CLAUDE, |settings| {
        for event in [
            "PermissionRequest",
            "PermissionDenied",
            "PostToolBatch",
            "Interrupt",
        ] {
            settings["hooks"]
                .as_object_mut()
                .unwrap()
                .remove(event)
                .unwrap();
        }
    });
    follow(&repo, &problem(&repo, "older"));
    assert_eq!(settings(&repo, CLAUDE), current);
}

#[test]
fn uninstall_takes_out_an_old_hook() {
    let repo = repo();
    repo.belay("init --yes --agent cursor");
    rewrite(&repo, CURSOR, ungroup);
    repo.belay("uninstall --yes");
    assert!(!repo.exists(CURSOR));
}
