//! The chat completions API, which OpenAI, OpenRouter, Ollama and llama.cpp share.

use serde_json::{Value, json};

use super::http::{Request, error_within};
use super::{Exchange, Metered};
use crate::money::Tokens;
use crate::prompt::Prompt;
use crate::{Fault, FaultKind, Usd};

const CAPS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

pub(super) async fn send(
    request: &Request<'_>,
    prompt: &Prompt,
    cap: u32,
) -> Result<Exchange, Exchange> {
    // Some servers ignore `max_completion_tokens`, and so have no cap. OpenAI rejects `max_tokens`.
    let mut has_new_cap = request.endpoint.base_url.host_str() == Some("api.openai.com");
    let mut has_schema = true;
    loop {
        let mut body = json!({
            "model": request.model.id,
            "messages": [{ "role": "system", "content": prompt.system }, { "role": "user", "content": prompt.user }],
            CAPS[usize::from(has_new_cap)]: cap,
        });
        if has_schema {
            let schema = json!({ "name": prompt.schema.name, "strict": true, "schema": prompt.schema.value });
            body["response_format"] = json!({ "type": "json_schema", "json_schema": schema });
        }
        match request.post("chat/completions", &body).await {
            Ok(response) => return Ok(read(&response, prompt)),
            Err(failed) if !has_new_cap && failed.rejects(&CAPS[1..]) => has_new_cap = true,
            // The prompt has the schema too.
            Err(failed) if has_schema && failed.rejects(&["response_format", "json_schema"]) => {
                has_schema = false
            }
            Err(failed) => return Err(failed),
        }
    }
}

impl Exchange {
    /// Whether the provider turned the request down for one of these fields.
    pub(super) fn rejects(&self, fields: &[&str]) -> bool {
        self.reply.as_ref().is_err_and(|fault| {
            fault.kind == FaultKind::Rejected
                && fields.iter().any(|field| fault.detail.contains(field))
        })
    }
}

fn read(response: &Value, prompt: &Prompt) -> Exchange {
    let usage = &response["usage"];
    let count = |name: &str| usage[name].as_u64();
    // xAI leaves reasoning out of `completion_tokens`, and charges for it all the same.
    let beyond_prompt = count("total_tokens")
        .zip(count("prompt_tokens"))
        .and_then(|(total, prompt)| total.checked_sub(prompt));
    let counts = count("prompt_tokens").zip(count("completion_tokens").max(beyond_prompt));
    // With the user's own key, OpenRouter's `cost` is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"]
        .as_f64()
        .filter(|_| usage["is_byok"] == true);
    let cost = usage["cost"]
        .as_f64()
        .map(|cost| cost + upstream.unwrap_or(0.0));
    Exchange {
        reply: match counts {
            Some((input, _)) if was_clipped(prompt, input) => Err(FaultKind::TooLarge
                .because(format!("the server kept only {input} tokens of the prompt"))),
            _ => reply(response),
        },
        metered: Some(Metered {
            estimate: None,
            tokens: counts.map(|(input, output)| Tokens { input, output }),
            cost: cost.and_then(|cost| Usd::try_from(cost).ok()),
        }),
    }
}

/// Whether the server seems to have truncated the prompt. Ollama does so silently, and then reports
/// its context size as the number of tokens.
fn was_clipped(prompt: &Prompt, tokens: u64) -> bool {
    let is_context_size =
        tokens >= 2047 && (tokens.is_power_of_two() || tokens.saturating_add(1).is_power_of_two());
    is_context_size && prompt.likely_tokens() as u64 * 3 / 4 > tokens
}

fn reply(response: &Value) -> Result<String, Fault> {
    let choice = &response["choices"][0];
    if let Some(error) = [&response["error"], &choice["error"]]
        .into_iter()
        .find(|error| !error.is_null())
    {
        return Err(error_within(error));
    }
    let message = &choice["message"];
    let refusal = message["refusal"]
        .as_str()
        .filter(|refusal| !refusal.is_empty());
    match (choice["finish_reason"].as_str(), refusal) {
        _ if message.is_null() => Err(FaultKind::ProviderError.because("HTTP 200 with no message")),
        (Some("error" | "insufficient_system_resource"), _) => {
            Err(FaultKind::ProviderError.because("it stopped with an error"))
        }
        (Some("length" | "model_length"), _) => Err(FaultKind::Truncated.because("")),
        (_, Some(refusal)) => Err(FaultKind::Refused.because(refusal)),
        (Some("content_filter"), _) => {
            Err(FaultKind::Refused.because("a content filter stopped it"))
        }
        _ => Ok(text_of(&message["content"])),
    }
}

/// The text of a message's content, which is a string or a list of blocks.
pub(super) fn text_of(content: &Value) -> String {
    let blocks = content
        .as_array()
        .into_iter()
        .flatten()
        .filter(|block| block["type"] == "text");
    content
        .as_str()
        .into_iter()
        .chain(blocks.filter_map(|block| block["text"].as_str()))
        .collect()
}
