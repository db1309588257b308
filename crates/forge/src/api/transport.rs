//! Sending one HTTP request. The token never leaves the API's origin.

use std::error::Error;
use std::io::Read;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use belay_records::internal::control::ForgeKind;
use belay_records::internal::json::has_too_many_values;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, Url, redirect, retry};
use serde_json::Value;

use crate::Endpoint;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an idle connection is reused. It is shorter than servers keep one, since a connection
/// that they close looks like a lost reply.
const IDLE_LIMIT: Duration = Duration::from_secs(2);
const REPLY_LIMIT: u64 = 32 << 20;
const REDIRECT_LIMIT: usize = 3;
/// How many bytes from the end of a download are kept.
const END_KEPT: usize = 256 << 10;

pub struct Transport {
    endpoint: Endpoint,
    base: Option<Url>,
    client: OnceLock<Result<Client, String>>,
}

pub struct Request<'a> {
    pub method: Method,
    pub url: &'a Url,
    pub etag: Option<&'a str>,
    pub body: Option<&'a Value>,
    pub is_write: bool,
}

pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    /// The body, of at most [`REPLY_LIMIT`] bytes.
    pub body: Vec<u8>,
}

/// A request that got no usable reply.
pub struct SendError {
    pub message: String,
    /// Whether the next request would most likely fail in the same way.
    pub is_persistent: bool,
}

impl Transport {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self {
            endpoint: endpoint.clone(),
            base: Url::parse(&endpoint.rest_url()).ok(),
            client: OnceLock::new(),
        }
    }

    pub fn is_own(&self, url: &Url) -> bool {
        self.base
            .as_ref()
            .is_some_and(|base| base.origin() == url.origin())
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.base.as_ref().and_then(Url::host_str);
        let host = host.unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }

    /// Sends a request and follows safe redirects. Any other redirect is returned as the reply.
    pub fn send(&self, request: &Request) -> Result<Reply, SendError> {
        let mut url = request.url.clone();
        let mut reply = self.send_to(&url, request)?;
        for _ in 0..REDIRECT_LIMIT {
            // Only 307 and 308 promise that a write was not made.
            let may_follow = match reply.status {
                307 | 308 => true,
                301 | 302 => request.method == Method::GET,
                _ => false,
            };
            match reply.header("location").map(|target| url.join(target)) {
                Some(Ok(target)) if may_follow && self.is_own(&target) => url = target,
                _ => break,
            }
            reply = self.send_to(&url, request)?;
        }
        Ok(reply)
    }

    /// Downloads `url`, and keeps only its end. GitHub redirects this to another host, with an address
    /// that needs no token.
    pub fn end_of_download(&self, url: &Url) -> Result<Reply, SendError> {
        let mut response = send(self.request(Method::GET, url)?)?;
        let location = response
            .headers()
            .get("location")
            .and_then(|location| url.join(location.to_str().ok()?).ok());
        if let Some(target) =
            location.filter(|target| target.scheme() == "https" || self.is_own(target))
        {
            response = send(self.request(Method::GET, &target)?)?;
        }
        let mut body = Vec::new();
        loop {
            let read = response
                .by_ref()
                .take(END_KEPT as u64)
                .read_to_end(&mut body);
            body.drain(..body.len().saturating_sub(END_KEPT));
            if read.map_err(|error| SendError {
                message: root_cause(&error),
                is_persistent: false,
            })? == 0
            {
                return Ok(Reply {
                    status: response.status().as_u16(),
                    headers: response.headers().clone(),
                    body,
                });
            }
        }
    }

    /// Starts a request, which carries the token only if it goes to the API's own origin.
    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder, SendError> {
        let persistent = |message: &str| SendError {
            message: message.to_owned(),
            is_persistent: true,
        };
        let client = self.client.get_or_init(|| self.connect()).as_ref();
        // Set here, the timeout covers the whole body too, not each read of it.
        let builder = client
            .map_err(|message| persistent(message))?
            .request(method, url.clone())
            .timeout(REQUEST_TIMEOUT);
        let Some(token) = self.endpoint.token.as_ref().filter(|_| self.is_own(url)) else {
            return Ok(builder);
        };
        let scheme = match self.endpoint.kind {
            ForgeKind::Github => "Bearer",
            ForgeKind::Gitea => "token",
        };
        let mut value = HeaderValue::try_from(format!("{scheme} {token}"))
            .map_err(|_| persistent("the token holds characters that no token has"))?;
        value.set_sensitive(true);
        Ok(builder.header(AUTHORIZATION, value))
    }

    fn send_to(&self, url: &Url, request: &Request) -> Result<Reply, SendError> {
        let mut builder = self.request(request.method.clone(), url)?;
        if let Some(etag) = request
            .etag
            .and_then(|etag| HeaderValue::from_str(etag).ok())
        {
            builder = builder.header("if-none-match", etag);
        }
        if let Some(body) = request.body {
            builder = builder
                .header("content-type", "application/json")
                .body(body.to_string());
        }
        read(send(builder)?)
    }

    fn connect(&self) -> Result<Client, String> {
        let accepted = match self.endpoint.kind {
            ForgeKind::Github => "application/vnd.github+json",
            ForgeKind::Gitea => "application/json",
        };
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accepted))]);
        belay_platform::install_tls_provider();
        let mut builder = Client::builder()
            .user_agent(concat!("belay/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .pool_idle_timeout(IDLE_LIMIT)
            .connect_timeout(CONNECT_TIMEOUT);
        if self.is_loopback() {
            builder = builder.no_proxy();
        }
        if self.is_loopback() && self.endpoint.url.starts_with("http:") {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| root_cause(&error))
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.header(name)?.parse().ok()
    }

    pub fn next_link(&self) -> Option<String> {
        let headers = self.headers.get_all("link").into_iter();
        let links = headers.filter_map(|header| header.to_str().ok());
        links.flat_map(|links| links.split('<')).find_map(|link| {
            let (target, parameters) = link.split_once('>')?;
            parameters
                .replace('"', "")
                .contains("rel=next")
                .then(|| target.to_owned())
        })
    }

    /// The error message in the body. GitHub puts the useful part under `errors`.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let parts = std::iter::once(&body).chain(details);
        let parts = parts.filter_map(|part| part["message"].as_str().or(part.as_str()));
        parts.collect::<Vec<_>>().join(": ")
    }
}

fn send(builder: RequestBuilder) -> Result<Response, SendError> {
    builder.send().map_err(|error| SendError {
        is_persistent: error.is_connect() || error.is_timeout(),
        message: root_cause(&error.without_url()),
    })
}

fn read(response: Response) -> Result<Reply, SendError> {
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let mut body = Vec::new();
    match response.take(REPLY_LIMIT + 1).read_to_end(&mut body) {
        Ok(size) if size as u64 > REPLY_LIMIT => Err(SendError {
            message: format!("its reply is over {} MiB", REPLY_LIMIT >> 20),
            is_persistent: true,
        }),
        Ok(_) if has_too_many_values(&body) => Err(SendError {
            message: "its reply has too many values".to_owned(),
            is_persistent: true,
        }),
        Ok(_) => Ok(Reply {
            status,
            headers,
            body,
        }),
        Err(error) => Err(SendError {
            message: root_cause(&error),
            is_persistent: false,
        }),
    }
}

fn root_cause(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
