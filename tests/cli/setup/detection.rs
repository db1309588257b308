//! Which agents `init` finds, and where it looks for their settings.

use serde_json::Value;

use super::{ALL, repo};
use crate::checks::{assert_has, text};

fn agents(report: &Value) -> Vec<&str> {
    let agents = report["agents"].as_array().unwrap().iter();
    agents.map(|agent| text(&agent["agent"])).collect()
}

#[test]
fn an_agent_is_found_by_its_folder() {
    for (folder, agent) in [
        (".claude", "claude-code"),
        (".codex", "codex"),
        (".gemini", "gemini"),
        (".cursor", "cursor"),
        (".config/opencode", "opencode"),
    ] {
        let repo = repo();
        repo.sh(&format!("mkdir -p ../{folder}"));
        assert_eq!(agents(&repo.json("init --yes")), [agent]);
    }
}

#[test]
fn an_agent_is_found_on_path_and_never_run() {
    let repo = repo();
    for name in ["claude", "codex", "gemini", "cursor-agent", "opencode"] {
        repo.write(format!("../bin/{name}"), "#!/bin/sh\ntouch ~/ran\n");
    }
    assert_has(&repo.belay("init --yes"), "none found");
    repo.sh("cd ../bin; chmod +x claude codex gemini cursor-agent opencode");
    assert_eq!(agents(&repo.json("init --yes")).len(), 5);
    repo.sh("belay doctor || true; belay uninstall --yes");
    assert!(!repo.exists("../ran"));
}

#[test]
fn naming_an_agent_leaves_the_others_alone() {
    let repo = repo();
    repo.sh("mkdir ../.claude");
    let report = repo.json("init --yes --agent gemini --agent gemini");
    assert_eq!(agents(&report), ["gemini"]);
    assert!(!repo.exists(super::CLAUDE));
}

#[test]
fn each_agents_own_variable_moves_its_settings() {
    let repo = repo();
    let variables = "export CLAUDE_CONFIG_DIR=~/x/a CODEX_HOME=~/x/b GEMINI_CLI_HOME=~/x/c XDG_CONFIG_HOME=~/x/d";
    let after = |command: &str| {
        repo.sh(&format!(
            "{variables}; belay {command} --yes > /dev/null; cd ~/x; find . -type f | sort"
        ))
    };
    let files = "./a/.claude.json ./a/settings.json ./b/config.toml ./b/hooks.json ./c/.gemini/settings.json ./d/opencode/plugins/belay.ts";
    assert_eq!(after(&format!("init {ALL}")).replace('\n', " "), files);
    for usual in [
        ".claude",
        ".claude.json",
        ".codex",
        ".gemini",
        ".config/opencode",
    ] {
        assert!(!repo.exists(format!("../{usual}")), "{usual}");
    }
    assert_eq!(after("uninstall"), "");
}
