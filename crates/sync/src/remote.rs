//! One repository's part of a remote.

use belay_records::{Digest, Slug};

use crate::Result;
use crate::bucket::Bucket;
use crate::bucket::error::{Fault, RemoteError, Service};
use crate::digests::Digests;
use crate::reference::{FORMAT, Reference, Unreadable};

const REFERENCE_LIMIT: u64 = 32 << 20;

/// The folder of a bucket that holds one repository's runs.
pub struct Remote {
    pub(super) bucket: Bucket,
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
            bucket,
            repository,
            machine,
            folder,
        }
    }

    pub fn label(&self) -> &str {
        self.bucket.label()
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
        let folders = self.bucket.folders_in(&format!("{}/runs", self.folder))?;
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
            .bucket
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
                    .bucket
                    .damaged(format_args!("pushes of {name} are missing"))
                    .into())
            }
            Some(&latest) => Ok(latest),
        }
    }

    pub(super) fn reference(&self, name: &Slug, push: u32) -> Result<Reference> {
        let key = format!("{}/{}", self.run_folder(name), key_of(push));
        self.decode(&key, push, &self.bucket.get(&key, REFERENCE_LIMIT)?)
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
        self.bucket
            .get_each(&keys, REFERENCE_LIMIT, |position, bytes| {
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
                .bucket
                .damaged(format_args!("{key} has changed since it was written"))
                .into()),
        }
    }

    /// Writes a push's reference. Returns false if another writer took that number first.
    pub(super) fn publish(&self, name: &Slug, reference: &Reference) -> Result<bool> {
        let key = format!("{}/{}", self.run_folder(name), key_of(reference.push));
        let bytes = reference.encode()?;
        if reference.push == 1 {
            // Some services ignore the condition, and would let one push replace another.
            let probe = format!("{}/format", self.folder);
            let create = || {
                self.bucket
                    .create(&probe, format!("{FORMAT}\n").into_bytes())
            };
            if create()? && create()? {
                let message = format!(
                    "{} ignores conditional writes (If-None-Match), so two pushes could overwrite each other",
                    self.label()
                );
                return Err(RemoteError::new(Service::Objects, Fault::Settings, message).into());
            }
        }
        Ok(self.bucket.create(&key, bytes)?)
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
