//! How many tokens a call may answer with. Reasoning counts against them.

use crate::Usd;
use crate::plan::resolve::Model;
use crate::prompt::Prompt;

/// OpenAI advises at least 25,000 tokens for a reasoning model.
const DEFAULT_CAP: u32 = 32_000;

/// The output cap for a call that may cost `allowance`. It is doubled after a reply that was cut
/// off, and is never below the model's `max_output`, for which the round has planned.
pub(super) fn output_cap(
    model: &Model,
    prompt: &Prompt,
    was_cut_off: bool,
    allowance: Option<Usd>,
) -> u32 {
    let Some(limit) = model.output_limit else {
        return model.max_output;
    };
    let usual = DEFAULT_CAP.min(model.context / 4);
    let wanted = if was_cut_off { usual * 2 } else { usual };
    let prompt_tokens = u32::try_from(prompt.likely_tokens()).unwrap_or(u32::MAX);
    let room = model.context.saturating_sub(prompt_tokens);
    let affordable = model
        .price
        .zip(allowance)
        .map(|(price, allowance)| price.output_within(allowance - price.of(prompt.worst_case(0))));
    let cap = wanted.min(limit).min(room);
    cap.min(affordable.unwrap_or(cap)).max(model.max_output)
}
