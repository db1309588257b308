//! What a check is: its entry in `belay.toml`.

use std::fmt;
use std::str::FromStr;

use belay_records::internal::{Timeout, is_word};
use belay_records::{InvalidValue, Redactor, checked_names, serde_as_string};
use belay_worktree::RepoPath;
use serde::{Deserialize, Serialize};

checked_names! {
    pub struct CheckName: "check name" = is_word(64, "-_.:"),
        "use up to 64 letters, digits and -_.: or put a command after `--`";
}

/// All of it is part of a check's inputs. What is not given is left out, so that a key added by
/// a later release leaves earlier digests as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    #[serde(deserialize_with = "command")]
    pub run: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<Place>,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "report"
    )]
    pub junit: Option<Place>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prepare: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
}

fn command<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    match text.trim().is_empty() {
        true => Err(serde::de::Error::custom(
            "an empty command would always pass",
        )),
        false => Ok(text),
    }
}

/// A report is left out of the tree, so a source file must not pass for one.
fn report<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Place>, D::Error> {
    let place = Place::deserialize(input)?;
    match place.0.ends_with(".xml") && !place.0.contains('*') {
        true => Ok(Some(place)),
        false => Err(serde::de::Error::custom("junit names one .xml file")),
    }
}

impl Definition {
    /// The report's path from the root. It is given from `cwd`, as the command writes it.
    pub fn report_path(&self) -> Option<RepoPath> {
        let cwd = self.cwd.as_ref().map_or(".", |cwd| &cwd.0);
        let path = format!("{cwd}/{}", self.junit.as_ref()?);
        RepoPath::new(path.trim_start_matches("./"))
    }

    pub fn redacted(&self, redactor: &Redactor) -> Self {
        let clean = |text: &Option<String>| text.as_ref().map(|text| redactor.text(text));
        Self {
            run: redactor.text(&self.run),
            prepare: clean(&self.prepare),
            setup: clean(&self.setup),
            ..self.clone()
        }
    }
}

/// A relative path that stays inside the worktree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place(pub String);

impl FromStr for Place {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let names: Vec<_> = text
            .split('/')
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        let path = names.join("/");
        match text.starts_with('/') {
            false if names.is_empty() => Ok(Self(".".to_owned())),
            false if RepoPath::new(path.as_str()).is_some() => Ok(Self(path)),
            _ => Err(InvalidValue::new(
                "path",
                "use a relative path without `..`",
            )),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_string!(Place);
