//! A run that is known only from imported checkpoints. They hold no files, so it cannot be rewound.

mod as_steps;
pub(crate) mod first_step;

use belay_documents::syntax;
use belay_records::{Bundle, DocumentKind, Narrative, Slug};
use belay_worktree::Head;
use jiff::Timestamp;
use serde_json::Value;

pub use self::as_steps::LastStep;
use crate::lifecycle::State;
use crate::repo::Repo;
use crate::step::PARKED_AFTER;
use crate::step_ref::{SHORTEST_PREFIX, StepRef};
use crate::{Error, Result};

/// A run that consists only of imported checkpoints.
#[derive(Debug, Clone)]
pub struct ImportedRun {
    pub slug: Slug,
    /// The checkpoints, oldest first. There is at least one.
    pub checkpoints: Vec<Value>,
    /// True if its bundle is in `runs/archive`, so that nothing more can be recorded under its
    /// name.
    is_archived: bool,
    read_at: Timestamp,
}

impl ImportedRun {
    pub fn last(&self) -> &Value {
        self.checkpoints.last().unwrap_or(&Value::Null)
    }

    pub fn branch(&self) -> Option<&str> {
        branch_of(self.last())
    }

    pub fn phase(&self) -> &str {
        self.last()["phase"].as_str().unwrap_or_default()
    }

    pub fn narrative(&self) -> Option<Narrative> {
        self.checkpoints.iter().rev().find_map(narrative_of)
    }

    pub fn time_of(checkpoint: &Value) -> Timestamp {
        checkpoint["createdAt"]
            .as_str()
            .and_then(time_of)
            .unwrap_or_default()
    }

    pub fn state(&self) -> State {
        if self.is_archived {
            State::Closed
        } else if self.read_at.duration_since(Self::time_of(self.last())) > PARKED_AFTER {
            State::Parked
        } else {
            State::Open
        }
    }

    /// Finds a checkpoint by its number, counted from 1, or by its id or a prefix of that.
    pub fn checkpoint(&self, step: &StepRef) -> Result<(usize, &Value)> {
        let numbered = || (1..).zip(&self.checkpoints);
        let found = match step {
            StepRef::Last => numbered().last(),
            StepRef::Named(name) => numbered()
                .find(|(number, _)| number.to_string() == *name)
                .or_else(|| numbered().filter(|(_, one)| one["id"] == *name).last())
                .or_else(|| {
                    let has_prefix =
                        |id: &str| name.len() >= SHORTEST_PREFIX && id.starts_with(name);
                    let mut found =
                        numbered().filter(|(_, one)| one["id"].as_str().is_some_and(has_prefix));
                    found.next().filter(|_| found.next().is_none())
                }),
            StepRef::LastGreen | StepRef::BeforeRewind => None,
        };
        found.ok_or_else(|| Error::UnknownStep {
            run: self.slug.clone(),
            step: step.to_string(),
            last: self.checkpoints.len() as u32,
        })
    }
}

fn narrative_of(checkpoint: &Value) -> Option<Narrative> {
    let soft = Some(&checkpoint["soft"]).filter(|soft| soft.is_object())?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Some(Narrative {
        goal: text(&soft["goal"]),
        next_step: text(&soft["nextStep"]),
        risks: soft["risks"]
            .as_array()
            .into_iter()
            .flatten()
            .map(text)
            .collect(),
    })
}

/// The checkpoint's branch, or `None` for a detached HEAD, which git reports as `HEAD`.
fn branch_of(checkpoint: &Value) -> Option<&str> {
    let branch = checkpoint["fingerprint"]["git"]["branch"].as_str();
    branch.filter(|branch| *branch != "HEAD")
}

pub fn is_imported(repo: &Repo, slug: &Slug) -> Result<bool> {
    Ok(repo.store().has_imports(DocumentKind::Checkpoint, slug)?)
}

fn is_archived(repo: &Repo, slug: &Slug) -> bool {
    repo.root().join(Bundle::path(slug)).exists()
}

/// Loads the imported run `slug`. `None` if it has no checkpoints, or a recorded run has that name.
pub fn imported_run_named(repo: &Repo, slug: &Slug) -> Result<Option<ImportedRun>> {
    if repo.store().run_named(slug)?.is_some() {
        return Ok(None);
    }
    let texts = repo.store().imports_of(DocumentKind::Checkpoint, slug)?;
    let checkpoints = texts
        .iter()
        .map(|text| parse_stored(text))
        .collect::<Result<Vec<_>>>()?;
    Ok((!checkpoints.is_empty()).then(|| ImportedRun {
        slug: slug.clone(),
        checkpoints,
        is_archived: is_archived(repo, slug),
        read_at: repo.now(),
    }))
}

pub fn imported_runs(repo: &Repo) -> Result<Vec<ImportedRun>> {
    let slugs = repo.store().imported_runs(DocumentKind::Checkpoint)?;
    slugs
        .iter()
        .filter_map(|slug| imported_run_named(repo, slug).transpose())
        .collect()
}

/// The imported run that recording continues: the one that `--run` names, else the latest that is
/// open on this branch. Hooks call this, so it reads only the last checkpoint of each recent run.
pub fn imported_run_to_continue(repo: &Repo, head: &Head) -> Result<Option<Slug>> {
    let store = repo.store();
    let kind = DocumentKind::Checkpoint;
    if let Some(slug) = &repo.location.run {
        return Ok(store.run_named(slug)?.is_none().then(|| slug.clone()));
    }
    let since = repo.now().as_millisecond() - PARKED_AFTER.as_millis() as i64;
    for slug in store.imported_runs_since(kind, since)? {
        if store.run_named(&slug)?.is_none()
            && !is_archived(repo, &slug)
            && let Some(last) = store.latest_import(kind, &slug)?
            && branch_of(&parse_stored(&last)?) == head.branch.as_deref()
        {
            return Ok(Some(slug));
        }
    }
    Ok(None)
}

/// Parses a timestamp, or a date as its midnight in UTC.
pub fn time_of(text: &str) -> Option<Timestamp> {
    let whole_seconds = || {
        let (start, fraction) = text.split_once('.')?;
        format!(
            "{start}{}",
            fraction.trim_start_matches(|c: char| c.is_ascii_digit())
        )
        .parse()
        .ok()
    };
    text.parse()
        .ok()
        .or_else(whole_seconds)
        .or_else(|| format!("{text}T00:00:00Z").parse().ok())
}

/// Parses a stored import. It was valid when it was stored, so a failure means damage.
pub fn parse_stored(text: &str) -> Result<Value> {
    let damaged =
        |_| belay_store::Error::Damaged("an imported document cannot be read".to_owned()).into();
    syntax::parse(text).map_err(damaged)
}
