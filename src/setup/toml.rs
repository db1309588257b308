//! Editing Codex's `config.toml`, with its comments and layout left as they are.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

const SERVERS: &str = "mcp_servers";
/// Codex's own minute is too short for a test suite.
const TOOL_TIMEOUT_SECONDS: i64 = 1800;

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map_or(1, |before| before.matches('\n').count() + 1);
        format!("line {line}: {}", error.message().trim_end())
    })
}

/// The parser drops carriage returns.
fn print(document: &DocumentMut, original: &str) -> String {
    match original.contains("\r\n") {
        true => document
            .to_string()
            .replace("\r\n", "\n")
            .replace('\n', "\r\n"),
        false => document.to_string(),
    }
}

fn is_own(entry: &Item) -> bool {
    let arguments = entry.get("args").and_then(Item::as_array);
    arguments.is_some_and(|arguments| arguments.iter().map(|word| word.as_str()).eq([Some("mcp")]))
}

pub fn add_server(text: &str, program: &str) -> Result<String, String> {
    let mut document = parse(text)?;
    // Comments at the end belong to what is above them, and would move below the new table.
    let ending = document.trailing().as_str().unwrap_or_default().to_owned();
    let mut section = Table::new();
    section.set_implicit(true);
    let servers = document.entry(SERVERS).or_insert(Item::Table(section));
    let servers = servers
        .as_table_like_mut()
        .ok_or(format!("`{SERVERS}` is not a table"))?;
    match servers.get_mut("belay") {
        Some(entry)
            if is_own(entry) && entry.get("command").and_then(Item::as_str) != Some(program) =>
        {
            entry["command"] = value(program)
        }
        Some(_) => return Ok(text.to_owned()),
        None => {
            let mut entry = Table::new();
            entry.insert("command", value(program));
            entry.insert("args", value(Array::from_iter(["mcp"])));
            entry.insert("tool_timeout_sec", value(TOOL_TIMEOUT_SECONDS));
            entry.set_position(Some(isize::MAX));
            entry.decor_mut().set_prefix(if text.is_empty() {
                ending
            } else {
                ending + "\n"
            });
            servers.insert("belay", Item::Table(entry));
            if servers.get("belay").is_some_and(Item::is_table) {
                document.set_trailing("");
            }
        }
    }
    Ok(print(&document, text))
}

pub fn remove_server(text: &str) -> Result<String, String> {
    let mut document = parse(text)?;
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    let own = servers.filter(|servers| servers.get("belay").is_some_and(is_own));
    let Some(entry) = own.and_then(|servers| TableLike::remove(servers, "belay")) else {
        return Ok(text.to_owned());
    };
    let above = entry
        .as_table()
        .and_then(|table| table.decor().prefix()?.as_str())
        .unwrap_or_default();
    let above = above.replace("\r\n", "\n");
    let ending = document.trailing().as_str().unwrap_or_default();
    let ending = format!(
        "{}{ending}",
        above
            .strip_suffix('\n')
            .filter(|rest| rest.is_empty() || rest.ends_with('\n'))
            .unwrap_or(&above)
    );
    document.set_trailing(ending);
    Ok(print(&document, text))
}

pub fn has_hooks_off(text: &str) -> bool {
    let setting = || parse(text).ok()?.get("features")?.get("hooks")?.as_bool();
    setting() == Some(false)
}
