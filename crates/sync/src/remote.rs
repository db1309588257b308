//! One repository's part of a remote.

use belay_records::{Digest, Slug};
use belay_store::EntryKind;

use crate::Result;
use crate::bucket::Bucket;
use crate::bucket::error::{Fault, RemoteError, Service};
use crate::digests::{Digests, chain_digest};
use crate::git_storage::GitStorage;
use crate::prompts::{Goal, without_prompts};
use crate::reference::{FORMAT, Reference, Unreadable};
use crate::storage::Storage;

const REFERENCE_LIMIT: u64 = 32 << 20;

/// The place that holds one repository's runs.
pub struct Remote {
    pub(super) storage: Box<dyn Storage>,
    /// The name of the git remote, if it is one. Anyone may be able to read that.
    pub git_remote: Option<String>,
    /// Whether prompts and replies go to a git remote. They always go to any other.
    pub sends_prompts: bool,
    pub repository: String,
    pub machine: Slug,
    folder: String,
}

/// How a run on the remote compares with the local run.
pub(crate) enum RemoteComparison {
    Absent,
    /// The local run has all that the remote has. This is the remote's latest push.
    Within(Box<Reference>),
    /// The remote has all of the local run, and more. This is its latest push.
    Beyond(Box<Reference>),
    Apart,
}

fn key_of(push: u32) -> String {
    format!("{push:010}")
}

impl Remote {
    pub(super) fn new(bucket: Bucket, repository: String, machine: Slug) -> Self {
        let folder = format!(
            "{}-{:.8}",
            Slug::suggest(&repository).unwrap_or_default(),
            Digest::of(repository.as_bytes())
        );
        Self {
            storage: Box::new(bucket),
            git_remote: None,
            sends_prompts: true,
            repository,
            machine,
            folder,
        }
    }

    pub(super) fn on_git(
        storage: GitStorage,
        name: &str,
        repository: String,
        machine: Slug,
    ) -> Self {
        Self {
            storage: Box::new(storage),
            git_remote: Some(name.to_owned()),
            sends_prompts: false,
            repository,
            machine,
            folder: "belay".to_owned(),
        }
    }

    /// The digest of a journal whose digest was `earlier`, after one more entry. On a git remote it
    /// leaves out the prompts, so that copies with and without them count as the same.
    pub(super) fn chain_digest(
        &self,
        earlier: Option<Digest>,
        kind: EntryKind,
        body: &[u8],
    ) -> Digest {
        match self.git_remote {
            Some(_) => chain_digest(earlier, kind, &without_prompts(kind, body, Goal::Prompt)),
            None => chain_digest(earlier, kind, body),
        }
    }

    pub fn label(&self) -> &str {
        self.storage.label()
    }

    /// The key under which the store tracks this remote.
    pub fn id(&self) -> String {
        format!("{} {}", self.label(), self.folder)
    }

    pub(super) fn object_key(&self, digest: &Digest) -> String {
        format!("{}/objects/{digest:.2}/{digest}", self.folder)
    }

    fn run_folder(&self, name: &Slug) -> String {
        format!("{}/runs/{name}", self.folder)
    }

    /// The names of the runs on the remote, sorted.
    pub fn names(&self) -> Result<Vec<Slug>> {
        let folders = self.storage.folders_in(&format!("{}/runs", self.folder))?;
        let mut names: Vec<_> = folders
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect();
        names.sort();
        Ok(names)
    }

    /// The number of the run's latest push, or 0. `known`, an earlier one, shortens the listing.
    pub fn latest(&self, name: &Slug, known: u32) -> Result<u32> {
        let keys = self
            .storage
            .names_after(&self.run_folder(name), &key_of(known.saturating_sub(1)))?;
        let pushes: Vec<u32> = keys
            .iter()
            .filter_map(|key| key.parse().ok().filter(|push| key_of(*push) == *key))
            .collect();
        match pushes.iter().max() {
            None if known > 1 => self.latest(name, 0),
            None => Ok(0),
            // A listing can lag, so small gaps are allowed. Refusing a large one bounds the work.
            Some(&latest) if latest.saturating_sub(known) as usize > 2 * pushes.len() + 100 => {
                Err(self
                    .storage
                    .damaged(&format_args!("pushes of {name} are missing"))
                    .into())
            }
            Some(&latest) => Ok(latest),
        }
    }

    pub(super) fn reference(&self, name: &Slug, push: u32) -> Result<Reference> {
        let key = format!("{}/{}", self.run_folder(name), key_of(push));
        let found = self.references(name, push..=push)?.pop();
        Ok(found.ok_or_else(|| self.storage.damaged(&format_args!("{key} is missing")))?)
    }

    pub(super) fn references(
        &self,
        name: &Slug,
        pushes: std::ops::RangeInclusive<u32>,
    ) -> Result<Vec<Reference>> {
        let first = *pushes.start();
        let mut references = Vec::new();
        let keys = Vec::from_iter(
            pushes.map(|push| format!("{}/{}", self.run_folder(name), key_of(push))),
        );
        self.storage
            .get_each(&keys, REFERENCE_LIMIT, &mut |position, bytes| {
                self.decode(&keys[position], first + position as u32, &bytes)
                    .map(|reference| references.push(reference))
            })?;
        Ok(references)
    }

    fn decode(&self, key: &str, push: u32, bytes: &[u8]) -> Result<Reference> {
        match Reference::decode(bytes) {
            Ok(reference) if reference.push == push => Ok(reference),
            Err(Unreadable::Newer(format)) => {
                let message = format!(
                    "{key} in {} has format version {format}, and this belay reads up to version {FORMAT}",
                    self.label()
                );
                Err(RemoteError::new(Service::Objects, Fault::Newer, message).into())
            }
            _ => Err(self
                .storage
                .damaged(&format_args!("{key} has changed since it was written"))
                .into()),
        }
    }

    /// Writes a push's reference. Returns false if another writer took that number first.
    pub(super) fn publish(&self, name: &Slug, reference: &Reference) -> Result<bool> {
        let key = format!("{}/{}", self.run_folder(name), key_of(reference.push));
        let bytes = reference.encode()?;
        let probe = format!("{}/format", self.folder);
        if reference.push == 1
            && !self
                .storage
                .refuses_to_overwrite(&probe, format!("{FORMAT}\n").into_bytes())?
        {
            let message = format!(
                "{} ignores conditional writes (If-None-Match), so two pushes could overwrite each other",
                self.label()
            );
            return Err(RemoteError::new(Service::Objects, Fault::Settings, message).into());
        }
        self.storage.create(&key, bytes)
    }

    /// Compares the remote's run `name` with the local journal. `known` is the last push seen.
    pub(super) fn compare(
        &self,
        name: &Slug,
        known: u32,
        local: &Digests,
    ) -> Result<RemoteComparison> {
        let latest = match self.latest(name, known)? {
            0 => return Ok(RemoteComparison::Absent),
            push => Box::new(self.reference(name, push)?),
        };
        if local.has(&latest.pushed_state) {
            return Ok(RemoteComparison::Within(latest));
        }
        // A local run that is behind ends where some push ended, so search for that push.
        let mut low = 1;
        let mut high = if latest.pushed_state.entries > local.count() {
            latest.push
        } else {
            1
        };
        while low < high {
            let middle = if (low..high).contains(&known) {
                known
            } else {
                low + (high - low) / 2
            };
            let pushed_state = self.reference(name, middle)?.pushed_state;
            match pushed_state.entries.cmp(&local.count()) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal if local.has(&pushed_state) => {
                    return Ok(RemoteComparison::Beyond(latest));
                }
                _ => high = middle,
            }
        }
        Ok(RemoteComparison::Apart)
    }
}
