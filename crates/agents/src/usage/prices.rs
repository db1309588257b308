//! Estimating a call's cost from the prices of its model.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::ModelCall;

/// The day on which [`LIST_PRICES`] were last compared with LiteLLM's table of them.
pub const PRICES_DATE: &str = "2026-12-31";

/// US dollars for a million tokens: input, output, read from the cache, and written to it.
const LIST_PRICES: &[(&str, [f64; 4])] = &[
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125]),
    ("claude-sonnet-4-5", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5]),
    ("claude-opus-4-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-6", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-7", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0]),
    ("claude-opus-5-6", [4.0, 20.0, 0.2, 5.0]),
    ("claude-fable-5", [10.0, 50.0, 1.0, 12.5]),
    ("claude-fable-5-1", [10.0, 50.0, 0.25, 12.5]),
    ("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0]),
    ("gemini-2.5-flash-lite", [0.1, 0.4, 0.01, 0.1]),
    ("gemini-2.5-flash", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-2.5-pro", [1.25, 10.0, 0.125, 1.25]),
    ("gemini-3-flash-preview", [0.5, 3.0, 0.05, 0.5]),
    ("gemini-3.1-flash-lite", [0.25, 1.5, 0.025, 0.25]),
    ("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.5-flash-lite", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-3.5-flash", [1.5, 9.0, 0.15, 1.5]),
    ("gemini-3.6-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.7-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gpt-5", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5-codex", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5-mini", [0.25, 2.0, 0.025, 0.25]),
    ("gpt-5.1", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex-max", [1.25, 10.0, 0.125, 1.25]),
    ("gpt-5.1-codex-mini", [0.25, 2.0, 0.025, 0.25]),
    ("gpt-5.2", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.2-codex", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.3-codex", [1.75, 14.0, 0.175, 1.75]),
    ("gpt-5.4", [2.5, 15.0, 0.25, 2.5]),
    ("gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75]),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0]),
    ("gpt-5.6", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02, 0.25]),
    ("gpt-5.6-sol", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5]),
    ("gpt-6-astra", [10.0, 50.0, 1.0, 12.5]),
    ("gpt-6-luna", [0.1, 0.5, 0.01, 0.125]),
    ("gpt-6-sol", [2.0, 10.0, 0.2, 2.5]),
    ("gpt-6.1-sol", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25]),
    ("gpt-6.2-astra", [8.0, 40.0, 0.4, 10.0]),
    ("gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.3-astra", [8.0, 40.0, 0.4, 10.0]),
];

/// A middling model, for weighing calls whose own price is not known.
const USUAL_PRICE: Price = Price([3.0, 15.0, 0.3, 3.75]);

/// The prices that the user configured, by model, in front of the list prices.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

/// One model's prices, in the order of [`LIST_PRICES`].
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "PriceTable")]
struct Price([f64; 4]);

/// `[prices.MODEL]`. A price for the cache that is left out is that of input.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceTable {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl TryFrom<PriceTable> for Price {
    type Error = &'static str;

    fn try_from(table: PriceTable) -> Result<Self, Self::Error> {
        let or_input = |price: Option<f64>| price.unwrap_or(table.input);
        let prices = [
            table.input,
            table.output,
            or_input(table.cache_read),
            or_input(table.cache_write),
        ];
        if prices
            .iter()
            .all(|price| price.is_finite() && *price >= 0.0)
        {
            Ok(Self(prices))
        } else {
            Err("a price is US dollars for a million tokens, as in 2.50")
        }
    }
}

impl Price {
    fn of(self, call: &ModelCall) -> f64 {
        let [input, output, cache_read, cache_write] = self.0;
        let usage = call.usage;
        let long = call.long_cache_write.min(usage.cache_write);
        let parts = [
            (input, usage.input),
            (output, usage.output),
            (cache_read, usage.cache_read),
            (cache_write, usage.cache_write - long),
            (input * 2.0, long),
        ];
        parts
            .iter()
            .map(|(price, tokens)| price * *tokens as f64)
            .sum::<f64>()
            / 1e6
    }
}

impl Prices {
    /// The cost of `call` in US dollars, or `None` if its model has no price.
    pub fn estimate(&self, call: &ModelCall) -> Option<f64> {
        Some(self.of_model(call.model.as_deref()?)?.of(call))
    }

    /// The cost of `calls`. `None` if there is none, or one has no price.
    pub fn estimate_all(&self, calls: &[ModelCall]) -> Option<f64> {
        calls.first()?;
        calls.iter().map(|call| self.estimate(call)).sum()
    }

    fn of_model(&self, model: &str) -> Option<Price> {
        let plain = plain_name(model);
        let configured = |name: &str| {
            self.0
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
        };
        let listed = || {
            LIST_PRICES
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(plain))
        };
        match configured(model).or_else(|| configured(plain)) {
            Some((_, price)) => Some(*price),
            None => listed().map(|(_, prices)| Price(*prices)),
        }
    }
}

/// A measure of `call` by which a sum can be shared out among calls.
pub fn weight(call: &ModelCall) -> f64 {
    Prices::default()
        .estimate(call)
        .unwrap_or_else(|| USUAL_PRICE.of(call))
}

/// A model's name without the provider before it, and the date or version after it.
fn plain_name(model: &str) -> &str {
    let name = model.rsplit('/').next().unwrap_or(model);
    let name = name.split_once("anthropic.").map_or(name, |(_, name)| name);
    let ends = ["@", "[", "-202", "-v1"]
        .into_iter()
        .filter_map(|mark| name.find(mark));
    &name[..ends.min().unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::usage::Usage;

    #[test]
    fn a_model_has_one_price_however_it_is_spelt() {
        let estimate = |model: &str| {
            Prices::default().estimate(&ModelCall {
                model: Some(model.to_owned()),
                usage: Usage {
                    input: 1_000_000,
                    cache_write: 2_000_000,
                    ..Usage::default()
                },
                long_cache_write: 1_000_000,
                ..ModelCall::default()
            })
        };
        for model in [
            "claude-sonnet-4-5",
            "claude-sonnet-4-5-20250929",
            "claude-sonnet-4-5[1m]",
            "claude-sonnet-4-5@20250929",
            "anthropic/Claude-Sonnet-4-5",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        ] {
            assert_eq!(estimate(model), Some(3.0 + 3.75 + 6.0), "{model}");
        }
        assert_eq!(estimate("claude-sonnet-4-5-next"), None);
    }
}
