//! Requests to one forge's API: what is kept, when to hold back, and what a failure means.

mod cache;
mod failure;
mod pages;
mod pause;
mod transport;

use std::path::Path;

use belay_records::internal::control::ForgeKind;
use cache::{Cache, Kept};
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

/// What a request is for, in the words that an error needs.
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

    /// A failure whose status and message pass `is_no` is an answer: `None`, kept like any other.
    pub fn probe<T: DeserializeOwned>(
        &self,
        path: &str,
        since: Since,
        purpose: Purpose,
        is_no: fn(u16, &str) -> bool,
    ) -> Result<Dated<Option<T>>> {
        let kept = self.fetch(&self.url(path)?, since, purpose, is_no)?;
        Ok(Dated {
            value: parse(kept.body.get().as_bytes(), purpose)?,
            at: kept.confirmed,
        })
    }

    /// An empty reply is read as `null`.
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

    /// The `data` of a GraphQL reply that has no errors.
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
            return Err(self.noted(failure::of_graphql(error, &reply, purpose, self.token())));
        }
        body.remove("data").ok_or_else(|| malformed(purpose))
    }

    fn fetch(
        &self,
        url: &Url,
        since: Since,
        purpose: Purpose,
        is_no: fn(u16, &str) -> bool,
    ) -> Result<Kept> {
        // Taken first, since the reply may show the forge as it was at any time after this.
        let now = Timestamp::now();
        let kept = match self.cache.reply(url) {
            Some(kept) if (since.0..=now).contains(&kept.confirmed) => return Ok(kept),
            kept => kept,
        };
        let etag = kept.as_ref().and_then(|kept| kept.etag.as_deref());
        let reply = self.send(&Request {
            method: Method::GET,
            url,
            etag,
            body: None,
            is_write: false,
        })?;
        let fresh = match (kept, self.check(&reply, purpose)) {
            (Some(kept), _) if reply.status == 304 => Kept {
                confirmed: now,
                ..kept
            },
            (_, Ok(())) => Kept {
                confirmed: now,
                etag: reply.header("etag").map(str::to_owned),
                next: reply.next_link(),
                total: reply.number("x-total-count"),
                body: parse(&reply.body, purpose)?,
            },
            (_, Err(Error::NotFound(_) | Error::Forbidden { .. } | Error::Refused(_)))
                if is_no(reply.status, &reply.message()) =>
            {
                Kept {
                    confirmed: now,
                    ..Kept::default()
                }
            }
            (_, Err(error)) => return Err(error),
        };
        self.cache.keep_reply(url, &fresh);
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
        self.transport.send(request).map_err(|lost| {
            let error = Error::Unreachable(failure::one_line(&lost.why, self.token()));
            if lost.is_lasting {
                self.pause.begin(&error, &self.cache);
            }
            error
        })
    }

    fn check(&self, reply: &Reply, purpose: Purpose) -> Result<()> {
        match reply.status {
            200..300 | 304 => Ok(()),
            _ => Err(self.noted(failure::of_reply(reply, purpose, self.token()))),
        }
    }

    /// Holds later requests back if they would fail in the same way.
    fn noted(&self, error: Error) -> Error {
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
        // No encoding hides such a segment, and it would send the request to its parent.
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

/// `text` as one segment of a path.
pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// It quotes nothing of the reply, which could hold anything.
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
