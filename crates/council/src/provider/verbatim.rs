//! Giving a prompt to an agent so that it expands nothing in it.
//!
//! A prompt holds diffs, issues and test output. An agent that took them for what a person typed
//! would attach the files and skills that they name. OpenCode's `run` expands nothing.

use std::collections::BTreeSet;
use std::io;

use serde_json::json;

/// Linux passes no longer argument to a program.
const ARGUMENT_LIMIT: usize = (128 << 10) - 1;
const PATH_LIMIT: usize = 4096;

/// The flags that go with [`claude_message`]. A Claude Code that is too old to know
/// `client_composed` would ignore it, but does not know `--permission-prompts` either, and fails.
pub(super) const CLAUDE_FLAGS: [&str; 8] = [
    "-p",
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--verbose",
    "--permission-prompts",
    "none",
];

/// Standard input for Claude Code, in which `@path` attaches no file and `/name` is no command.
pub(super) fn claude_message(prompt: &str) -> String {
    let message = json!({ "role": "user", "content": prompt });
    let line = json!({ "type": "user", "message": message, "client_composed": true });
    format!("{line}\n")
}

/// A session file for Gemini. In a prompt, it replaces `@word` with the path of any file whose name
/// has that word, and puts a space before every other `@`. It leaves an earlier message as it is.
pub(super) fn gemini_session(prompt: &str) -> String {
    let session = json!({ "sessionId": "belay", "projectHash": "belay" });
    let message = json!({ "id": "prompt", "type": "user", "content": [{ "text": prompt }] });
    format!("{session}\n{message}\n")
}

/// Flags for Codex, which loads the skill, app or plugin that `$name` or `[$name](path)` names.
/// Skills have no common switch, so each that the prompt could name is turned off.
pub(super) fn codex_flags(prompt: &str) -> io::Result<Vec<String>> {
    let mut rules = BTreeSet::new();
    for (at, _) in prompt.match_indices('$') {
        let rest = &prompt[at + 1..];
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-:".contains(c);
        let after = rest.trim_start_matches(is_in_name);
        let name = &rest[..rest.len() - after.len()];
        if name.is_empty() {
            continue;
        }
        // Older versions end a name at its colon.
        let names = [name, name.split(':').next().unwrap_or(name)];
        let names = names.into_iter().filter(|name| !name.is_empty());
        rules.extend(names.map(|name| format!("{{name=\"{name}\",enabled=false}}")));
        rules.extend(
            linked_skill(after).map(|path| format!("{{path={},enabled=false}}", json!(path))),
        );
    }
    let skills = format!("skills.config=[{}]", Vec::from_iter(rules).join(","));
    if skills.len() > ARGUMENT_LIMIT {
        return Err(io::Error::other(
            "the prompt has too many different `$names` to keep Codex from loading them as skills",
        ));
    }
    let settings = [&skills, "features.apps=false", "features.plugins=false"];
    Ok(codex_settings(&settings))
}

/// Each of `settings` as a flag that outranks the user's `config.toml`.
pub(super) fn codex_settings(settings: &[&str]) -> Vec<String> {
    let flags = settings.iter().flat_map(|setting| ["--config", setting]);
    flags.map(str::to_owned).collect()
}

/// The path in `](path)`, if it could be that of a skill.
fn linked_skill(text: &str) -> Option<&str> {
    let target = text.strip_prefix(']')?.trim_start().strip_prefix('(')?;
    let (path, _) = target[..target.floor_char_boundary(PATH_LIMIT)].split_once(')')?;
    let path = path.trim();
    let path = path.strip_prefix("skill://").unwrap_or(path);
    let is_skill = path.to_lowercase().ends_with("skill.md") && !path.contains(char::is_control);
    is_skill.then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_skill_that_a_prompt_could_name_is_turned_off_once() {
        let flags = codex_flags("$a $a ${b} $ é$c:d [$a] ( skill:///x y/SKILL.md ) [$a](x.md)");
        assert_eq!(
            flags.unwrap()[1],
            r#"skills.config=[{name="a",enabled=false},{name="c",enabled=false},{name="c:d",enabled=false},{path="/x y/SKILL.md",enabled=false}]"#
        );
        let many: String = (0..10_000).map(|n| format!("$v{n} ")).collect();
        assert!(codex_flags(&many).is_err());
    }
}
