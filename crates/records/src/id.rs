//! Checked names.

use std::fmt;
use std::str::FromStr;

use crate::serde_as_string;

/// Text that does not have the form its type requires.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a valid {what}: {rule}")]
pub struct InvalidValue {
    what: &'static str,
    rule: String,
}

impl InvalidValue {
    /// `what` names the type; `rule` tells the reader what to write instead.
    pub fn new(what: &'static str, rule: impl Into<String>) -> Self {
        let rule = rule.into();
        Self { what, rule }
    }
}

/// The name of a run: `^[a-z0-9][a-z0-9-]*$`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slug(String);

impl Slug {
    /// A slug names a file, so it stays well below any file system's limit.
    pub const MAX_LEN: usize = 100;

    /// The nearest slug to free text, such as a branch name, if it has a letter or digit.
    pub fn suggest(text: &str) -> Option<Self> {
        let words: Vec<_> = text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let mut slug = words.join("-").to_ascii_lowercase();
        slug.truncate(60);
        slug.trim_end_matches('-').parse().ok()
    }

    /// This slug with `-N` after it, shortened where needed to fit.
    pub fn numbered(&self, number: u32) -> Self {
        let suffix = format!("-{number}");
        let mut slug = self.0.clone();
        slug.truncate(Self::MAX_LEN - suffix.len());
        Self(slug + &suffix)
    }

    /// The slug as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for Slug {
    /// The name of a run when nothing suggests a better one.
    fn default() -> Self {
        Self("run".to_owned())
    }
}

impl FromStr for Slug {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-';
        let fits = (1..=Self::MAX_LEN).contains(&text.len());
        if fits && !text.starts_with('-') && text.bytes().all(allowed) {
            return Ok(Self(text.to_owned()));
        }
        let rule = format!(
            "use up to {} lower-case letters, digits and hyphens, as in add-retry",
            Self::MAX_LEN
        );
        Err(InvalidValue::new("slug", rule))
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_string!(Slug);

/// The id of a checkpoint. Storing the same id twice stores one checkpoint.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CheckpointId(String);

impl CheckpointId {
    /// The longest id, in bytes.
    pub const MAX_LEN: usize = 200;

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for CheckpointId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        if (1..=Self::MAX_LEN).contains(&text.len()) && !text.chars().any(char::is_control) {
            return Ok(Self(text.to_owned()));
        }
        let rule = format!("use 1 to {} printable characters", Self::MAX_LEN);
        Err(InvalidValue::new("checkpoint id", rule))
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_string!(CheckpointId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_cannot_leave_the_archive_folder() {
        for bad in ["", "-a", "A", "a b", "../a", "a/b", "a\n", "é"] {
            assert!(bad.parse::<Slug>().is_err(), "{bad:?}");
        }
        assert!("a".repeat(101).parse::<Slug>().is_err());
        assert_eq!("0-a".parse::<Slug>().unwrap().as_str(), "0-a");
    }

    #[test]
    fn branch_names_become_slugs() {
        let suggest = |text| Slug::suggest(text).map(|slug| slug.to_string());
        assert_eq!(suggest("Feat/Add_retry!").unwrap(), "feat-add-retry");
        assert_eq!(suggest("修正"), None);
    }

    #[test]
    fn a_numbered_slug_is_still_a_slug() {
        let longest: Slug = "a".repeat(Slug::MAX_LEN).parse().unwrap();
        let numbered = longest.numbered(12);
        assert!(numbered.as_str().ends_with("a-12"));
        assert_eq!(numbered.as_str().parse(), Ok(numbered.clone()));
    }
}
