//! OpenCode has no settings for hooks; it loads a plugin.

use serde_json::Value;

use super::Wiring;

const SOURCE: &str = include_str!("opencode.ts");
const MARK: &str = "// Written by `belay init`";

pub fn write(wiring: &Wiring, existing: &str) -> Result<String, String> {
    if !existing.is_empty() && !existing.starts_with(MARK) {
        return Err("it was not written by Belay, which needs that name".to_owned());
    }
    let flag = if wiring.is_shared() {
        r#", "--shared""#
    } else {
        ""
    };
    let source = SOURCE
        .replacen(r#""opencode"];"#, &format!(r#""opencode"{flag}];"#), 1)
        .replacen(
            r#"= "belay";"#,
            &format!("= {};", Value::from(wiring.program.as_str())),
            1,
        );
    // A checkout may have given it other line endings.
    Ok(if existing.trim_end().lines().eq(source.lines()) {
        existing.to_owned()
    } else {
        source
    })
}

pub fn remove(existing: &str) -> String {
    if existing.starts_with(MARK) {
        String::new()
    } else {
        existing.to_owned()
    }
}
