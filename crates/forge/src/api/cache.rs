//! A disk cache of replies, with a folder for each forge and token. Any failure is only a miss.

use std::fs::{self};
use std::io::{self};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use belay_platform::{Durability, Readers};
use belay_records::Digest;
use jiff::Timestamp;
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Endpoint;

const RATE_LIMIT: &str = "rate-limit";
const SWEPT: &str = "swept";
const SWEEP_INTERVAL: Duration = Duration::from_hours(24);
const LIFETIME: Duration = Duration::from_hours(30 * 24);
const DIGEST_DIGITS: usize = 32;

pub struct Cache {
    folder: Option<PathBuf>,
    sweep: Once,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CachedReply {
    pub confirmed: Timestamp,
    pub etag: Option<String>,
    pub next: Option<String>,
    /// The length of the whole list, as Gitea counts it.
    pub total: Option<usize>,
    /// The JSON body. It is `null` for a failure that [`super::Api::probe`] reads as `None`.
    pub body: Box<RawValue>,
}

impl Cache {
    pub fn new(root: Option<&Path>, endpoint: &Endpoint) -> Self {
        let token = endpoint.token.as_deref().unwrap_or_default();
        Self {
            folder: root.map(|root| root.join(digest(&format!("{}\n{token}", endpoint.url)))),
            sweep: Once::new(),
        }
    }

    pub fn reply(&self, url: &Url) -> Option<CachedReply> {
        self.read(&digest(url.as_str()))
    }

    pub fn store_reply(&self, url: &Url, reply: &CachedReply) {
        self.store(&digest(url.as_str()), reply);
    }

    pub fn rate_limit(&self) -> Option<Timestamp> {
        self.read(RATE_LIMIT)
    }

    pub fn store_rate_limit(&self, reset: Timestamp) {
        self.store(RATE_LIMIT, &reset);
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.as_ref()?.join(name)).ok()?).ok()
    }

    fn store(&self, name: &str, value: &impl Serialize) {
        let Some(folder) = &self.folder else { return };
        if replace(folder, name, value).is_ok() {
            self.sweep.call_once(|| drop(sweep(folder)));
        }
    }
}

/// Replaces a cache file without syncing it, since a file that a crash tears is only a miss.
fn replace(folder: &Path, name: &str, value: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec(value)?;
    belay_platform::write_file(
        &folder.join(name),
        &bytes,
        Readers::Owner,
        Durability::Unsynced,
    )
}

/// Deletes old cache files, at most once a day. It covers every token's folder, since nothing opens
/// that of an expired token again.
fn sweep(own: &Path) -> io::Result<()> {
    if age(&own.join(SWEPT)).is_some_and(|age| age < SWEEP_INTERVAL) {
        return Ok(());
    }
    replace(own, SWEPT, &())?;
    for folder in fs::read_dir(own.parent().unwrap_or(own))?.flatten() {
        if !folder.file_name().to_str().is_some_and(is_digest) || !folder.file_type()?.is_dir() {
            continue;
        }
        for file in fs::read_dir(folder.path())?.flatten() {
            if age(&file.path()).is_some_and(|age| age > LIFETIME) {
                let _ = fs::remove_file(file.path());
            }
        }
        // This removes the folder only if it is empty.
        let _ = fs::remove_dir(folder.path());
    }
    Ok(())
}

fn age(path: &Path) -> Option<Duration> {
    fs::symlink_metadata(path)
        .ok()?
        .modified()
        .ok()?
        .elapsed()
        .ok()
}

fn digest(text: &str) -> String {
    format!("{:.DIGEST_DIGITS$}", Digest::of(text.as_bytes()))
}

fn is_digest(name: &str) -> bool {
    name.len() == DIGEST_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
