//! Loading an eval set, and scoring a review of one of its cases.

use std::collections::BTreeMap;

use belay_history::config;
use belay_history::config::checks::RelativePath;
use belay_history::repo::Repo;
use belay_records::Verdict;
use belay_records::internal::control::{
    Intent, IntentSpec, Location, NewFinding, RoleName, Severity, Token,
};
use serde::Deserialize;

use crate::role::{Role, RoleBackend};
use crate::settings::{Settings, read_file};
use crate::{Error, Result};

const BUILT_IN: &str = include_str!("../../evals/review-change/cases.toml");
/// How many lines a finding may be away from the labelled defect.
const SLACK: u32 = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Set {
    #[serde(default)]
    case: Vec<Case>,
}

/// One eval case. A reviewer gets `diff`, and should find `defects`. An author gets `task` and
/// `files`, and should make `accept` succeed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    pub name: Token,
    #[serde(default)]
    pub diff: String,
    #[serde(default)]
    pub defects: Vec<Location>,
    #[serde(default)]
    pub task: String,
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    #[serde(default)]
    pub accept: String,
}

/// Loads the role's cases for `intent`, if it has any. The default council has a built-in set.
pub(super) fn load(
    repo: &Repo,
    settings: &Settings,
    role: &Role,
    intent: &IntentSpec,
) -> Result<Option<Vec<Case>>> {
    let has_built_in = intent.name == Intent::ReviewChange
        && (role.file.is_none() || *role.name() == RoleName::council());
    let (label, text) = match role.cases_file(intent) {
        Some(path) => read_file(repo, &settings.base, &path)?,
        None if has_built_in && matches!(role.backend, RoleBackend::Council { .. }) => {
            ("the built-in set".to_owned(), BUILT_IN.to_owned())
        }
        None => return Ok(None),
    };
    let refuse = |rule: String| {
        Error::settings(
            rule,
            "Correct the file. The manual's page Roles has its format.",
        )
    };
    let Set { case: cases } =
        config::parse(&label, &text).map_err(|error| refuse(error.to_string()))?;
    if cases.is_empty() {
        return Err(refuse(format!("{label} has no [[case]]")));
    }
    for case in &cases {
        let is_blank = |text: &str| text.trim().is_empty();
        let rule = match intent.name.edits() {
            true if is_blank(&case.task) || is_blank(&case.accept) => {
                "an author's case needs `task` and `accept`"
            }
            true if case
                .files
                .keys()
                .any(|path| path.parse::<RelativePath>().is_err()) =>
            {
                "`files` are relative paths without `..`"
            }
            false if is_blank(&case.diff) => "a reviewer's case needs a `diff`",
            _ => continue,
        };
        return Err(refuse(format!("{label}: {}: {rule}", case.name)));
    }
    Ok(Some(cases))
}

impl Case {
    /// Why the review is wrong, if it is.
    pub fn mistake(&self, verdict: Verdict, findings: &[NewFinding]) -> Option<String> {
        let serious = || {
            findings
                .iter()
                .filter(|finding| finding.severity <= Severity::Major)
        };
        let is_found = |defect: &&Location| {
            serious()
                .filter_map(|finding| finding.location.as_ref())
                .any(|at| {
                    at.path == defect.path
                        && at.start_line <= defect.end_line.saturating_add(SLACK)
                        && defect.start_line <= at.end_line.saturating_add(SLACK)
                })
        };
        if let Some(missed) = self.defects.iter().find(|defect| !is_found(defect)) {
            return Some(format!(
                "missed the defect at {}:{}",
                missed.path, missed.start_line
            ));
        }
        let is_alarmed = verdict == Verdict::Fail || serious().next().is_some();
        (self.defects.is_empty() && is_alarmed).then(|| "stopped a sound change".to_owned())
    }
}
