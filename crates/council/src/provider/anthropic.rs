//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::http::{Request, error_within};
use super::openai::text_of;
use super::{Exchange, Metered};
use crate::FaultKind;
use crate::money::Tokens;
use crate::prompt::Prompt;

pub(super) async fn send(
    request: &Request<'_>,
    prompt: &Prompt,
    cap: u32,
) -> Result<Exchange, Exchange> {
    let plain = json!({
        "model": request.model.id,
        "max_tokens": cap,
        "system": prompt.system,
        "messages": [{ "role": "user", "content": prompt.user }],
    });
    let mut structured = plain.clone();
    structured["output_config"] =
        json!({ "format": { "type": "json_schema", "schema": prompt.schema.value } });
    let response = match request.post("messages", &structured).await {
        Err(failed)
            if failed.rejects(&[
                "output_config",
                "output_format",
                "output format",
                "structured output",
            ]) =>
        {
            request.post("messages", &plain).await
        }
        response => response,
    }?;
    let text = text_of(&response["content"]);
    let reply = match response["stop_reason"].as_str() {
        _ if !response["error"].is_null() => Err(error_within(&response["error"])),
        Some("max_tokens" | "pause_turn") => Err(FaultKind::Truncated.because("")),
        Some("model_context_window_exceeded") => Err(FaultKind::TooLarge.because("")),
        Some("refusal") => {
            Err(FaultKind::Refused.because(refusal(&response["stop_details"], &text)))
        }
        // The text must be discarded, even if it looks complete.
        Some(reason @ ("schema_enforcement_failed" | "server_timeout")) => {
            Err(FaultKind::ProviderError.because(format!("it stopped with `{reason}`")))
        }
        _ => Ok(text),
    };
    let metered = Some(Metered {
        estimate: None,
        tokens: Tokens::from_anthropic_usage(&response["usage"]),
        cost: None,
    });
    Ok(Exchange { reply, metered })
}

/// The provider's category and explanation of a refusal, and then whatever the model said.
fn refusal(details: &Value, text: &str) -> String {
    let given = [&details["category"], &details["explanation"]].map(Value::as_str);
    let parts = given.into_iter().flatten().chain([text]);
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join(": ")
}
