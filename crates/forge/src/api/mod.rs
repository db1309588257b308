//! Requests to one forge's API, with caching, back-off and error handling.

mod cache;
mod failure;
mod pages;
mod pause;
mod transport;

use std::path::Path;

use belay_records::internal::control::ForgeKind;
use cache::{Cache, CachedReply};
use jiff::Timestamp;
pub use pages::{List, Paging};
use pause::Pause;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use transport::{Reply, Request, Transport};

use crate::{Dated, Endpoint, Error, Result, Since};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub struct Api {
    endpoint: Endpoint,
    transport: Transport,
    cache: Cache,
    pause: Pause,
}

/// What a request is for, as the verb and the noun of its error messages.
#[derive(Clone, Copy)]
pub struct Purpose<'a> {
    /// "The token may not *read the* branch."
    verb: &'a str,
    /// "The forge has no *branch*."
    noun: &'a str,
}

impl<'a> Purpose<'a> {
    pub fn to(verb: &'a str, noun: &'a str) -> Self {
        Self { verb, noun }
    }

    pub fn read(noun: &'a str) -> Self {
        Self::to("read the", noun)
    }
}

impl Api {
    pub fn new(endpoint: &Endpoint, cache: Option<&Path>) -> Self {
        Self {
            endpoint: endpoint.clone(),
            transport: Transport::new(endpoint),
            cache: Cache::new(cache, endpoint),
            pause: Pause::default(),
        }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        since: Since,
        purpose: Purpose,
    ) -> Result<Dated<T>> {
        let Dated { value, at } = self.probe(path, since, purpose, |_, _| false)?;
        Ok(Dated {
            value: value.ok_or_else(|| malformed(purpose))?,
            at,
        })
    }

    /// Like [`Self::get`], but a failure whose status and message satisfy `means_none` gives
    /// `None`, and is cached like any other reply.
    pub fn probe<T: DeserializeOwned>(
        &self,
        path: &str,
        since: Since,
        purpose: Purpose,
        means_none: fn(u16, &str) -> bool,
    ) -> Result<Dated<Option<T>>> {
        let cached = self.fetch(&self.url(path)?, since, purpose, means_none)?;
        Ok(Dated {
            value: parse(cached.body.get().as_bytes(), purpose)?,
            at: cached.confirmed,
        })
    }

    /// The end of a plain text, such as a log. It is not cached.
    pub fn end_of_text(&self, path: &str, purpose: Purpose) -> Result<String> {
        self.pause.check(&self.cache)?;
        let reply = self.transport.end_of_download(&self.url(path)?);
        let reply = reply
            .map_err(|error| Error::Unreachable(failure::one_line(&error.message, self.token())))?;
        match reply.status {
            200 => Ok(String::from_utf8_lossy(&reply.body).into_owned()),
            _ => Err(failure::of_reply(&reply, purpose, self.token())),
        }
    }

    /// Sends a write request. An empty reply is read as `null`.
    pub fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        purpose: Purpose,
    ) -> Result<T> {
        let url = self.url(path)?;
        let reply = self.send(&Request {
            method,
            url: &url,
            etag: None,
            body,
            is_write: true,
        })?;
        self.check(&reply, purpose)?;
        parse(
            if reply.body.is_empty() {
                b"null"
            } else {
                &reply.body
            },
            purpose,
        )
    }

    /// Sends a GraphQL request, and returns the reply's `data` unless the reply has errors.
    pub fn graphql(&self, query: &str, variables: Value, purpose: Purpose) -> Result<Value> {
        let reply = self.send(&Request {
            method: Method::POST,
            url: &parse_url(&self.endpoint.graphql_url())?,
            etag: None,
            body: Some(&serde_json::json!({"query": query, "variables": variables})),
            is_write: query.starts_with("mutation"),
        })?;
        self.check(&reply, purpose)?;
        let mut body: serde_json::Map<String, Value> = parse(&reply.body, purpose)?;
        if let Some(error) = body.get("errors").and_then(|errors| errors.get(0)) {
            return Err(self.pause_if_persistent(failure::of_graphql(
                error,
                &reply,
                purpose,
                self.token(),
            )));
        }
        body.remove("data").ok_or_else(|| malformed(purpose))
    }

    fn fetch(
        &self,
        url: &Url,
        since: Since,
        purpose: Purpose,
        means_none: fn(u16, &str) -> bool,
    ) -> Result<CachedReply> {
        // Read the clock before the request, since the reply is only known to be newer than that.
        let now = Timestamp::now();
        let cached = match self.cache.reply(url) {
            Some(cached) if (since.0..=now).contains(&cached.confirmed) => return Ok(cached),
            cached => cached,
        };
        let etag = cached.as_ref().and_then(|cached| cached.etag.as_deref());
        let reply = self.send(&Request {
            method: Method::GET,
            url,
            etag,
            body: None,
            is_write: false,
        })?;
        let fresh = match (cached, self.check(&reply, purpose)) {
            (Some(cached), _) if reply.status == 304 => CachedReply {
                confirmed: now,
                ..cached
            },
            (_, Ok(())) => CachedReply {
                confirmed: now,
                etag: reply.header("etag").map(str::to_owned),
                next: reply.next_link(),
                total: reply.number("x-total-count"),
                body: parse(&reply.body, purpose)?,
            },
            (_, Err(Error::NotFound(_) | Error::Forbidden { .. } | Error::Refused(_)))
                if means_none(reply.status, &reply.message()) =>
            {
                CachedReply {
                    confirmed: now,
                    ..CachedReply::default()
                }
            }
            (_, Err(error)) => return Err(error),
        };
        self.cache.store_reply(url, &fresh);
        Ok(fresh)
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        self.pause.check(&self.cache)?;
        if request.is_write
            && self.endpoint.kind == ForgeKind::Github
            && !self.transport.is_loopback()
        {
            self.pause.space_writes();
        }
        self.transport.send(request).map_err(|send_error| {
            let error = Error::Unreachable(failure::one_line(&send_error.message, self.token()));
            if send_error.is_persistent {
                self.pause.begin(&error, &self.cache);
            }
            error
        })
    }

    fn check(&self, reply: &Reply, purpose: Purpose) -> Result<()> {
        match reply.status {
            200..300 | 304 => Ok(()),
            _ => Err(self.pause_if_persistent(failure::of_reply(reply, purpose, self.token()))),
        }
    }

    /// Returns `error`, and pauses later requests if they would fail in the same way.
    fn pause_if_persistent(&self, error: Error) -> Error {
        match error {
            Error::RateLimited(_) => self.pause.begin(&error, &self.cache),
            // With no token, only some requests are turned away.
            Error::BadToken if self.token().is_some() => self.pause.begin(&error, &self.cache),
            _ => {}
        }
        error
    }

    fn token(&self) -> Option<&str> {
        self.endpoint.token.as_deref()
    }

    fn url(&self, path: &str) -> Result<Url> {
        let url = parse_url(&format!("{}{path}", self.endpoint.rest_url()))?;
        // An empty, `.` or `..` segment cannot be escaped, and would send the request elsewhere.
        let path = path.split('?').next().unwrap_or_default();
        if path
            .split('/')
            .skip(1)
            .any(|part| matches!(part, "" | "." | ".."))
        {
            Err(Error::NotFound("such name".to_owned()))
        } else {
            Ok(url)
        }
    }
}

/// Percent-encodes `text` as one segment of a path.
pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The error for a reply of the wrong shape. It quotes nothing of the reply, which is untrusted.
pub fn malformed(purpose: Purpose) -> Error {
    Error::Incomplete(format!(
        "its reply about the {} is not what the API describes",
        purpose.noun
    ))
}

fn parse<T: DeserializeOwned>(json: &[u8], purpose: Purpose) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| malformed(purpose))
}

fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Error::Unreachable(format!("its address is no URL: {error}")))
}
