//! What a remote needs of the place that holds it.

use crate::Result;
use crate::bucket::error::{Fault, RemoteError, Service};

/// Gets each of several objects, with its position among them.
pub(crate) type Take<'a> = &'a mut dyn FnMut(usize, Vec<u8>) -> Result<()>;

/// Objects by their keys, which are paths: in a folder, in S3, or on a git remote. Every call blocks.
pub(crate) trait Storage: Send + Sync {
    /// Names the place in messages, and tells it from any other.
    fn label(&self) -> &str;

    /// Writes an object whose key is the digest of its content. Others may not see it before the
    /// next [`Self::create`].
    fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()>;

    /// Writes a new object. Returns false, and changes nothing, if the key exists.
    fn create(&self, key: &str, bytes: Vec<u8>) -> Result<bool>;

    /// Whether [`Self::create`] can be trusted to refuse a key that exists. It may write `probe`.
    fn refuses_to_overwrite(&self, probe: &str, bytes: Vec<u8>) -> Result<bool>;

    /// The size of an object that need not be written again.
    fn size(&self, key: &str) -> Result<Option<u64>>;

    /// Reads objects that must exist, and hold at most `limit` bytes each. `take` gets them in
    /// order, and must not use this storage.
    fn get_each(&self, keys: &[String], limit: u64, take: Take<'_>) -> Result<()>;

    /// The names in `folder` that sort after `name`, in no order.
    fn names_after(&self, folder: &str, name: &str) -> Result<Vec<String>>;

    fn folders_in(&self, folder: &str) -> Result<Vec<String>>;

    /// An error that says that what is stored here is damaged.
    fn damaged(&self, what: &dyn std::fmt::Display) -> RemoteError {
        RemoteError::new(
            Service::Objects,
            Fault::Damaged,
            format!("{} is damaged: {what}", self.label()),
        )
    }
}
