//! `init`, `uninstall` and `doctor`. HOME is `..`, and no agent is on PATH.

mod detection;
mod doctor_agents;
mod doctor_store;
mod init;
mod layouts;
mod packages;
mod refusals;
mod released_hooks;
mod settings;
mod shared;
mod test_command;
mod uninstall;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::Sandbox;

const ALL: &str =
    "--agent claude-code --agent codex --agent gemini --agent cursor --agent opencode";
const CLAUDE: &str = "../.claude/settings.json";
const CLAUDE_SERVERS: &str = "../.claude.json";
const CODEX: &str = "../.codex/hooks.json";
const CODEX_CONFIG: &str = "../.codex/config.toml";
const GEMINI: &str = "../.gemini/settings.json";
const CURSOR: &str = "../.cursor/hooks.json";
const PLUGIN: &str = "../.config/opencode/plugins/belay.ts";

fn repo() -> Sandbox {
    Sandbox::repo().without_agents()
}

/// A repository after `init` for one agent.
fn wired(agent: &str) -> Sandbox {
    let repo = repo();
    repo.belay(&format!("init --yes --agent {agent}"));
    repo
}

/// Everything in HOME, the repository and its store included, with bytes and time of each file.
fn everything(sandbox: &Sandbox) -> BTreeMap<PathBuf, Option<(Vec<u8>, SystemTime)>> {
    let (mut all, mut pending) = (BTreeMap::new(), vec![sandbox.path("..")]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, meta) = (entry.path(), entry.metadata().unwrap());
            let file = || (fs::read(&path).unwrap(), meta.modified().unwrap());
            pending.extend(meta.is_dir().then(|| path.clone()));
            all.insert(path.clone(), meta.is_file().then(file));
        }
    }
    all
}

/// Checks that `action` changes no path that `matters`.
#[track_caller]
fn assert_untouched<T>(
    sandbox: &Sandbox,
    matters: fn(&Path) -> bool,
    action: impl FnOnce() -> T,
) -> T {
    let (before, result, after) = (everything(sandbox), action(), everything(sandbox));
    let paths = before
        .keys()
        .chain(after.keys())
        .filter(|path| matters(path));
    let changed: Vec<_> = paths
        .filter(|path| before.get(*path) != after.get(*path))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
    result
}

/// Reads settings that may have comments.
#[track_caller]
fn settings(sandbox: &Sandbox, path: &str) -> Value {
    let text = sandbox.read(path);
    let text = text.trim_start_matches('\u{feff}');
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        ..Default::default()
    };
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &options);
    parsed.expect(text).value.unwrap().into()
}

/// Edits settings as an agent does, which prints the whole file again.
fn rewrite(sandbox: &Sandbox, path: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = settings(sandbox, path);
    edit(&mut value);
    sandbox.write(path, format!("{value:#}"));
}

/// Runs the hook that is installed for the start of a session, and returns what it printed.
fn start_session(sandbox: &Sandbox, path: &str) -> String {
    let hooks = &settings(sandbox, path)["hooks"]["SessionStart"];
    let group = hooks.as_array().unwrap().last().unwrap();
    let payload = json!({ "hook_event_name": "SessionStart", "session_id": "s", "source": "startup", "cwd": sandbox.dir });
    sandbox.write("../payload", payload.to_string());
    sandbox.sh(&format!(
        "exec < ../payload; {}",
        group["hooks"][0]["command"].as_str().unwrap()
    ))
}

/// The report of a command that may exit with 1, and whether it exited with 0.
fn answer(sandbox: &Sandbox, arguments: &str) -> (Value, bool) {
    let output = sandbox
        .belay_command(&format!("--json {arguments}"))
        .output()
        .unwrap();
    (
        serde_json::from_slice(&output.stdout).unwrap(),
        output.status.success(),
    )
}

/// Checks that `doctor` fails with a problem that has `words`, and returns its hint.
#[track_caller]
fn problem(sandbox: &Sandbox, words: &str) -> String {
    let (report, is_well) = answer(sandbox, "doctor");
    assert!(!is_well && report["ok"] == false, "{report:#}");
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|finding| {
        finding["state"] == "problem" && finding["message"].as_str().unwrap().contains(words)
    });
    let found = found.unwrap_or_else(|| panic!("no `{words}` in {report:#}"));
    found["hint"].as_str().unwrap().to_owned()
}

/// Runs the `belay` command that a hint names, after which `doctor` must be content.
#[track_caller]
fn follow(sandbox: &Sandbox, hint: &str) {
    let command = hint.split('`').find_map(|part| part.strip_prefix("belay "));
    sandbox.belay(&format!("{} --yes", command.unwrap()));
    sandbox.belay("doctor");
}
