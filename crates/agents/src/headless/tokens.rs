//! Counts of the tokens that a model read and wrote.

use std::ops::Add;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The numbers of input and output tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
        }
    }
}

impl Tokens {
    /// Reads the `usage` of Anthropic's API. Cached tokens count as input.
    pub fn from_anthropic_usage(usage: &Value) -> Option<Self> {
        let cached = ["cache_read_input_tokens", "cache_creation_input_tokens"]
            .map(|name| usage[name].as_u64().unwrap_or(0));
        Some(Self {
            input: cached
                .into_iter()
                .fold(usage["input_tokens"].as_u64()?, u64::saturating_add),
            output: usage["output_tokens"].as_u64()?,
        })
    }

    /// Adds up the counts at the JSON pointers `inputs` and `outputs`. `None` if there is no item.
    pub(crate) fn sum<'a>(
        items: impl Iterator<Item = &'a Value>,
        inputs: &[&str],
        outputs: &[&str],
    ) -> Option<Self> {
        let sum = |item: &Value, places: &[&str]| {
            let counts = places
                .iter()
                .filter_map(|place| item.pointer(place)?.as_u64());
            counts.fold(0, u64::saturating_add)
        };
        let each = items.map(|item| Self {
            input: sum(item, inputs),
            output: sum(item, outputs),
        });
        each.reduce(|sum, tokens| sum + tokens)
    }
}
