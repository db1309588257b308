//! Formatting reviews and comments for a forge. Each begins with a hidden key, by which it is found
//! again. All text from a model or a role is escaped.

use belay_council::File;
use belay_forge::{NewReview, Remark};
use belay_history::config::forge::ForgeSettings;
use belay_records::internal::control::{NewFinding, RoleName};
use belay_records::internal::text::{count, one_line};
use belay_records::{Digest, Verdict};
use belay_runs::markdown::{escape, prose};

/// The name of Belay's own status.
pub(crate) const STATUS: &str = "belay";
const OPENING: &str = "<!-- belay:";
/// Forges refuse a body of 65,536 characters.
const BODY_LIMIT: usize = 60_000;
const RATIONALE_LIMIT: usize = 1500;

/// One role's review of some content, ready to be formatted.
pub(crate) struct Judgement<'a> {
    pub role: &'a RoleName,
    /// The content id or the commit that was reviewed.
    pub content: &'a str,
    pub verdict: Verdict,
    pub findings: &'a [NewFinding],
    pub summary: &'a str,
}

pub(crate) fn is_from_belay(body: &str) -> bool {
    body.starts_with(OPENING)
}

pub(crate) fn attention_label(settings: &ForgeSettings) -> String {
    format!("{}:needs-you", settings.ready_label)
}

/// Formats a role's comment. Returns its key, and its whole body including the key.
pub(crate) fn comment(role: &RoleName, id: &str, text: &str) -> (String, String) {
    let key = format!("{OPENING}comment {:.16} -->", Digest::of(id.as_bytes()));
    let body = format!("{key}\n**{role}**: {}", prose(text));
    (key, body)
}

/// Formats Belay's answer to the commands up to the comment with the id `last`.
pub(crate) fn answer(last: u64, text: &str) -> String {
    format!("{OPENING}answer {last} -->\n{text}")
}

/// The id of the last comment that `body` answers, if it is such an answer.
pub(crate) fn answered_up_to(body: &str) -> Option<u64> {
    body.strip_prefix(OPENING)?
        .strip_prefix("answer ")?
        .split(' ')
        .next()?
        .parse()
        .ok()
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

    /// Whether `thread` is a finding of this role's earlier review. This one repeats any open ones.
    pub fn supersedes(&self, thread: &str) -> bool {
        thread.starts_with(&format!("{OPENING}finding {} ", self.role))
            && !thread.starts_with(&self.finding_key())
    }

    /// Formats the review. A finding goes on its line if `diff` shows that, or else in the body.
    pub fn review(&self, commit: &str, diff: &[File]) -> NewReview {
        let mut remarks = Vec::new();
        let mut elsewhere = String::new();
        for finding in self.findings {
            let claim = format!("**{}**: {}", finding.severity, prose(&finding.claim));
            let rationale = prose(&one_line(&finding.rationale, RATIONALE_LIMIT));
            let is_shown = |path: &str, line| {
                diff.iter()
                    .any(|file| file.path == path && file.shows_line(line))
            };
            match &finding.location {
                Some(at) if is_shown(at.path.as_str(), at.start_line) => remarks.push(Remark {
                    path: at.path.to_string(),
                    line: at.start_line,
                    body: format!("{}\n{claim}\n\n{rationale}", self.finding_key())
                        .trim_end()
                        .to_owned(),
                }),
                Some(at) if at.start_line > 0 => {
                    elsewhere += &format!(
                        "- {}, line {}, {claim} {rationale}\n",
                        escape(at.path.as_str()),
                        at.start_line
                    )
                }
                Some(at) => {
                    elsewhere += &format!("- {}, {claim} {rationale}\n", escape(at.path.as_str()))
                }
                None => elsewhere += &format!("- {claim} {rationale}\n"),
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
