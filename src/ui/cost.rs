//! Tokens and money, as people read them.

use belay_agents::usage::{PRICES_DATE, Usage};
use belay_history::usage::{Cost, Spend, Total};
use belay_records::internal::text::count;

/// An amount, with `~` before an estimate.
pub fn dollars(cost: Cost) -> String {
    let mark = if cost.is_estimate { "~" } else { "" };
    match f64::from(cost.amount) {
        amount if amount > 0.0 && amount < 0.01 => format!("{mark}${:.4}", amount.max(0.0001)),
        amount => format!("{mark}${amount:.2}"),
    }
}

/// A number of tokens, rounded: `12.3k tokens`.
pub fn tokens(usage: Usage) -> String {
    match usage.total() {
        total @ ..1000 => count(total as usize, "token"),
        total @ ..1_000_000 => format!("{:.1}k tokens", total as f64 / 1e3),
        total => format!("{:.1}M tokens", total as f64 / 1e6),
    }
}

/// A turn's cost, or its tokens where no price is known.
pub fn of_turn(spend: &Spend) -> String {
    spend.cost.map_or_else(|| tokens(spend.usage), dollars)
}

/// Each kind of token, and then the cost.
pub fn in_full(spend: &Spend) -> String {
    let Usage {
        input,
        output,
        cache_read,
        cache_write,
    } = spend.usage;
    let cost = match spend.cost {
        Some(cost) if cost.is_estimate => format!("{} (an estimate)", dollars(cost)),
        Some(cost) => dollars(cost),
        None => "no price is known".to_owned(),
    };
    format!(
        "{cost}; tokens: {input} in, {output} out, {cache_read} read from the cache, {cache_write} written to it"
    )
}

/// A total, with what it leaves out. `None` if nothing is known of any turn.
pub fn of_total(total: &Total) -> Option<String> {
    let usage = total.usage?;
    let mut left_out = Vec::new();
    if total.unpriced > 0 && total.cost.is_some() {
        left_out.push(format!("{} with no price", count(total.unpriced, "turn")));
    }
    if total.uncounted > 0 {
        left_out.push(format!(
            "{} with no token count",
            count(total.uncounted, "turn")
        ));
    }
    let figure = total.cost.map_or_else(|| tokens(usage), dollars);
    Some(if left_out.is_empty() {
        figure
    } else {
        format!("{figure}, not counting {}", left_out.join(" and "))
    })
}

/// What `~` means.
pub fn about_estimates() -> String {
    format!(
        "~ marks an estimate, from tokens and the prices of {PRICES_DATE} or those you configured."
    )
}
