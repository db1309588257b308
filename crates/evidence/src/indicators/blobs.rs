//! Finding a receipt's artifacts in a folder of files that are named by digest.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use belay_documents::document;
use belay_records::internal::json::has_too_many_values;
use belay_records::{ArtifactRef, Hasher};

use super::{Document, ReceiptWithArtifacts};
use crate::receipt::{INPUTS, RESULT};
use crate::{Error, Result};

/// A larger artifact is measured, and not searched for statuses.
const DOCUMENT_LIMIT: u64 = 64 << 20;

/// The files below a folder, by the last 64 hex digits of their paths: `HEX`, `HEX.json`,
/// `sha256/HEX` and `HE/X…` are all found.
pub struct Blobs(BTreeMap<String, Vec<PathBuf>>);

impl Blobs {
    /// Lists the files below `dir`. `given` is the path to name in an error.
    pub fn in_folder(dir: &Path, given: &Path) -> Result<Self> {
        fs::read_dir(dir).map_err(Error::file(given))?;
        let entries = walkdir::WalkDir::new(dir)
            .max_depth(4)
            .into_iter()
            .flatten();
        let mut by_digest: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in entries
            .map(walkdir::DirEntry::into_path)
            .filter(|path| path.is_file())
        {
            if let Some(digest) = path.strip_prefix(dir).ok().and_then(digest_in) {
                by_digest.entry(digest).or_default().push(path);
            }
        }
        Ok(Self(by_digest))
    }

    /// Adds the receipt's artifacts that are in this folder. They replace those from the store.
    pub fn add_artifacts_to(&self, loaded: &mut ReceiptWithArtifacts) -> Result<()> {
        for (name, artifact) in loaded.receipt.artifacts.clone() {
            let Some(paths) = self.0.get(&artifact.digest.to_string()) else {
                continue;
            };
            let document = read_intact(paths, &artifact)?;
            loaded
                .found_in_folder
                .insert(name.clone(), !matches!(document, Document::Damaged));
            match (name.as_str(), document) {
                (RESULT, document) => loaded.result = document,
                (INPUTS, document) => loaded.inputs = document,
                (_, Document::Present(bytes)) => {
                    loaded.other_documents.extend(document::parse_bytes(&bytes))
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn digest_in(path: &Path) -> Option<String> {
    let stem = path.with_extension("").to_str()?.replace('/', "");
    Some(
        stem.get(stem.len().checked_sub(64)?..)?
            .to_ascii_lowercase(),
    )
}

/// Reads the first of `paths` that matches `artifact`. Some stores keep a `HEX.meta` beside `HEX`.
fn read_intact(paths: &[PathBuf], artifact: &ArtifactRef) -> Result<Document> {
    for path in paths {
        if is_intact(path, artifact).map_err(Error::file(path))? {
            let bytes = (artifact.size <= DOCUMENT_LIMIT).then(|| fs::read(path));
            let bytes = bytes.transpose().map_err(Error::file(path))?;
            let parsable = bytes.filter(|bytes| !has_too_many_values(bytes));
            return Ok(parsable.map_or(Document::Absent, Document::Present));
        }
    }
    Ok(Document::Damaged)
}

fn is_intact(path: &Path, artifact: &ArtifactRef) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let mut hasher = Hasher::default();
    Ok(file.metadata()?.len() == artifact.size
        && io::copy(&mut file, &mut hasher)? == artifact.size
        && hasher.finish() == artifact.digest)
}
