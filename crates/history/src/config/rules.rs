//! The settings in `belay.toml` that an agent's work is judged by.

use std::collections::BTreeMap;
use std::fmt;

use belay_records::Digest;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Config, FILE_NAME};
use crate::{Result, config};

const CHECK: &str = "checks.";
const REVIEW: &str = "review";
const ROLE: &str = "roles.";
const STOP_GATE: &str = "hooks.stop_gate";
/// The tables that say who reviews, and what.
const REVIEW_TABLES: [&str; 4] = [REVIEW, "councils", "packs", "templates"];

/// The rules by key: each check, the review if one is required, each reviewing role, and the stop
/// gate if it is on.
pub(crate) type Rules = BTreeMap<String, Value>;

/// One version of `belay.toml`, from the worktree or a commit. A missing file counts as empty.
pub(crate) struct RulesFile {
    text: Option<String>,
    pub digest: Digest,
}

impl RulesFile {
    pub fn of(read: Result<Option<String>>) -> Self {
        let text = read.map(Option::unwrap_or_default);
        let digest = match &text {
            Ok(text) => Digest::of(text.as_bytes()),
            Err(error) => Digest::of(error.to_string().as_bytes()),
        };
        let text = text.ok();
        Self { text, digest }
    }

    /// The rules that the file sets, or `None` if it cannot be read or parsed.
    pub fn rules(&self) -> Option<Rules> {
        let text = self.text.as_deref()?;
        let config = Config::parse(FILE_NAME, text).ok()?;
        let mut rules = Rules::new();
        for check in config.declared() {
            let key = format!("{CHECK}{}", check.title());
            rules.insert(key, json!(check.definition));
        }
        let mut file: serde_json::Map<String, Value> = config::parse(FILE_NAME, text).ok()?;
        for (name, role) in &config.roles {
            if role.manifest.is_some() || role.pack.is_some() {
                let settings = file.get("roles")?.get(name.as_str())?;
                rules.insert(format!("{ROLE}{name}"), settings.clone());
            }
        }
        if config.review.require.is_some() {
            file.retain(|table, _| REVIEW_TABLES.contains(&table.as_str()));
            rules.insert(REVIEW.to_owned(), file.into());
        }
        if config.hooks.stop_gate {
            rules.insert(STOP_GATE.to_owned(), true.into());
        }
        Some(rules)
    }
}

/// Whether `new` could let through what `approved` would not. Belay cannot tell a stricter command
/// from a laxer one, so nearly every change could.
pub(crate) fn may_weaken(approved: &Value, new: Option<&Value>) -> bool {
    let essence = |rule: &Value| {
        let mut rule = rule.clone();
        if let Some(fields) = rule.as_object_mut() {
            fields.remove("timeout");
        }
        rule
    };
    let mut stricter = essence(approved);
    if let Some(required) = stricter.pointer_mut("/review/require") {
        *required = "PASS".into();
    }
    new.map(essence)
        .is_none_or(|new| new != essence(approved) && new != stricter)
}

/// Overrides the settings in `config` with `rules`.
pub(crate) fn enforce(rules: &Rules, config: &mut Config) -> Result<()> {
    for (key, rule) in rules {
        let rule = rule.clone();
        if let Some(name) = key.strip_prefix(CHECK) {
            let name = serde_json::from_value(name.into())?;
            config.set_check(name, serde_json::from_value(rule)?);
        } else if let Some(name) = key.strip_prefix(ROLE) {
            let name = serde_json::from_value(name.into())?;
            config.roles.insert(name, serde_json::from_value(rule)?);
        } else if key == REVIEW {
            config.set_review(serde_json::from_value(rule)?);
        } else {
            config.hooks.stop_gate = true;
        }
    }
    Ok(())
}

/// An agent's change to one rule, which is not in force until a person approves it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RuleChange {
    /// The rule's key: `checks.NAME`, `roles.NAME`, `review` or `hooks.stop_gate`.
    pub key: String,
    pub approved: Value,
    /// The agent's version, or `None` if it removed the rule or turned it off.
    pub proposed: Option<Value>,
}

impl RuleChange {
    /// Each setting that differs, with its approved and its proposed value.
    pub fn differences(&self) -> Vec<(String, Option<String>, Option<String>)> {
        let prefix = if self.key == REVIEW { "" } else { &self.key };
        let [mut old, mut new] = [Some(&self.approved), self.proposed.as_ref()].map(|rule| {
            let mut settings = BTreeMap::new();
            if let Some(rule) = rule {
                flatten(prefix, rule, &mut settings);
            }
            settings
        });
        let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).cloned().collect();
        let sides = |key: String| {
            let old = old.remove(&key);
            let new = new.remove(&key);
            (old != new).then_some((key, old, new))
        };
        keys.into_iter().filter_map(sides).collect()
    }
}

fn flatten(key: &str, value: &Value, settings: &mut BTreeMap<String, String>) {
    let Some(fields) = value.as_object() else {
        settings.insert(key.trim_start_matches('.').to_owned(), value.to_string());
        return;
    };
    for (name, value) in fields {
        flatten(&format!("{key}.{name}"), value, settings);
    }
}

/// What the agent did, as in `removed checks.test`.
impl fmt::Display for RuleChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.key.as_str(), &self.proposed) {
            (STOP_GATE, _) => write!(f, "turned off {STOP_GATE}"),
            (REVIEW, None) => write!(f, "removed review.require"),
            (key, None) => write!(f, "removed {key}"),
            (key, Some(_)) => write!(f, "changed {key}"),
        }
    }
}
