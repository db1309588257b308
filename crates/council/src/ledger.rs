//! How each model has done across rounds.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Alias, Standing};

/// One model's statistics over many rounds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub model: Alias,
    pub reviews: usize,
    /// The mean rank that its peers gave it; 1 is best.
    pub mean_rank: Option<f64>,
    pub findings: usize,
    pub confirm_rate: Option<f64>,
    pub dispute_rate: Option<f64>,
}

/// Sums up the standings by model, with the best-ranked model first.
pub fn ledger<'a>(standings: impl IntoIterator<Item = &'a Standing>) -> Vec<Record> {
    let mut by_model: BTreeMap<Alias, Vec<&Standing>> = BTreeMap::new();
    for standing in standings {
        by_model
            .entry(standing.seat.alias())
            .or_default()
            .push(standing);
    }
    let mut records: Vec<_> = by_model
        .into_iter()
        .map(|(model, standings)| record(model, &standings))
        .collect();
    let rank = |record: &Record| record.mean_rank.unwrap_or(f64::INFINITY);
    records.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    records
}

fn record(model: Alias, standings: &[&Standing]) -> Record {
    let sum = |count: fn(&&Standing) -> usize| standings.iter().map(count).sum::<usize>();
    let findings = sum(|standing| standing.raised);
    let rate = |count: usize| (findings > 0).then(|| count as f64 / findings as f64);
    Record {
        model,
        reviews: standings.len(),
        mean_rank: crate::tally::mean(standings.iter().filter_map(|s| s.mean_rank_by_peers)),
        findings,
        confirm_rate: rate(sum(|standing| standing.confirmed)),
        dispute_rate: rate(sum(|standing| standing.disputed)),
    }
}
