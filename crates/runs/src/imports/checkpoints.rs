//! A run that is known only from imported checkpoints. They hold no files, so it cannot be rewound.

use std::path::Path;

use belay_records::{DocumentKind, Narrative, Slug, Trigger};
use belay_worktree::{Ancestry, GitId, Head, RepoPath, Snapshot};
use jiff::Timestamp;
use serde_json::Value;

use super::time_of;
use crate::documents::parse_stored;
use crate::lifecycle::PARKED_AFTER;
use crate::observe::{Observation, Purpose};
use crate::record::Draft;
use crate::workspace::now;
use crate::{
    Action, Brief, Drift, Error, Origin, Reason, Result, Resume, RunSummary, State, StepRef,
    Workspace,
};

#[derive(Debug, Clone)]
pub struct ImportedRun {
    pub slug: Slug,
    /// Oldest first, and never empty.
    pub checkpoints: Vec<Value>,
}

impl ImportedRun {
    fn last(&self) -> &Value {
        self.checkpoints.last().unwrap_or(&Value::Null)
    }

    /// `None` on a detached HEAD, which git itself calls HEAD.
    fn branch(&self) -> Option<&str> {
        self.last()["fingerprint"]["git"]["branch"]
            .as_str()
            .filter(|branch| *branch != "HEAD")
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

    fn state(&self) -> State {
        match now().duration_since(Self::time_of(self.last())) > PARKED_AFTER {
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
                .or_else(|| {
                    numbered().find(|(_, checkpoint)| {
                        name.len() >= 4
                            && checkpoint["id"]
                                .as_str()
                                .is_some_and(|id| id.starts_with(name))
                    })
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

    /// Fills in the first step of the recorded run that goes on under this name.
    pub(crate) fn hand_over(&self, draft: &mut Draft, threshold: f64) {
        if draft.phase.is_none() {
            draft.phase =
                Some(crate::text::one_line(self.phase(), 100)).filter(|phase| !phase.is_empty());
            draft.trigger = draft.trigger.or(Some(draft.cause.trigger()));
        }
        draft.narrative = draft.narrative.take().or_else(|| self.narrative());
        draft.is_gated = self.is_gated(threshold) && draft.trigger != Some(Trigger::GateResolution);
    }

    /// Whether a sync that was unsure has not been resolved since.
    fn is_gated(&self, threshold: f64) -> bool {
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

impl Workspace {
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
        }))
    }

    pub(crate) fn imported_runs(&self) -> Result<Vec<ImportedRun>> {
        let slugs = self.store().imported_runs(DocumentKind::Checkpoint)?;
        slugs
            .iter()
            .filter_map(|slug| self.imported_run_named(slug).transpose())
            .collect()
    }

    /// The one that `--run` names. Else, unless a recorded run is current, the latest, preferring
    /// this branch.
    pub fn imported_run(&self) -> Result<Option<ImportedRun>> {
        if let Some(slug) = &self.location.run {
            return self.imported_run_named(slug);
        }
        // Asked first because every step comes this way, and most stores have none.
        if !self.store().has_imports()? {
            return Ok(None);
        }
        let head = self.worktree.head()?;
        if self.find_run(&head)?.is_some_and(|run| !run.is_hidden) {
            return Ok(None);
        }
        let runs = self.imported_runs()?.into_iter();
        Ok(runs.min_by_key(|run| run.branch() != head.branch.as_deref()))
    }

    /// The imported run that recording goes on with, where no other is current.
    pub(crate) fn imported_run_to_continue(&self, head: &Head) -> Result<Option<Slug>> {
        let is_meant = |run: &ImportedRun| {
            self.location.run.is_some()
                || run.state() == State::Open && run.branch() == head.branch.as_deref()
        };
        Ok(self.imported_run()?.filter(is_meant).map(|run| run.slug))
    }

    pub(crate) fn resume_imported(&self, run: &ImportedRun) -> Result<Resume> {
        let mut seen = self.observe(None, Purpose::Reading)?;
        let checks = self.check_states(None, &mut seen.look)?;
        let git = &run.last()["fingerprint"]["git"];
        let commit = git["head"]
            .as_str()
            .and_then(|head| head.parse().ok())
            .filter(|id| self.worktree.has_commit(*id));
        let (drift, reasons) = self.imported_drift(run, commit, &seen)?;
        let changed = match commit.filter(|_| drift != Drift::Clean) {
            Some(id) => self.objects().compare(
                &Snapshot::clean(Some(self.worktree.commit(id)?)),
                &seen.look.snapshot,
            )?,
            None => Vec::new(),
        };
        let action = match drift {
            _ if run.is_gated(self.config.resume.gate_below()) => Action::Gate,
            Drift::Diverged => Action::Sync,
            Drift::Clean | Drift::Advanced => Action::Resume,
        };
        let mut resume = Resume {
            drift,
            reasons,
            action,
            changed: changed.iter().map(|change| change.path.clone()).collect(),
            soft: run
                .narrative()
                .map(|soft| self.redact_narrative(&soft))
                .transpose()?,
            asked: Vec::new(),
            checkpoint: run.last().clone(),
            checks,
            brief: Brief::default(),
        };
        resume.brief = Brief::of_imported(run, &resume, &changed);
        Ok(resume)
    }

    /// `commit` is the checkpoint's, if git has it.
    fn imported_drift(
        &self,
        run: &ImportedRun,
        commit: Option<GitId>,
        seen: &Observation,
    ) -> Result<(Drift, Vec<Reason>)> {
        let (fingerprint, head) = (
            &run.last()["fingerprint"],
            seen.head.commit.map(|commit| commit.id),
        );
        let git = &fingerprint["git"];
        let mut reasons = Vec::new();
        if !self.worktree.is_repository() {
            // Without git, such a checkpoint says nothing about the files.
            let reason = if git["head"].is_null() {
                Reason::HistoryUnknown
            } else {
                Reason::RepositoryMissing
            };
            return Ok((Drift::Diverged, vec![reason]));
        }
        let (theirs, ours) = (
            self.worktree.status_digest()?,
            seen.look.snapshot.dirty_hash(),
        );
        // A checkpoint that another clone of Belay exported has Belay's own recipe.
        let is_same_content = match git["dirtyHash"].as_str() {
            Some(then) => [theirs, ours]
                .into_iter()
                .flatten()
                .any(|now| now.to_string() == then),
            None => git["dirty"] == false && theirs.is_none(),
        };
        let is_same_commit = commit == head && (commit.is_some() || git["head"].is_null());
        let artifacts = fingerprint["phaseArtifacts"]
            .as_object()
            .into_iter()
            .flatten();
        let mut artifacts = artifacts
            .flat_map(|(_, paths)| {
                paths
                    .as_array()
                    .map_or(std::slice::from_ref(paths), Vec::as_slice)
            })
            .filter_map(Value::as_str);
        let is_missing = artifacts.any(|path| !self.has_artifact(Path::new(path)));
        if is_same_commit
            && is_same_content
            && run.branch() == seen.head.branch.as_deref()
            && !is_missing
        {
            return Ok((Drift::Clean, reasons));
        }

        let is_lost = is_same_commit && git["dirty"] == true && theirs.is_none();
        reasons.extend((!is_same_content && theirs.is_some()).then_some(Reason::FilesChanged));
        reasons.extend(match self.worktree.ancestry(commit, head)? {
            _ if commit.is_none() && !git["head"].is_null() => Some(Reason::HistoryUnknown),
            Ancestry::Descends => None,
            Ancestry::Rewritten => Some(Reason::HistoryRewritten),
            Ancestry::Unknown => Some(Reason::HistoryUnknown),
        });
        reasons.extend(is_lost.then_some(Reason::WorkLost));
        reasons.extend(is_missing.then_some(Reason::ArtifactMissing));
        reasons.extend(seen.head.branch.is_none().then_some(Reason::Detached));
        reasons.extend(
            self.worktree
                .operation()
                .map(|_| Reason::OperationInProgress),
        );
        Ok((
            if reasons.is_empty() {
                Drift::Advanced
            } else {
                Drift::Diverged
            },
            reasons,
        ))
    }

    /// Its writer gives whole paths, of a checkout that may have been elsewhere.
    fn has_artifact(&self, path: &Path) -> bool {
        let names: Vec<_> = path.iter().collect();
        let starts = if path.is_absolute() && !path.starts_with(self.root()) {
            1..names.len()
        } else {
            0..0
        };
        let mut endings = starts.filter_map(|start| {
            RepoPath::new(
                names[start..]
                    .iter()
                    .collect::<std::path::PathBuf>()
                    .as_os_str()
                    .as_encoded_bytes(),
            )
        });
        self.root().join(path).exists()
            || endings.any(|ending| self.root().join(ending.as_path()).exists())
    }
}
