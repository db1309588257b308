//! Turning a failed reply into an [`Error`].

use belay_records::internal::http::retry_after;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Purpose;
use super::transport::Reply;
use crate::Error;

const TEXT_LIMIT: usize = 200;
const DEFAULT_WAIT_SECONDS: i64 = 60;
/// The longest wait for a rate limit. Quotas are hourly, so a longer one comes from a wrong clock,
/// and must not be cached.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);

pub fn of_reply(reply: &Reply, purpose: Purpose, token: Option<&str>) -> Error {
    let message = one_line(&reply.message(), token);
    match reply.status {
        401 => Error::BadToken,
        429 => rate_limited(reply),
        403 if is_rate_limit(reply, &message) => rate_limited(reply),
        403 => forbidden(purpose, &message),
        404 | 410 => not_found(purpose),
        300..=399 => {
            Error::Incomplete("it redirects to where the request may not follow".to_owned())
        }
        status @ (408 | 500..) => Error::Unreachable(format!("HTTP {status}")),
        // Gitea gives no message for a conflict.
        409 if message.is_empty() => Error::Refused("there is a conflict".to_owned()),
        status if message.is_empty() => Error::Refused(format!("HTTP {status}")),
        _ => Error::Refused(message),
    }
}

/// The error for a GraphQL failure, which is reported inside an HTTP 200.
pub fn of_graphql(error: &Value, reply: &Reply, purpose: Purpose, token: Option<&str>) -> Error {
    let message = one_line(error["message"].as_str().unwrap_or_default(), token);
    match error["type"].as_str() {
        Some("RATE_LIMITED" | "RATE_LIMIT") => rate_limited(reply),
        Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => forbidden(purpose, &message),
        Some("NOT_FOUND") => not_found(purpose),
        Some("UNPROCESSABLE") => Error::Refused(message),
        _ => Error::Incomplete(message),
    }
}

/// Makes a server's text fit for an error: one short line, without the token.
pub fn one_line(text: &str, token: Option<&str>) -> String {
    let text = match token.filter(|token| !token.is_empty()) {
        Some(token) => text.replace(token, "[token]"),
        None => text.to_owned(),
    };
    let is_separator = |c: char| {
        let is_bidi_control = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        c.is_whitespace() || c.is_control() || is_bidi_control
    };
    let words: Vec<_> = text
        .split(is_separator)
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ").chars().take(TEXT_LIMIT).collect()
}

fn forbidden(purpose: Purpose, message: &str) -> Error {
    Error::Forbidden {
        action: format!("{} {}", purpose.verb, purpose.noun),
        is_fine_grained: message.contains("by personal access token"),
    }
}

fn not_found(purpose: Purpose) -> Error {
    Error::NotFound(purpose.noun.to_owned())
}

fn is_rate_limit(reply: &Reply, message: &str) -> bool {
    reply.header("retry-after").is_some()
        || is_quota_spent(reply)
        || message.to_lowercase().contains("rate limit")
}

fn is_quota_spent(reply: &Reply) -> bool {
    reply.header("x-ratelimit-remaining") == Some("0")
}

fn rate_limited(reply: &Reply) -> Error {
    let now = Timestamp::now();
    let reset = reply
        .number::<i64>("x-ratelimit-reset")
        .filter(|_| is_quota_spent(reply));
    let seconds = retry_after(|name| reply.header(name), now)
        .map(|wait| wait.as_secs().cast_signed())
        .or(reset.map(|reset| reset.saturating_sub(now.as_second())))
        .unwrap_or(DEFAULT_WAIT_SECONDS)
        .clamp(1, LONGEST_WAIT.as_secs());
    Error::RateLimited(
        now.checked_add(SignedDuration::from_secs(seconds))
            .unwrap_or(now),
    )
}
