//! Builds prompts from the files in `prompts/`. Untrusted text goes only into fenced blocks.

use belay_records::internal::text::{fenced, list_within};
use serde_json::{Value, json};

use crate::money::Tokens;
use crate::plan::template::fill;
use crate::reply::schema::Schema;
use crate::subject::split::{Part, tokens};
use crate::{Dossier, Raised, Seat, SubjectKind};

macro_rules! prompt {
    ($name:literal) => {
        include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/prompts/",
            $name,
            ".md"
        ))
    };
}
pub(crate) use prompt;

const LENSES: [(&str, &str); 6] = [
    ("compatibility", prompt!("lenses/compatibility")),
    ("concurrency", prompt!("lenses/concurrency")),
    ("correctness", prompt!("lenses/correctness")),
    ("performance", prompt!("lenses/performance")),
    ("security", prompt!("lenses/security")),
    ("tests", prompt!("lenses/tests")),
];
/// What a chat template and a provider's own instructions for structured output may add.
const FRAMING_TOKENS: u64 = 1000;
const PATHS_NAMED: usize = 100;

#[derive(Debug, Clone)]
pub(crate) struct Prompt {
    pub schema: Schema,
    pub system: String,
    pub user: String,
}

impl Prompt {
    /// Builds a prompt whose system text is `sections`, and whose message starts with the subject.
    pub fn new(schema: Schema, sections: &[&str], dossier: &Dossier, part: &Part<'_>) -> Self {
        let ground = with_slots(prompt!("ground"), &[("schema", &schema.value.to_string())]);
        let document = (dossier.kind == SubjectKind::Document).then_some(prompt!("document"));
        let sections = sections
            .iter()
            .copied()
            .chain(document)
            .chain([ground.as_str()]);
        let system = sections.map(str::trim).collect::<Vec<_>>().join("\n\n");
        let mut prompt = Self {
            schema,
            system,
            user: String::new(),
        };
        if let Some(goal) = &dossier.goal {
            prompt.fence("goal", goal);
        }
        if !dossier.checks.is_empty() {
            prompt.say("These checks ran on exactly this content:");
            prompt.fence("checks", &dossier.checks.join("\n"));
        }
        if !dossier.excluded.is_empty() {
            prompt.say("These files changed too, and the project keeps them from review:");
            prompt.fence(
                "excluded",
                &list_within(&dossier.excluded, PATHS_NAMED, 100),
            );
        }
        if !part.is_whole() {
            prompt.say(prompt!("part"));
            prompt.fence("all-files", &all_files(dossier));
        }
        prompt.fence("change", &part.render());
        prompt
    }

    /// The extra tokens in a prompt that shows only a part of the change.
    pub fn overhead_of_a_part(dossier: &Dossier) -> usize {
        tokens(prompt!("part")) + tokens(&all_files(dossier))
    }

    pub fn say(&mut self, text: &str) {
        self.user += &format!("{}\n\n", text.trim());
    }

    pub fn fence(&mut self, name: &str, data: &str) {
        self.user += &fenced(name, data);
    }

    /// Adds a fenced block with one JSON document on each line.
    pub fn fence_each(&mut self, name: &str, items: impl IntoIterator<Item = Value>) {
        let lines: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        self.fence(name, &lines.join("\n"));
    }

    /// Builds the prompt that asks a model to correct its malformed reply. It repeats the request,
    /// or a model that had refused could only reformat its refusal as a review.
    pub fn repair(&self, failed: &str, problem: &str) -> Self {
        let mut prompt = self.clone();
        prompt.fence("failed-reply", failed);
        prompt.fence("problem", problem);
        prompt.say(prompt!("repair"));
        prompt
    }

    /// The system text and the message as one string, for a program that takes only one.
    pub fn joined(&self) -> String {
        format!("{}\n\n{}", self.system, self.user)
    }

    pub fn likely_tokens(&self) -> usize {
        tokens(&self.system) + tokens(&self.user)
    }

    pub fn worst_case(&self, output_cap: u32) -> Tokens {
        let bytes = self.system.len() + self.user.len() + self.schema.value.to_string().len();
        Tokens {
            input: bytes as u64 + FRAMING_TOKENS,
            output: output_cap.into(),
        }
    }
}

/// The instructions that go with a seat's role, if it has one.
pub(crate) fn role(seat: &Seat) -> Option<String> {
    let Some(lens) = &seat.lens else {
        return seat.is_critic().then(|| prompt!("critic").to_owned());
    };
    let focus = LENSES.iter().find(|(name, _)| *name == lens.as_str());
    let focus = focus.map_or("", |(_, focus)| focus);
    Some(with_slots(
        prompt!("lens"),
        &[("name", lens.as_str()), ("focus", focus)],
    ))
}

/// Renders a finding for other models, without its author.
pub(crate) fn anonymous(finding: &Raised) -> Value {
    let Raised {
        id,
        severity,
        path,
        line,
        claim,
        rationale,
        ..
    } = finding;
    let mut shown = json!({ "id": id, "severity": severity, "path": path, "line": line, "claim": claim, "rationale": rationale });
    if finding.unanchored {
        shown["unanchored"] = true.into();
    }
    shown
}

fn all_files(dossier: &Dossier) -> String {
    let paths: Vec<_> = dossier.files.iter().map(|file| &file.path).collect();
    list_within(&paths, PATHS_NAMED, 100)
}

fn with_slots(text: &str, values: &[(&str, &str)]) -> String {
    let value_of = |slot: &str| {
        values
            .iter()
            .find(|(name, _)| *name == slot)
            .map(|(_, value)| (*value).to_owned())
    };
    fill(text, value_of).unwrap_or_else(|_| text.to_owned())
}
