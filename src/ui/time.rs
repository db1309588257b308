//! Times as people read them.

use belay_records::internal::text::count;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// The local time, with the date unless it is today.
pub fn clock(at: Timestamp) -> String {
    let local = at.to_zoned_datetime(TimeZone::system());
    if local.date() == ZonedDateTime::now().date() {
        local.strftime("%H:%M:%S").to_string()
    } else {
        local.strftime("%Y-%m-%d %H:%M").to_string()
    }
}

/// Like [`clock`], to the minute.
pub fn short_clock(at: Timestamp) -> String {
    let local = at.to_zoned_datetime(TimeZone::system());
    let is_today = local.date() == ZonedDateTime::now().date();
    local
        .strftime(if is_today { "%H:%M" } else { "%Y-%m-%d %H:%M" })
        .to_string()
}

/// The time since `at`, as in `3 hours ago`.
pub fn ago(at: Timestamp) -> String {
    let seconds = usize::try_from(Timestamp::now().duration_since(at).as_secs()).unwrap_or(0);
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    match units.into_iter().find(|&(length, _)| seconds >= length) {
        Some((length, unit)) => format!("{} ago", count(seconds / length, unit)),
        None => "just now".to_owned(),
    }
}
