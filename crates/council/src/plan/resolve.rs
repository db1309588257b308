//! Resolves an alias to a model that can be called, or explains why it cannot be.

use std::collections::BTreeMap;
use std::path::Path;

use belay_platform::find_program;
use belay_records::internal::text;
use serde::{Deserialize, Serialize};

use super::builtin::built_in;
use crate::money::Price;
use crate::provider::catalogue::Catalogue;
use crate::settings::{ModelId, Transport};
use crate::{Alias, ModelSettings, Name, Provider, Roster};

const DEFAULT_CONTEXT: u32 = 128_000;
/// The output cap that a ceiling must have room for, unless the user gives another.
pub(crate) const MIN_OUTPUT_CAP: u32 = 16_000;

/// A model as a stored plan records it. Its endpoint and key are looked up when the round runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub provider: Name,
    pub id: Option<ModelId>,
    pub price: Option<Price>,
    /// The size of the context window, in tokens. `max_output` is in tokens too.
    pub context: u32,
    pub max_output: u32,
    /// The highest output cap that a call may use. `None` if the user has set `max_output`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_limit: Option<u32>,
}

impl Model {
    /// The model's id and provider, such as `qwen at local`.
    pub(crate) fn describe(&self) -> String {
        match &self.id {
            Some(id) => format!("{id} at {}", self.provider),
            None => self.provider.to_string(),
        }
    }
}

pub(crate) struct Unusable {
    pub cause: String,
    pub hint: String,
}

fn unusable(cause: String, hint: impl Into<String>) -> Unusable {
    Unusable {
        cause,
        hint: hint.into(),
    }
}

impl Roster {
    /// The provider called `name`, if it has its key or its program.
    pub(crate) fn provider(&self, name: &Name) -> Result<Provider, Unusable> {
        let unknown = || {
            let hint = format!("Add [providers.{name}] to ~/.config/belay/config.toml.");
            unusable(format!("there is no provider called {name}"), hint)
        };
        let provider = match self.providers.get(name) {
            Some(provider) => provider.clone(),
            None => {
                let found = built_in().into_iter().find(|known| known.name == *name);
                let provider = found.ok_or_else(unknown)?.provider;
                provider.map_err(|cause| unusable(cause, "Correct it, or unset it."))?
            }
        };
        let program = match &provider.transport {
            Transport::Command { command, .. } => command.first(),
            Transport::Http(endpoint) => {
                endpoint.key().map_err(|cause| {
                    unusable(cause, format!("Export the key of {name} in that variable."))
                })?;
                None
            }
        };
        match program.filter(|program| find_program(program).is_none()) {
            Some(program) => Err(unusable(
                format!("{program} is not on PATH"),
                format!("Install it, or give its full path as `command` in [providers.{name}]."),
            )),
            None => Ok(provider),
        }
    }

    /// Whether the user's file says where this model is.
    pub(super) fn declares(&self, alias: &Alias) -> bool {
        let provider = alias.as_str().split('/').next().unwrap_or_default();
        self.models.contains_key(alias)
            || self.providers.keys().any(|name| name.as_str() == provider)
    }

    /// The program that would be run, or the host that would be called.
    pub(super) fn location_of(&self, model: &Model) -> String {
        let place =
            self.provider(&model.provider)
                .ok()
                .and_then(|provider| match provider.transport {
                    Transport::Http(endpoint) => endpoint.base_url.host_str().map(str::to_owned),
                    Transport::Command { command, .. } => {
                        Some(find_program(command.first()?)?.display().to_string())
                    }
                });
        let id = model
            .id
            .as_ref()
            .map(|id| format!("{id} at "))
            .unwrap_or_default();
        id + &place.unwrap_or_default()
    }

    /// The agents on PATH, and the services whose usual key is set.
    pub(super) fn usable_built_ins(&self) -> Vec<Alias> {
        let names = built_in().into_iter().map(|known| known.name);
        let usable = names.filter(|name| self.provider(name).is_ok());
        usable.map(|name| Alias::from(&name)).collect()
    }

    fn settings(&self, alias: &Alias) -> Result<ModelSettings, Unusable> {
        if let Some(settings) = self.models.get(alias) {
            return Ok(settings.clone());
        }
        let (provider, id) = match alias.as_str().split_once('/') {
            Some((provider, id)) => (provider, id.parse().ok()),
            None => (alias.as_str(), None),
        };
        let known = built_in()
            .into_iter()
            .find(|known| known.name.as_str() == provider);
        let is_known = |name: &Name| known.is_some() || self.providers.contains_key(name);
        let provider = provider.parse().ok().filter(is_known).ok_or_else(|| {
            let mut names: Vec<_> = self.models.keys().cloned().collect();
            names.extend(self.usable_built_ins());
            let choice = if names.is_empty() {
                String::new()
            } else {
                format!("Use one of {}, or PROVIDER/ID. ", text::list(&names))
            };
            let hint = format!(
                "{choice}Models are declared under [models] in ~/.config/belay/config.toml."
            );
            unusable("no model has that name".to_owned(), hint)
        })?;
        Ok(ModelSettings {
            provider,
            id: id.or(known.and_then(|known| known.model)),
            price: None,
            context: None,
            max_output: None,
        })
    }
}

/// Whether a model must be in its provider's catalogue, if the provider has one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CatalogueEntry {
    Required,
    Optional,
}

/// Resolves aliases to models, and reads each provider's catalogue at most once.
pub(super) struct Resolver<'a> {
    pub roster: &'a Roster,
    pub cache: Option<&'a Path>,
    pub catalogues: BTreeMap<Name, Catalogue>,
}

impl Resolver<'_> {
    /// Finds the provider, id, prices and limits of `alias`.
    pub fn resolve(&mut self, alias: &Alias, entry: CatalogueEntry) -> Result<Model, Unusable> {
        let must_be_listed = entry == CatalogueEntry::Required;
        let settings = self.roster.settings(alias)?;
        let name = &settings.provider;
        let mut listed = None;
        let mut price = settings.price;
        match self.roster.provider(name)?.transport {
            // An agent's turns have no cap that Belay could set, so nothing can be reserved.
            Transport::Command { .. } => price = None,
            Transport::Http(endpoint) => {
                let id = settings.id.as_ref().ok_or_else(|| {
                    let hint = format!("Write {name}/ID, or give `id` under [models].");
                    unusable(format!("{name} needs a model's id"), hint)
                })?;
                let needs_prices = endpoint.is_openrouter() && price.is_none();
                if endpoint.serve.is_empty() && (must_be_listed || needs_prices) {
                    let catalogue = self.catalogues.entry(name.clone());
                    let catalogue =
                        catalogue.or_insert_with(|| Catalogue::cached(&endpoint, self.cache));
                    listed = catalogue.look_up(id);
                    if must_be_listed && listed.is_none() && !catalogue.is_empty() {
                        let cause = format!("the catalogue of {name} has no {id}");
                        return Err(unusable(
                            cause,
                            "Check the model's `id`, which may be retired.",
                        ));
                    }
                }
            }
        }
        let listed = listed.unwrap_or_default();
        let context = settings
            .context
            .map(u32::from)
            .or(listed.context)
            .unwrap_or(DEFAULT_CONTEXT);
        let usual_cap = MIN_OUTPUT_CAP
            .min(context / 4)
            .min(listed.max_output.unwrap_or(u32::MAX));
        Ok(Model {
            price: price.or(listed.price),
            context,
            max_output: settings.max_output.map_or(usual_cap, u32::from),
            output_limit: settings
                .max_output
                .is_none()
                .then(|| listed.max_output.unwrap_or(context)),
            provider: settings.provider,
            id: settings.id,
        })
    }
}
