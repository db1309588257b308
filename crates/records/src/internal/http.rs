//! Reading HTTP headers.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// How long a server asks the client to wait, by `Retry-After` or by the `retry-after-ms` of model
/// providers. `header` looks up a header by its name in lower case.
pub fn retry_after<'a>(
    header: impl Fn(&str) -> Option<&'a str>,
    now: Timestamp,
) -> Option<Duration> {
    let number = |name| {
        let number: f64 = header(name)?.trim().parse().ok()?;
        number.is_finite().then_some(number)
    };
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(header("retry-after")?.trim());
        Some(date.ok()?.duration_since(now).as_secs_f64())
    };
    let seconds = number("retry-after-ms")
        .map(|millis| millis / 1e3)
        .or(number("retry-after"))
        .or_else(until_date)?;
    Some(Duration::from_secs_f64(seconds.clamp(0.0, 1e9)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_given_in_seconds_or_as_a_date() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        let wait = |value| retry_after(|name| (name == "retry-after").then_some(value), now);
        assert_eq!(wait(" 7 "), Some(Duration::from_secs(7)));
        assert_eq!(
            wait("Thu, 01 Jan 2026 00:01:00 GMT"),
            Some(Duration::from_secs(60))
        );
        assert_eq!(wait("-1"), Some(Duration::ZERO));
        assert_eq!([wait("NaN"), wait("soon")], [None, None]);
    }
}
