//! Building a role's prompt from the files in `prompts/`. Untrusted text goes only into fences.

use belay_records::internal::control::{Intent, NewFinding};
use belay_records::internal::text::{fenced, printable};

/// How many bytes from the end of each check's output are shown.
const OUTPUT_SHOWN: usize = 8 << 10;

/// What an author needs to know.
#[derive(Default)]
pub(crate) struct Briefing {
    pub goal: Option<String>,
    /// The commands that must pass besides the project's checks.
    pub criteria: Vec<String>,
    /// The record of the work so far, if there is any.
    pub brief: Option<String>,
    pub is_continued: bool,
    /// The name and the output of each check that fails.
    pub failures: Vec<(String, String)>,
    pub findings: Vec<NewFinding>,
    pub summaries: Vec<String>,
}

impl Briefing {
    pub fn prompt(&self, intent: Intent) -> String {
        let mut prompt = paragraph(include_str!("../../prompts/author.md"));
        prompt += &fenced(
            "task",
            self.goal
                .as_deref()
                .unwrap_or("Finish the work that the brief describes."),
        );
        if !self.criteria.is_empty() {
            prompt += &(paragraph("The task is done only when these commands succeed:")
                + &fenced("criteria", &self.criteria.join("\n")));
        }
        if let Some(brief) = &self.brief {
            prompt += &(paragraph("This is Belay's record of the work so far:")
                + &fenced("brief", brief));
        }
        if self.is_continued {
            prompt += &paragraph(include_str!("../../prompts/continue.md"));
        }
        prompt += &paragraph(match intent {
            Intent::FixChecks => include_str!("../../prompts/fix-checks.md"),
            Intent::FixFindings => include_str!("../../prompts/fix-findings.md"),
            _ => include_str!("../../prompts/implement.md"),
        });
        for (name, output) in &self.failures {
            let end =
                &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_SHOWN))..];
            prompt += &fenced(&format!("check-{name}"), &printable(end));
        }
        if !self.findings.is_empty() {
            let lines: Vec<_> = self
                .findings
                .iter()
                .filter_map(|finding| serde_json::to_string(finding).ok())
                .collect();
            prompt += &fenced("findings", &lines.join("\n"));
        }
        prompt
            + &String::from_iter(
                self.summaries
                    .iter()
                    .map(|summary| fenced("review-summary", summary)),
            )
    }
}

pub(crate) fn for_reviewer(goal: Option<&str>, diff: &str) -> String {
    let goal = goal.map(|goal| fenced("goal", goal)).unwrap_or_default();
    paragraph(include_str!("../../prompts/review.md")) + &goal + &fenced("change", diff)
}

fn paragraph(text: &str) -> String {
    format!("{}\n\n", text.trim())
}
