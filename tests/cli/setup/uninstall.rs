//! `uninstall` takes out Belay's own edits, and no others.

use serde_json::json;

use super::{
    ALL, CLAUDE, CODEX_CONFIG, GEMINI, PLUGIN, assert_untouched, repo, rewrite, settings, wired,
};
use crate::checks::assert_has;

#[test]
fn what_init_made_goes_and_the_recorded_work_stays() {
    let repo = repo();
    repo.sh("cd; mkdir -p .claude .codex .gemini .cursor .config/opencode");
    let tree = || repo.sh("cd; find . -name .git -prune -o ! -name belay.toml -print | sort");
    let before = tree();
    repo.sh("belay init --yes; belay init --yes --shared; belay checkpoint");
    assert_eq!(
        repo.json("uninstall --yes --delete-spare")["disabled"],
        true
    );
    repo.sh("cd; find .local -type d -empty -delete");
    assert_eq!(tree(), before);
    assert!(repo.exists("belay.toml"));
    repo.belay("show 1");
    assert_has(&repo.belay("uninstall"), "Nothing of Belay's");
}

#[test]
fn without_a_terminal_it_shows_its_edits_and_changes_nothing() {
    let repo = wired("gemini");
    let shown = assert_untouched(
        &repo,
        |_| true,
        || repo.sh("belay uninstall 2>&1 || echo $?"),
    );
    assert_has(&shown, "delete ~/.gemini/settings.json");
    assert!(shown.ends_with("64"));
}

#[test]
fn hooks_added_beside_and_inside_belays_groups_stay() {
    let repo = wired("claude-code");
    let mine = json!({ "type": "command", "command": "belay hook claude-code" });
    let group = json!({ "hooks": [mine] });
    rewrite(&repo, CLAUDE, |settings| {
        settings["hooks"]["SessionEnd"][0]["matcher"] = "x".into();
        for (list, at, item) in [
            ("/hooks/Stop", 0, &group),
            ("/hooks/SessionStart", 1, &group),
            ("/hooks/PreToolUse/0/hooks", 0, &mine),
            ("/hooks/PostToolUse/0/hooks", 1, &mine),
        ] {
            let list = settings.pointer_mut(list).unwrap().as_array_mut().unwrap();
            list.insert(at, item.clone());
        }
    });
    repo.belay("uninstall --yes");
    let hooks = json!({ "SessionStart": [group], "PreToolUse": [group], "PostToolUse": [group], "Stop": [group] });
    assert_eq!(
        repo.read(CLAUDE),
        format!("{:#}", json!({ "hooks": hooks }))
    );
}

#[test]
fn comments_added_among_belays_entries_stay_and_swallow_nothing() {
    let repo = wired("gemini");
    let text = repo
        .read(GEMINI)
        .replace("\"AfterTool\": [", "\"AfterTool\": [ // one");
    let text = text.replace("\"mcpServers\"", "// two\n\"mcpServers\"");
    repo.write(GEMINI, text.replace("\n  }\n}\n", "\n  }, \"mine\": 1}"));
    repo.belay("uninstall --yes");
    assert_eq!(
        settings(&repo, GEMINI),
        json!({ "hooks": { "AfterTool": [] }, "mine": 1 })
    );
    assert_eq!(repo.read(GEMINI).matches("// ").count(), 2);
}

#[test]
fn tables_that_codex_added_later_keep_their_places_and_comments() {
    let (repo, above) = (repo(), "model = 'm'\n# about the model\n");
    repo.write(CODEX_CONFIG, above);
    repo.belay("init --yes");
    let below = "\n# trusted\n[projects.'/p']\ntrust_level = 'trusted'\n";
    let own = "\n[mcp_servers.belay.tools.check]\napproval_mode = 'approve'\n";
    repo.write(CODEX_CONFIG, repo.read(CODEX_CONFIG) + below + own);
    repo.belay("uninstall --yes");
    assert_eq!(repo.read(CODEX_CONFIG), [above, below].concat());
}

#[test]
fn files_that_are_not_belays_stay_even_if_broken() {
    let repo = repo();
    repo.write(PLUGIN, "// my own belay plugin");
    repo.write(CLAUDE, "{ broken");
    assert_untouched(&repo, |_| true, || repo.belay("uninstall --yes"));
}

#[test]
fn a_broken_file_with_belays_hooks_stops_it_before_any_change() {
    let repo = wired("claude-code --agent gemini");
    repo.write(GEMINI, repo.read(GEMINI) + "}");
    assert_untouched(
        &repo,
        |_| true,
        || repo.error("uninstall --yes", "invalid_config"),
    );
}

#[test]
fn here_leaves_the_persons_own_settings() {
    let repo = wired("gemini");
    repo.belay("init --yes --shared");
    assert_eq!(repo.json("uninstall --yes --here")["disabled"], true);
    assert!(repo.exists(GEMINI) && !repo.exists(".gemini"));
    super::start_session(&repo, GEMINI);
    assert!(!repo.exists(".git/belay/heard"));
}

#[test]
fn naming_an_agent_leaves_the_others_recording() {
    let repo = repo();
    repo.belay(&format!("init --yes {ALL}"));
    assert_eq!(
        repo.json("uninstall --yes --agent gemini")["disabled"],
        false
    );
    assert!(!repo.exists(GEMINI));
    super::start_session(&repo, CLAUDE);
    assert!(repo.exists(".git/belay/heard/claude-code"));
}

#[test]
fn it_works_outside_any_repository() {
    let repo = wired("gemini");
    repo.at("..").belay("uninstall --yes");
    assert!(!repo.exists(GEMINI) && !repo.exists("../.belay"));
}
