//! Editing an agent's JSON settings, with their comments and layout left as they are.

use std::fmt;

use belay_runs::Agent;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{Wiring, agents};

const SERVERS: &str = "mcpServers";

pub struct Settings {
    root: CstRootNode,
    top: CstObject,
}

impl Settings {
    /// Takes comments and trailing commas, and no other liberty.
    pub fn parse(text: &str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(text, &options).map_err(|error| error.to_string())?;
        let top = root
            .object_value_or_create()
            .ok_or("it is not a JSON object")?;
        Ok(Self { root, top })
    }

    pub fn value(&self) -> Value {
        self.top.to_serde_value().unwrap_or_default()
    }

    pub fn changes(&self, edit: impl FnOnce() -> Result<(), String>) -> Result<bool, String> {
        let before = self.to_string();
        edit().map(|()| self.to_string() != before)
    }

    /// Whether it holds nothing that anyone would miss.
    pub fn is_bare(&self) -> bool {
        let text: String = self.to_string().split_whitespace().collect();
        matches!(text.as_str(), "{}" | r#"{"version":1}"#)
    }

    /// New hooks go last: Codex's approvals of the others are tied to their places.
    pub fn add_hooks(&self, wiring: &Wiring) -> Result<(), String> {
        let (agent, command) = (wiring.agent, wiring.command());
        if agent == Agent::Cursor && self.top.get("version").is_none() {
            self.top.append("version", input(&json!(1)));
        }
        let events = self.section("hooks")?;
        for event in agents::events(agent) {
            let list = events
                .array_value_or_create(event)
                .ok_or(format!("hooks.{event} is not a list"))?;
            let own = own_handlers(&list, wiring);
            own.iter()
                .for_each(|handler| set(handler, "command", &command.as_str().into()));
            if own.is_empty() {
                let timeout = agents::timeout(agent, event);
                list.append(input(&match agent {
                    Agent::Cursor => json!({ "command": command, "timeout": timeout }),
                    // Without a name, it shows the whole command while a hook runs.
                    Agent::Gemini => json!({ "hooks": [{ "type": "command", "name": "belay", "command": command, "timeout": timeout }] }),
                    _ => json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
                }));
            }
        }
        Ok(())
    }

    /// Returns whether there were any. A list or section goes only if Belay's were its last.
    pub fn remove_hooks(&self, wiring: &Wiring) -> bool {
        let events = self
            .top
            .object_value("hooks")
            .map(|events| events.properties());
        let lists = events
            .iter()
            .flatten()
            .filter_map(|event| event.array_value());
        let own: Vec<_> = lists.flat_map(|list| own_handlers(&list, wiring)).collect();
        own.iter()
            .for_each(|handler| remove_upwards(handler.clone().into()));
        !own.is_empty()
    }

    /// What the person has added to the entry stays, and so does another server of that name.
    pub fn add_server(&self, server: &Value) -> Result<(), String> {
        let servers = self.section(SERVERS)?;
        match self.own_server() {
            Some(entry) => set(&entry, "command", &server["command"]),
            None if servers.get("belay").is_none() => _ = servers.append("belay", input(server)),
            None => {}
        }
        Ok(())
    }

    pub fn remove_server(&self) -> bool {
        self.own_server()
            .map(|entry| remove_upwards(entry.into()))
            .is_some()
    }

    fn own_server(&self) -> Option<CstObject> {
        let entry = self.top.object_value(SERVERS)?.object_value("belay")?;
        let arguments = entry.get("args")?.to_serde_value()?;
        (arguments == json!(["mcp"]) || arguments == json!(["-C", "${workspaceFolder}", "mcp"]))
            .then_some(entry)
    }

    fn section(&self, name: &str) -> Result<CstObject, String> {
        // Agents read the last of two, and this would edit the first.
        let properties = self.top.properties().into_iter();
        if properties
            .filter(|property| property.decoded_name().as_deref() == Some(name))
            .count()
            > 1
        {
            return Err(format!("it has `{name}` twice"));
        }
        self.top
            .object_value_or_create(name)
            .ok_or(format!("`{name}` is not an object"))
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

/// Cursor lists handlers; the others list groups of them.
fn own_handlers(list: &CstArray, wiring: &Wiring) -> Vec<CstObject> {
    let objects = |list: &CstArray| -> Vec<CstObject> {
        list.elements()
            .iter()
            .filter_map(CstNode::as_object)
            .collect()
    };
    let handlers = objects(list).into_iter().flat_map(|entry| {
        entry
            .array_value("hooks")
            .map_or(vec![entry], |group| objects(&group))
    });
    let is_own = |handler: &CstObject| {
        let command = handler
            .get("command")
            .and_then(|command| command.to_serde_value());
        command.is_some_and(|command| {
            command
                .as_str()
                .is_some_and(|command| command.ends_with(&wiring.command_end()))
        })
    };
    handlers.filter(is_own).collect()
}

/// Removes a value, and each container that it leaves empty, short of the document itself.
fn remove_upwards(node: CstNode) {
    let Some(parent) = node.parent().map(CstNode::from) else {
        return;
    };
    let is_top = parent.parent().is_none_or(|above| above.is_root());
    let children = parent.children();
    let is_last = parent.children_exclude_trivia_and_tokens().len() == 1
        && !children.iter().any(CstNode::is_comment);
    // A group's matcher means nothing without its handlers.
    let is_group = parent.parent().is_some_and(|above| above.is_array());
    match parent.as_object_prop().is_some()
        || !is_top && (is_last || is_group && node.as_object_prop().is_some())
    {
        true => remove_upwards(parent),
        false => node.remove(),
    }
}

fn set(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(property) if property.to_serde_value().as_ref() == Some(value) => {}
        Some(property) => property.set_value(input(value)),
        None => _ = object.append(key, input(value)),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}
