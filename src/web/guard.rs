//! Access control for the web server: the token, the host and origin checks, and security headers.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use belay_records::Digest;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a form would not name its origin.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// The secrets that give access to the server. The token is the first part of every path, because a
/// cookie would also be sent to every other port.
pub struct Guard {
    port: u16,
    token: String,
    first_page: String,
    /// A single-use secret that redirects to the first page.
    ticket: Mutex<Option<String>>,
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}

/// Compares by digest, so that the time taken says nothing about the secret.
fn matches_secret(given: &str, secret: &str) -> bool {
    Digest::of(given.as_bytes()) == Digest::of(secret.as_bytes())
}

impl Guard {
    pub fn new(port: u16, first_page: String) -> io::Result<Self> {
        Ok(Self {
            port,
            token: secret()?,
            first_page,
            ticket: Mutex::default(),
        })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    fn home(&self) -> String {
        format!("/{}/{}", self.token, self.first_page)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.home())
    }

    /// Makes a new ticket, and returns the URL that redeems it.
    pub fn issue_ticket(&self) -> io::Result<String> {
        let ticket = secret()?;
        let url = format!("http://127.0.0.1:{}/{ticket}", self.port);
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
        Ok(url)
    }

    fn redeem_ticket(&self, given: &str) -> bool {
        let mut ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner);
        ticket
            .take_if(|ticket| matches_secret(given, ticket))
            .is_some()
    }

    /// The refusal or redirect for a request that must not reach a page. Returns `None` to let it
    /// pass.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let refuse = |why: &'static str| Some((StatusCode::FORBIDDEN, why).into_response());
        let header = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        // Allow any port, since a tunnel may forward the server to another.
        let host = header(header::HOST).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        if !matches!(name, "127.0.0.1" | "localhost") || port.parse::<u16>().is_err() {
            return refuse("Belay answers only to 127.0.0.1 and localhost.\n");
        }
        let is_reading = matches!(*request.method(), Method::GET | Method::HEAD);
        if !header(header::ORIGIN).map_or(is_reading, |origin| {
            origin.strip_prefix("http://") == Some(host)
        }) {
            return refuse("Belay takes requests only from its own pages.\n");
        }
        let path = request.uri().path().strip_prefix('/').unwrap_or_default();
        match path.split_once('/') {
            Some((token, _)) if matches_secret(token, &self.token) => None,
            None if matches_secret(path, &self.token) || self.redeem_ticket(path) => {
                Some(Redirect::to(&self.home()).into_response())
            }
            _ => refuse(
                "Open the whole address that `belay ui` printed. It is a new one each time.\n",
            ),
        }
    }
}

/// The middleware that checks each request, and adds the security headers to each response.
pub async fn check_request(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
    }
    response
}
