//! The `[checks]` table of `belay.toml`.

use std::fmt;
use std::str::FromStr;

use belay_records::internal::{Timeout, is_word};
use belay_records::{InvalidValue, Redactor, checked_names, serde_as_string};
use belay_worktree::{RepoPath, ReportPattern, Scope};
use serde::{Deserialize, Serialize};

checked_names! {
    /// The NAME in `[checks.NAME]`.
    pub struct CheckName: "check name" = is_word(64, "-_.:"),
        "use up to 64 letters, digits and -_.: or put a command after `--`";
}

/// One `[checks.NAME]` table. All of it is part of the check's inputs. Absent keys are not
/// serialized, so that a key added by a later release leaves earlier digests as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckDefinition {
    #[serde(deserialize_with = "command")]
    pub run: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<RelativePath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub junit: Option<ReportPlaces>,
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
    /// True if the watcher is to run it after each edit, once a person has run it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auto: bool,
}

fn command<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    if text.trim().is_empty() {
        Err(serde::de::Error::custom(
            "an empty command would always pass",
        ))
    } else {
        Ok(text)
    }
}

/// The value of `junit`: files, folders and globs. One alone is written as a string.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "OneOrMany", into = "OneOrMany")]
pub struct ReportPlaces(Vec<RelativePath>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "junit is a path, or a list of paths")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl TryFrom<OneOrMany> for ReportPlaces {
    type Error = String;

    fn try_from(given: OneOrMany) -> Result<Self, String> {
        let texts = match given {
            OneOrMany::One(text) => vec![text],
            OneOrMany::Many(texts) if texts.is_empty() => return Err("junit names nothing".into()),
            OneOrMany::Many(texts) => texts,
        };
        let places = texts.iter().map(|text| report_place(text));
        places.collect::<Result<_, _>>().map(Self)
    }
}

impl From<ReportPlaces> for OneOrMany {
    fn from(places: ReportPlaces) -> Self {
        match &places.0[..] {
            [place] => Self::One(place.to_string()),
            places => Self::Many(places.iter().map(RelativePath::to_string).collect()),
        }
    }
}

/// Parses one path in `junit`. Reports are left out of the tree, so it must not match source files.
fn report_place(text: &str) -> Result<RelativePath, String> {
    let place: RelativePath = text.parse().map_err(|error| format!("{error}"))?;
    let extension = std::path::Path::new(&place.0).extension();
    if extension.is_some_and(|extension| extension != "xml") {
        return Err("junit names .xml files, or folders of them".into());
    }
    let stem = place.0.strip_suffix(".xml").unwrap_or(&place.0);
    if stem.chars().all(|c| "*/.".contains(c)) {
        return Err(format!(
            "`{text}` in junit would match source files too; name the reports' folder, or a prefix as in TEST-*.xml"
        ));
    }
    Ok(place)
}

impl CheckDefinition {
    /// The patterns of the check's reports. They are relative to `cwd`, as the command writes them.
    pub fn reports(&self) -> Vec<ReportPattern> {
        let cwd = self.cwd.as_ref().map(|cwd| cwd.0.as_str());
        let base = cwd.filter(|cwd| *cwd != ".");
        let places = self.junit.iter().flat_map(|places| &places.0);
        places
            .map(|place| ReportPattern::new(base, &place.0))
            .collect()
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
pub struct RelativePath(pub String);

impl FromStr for RelativePath {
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

impl fmt::Display for RelativePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

serde_as_string!(RelativePath);

/// A declared or ad hoc check, with the report patterns that are left out of its inputs.
#[derive(Debug, Clone)]
pub struct Check {
    pub name: Option<CheckName>,
    pub definition: CheckDefinition,
    /// The report patterns of this check and of every declared one.
    pub reports: Vec<ReportPattern>,
}

impl Check {
    pub fn new(
        name: Option<CheckName>,
        definition: CheckDefinition,
        reports: &[ReportPattern],
    ) -> Self {
        let reports = reports
            .iter()
            .cloned()
            .chain(definition.reports())
            .collect();
        Self {
            name,
            definition,
            reports,
        }
    }

    pub fn title(&self) -> &str {
        self.name.as_ref().map_or("check", CheckName::as_str)
    }

    /// The files that are the check's inputs, according to its `paths` and `exclude`.
    pub fn scope(&self) -> Scope {
        Scope::new(
            &self.definition.paths,
            &self.definition.exclude,
            &self.reports,
        )
    }

    /// All files but the reports, whatever `paths` and `exclude` say.
    pub fn whole_tree(&self) -> Scope {
        Scope::new(&[], &[], &self.reports)
    }
}
