//! Keeping prompts and replies from a remote that may be public.

use std::borrow::Cow;

use belay_store::EntryKind;
use serde_json::Value;

/// What stands in the place of a text that was not sent.
const LEFT_OUT: &str = "[not pushed]";

/// Whether a run's goal counts as a prompt. That of a task is one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Goal {
    Public,
    Prompt,
}

/// The JSON of a journal entry without what a person said to an agent, or an agent answered.
pub(crate) fn without_prompts(kind: EntryKind, body: &[u8], goal: Goal) -> Cow<'_, [u8]> {
    let places: &[&str] = match kind {
        EntryKind::Prompt | EntryKind::Reply => &["/text"],
        // A task, a request for changes, and a job's last message.
        EntryKind::Control => &["/terms/goal", "/text", "/detail"],
        EntryKind::Step if goal == Goal::Prompt => &["/checkpoint/soft/goal"],
        _ => return body.into(),
    };
    let Ok(mut entry) = serde_json::from_slice::<Value>(body) else {
        return Cow::Borrowed(b"null");
    };
    for place in places {
        if let Some(Value::String(text)) = entry.pointer_mut(place)
            && !text.is_empty()
        {
            LEFT_OUT.clone_into(text);
        }
    }
    entry.to_string().into_bytes().into()
}
