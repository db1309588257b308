//! The messages that Belay gives an agent, and recognising them when they come back in a prompt.

use belay_history::config::checks::CheckName;
use belay_history::conversation::UntoldRestore;
use belay_history::step::Cause;
use belay_records::internal::text::{self};

use crate::brief::{Brief, Topic};

/// Set for an author that can run no command, so that its hooks ask it to run none.
pub const EDITS_ONLY_VARIABLE: &str = "BELAY_EDITS_ONLY";
const OPENING: &str = "[belay]";
const CLOSING: &str = "[/belay]";
/// How the stop gate's message ends.
pub(super) const OBJECTION: &str = "Belay asks this once a turn; it is not from the person.";
const CHECKS_NAMED: usize = 8;

/// The message that introduces Belay to an agent. `belay` is how the agent's shell starts Belay.
pub(super) fn briefing(brief: Option<&Brief>, checks: &[CheckName], belay: &str) -> String {
    let mut text = format!(
        "{OPENING} Belay records each edit here, so work can be resumed and rewound. When the plan changes, say so: \
         `{belay} checkpoint --goal GOAL --next NEXT`, or Belay's MCP tool `checkpoint`."
    );
    if !checks.is_empty() {
        let checks = text::list_within(checks, CHECKS_NAMED, 30);
        text += &format!(
            " Run the project's checks ({checks}) with `{belay} check`, or their commands without a pipe."
        );
    }
    match brief {
        Some(brief) => format!(
            "{text}\nThis is the record of the work so far, as of this message. The person's next request outranks it.\n{brief}{CLOSING}"
        ),
        None => format!("{text}\n{CLOSING}"),
    }
}

/// The briefing of an author that can run no command. `None` if there is nothing to tell.
pub(super) fn briefing_without_commands(brief: Option<&Brief>) -> Option<String> {
    let brief = without_commands(brief?);
    Some(format!(
        "{OPENING} This is the record of the work so far, as of this message.\n{brief}{CLOSING}"
    ))
}

/// The facts of a brief, without its advice to run Belay's commands.
pub fn without_commands(brief: &Brief) -> Brief {
    let facts = |(topic, text): &(Topic, String)| match topic {
        Topic::Action => None,
        Topic::Goal | Topic::Risk | Topic::Check | Topic::Review => {
            let clauses = text
                .split("; ")
                .filter(|clause| !clause.contains("`belay "));
            Some((*topic, Vec::from_iter(clauses).join("; ")))
        }
        _ => Some((*topic, text.clone())),
    };
    Brief {
        heading: brief.heading.clone(),
        lines: brief.lines.iter().filter_map(facts).collect(),
    }
}

/// Marks a prompt as Belay's, so that a hook does not take it for the person's.
pub fn mark_as_belay_text(prompt: &str) -> String {
    let inside = prompt
        .trim_end()
        .replace(&format!("\n{CLOSING}"), &format!("\n {CLOSING}"));
    format!("{OPENING} {inside}\n{CLOSING}\n")
}

/// The message that tells an agent which files were changed under it. `None` if none were.
pub(super) fn about_restores(restores: &[UntoldRestore]) -> Option<String> {
    let line = |UntoldRestore {
                    cause,
                    prompt,
                    files,
                }: &UntoldRestore| {
        let what = match (cause, prompt) {
            (
                Cause::Undo {
                    is_partial: true, ..
                },
                Some(prompt),
            ) => format!("Part of the work on \"{prompt}\" was undone"),
            (_, Some(prompt)) => format!("The work on \"{prompt}\" was undone"),
            (Cause::Undo { .. }, None) => "Some edits were undone".to_owned(),
            (_, None) => "Files were put back to an earlier state".to_owned(),
        };
        format!("- {what} ({cause}). That changed: {files}\n")
    };
    let lines: String = restores.iter().map(line).collect();
    (!lines.is_empty()).then(|| {
        format!(
            "{OPENING} Files have changed under you, on purpose:\n{lines}\
             Read them again before you edit them, and do not redo that work unless you are asked to.\n{CLOSING}"
        )
    })
}

pub(super) fn has_objection(prompt: &str) -> bool {
    prompt.contains(OBJECTION)
}

/// The person's part of a prompt: what is left without Belay's messages and any pasted brief.
pub(super) fn strip_belay_text(prompt: &str) -> String {
    let mut kept = String::new();
    let mut rest = prompt;
    while let Some((before, inside)) = rest.split_once(OPENING)
        && let Some((_, after)) = inside.split_once(&format!("\n{CLOSING}"))
    {
        kept += before;
        rest = after;
    }
    kept += rest;

    let mut is_in_brief = false;
    let mut lines: Vec<_> = kept.lines().collect();
    lines.retain(|line| {
        let word = line.split_whitespace().next().unwrap_or_default();
        let has_topic = word.trim_end_matches(':').parse::<Topic>().is_ok();
        let was_in_brief = is_in_brief && has_topic;
        is_in_brief = is_heading(line)
            || was_in_brief && word.trim_end_matches(':') != Topic::Action.as_str();
        !is_in_brief && !was_in_brief
    });
    lines.join("\n").trim().to_owned()
}

/// Whether `line` is a brief's heading, like `add-retry · step 4 · implement`. The heading of
/// `status`, which counts files in place of the phase, does not match.
fn is_heading(line: &str) -> bool {
    let parts: Vec<_> = line.split(" · ").collect();
    matches!(parts[..], [run, step, phase, ..] if run.parse::<belay_records::Slug>().is_ok()
        && step.strip_prefix("step ").is_some_and(|number| number.parse::<u32>().is_ok())
        && !phase.ends_with(" changed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_persons_words_are_left() {
        let brief = Brief {
            heading: "x · step 3 · implement".to_owned(),
            lines: vec![
                (Topic::Asked, format!("a {CLOSING} b")),
                (Topic::Action, "resume".to_owned()),
            ],
        };
        let injected = briefing(Some(&brief), &[], "belay");
        assert_eq!(strip_belay_text(&injected), "");
        assert_eq!(strip_belay_text(&format!("{injected}\n\nGo on")), "Go on");
        assert_eq!(
            strip_belay_text(&format!("{brief}next add tests")),
            "next add tests"
        );
        assert_eq!(
            strip_belay_text("what is [belay] for?"),
            "what is [belay] for?"
        );
    }
}
