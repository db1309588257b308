//! Artifacts from a folder.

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

    /// Gives `exhibit` the artifacts that are here. They outrank the store's.
    pub fn lend_to(&self, exhibit: &mut ReceiptWithArtifacts) -> Result<()> {
        for (name, artifact) in exhibit.receipt.artifacts.clone() {
            let Some(paths) = self.0.get(&artifact.digest.to_string()) else {
                continue;
            };
            let document = read_intact(paths, &artifact)?;
            exhibit
                .lent
                .insert(name.clone(), !matches!(document, Document::Damaged));
            match (name.as_str(), document) {
                (RESULT, document) => exhibit.result = document,
                (INPUTS, document) => exhibit.inputs = document,
                (_, Document::Present(bytes)) => exhibit
                    .other_documents
                    .extend(document::parse_bytes(&bytes)),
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

/// Any of `paths` may be the one, since some stores keep a `HEX.meta` beside `HEX`.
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
