//! Building a role's prompt from the files in `prompts/`. Untrusted text goes only into fences.

use belay_records::internal::control::{Intent, NewFinding};
use belay_records::internal::text::{fenced, printable};

/// How many bytes from the end of each check's output are shown.
const OUTPUT_SHOWN: usize = 8 << 10;
/// The most bytes of a commit message or a summary. A longer one is not used.
const PUBLIC_TEXT_LIMIT: usize = 4000;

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
    pub conflicts: Vec<String>,
    /// The changes that people have asked for, and that this job is to make.
    pub requests: Vec<String>,
    /// Those that earlier jobs have dealt with.
    pub earlier_requests: Vec<String>,
    /// Whether Belay commits the work, and so needs a message and a summary.
    pub is_published: bool,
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
        if !self.earlier_requests.is_empty() {
            prompt += &paragraph("People have since asked for these changes to it. Keep to them:");
            prompt += &fenced("earlier-requests", &self.earlier_requests.join("\n\n"));
        }
        if self.is_continued {
            prompt += &paragraph(include_str!("../../prompts/continue.md"));
        }
        prompt.extend(
            match intent {
                Intent::FixChecks => Some(include_str!("../../prompts/fix-checks.md")),
                Intent::FixFindings => Some(include_str!("../../prompts/fix-findings.md")),
                Intent::ResolveConflicts => {
                    Some(include_str!("../../prompts/resolve-conflicts.md"))
                }
                Intent::Revise => None,
                _ => Some(include_str!("../../prompts/implement.md")),
            }
            .map(paragraph),
        );
        if !self.conflicts.is_empty() {
            prompt += &fenced("conflicts", &self.conflicts.join("\n"));
        }
        if !self.requests.is_empty() {
            prompt += &paragraph(include_str!("../../prompts/revise.md"));
            prompt.extend(
                self.requests
                    .iter()
                    .map(|request| fenced("request", request)),
            );
        }
        for (name, output) in &self.failures {
            let end =
                &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_SHOWN))..];
            prompt += &fenced(&format!("check-{name}"), &printable(end));
        }
        if !self.findings.is_empty() {
            prompt += &fenced("findings", &json_lines(&self.findings));
        }
        prompt.extend(
            self.summaries
                .iter()
                .map(|summary| fenced("review-summary", summary)),
        );
        if self.is_published {
            prompt += &paragraph(include_str!("../../prompts/public.md"));
        }
        prompt
    }
}

/// What an author has written for the public, at the end of its last message.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct PublicText {
    pub commit_message: Option<String>,
    pub summary: Option<String>,
}

impl PublicText {
    pub fn of(message: &str) -> Self {
        let element = |name: &str| {
            let (before, _) = message.rsplit_once(&format!("</{name}>"))?;
            let (_, text) = before.rsplit_once(&format!("<{name}>"))?;
            let text = printable(&text.trim().replace("\r\n", "\n")).into_owned();
            (1..=PUBLIC_TEXT_LIMIT)
                .contains(&text.len())
                .then_some(text)
        };
        Self {
            commit_message: element("commit"),
            summary: element("summary"),
        }
    }
}

/// The prompt's section that asks an owner to settle `contested` findings.
pub(crate) fn for_owner(contested: &[NewFinding]) -> String {
    paragraph(include_str!("../../prompts/adjudicate.md"))
        + &fenced("contested", &json_lines(contested))
}

pub(crate) fn json_lines(findings: &[NewFinding]) -> String {
    let lines = findings
        .iter()
        .filter_map(|finding| serde_json::to_string(finding).ok());
    Vec::from_iter(lines).join("\n")
}

pub(crate) fn for_reviewer(goal: Option<&str>, diff: &str) -> String {
    let goal = goal.map(|goal| fenced("goal", goal)).unwrap_or_default();
    paragraph(include_str!("../../prompts/review.md")) + &goal + &fenced("change", diff)
}

fn paragraph(text: &str) -> String {
    format!("{}\n\n", text.trim())
}
