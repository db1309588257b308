//! The name by which a person refers to an item.

use std::fmt;
use std::str::FromStr;

use belay_records::{InvalidValue, Slug};

/// How a person names an item: a run by its slug, or a pull request or an issue as `#N`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ItemName {
    Run(Slug),
    /// The number of a pull request or an issue.
    Number(u64),
}

impl ItemName {
    /// The name as a shell argument: without `#`, which would begin a comment.
    pub fn word(&self) -> String {
        match self {
            Self::Run(slug) => slug.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

impl fmt::Display for ItemName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(slug) => slug.fmt(f),
            Self::Number(number) => write!(f, "#{number}"),
        }
    }
}

/// Bare digits parse as a slug; [`resolve_item_name`] decides whether they mean a number.
impl FromStr for ItemName {
    type Err = InvalidValue;

    fn from_str(text: &str) -> std::result::Result<Self, InvalidValue> {
        let number = text
            .strip_prefix('#')
            .and_then(|digits| digits.parse().ok());
        number.map_or_else(
            || text.parse().map(Self::Run),
            |number| Ok(Self::Number(number)),
        )
    }
}
