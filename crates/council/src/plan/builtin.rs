//! The providers that need no configuration.

use belay_agents::HeadlessAgent;

use crate::settings::{Dialect, Endpoint, ModelId, Transport, VendorApi, parse_base_url};
use crate::{Name, Provider};

pub(crate) struct BuiltIn {
    pub name: Name,
    /// The provider, or an error if its `*_BASE_URL` variable holds no valid URL.
    pub provider: Result<Provider, String>,
    /// The model that the provider's bare name stands for. An agent has its own default.
    pub model: Option<ModelId>,
}

pub(crate) fn built_in() -> Vec<BuiltIn> {
    let agents = HeadlessAgent::ALL.map(|agent| BuiltIn {
        name: Name::built_in(agent.headless().model_name()),
        provider: Ok(plain(Transport::of_agent(agent))),
        model: None,
    });
    let openrouter = VendorApi {
        url: "https://openrouter.ai/api/v1",
        key_variable: "OPENROUTER_API_KEY",
    };
    let services = [
        service(
            "anthropic",
            Dialect::Anthropic,
            Dialect::Anthropic.vendor_api(),
            "claude-sonnet-5-5",
        ),
        service(
            "openai",
            Dialect::OpenAi,
            Dialect::OpenAi.vendor_api(),
            "gpt-6-sol",
        ),
        service("openrouter", Dialect::OpenAi, openrouter, "openrouter/auto"),
    ];
    agents.into_iter().chain(services).collect()
}

fn service(name: &'static str, dialect: Dialect, api: VendorApi, model: &str) -> BuiltIn {
    // Whoever has set this has a key for that host, which the vendor must not get.
    let redirect = format!("{}_BASE_URL", name.to_uppercase());
    let elsewhere = std::env::var(&redirect).ok().filter(|url| !url.is_empty());
    let endpoint =
        parse_base_url(elsewhere.as_deref().unwrap_or(api.url)).map(|base_url| Endpoint {
            dialect,
            base_url,
            key_variable: api.key_variable.parse().ok(),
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
