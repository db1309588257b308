//! Reading imported checkpoints as steps, so that drift and the brief treat them like any others.

use std::path::{Path, PathBuf};

use belay_records::internal::text::one_line;
use belay_records::{Checkpoint, Fingerprint, GitState, PhaseArtifacts, Trigger};
use belay_worktree::{Change, Commit, Entry, RepoPath, Snapshot};
use serde_json::Value;

use super::{ImportedRun, branch_of};
use crate::clock::id_from;
use crate::repo::Repo;
use crate::step::{Cause, PHASE_LIMIT, Step};
use crate::{Error, Result, redaction};

/// The last step of an imported run, beside the files as they are now.
pub struct LastStep {
    pub step: Step,
    /// Its files, as far as they can be known.
    pub files: Snapshot,
    /// What has changed since.
    pub changes: Vec<Change>,
}

impl ImportedRun {
    /// The checkpoint at `index` as a step. A document is stored as it came, so this redacts it.
    fn step(&self, repo: &Repo, index: usize) -> Result<Step> {
        let document = &self.checkpoints[index];
        let git = &document["fingerprint"]["git"];
        let head = git["head"].as_str();
        let id = head
            .and_then(|head| head.parse().ok())
            .filter(|id| repo.worktree.has_commit(*id));
        let commit = id.and_then(|id| repo.worktree.commit(id).ok());
        let places = artifacts(document)
            .map(|path| place_of(repo, path, commit).to_string_lossy().into_owned());
        let phase = redaction::redact(repo, document["phase"].as_str().unwrap_or_default())?;
        let at = Self::time_of(document);
        let checkpoint = Checkpoint {
            id: id_from(&document["id"].to_string())
                .parse()
                .map_err(|error| Error::usage(format!("{error}"), ""))?,
            feature_code: self.slug.to_string(),
            phase: one_line(&phase, PHASE_LIMIT),
            created_at: at,
            trigger: document["trigger"]
                .as_str()
                .and_then(|name| name.parse().ok())
                .unwrap_or(Trigger::Manual),
            fingerprint: Fingerprint {
                captured_at: at,
                git: GitState {
                    head: head.map(str::to_owned),
                    branch: branch_of(document).map(str::to_owned),
                    dirty: git["dirty"] == true || git["dirtyHash"].is_string(),
                    dirty_hash: git["dirtyHash"].as_str().and_then(|hash| hash.parse().ok()),
                },
                phase_artifacts: PhaseArtifacts {
                    implement_files: places.collect(),
                    ..PhaseArtifacts::default()
                },
                test_ref: None,
                build_stream_seq: None,
                flow_id: None,
            },
            soft: super::narrative_of(document)
                .map(|soft| redaction::redact_narrative(repo, &soft))
                .transpose()?,
            artifact_ids: Vec::new(),
            confidence: None,
        };
        Ok(Step {
            commit,
            ..Step::bare(index as u32 + 1, checkpoint, Cause::Imported)
        })
    }

    /// The last step. Its uncommitted changes are known only by a hash: they are those of `now` if
    /// that matches, and are otherwise left out.
    pub fn last_step(&self, repo: &Repo, now: &Snapshot) -> Result<LastStep> {
        let step = self.step(repo, self.checkpoints.len() - 1)?;
        // Belay's own scan also sees what git's settings keep out of `git status`, and a checkpoint
        // that Belay exported in another clone has Belay's kind of hash.
        let is_same = match step.checkpoint.fingerprint.git.dirty_hash {
            None => false,
            hash if hash == now.dirty_hash() => true,
            hash => repo.worktree.is_repository() && hash == repo.worktree.status_digest()?,
        };
        let mut files = if is_same {
            now.clone()
        } else {
            now.committed_part()
        };
        files.commit = step.commit.or(now.commit);
        let changes = repo.objects().compare(&files, now)?;
        Ok(LastStep {
            step,
            files,
            changes,
        })
    }

    /// The latest step that has a narrative.
    pub fn narrative_step(&self, repo: &Repo) -> Result<Option<Step>> {
        let index = self
            .checkpoints
            .iter()
            .rposition(|checkpoint| checkpoint["soft"].is_object());
        index.map(|index| self.step(repo, index)).transpose()
    }

    /// The `resume-sync` that was too unsure, if no person has resolved it since.
    pub fn open_gate(&self, repo: &Repo) -> Result<Option<Step>> {
        let is = |checkpoint: &Value, trigger: Trigger| checkpoint["trigger"] == trigger.as_str();
        let threshold = repo.config.resume.gate_below();
        let mut since = self
            .checkpoints
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, checkpoint)| !is(checkpoint, Trigger::GateResolution));
        let gate = since.find(|(_, checkpoint)| {
            is(checkpoint, Trigger::ResumeSync)
                && checkpoint["confidence"]
                    .as_f64()
                    .is_some_and(|given| given < threshold)
        });
        gate.map(|(index, _)| self.step(repo, index)).transpose()
    }
}

/// Where an artifact is in this checkout. An imported path may be absolute, in a checkout that was
/// elsewhere. Its longest suffix that exists here, or did in `commit`, is taken as the file meant,
/// rather than another file of the same name or the other checkout's copy.
fn place_of(repo: &Repo, path: &Path, commit: Option<Commit>) -> PathBuf {
    if path.is_relative() || path.starts_with(repo.root()) {
        return path.to_owned();
    }
    let names: Vec<_> = path.iter().collect();
    let mut endings = (1..names.len()).filter_map(|start| {
        RepoPath::new(
            PathBuf::from_iter(&names[start..])
                .as_os_str()
                .as_encoded_bytes(),
        )
    });
    let is_meant = |ending: &RepoPath| {
        repo.root().join(ending.as_path()).exists()
            || !matches!(repo.objects().committed(commit, ending), Ok(Entry::Absent))
    };
    endings
        .find(is_meant)
        .map_or(path.to_owned(), |ending| ending.as_path().to_owned())
}

fn artifacts(checkpoint: &Value) -> impl Iterator<Item = &Path> {
    let by_role = checkpoint["fingerprint"]["phaseArtifacts"].as_object();
    let paths = by_role.into_iter().flatten().flat_map(|(_, paths)| {
        paths
            .as_array()
            .map_or(std::slice::from_ref(paths), Vec::as_slice)
    });
    paths.filter_map(Value::as_str).map(Path::new)
}
