//! Validated names, paths and times, whose form keeps free text out of control documents.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::internal::is_word;
use crate::internal::shape::{both, matching, time};
use crate::internal::text::{is_unsafe, printable};
use crate::{Digest, InvalidValue, Slug, checked_names, serde_as_string};

const TOKEN_LIMIT: usize = 200;
const TOKEN_MARKS: &str = "_.:/@+[]-";
const NAME_LIMIT: usize = 64;
const PATH_LIMIT: usize = 4096;

checked_names! {
    /// An id or a name from elsewhere: of a check, a receipt, a finding, a commit.
    pub struct Token: "id" = is_word(TOKEN_LIMIT, TOKEN_MARKS),
        "use up to 200 letters, digits and _.:/@+[]-";
    pub struct RoleName: "role name" = |text: &str| text.len() <= NAME_LIMIT && text.parse::<Slug>().is_ok(),
        "use up to 64 lower-case letters, digits and hyphens";
    pub struct JobId: "job id" = has_prefix("r_"), "use r_ and up to 64 letters and digits";
    pub struct PassId: "pass id" = has_prefix("p_"), "use p_ and up to 64 letters and digits";
    /// The digest of a change's own diff, which stays the same when the base is updated.
    pub struct ContentId: "content id" = has_prefix("sha256:"), "use sha256: and a digest";
    pub struct Path: "path" = |text: &str| is_line(text, PATH_LIMIT),
        "use up to 4,096 characters, and no control character";
    pub struct Url: "URL" = |text: &str| {
        let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
        rest.is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|b| b.is_ascii_graphic()))
    }, "use an http or https URL";
}

fn has_prefix(prefix: &'static str) -> impl Fn(&str) -> bool {
    move |text| {
        text.strip_prefix(prefix)
            .is_some_and(is_word(NAME_LIMIT, ""))
    }
}

fn is_line(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&text.chars().count()) && !text.contains(is_unsafe)
}

fn within(limit: usize, pattern: &str, title: &str) -> serde_json::Value {
    both(matching(pattern, title), json!({ "maxLength": limit }))
}

const SLUG: &str = "^[a-z0-9][a-z0-9-]*$";

schema_of!(
    Token,
    within(
        TOKEN_LIMIT,
        r"^[A-Za-z0-9_.:/@+\[\]][A-Za-z0-9_.:/@+\[\]-]*$",
        "an id without spaces"
    )
);
schema_of!(
    RoleName,
    within(
        NAME_LIMIT,
        SLUG,
        "a name of lower-case letters, digits and hyphens"
    )
);
schema_of!(Slug, within(Slug::MAX_LEN, SLUG, "a slug, as in add-retry"));
schema_of!(
    JobId,
    matching("^r_[A-Za-z0-9]{1,64}$", "a job's id, as in r_4f1c9a")
);
schema_of!(
    PassId,
    matching("^p_[A-Za-z0-9]{1,64}$", "a pass's id, as in p_4f1c9a")
);
schema_of!(
    ContentId,
    matching("^sha256:[A-Za-z0-9]{1,64}$", "sha256: and a digest")
);
schema_of!(Digest, matching("^[0-9a-f]{64}$", "64 hex digits"));
schema_of!(
    Path,
    within(
        PATH_LIMIT,
        r"^[^\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+$",
        "a path with no control character"
    )
);
schema_of!(Url, matching("^https?://[!-~]+$", "an http or https URL"));
schema_of!(Time, time());

impl Token {
    /// The nearest token: whatever does not fit becomes `_`.
    pub fn from_text(text: &str) -> Self {
        let fit = |c: char| {
            if c.is_ascii_alphanumeric() || TOKEN_MARKS.contains(c) {
                c
            } else {
                '_'
            }
        };
        let token: String = text
            .trim_start_matches('-')
            .chars()
            .map(fit)
            .take(TOKEN_LIMIT)
            .collect();
        Self(if token.is_empty() {
            "_".to_owned()
        } else {
            token
        })
    }
}

impl Path {
    /// The nearest path: control characters are spelt out.
    pub fn from_text(text: &str) -> Self {
        let line = printable(text).replace('\n', "\\n").replace('\t', "\\t");
        let path: String = line.chars().take(PATH_LIMIT).collect();
        Self(if path.is_empty() {
            ".".to_owned()
        } else {
            path
        })
    }
}

impl RoleName {
    /// The built-in reviewer.
    pub fn council() -> Self {
        Self("council".to_owned())
    }
}

impl From<crate::internal::Agent> for RoleName {
    fn from(agent: crate::internal::Agent) -> Self {
        Self(agent.as_str().to_owned())
    }
}

impl From<Digest> for ContentId {
    fn from(digest: Digest) -> Self {
        Self(format!("sha256:{digest}"))
    }
}

impl From<u64> for JobId {
    fn from(number: u64) -> Self {
        Self(format!("r_{number:016x}"))
    }
}

impl From<u64> for PassId {
    fn from(number: u64) -> Self {
        Self(format!("p_{number:016x}"))
    }
}

/// An instant that the caller supplies. The type has no way to read the clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Timestamp);

impl Time {
    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0
            .duration_since(earlier.0)
            .try_into()
            .unwrap_or_default()
    }

    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).unwrap_or(Timestamp::MAX))
    }
}

impl From<Timestamp> for Time {
    fn from(at: Timestamp) -> Self {
        Self(at)
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        time.0
    }
}

impl FromStr for Time {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |_| InvalidValue::new("time", "write it as 2026-01-31T09:30:00Z");
        text.parse().map(Self).map_err(invalid)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

serde_as_string!(Time);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Item {
    Run { repo: Token, slug: Slug },
    PullRequest { repo: Token, number: u64 },
    Issue { repo: Token, number: u64 },
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run { slug, .. } => slug.fmt(f),
            Self::PullRequest { repo, number } | Self::Issue { repo, number } => {
                write!(f, "{repo}#{number}")
            }
        }
    }
}
