//! Amounts of money, in whole numbers so that a ceiling is exact.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};
use std::str::FromStr;

pub use belay_agents::headless::Tokens;
use belay_records::{InvalidValue, codes};
use serde::{Deserialize, Serialize};

const PARTS_OF_A_DOLLAR: f64 = 1e9;

/// US dollars, held in billionths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Usd(u64);

impl Usd {
    pub const ZERO: Self = Self(0);

    /// Divides the amount by `parts`.
    pub(crate) fn share(self, parts: usize) -> Self {
        Self(self.0 / parts.max(1) as u64)
    }
}

impl TryFrom<f64> for Usd {
    type Error = InvalidValue;

    fn try_from(dollars: f64) -> Result<Self, InvalidValue> {
        if dollars.is_finite() && dollars >= 0.0 {
            Ok(Self((dollars * PARTS_OF_A_DOLLAR).round() as u64))
        } else {
            Err(InvalidValue::new("amount", "use US dollars, as in 0.50"))
        }
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as f64 / PARTS_OF_A_DOLLAR
    }
}

impl FromStr for Usd {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let dollars = text.trim_start_matches('$').parse().unwrap_or(f64::NAN);
        Self::try_from(dollars)
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match f64::from(*self) {
            dollars if *self == Self::ZERO || dollars >= 0.1 => write!(f, "${dollars:.2}"),
            dollars if dollars >= 0.0001 => write!(f, "${dollars:.4}"),
            dollars => write!(f, "${dollars}"),
        }
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// A model's prices for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub input: Usd,
    pub output: Usd,
}

impl Price {
    pub fn of(self, tokens: Tokens) -> Usd {
        let cost = |price: Usd, count: u64| {
            let parts = (u128::from(price.0) * u128::from(count)).div_ceil(1_000_000);
            Usd(parts.try_into().unwrap_or(u64::MAX))
        };
        cost(self.input, tokens.input) + cost(self.output, tokens.output)
    }

    /// How many tokens of output `amount` pays for.
    pub(crate) fn output_within(self, amount: Usd) -> u32 {
        let count = (u128::from(amount.0) * 1_000_000).checked_div(self.output.0.into());
        count
            .and_then(|count| count.try_into().ok())
            .unwrap_or(u32::MAX)
    }
}

/// The tokens and money that one call used.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Charge {
    pub source: CostSource,
    pub tokens: Tokens,
    pub amount: Usd,
    /// The upper bound. It exceeds `amount` if the provider did not report its usage.
    pub at_most: Usd,
}

codes! {
    /// How a cost was determined.
    pub enum CostSource: "source of a cost" {
        /// The provider named the amount.
        Reported = "reported",
        /// Computed from tokens and prices.
        Estimated = "estimated",
        Unpriced = "unpriced",
        /// A total of costs from different sources.
        Mixed = "mixed",
    }
}
