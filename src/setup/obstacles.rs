//! Settings that keep an agent from running hooks that are installed. They are only read.

use std::path::{Path, PathBuf};

use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::Value;

use super::edit::glance;
use super::jsonc::Document;
use super::wiring::real_path;
use super::{Scope, Wiring, agents, json, toml};

fn json_in(path: &Path) -> Value {
    Document::parse(&glance(path)).map_or(Value::Null, |settings| settings.value)
}

/// A setting that can turn an agent's hooks off.
struct Switch {
    agent: Agent,
    /// In the project's folder for the agent, by precedence. The last is in the person's too.
    files: &'static [&'static str],
    what: &'static str,
    /// `None` if this file leaves it to the next.
    is_off: fn(&Path) -> Option<bool>,
}

const SWITCHES: [Switch; 4] = [
    Switch {
        agent: Agent::ClaudeCode,
        files: &["settings.local.json", "settings.json"],
        what: "sets `disableAllHooks`",
        is_off: |path| json_in(path)["disableAllHooks"].as_bool(),
    },
    Switch {
        agent: Agent::Gemini,
        files: &["settings.json"],
        what: "turns `hooksConfig.enabled` off",
        is_off: |path| Some(!json_in(path)["hooksConfig"]["enabled"].as_bool()?),
    },
    Switch {
        agent: Agent::Gemini,
        files: &["settings.json"],
        what: "has belay in `hooksConfig.disabled`",
        // These lists are merged, so none overrules another.
        is_off: |path| {
            let settings = json_in(path);
            let names = settings["hooksConfig"]["disabled"].as_array()?;
            names.contains(&"belay".into()).then_some(true)
        },
    },
    Switch {
        agent: Agent::Codex,
        files: &["config.toml"],
        what: "turns `features.hooks` off",
        is_off: |path| {
            let config = toml::parse(&glance(path)).ok()?;
            Some(!config.get("features")?.get("hooks")?.as_bool()?)
        },
    },
];

impl Switch {
    fn obstacle(&self, root: Option<&Path>) -> Option<String> {
        let project = root.and_then(|root| agents::dir(self.agent, &Scope::Project(root.into())));
        let shared = self
            .files
            .iter()
            .map(|name| project.as_ref().zip(Some(name)));
        let user = agents::user_dir(self.agent);
        let files = shared
            .chain([user.as_ref().zip(self.files.last())])
            .flatten();
        let mut paths = files.map(|(dir, name)| dir.join(name));
        let (is_off, path) = paths.find_map(|path| Some(((self.is_off)(&path)?, path)))?;
        is_off.then(|| format!("{} {}", path.display(), self.what))
    }
}

impl Wiring {
    /// Why the agent will not run its hooks in the project at `root`.
    pub fn obstacle(&self, root: Option<&Path>) -> Option<String> {
        let mut own = SWITCHES.iter().filter(|switch| switch.agent == self.agent);
        own.find_map(|switch| switch.obstacle(root))
    }

    /// Whether it is Codex, and has run no hook since they were written.
    pub fn may_need_approval(&self, heard_at: Option<Timestamp>) -> bool {
        let written =
            || Timestamp::try_from(self.hooks_file()?.metadata().ok()?.modified().ok()?).ok();
        self.agent == Agent::Codex && heard_at < written()
    }

    /// Whether Codex has an approval at the place of each hook. Only Codex knows if its hash fits.
    pub fn was_approved(&self) -> bool {
        let approved = || {
            let file = real_path(&self.hooks_file()?);
            let config =
                toml::parse(&glance(&agents::user_dir(self.agent)?.join("config.toml"))).ok()?;
            let states = config.get("hooks")?.get("state")?.as_table_like()?;
            // A key is `FILE:event_name:GROUP:HANDLER`.
            let is_approved = |handler: &json::Handler| {
                states.iter().any(|(key, state)| {
                    let [place, group, event, path] = key.rsplitn(4, ':').collect::<Vec<_>>()[..]
                    else {
                        return false;
                    };
                    handler.position == (group.to_owned(), Some(place.to_owned()))
                        && event.replace('_', "").eq_ignore_ascii_case(&handler.event)
                        && real_path(Path::new(path)) == file
                        && state.get("trusted_hash").is_some()
                        && state.get("enabled").and_then(|flag| flag.as_bool()) != Some(false)
                })
            };
            Some(
                json::own_handlers(&json_in(&file), self)
                    .iter()
                    .all(is_approved),
            )
        };
        approved().unwrap_or(false)
    }

    fn hooks_file(&self) -> Option<PathBuf> {
        Some(self.files().ok()?.remove(0).0)
    }
}
