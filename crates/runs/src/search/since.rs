//! Parsing the start time of a search, such as `3h`, `yesterday` or a date.

use std::str::FromStr;

use belay_records::InvalidValue;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};

/// The earliest time that a search includes.
#[derive(Debug, Clone, Copy)]
pub struct Since(pub Timestamp);

impl FromStr for Since {
    type Err = InvalidValue;

    /// Parses a duration, a day or a time. Without a zone it is local.
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        let now = ZonedDateTime::now();
        let back = |span: Span| now.checked_sub(span.abs());
        let local = match text {
            "today" => now.start_of_day(),
            "yesterday" => now.yesterday().and_then(|day| day.start_of_day()),
            _ => text.parse().and_then(back).or_else(|_| {
                text.parse::<civil::DateTime>()?
                    .to_zoned_datetime(TimeZone::system())
            }),
        };
        let at = text.parse().or(local.map(|local| local.timestamp()));
        at.map(Self).map_err(|_| {
            InvalidValue::new("time", "use 3h, 2d, 1w, today, yesterday or 2026-01-31")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        let samples = [
            "3h",
            "1w 2d",
            "today",
            "2026-01-31",
            "2026-01-31T09:30:00+01:00",
        ];
        belay_fuzz::fuzz_text(2000, &samples, |text| text.parse::<Since>().is_ok());
    }
}
