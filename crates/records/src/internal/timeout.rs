//! A timeout as it is written in settings, such as `90s` or `20m`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::{InvalidValue, serde_as_string};

/// A positive duration that keeps its spelling, because the spelling is part of a check's inputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timeout {
    text: String,
    pub duration: Duration,
}

impl FromStr for Timeout {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.parse::<jiff::SignedDuration>() {
            Ok(duration) if duration.is_positive() => Ok(Self {
                text: text.to_owned(),
                duration: duration.unsigned_abs(),
            }),
            _ => Err(InvalidValue::new(
                "timeout",
                "use a time with its unit, as in 90s or 20m",
            )),
        }
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

serde_as_string!(Timeout);
