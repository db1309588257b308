//! One request to a model's API, with its retries.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use belay_records::internal::http::retry_after;
use belay_records::internal::json::has_too_many_values;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::{Exchange, REPLY_LIMIT, anthropic, openai};
use crate::plan::resolve::{MIN_OUTPUT_CAP, Model};
use crate::prompt::Prompt;
use crate::settings::{Dialect, Endpoint, ModelId};
use crate::{Fault, FaultKind};

const RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The connection to one provider, made on first use.
#[derive(Default)]
pub(super) struct Client {
    inner: OnceCell<Result<reqwest::Client, String>>,
    /// When each model may be called again, from `Retry-After`. It applies to every call.
    not_before: RefCell<BTreeMap<Option<ModelId>, Instant>>,
}

pub(super) struct Request<'a> {
    pub client: &'a Client,
    pub endpoint: &'a Endpoint,
    pub model: &'a Model,
    pub deadline: Instant,
}

impl Endpoint {
    /// Reads the API key, if the endpoint needs one. Fails if it is unset or malformed.
    pub fn key(&self) -> Result<Option<String>, String> {
        let Some(variable) = &self.key_variable else {
            return Ok(None);
        };
        match std::env::var(variable.as_str()).unwrap_or_default().trim() {
            "" => Err(format!("{variable} is not set")),
            key if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(key.to_owned())),
            _ => Err(format!("{variable} holds characters that no key has")),
        }
    }

    pub fn is_openrouter(&self) -> bool {
        self.base_url.host_str() == Some("openrouter.ai")
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base_url.clone();
        let base = self.base_url.path().trim_end_matches('/');
        let version = if self.dialect == Dialect::Anthropic && !base.ends_with("/v1") {
            "/v1"
        } else {
            ""
        };
        url.set_path(&format!("{base}{version}/{path}"));
        url
    }

    fn is_loopback(&self) -> bool {
        let host = self
            .base_url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        if self.dialect == Dialect::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = self.key()? {
            let (name, value) = match self.dialect {
                Dialect::OpenAi => ("authorization", format!("Bearer {key}")),
                Dialect::Anthropic => ("x-api-key", key),
            };
            let mut value = HeaderValue::try_from(value).map_err(|error| error.to_string())?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    fn connect(&self) -> Result<reqwest::Client, String> {
        belay_platform::install_tls_provider();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("belay/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers()?)
            // A redirect would take the key and the change to a host that nobody named.
            .redirect(redirect::Policy::none())
            // A connection that the server closed meanwhile would look like a call cut off.
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT);
        if self.is_loopback() {
            builder = builder.no_proxy();
        }
        if self.is_loopback() && self.base_url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(root_cause)
    }
}

impl Client {
    pub fn request(
        &self,
        method: Method,
        endpoint: &Endpoint,
        path: &str,
    ) -> Result<RequestBuilder, String> {
        let client = self.inner.get_or_init(|| endpoint.connect()).as_ref()?;
        Ok(client.request(method, endpoint.url(path)))
    }
}

impl Request<'_> {
    /// Sends the prompt, and retries with a lower output cap if the provider refuses the cap.
    pub async fn send(&self, prompt: &Prompt) -> Exchange {
        let mut cap = self.model.max_output;
        loop {
            let sent = match self.endpoint.dialect {
                Dialect::OpenAi => openai::send(self, prompt, cap).await,
                Dialect::Anthropic => anthropic::send(self, prompt, cap).await,
            };
            match sent {
                Ok(exchange) => return exchange,
                Err(failed) => match lower_cap(&failed, cap) {
                    Some(lower) => cap = lower,
                    None => return failed,
                },
            }
        }
    }

    /// Posts `body` and returns the reply. It retries only requests that surely got no answer.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, Exchange> {
        let unreachable = |why| FaultKind::Unreachable.because(why);
        let mut fault = FaultKind::RateLimited.because("");
        for retry in 0..=RETRIES {
            self.wait_for_retry_after(&fault).await?;
            let request = self.client.request(Method::POST, self.endpoint, path);
            let request = request.map_err(|why| Exchange::unpaid(unreachable(why)))?;
            let sent = request
                .header("content-type", "application/json")
                .body(body.to_string())
                .send()
                .await;
            let asked_wait;
            (fault, asked_wait) = match sent {
                Ok(response) if response.status().is_success() => return success(response).await,
                Ok(response) => refusal(response).await,
                Err(error) if error.is_connect() => (unreachable(root_cause(error)), None),
                Err(error) => return Err(Exchange::cut_off(unreachable(root_cause(error)))),
            };
            if fault.kind.is_permanent() {
                break;
            }
            if let Some(wait) = asked_wait {
                let mut not_before = self.client.not_before.borrow_mut();
                let at = not_before
                    .entry(self.model.id.clone())
                    .or_insert_with(Instant::now);
                *at = (*at).max(Instant::now() + wait);
            } else if retry < RETRIES {
                let at = Instant::now()
                    + FIRST_WAIT.mul_f64(f64::from(1 << retry) * (0.5 + fastrand::f64() / 2.0));
                if at >= self.deadline {
                    break;
                }
                sleep_until(at).await;
            }
        }
        Err(Exchange::unpaid(fault))
    }

    async fn wait_for_retry_after(&self, last: &Fault) -> Result<(), Exchange> {
        let not_before = || self.client.not_before.borrow().get(&self.model.id).copied();
        while let Some(at) = not_before().filter(|at| *at > Instant::now()) {
            if at >= self.deadline {
                let seconds = (at - Instant::now()).as_secs_f64().ceil();
                let why = format!(
                    "it asks for a wait of {seconds} s, which the timeout does not allow. {}",
                    last.detail
                );
                return Err(Exchange::unpaid(last.kind.because(why)));
            }
            sleep_until(at).await;
        }
        Ok(())
    }
}

/// A lower cap to try, if `cap` may be why the request was turned down: it is more than the model
/// writes, than its context has room for, or than the account may spend at once.
fn lower_cap(failed: &Exchange, cap: u32) -> Option<u32> {
    /// A smaller number in the message is not a limit, but a status or the start of a range.
    const MIN_LIMIT: u32 = 1024;
    let fault = failed.reply.as_ref().err()?;
    let detail = fault.detail.to_lowercase();
    if failed.metered.is_some() || !detail.contains("token") {
        return None;
    }
    let names_the_cap = ["max_tokens", "completion_tokens", "output"];
    let named = match fault.kind {
        FaultKind::Rejected if names_the_cap.iter().any(|name| detail.contains(name)) => {
            let numbers = detail.split(|c: char| !c.is_ascii_digit());
            let numbers = numbers.filter_map(|number| number.parse().ok());
            numbers
                .filter(|number| (MIN_LIMIT..cap).contains(number))
                .max()
        }
        FaultKind::Rejected | FaultKind::TooLarge | FaultKind::OutOfCredit => None,
        FaultKind::RateLimited if detail.contains("too large") => None,
        _ => return None,
    };
    let halved = (cap / 2).max(MIN_OUTPUT_CAP);
    named.or((halved < cap).then_some(halved))
}

async fn success(response: Response) -> Result<Value, Exchange> {
    let failed = |why| Exchange::cut_off(FaultKind::ProviderError.because(why));
    let text = read(response).await.map_err(failed)?;
    let body = serde_json::from_str(&text);
    body.map_err(|_| failed(format!("HTTP 200 that is not JSON: {text}")))
}

pub(super) async fn read(mut response: Response) -> Result<String, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > REPLY_LIMIT {
            return Err(format!("its reply is over {} MiB", REPLY_LIMIT >> 20));
        }
    }
    if has_too_many_values(&bytes) {
        return Err("its reply has too many values".to_owned());
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Reads an error response. Returns its fault, and how long the provider asks to wait.
async fn refusal(response: Response) -> (Fault, Option<Duration>) {
    let status = response.status();
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let wait = retry_after(header, jiff::Timestamp::now());
    let text = read(response).await.unwrap_or_default();
    let body: Value = serde_json::from_str(&text).unwrap_or(Value::String(text));
    // Google wraps its error in a list.
    let body = body.get(0).unwrap_or(&body);
    let error = body.get("error").unwrap_or(body);
    let kind = match classify(status, error) {
        FaultKind::OutOfCredit if status == StatusCode::PAYMENT_REQUIRED && wait.is_some() => {
            FaultKind::RateLimited
        }
        kind => kind,
    };
    (
        kind.because(format!("HTTP {}: {}", status.as_u16(), message(error))),
        wait,
    )
}

/// The fault for an `error` object inside an HTTP 200 response.
pub(super) fn error_within(error: &Value) -> Fault {
    let code = error["code"]
        .as_u64()
        .and_then(|code| u16::try_from(code).ok());
    let status = code
        .and_then(|code| StatusCode::from_u16(code).ok())
        .filter(|status| status.as_u16() >= 400);
    classify(status.unwrap_or(StatusCode::BAD_GATEWAY), error)
        .because(format!("inside HTTP 200: {}", message(error)))
}

fn message(error: &Value) -> String {
    let text = error["message"].as_str().or(error.as_str());
    text.map_or_else(|| error.to_string(), str::to_owned)
}

fn classify(status: StatusCode, error: &Value) -> FaultKind {
    let text = error.to_string().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    match status.as_u16() {
        401 | 403 => FaultKind::Unauthorized,
        402 => FaultKind::OutOfCredit,
        _ if says(&["insufficient_quota", "spend_limit", "credit balance"]) => {
            FaultKind::OutOfCredit
        }
        413 => FaultKind::TooLarge,
        _ if says(&[
            "context_length",
            "context length",
            "context window",
            "context size",
            "prompt is too long",
        ]) =>
        {
            FaultKind::TooLarge
        }
        404 | 410 => FaultKind::UnknownModel,
        429 => FaultKind::RateLimited,
        408 | 409 | 500.. => FaultKind::ProviderError,
        _ if says(&[
            "model_not_found",
            "not a valid model",
            "model_decommissioned",
        ]) =>
        {
            FaultKind::UnknownModel
        }
        _ => FaultKind::Rejected,
    }
}

/// The innermost error's message. It omits the URL, whose query may hold a key.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
