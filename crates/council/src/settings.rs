//! The parts of the configuration files that are about review.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroU32};

use belay_agents::HeadlessAgent;
use belay_agents::usage::Prices;
use belay_records::internal::{Timeout, is_word};
use belay_records::{Verdict, checked_names, codes};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::money::Price;
use crate::{Alias, Name, Usd};

/// The configured providers and models. They come only from the user's own file.
#[derive(Debug, Clone, Default)]
pub struct Roster {
    pub providers: BTreeMap<Name, Provider>,
    pub models: BTreeMap<Alias, ModelSettings>,
    /// For estimating what an agent's calls cost.
    pub prices: Prices,
}

/// What one configuration file says about how to review.
#[derive(Debug, Clone, Default)]
pub struct Library {
    pub defaults: Choices,
    pub councils: BTreeMap<Name, Vec<Alias>>,
    pub packs: BTreeMap<Name, Choices>,
    pub templates: BTreeMap<String, String>,
}

/// Review options from one source: a command's flags, a pack, or `[review]`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    pub models: Option<Vec<Alias>>,
    pub council: Option<Name>,
    pub chair: Option<Alias>,
    pub critic: Option<Alias>,
    pub lenses: Option<Vec<Name>>,
    pub debate: Option<bool>,
    pub max_cost: Option<Usd>,
    pub timeout: Option<Timeout>,
    pub template: Option<String>,
    pub vars: BTreeMap<Name, String>,
    pub tag: Option<Name>,
    /// The worst verdict with which a run may close. Only for a repository's `[review]`.
    #[serde(skip_serializing)]
    pub require: Option<Verdict>,
    /// Files that no model is sent. Only for a repository's `[review]`.
    #[serde(skip_serializing)]
    pub exclude: Vec<String>,
}

impl Choices {
    /// Whether `require` or `exclude` is set, which only a repository may do.
    pub fn has_policy(&self) -> bool {
        self.require.is_some() || !self.exclude.is_empty()
    }

    pub(crate) fn names_bench(&self) -> bool {
        self.models.is_some() || self.council.is_some()
    }

    /// Fills in unset options from `below`. Its critic and lenses are dropped if its bench is.
    pub(crate) fn over(mut self, below: &Self) -> Self {
        let below = below.clone();
        if !self.names_bench() {
            (self.models, self.council) = (below.models, below.council);
        } else if below.names_bench() {
            let critic = None;
            let lenses = None;
            let models = None;
            let council = None;
            return self.over(&Self {
                critic,
                lenses,
                models,
                council,
                ..below
            });
        }
        if self.critic.is_none() && self.lenses.is_none() {
            (self.critic, self.lenses) = (below.critic, below.lenses);
        }
        Self {
            chair: self.chair.or(below.chair),
            debate: self.debate.or(below.debate),
            max_cost: self.max_cost.or(below.max_cost),
            timeout: self.timeout.or(below.timeout),
            template: self.template.or(below.template),
            vars: below.vars.into_iter().chain(self.vars).collect(),
            tag: self.tag.or(below.tag),
            ..self
        }
    }
}

/// One entry of `[models]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "ModelTable")]
pub struct ModelSettings {
    pub(crate) provider: Name,
    pub(crate) id: Option<ModelId>,
    pub(crate) price: Option<Price>,
    pub(crate) context: Option<NonZeroU32>,
    pub(crate) max_output: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelTable {
    provider: Name,
    id: Option<ModelId>,
    input_price: Option<Usd>,
    output_price: Option<Usd>,
    context: Option<NonZeroU32>,
    max_output: Option<NonZeroU32>,
}

impl TryFrom<ModelTable> for ModelSettings {
    type Error = &'static str;

    fn try_from(table: ModelTable) -> Result<Self, Self::Error> {
        let price = match (table.input_price, table.output_price) {
            (None, None) => None,
            (Some(input), Some(output)) | (Some(input @ output @ Usd::ZERO), None) => {
                Some(Price { input, output })
            }
            _ => return Err("give both `input_price` and `output_price`, or neither"),
        };
        Ok(Self {
            provider: table.provider,
            id: table.id,
            price,
            context: table.context,
            max_output: table.max_output,
        })
    }
}

checked_names! {
    /// The id by which a provider knows a model.
    pub struct ModelId: "model id" =
        |text: &str| !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control),
        "give the id that the provider knows the model by";
    /// An environment variable's name. Strict, so that a pasted key is refused and not shown.
    pub struct Variable: "variable name" =
        |text: &str| is_word(64, "_")(text) && !text.contains(char::is_lowercase),
        "give the NAME of the environment variable that holds the key, in capitals, not the key";
}

/// One entry of `[providers]`: an HTTP API or a program.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "ProviderTable")]
pub struct Provider {
    pub(crate) transport: Transport,
    pub(crate) concurrency: Option<NonZeroU8>,
    pub(crate) timeout: Option<Timeout>,
}

#[derive(Debug, Clone)]
pub(crate) enum Transport {
    Http(Endpoint),
    /// A program. `command` is never empty; with an `agent`, it starts that agent.
    Command {
        agent: Option<HeadlessAgent>,
        command: Vec<String>,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    pub dialect: Dialect,
    pub base_url: Url,
    pub key_variable: Option<Variable>,
    pub serve: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    OpenAi,
    Anthropic,
}

codes! {
    enum Kind: "kind of provider" {
        OpenAi = "openai",
        Anthropic = "anthropic",
        Command = "command",
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProviderTable {
    kind: Kind,
    base_url: Option<String>,
    api_key_env: Option<Variable>,
    #[serde(default)]
    serve: Vec<String>,
    agent: Option<HeadlessAgent>,
    #[serde(default)]
    command: Vec<String>,
    concurrency: Option<NonZeroU8>,
    timeout: Option<Timeout>,
}

impl TryFrom<ProviderTable> for Provider {
    type Error = &'static str;

    fn try_from(table: ProviderTable) -> Result<Self, Self::Error> {
        let concurrency = table.concurrency;
        let timeout = table.timeout.clone();
        let transport = match table.kind {
            Kind::OpenAi => table.endpoint(Dialect::OpenAi),
            Kind::Anthropic => table.endpoint(Dialect::Anthropic),
            Kind::Command => table.program(),
        }?;
        Ok(Self {
            transport,
            concurrency,
            timeout,
        })
    }
}

impl ProviderTable {
    fn endpoint(self, dialect: Dialect) -> Result<Transport, &'static str> {
        if self.agent.is_some() || !self.command.is_empty() {
            return Err("`agent` and `command` need kind = \"command\"; `serve` starts a server");
        }
        let (base_url, key_variable) = match (self.base_url.as_deref(), dialect) {
            (Some(url), _) => (url, self.api_key_env),
            (None, _) if !self.serve.is_empty() => {
                return Err("`serve` needs the server's `base_url`");
            }
            (None, dialect) => {
                let api = dialect.vendor_api();
                (api.url, self.api_key_env.or(api.key_variable.parse().ok()))
            }
        };
        Ok(Transport::Http(Endpoint {
            dialect,
            base_url: parse_base_url(base_url)?,
            key_variable,
            serve: self.serve,
        }))
    }

    fn program(self) -> Result<Transport, &'static str> {
        if self.base_url.is_some() || self.api_key_env.is_some() || !self.serve.is_empty() {
            return Err("a `command` provider has no `base_url`, `api_key_env` or `serve`");
        }
        match (self.agent, self.command) {
            (Some(agent), command) if command.is_empty() => Ok(Transport::of_agent(agent)),
            (None, command) if command.is_empty() => {
                Err("give `agent = \"codex\"` or the like, or `command = [\"program\", …]`")
            }
            (agent, command) => Ok(Transport::Command { agent, command }),
        }
    }
}

impl Transport {
    pub fn of_agent(agent: HeadlessAgent) -> Self {
        let command = vec![agent.profile().program.to_owned()];
        let agent = Some(agent);
        Self::Command { agent, command }
    }
}

/// A vendor's own endpoint, and the usual variable for its key.
pub(crate) struct VendorApi {
    pub url: &'static str,
    pub key_variable: &'static str,
}

impl Dialect {
    pub fn vendor_api(self) -> VendorApi {
        match self {
            Self::OpenAi => VendorApi {
                url: "https://api.openai.com/v1",
                key_variable: "OPENAI_API_KEY",
            },
            Self::Anthropic => VendorApi {
                url: "https://api.anthropic.com",
                key_variable: "ANTHROPIC_API_KEY",
            },
        }
    }
}

pub(crate) fn parse_base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok();
    match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        None => Err("`base_url` is a URL such as http://127.0.0.1:8080/v1"),
        Some(url) if url.password().is_some() || !url.username().is_empty() => {
            Err("`base_url` must hold no credentials; name their variable in `api_key_env`")
        }
        Some(url) => Ok(url),
    }
}

impl Roster {
    /// The variables that hold keys, so that their values can be redacted.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.providers
            .values()
            .filter_map(|provider| match &provider.transport {
                Transport::Http(endpoint) => endpoint.key_variable.as_ref().map(Variable::as_str),
                Transport::Command { .. } => None,
            })
    }
}
