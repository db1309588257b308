//! Belay's server in Codex's `config.toml`. Text is spliced, since printing the document again
//! would reorder dotted keys and change line endings.

use std::ops::Range;

use toml_edit::{Document, Item, Value};

use super::{Installation, lines};

const SERVERS: &str = "mcp_servers";
/// How long an MCP tool may run. Codex's default of one minute is too short for a test suite.
const TOOL_TIMEOUT_SECONDS: u32 = 1800;
const UNSUPPORTED_LAYOUT: &str = "`mcp_servers` is laid out in a way that Belay cannot edit";

pub fn parse(text: &str) -> Result<Document<String>, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map_or(1, |before| before.matches('\n').count() + 1);
        format!("line {line}: {}", error.message().trim_end())
    })
}

/// The `command` of an entry that is Belay's. One with `env` is the user's.
fn own_program<'a>(entry: &'a Item, installation: &Installation) -> Option<&'a Item> {
    let program = entry.get("command")?;
    let arguments = entry.get("args")?.as_array()?;
    let is_own =
        arguments.iter().map(Value::as_str).eq([Some("mcp")]) && entry.get("env").is_none();
    (is_own && installation.could_have_written(program.as_str()?)).then_some(program)
}

pub fn add_server(text: &str, installation: &Installation) -> Result<String, String> {
    let document = parse(text)?;
    let program = Value::from(&installation.program).to_string();
    let fields = [
        format!("command = {program}"),
        r#"args = ["mcp"]"#.to_owned(),
        format!("tool_timeout_sec = {TOOL_TIMEOUT_SECONDS}"),
    ];
    let servers = document.get(SERVERS);
    let splice = match (servers, servers.and_then(|servers| servers.get("belay"))) {
        (_, Some(entry)) => match own_program(entry, installation) {
            Some(old) if old.as_str() != Some(&installation.program) => {
                (old.span().ok_or(UNSUPPORTED_LAYOUT)?, program)
            }
            _ => return Ok(text.to_owned()),
        },
        (Some(Item::Value(Value::InlineTable(servers))), _) => {
            let start = servers.span().ok_or(UNSUPPORTED_LAYOUT)?.start + 1;
            let comma = if servers.is_empty() { "" } else { "," };
            (
                start..start,
                format!("belay = {{ {} }}{comma}", fields.join(", ")),
            )
        }
        (Some(Item::Table(_)) | None, _) => {
            // Before the last line break, so that a file without one stays so.
            let end = lines::without_ending(text).len();
            let ending = lines::ending(text);
            let table = format!("[{SERVERS}.belay]{ending}{}", fields.join(ending));
            if text.is_empty() {
                (end..end, table + ending)
            } else {
                (end..end, [ending, ending, &table].concat())
            }
        }
        _ => return Err(format!("`{SERVERS}` is not a table")),
    };
    checked(lines::splice(text, vec![splice]))
}

pub fn remove_server(text: &str, installation: &Installation) -> Result<String, String> {
    let document = parse(text)?;
    let servers = document.get(SERVERS);
    let found = servers.and_then(|servers| servers.as_table_like()?.get_key_value("belay"));
    let Some((key, entry)) = found.filter(|(_, entry)| own_program(entry, installation).is_some())
    else {
        return Ok(text.to_owned());
    };
    let cuts = if servers.is_some_and(Item::is_inline_table) {
        let start = key.span().ok_or(UNSUPPORTED_LAYOUT)?.start;
        let end = entry.span().ok_or(UNSUPPORTED_LAYOUT)?.end;
        let before = text[..start].trim_end().strip_suffix(',');
        let cut = match text[end..].trim_start().strip_prefix(',') {
            Some(rest) => start..text.len() - rest.len(),
            None => before.map_or(start, str::len)..end,
        };
        vec![cut]
    } else {
        lines_of(text, entry)
    };
    let is_first = cuts.iter().any(|cut| cut.start == 0) && !text.starts_with(['\r', '\n']);
    let rest = lines::splice(
        text,
        cuts.into_iter().map(|cut| (cut, String::new())).collect(),
    );
    checked(if is_first {
        rest.trim_start_matches(['\r', '\n']).to_owned()
    } else {
        rest
    })
}

/// The lines of an item's headers and values, and the empty line above each header. Comment lines
/// stay.
fn lines_of(text: &str, item: &Item) -> Vec<Range<usize>> {
    let around = |span: Range<usize>| lines::around(text, span);
    let of_table = |table: &toml_edit::Table| {
        let header = table
            .span()
            .filter(|_| !table.is_implicit() && !table.is_dotted());
        let header = header.map(|span| around(span.start..span.start));
        let header = header.map(|line| lines::without_ending(&text[..line.start]).len()..line.end);
        let inside = table.iter().flat_map(|(_, item)| lines_of(text, item));
        header.into_iter().chain(inside).collect::<Vec<_>>()
    };
    match item {
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().flat_map(of_table).collect(),
        value => Vec::from_iter(value.span().map(around)),
    }
}

/// Returns `text` if it is valid TOML. Codex does not start with a file that it cannot parse.
fn checked(text: String) -> Result<String, String> {
    parse(&text)
        .map(|_| text)
        .map_err(|_| UNSUPPORTED_LAYOUT.to_owned())
}
