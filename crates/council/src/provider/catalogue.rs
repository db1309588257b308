//! Fetches the list of a provider's models. The request is free, and is cached for a day.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_platform::{Durability, Readers};
use belay_records::Digest;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::http;
use super::http::Client;
use crate::Usd;
use crate::money::Price;
use crate::settings::{Dialect, Endpoint, ModelId};

const FRESH_FOR: Duration = Duration::from_secs(86_400);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub price: Option<Price>,
    pub context: Option<u32>,
    pub max_output: Option<u32>,
}

pub(crate) struct Catalogue {
    endpoint: Endpoint,
    file: Option<PathBuf>,
    models: BTreeMap<String, Listed>,
    is_fresh: bool,
    was_asked: bool,
}

impl Catalogue {
    pub fn cached(endpoint: &Endpoint, cache: Option<&Path>) -> Self {
        let name = format!(
            "{:.32}.json",
            Digest::of(endpoint.base_url.as_str().as_bytes())
        );
        let file = cache.map(|dir| dir.join(name));
        let read = |file: &PathBuf| {
            let age = file
                .metadata()
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .unwrap_or(FRESH_FOR);
            Some((
                serde_json::from_slice(&std::fs::read(file).ok()?).ok()?,
                age < FRESH_FOR,
            ))
        };
        let (models, is_fresh) = file.as_ref().and_then(read).unwrap_or_default();
        Self {
            endpoint: endpoint.clone(),
            file,
            models,
            is_fresh,
            was_asked: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.models.is_empty()
    }

    /// Finds a model, refetching the list once if it is old or lacks the model. Offline, the old
    /// list is used.
    pub fn look_up(&mut self, id: &ModelId) -> Option<Listed> {
        let is_known = self.is_fresh && self.find(id).is_some();
        if !is_known && !self.was_asked {
            self.was_asked = true;
            if let Ok(Some(models)) = super::block_on(fetch(&self.endpoint)) {
                self.models = models;
                self.save();
            }
        }
        self.find(id)
    }

    fn find(&self, id: &ModelId) -> Option<Listed> {
        let id = id.as_str();
        // `qwen` may be listed as `qwen:latest` or with a date added, and `x:nitro` as `x`.
        let is_variant = |listed: &&String| {
            let rest = listed.trim_start_matches("models/").strip_prefix(id);
            let is_date = |date: &str| {
                date.len() >= 8 && date.bytes().all(|b| b.is_ascii_digit() || b == b'-')
            };
            rest.is_some_and(|rest| {
                matches!(rest, "" | ":latest") || rest.strip_prefix('-').is_some_and(is_date)
            }) || id.split_once(':').is_some_and(|(base, _)| base == *listed)
        };
        let variant = || {
            self.models
                .keys()
                .find(is_variant)
                .map(|_| Listed::default())
        };
        self.models.get(id).copied().or_else(variant)
    }

    /// Writes the cache file. A failure is harmless: the next round fetches the list again.
    fn save(&self) -> Option<()> {
        let bytes = serde_json::to_vec(&self.models).ok()?;
        belay_platform::write_file(
            self.file.as_ref()?,
            &bytes,
            Readers::Owner,
            Durability::Unsynced,
        )
        .ok()
    }
}

async fn fetch(endpoint: &Endpoint) -> Option<BTreeMap<String, Listed>> {
    let (client, request) = Client::default()
        .request(Method::GET, endpoint, "models")
        .ok()?
        .timeout(FETCH_TIMEOUT)
        .build_split();
    let mut request = request.ok()?;
    if endpoint.dialect == Dialect::Anthropic {
        request
            .url_mut()
            .query_pairs_mut()
            .append_pair("limit", "1000");
    }
    let response = client
        .execute(request)
        .await
        .ok()?
        .error_for_status()
        .ok()?;
    let body: Value = serde_json::from_str(&http::read(response).await.ok()?).ok()?;
    // A partial list would make the models on its other pages look retired.
    if body["has_more"] == true {
        return None;
    }
    let models = body["data"].as_array()?;
    models
        .iter()
        .map(|model| Some((model["id"].as_str()?.to_owned(), listed(model))))
        .collect()
}

fn listed(model: &Value) -> Listed {
    let price = |name: &str| {
        let for_a_token: f64 = model["pricing"][name].as_str()?.parse().ok()?;
        Usd::try_from(for_a_token * 1e6).ok()
    };
    let count = |places: [&str; 2]| {
        let number = places
            .iter()
            .find_map(|place| model.pointer(place)?.as_u64());
        u32::try_from(number?).ok().filter(|number| *number > 0)
    };
    Listed {
        price: price("prompt")
            .zip(price("completion"))
            .map(|(input, output)| Price { input, output }),
        context: count(["/context_length", "/max_input_tokens"]),
        max_output: count(["/top_provider/max_completion_tokens", "/max_tokens"]),
    }
}
