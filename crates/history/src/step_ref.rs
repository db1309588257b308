//! The ways to name a step.

use std::fmt;
use std::str::FromStr;

use belay_records::InvalidValue;
use serde::{Deserialize, Serialize};

/// A mistyped number is unlikely to match an id prefix that is at least this long.
pub(crate) const SHORTEST_PREFIX: usize = 4;

/// A step as a command line names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StepRef {
    Last,
    LastGreen,
    BeforeRewind,
    /// A step number, a checkpoint id or its prefix, or a turn, which stands for its last step.
    Named(String),
}

impl FromStr for StepRef {
    type Err = InvalidValue;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidValue> {
        match text {
            "" => Err(InvalidValue::new(
                "step",
                "use a step number from `belay log`",
            )),
            "last" => Ok(Self::Last),
            "last-green" => Ok(Self::LastGreen),
            "before-rewind" => Ok(Self::BeforeRewind),
            _ => Ok(Self::Named(text.to_owned())),
        }
    }
}

impl From<u32> for StepRef {
    fn from(number: u32) -> Self {
        Self::Named(number.to_string())
    }
}

impl fmt::Display for StepRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Last => "last",
            Self::LastGreen => "last-green",
            Self::BeforeRewind => "before-rewind",
            Self::Named(text) => text,
        })
    }
}

/// `STEP` or `STEP..STEP`, with both ends included.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepRange {
    pub first: StepRef,
    pub last: StepRef,
}

impl FromStr for StepRange {
    type Err = InvalidValue;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidValue> {
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let first = first.parse()?;
        let last = last.parse()?;
        Ok(Self { first, last })
    }
}

/// A turn's place in its run, counted from 1. It is written as `t3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TurnNumber(pub u32);

impl TurnNumber {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.strip_prefix(['t', 'T'])?.parse().ok().map(Self)
    }
}

impl fmt::Display for TurnNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("t{}", self.0))
    }
}

impl From<TurnNumber> for StepRef {
    fn from(turn: TurnNumber) -> Self {
        Self::Named(turn.to_string())
    }
}

/// One turn or several, with both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnRange {
    pub first: TurnNumber,
    pub last: TurnNumber,
}

impl TurnRange {
    pub fn of(turn: TurnNumber) -> Self {
        Self {
            first: turn,
            last: turn,
        }
    }

    pub fn contains(self, turn: TurnNumber) -> bool {
        (self.first..=self.last).contains(&turn)
    }
}

impl fmt::Display for TurnRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            self.first.fmt(f)
        } else {
            write!(f, "{}..{}", self.first, self.last)
        }
    }
}
