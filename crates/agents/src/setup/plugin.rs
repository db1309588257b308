//! Belay's plugin, for an agent that has no settings for hooks.

use serde_json::Value;

use super::Installation;

const MARK: &str = "// Written by `belay init`";

/// The plugin's source for `installation`. Fails if `existing` is a file that Belay did not write.
pub fn write(
    installation: &Installation,
    template: &str,
    existing: &str,
) -> Result<String, String> {
    if !existing.is_empty() && !existing.starts_with(MARK) {
        return Err("it was not written by Belay, which needs that name".to_owned());
    }
    let flag = if installation.is_shared() {
        r#", "--shared""#
    } else {
        ""
    };
    let agent = installation.agent();
    let source = template
        .replacen(
            &format!(r#""{agent}"];"#),
            &format!(r#""{agent}"{flag}];"#),
            1,
        )
        .replacen(
            r#"BELAY: string = "belay""#,
            &format!(
                "BELAY: string = {}",
                Value::from(installation.program.as_str())
            ),
            1,
        )
        .replacen(
            r#"HOOK_PROGRAM: string = "belay""#,
            &format!(
                "HOOK_PROGRAM: string = {}",
                Value::from(installation.hook_program.as_str())
            ),
            1,
        );
    // A checkout may have given it other line endings.
    Ok(if existing.trim_end().lines().eq(source.lines()) {
        existing.to_owned()
    } else {
        source
    })
}

/// The file's text without Belay's plugin: empty if Belay wrote it, else unchanged.
pub fn remove(existing: &str) -> String {
    if existing.starts_with(MARK) {
        String::new()
    } else {
        existing.to_owned()
    }
}
