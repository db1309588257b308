//! Reviews and comments as a forge shows them. Each begins with a hidden key, by which it is found
//! again; all that a model or a Role wrote is escaped.

use belay_council::File;
use belay_forge::{NewReview, Remark};
use belay_history::config::forge::ForgeSettings;
use belay_records::internal::control::{NewFinding, RoleName};
use belay_records::internal::text::{count, one_line};
use belay_records::{Digest, Verdict};
use belay_runs::markdown::{escape, prose};

/// The name of Belay's own status.
pub(super) const STATUS: &str = "belay";
const OPENING: &str = "<!-- belay:";
/// Forges refuse a body of 65,536 characters.
const BODY_LIMIT: usize = 60_000;
const RATIONALE_LIMIT: usize = 1500;

pub(super) struct Judgement<'a> {
    pub role: &'a RoleName,
    /// Stands for what was reviewed.
    pub content: &'a str,
    pub verdict: Verdict,
    pub findings: &'a [NewFinding],
    pub summary: &'a str,
}

pub(super) fn is_belays(body: &str) -> bool {
    body.starts_with(OPENING)
}

pub(super) fn attention_label(settings: &ForgeSettings) -> String {
    format!("{}:needs-you", settings.ready_label)
}

/// Its key, and then all of it.
pub(super) fn comment(role: &RoleName, id: &str, text: &str) -> (String, String) {
    let key = format!("{OPENING}comment {:.16} -->", Digest::of(id.as_bytes()));
    let body = format!("{key}\n**{role}**: {}", prose(text));
    (key, body)
}

impl Judgement<'_> {
    fn id(&self) -> String {
        format!(
            "{:.16}",
            Digest::of(format!("{} {}", self.content, self.verdict).as_bytes())
        )
    }

    pub fn key(&self) -> String {
        format!("{OPENING}review {} {} -->", self.role, self.id())
    }

    fn finding_key(&self) -> String {
        format!("{OPENING}finding {} {} -->", self.role, self.id())
    }

    /// Whether `thread` is a finding of an earlier review by this Role. This one repeats what is still open.
    pub fn supersedes(&self, thread: &str) -> bool {
        thread.starts_with(&format!("{OPENING}finding {} ", self.role))
            && !thread.starts_with(&self.finding_key())
    }

    /// A finding is on its line where `diff` shows that, and else in the body.
    pub fn review(&self, commit: &str, diff: &[File]) -> NewReview {
        let mut remarks = Vec::new();
        let mut elsewhere = String::new();
        for finding in self.findings {
            let said = format!("**{}**: {}", finding.severity, prose(&finding.claim));
            let why = prose(&one_line(&finding.rationale, RATIONALE_LIMIT));
            let is_shown = |path: &str, line| {
                diff.iter()
                    .any(|file| file.path == path && file.shows_line(line))
            };
            match &finding.location {
                Some(at) if is_shown(at.path.as_str(), at.start_line) => remarks.push(Remark {
                    path: at.path.to_string(),
                    line: at.start_line,
                    body: format!("{}\n{said}\n\n{why}", self.finding_key())
                        .trim_end()
                        .to_owned(),
                }),
                Some(at) if at.start_line > 0 => {
                    elsewhere += &format!(
                        "- {}, line {}, {said} {why}\n",
                        escape(at.path.as_str()),
                        at.start_line
                    )
                }
                Some(at) => elsewhere += &format!("- {}, {said} {why}\n", escape(at.path.as_str())),
                None => elsewhere += &format!("- {said} {why}\n"),
            }
        }
        let found = match self.findings.len() {
            0 => String::new(),
            number => format!(", with {}", count(number, "finding")),
        };
        let mut body = format!(
            "{}\n**{}** by {}{found}. Models wrote this review.\n\n{}\n\n{elsewhere}",
            self.key(),
            self.verdict,
            self.role,
            prose(self.summary)
        );
        if body.len() > BODY_LIMIT {
            body.truncate(
                body[..body.floor_char_boundary(BODY_LIMIT)]
                    .rfind('\n')
                    .unwrap_or(0),
            );
            body += "\n\nThe other findings did not fit.";
        }
        NewReview {
            commit: commit.to_owned(),
            body: body.trim_end().to_owned(),
            remarks,
        }
    }
}
