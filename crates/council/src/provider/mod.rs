//! Calling models: over HTTP, or through a program.

mod anthropic;
mod catalogue;
mod command;
mod http;
mod openai;
mod serve;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

pub(crate) use self::catalogue::Catalogue;
pub use self::command::last_lines;
use self::http::Client;
use self::serve::Server;
use crate::money::Tokens;
use crate::plan::Model;
use crate::prompt::Prompt;
use crate::settings::Transport;
use crate::{Error, Fault, FaultKind, Name, Plan, Provider, Result, Roster, Subject, Usd};

const USUAL_CONCURRENCY: u8 = 8;
const USUAL_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// No reply comes near this, and a server that never stops cannot fill the memory.
const REPLY_LIMIT: usize = 8 << 20;

/// What came of one request.
#[derive(Debug)]
pub(crate) struct Exchange {
    pub reply: std::result::Result<String, Fault>,
    /// `None` if it surely cost nothing.
    pub metered: Option<Metered>,
}

/// What the provider said of a request's cost, which may be nothing.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Metered {
    pub tokens: Option<Tokens>,
    pub cost: Option<Usd>,
}

impl Exchange {
    pub fn unpaid(fault: Fault) -> Self {
        Self {
            reply: Err(fault),
            metered: None,
        }
    }

    /// A model may have been at work, for all that is known.
    pub fn cut_off(fault: Fault) -> Self {
        Self {
            reply: Err(fault),
            metered: Some(Metered::default()),
        }
    }
}

/// What a round asks of its providers.
pub(crate) trait Gateway {
    /// Starts each server of `providers` that is not running. `Ok(None)` if they have none; else
    /// the process id, unless the server is not Belay's.
    async fn serve(&self, providers: &[&Name]) -> std::result::Result<Option<Option<u32>>, String>;
    fn stop_servers(&self);
    /// Waits for a place under the provider's concurrency limit, which lasts as long as the result.
    async fn turn(&self, model: &Model) -> impl Sized;
    async fn send(&self, model: &Model, prompt: &Prompt, subject: &dyn Subject)
    -> Result<Exchange>;
}

/// The providers of one round.
pub struct Providers {
    lines: BTreeMap<Name, Line>,
    checkout: OnceCell<PathBuf>,
}

struct Line {
    provider: Provider,
    timeout: Duration,
    turns: Semaphore,
    client: Client,
    server: RefCell<Option<Server>>,
}

impl Providers {
    /// Fails if a seat or the chair has lost its key or its program since `plan` was made.
    pub fn of(plan: &Plan, roster: &Roster) -> Result<Self> {
        let mut lines = BTreeMap::new();
        for (alias, model) in &plan.models {
            let provider = roster.provider(&model.provider);
            let provider = provider.map_err(|why| {
                Error::no_model(format!("{alias} cannot be called: {}", why.cause), why.hint)
            })?;
            let timeout = plan.options.timeout.as_ref().or(provider.timeout.as_ref());
            let line = Line {
                timeout: timeout.map_or(USUAL_TIMEOUT, |timeout| timeout.duration),
                turns: Semaphore::new(
                    provider
                        .concurrency
                        .map_or(USUAL_CONCURRENCY, u8::from)
                        .into(),
                ),
                client: Client::default(),
                server: RefCell::default(),
                provider,
            };
            lines.insert(model.provider.clone(), line);
        }
        Ok(Self {
            lines,
            checkout: OnceCell::new(),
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

impl Line {
    fn deadline(&self) -> Instant {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        Instant::now() + self.timeout.min(YEAR)
    }
}

impl Gateway for Providers {
    async fn serve(&self, providers: &[&Name]) -> std::result::Result<Option<Option<u32>>, String> {
        let mut served = None;
        let mut failure = None;
        for (name, line) in self
            .lines
            .iter()
            .filter(|(name, _)| providers.contains(name))
        {
            let Transport::Http(endpoint) = &line.provider.transport else {
                continue;
            };
            if endpoint.serve.is_empty() {
                continue;
            }
            let running = line.server.take().and_then(Server::if_running);
            let server = match running {
                Some(server) => Ok(Some(server)),
                None => Server::start(endpoint, &line.client, line.deadline()).await,
            };
            match server {
                Ok(server) => {
                    served = Some(served.flatten().or(server.as_ref().map(Server::id)));
                    line.server.replace(server);
                }
                Err(why) => failure = Some(format!("the server of {name} {why}")),
            }
        }
        failure.map_or(Ok(served), Err)
    }

    fn stop_servers(&self) {
        self.lines
            .values()
            .for_each(|line| drop(line.server.take()));
    }

    async fn turn(&self, model: &Model) -> impl Sized {
        let turn: Option<SemaphorePermit<'_>> = match self.lines.get(&model.provider) {
            Some(line) => line.turns.acquire().await.ok(),
            None => None,
        };
        turn
    }

    async fn send(
        &self,
        model: &Model,
        prompt: &Prompt,
        subject: &dyn Subject,
    ) -> Result<Exchange> {
        let Some(line) = self.lines.get(&model.provider) else {
            return Ok(Exchange::unpaid(
                FaultKind::UnknownModel.because("it has no provider"),
            ));
        };
        let exchange = match &line.provider.transport {
            Transport::Http(endpoint) => {
                let client = &line.client;
                let deadline = line.deadline();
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
                let exchange =
                    command::send(*agent, command, model, prompt, self.checkout(subject)?);
                timeout_at(line.deadline(), exchange).await
            }
        };
        let late = |_| {
            Exchange::cut_off(
                FaultKind::Timeout.because(format!("no reply within {:?}", line.timeout)),
            )
        };
        Ok(exchange.unwrap_or_else(late))
    }
}

/// For a function that is not async. It must not be called from one that is.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A lookup of a host name cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    Ok(result)
}
