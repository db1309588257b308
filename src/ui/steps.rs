//! Describes a step, for the log, `belay show` and the web pages.

use belay_history::step::{Cause, Step};
use belay_history::turns::Turn;
use belay_records::Trigger;
use belay_records::internal::text::count;
use belay_records::internal::text::one_line;

use super::changes::inline;
use super::time::clock;
use super::{Cell, Paint, Tone};

/// The author shown for a step whose changes were found between an agent's tool calls.
pub const BETWEEN_TOOLS: &str = "no tool of an agent: a person, or a program in the background";

/// What is said of the steps of an imported conversation.
pub const NO_SNAPSHOT: &str =
    "It was imported from a transcript, so it has no snapshot to compare or go back to.";

/// Why the step was taken, in a few words. A tool's description is cut to `width` bytes.
pub fn label(step: &Step, width: usize) -> String {
    let checkpoint = &step.checkpoint;
    match (&step.cause, checkpoint.trigger, checkpoint.confidence) {
        (_, _, Some(confidence)) => format!("resume-sync {}", f64::from(confidence)),
        (Cause::Checkpoint, Trigger::PhaseTransition, _) => {
            format!("phase {}", one_line(&checkpoint.phase, 20))
        }
        (Cause::Checkpoint, trigger, _) if trigger != Trigger::Manual => trigger.to_string(),
        _ => step.describe(width),
    }
}

/// The warning labels that apply to a step.
pub fn marks(step: &Step) -> impl Iterator<Item = &'static str> {
    let marks = [
        ("upstream", step.is_upstream()),
        ("mixed", step.is_mixed()),
        ("gate", step.gate),
        ("after lost steps", step.follows_loss),
    ];
    marks
        .into_iter()
        .filter_map(|(name, has)| has.then_some(name))
}

/// The note that `belay gc` has deleted file content up to `step`.
pub fn thinned_up_to(step: u32) -> String {
    format!(
        "`belay gc` has thinned the steps up to {step}: those without a goal may lack their files."
    )
}

/// The last column of a step in the log: its labels, agent, git moves and changed files.
pub fn details(paint: Paint, step: &Step, before: Option<&Step>) -> Cell {
    let mut parts: Vec<_> = marks(step)
        .map(|mark| paint.tone(Tone::Warn, mark))
        .collect();
    if step.is_by_agent()
        && let Some(author) = &step.author
    {
        parts.push(paint.tone(Tone::Faint, author.agent));
    }
    parts.extend(
        moves(step, before)
            .into_iter()
            .map(|moved| paint.tone(Tone::Accent, moved)),
    );
    parts.extend((step.changed > 0).then(|| inline(paint, &step.sample, step.changed)));
    parts.extend(
        (step.ignored > 0).then(|| paint.tone(Tone::Warn, count(step.ignored, "ignored file"))),
    );
    Cell::join(parts, " · ")
}

/// How the branch and HEAD have changed since the step before.
pub fn moves(step: &Step, before: Option<&Step>) -> Vec<String> {
    let git = &step.checkpoint.fingerprint.git;
    let mut moves = Vec::new();
    if let Some(before) = before.map(|before| &before.checkpoint.fingerprint.git) {
        if before.branch != git.branch {
            moves.push(
                git.branch
                    .as_ref()
                    .map_or("detached".to_owned(), |branch| format!("on {branch}")),
            );
        }
        if before.head != git.head
            && let Some(head) = &git.head
        {
            moves.push(format!("HEAD {head:.7}"));
        }
    }
    moves
}

/// The details that `belay show` lists for a step, as pairs of label and text.
pub fn facts(step: &Step, prompt: Option<&str>) -> Vec<(&'static str, String)> {
    let checkpoint = &step.checkpoint;
    let mut facts = vec![
        ("id", checkpoint.id.to_string()),
        ("time", clock(step.at())),
        ("phase", checkpoint.phase.clone()),
    ];
    if let Some(author) = &step.author {
        facts.push((
            "agent",
            format!("{}, conversation {}", author.agent, author.conversation),
        ));
        facts.extend(
            step.is_between_tools()
                .then(|| ("by", BETWEEN_TOOLS.to_owned())),
        );
        facts.extend(prompt.map(|prompt| ("prompt", one_line(prompt, 500))));
        facts.extend(author.tool.as_ref().map(|tool| ("tool", tool.to_string())));
    }
    let git = &checkpoint.fingerprint.git;
    if let Some(head) = &git.head {
        let branch = git.branch.as_deref().unwrap_or("detached");
        let state = if git.dirty {
            "with uncommitted changes"
        } else {
            "clean"
        };
        facts.push(("HEAD", format!("{head:.12} ({branch}), {state}")));
    }
    if let Some(soft) = &checkpoint.soft {
        facts.push(("goal", soft.goal.clone()));
        facts.extend((!soft.next_step.is_empty()).then(|| ("next", soft.next_step.clone())));
        facts.extend(soft.risks.iter().map(|risk| ("risk", risk.clone())));
    }
    facts
}

/// The details that `belay show` lists for a turn, as pairs of label and text.
pub fn turn_facts(turn: &Turn) -> Vec<(&'static str, String)> {
    let prompt = &turn.prompt;
    let spend = turn.spend.as_ref();
    let mut facts = vec![
        ("time", clock(prompt.at)),
        (
            "agent",
            format!("{}, conversation {}", prompt.agent, prompt.conversation),
        ),
    ];
    facts.extend(spend.and_then(|spend| Some(("model", spend.model.clone()?))));
    facts.extend(spend.map(|spend| ("cost", super::cost::in_full(spend))));
    facts.extend(steps_of(turn).map(|steps| ("recorded", steps)));
    facts.push(("prompt", prompt.text.replace("\r\n", "\n")));
    facts.extend(
        turn.reply()
            .map(|reply| ("reply", reply.replace("\r\n", "\n"))),
    );
    facts
}

/// The steps that a turn spans: `step 5`, or `steps 5–9`.
pub fn steps_of(turn: &Turn) -> Option<String> {
    Some(match (turn.steps.first()?.number, turn.end()) {
        (first, last) if first == last => format!("step {first}"),
        (first, last) => format!("steps {first}–{last}"),
    })
}
