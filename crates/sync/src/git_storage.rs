//! A git remote as the storage of runs.
//!
//! Each run is the reference `refs/belay/runs/NAME/head`, and each push one commit on it, which
//! holds that push's objects and nothing else. Git moves a reference only from the commit that the
//! pusher expects, so two pushes never replace each other.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use belay_records::internal::text::one_line;
use belay_worktree::{GitId, SideRepository};

use crate::Result;
use crate::bucket::error::{Fault, RemoteError, Service};
use crate::storage::{Storage, Take};

const RUNS: &str = "refs/belay/runs/";
const HEAD: &str = "head";

pub(crate) struct GitStorage {
    repository: SideRepository,
    label: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The runs that were fetched, by name.
    runs: HashMap<String, FetchedRun>,
    /// The objects of the push that is under way.
    unpublished: BTreeMap<String, GitId>,
}

struct FetchedRun {
    tip: GitId,
    /// The blobs of all its pushes, by the last part of their keys.
    files: HashMap<String, GitId>,
}

/// The last part of a key, and the run that it belongs to if it is the reference of a push.
fn parse(key: &str) -> (Option<&str>, &str) {
    match Vec::from_iter(key.split('/'))[..] {
        [.., "runs", run, file] => (Some(run), file),
        _ => (None, key.rsplit('/').next().unwrap_or(key)),
    }
}

impl GitStorage {
    pub fn new(repository: SideRepository, label: String) -> Self {
        Self {
            repository,
            label,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fetches the run, and returns its tip if the remote has it.
    fn fetch(&self, run: &str) -> Result<Option<GitId>> {
        let fetched = self.repository.fetch(&format!("{RUNS}{run}/"));
        let fetched = fetched
            .map_err(|error| self.failed(Fault::Unreachable, "cannot fetch from", &error))?;
        let Some((_, tip)) = fetched.into_iter().find(|(name, _)| name == HEAD) else {
            self.state().runs.remove(run);
            return Ok(None);
        };
        let files = self
            .repository
            .files_in_history(tip)
            .map_err(|error| self.damaged(&error))?;
        self.state().runs.insert(
            run.to_owned(),
            FetchedRun {
                tip,
                files: files.into_iter().collect(),
            },
        );
        Ok(Some(tip))
    }

    fn failed(&self, fault: Fault, what: &str, why: &dyn std::fmt::Display) -> RemoteError {
        // Git leaves a password out of the addresses that it prints.
        let message = format!("{what} {}: {}", self.label, one_line(&why.to_string(), 400));
        RemoteError::new(Service::Git, fault, message)
    }
}

impl Storage for GitStorage {
    fn label(&self) -> &str {
        &self.label
    }

    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        let blob = self.repository.write(&bytes)?;
        self.state()
            .unpublished
            .insert(parse(key).1.to_owned(), blob);
        Ok(())
    }

    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool> {
        let (run, file) = parse(key);
        let run = run.unwrap_or_default();
        self.put(key, bytes)?;
        let files = std::mem::take(&mut self.state().unpublished);
        let parent = self.state().runs.get(run).map(|fetched| fetched.tip);
        let commit = self.repository.commit(
            parent,
            files.clone(),
            &format!("Push {}", file.trim_start_matches('0')),
        )?;
        let pushed = self
            .repository
            .push(commit, &format!("{RUNS}{run}/{HEAD}"), parent);
        // Only the remote can say how it went: a reply may be lost, and a reference hidden.
        let tip = self.fetch(run)?;
        let state = self.state();
        if state
            .runs
            .get(run)
            .is_some_and(|fetched| fetched.files.get(file) == files.get(file))
        {
            return Ok(true);
        }
        let refusal = match pushed {
            _ if tip != parent => return Ok(false),
            Ok(()) => "it accepts the reference, and does not show it".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(self
            .failed(Fault::Denied, "cannot push Belay's references to", &refusal)
            .into())
    }

    fn damaged(&self, what: &dyn std::fmt::Display) -> RemoteError {
        self.failed(Fault::Damaged, "a run is damaged on", what)
    }

    fn refuses_to_overwrite(&self, _: &str, _: Vec<u8>) -> Result<bool> {
        Ok(true)
    }

    /// Each push must hold its own objects, since another run's may be deleted.
    fn size(&self, _: &str) -> Result<Option<u64>> {
        Ok(None)
    }

    fn get_each(&self, keys: &[String], limit: u64, take: Take<'_>) -> Result<()> {
        for (position, key) in keys.iter().enumerate() {
            let (run, file) = parse(key);
            let state = self.state();
            let mut runs = state
                .runs
                .iter()
                .filter(|(name, _)| run.is_none_or(|run| run == *name));
            let blob = runs.find_map(|(_, fetched)| fetched.files.get(file).copied());
            let blob = blob.ok_or_else(|| self.damaged(&format_args!("{key} is missing")))?;
            let bytes = self
                .repository
                .read(blob, limit)
                .map_err(|error| self.damaged(&error))?;
            take(
                position,
                bytes.ok_or_else(|| {
                    self.damaged(&format_args!("{key} is over {} MiB", limit >> 20))
                })?,
            )?;
        }
        Ok(())
    }

    fn names_after(&self, folder: &str, name: &str) -> Result<Vec<String>> {
        let run = folder.rsplit('/').next().unwrap_or(folder);
        self.fetch(run)?;
        let state = self.state();
        let names = state
            .runs
            .get(run)
            .into_iter()
            .flat_map(|fetched| fetched.files.keys());
        Ok(names
            .filter(|other| other.as_str() > name)
            .cloned()
            .collect())
    }

    fn folders_in(&self, _: &str) -> Result<Vec<String>> {
        let fetched = self.repository.fetch(RUNS);
        let fetched = fetched
            .map_err(|error| self.failed(Fault::Unreachable, "cannot fetch from", &error))?;
        Ok(Vec::from_iter(fetched.iter().filter_map(|(name, _)| {
            Some(name.strip_suffix(HEAD)?.strip_suffix('/')?.to_owned())
        })))
    }
}
