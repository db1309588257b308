//! The providers that need no configuration.

use belay_records::internal::Agent;

use crate::settings::{Dialect, Endpoint, ModelId, Transport, parse_base_url};
use crate::{Name, Provider};

pub(crate) struct BuiltIn {
    pub name: Name,
    /// Fails if the variable that redirects it holds no URL.
    pub provider: Result<Provider, String>,
    /// What its bare name stands for. An agent has a default of its own.
    pub model: Option<ModelId>,
}

pub(crate) fn built_in() -> Vec<BuiltIn> {
    let agents = Agent::ALL.map(|agent| BuiltIn {
        name: Name::built_in(belay_agents::profile(agent).model_name),
        provider: Ok(plain(Transport::of_agent(agent))),
        model: None,
    });
    let openrouter = ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY");
    let services = [
        service(
            "anthropic",
            Dialect::Anthropic,
            Dialect::Anthropic.home(),
            "claude-sonnet-5-5",
        ),
        service(
            "openai",
            Dialect::OpenAi,
            Dialect::OpenAi.home(),
            "gpt-6-sol",
        ),
        service("openrouter", Dialect::OpenAi, openrouter, "openrouter/auto"),
    ];
    agents.into_iter().chain(services).collect()
}

fn service(name: &'static str, dialect: Dialect, (url, key): (&str, &str), model: &str) -> BuiltIn {
    // Whoever has set this has a key for that host, which the vendor must not get.
    let redirect = format!("{}_BASE_URL", name.to_uppercase());
    let elsewhere = std::env::var(&redirect).ok().filter(|url| !url.is_empty());
    let endpoint = parse_base_url(elsewhere.as_deref().unwrap_or(url)).map(|base_url| Endpoint {
        dialect,
        base_url,
        key_variable: key.parse().ok(),
        serve: Vec::new(),
    });
    BuiltIn {
        name: Name::built_in(name),
        provider: endpoint
            .map(|endpoint| plain(Transport::Http(endpoint)))
            .map_err(|_| format!("{redirect} is not a plain http or https URL")),
        model: model.parse().ok(),
    }
}

fn plain(transport: Transport) -> Provider {
    Provider {
        transport,
        concurrency: None,
        timeout: None,
    }
}
