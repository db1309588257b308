//! Belay's hooks and server in an agent's JSON settings.

use serde_json::{Value, json};

use super::jsonc::Document;
use super::{HookFormat, Installation};

const HOOKS: &str = "hooks";
const SERVERS: &str = "mcpServers";
pub const STATUS_LINE: &str = "statusLine";

/// One of Belay's hooks.
pub struct Handler {
    pub event: String,
    /// Its position in the event's list and, if that entry is a group, in the group.
    pub position: (String, Option<String>),
    command: String,
    is_alone_in_group: bool,
}

impl Handler {
    fn place(&self) -> Vec<&str> {
        let (entry, in_group) = &self.position;
        let in_group = in_group.iter().flat_map(|position| [HOOKS, position]);
        [HOOKS, &self.event, entry]
            .into_iter()
            .chain(in_group)
            .collect()
    }
}

/// Belay's hooks in `settings`. An event's list holds handlers, or groups of them.
pub fn own_handlers(settings: &Value, installation: &Installation) -> Vec<Handler> {
    fn numbered(list: &Value) -> impl Iterator<Item = (String, &Value)> {
        let items = list.as_array().into_iter().flatten().enumerate();
        items.map(|(position, item)| (position.to_string(), item))
    }
    let mut own = Vec::new();
    for (event, list) in settings[HOOKS].as_object().into_iter().flatten() {
        for (position, entry) in numbered(list) {
            let group = numbered(&entry[HOOKS]).map(|(position, item)| (Some(position), item));
            for (in_group, handler) in group.chain([(None, entry)]) {
                let command = handler["command"]
                    .as_str()
                    .filter(|it| installation.is_own_command(it));
                own.extend(command.map(|command| Handler {
                    event: event.clone(),
                    is_alone_in_group: in_group.is_some() && entry[HOOKS].get(1).is_none(),
                    position: (position.clone(), in_group),
                    command: command.to_owned(),
                }));
            }
        }
    }
    own
}

/// Adds or updates Belay's hooks, and returns whether anything changed. New hooks go last, since
/// Codex ties its approvals of the others to their positions.
pub fn add_hooks(
    settings: &mut Document,
    installation: &Installation,
    format: &HookFormat,
) -> Result<bool, String> {
    let command = installation.command();
    let before = settings.text.clone();
    let own = own_handlers(&settings.value, installation);
    for handler in own.iter().filter(|handler| handler.command != command) {
        settings.set_text(&[&handler.place()[..], &["command"]].concat(), &command)?;
    }
    let is_lacking = |event: &&&str| own.iter().all(|handler| handler.event != **event);
    for event in format.events.iter().filter(is_lacking) {
        let entry = (format.entry)(event, &command);
        match settings.value[HOOKS].get(event) {
            Some(Value::Array(_)) => settings.append(&[HOOKS, event], None, &entry)?,
            Some(_) => return Err(format!("`{HOOKS}.{event}` is not a list")),
            None => add_to_section(settings, HOOKS, event, json!([entry]))?,
        }
    }
    if let Some(version) = format.version
        && settings.value.get("version").is_none()
    {
        settings.append(&[], Some("version"), &json!(version))?;
    }
    Ok(settings.text != before)
}

/// Removes Belay's hooks, the last one first, and returns whether there were any.
pub fn remove_hooks(
    settings: &mut Document,
    installation: &Installation,
    format: &HookFormat,
) -> Result<bool, String> {
    // Belay puts the version after the hooks that it makes; people put it first.
    let fields = settings.value.as_object().into_iter().flatten();
    let mut from_hooks = fields.skip_while(|(name, _)| *name != HOOKS);
    let has_own_version = from_hooks.nth(1).is_some_and(|(name, _)| name == "version");
    let mut had_any = false;
    while let Some(handler) = own_handlers(&settings.value, installation).pop() {
        let place = handler.place();
        // A group's matcher means nothing without its handlers.
        let removes_group = handler.is_alone_in_group
            && !settings.has_comments(&place[..3])?
            && !settings.has_comments(&place[..4])?;
        settings.remove(if removes_group { &place[..3] } else { &place })?;
        had_any = true;
    }
    if format.version.is_some() && has_own_version && settings.value.get(HOOKS).is_none() {
        settings.remove(&["version"])?;
    }
    Ok(had_any)
}

/// Adds or updates Belay's MCP server, and returns whether anything changed. Fields that the user
/// added to the entry stay, and so does another server of that name.
pub fn add_server(
    settings: &mut Document,
    installation: &Installation,
    arguments: &[&str],
) -> Result<bool, String> {
    match own_server(&settings.value, installation, arguments) {
        Some(program) if program != installation.program => {
            settings.set_text(&[SERVERS, "belay", "command"], &installation.program)?
        }
        None if settings.value[SERVERS].get("belay").is_none() => {
            let server = json!({ "command": installation.program, "args": arguments });
            add_to_section(settings, SERVERS, "belay", server)?
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Removes Belay's MCP server, and returns whether it was there.
pub fn remove_server(
    settings: &mut Document,
    installation: &Installation,
    arguments: &[&str],
) -> Result<bool, String> {
    match own_server(&settings.value, installation, arguments) {
        Some(_) => settings.remove(&[SERVERS, "belay"]).map(|()| true),
        None => Ok(false),
    }
}

/// The program of Belay's server entry. An entry with environment variables is the user's, since
/// they may be keys.
fn own_server<'a>(
    settings: &'a Value,
    installation: &Installation,
    arguments: &[&str],
) -> Option<&'a str> {
    let entry = &settings[SERVERS]["belay"];
    let program = entry["command"].as_str()?;
    if entry["env"].as_object().is_some_and(|env| !env.is_empty()) {
        return None;
    }
    (entry["args"] == json!(arguments) && installation.could_have_written(program))
        .then_some(program)
}

/// Adds Belay's status line if that is wanted and the place is free, or updates the one that is
/// there. Returns whether anything changed.
pub fn add_status_line(
    settings: &mut Document,
    installation: &Installation,
) -> Result<bool, String> {
    let command = installation.status_line_command();
    match settings.value[STATUS_LINE]["command"].as_str() {
        Some(present) if present != command && installation.is_own_status_line(present) => {
            settings.set_text(&[STATUS_LINE, "command"], &command)?
        }
        None if installation.wants_status_line && installation.has_free_status_line() => settings
            .append(
            &[],
            Some(STATUS_LINE),
            &json!({ "type": "command", "command": command, "refreshInterval": 5 }),
        )?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// Removes Belay's status line, and returns whether it was there.
pub fn remove_status_line(
    settings: &mut Document,
    installation: &Installation,
) -> Result<bool, String> {
    match settings.value[STATUS_LINE]["command"].as_str() {
        Some(command) if installation.is_own_status_line(command) => {
            settings.remove(&[STATUS_LINE]).map(|()| true)
        }
        _ => Ok(false),
    }
}

fn add_to_section(
    settings: &mut Document,
    section: &str,
    name: &str,
    value: Value,
) -> Result<(), String> {
    match settings.value.get(section) {
        Some(Value::Object(_)) => settings.append(&[section], Some(name), &value),
        Some(_) => Err(format!("`{section}` is not an object")),
        None => settings.append(&[], Some(section), &json!({ name: value })),
    }
}
