//! Calling models: over HTTP, or through a program.

mod anthropic;
pub(crate) mod catalogue;
pub(crate) mod command;
mod http;
mod openai;
mod serve;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use belay_agents::usage::Prices;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use self::http::Client;
use self::serve::Server;
use crate::money::Tokens;
use crate::plan::resolve::Model;
use crate::prompt::Prompt;
use crate::settings::Transport;
use crate::{Error, Fault, FaultKind, Name, Plan, Provider, Result, Roster, Subject, Usd};

const DEFAULT_CONCURRENCY: u8 = 8;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// The most bytes read of a reply, so that a server that never stops cannot fill the memory.
const REPLY_LIMIT: usize = 8 << 20;

/// The reply to one request, and its cost.
#[derive(Debug)]
pub(crate) struct Exchange {
    pub reply: std::result::Result<String, Fault>,
    /// The reported usage, or `None` if the request surely cost nothing.
    pub metered: Option<Metered>,
}

/// What the provider said of a request's cost, which may be nothing.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Metered {
    pub tokens: Option<Tokens>,
    pub cost: Option<Usd>,
    /// What an agent's calls cost at the prices of their models.
    pub estimate: Option<Usd>,
}

impl Exchange {
    /// A failure that surely cost nothing.
    pub fn unpaid(fault: Fault) -> Self {
        Self {
            reply: Err(fault),
            metered: None,
        }
    }

    /// A failure of unknown cost: the model may have been working on the request.
    pub fn cut_off(fault: Fault) -> Self {
        Self {
            reply: Err(fault),
            metered: Some(Metered::default()),
        }
    }
}

/// The interface through which a round calls models. Tests replace it.
pub(crate) trait Gateway {
    /// Starts each server of `providers` that is not running. Returns `None` if they have no
    /// server, and otherwise a process id, which is `None` if Belay did not start the server.
    async fn serve(&self, providers: &[&Name]) -> std::result::Result<Option<Option<u32>>, String>;
    fn stop_servers(&self);
    /// Waits for a slot under the provider's concurrency limit. Dropping the result frees it.
    async fn acquire_permit(&self, model: &Model) -> impl Sized;
    async fn send(&self, model: &Model, prompt: &Prompt, subject: &dyn Subject)
    -> Result<Exchange>;
}

/// The providers of one round.
pub struct Providers {
    connections: BTreeMap<Name, Connection>,
    checkout: OnceCell<PathBuf>,
    prices: Prices,
}

/// One provider's client, limits and server.
struct Connection {
    provider: Provider,
    timeout: Duration,
    permits: Semaphore,
    client: Client,
    server: RefCell<Option<Server>>,
}

impl Providers {
    /// Sets up the providers of `plan`. Fails if one has lost its key or its program since.
    pub fn of(plan: &Plan, roster: &Roster) -> Result<Self> {
        let mut connections = BTreeMap::new();
        for (alias, model) in &plan.models {
            let provider = roster.provider(&model.provider);
            let provider = provider.map_err(|why| {
                Error::no_model(format!("{alias} cannot be called: {}", why.cause), why.hint)
            })?;
            let timeout = plan.options.timeout.as_ref().or(provider.timeout.as_ref());
            let connection = Connection {
                timeout: timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.duration),
                permits: Semaphore::new(
                    provider
                        .concurrency
                        .map_or(DEFAULT_CONCURRENCY, u8::from)
                        .into(),
                ),
                client: Client::default(),
                server: RefCell::default(),
                provider,
            };
            connections.insert(model.provider.clone(), connection);
        }
        Ok(Self {
            connections,
            checkout: OnceCell::new(),
            prices: roster.prices.clone(),
        })
    }

    fn checkout(&self, subject: &dyn Subject) -> Result<&PathBuf> {
        match self.checkout.get() {
            Some(dir) => Ok(dir),
            None => subject
                .checkout()
                .map(|dir| self.checkout.get_or_init(|| dir))
                .map_err(Error::Host),
        }
    }
}

impl Connection {
    fn deadline(&self) -> Instant {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        Instant::now() + self.timeout.min(YEAR)
    }
}

impl Gateway for Providers {
    async fn serve(&self, providers: &[&Name]) -> std::result::Result<Option<Option<u32>>, String> {
        let mut served = None;
        let mut failure = None;
        for (name, connection) in self
            .connections
            .iter()
            .filter(|(name, _)| providers.contains(name))
        {
            let Transport::Http(endpoint) = &connection.provider.transport else {
                continue;
            };
            if endpoint.serve.is_empty() {
                continue;
            }
            let running = connection.server.take().and_then(Server::if_running);
            let server = match running {
                Some(server) => Ok(Some(server)),
                None => Server::start(endpoint, &connection.client, connection.deadline()).await,
            };
            match server {
                Ok(server) => {
                    served = Some(served.flatten().or(server.as_ref().map(Server::id)));
                    connection.server.replace(server);
                }
                Err(why) => failure = Some(format!("the server of {name} {why}")),
            }
        }
        failure.map_or(Ok(served), Err)
    }

    fn stop_servers(&self) {
        self.connections
            .values()
            .for_each(|connection| drop(connection.server.take()));
    }

    async fn acquire_permit(&self, model: &Model) -> impl Sized {
        let permit: Option<SemaphorePermit<'_>> = match self.connections.get(&model.provider) {
            Some(connection) => connection.permits.acquire().await.ok(),
            None => None,
        };
        permit
    }

    async fn send(
        &self,
        model: &Model,
        prompt: &Prompt,
        subject: &dyn Subject,
    ) -> Result<Exchange> {
        let Some(connection) = self.connections.get(&model.provider) else {
            return Ok(Exchange::unpaid(
                FaultKind::UnknownModel.because("it has no provider"),
            ));
        };
        let exchange = match &connection.provider.transport {
            Transport::Http(endpoint) => {
                let client = &connection.client;
                let deadline = connection.deadline();
                timeout_at(
                    deadline,
                    http::Request {
                        client,
                        endpoint,
                        model,
                        deadline,
                    }
                    .send(prompt),
                )
                .await
            }
            Transport::Command { agent, command } => {
                let exchange = command::send(
                    *agent,
                    command,
                    model,
                    prompt,
                    self.checkout(subject)?,
                    &self.prices,
                );
                timeout_at(connection.deadline(), exchange).await
            }
        };
        let late = |_| {
            Exchange::cut_off(
                FaultKind::Timeout.because(format!("no reply within {:?}", connection.timeout)),
            )
        };
        Ok(exchange.unwrap_or_else(late))
    }
}

/// Runs `work` on a new runtime. It must not be called from async code.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A lookup of a host name cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    Ok(result)
}
