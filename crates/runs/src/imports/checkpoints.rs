//! A run that is known only from imported checkpoints. They hold no files, so it cannot be rewound.

use belay_records::{Bundle, DocumentKind, Narrative, Slug, Trigger};
use belay_worktree::Head;
use jiff::Timestamp;
use serde_json::Value;

use super::time_of;
use crate::documents::parse_stored;
use crate::lifecycle::PARKED_AFTER;
use crate::step_ref::SHORTEST_PREFIX;
use crate::workspace::now;
use crate::{Error, Origin, Repo, Result, RunSummary, State, StepRef};

#[derive(Debug, Clone)]
pub struct ImportedRun {
    pub slug: Slug,
    /// Oldest first, and never empty.
    pub checkpoints: Vec<Value>,
    /// Its bundle is in `runs/archive`, so nothing more can be recorded under its name.
    is_archived: bool,
}

impl ImportedRun {
    pub(super) fn last(&self) -> &Value {
        self.checkpoints.last().unwrap_or(&Value::Null)
    }

    pub(super) fn branch(&self) -> Option<&str> {
        branch_of(self.last())
    }

    /// Whether the last checkpoint says in any way that there was uncommitted work.
    pub(super) fn was_dirty(&self) -> bool {
        let git = &self.last()["fingerprint"]["git"];
        git["dirty"] == true || git["dirtyHash"].is_string()
    }

    pub(crate) fn phase(&self) -> &str {
        self.last()["phase"].as_str().unwrap_or_default()
    }

    pub(crate) fn narrative(&self) -> Option<Narrative> {
        let mut softs = self
            .checkpoints
            .iter()
            .rev()
            .map(|checkpoint| &checkpoint["soft"]);
        let soft = softs.find(|soft| soft.is_object())?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let risks = soft["risks"]
            .as_array()
            .into_iter()
            .flatten()
            .map(text)
            .collect();
        Some(Narrative {
            goal: text(&soft["goal"]),
            next_step: text(&soft["nextStep"]),
            risks,
        })
    }

    pub fn time_of(checkpoint: &Value) -> Timestamp {
        checkpoint["createdAt"]
            .as_str()
            .and_then(time_of)
            .unwrap_or_default()
    }

    pub(super) fn state(&self) -> State {
        match now().duration_since(Self::time_of(self.last())) > PARKED_AFTER {
            _ if self.is_archived => State::Closed,
            true => State::Parked,
            false => State::Open,
        }
    }

    /// By its place in the run, counted from 1, or by its id or a prefix of it.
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

    pub(crate) fn summary(&self, current: bool) -> RunSummary {
        let (goal, next_step) = self
            .narrative()
            .map(|soft| (soft.goal, soft.next_step))
            .unzip();
        RunSummary {
            state: self.state(),
            current,
            branch: self.branch().map(str::to_owned),
            step: self.checkpoints.len() as u32,
            phase: self.phase().to_owned(),
            goal,
            next_step,
            created_at: self
                .checkpoints
                .first()
                .map(Self::time_of)
                .unwrap_or_default(),
            updated_at: Self::time_of(self.last()),
            ..RunSummary::named(self.slug.clone(), Origin::Imported)
        }
    }

    /// Whether a sync that was unsure has not been resolved since.
    pub(super) fn is_gated(&self, threshold: f64) -> bool {
        let mut since = self
            .checkpoints
            .iter()
            .rev()
            .take_while(|checkpoint| checkpoint["trigger"] != Trigger::GateResolution.as_str());
        since.any(|checkpoint| {
            checkpoint["trigger"] == Trigger::ResumeSync.as_str()
                && checkpoint["confidence"]
                    .as_f64()
                    .is_some_and(|given| given < threshold)
        })
    }
}

/// `None` on a detached HEAD, which git itself calls HEAD.
fn branch_of(checkpoint: &Value) -> Option<&str> {
    let branch = checkpoint["fingerprint"]["git"]["branch"].as_str();
    branch.filter(|branch| *branch != "HEAD")
}

impl Repo {
    pub(crate) fn is_imported(&self, slug: &Slug) -> Result<bool> {
        Ok(self.store().has_imports(DocumentKind::Checkpoint, slug)?)
    }

    fn is_archived(&self, slug: &Slug) -> bool {
        self.root().join(Bundle::path(slug)).exists()
    }

    /// `None` if it has no checkpoints, or has gone on here under the same name.
    pub(crate) fn imported_run_named(&self, slug: &Slug) -> Result<Option<ImportedRun>> {
        if self.store().run_named(slug)?.is_some() {
            return Ok(None);
        }
        let texts = self.store().imports_of(DocumentKind::Checkpoint, slug)?;
        let checkpoints = texts
            .iter()
            .map(|text| parse_stored(text))
            .collect::<Result<Vec<_>>>()?;
        Ok((!checkpoints.is_empty()).then(|| ImportedRun {
            slug: slug.clone(),
            checkpoints,
            is_archived: self.is_archived(slug),
        }))
    }

    pub(crate) fn imported_runs(&self) -> Result<Vec<ImportedRun>> {
        let slugs = self.store().imported_runs(DocumentKind::Checkpoint)?;
        slugs
            .iter()
            .filter_map(|slug| self.imported_run_named(slug).transpose())
            .collect()
    }

    /// The one that recording would go on with. Else, where nothing was recorded, the latest,
    /// preferring this branch.
    pub fn imported_run(&self) -> Result<Option<ImportedRun>> {
        if let Some(slug) = &self.location.run {
            return self.imported_run_named(slug);
        }
        let head = self.worktree.head()?;
        let recorded = self.find_run(&head)?;
        if recorded.as_ref().is_some_and(|run| !run.is_hidden) {
            return Ok(None);
        }
        match self.imported_run_to_continue(&head)? {
            Some(slug) => self.imported_run_named(&slug),
            None if recorded.is_some() => Ok(None),
            None => {
                let runs = self.imported_runs()?.into_iter();
                Ok(runs.min_by_key(|run| run.branch() != head.branch.as_deref()))
            }
        }
    }

    /// The one that `--run` names, else the latest that is open on this branch. Hooks ask, so it
    /// reads only the last checkpoint of each recent run.
    pub(crate) fn imported_run_to_continue(&self, head: &Head) -> Result<Option<Slug>> {
        let (store, kind) = (self.store(), DocumentKind::Checkpoint);
        if let Some(slug) = &self.location.run {
            return Ok(store.run_named(slug)?.is_none().then(|| slug.clone()));
        }
        let since = now().as_millisecond() - PARKED_AFTER.as_millis() as i64;
        for slug in store.imported_runs_since(kind, since)? {
            if store.run_named(&slug)?.is_none()
                && !self.is_archived(&slug)
                && let Some(last) = store.latest_import(kind, &slug)?
                && branch_of(&parse_stored(&last)?) == head.branch.as_deref()
            {
                return Ok(Some(slug));
            }
        }
        Ok(None)
    }
}
