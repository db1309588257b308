//! Object storage: a folder, or an S3-compatible service. Every call blocks.

pub(crate) mod address;
pub mod error;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use tokio::runtime::Runtime;

use self::address::{Address, S3Access};
use self::error::{Fault, RemoteError, Service, root_cause, runtime};
use crate::storage::{Storage, Take};
use crate::{Error, Result};

/// How many requests are under way at once.
const CONCURRENCY: usize = 8;

/// A blocking client for one object store.
pub(crate) struct Bucket {
    label: String,
    client: Box<dyn ObjectStore>,
    runtime: Runtime,
}

impl Bucket {
    /// Creates the client, without sending a request.
    pub fn open(address: &Address, access: S3Access) -> Result<Self> {
        let (label, client) = address.client(access)?;
        Ok(Self {
            label,
            client,
            runtime: runtime(Service::Objects)?,
        })
    }

    async fn fetch(&self, key: &str, limit: u64) -> Result<Vec<u8>> {
        let found = self
            .client
            .get(&Path::from(key))
            .await
            .map_err(|error| match error {
                object_store::Error::NotFound { .. } => {
                    self.damaged(&format_args!("{key} is missing")).into()
                }
                other => self.failed(&other),
            })?;
        if found.meta.size > limit {
            return Err(self
                .damaged(&format_args!("{key} is over {} MiB", limit >> 20))
                .into());
        }
        Ok(found
            .bytes()
            .await
            .map_err(|error| self.failed(&error))?
            .into())
    }

    fn failed(&self, error: &object_store::Error) -> Error {
        let label = &self.label;
        let cause = root_cause(error);
        // A failed listing has no error kind of its own, so read the code from the reply's XML.
        let code = cause
            .split_once("<Code>")
            .and_then(|(_, rest)| Some(rest.split_once('<')?.0));
        let is_denied = ["403 Forbidden", "401 Unauthorized", "Permission denied"]
            .iter()
            .any(|phrase| cause.contains(phrase));
        let (fault, message) = match (is_denied, code) {
            (true, _) => (
                Fault::Denied,
                format!("{label} denies access: {}", code.unwrap_or(&cause)),
            ),
            (_, Some("NoSuchBucket")) => (
                Fault::Unreachable,
                format!("the bucket of {label} does not exist"),
            ),
            _ => (
                Fault::Unreachable,
                format!("cannot use {label}: {:.300}", code.unwrap_or(&cause)),
            ),
        };
        RemoteError::new(Service::Objects, fault, message).into()
    }
}

impl Storage for Bucket {
    fn label(&self) -> &str {
        &self.label
    }

    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        let put = self
            .runtime
            .block_on(self.client.put(&Path::from(key), bytes.into()));
        put.map(drop).map_err(|error| self.failed(&error))
    }

    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool> {
        use object_store::Error::{AlreadyExists, Precondition};
        match self.runtime.block_on(self.client.put_opts(
            &Path::from(key),
            bytes.into(),
            PutMode::Create.into(),
        )) {
            Ok(_) => Ok(true),
            Err(AlreadyExists { .. } | Precondition { .. }) => Ok(false),
            Err(error) => Err(self.failed(&error)),
        }
    }

    /// Some services ignore the condition of a write.
    fn refuses_to_overwrite(&self, probe: &str, bytes: Vec<u8>) -> Result<bool> {
        Ok(!(self.create(probe, bytes.clone())? && self.create(probe, bytes)?))
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        match self.runtime.block_on(self.client.head(&Path::from(key))) {
            Ok(meta) => Ok(Some(meta.size)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failed(&error)),
        }
    }

    fn get_each(&self, keys: &[String], limit: u64, take: Take<'_>) -> Result<()> {
        let mut fetched = stream::iter(keys)
            .map(|key| self.fetch(key, limit))
            .buffered(CONCURRENCY)
            .enumerate();
        self.runtime.block_on(async {
            while let Some((position, bytes)) = fetched.next().await {
                take(position, bytes?)?;
            }
            Ok(())
        })
    }

    fn names_after(&self, folder: &str, name: &str) -> Result<Vec<String>> {
        let prefix = Path::from(folder);
        let offset = Path::from(format!("{folder}/{name}"));
        let listed = self.runtime.block_on(async {
            self.client
                .list_with_offset(Some(&prefix), &offset)
                .try_collect::<Vec<_>>()
                .await
        });
        let listed = listed.map_err(|error| self.failed(&error))?;
        Ok(listed
            .iter()
            .filter_map(|meta| meta.location.filename())
            .map(str::to_owned)
            .collect())
    }

    fn folders_in(&self, folder: &str) -> Result<Vec<String>> {
        let listed = self
            .runtime
            .block_on(self.client.list_with_delimiter(Some(&Path::from(folder))));
        let folders = listed.map_err(|error| self.failed(&error))?.common_prefixes;
        Ok(folders
            .iter()
            .filter_map(Path::filename)
            .map(str::to_owned)
            .collect())
    }
}
